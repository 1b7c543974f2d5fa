"""The rhythm series of an annotated ECG, with its patient, start, filters and scaling."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element

from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.channel_labels import get_millivolts_per_unit
from isoline.recordings.channels.high_pass import (
    KEYWORD,
    ZERO_PHASE,
    FilterType,
    HighPassFilter,
    combine_in_series,
    parse_high_pass,
)
from isoline.recordings.formats.aecg.document import Digits, parse_document
from isoline.recordings.formats.source import Channel, Samples, Source, to_physical
from isoline.recordings.formats.waveforms import Waveform, create_source, parse_date, parse_timestamp
from isoline.recordings.patient_fields import create_patient_header
from isoline.recordings.recording import PatientHeader

LEAD_CODE_PREFIX = "MDC_ECG_LEAD_"
SECONDS_PER_UNIT = {"": 1.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0}


def read_aecg(path: Path) -> Source:
    root, digit_extents = parse_document(path)
    all_series = [
        series for series in root.findall("component/series") if _get_code(series) != "REPRESENTATIVE_BEAT"
    ]
    document_start = _get_effective_time(root)
    start, waveforms = None, []
    for series in all_series:
        for sequence_set in series.findall("component/sequenceSet"):
            sequences = sequence_set.findall("component/sequence")
            timestamp, onset_s, fs_hz = _parse_time_sequence(sequences)
            timestamp = timestamp or _get_effective_time(series) or document_start
            start = start or timestamp
            if start and timestamp:
                if bool(start.tzinfo) != bool(timestamp.tzinfo):
                    timestamp = timestamp.replace(tzinfo=start.tzinfo)
                onset_s += (timestamp - start).total_seconds()
            for sequence in sequences:
                if (digits := sequence.find("value/digits")) is not None and not _is_time(sequence):
                    samples = Digits(path, *digit_extents[digits])
                    waveforms.append(_create_waveform(series, sequence, samples, onset_s, fs_hz))
    if not waveforms:
        raise FileFormatError("is an HL7 annotated ECG without a rhythm waveform")
    return replace(
        create_source(path, waveforms, min(start for start, _ in digit_extents.values()), start),
        patient=_parse_patient(root),
        equipment=root.findtext(".//manufacturerModelName", ""),
    )


def _get_attribute(element: Element, path: str, name: str = "value") -> str:
    child = element.find(path)
    return "" if child is None else child.get(name, "").strip()


def _get_code(element: Element) -> str:
    return _get_attribute(element, "code", "code")


def _is_time(sequence: Element) -> bool:
    return _get_code(sequence).startswith("TIME_")


def _get_effective_time(element: Element) -> datetime | None:
    paths = ("effectiveTime/low", "effectiveTime/center", "effectiveTime")
    return next(filter(None, (parse_timestamp(_get_attribute(element, path)) for path in paths)), None)


def _parse_quantity(sequence: Element, name: str, default: str = "") -> tuple[float, str]:
    """The value and the unit of the element `name`."""
    text = _get_attribute(sequence, f"value/{name}") or default
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise FileFormatError(
            f"gives {text[:40]!r} as the {name} of the sequence {_get_code(sequence)[:40]!r}"
        )
    return value, _get_attribute(sequence, f"value/{name}", "unit")


def _parse_seconds(sequence: Element, name: str, default: str = "") -> float:
    value, unit = _parse_quantity(sequence, name, default)
    if unit not in SECONDS_PER_UNIT:
        raise FileFormatError(f"gives the {name} of its time sequence in the unknown unit {unit[:40]!r}")
    return value * SECONDS_PER_UNIT[unit]


def _parse_time_sequence(sequences: list[Element]) -> tuple[datetime | None, float, float]:
    """Returns the absolute time, the offset from it or from the series' start, and the sampling rate."""
    sequence = next(filter(_is_time, sequences), None)
    if sequence is None or (increment_s := _parse_seconds(sequence, "increment")) <= 0:
        raise FileFormatError("has waveforms without a time sequence of a positive increment")
    # An increment such as 0.00277778 s is the rounded reciprocal of a whole rate.
    fs_hz = 1 / increment_s
    fs_hz = round(fs_hz, 0) if math.isclose(fs_hz, round(fs_hz, 0), rel_tol=1e-4) else fs_hz
    if _get_code(sequence) == "TIME_ABSOLUTE":
        return parse_timestamp(_get_attribute(sequence, "value/head")), 0.0, fs_hz
    return None, _parse_seconds(sequence, "head", "0"), fs_hz


def _create_waveform(
    series: Element, sequence: Element, digits: Digits, onset_s: float, fs_hz: float
) -> Waveform:
    (step, unit), (origin, origin_unit) = (
        _parse_quantity(sequence, "scale"),
        _parse_quantity(sequence, "origin", "0"),
    )
    if not step:
        raise FileFormatError(f"gives 0 as the scale of the sequence {_get_code(sequence)[:40]!r}")
    scale_mv, origin_scale_mv = get_millivolts_per_unit(unit), get_millivolts_per_unit(origin_unit)
    zero = -origin / step * (origin_scale_mv / scale_mv if origin_scale_mv and scale_mv else 1)

    def read(first: int, stop: int) -> Samples:
        return to_physical(digits.read(first, stop), zero, step)

    code = _get_code(sequence)
    channel = Channel(
        re.sub(r"(?i)^avrneg$", "-aVR", code.removeprefix(LEAD_CODE_PREFIX)),
        unit,
        fs_hz,
        read,
        high_pass=combine_in_series(_find_high_pass_filters(series)),
        is_ecg=code.startswith(LEAD_CODE_PREFIX),
    )
    return Waveform(channel, onset_s, digits.count, step)


def _find_high_pass_filters(series: Element) -> Iterator[HighPassFilter]:
    for variable in series.findall("controlVariable/controlVariable"):
        if not re.search("HIGH_PASS|BAND_PASS|BASELINE", _get_code(variable)):
            continue
        cutoffs, descriptions = [], []
        for value in variable.iter("value"):
            if value.get("unit", "").lower() in ("hz", "mhz"):
                cutoffs.append(f"HP:{value.get('value')}{value.get('unit')}")
            else:
                descriptions.append(KEYWORD.sub("", (value.text or "").lower()))
        orders = [
            f"order {_get_attribute(part, 'value')};"
            for part in variable.iter("controlVariable")
            if _get_code(part).endswith("_ORDER")
        ]
        description = " ".join(orders + descriptions)
        if cutoffs:
            yield from (parse_high_pass(f"{cutoff} {description}") for cutoff in cutoffs)
        elif (described := parse_high_pass(f"HP: {description}")) != HighPassFilter():
            yield described
        elif not ZERO_PHASE.search(description):
            yield HighPassFilter(None, FilterType.UNKNOWN_CUTOFF)


def _parse_patient(root: Element) -> PatientHeader:
    subject = root.find(".//trialSubject")
    if subject is None:
        return PatientHeader()
    person = subject.find("subjectDemographicPerson")
    person = Element("person") if person is None else person
    name_parts = [part.text or "" for tag in ("given", "family") for part in person.findall(f"name/{tag}")]
    return create_patient_header(
        _get_attribute(subject, "id", "extension"),
        " ".join(name_parts) or person.findtext("name", ""),
        parse_date(_get_attribute(person, "birthTime")),
        _get_attribute(person, "administrativeGenderCode", "code"),
    )
