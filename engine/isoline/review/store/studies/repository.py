"""Creates and changes studies. A study's protocol is fixed at its creation."""

import math
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, func, select, true

from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.review.store.audit import AuditAction, append_audit_event, get_current_reviewer
from isoline.review.store.database import Repository, insert_if_missing, insert_row
from isoline.review.store.reviewers import get_or_insert_reviewer, select_reviewer_id
from isoline.review.store.schema import (
    decisions,
    reviewers,
    studies,
    study_assignments,
    study_closures,
    study_members,
)
from isoline.review.store.stored_recording import SELECT_WITH_PATIENT, StoredRecording, deserialize_recording
from isoline.review.store.studies.locks import load_locks, load_visibility
from isoline.review.visibility import Role, StudyLock, Visibility

DEFAULT_TOLERANCE_S = 30.0
"""Also for a recording that is in no study."""


@dataclass(frozen=True)
class Study:
    id: int
    uid: str
    name: str
    created_at: datetime
    closed_at: datetime | None
    tolerance_s: float
    """Onsets or ends that differ by more than this are a dispute."""
    adjudicator_sees_model: bool
    adjudicator_sees_names: bool
    roles: Mapping[str, Role]
    """By the member's name."""

    def list_members(self, role: Role) -> list[str]:
        return [name for name, member_role in self.roles.items() if member_role == role]

    def find_role(self, reviewer: str) -> Role | None:
        roles = {normalize_name(name): role for name, role in self.roles.items()}
        return roles.get(normalize_name(reviewer))


