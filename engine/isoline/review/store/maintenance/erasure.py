"""Erases one patient from the store, its backups and replaced stores, and the rest of the workspace."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from sqlalchemy import Connection

from isoline.errors import IsolineError, StoreError
from isoline.recordings.patient_fields import describe_patient, find_shared_identifiers, normalize_name
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.database import Database
from isoline.review.store.files import (
    StoreDamagedError,
    check_integrity,
    translate_file_errors,
    vacuum_file,
)
from isoline.review.store.maintenance.patient_rows import (
    PatientRows,
    begin_on_copy,
    delete_patient_rows,
    find_patient_rows,
    is_same_patient,
    list_erased_pseudonyms,
    list_patients,
    map_recordings_to_patients,
)
from isoline.review.store.maintenance.workspace_traces import contains_text, delete_patient_files
from isoline.review.store.patients import Patient
from isoline.workspace import STORE_FILE_NAME

_LIMITS_NOTICE = (
    "Out of reach, and yours to erase: the recording files, earlier exports and saved reports, backups "
    "outside the workspace, and models that were retrained on this patient."
)
_SHARED_LIMITS_NOTICE = (
    "So are the server's backups and write-ahead log, and an embedded store left on another workstation."
)
# A shorter text occurs in any large file by chance.
_MIN_SEARCH_LENGTH = 6


@dataclass(frozen=True)
class ErasurePlan:
    patients: tuple[Patient, ...]
    """One person, who may have several rows."""
    current_pseudonyms: frozenset[str]
    """Of those rows that are in the current store. A backup's row may have become someone else's since."""
    rows: PatientRows
    """Of all stores together, except the ids and the decision count, which are the current store's."""
    copies: tuple[Path, ...]
    damaged_copies: tuple[Path, ...]
    """Those that hold the patient's name or number. They cannot be edited, so they are deleted."""
    is_shared: bool

    def describe(self) -> str:
        rows = self.rows
        lines = [
            f"Patient: {describe_patient(self.patients[0])}",
            f"Recordings: {len(rows.pseudonyms):,}",
            *(f"  {path}" for path in sorted(rows.paths)),
            f"Entries in the history of decisions: {rows.decision_count:,}",
            f"Signed reports: {len(rows.pdf_digests):,}",
            f"Backups and replaced stores to be cleaned: {len(self.copies):,}",
            *(f"Damaged, so deleted with all its patients: {path}" for path in self.damaged_copies),
            "Clinical entries, cached analyses and the list of recent files go too. "
            "The audit trail keeps the recordings' pseudonyms.",
            f"{_LIMITS_NOTICE} {_SHARED_LIMITS_NOTICE}" if self.is_shared else _LIMITS_NOTICE,
        ]
        return "\n".join(lines)


def plan_erasure(database: Database, identifier: str) -> ErasurePlan:
    """`identifier` is the patient's number, or the pseudonym of the patient or of one of their recordings."""
    copies, damaged_copies = _list_copies(database)
    with database.begin_read() as connection:
        patients = _select_patients(connection, identifier.strip())
        pseudonyms = frozenset(patient.pseudonym for patient in patients)
        rows = find_patient_rows(connection, pseudonyms)
        other_pseudonyms = map_recordings_to_patients(connection).keys() - rows.pseudonyms
    for path in copies:
        with begin_on_copy(path) as connection:
            patients = patients or _select_patients(connection, identifier.strip())
            copy_rows = _find_rows_in_copy(connection, pseudonyms, patients, rows.pseudonyms)
            # A recording that has since been assigned to someone else keeps its files.
            copy_rows = find_patient_rows(connection, (), copy_rows.pseudonyms - other_pseudonyms)
        rows.pseudonyms |= copy_rows.pseudonyms
        rows.paths |= copy_rows.paths
        rows.fingerprints |= copy_rows.fingerprints
        rows.pdf_digests |= copy_rows.pdf_digests
    if not patients:
        raise IsolineError(f"No patient has the number or pseudonym {identifier!r}.")
    texts = [text for patient in patients for text in (patient.name, patient.number) if text]
    with translate_file_errors(database.directory):
        damaged = tuple(path for path in damaged_copies if contains_text(path, _select_searchable(texts)))
    return ErasurePlan(tuple(patients), pseudonyms, rows, tuple(copies), damaged, database.is_shared)


