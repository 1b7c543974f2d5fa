"""Registers recordings, and finds the review that belongs to a file."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Text, cast, exists, func, or_, select

from isoline.analysis.results import Settings
from isoline.common.formatting import format_clock_time, format_duration
from isoline.errors import IsolineError
from isoline.recordings.file_identity import SignalContent, measure_signal_content
from isoline.recordings.patient_fields import serialize_patient_header
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.database import Repository, insert_if_missing, insert_row, update_row, upsert_row
from isoline.review.store.entries import Topic, append_entries
from isoline.review.store.patients import (
    get_or_create_patient_id,
    name_unnamed_patient,
)
from isoline.review.store.schema import (
    decisions,
    fingerprints,
    recordings,
    reports,
    saved_read_options,
)
from isoline.review.store.stored_recording import (
    DURATION_TOLERANCE_S,
    SELECT_WITH_PATIENT,
    StoredRecording,
    deserialize_recording,
)
from isoline.review.store.summaries.worklist import WorklistItem, list_worklist_items


class RecordingRepository(Repository):
    def register(self, recording: Recording, reviewer: str | None = None) -> StoredRecording:
        """Adds the recording to the worklist. A file that was moved, renamed or extended keeps its review.

        Raises PatientConflictError if its header names another patient than the store does. The audit trail
        records it as opened by `reviewer`, by default this workstation's current one.
        """
        content = measure_signal_content(recording)
        stored = self.find(recording)
        columns = {
            "path": str(recording.path.resolve()),
            "listed": True,
            "opened_at": datetime.now(UTC),
            **_describe_timeline(recording),
        }
        with self._database.begin_write() as connection:
            # Another instance may have registered it in the meantime.
            recording_id = stored.id if stored else _find_recording_id(connection, recording)
            if recording_id is None:
                recording_id = _insert_recording(connection, recording, content, columns)
            else:
                update_row(connection, recordings, recording_id, **columns)
                _update_identity(connection, recording_id, recording, content)
            append_audit_event(connection, AuditAction.OPEN, recording_id, reviewer)
        return self.get(recording_id)

    def refresh(self, recording: Recording) -> StoredRecording | None:
        """As `find`, but audited. It also stores a change of signal, which outdates a signed report."""
        if (stored := self.find(recording)) is None:
            return None
        if _describe_change(stored, recording, measure_signal_content(recording)):
            return self.register(recording)
        self._append_open_event(stored.id)
        return stored

    def find(self, recording: Recording) -> StoredRecording | None:
        """Writes nothing. Raises like `register`."""
        if stored := self.identify(recording):
            self._check_covers_review(recording, stored)
        return stored

    def identify(self, recording: Recording) -> StoredRecording | None:
        """As `find`, but it accepts a copy that is too short for the review."""
        if stored := self._find_by_signal(recording):
            stored.check_patient(recording)
        return stored

    def audit_opening(self, recording: Recording) -> None:
        """For a reader that uses no review. A recording that is not in the store leaves no event."""
        if stored := self._find_by_signal(recording):
            self._append_open_event(stored.id)

    def list_by_name(self, name: str | Path) -> list[StoredRecording]:
        """The recordings with this pseudonym or last path, whether or not the file is still there."""
        path = Path(name).resolve()
        paths = (path, path.with_name(f"{path.name}.hea"))
        return [stored for stored in self.list_all() if str(name) == stored.pseudonym or stored.path in paths]

    def _append_open_event(self, recording_id: int) -> None:
        with self._database.begin_write(recording_id) as connection:
            append_audit_event(connection, AuditAction.OPEN, recording_id)

    def _find_by_signal(self, recording: Recording) -> StoredRecording | None:
        with self._database.begin_read() as connection:
            recording_id = _find_recording_id(connection, recording)
        return self._find_shorter_version(recording) if recording_id is None else self.get(recording_id)

    def _find_shorter_version(self, recording: Recording) -> StoredRecording | None:
        """One that is still in another file keeps its own review."""
        path, start = recording.path.resolve(), _describe_timeline(recording)["start"]
        condition = cast(recordings.c.path, Text) == json.dumps(str(path))
        query = SELECT_WITH_PATIENT.where(condition | (recordings.c.start == start) if start else condition)
        for row in self._database.fetch_rows(query.order_by(recordings.c.opened_at.desc())):
            stored = deserialize_recording(row)
            is_longer = stored.duration_s < recording.duration_s
            if (stored.path == path or (is_longer and not stored.path.exists())) and stored.is_start_of(
                recording
            ):
                return stored
        return None

    def _check_covers_review(self, recording: Recording, stored: StoredRecording) -> None:
        end_s = recording.duration_s + DURATION_TOLERANCE_S
        query = select(decisions.c.id).where(
            decisions.c.recording_id == stored.id, decisions.c.offset_s > end_s
        )
        if stored.duration_s > end_s and self._database.fetch_rows(query.limit(1)):
            raise IsolineError(
                f"{recording.path} is an earlier, shorter copy of {stored.path}, whose review goes beyond "
                "its end. Open the longer file."
            )

    def get(self, recording_id: int) -> StoredRecording:
        for row in self._database.fetch_rows(SELECT_WITH_PATIENT.where(recordings.c.id == recording_id)):
            return deserialize_recording(row)
        raise IsolineError("This recording is no longer in the store: its patient has been erased.")

    def list_all(self, *, with_decisions: bool = False) -> list[StoredRecording]:
        query = SELECT_WITH_PATIENT.order_by(recordings.c.id)
        if with_decisions:
            query = query.where(exists().where(decisions.c.recording_id == recordings.c.id))
        return [deserialize_recording(row) for row in self._database.fetch_rows(query)]

    def list_worklist(self, reviewer: str) -> list[WorklistItem]:
        """With that reviewer's progress, the last opened first."""
        return list_worklist_items(self._database, reviewer)

    def remove_from_worklist(self, recording_id: int) -> None:
        """The review is kept, and is listed again when the file is next opened."""
        self._update(recording_id, listed=False)

    def save_settings(self, recording_id: int, settings: Settings) -> None:
        self._update(recording_id, settings=settings.to_json())

    def set_order_number(self, recording_id: int, order_number: str | None, reviewer: str) -> None:
        """Blank or None removes it. A change outdates a signed report, which prints the number."""
        order_number = " ".join((order_number or "").split()) or None
        with self._database.begin_write(recording_id) as connection:
            update_row(connection, recordings, recording_id, order_number=order_number)
            payload = {"order_number": order_number} if order_number else None
            append_entries(connection, Topic.ORDER, {recording_id: payload}, reviewer)

    def save_read_options(self, fingerprint: str, options: ReadOptions) -> None:
        with self._database.begin_write() as connection:
            _save_read_options(connection, fingerprint, options.to_json())

    def record_failure(self, recording_id: int, error_message: str) -> None:
        """Stores the error message of a failed analysis. The next successful analysis clears it."""
        self._update(recording_id, problem=error_message.encode(errors="backslashreplace").decode())

    def _update(self, recording_id: int, **values: object) -> None:
        with self._database.begin_write(recording_id) as connection:
            update_row(connection, recordings, recording_id, **values)


