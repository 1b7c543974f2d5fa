"""Copies one store into another, which may be empty. Repeating it adds nothing."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Select, Table, func, select
from sqlalchemy.schema import sort_tables

from isoline.errors import IsolineError
from isoline.pseudonyms import derive_pseudonym
from isoline.recordings.patient_fields import contradicts_patient, describe_patient
from isoline.review.marks import Action
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.database import Database, insert_if_missing, insert_row, update_row, upsert_row
from isoline.review.store.maintenance.patient_rows import list_erased_pseudonyms, list_patients
from isoline.review.store.patients import find_patient_id, name_unnamed_patient
from isoline.review.store.reports import load_pdf, save_pdf
from isoline.review.store.reviewers import get_or_insert_reviewer
from isoline.review.store.schema import (
    audit_events,
    decisions,
    exposures,
    fingerprints,
    metadata,
    patients,
    recordings,
    reports,
    reviewers,
)
from isoline.review.store.stored_recording import DURATION_TOLERANCE_S

Row = dict[str, Any]

# These may differ between two copies of one row.
_UNCOMPARED_COLUMNS = ("id", "step", "action", "version", "signal_version")
# By table, the columns that are equal in the rows of one recording that supersede each other.
_QUESTION_COLUMNS = {"decisions": ("reviewer_id", "key"), "entries": ("topic",)}


@dataclass
class MergeSummary:
    added_counts: Counter[str] = field(default_factory=Counter)
    """By table."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = self.added_counts
        added_text = (
            f"Added recordings: {counts[recordings.name]:,}, history entries: {counts[decisions.name]:,}, "
            f"signed reports: {counts[reports.name]:,}."
        )
        return "\n".join([added_text, *dict.fromkeys(self.notes)])


def merge_stores(source: Database, target: Database) -> MergeSummary:
    """In one transaction, which changes no row of `source`. Raises if the two disagree about a patient."""
    if source.location == target.location and not source.is_shared:
        raise IsolineError(f"{source.location} is the store in use. Name another one to copy from.")
    target.back_up_current_state()
    with source.begin_read() as reader, target.begin_write() as writer:
        merger = _Merger(source, reader, target, writer)
        merger.merge_reviewers()
        merger.merge_recordings()
        for table in _order_tables():
            merger.merge_table(table)
        copy_exposures(reader, writer)
        copy_audit_events(reader, writer)
        append_audit_event(writer, AuditAction.MERGE, detail=f"{merger.summary.added_counts.total()} rows")
    return merger.summary


def copy_audit_events(reader: Connection, writer: Connection) -> None:
    existing_uids = set(writer.scalars(select(audit_events.c.uid)))
    rows = [_drop_id(row) for row in _read_rows(reader, audit_events) if row["uid"] not in existing_uids]
    if rows:
        writer.execute(audit_events.insert(), rows)


def copy_exposures(reader: Connection, writer: Connection) -> None:
    """For the recordings that both stores have. The earlier time stands, since blindness ended then."""
    recording_ids = _match_recordings(reader, writer)
    times = {
        tuple(key): seen_at
        for *key, seen_at in writer.execute(select(*exposures.primary_key, exposures.c.seen_at))
    }
    for row in reader.execute(select(exposures, reviewers.c.name).join(reviewers)):
        if row.recording_id in recording_ids:
            key = recording_ids[row.recording_id], get_or_insert_reviewer(writer, row.name), row.subject
            if key not in times or row.seen_at < times[key]:
                values = dict(zip(exposures.primary_key.columns.keys(), key, strict=True))
                upsert_row(writer, exposures, values | {"seen_at": row.seen_at})


def _match_recordings(reader: Connection, writer: Connection) -> dict[int, int]:
    """The target's id for each recording that both stores have, at any of its lengths."""
    known: dict[str, list[Row]] = {}
    for row in _read_rows(writer, fingerprints):
        known.setdefault(row["fingerprint"], []).append(row)
    return {
        row["recording_id"]: other["recording_id"]
        for row in _read_rows(reader, fingerprints)
        for other in known.get(row["fingerprint"], ())
        if abs(row["duration_s"] - other["duration_s"]) <= DURATION_TOLERANCE_S
    }


