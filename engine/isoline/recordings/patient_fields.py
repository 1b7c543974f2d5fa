"""Parses and compares patient fields. Placeholders are dropped, so that they never merge two patients."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

from isoline.common.text_decoding import decode_escapes
from isoline.recordings.recording import PatientHeader

PLACEHOLDER = re.compile(
    r"[x0\W_]*|n\W?a|n\W?n\W?|none|null|unknown|no ?name|redacted|removed|anon\w*( patient)?|de-?identified"
    r"|default.*|(test|demo)? ?(patient|subject)?|patient ?(id|name)|(john|jane) doe",
    re.IGNORECASE,
)
SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
PLACEHOLDER_BIRTH_YEAR = 1900
_EDF_DATE = r"\d\d?-[A-Z]{3}-\d{4}"
# Code, sex, birth date and name, each of which a recorder may leave blank.
_EDF_SUBFIELDS = re.compile(rf"(\S*) ([FMX]?) ({_EDF_DATE}|X|[\d./-]*)(?: (\S*).*)?", re.IGNORECASE)


def create_patient_header(
    number: str = "", name: str = "", birth_date: date | None = None, sex: str = ""
) -> PatientHeader:
    return PatientHeader(
        number=filter_placeholder(number),
        name=filter_placeholder(name.replace("_", " ")),
        birth_date=birth_date if birth_date and birth_date.year > PLACEHOLDER_BIRTH_YEAR else None,
        sex=SEXES.get(sex.strip().lower()),
    )


def filter_placeholder(text: str) -> str | None:
    text = " ".join(decode_escapes(text).split())
    return None if PLACEHOLDER.fullmatch(text) else text


def parse_edf_patient(
    field: bytes, declares_subfields: bool, parse_date: Callable[[str], date | None]
) -> PatientHeader:
    """In plain EDF the field is free text, unless a birth date in the EDF+ notation shows otherwise."""
    text = field.decode(errors="surrogateescape").replace("\0", " ").rstrip()
    for spelling in (text, " ".join(text.split()), f" {text.strip()}"):
        if match := _EDF_SUBFIELDS.fullmatch(spelling):
            birth_date = parse_date(match[3])
            if birth_date or declares_subfields:
                return create_patient_header(match[1], match[4] or "", birth_date, match[2])
    return create_patient_header(name=text)


def normalize_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def serialize_patient(patient: PatientHeader) -> dict[str, Any]:
    birth_date = patient.birth_date and patient.birth_date.isoformat()
    return {"number": patient.number, "name": patient.name, "birth_date": birth_date, "sex": patient.sex}


def serialize_patient_header(header: PatientHeader) -> dict[str, Any]:
    """Adds the stated age, which belongs to one recording and not to the patient's identity."""
    age = {} if header.stated_age_years is None else {"stated_age_years": header.stated_age_years}
    return serialize_patient(header) | age


def deserialize_patient_header(stored: dict[str, Any]) -> PatientHeader:
    birth_date = date.fromisoformat(stored["birth_date"]) if stored["birth_date"] else None
    return PatientHeader(
        stored["number"],
        stored["name"],
        birth_date,
        stored["sex"],
        stated_age_years=stored.get("stated_age_years"),
    )


def describe_patient(patient: PatientHeader) -> str:
    number, birth_date = patient.number, patient.birth_date
    parts = (
        patient.name,
        number and f"No. {number}",
        f"born {birth_date}" if birth_date else None,
        patient.sex,
    )
    return ", ".join(filter(None, parts)) or "an unnamed patient"


def has_identifier(patient: PatientHeader) -> bool:
    return bool(patient.number or patient.name or patient.birth_date)


def find_shared_identifiers(first: PatientHeader, second: PatientHeader) -> set[str] | None:
    """The names of the identifiers that both state; None if any detail that both state differs."""
    first_fields, second_fields = _normalize_fields(first), _normalize_fields(second)
    common_names = first_fields.keys() & second_fields.keys()
    if any(first_fields[name] != second_fields[name] for name in common_names):
        return None
    return common_names - {"sex"}


def shares_identifier(first: PatientHeader, second: PatientHeader) -> bool:
    """Whether a number, name or birth date agrees, whatever else differs."""
    return any(
        name != "sex" for name, _ in _normalize_fields(first).items() & _normalize_fields(second).items()
    )


def contradicts_patient(
    header: PatientHeader, patient: PatientHeader, accepted_headers: Sequence[PatientHeader]
) -> bool:
    """Whether `header` names someone else. `accepted_headers` are known to mean `patient`, even if wrong."""
    fields = _normalize_fields(header).items()
    if any(fields <= _normalize_fields(accepted).items() for accepted in accepted_headers):
        return False
    shared = find_shared_identifiers(header, patient)
    return shared is None or (not shared and has_identifier(header) and has_identifier(patient))


def _normalize_fields(patient: PatientHeader) -> dict[str, str]:
    return {name: normalize_name(value) for name, value in serialize_patient(patient).items() if value}
