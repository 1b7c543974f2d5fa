"""Reviewers are identified by name, ignoring letter case and whitespace."""

from datetime import UTC, datetime

from sqlalchemy import Connection, ScalarSelect, func, select

from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.review.store.audit import (
    AuditAction,
    append_audit_event,
    get_current_reviewer,
    get_workstation_key,
)
from isoline.review.store.database import Repository, insert_if_missing, update_row, upsert_row
from isoline.review.store.schema import decisions, reviewer_accounts, reviewers, workstations
from isoline.workspace import get_account_name


def select_reviewer_id(name: str) -> ScalarSelect[int]:
    return select(reviewers.c.id).where(reviewers.c.folded_name == normalize_name(name)).scalar_subquery()


def get_or_create_reviewer_id(connection: Connection, name: str) -> int:
    """For a write in this reviewer's name. Raises if the reviewer is bound to other accounts."""
    reviewer_id = get_or_insert_reviewer(connection, name)
    query = select(reviewer_accounts.c.account).where(reviewer_accounts.c.reviewer_id == reviewer_id)
    accounts = set(connection.scalars(query))
    if accounts and normalize_name(get_account_name()) not in accounts:
        raise IsolineError(
            f"The reviewer {name} is bound to another account than {get_account_name()}. "
            "Select your own name, or log in with that reviewer's account."
        )
    return reviewer_id


def check_may_sign(connection: Connection, name: str) -> None:
    """Once a site binds any reviewer, only bound ones sign; else a similar spelling would evade the rule."""
    get_or_create_reviewer_id(connection, name)
    bound_ids = set(connection.scalars(select(reviewer_accounts.c.reviewer_id)))
    if bound_ids and connection.scalar(select(select_reviewer_id(name))) not in bound_ids:
        raise IsolineError(
            f"Only reviewers who are bound to an account may sign here, and {name} is not. "
            "An administrator binds one with `isoline accounts bind`."
        )


def get_or_insert_reviewer(connection: Connection, name: str) -> int:
    if not normalize_name(name):
        raise IsolineError("A reviewer needs a name.")
    query = select(select_reviewer_id(name))
    if (reviewer_id := connection.scalar(query)) is not None:
        return reviewer_id
    row = {"name": " ".join(name.split()), "folded_name": normalize_name(name), "blind": False}
    insert_if_missing(connection, reviewers, row)
    return connection.execute(query).scalar_one()


def is_blind_reviewer(connection: Connection, name: str) -> bool:
    query = select(reviewers.c.blind).where(reviewers.c.folded_name == normalize_name(name))
    return bool(connection.scalar(query))


class ReviewerRepository(Repository):
    def list_names(self) -> list[str]:
        """The most recently selected reviewer comes first."""
        query = select(reviewers.c.name).order_by(
            reviewers.c.chosen_at.is_(None), reviewers.c.chosen_at.desc(), reviewers.c.id
        )
        return [row.name for row in self._database.fetch_rows(query)]

    def get_pseudonyms(self) -> dict[str, str]:
        return {row.name: f"reviewer{row.id}" for row in self._database.fetch_rows(select(reviewers))}

    def list_for_recording(self, recording_id: int) -> list[str]:
        """The reviewers with decisions on the recording, most recent first."""
        query = select(reviewers.c.name).join(decisions).where(decisions.c.recording_id == recording_id)
        query = query.group_by(reviewers.c.id).order_by(func.max(decisions.c.id).desc())
        return [row.name for row in self._database.fetch_rows(query)]

    def get_current(self) -> str | None:
        """The reviewer who was last selected in this workstation's window, or None."""
        with self._database.begin_read() as connection:
            return get_current_reviewer(connection)

    def set_current(self, name: str) -> None:
        with self._database.begin_write() as connection:
            reviewer_id = get_or_create_reviewer_id(connection, name)
            update_row(connection, reviewers, reviewer_id, chosen_at=datetime.now(UTC))
            upsert_row(
                connection, workstations, {"key": get_workstation_key(connection), "reviewer_id": reviewer_id}
            )

    def is_blind(self, name: str) -> bool:
        with self._database.begin_read() as connection:
            return is_blind_reviewer(connection, name)

    def set_blind(self, name: str, blind: bool) -> None:
        """Persisted, so that opening the next recording does not reveal the model's output."""
        with self._database.begin_write() as connection:
            reviewer_id = get_or_create_reviewer_id(connection, name)
            if blind != is_blind_reviewer(connection, name):
                update_row(connection, reviewers, reviewer_id, blind=blind)
                action = AuditAction.BLIND if blind else AuditAction.UNBLIND
                append_audit_event(connection, action, reviewer=name)

    def list_accounts(self) -> list[tuple[str, str]]:
        """Each binding, as (reviewer, account)."""
        query = select(reviewers.c.name, reviewer_accounts.c.account).join(reviewer_accounts)
        return sorted((row.name, row.account) for row in self._database.fetch_rows(query))

    def find_for_account(self) -> str | None:
        """The reviewer who is bound to the current account, if there is exactly one."""
        names = [
            name for name, account in self.list_accounts() if account == normalize_name(get_account_name())
        ]
        return names[0] if len(names) == 1 else None

    def bind_account(self, name: str, account: str) -> None:
        """From now on, only the accounts bound to this reviewer may write in the reviewer's name."""
        if not (account := normalize_name(account)):
            raise IsolineError("An account needs a name.")
        with self._database.begin_write() as connection:
            row = {"reviewer_id": get_or_insert_reviewer(connection, name), "account": account}
            insert_if_missing(connection, reviewer_accounts, row)
            append_audit_event(connection, AuditAction.ACCOUNT, reviewer=name, detail=f"bound to {account}")

    def unbind_accounts(self, name: str) -> None:
        with self._database.begin_write() as connection:
            condition = reviewer_accounts.c.reviewer_id == select_reviewer_id(name)
            if not connection.execute(reviewer_accounts.delete().where(condition)).rowcount:
                raise IsolineError(f"The reviewer {name} is not bound to an account.")
            append_audit_event(connection, AuditAction.ACCOUNT, reviewer=name, detail="unbound")