class StudyRepository(Repository):
    """Each change is made as this workstation's current reviewer, who must not be a reader of the study."""

    def create(
        self,
        name: str,
        readers: Collection[str],
        adjudicators: Collection[str] = (),
        recordings: Iterable[StoredRecording] = (),
        *,
        tolerance_s: float = DEFAULT_TOLERANCE_S,
        adjudicator_sees_model: bool = False,
        adjudicator_sees_names: bool = False,
    ) -> Study:
        if not (name := " ".join(name.split())):
            raise IsolineError("A study needs a name.")
        if not readers or isinstance(readers, str) or isinstance(adjudicators, str):
            raise IsolineError("A study needs a list of readers, with at least one name.")
        if not 0 <= tolerance_s < math.inf:
            raise IsolineError(f"The tolerance must be 0 s or more, not {tolerance_s:g} s.")
        row = {
            "uid": secrets.token_hex(8),
            "name": name,
            "created_at": datetime.now(UTC),
            "tolerance_s": tolerance_s,
            "adjudicator_sees_model": adjudicator_sees_model,
            "adjudicator_sees_names": adjudicator_sees_names,
        }
        with self._database.begin_write() as connection:
            if normalize_name(name) in map(normalize_name, connection.scalars(select(studies.c.name)).all()):
                raise IsolineError(f"There is already a study named {name}.")
            study_id = insert_row(connection, studies, row)
            for role, names in ((Role.READER, readers), (Role.ADJUDICATOR, adjudicators)):
                for member in names:
                    _insert_member(connection, study_id, member, role)
            _insert_assignments(connection, study_id, recordings, ())
            return _load_studies(connection, studies.c.id == study_id)[0]

    def add_member(self, study: Study, name: str, role: Role) -> None:
        with self._database.begin_write() as connection:
            _load_for_change(connection, study.id)
            _insert_member(connection, study.id, name, Role(role))

    def assign(
        self, study: Study, recordings: Iterable[StoredRecording], readers: Collection[str] = ()
    ) -> None:
        """Assigns each recording to `readers`, by default to all of the study's."""
        with self._database.begin_write() as connection:
            _insert_assignments(connection, study.id, recordings, readers)

    def unassign(
        self, study: Study, recordings: Iterable[StoredRecording], readers: Collection[str] = ()
    ) -> None:
        """The readers' marks are kept, and no longer count for the study's labels."""
        columns = study_assignments.c
        with self._database.begin_write() as connection:
            study = _load_for_change(connection, study.id)
            readers = _select_readers(study, readers)
            for recording in recordings:
                for reader in readers:
                    statement = study_assignments.delete().where(
                        columns.study_id == study.id,
                        columns.recording_id == recording.id,
                        columns.reviewer_id == select_reviewer_id(reader),
                    )
                    if connection.execute(statement).rowcount:
                        detail = f"unassigned in study {study.uid}"
                        append_audit_event(connection, AuditAction.UNBLIND, recording.id, reader, detail)

    def close(self, study: Study) -> None:
        """Ends the locked blinding permanently. The study still defines its recordings' settled labels."""
        with self._database.begin_write() as connection:
            study = _load_for_change(connection, study.id)
            insert_row(connection, study_closures, {"study_id": study.id, "closed_at": datetime.now(UTC)})
            append_audit_event(connection, AuditAction.UNBLIND, detail=f"closed study {study.uid}")

    def list_all(self) -> list[Study]:
        with self._database.begin_read() as connection:
            return _load_studies(connection, true())

    def get(self, name: str) -> Study:
        """By name or, since merged stores may have two studies of one name, by `uid`."""
        existing = self.list_all()
        matches = [
            study for study in existing if normalize_name(name) in (normalize_name(study.name), study.uid)
        ]
        if len(matches) > 1:
            raise IsolineError(f"Name one of these studies: {', '.join(study.uid for study in matches)}.")
        if not matches:
            names = ", ".join(study.name for study in existing) or "none"
            raise IsolineError(f"There is no study {name!r}. Known: {names}.")
        return matches[0]

    def find_for_recording(self, recording_id: int) -> Study | None:
        """The latest study that has the recording."""
        with self._database.begin_read() as connection:
            return _find_study(connection, recording_id)

    def list_assignments(self, study: Study, recording_id: int | None = None) -> dict[int, list[str]]:
        """The readers' names, by recording id."""
        columns = study_assignments.c
        query = (
            select(columns.recording_id, reviewers.c.name).join(reviewers).where(columns.study_id == study.id)
        )
        if recording_id is not None:
            query = query.where(columns.recording_id == recording_id)
        assignments: dict[int, list[str]] = {}
        for row in self._database.fetch_rows(query.order_by(columns.recording_id, reviewers.c.name)):
            assignments.setdefault(row.recording_id, []).append(row.name)
        return assignments

    def list_recordings(self, study: Study) -> list[StoredRecording]:
        id_column = SELECT_WITH_PATIENT.selected_columns.id
        assigned_ids = select(study_assignments.c.recording_id).where(
            study_assignments.c.study_id == study.id
        )
        query = SELECT_WITH_PATIENT.where(id_column.in_(assigned_ids)).order_by(id_column)
        return list(map(deserialize_recording, self._database.fetch_rows(query)))

    def list_assigned_ids(self, reviewer: str) -> set[int]:
        """The recordings that the open studies have assigned to `reviewer`."""
        columns = study_assignments.c
        query = select(columns.recording_id).where(
            columns.reviewer_id == select_reviewer_id(reviewer),
            columns.study_id.not_in(select(study_closures.c.study_id)),
        )
        return {row.recording_id for row in self._database.fetch_rows(query)}

    def get_locks(self, reviewer: str) -> dict[int, StudyLock]:
        with self._database.begin_read() as connection:
            return load_locks(connection, reviewer)

    def get_visibility(self, reviewer: str, recording_id: int | None = None) -> Visibility:
        """Without `recording_id`, the strictest over all recordings."""
        with self._database.begin_read() as connection:
            return load_visibility(connection, reviewer, recording_id)

    def check_access(self, output_name: str, recording_ids: Iterable[int] | None = None) -> None:
        """Raises if a study hides anything on these recordings, by default any, from the current reviewer.

        It guards outputs that name no reviewer, such as an export.
        """
        ids = None if recording_ids is None else list(recording_ids)
        with self._database.begin_read() as connection:
            reviewer = get_current_reviewer(connection) or ""
            locks = load_locks(connection, reviewer, ids[0] if ids and len(ids) == 1 else None)
        for recording_id in locks if ids is None else ids:
            if not (visibility := Visibility(lock=locks.get(recording_id))).shows_everything:
                raise IsolineError(
                    f"{output_name} is not available to {reviewer}, this workstation's current reviewer. "
                    f"{visibility.describe()} `isoline reviewer NAME` changes the reviewer."
                )

    def get_aliases(self, reviewer: str, recording_id: int) -> dict[str, str]:
        """By name, what to show `reviewer` for the others on a recording; empty if no name is hidden.

        The aliases are `Reader 1` and so on, in an order that differs between recordings.
        """
        with self._database.begin_read() as connection:
            if load_visibility(connection, reviewer, recording_id).shows_reviewer_names:
                return {}
            study = _find_study(connection, recording_id)
            query = select(reviewers.c.name).join(decisions).where(decisions.c.recording_id == recording_id)
            names = set(
                connection.scalars(
                    query.where(reviewers.c.folded_name != normalize_name(reviewer)).distinct()
                )
            )
        salt = f"{study and study.uid} {recording_id}"
        ordered = sorted(
            names,
            key=lambda name: (
                not (study and study.find_role(name) == Role.READER),
                sha256(f"{salt} {name}".encode()).digest(),
            ),
        )
        return {name: f"Reader {number}" for number, name in enumerate(ordered, start=1)}


