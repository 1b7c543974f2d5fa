"""The rate, unit, gain, start and patient that a text recording states above its samples."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time

from isoline.common import value_parsing
from isoline.common.csv_tables import normalize_column_name
from isoline.common.text_decoding import decode_escapes
from isoline.recordings.channels.channel_labels import get_millivolts_per_unit
from isoline.recordings.formats import limits
from isoline.recordings.formats.text.layout import SECONDS_PER_UNIT, TextLayout
from isoline.recordings.patient_fields import create_patient_header
from isoline.recordings.recording import PatientHeader

RATE_NAME = re.compile(r"(ecg)?(sampl(e|ing)(rate|freq(uency)?)|fs|rate|frequency|abtastrate|messrate)(hz)?")
OTHER_FREQUENCY_NAME = re.compile(r"filter|pass|notch|mains|band|line|acc", re.IGNORECASE)
HERTZ = re.compile(r"(\d[\d.,]*)\s*(k?)(?:hz|hertz)\b", re.IGNORECASE)
START_NAME = re.compile(r".*(start|record|aufzeichnung|enregistrement|registr|grabaci).*|date|datetime|datum")
BIRTH_NAME = re.compile(r".*(birth|geburt|naissance|nacimiento|nascita).*|dob")
LEAD_KEYS = ("lead", "channel", "ableitung", "dérivation", "derivación", "derivazione")
# Polar's ECGLogger writes millivolts without stating the unit.
ECGLOGGER_COLUMNS = {"time", "ecg", "hr", "rr"}
MAX_LINE_LENGTH = 500
NUMBER = r"(?<![\d.])(?<!\d,)(?P<number>(?:\d[\d.,]*\d|\d|\.\d+)(?:e[+-]?\d+)?)"
RATE_KEY = (
    r"(?:(?:sampl|samp|acquisition|data)[a-z]*[\W_]*(?:rate|freq[a-z]*|at)|s[\W_]?(?:rate|freq)|(?<![a-z])(?:fs|sr|sps|hz)"
    r"|samples[\W_]*(?:per[\W_]*)?s(?:ec(?:ond)?)?|abtast[a-z]+|chantillonnage|muestreo|campionamento)"
)
INTERVAL_KEY = (
    r"(?:^\W*interval|sampl[a-z]*[\W_]*(?:interval|period|time)|time[\W_]*step|delta[\W_]*[tx]|(?<![a-z])dt)"
)
TIME_UNIT = r"[mµμu]?s(?:ec(?:ond)?s?)?\b"
RATE_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{RATE_KEY}[\W_]*?(?:in\W)?(?P<key_unit>k?hz)?\W*?{NUMBER}\s*(?P<unit>khz)?",
        rf"{NUMBER}\s*(?P<unit>k)?(?:sps|(?:samples?|sa|s)\s*(?:/|per)\s*s(?:ec(?:ond)?)?|1/s)\b",
        rf"{INTERVAL_KEY}[\W_]*?(?P<key_time_unit>{TIME_UNIT})?\W*?{NUMBER}\s*(?P<time_unit>{TIME_UNIT})?",
        rf"{NUMBER}\s*(?P<time_unit>{TIME_UNIT})\s*(?:/|per)\s*sample",
    )
]
VOLTAGE = r"(?P<unit>[nµμum]?V)\b"
COUNT = r"(?:counts?|adu|adc(?:\W?units?)?|lsb|bits?|units?|digits?|steps?)"
COUNTS_PER_UNIT_PATTERNS = (
    rf"{NUMBER}\s*{COUNT}?[\s_]*(?:/|per)[\s_]*{VOLTAGE}",
    rf"{COUNT}[\s_]*(?:/|per)[\s_]*{VOLTAGE}\W*?{NUMBER}",
    rf"\b1\s*{VOLTAGE}\s*=\s*{NUMBER}",
)
UNITS_PER_COUNT_PATTERNS = (
    rf"{NUMBER}\s*{VOLTAGE}\s*(?:/|per)\s*{COUNT}",
    rf"(?<![a-z]){VOLTAGE}\W*(?:/|per)\W*{COUNT}\W*?{NUMBER}",
    rf"(?:resolution|lsb|scale|scaling|sensitivity)(?:\W?factor)?\W*?{NUMBER}\s*{VOLTAGE}(?!\s*/)",
    rf"(?:resolution|lsb|scale|scaling|sensitivity)(?:\W?factor)?\W*{VOLTAGE}\W*?{NUMBER}",
)


def find_stated_rate_hz(layout: TextLayout) -> float | None:
    """A value with the key of a sampling rate takes precedence over any other value in hertz."""
    metadata_hz = find_metadata_rate_hz(layout)
    if metadata_hz and any(map(RATE_NAME.fullmatch, layout.metadata)):
        return metadata_hz
    return find_keyed_rate_hz(layout.preamble) or metadata_hz


def find_keyed_rate_hz(lines: Sequence[str]) -> float | None:
    """A rate or a sampling interval in any usual spelling."""
    for line in (decode_escapes(line[:MAX_LINE_LENGTH]) for line in lines):
        for match in filter(None, (pattern.search(line) for pattern in RATE_PATTERNS)):
            if OTHER_FREQUENCY_NAME.search(line[: match.end()].rpartition(";")[2]):
                continue
            groups = {name: text for name, text in match.groupdict().items() if text}
            time_unit = groups.get("time_unit", groups.get("key_time_unit", "s")).casefold().replace("μ", "u")
            is_kilohertz = groups.get("unit", groups.get("key_unit", "")).lower().startswith("k")
            for value in _parse_numbers(match["number"]):
                if "time_unit" in match.re.groupindex:
                    rate_hz = round(1 / value / SECONDS_PER_UNIT.get(time_unit, math.inf), 6)
                else:
                    rate_hz = value * (1000 if is_kilohertz else 1)
                if limits.MIN_RATE_HZ <= rate_hz <= limits.MAX_RATE_HZ:
                    return rate_hz
    return None


def find_stated_gain(lines: Sequence[str]) -> float | None:
    """Counts per millivolt. A bare `Gain: 6` is not used, since it may be the amplifier's."""
    for line in (decode_escapes(line[:MAX_LINE_LENGTH]) for line in lines):
        for pattern in (*COUNTS_PER_UNIT_PATTERNS, *UNITS_PER_COUNT_PATTERNS):
            match = re.search(pattern, line, re.IGNORECASE)
            values = _parse_numbers(match["number"]) if match else []
            if match and len(values) == 1 and (scale_mv := get_millivolts_per_unit(match["unit"])):
                return (values[0] if pattern in COUNTS_PER_UNIT_PATTERNS else 1 / values[0]) / scale_mv
    return None