def erase_patient(database: Database, plan: ErasurePlan, reviewer: str | None = None) -> list[str]:
    """Returns warnings about what may remain. If it is interrupted, a new plan completes it."""
    pseudonyms = plan.current_pseudonyms
    with database.begin_write() as connection:
        rows = find_patient_rows(connection, pseudonyms)
        if (rows.recording_ids, rows.pdf_digests - plan.rows.pdf_digests) != (plan.rows.recording_ids, set()):
            raise IsolineError("This patient's data has changed since it was shown. Nothing was erased.")
        # The files go first, because only the rows lead to them.
        delete_patient_files(database.directory, plan.rows)
        table_names = delete_patient_rows(connection, rows, plan.patients)
        for pseudonym in sorted(plan.rows.pseudonyms) or [""]:
            append_audit_event(connection, AuditAction.ERASE, pseudonym, reviewer)
    warnings = []
    try:
        database.purge_deleted_rows(table_names)
    except StoreError as error:
        warnings.append(f"The rows are deleted, but their bytes may remain in free pages. {error}")
    database.back_up_changes()
    for path in _list_copies(database)[0]:
        with begin_on_copy(path) as connection:
            rows = _find_rows_in_copy(connection, pseudonyms, plan.patients, plan.rows.pseudonyms)
            delete_patient_rows(connection, rows, plan.patients)
        vacuum_file(path)
    with translate_file_errors(database.directory):
        for path in plan.damaged_copies:
            path.unlink(missing_ok=True)
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
        return [*warnings, *_describe_remaining_mentions(database.directory, plan.patients)]


def repeat_erasures(database: Database) -> int:
    """After a restore, erases again what the audit trail shows as erased. Returns the recording count."""
    with database.begin_write() as connection:
        rows = find_patient_rows(connection, (), list_erased_pseudonyms(connection, connection))
        if not rows.recording_ids:
            return 0
        delete_patient_files(database.directory, rows)
        table_names = delete_patient_rows(connection, rows, ())
    database.purge_deleted_rows(table_names)
    # Upgrading the restored store has backed it up.
    for path in _list_copies(database)[0]:
        with begin_on_copy(path) as connection:
            delete_patient_rows(connection, find_patient_rows(connection, (), rows.pseudonyms), ())
        vacuum_file(path)
    return len(rows.recording_ids)


def _list_copies(database: Database) -> tuple[list[Path], list[Path]]:
    """The workspace's intact and damaged store files, other than the one in use."""
    directory = database.directory
    paths = [*directory.glob("backups/*.sqlite"), *directory.glob("set-aside/*.sqlite")]
    if database.is_shared:
        paths += directory.glob(STORE_FILE_NAME)
    intact: list[Path] = []
    damaged: list[Path] = []
    for path in sorted(paths):
        try:
            check_integrity(path, thorough=False)
            with begin_on_copy(path) as connection:
                has_tables = connection.dialect.has_table(connection, "reports")
        except StoreDamagedError:
            has_tables = False
        (intact if has_tables else damaged).append(path)
    return intact, damaged


def _select_patients(connection: Connection, identifier: str) -> list[Patient]:
    """Raises if `identifier` is a number that different people share, as recorders' default numbers are."""
    owners = map_recordings_to_patients(connection)
    patients, pseudonym = list_patients(connection), owners.get(identifier, identifier)
    if named := next((patient for patient in patients if patient.pseudonym == pseudonym), None):
        others = [patient for patient in patients if len(find_shared_identifiers(patient, named) or ()) >= 2]
        return list(dict.fromkeys([named, *others]))
    matches = [
        patient
        for patient in patients
        if patient.number and normalize_name(patient.number) == normalize_name(identifier)
    ]
    matches = [patient for patient in matches if patient.pseudonym in owners.values()] or matches
    if any(find_shared_identifiers(*pair) is None for pair in combinations(matches, 2)):
        choices = "; ".join(f"{patient.pseudonym} for {describe_patient(patient)}" for patient in matches)
        raise IsolineError(f"Different patients have this number. Name one by pseudonym: {choices}.")
    return matches


def _find_rows_in_copy(
    connection: Connection,
    current_pseudonyms: Collection[str],
    patients: Sequence[Patient],
    recording_pseudonyms: Collection[str],
) -> PatientRows:
    matches = [
        candidate.pseudonym
        for candidate in list_patients(connection)
        if candidate in patients or any(is_same_patient(candidate, patient) for patient in patients)
    ]
    return find_patient_rows(connection, {*current_pseudonyms, *matches}, recording_pseudonyms)


def _select_searchable(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if len(text) >= _MIN_SEARCH_LENGTH]


def _describe_remaining_mentions(directory: Path, patients: Sequence[Patient]) -> list[str]:
    names = _select_searchable(patient.name or "" for patient in patients)
    paths = [directory / STORE_FILE_NAME, directory / "window.ini", *directory.glob("logs/*")]
    return [
        f"{path} still contains the name: as another patient's, or in a comment or report on one."
        for path in paths
        if contains_text(path, names)
    ]