def _load_studies(connection: Connection, condition: ColumnElement[bool]) -> list[Study]:
    query = select(studies, study_closures.c.closed_at).outerjoin(study_closures).where(condition)
    members = select(reviewers.c.name, study_members.c.role).join(study_members).order_by(reviewers.c.name)
    return [
        Study(
            **row,
            roles={
                name: Role(role)
                for name, role in connection.execute(members.where(study_members.c.study_id == row["id"]))
            },
        )
        for row in connection.execute(query.order_by(studies.c.id)).mappings().all()
    ]


def _find_study(connection: Connection, recording_id: int) -> Study | None:
    columns = study_assignments.c
    study_id = connection.scalar(
        select(func.max(columns.study_id)).where(columns.recording_id == recording_id)
    )
    return None if study_id is None else _load_studies(connection, studies.c.id == study_id)[0]


def _load_for_change(connection: Connection, study_id: int) -> Study:
    (study,) = _load_studies(connection, studies.c.id == study_id)
    if study.closed_at:
        raise IsolineError(f"The study {study.name} is closed, and can no longer be changed.")
    if study.find_role(reviewer := get_current_reviewer(connection) or "") == Role.READER:
        raise IsolineError(
            f"{reviewer}, this workstation's current reviewer, is a reader of {study.name} and cannot manage "
            "it. Change the reviewer in the window, or with `isoline reviewer NAME`."
        )
    return study


def _select_readers(study: Study, names: Collection[str]) -> Collection[str]:
    readers = study.list_members(Role.READER)
    for name in names:
        if study.find_role(name) != Role.READER:
            raise IsolineError(f"{name} is not a reader of {study.name}. Its readers: {', '.join(readers)}.")
    return names or readers


def _insert_member(connection: Connection, study_id: int, name: str, role: Role) -> None:
    (study,) = _load_studies(connection, studies.c.id == study_id)
    if existing_role := study.find_role(name):
        raise IsolineError(f"{name} is already a member of {study.name}, as {existing_role}.")
    row = {"study_id": study_id, "reviewer_id": get_or_insert_reviewer(connection, name), "role": role}
    connection.execute(study_members.insert(), row)
    append_audit_event(connection, AuditAction.BLIND, reviewer=name, detail=f"{role} in study {study.uid}")


def _insert_assignments(
    connection: Connection, study_id: int, recordings: Iterable[StoredRecording], readers: Collection[str]
) -> None:
    study = _load_for_change(connection, study_id)
    readers = _select_readers(study, readers)
    for recording in recordings:
        other = _find_study(connection, recording.id)
        if other and other.id != study.id and (other.closed_at is None or other.id > study.id):
            raise IsolineError(f"{recording.path} already belongs to the study {other.name}.")
        for reader in readers:
            row = {"recording_id": recording.id, "study_id": study.id}
            row["reviewer_id"] = get_or_insert_reviewer(connection, reader)
            insert_if_missing(connection, study_assignments, row)
            detail = f"assigned in study {study.uid}"
            append_audit_event(connection, AuditAction.BLIND, recording.id, reader, detail)