def _parse_numbers(text: str) -> list[float]:
    """The positive values of `text`. "4.883" has decimals, whereas "1,000" has two readings."""
    values = []
    for decimal_mark in "." if "," not in text else ".,":
        with suppress(ValueError):
            values.append(value_parsing.parse_number(text, decimal_mark))
    return [value for value in dict.fromkeys(values) if 1e-12 < value < 1e12]


def find_metadata_rate_hz(layout: TextLayout) -> float | None:
    """A metadata key that matches RATE_NAME takes precedence over any other value in hertz.

    Fingerprints hash the result, so further spellings belong in RATE_PATTERNS.
    """
    for name in sorted(layout.metadata, key=lambda name: not RATE_NAME.fullmatch(name)):
        value = layout.metadata[name]
        frequency = None if OTHER_FREQUENCY_NAME.search(name) else HERTZ.search(value)
        if frequency or RATE_NAME.fullmatch(name):
            text = frequency[1] if frequency else value
            # 1,000 is a thousand and 513,625 is not: only one decimal mark gives a valid ECG rate.
            for decimal_mark in ".,":
                with suppress(ValueError):
                    rate_hz = value_parsing.parse_number(text, decimal_mark) * (
                        1000 if frequency and frequency[2] else 1
                    )
                    if limits.MIN_RATE_HZ <= rate_hz <= limits.MAX_RATE_HZ:
                        return rate_hz
    return None


def find_stated_unit(layout: TextLayout) -> str:
    if set(map(normalize_column_name, layout.header)) >= ECGLOGGER_COLUMNS:
        return "mV"
    units = (
        value
        for name, value in layout.metadata.items()
        if name not in LEAD_KEYS and get_millivolts_per_unit(value)
    )
    return next(units, layout.metadata.get("unit", ""))


def find_stated_start(layout: TextLayout, notes: list[str]) -> tuple[datetime | None, time | None]:
    """Returns the start, or else the time of day alone."""
    stated = [
        value
        for name, value in layout.metadata.items()
        if START_NAME.fullmatch(name) and re.search(r"\d[:/.-]\d", value)
    ]
    for text in (*stated, " ".join(stated)):
        with suppress(ValueError):
            if ":" in text:
                return value_parsing.parse_datetime(text, layout.day_first), None
    start_time = next(filter(None, map(value_parsing.parse_time_of_day, stated)), None)
    if stated:
        notes.append(
            f"The file gives its start as {' '.join(stated)[:60]!r}, which is not one clear date and time."
        )
    return None, start_time


def parse_patient(layout: TextLayout) -> PatientHeader:
    metadata, birth_date = layout.metadata, None
    with suppress(ValueError):
        birth_date = value_parsing.parse_datetime(
            next((value for key, value in metadata.items() if BIRTH_NAME.fullmatch(key)), "")
        ).date()
    name = next(
        (metadata[key] for key in ("name", "patientname", "nom", "nombre", "nome") if key in metadata), ""
    )
    return create_patient_header(metadata.get("patientid", ""), name, birth_date, metadata.get("sex", ""))