class _Merger:
    def __init__(self, source: Database, reader: Connection, target: Database, writer: Connection) -> None:
        self._source, self._reader, self._target, self._writer = source, reader, target, writer
        self.summary = MergeSummary()
        self._ids: dict[str, dict[int, int]] = {name: {} for name in metadata.tables}
        """By table, the target's id for each of the source's."""
        self._common_recordings: dict[int, Row] = {}
        """The source's row of each recording that the target already had, by the target's id."""
        self._last_ids: dict[str, dict[int, list[tuple[int, int]]]] = {name: {} for name in metadata.tables}
        """By table and the target's recording id, the source's and the target's id of each row."""
        self._steps: dict[tuple[int, int | None], int] = {}
        self._last_step = writer.scalar(select(func.max(decisions.c.step))) or 0

    def merge_reviewers(self) -> None:
        for row in _read_rows(self._reader, reviewers):
            query = select(reviewers.c.id).where(reviewers.c.folded_name == row["folded_name"])
            reviewer_id = self._writer.scalar(query) or insert_row(self._writer, reviewers, _drop_id(row))
            if row["blind"]:
                update_row(self._writer, reviewers, reviewer_id, blind=True)
            self._ids[reviewers.name][row["id"]] = reviewer_id

    def merge_recordings(self) -> None:
        erased = list_erased_pseudonyms(self._writer, self._reader)
        source_patients = {patient.id: patient for patient in list_patients(self._reader)}
        target_patients = {patient.id: patient for patient in list_patients(self._writer)}
        ids_by_pseudonym = {patient.pseudonym: patient.id for patient in target_patients.values()}
        matches, patient_ids = _match_recordings(self._reader, self._writer), self._ids[patients.name]
        rows = sorted(_read_rows(self._reader, recordings), key=lambda row: row["id"] not in matches)
        for row in rows:
            patient, pseudonym = source_patients[row["patient_id"]], derive_pseudonym(row["fingerprint"])
            if pseudonym in erased:
                self.summary.notes.append(f"{pseudonym} was left out, because it has been erased here.")
            elif recording_id := matches.get(row["id"]):
                (existing,) = _read_rows(self._writer, recordings, recordings.c.id == recording_id)
                existing_patient = target_patients[existing["patient_id"]]
                if contradicts_patient(patient, existing_patient, ()):
                    raise IsolineError(
                        f"{row['path']} is stored for {describe_patient(patient)} there, but for "
                        f"{describe_patient(existing_patient)} here. Correct one of them. Nothing was copied."
                    )
                name_unnamed_patient(self._writer, existing_patient, patient)
                self._complete_recording(existing, row)
                patient_ids[patient.id] = existing_patient.id
            else:
                if patient.id not in patient_ids:
                    patient_id = ids_by_pseudonym.get(patient.pseudonym)
                    if patient_id and contradicts_patient(patient, target_patients[patient_id], ()):
                        raise IsolineError(
                            f"{patient.pseudonym} is {describe_patient(patient)} there, but "
                            f"{describe_patient(target_patients[patient_id])} here. Nothing was copied."
                        )
                    patient_id = patient_id or find_patient_id(target_patients.values(), patient)
                    patient_ids[patient.id] = patient_id or self._copy_patient(patient.id)
                self._insert(recordings, row["id"], _drop_id(row) | {"patient_id": patient_ids[patient.id]})

    def merge_table(self, table: Table) -> None:
        """A table without an `id` keeps the target's row for each primary key."""
        existing_ids = self._index_existing_rows(table) if "id" in table.c else {}
        previous_answers = self._read_current_answers(table)
        for source_row in _read_rows(self._reader, table):
            if (row := self._map_foreign_keys(table, source_row)) is None:
                continue
            if "id" not in table.c:
                insert_if_missing(self._writer, table, row)
                continue
            if matching_ids := existing_ids.get(_serialize_row(table, row)):
                # The last match is kept, because `_restore_newer_answers` may have repeated the row there.
                self._ids[table.name][row["id"]] = (
                    matching_ids.pop(0) if matching_ids[1:] else matching_ids[0]
                )
            else:
                self._append_row(table, row)
            id_pair = row["id"], self._ids[table.name][row["id"]]
            self._last_ids[table.name].setdefault(row.get("recording_id", 0), []).append(id_pair)
        self._restore_newer_answers(table, previous_answers)

    def _read_current_answers(self, table: Table) -> dict[tuple[Any, ...], Row]:
        """The target's last row for each question, on the recordings that both stores have."""
        names = _QUESTION_COLUMNS.get(table.name)
        return {
            tuple(row[name] for name in ("recording_id", *names)): row
            for recording_id in self._common_recordings
            if names
            for row in _read_rows(self._writer, table, table.c.recording_id == recording_id)
        }

    def _restore_newer_answers(self, table: Table, previous_answers: dict[tuple[Any, ...], Row]) -> None:
        """The row with the highest id is current, so a newer answer is appended again after a copied one."""
        for question, current in self._read_current_answers(table).items():
            previous = previous_answers.get(question, current)
            if previous["id"] == current["id"]:
                continue
            self._add_note(
                self._common_recordings[current["recording_id"]],
                "has answers to the same question in both stores. The later answer is the current one.",
            )
            if previous["made_at"] > current["made_at"]:
                values = _drop_id(previous)
                if table is decisions:
                    values["step"] = self._assign_step(current["recording_id"], None)
                    # Replaying either of these would change the undo stack.
                    if values["action"] in (Action.UNDO, Action.REDO):
                        values["action"] = Action.DECIDE_MANY
                insert_row(self._writer, table, values)

    def _assign_step(self, recording_id: int, source_step: int | None) -> int:
        return self._steps.setdefault((recording_id, source_step), self._last_step + len(self._steps) + 1)

    def _copy_patient(self, patient_id: int) -> int:
        (row,) = _read_rows(self._reader, patients, patients.c.id == patient_id)
        return self._insert(patients, patient_id, _drop_id(row))

    def _complete_recording(self, existing: Row, row: Row) -> None:
        values = {name: row[name] for name in row if existing[name] is None and name != "problem"}
        headers = existing["accepted_headers"] or []
        if added_headers := [header for header in row["accepted_headers"] or () if header not in headers]:
            values["accepted_headers"] = headers + added_headers
        if row["duration_s"] > existing["duration_s"] + DURATION_TOLERANCE_S:
            values |= {name: row[name] for name in ("duration_s", "gaps_s", "signal_content", "path")}
            values["signal_version"] = existing["signal_version"] + 1
        values["patient_confirmed"] = existing["patient_confirmed"] or row["patient_confirmed"]
        update_row(self._writer, recordings, existing["id"], **values)
        if any(row[name] not in (None, (existing | values)[name]) for name in ("settings", "order_number")):
            self._add_note(
                row, "has another order number or measurement settings there. Those here are kept."
            )
        self._ids[recordings.name][row["id"]] = existing["id"]
        self._common_recordings[existing["id"]] = row

    def _index_existing_rows(self, table: Table) -> dict[str, list[int]]:
        ids: dict[str, list[int]] = {}
        conditions = (
            [[table.c.recording_id == recording_id] for recording_id in self._common_recordings]
            if "recording_id" in table.c
            else [[]]
        )
        for condition in conditions:
            for row in _read_rows(self._writer, table, *condition):
                ids.setdefault(_serialize_row(table, row), []).append(row["id"])
        return ids

    def _map_foreign_keys(self, table: Table, row: Row) -> Row | None:
        """None if the row depends on one that was left out."""
        row = dict(row)
        for key in table.foreign_keys:
            if (source_id := row[key.parent.name]) is not None:
                if (target_id := self._ids[key.column.table.name].get(source_id)) is None:
                    return None
                row[key.parent.name] = target_id
        return row

    def _append_row(self, table: Table, row: Row) -> None:
        values, recording_id = _drop_id(row), row.get("recording_id", 0)
        for column in table.c:
            if (name := column.info.get("cursor_of")) and row[column.name] is not None:
                id_pairs = self._last_ids[name].get(recording_id, ())
                values[column.name] = max(
                    (new for old, new in id_pairs if old <= row[column.name]), default=0
                )
        if table is decisions and recording_id in self._common_recordings:
            values["step"] = self._assign_step(recording_id, row["step"])
        if table is reports and recording_id in self._common_recordings:
            self._renumber_report(values, self._common_recordings[recording_id])
        row_id = self._insert(table, row["id"], values)
        if table is reports:
            if (pdf := load_pdf(self._source, self._reader, row["pdf_sha256"])) is None:
                self.summary.notes.append(f"The signed PDF {row['pdf_sha256']} is missing or altered there.")
            else:
                save_pdf(self._target, self._writer, row_id, pdf)

    def _renumber_report(self, values: Row, source_recording: Row) -> None:
        query = select(func.count()).where(reports.c.recording_id == values["recording_id"])
        version = self._writer.execute(query).scalar_one() + 1
        if version != values["version"]:
            # No recording has this signal version, so the report shows as outdated.
            values |= {"version": version, "signal_version": -1}
            self._add_note(source_recording, "was signed in both stores. Both are kept: sign an amendment.")

    def _insert(self, table: Table, source_id: int, values: Row) -> int:
        self.summary.added_counts[table.name] += 1
        self._ids[table.name][source_id] = row_id = insert_row(self._writer, table, values)
        return row_id

    def _add_note(self, recording: Row, text: str) -> None:
        self.summary.notes.append(f"{recording['path']} {text}")


def _order_tables() -> list[Table]:
    """Each after those that its foreign keys and cursors refer to."""
    tables = [table for table in metadata.tables.values() if not table.info.get("is_local")]
    cursor_dependencies = [
        (metadata.tables[column.info["cursor_of"]], table)
        for table in tables
        for column in table.c
        if "cursor_of" in column.info
    ]
    ordered = sort_tables(tables, extra_dependencies=cursor_dependencies)
    return [
        table for table in ordered if table not in (patients, reviewers, recordings, exposures, audit_events)
    ]


def _read_rows(connection: Connection, table: Table, *conditions: Any) -> Iterator[Row]:
    query: Select[Any] = select(table).where(*conditions).order_by(*table.primary_key)
    return map(dict, connection.execute(query).mappings())


def _drop_id(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "id"}


def _serialize_row(table: Table, row: Row) -> str:
    """Equal for two copies of a row. SQLite returns NaN as NULL, and PostgreSQL as NaN."""
    names = [
        column.name
        for column in table.c
        if column.name not in _UNCOMPARED_COLUMNS and "cursor_of" not in column.info
    ]
    return json.dumps([row[name] for name in names], default=str).replace("NaN", "null")