def _describe_timeline(recording: Recording) -> dict[str, Any]:
    return {
        "start": recording.start and recording.start.isoformat(),
        "gaps_s": [[float(onset_s), float(offset_s)] for onset_s, offset_s in recording.gaps_s],
        "lead_names": recording.lead_names,
        "read_options": recording.options_key,
    }


def _find_recording_id(connection: Connection, recording: Recording) -> int | None:
    return connection.scalar(
        select(fingerprints.c.recording_id).where(
            fingerprints.c.fingerprint == recording.fingerprint,
            func.abs(fingerprints.c.duration_s - recording.duration_s) <= DURATION_TOLERANCE_S,
        )
    )


def _insert_recording(
    connection: Connection, recording: Recording, content: SignalContent, columns: dict[str, Any]
) -> int:
    initial_columns = {
        "patient_id": get_or_create_patient_id(connection, recording.patient),
        "patient_confirmed": False,
        "fingerprint": recording.fingerprint,
        "duration_s": recording.duration_s,
        "simulated": recording.simulated,
        "settings": Settings().to_json(),
        "accepted_headers": [serialize_patient_header(recording.patient)],
        "signal_content": content.to_json(),
    }
    recording_id = insert_row(connection, recordings, initial_columns | columns)
    _add_fingerprint(connection, recording_id, recording)
    return recording_id


