"""A recording as the store knows it, and its comparison with a file that has been opened."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import Row, Text, cast, select

from isoline.analysis.results import Settings
from isoline.common.intervals import TimeSet
from isoline.errors import IsolineError
from isoline.pseudonyms import derive_pseudonym
from isoline.recordings.file_growth import starts_with_fingerprint
from isoline.recordings.file_identity import SignalContent, starts_with_content
from isoline.recordings.loader import open_recording
from isoline.recordings.patient_fields import (
    contradicts_patient,
    describe_patient,
    deserialize_patient_header,
    shares_identifier,
)
from isoline.recordings.recording import PatientHeader, Recording
from isoline.review.store.patients import Patient, deserialize_patient
from isoline.review.store.schema import patients, recordings

# The same file read at another rate is another timeline, on which earlier decisions would be misplaced.
DURATION_TOLERANCE_S = 1.0
# Most recordings have the same settings and leads, so these are read as text and parsed once.
SELECT_WITH_PATIENT = select(
    *(
        cast(column, Text).label(column.name) if column.name in ("settings", "lead_names") else column
        for column in recordings.c
    ),
    *(column for column in patients.c if column.name != "id"),
).join_from(recordings, patients)


class PatientConflictError(IsolineError):
    """Settled by `PatientRepository.confirm` with `file_header`."""

    def __init__(self, recording: Recording, stored: "StoredRecording") -> None:
        self.description = (
            f"{recording.path}: its header names {describe_patient(recording.patient)}, but the same signal "
            f"is stored for {describe_patient(stored.patient)}, from {stored.path}."
        )
        super().__init__(f"{self.description} Decide whose it is in the window, or with `isoline patient`.")
        self.header, self.stored = recording.patient, stored


@dataclass(frozen=True)
class StoredRecording:
    id: int
    fingerprint: str
    """The first under which it was opened."""
    path: Path
    """Where it was last opened."""
    patient: Patient
    patient_confirmed: bool
    start: datetime | None
    duration_s: float
    gaps_s: list[list[float]]
    lead_names: tuple[str, ...]
    simulated: bool
    settings: Settings
    opened_at: datetime
    accepted_headers: tuple[PatientHeader, ...] | None = None
    """The file headers that are known to mean `patient`."""
    content: SignalContent | None = None
    """Both are None for a recording that was last opened by release 0.1.0."""
    signal_note: str | None = None
    """How the signal has changed since it was reviewed. Signing a report clears it."""
    order_number: str | None = None
    """The record system's number for the request, which DICOM calls the accession number."""

    @property
    def pseudonym(self) -> str:
        return derive_pseudonym(self.fingerprint)

    @property
    def signal(self) -> TimeSet:
        """The time for which there are samples."""
        return TimeSet([(0.0, self.duration_s)]) - TimeSet(self.gaps_s)

    def open(self) -> Recording:
        """Raises IsolineError unless the file at `path` is still this recording, of this patient."""
        recording = self._open_signal()
        self.check_patient(recording)
        return recording

    def _open_signal(self) -> Recording:
        if not self.path.exists():
            raise IsolineError(
                f"{self.path} is no longer there. "
                "Open the recording from its new location: its review is kept."
            )
        recording = open_recording(self.path)
        if not self.is_start_of(recording):
            raise IsolineError(f"{self.path} is no longer the recording that was reviewed.")
        return recording

    def is_start_of(self, recording: Recording) -> bool:
        """Whether `recording` has the reviewed signal on the same timeline, perhaps with more appended."""
        added_s = recording.duration_s - self.duration_s
        if self.content is not None:
            return added_s >= -DURATION_TOLERANCE_S and starts_with_content(recording, self.content)
        if recording.fingerprint == self.fingerprint:
            # Release 0.1.0 read a WFDB record only as far as its header counts.
            is_wfdb = recording.path.suffix.lower() in (".hea", ".wfdb")
            return abs(added_s) <= DURATION_TOLERANCE_S or (is_wfdb and added_s > 0)
        return added_s > 0 and starts_with_fingerprint(recording, self.fingerprint, self.signal.duration_s)

    def check_patient(self, recording: Recording) -> None:
        header, accepted_headers = recording.patient, self.accepted_headers
        if contradicts_patient(header, self.patient, accepted_headers or ()) and (
            accepted_headers is not None
            or not self.patient_confirmed
            or contradicts_patient(header, self.patient, self._infer_corrected_headers(header))
        ):
            raise PatientConflictError(recording, self)

    def _infer_corrected_headers(self, header: PatientHeader) -> list[PatientHeader]:
        """Release 0.1.0 did not keep the header that a reviewer corrected.

        Two headers cannot be another person's: one that differs in the sex alone, and one that has an
        identifier of the patient and is in the file that was last opened, unchanged since.
        """
        headers: list[PatientHeader] = [replace(self.patient, sex=header.sex)]
        with suppress(IsolineError, OSError):
            original = self._open_signal()
            statuses = [path.stat() for path in (original.path, *original.files)]
            # A copy may keep its source's modification time, but not its status change time.
            changed_at_s = max(max(status.st_mtime, status.st_ctime) for status in statuses)
            if changed_at_s <= self.opened_at.timestamp() and shares_identifier(
                original.patient, self.patient
            ):
                headers.append(original.patient)
        return headers


def deserialize_recording(row: Row[Any]) -> StoredRecording:
    last_header: dict[str, Any] = (row.accepted_headers or [{}])[-1]
    return StoredRecording(
        id=row.id,
        fingerprint=row.fingerprint,
        path=Path(row.path),
        patient=deserialize_patient(row, last_header.get("stated_age_years")),
        patient_confirmed=row.patient_confirmed,
        start=datetime.fromisoformat(row.start) if row.start else None,
        duration_s=row.duration_s,
        gaps_s=row.gaps_s,
        lead_names=_parse_lead_names(row.lead_names),
        simulated=row.simulated,
        settings=_parse_settings(row.settings),
        opened_at=row.opened_at,
        accepted_headers=None
        if row.accepted_headers is None
        else tuple(map(deserialize_patient_header, row.accepted_headers)),
        content=row.signal_content and SignalContent.from_json(row.signal_content),
        signal_note=row.signal_note,
        order_number=row.order_number,
    )


@lru_cache
def _parse_lead_names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


@lru_cache
def _parse_settings(text: str) -> Settings:
    return Settings.from_json(json.loads(text))
