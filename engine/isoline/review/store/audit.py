"""The append-only audit trail. It identifies a recording by its pseudonym, and holds no patient data."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import Connection, select

from isoline.pseudonyms import derive_pseudonym
from isoline.review.store.database import Repository
from isoline.review.store.schema import audit_events, recordings, reviewers, workstations
from isoline.workspace import get_account_name


class AuditAction(StrEnum):
    OPEN = "open"
    DECIDE = "decide"
    ENTER = "enter"
    SIGN = "sign"
    EXPORT = "export"
    IMPORT = "import"
    BACKUP = "backup"
    RESTORE = "restore"
    MERGE = "merge"
    MODEL = "model"
    SCORE = "score"
    BLIND = "blind"
    UNBLIND = "unblind"
    ACCOUNT = "account"
    ERASE = "erase"


@dataclass(frozen=True)
class AuditEvent:
    time: datetime
    account: str
    reviewer: str
    action: str
    recording: str
    detail: str


def get_workstation_key(connection: Connection) -> str:
    """Empty for an embedded store, which has one workstation."""
    return str(connection.get_execution_options().get("workstation", ""))


def get_current_reviewer(connection: Connection) -> str | None:
    query = select(reviewers.c.name).join(workstations)
    return connection.scalar(query.where(workstations.c.key == get_workstation_key(connection)))


def append_audit_event(
    connection: Connection,
    action: AuditAction,
    recording: int | str = "",
    reviewer: str | None = None,
    detail: str = "",
) -> None:
    """Call it in the action's own transaction.

    `recording` is an id or a pseudonym. `reviewer` defaults to the one selected on this workstation.
    `detail` must not contain a path or text that a user typed, since either may name a patient.
    """
    if isinstance(recording, int):
        query = select(recordings.c.fingerprint).where(recordings.c.id == recording)
        recording = derive_pseudonym(connection.execute(query).scalar_one())
    row = {
        "uid": secrets.token_hex(12),
        "made_at": datetime.now(UTC),
        "account": get_account_name(),
        "reviewer": " ".join((reviewer or get_current_reviewer(connection) or "").split()),
        "action": action,
        "recording": recording,
        "detail": detail,
    }
    connection.execute(audit_events.insert(), row)


class AuditRepository(Repository):
    def record(self, action: str, *pseudonyms: str, reviewer: str | None = None, detail: str = "") -> None:
        """For an action that writes nothing else to the store: one event for each recording."""
        with self._database.begin_write() as connection:
            for pseudonym in pseudonyms or [""]:
                append_audit_event(connection, AuditAction(action), pseudonym, reviewer, detail)

    def list_events(
        self,
        *,
        since: datetime | None = None,
        before: datetime | None = None,
        action: str | None = None,
        pseudonyms: list[str] | None = None,
    ) -> list[AuditEvent]:
        """Oldest first, from `since` up to but excluding `before`."""
        columns = audit_events.c
        query = select(
            columns.made_at,
            columns.account,
            columns.reviewer,
            columns.action,
            columns.recording,
            columns.detail,
        )
        if since:
            query = query.where(columns.made_at >= since)
        if before:
            query = query.where(columns.made_at < before)
        if action:
            query = query.where(columns.action == action)
        if pseudonyms is not None:
            query = query.where(columns.recording.in_(pseudonyms))
        with self._database.begin_read() as connection:
            return [
                AuditEvent(*row) for row in connection.execute(query.order_by(columns.made_at, columns.id))
            ]