def _add_fingerprint(connection: Connection, recording_id: int, recording: Recording) -> None:
    row = {
        "fingerprint": recording.fingerprint,
        "recording_id": recording_id,
        "duration_s": recording.duration_s,
    }
    insert_if_missing(connection, fingerprints, row)


def _update_identity(
    connection: Connection, recording_id: int, recording: Recording, content: SignalContent
) -> None:
    row = connection.execute(SELECT_WITH_PATIENT.where(recordings.c.id == recording_id)).one()
    stored = deserialize_recording(row)
    headers = [
        *(header for header in stored.accepted_headers or () if header != recording.patient),
        recording.patient,
    ]
    columns: dict[str, Any] = {
        "accepted_headers": list(map(serialize_patient_header, headers)),
        "signal_content": content.to_json(),
    }
    if not stored.patient_confirmed:
        name_unnamed_patient(connection, stored.patient, recording.patient)
    if note := _describe_change(stored, recording, content):
        columns |= {"duration_s": recording.duration_s, "signal_version": row.signal_version + 1}
        reviewed = (exists().where(table.c.recording_id == recording_id) for table in (decisions, reports))
        if connection.scalar(select(or_(*reviewed))):
            columns["signal_note"] = note
    if _find_recording_id(connection, recording) is None:
        _copy_read_options(connection, recording_id, recording.fingerprint)
        _add_fingerprint(connection, recording_id, recording)
    update_row(connection, recordings, recording_id, **columns)


def _describe_change(stored: StoredRecording, recording: Recording, content: SignalContent) -> str | None:
    added_s = recording.duration_s - stored.duration_s
    if added_s > DURATION_TOLERANCE_S:
        return (
            f"Signal was added after the review began: {format_duration(added_s)}, from "
            f"{format_clock_time(recording.start, stored.duration_s)}. The earlier decisions are kept."
        )
    if added_s < -DURATION_TOLERANCE_S:
        return f"This file is {format_duration(-added_s)} shorter than the one that was reviewed."
    if stored.content and stored.content.sizes == content.sizes and stored.content.sha256 != content.sha256:
        return "The signal in the file has changed since the review began. Check the earlier decisions."
    return None


def _copy_read_options(connection: Connection, recording_id: int, fingerprint: str) -> None:
    """From the earlier fingerprints of a file that has grown. Later options take precedence."""
    earlier = select(fingerprints.c.fingerprint).where(fingerprints.c.recording_id == recording_id)
    merged: dict[str, Any] = {}
    for key in [*connection.scalars(earlier.order_by(fingerprints.c.duration_s)), fingerprint]:
        query = select(saved_read_options.c.options).where(saved_read_options.c.fingerprint == key)
        with suppress(ValueError, TypeError):
            merged |= json.loads(connection.scalar(query) or "{}")
    if merged:
        _save_read_options(connection, fingerprint, json.dumps(merged))


def _save_read_options(connection: Connection, fingerprint: str, text: str) -> None:
    row = {"fingerprint": fingerprint, "options": text}
    upsert_row(connection, saved_read_options, row)
