"""The limits for ST elevation depend on sex and age, which a reviewer may have corrected."""

import json
from contextlib import suppress
from dataclasses import replace

from isoline.analysis.finding_types import FindingSubtype
from isoline.analysis.findings.severity import sort_findings
from isoline.analysis.findings.sustained_shift import find_sustained_shifts, get_sex_and_age
from isoline.analysis.results import Analysis
from isoline.errors import StoreError
from isoline.recordings.audited_opening import may_have_grown
from isoline.recordings.patient_fields import contradicts_patient, deserialize_patient_header
from isoline.recordings.recording import PatientHeader, Recording
from isoline.store_queries import open_store, query_store

_JUDGED_SUBTYPES = (
    FindingSubtype.ST_ELEVATION,
    FindingSubtype.ST_DEPRESSION,
    FindingSubtype.EARLY_REPOLARISATION,
)
"""Those that `find_sustained_shifts` returns."""
_SELECT_PATIENTS = """
    SELECT number, name, CAST(birth_date AS TEXT), sex, CAST(accepted_headers AS TEXT), patient_confirmed
    FROM fingerprints JOIN recordings ON recordings.id = recording_id
    JOIN patients ON patients.id = patient_id
    WHERE fingerprints.fingerprint = ? ORDER BY opened_at DESC
"""


def load_patient(recording: Recording) -> PatientHeader:
    """The confirmed patient; the header's if there is none, or if the store cannot be read.

    Raises IsolineError if the header and the store name different patients.
    """
    with suppress(StoreError):
        if patient := _find_confirmed_patient(recording):
            return replace(patient, stated_age_years=recording.patient.stated_age_years)
    return recording.patient


def _find_confirmed_patient(recording: Recording) -> PatientHeader | None:
    """It loads `Store` only for a possible conflict, or a file that may have grown."""
    rows, confirmed_patients = query_store(_SELECT_PATIENTS, recording.fingerprint), []
    needs_store = not rows and may_have_grown(recording)
    for *values, accepted, is_confirmed in rows:
        patient = deserialize_patient_header(
            dict(zip(("number", "name", "birth_date", "sex"), values, strict=True))
        )
        accepted_headers = list(map(deserialize_patient_header, json.loads(accepted or "[]")))
        needs_store |= contradicts_patient(recording.patient, patient, accepted_headers)
        if is_confirmed:
            confirmed_patients.append(patient)
    if not needs_store:
        return next(iter(confirmed_patients), None)
    stored = open_store().recordings.identify(recording)
    return stored.patient if stored and stored.patient_confirmed else None


def apply_patient(analysis: Analysis, recording: Recording, patient: PatientHeader) -> Analysis:
    """Judges the measured ST with the limits for `patient`, unless they are in use. It reads no signal."""
    applied = analysis.sex_and_age or get_sex_and_age(recording)
    recording = replace(recording, patient=patient)
    if (sex_and_age := get_sex_and_age(recording)) == applied:
        return analysis
    findings = [
        *find_sustained_shifts(recording, analysis.rows, analysis.windows),
        *(finding for finding in analysis.findings if finding.subtype not in _JUDGED_SUBTYPES),
    ]
    return replace(analysis, findings=sort_findings(findings), sex_and_age=sex_and_age)
