"""Parses numbers and dates in any locale's spelling. An ambiguous value raises ValueError."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time, timedelta
from enum import StrEnum
from typing import TypeVar

from isoline.errors import IsolineError

Choice = TypeVar("Choice", bound=StrEnum)

MISSING_VALUE_TOKENS = frozenset(
    {"", "-", "–", "—", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
)
DIGIT_GROUP_SEPARATOR = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
NUMBER = {
    decimal_mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{thousands_mark}]\d{{3}})+|\d+)(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for decimal_mark, thousands_mark in (".,", ",.")
}
ELAPSED = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d*)?)")
NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")


def parse_option(parameter: str, value: str, choices: type[Choice]) -> Choice:
    """For an argument of a Python call."""
    try:
        return choices(value.lower())
    except ValueError:
        raise IsolineError(f"`{parameter}` must be one of {', '.join(choices)}, not {value!r}.") from None


def is_blank(text: str) -> bool:
    return text.strip().casefold() in MISSING_VALUE_TOKENS


def _parse_number_candidates(text: str) -> dict[str, float]:
    """Maps each decimal mark under which `text` is valid to the resulting value."""
    text = DIGIT_GROUP_SEPARATOR.sub("", text.strip().replace("−", "-"))
    return {
        decimal_mark: float(text.replace(thousands_mark, "").replace(decimal_mark, "."))
        for decimal_mark, thousands_mark in (".,", ",.")
        if NUMBER[decimal_mark].fullmatch(text)
    }


def is_number(text: str) -> bool:
    return bool(_parse_number_candidates(text))


def infer_decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that `cells` require, or else that `separator` implies; None if ambiguous."""
    evidence: set[str] = set()
    has_comma = False
    for cell in cells:
        if len(candidates := _parse_number_candidates(cell)) == 1:
            evidence.update(candidates)
        has_comma |= bool(candidates) and "," in cell
    if len(evidence) == 1:
        return evidence.pop()
    # Where the comma is the decimal mark, spreadsheets use another separator.
    return "." if separator == "," and not evidence and not has_comma else None


def parse_number(text: str, decimal_mark: str | None = None) -> float:
    """Raises ValueError with a cause that can follow the value in a message."""
    candidates = _parse_number_candidates(text)
    if not candidates or not all(map(math.isfinite, candidates.values())):
        raise ValueError("is not a number")
    if len(set(candidates.values())) == 1:
        return next(iter(candidates.values()))
    if decimal_mark is None:
        low, high = sorted(candidates.values())
        raise ValueError(
            f"could be {low:g} or {high:.0f}; write it without a thousands mark, or add a decimal"
        )
    return candidates[decimal_mark]


def parse_seconds(text: str, decimal_mark: str | None = None) -> float:
    """Seconds, or elapsed h:mm:ss."""
    if elapsed := ELAPSED.fullmatch(text.strip()):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in elapsed.groups())
        return timedelta(hours=hours, minutes=minutes).total_seconds() + seconds
    if ":" in text:
        raise ValueError("is an ambiguous elapsed time; write seconds, or h:mm:ss")
    return parse_number(text, decimal_mark)


def infer_day_first(cells: Iterable[str]) -> bool | None:
    """Infers the field order from unambiguous dates such as 13/02/2024; None if undetermined."""
    evidence = set()
    for cell in cells:
        if (match := NUMERIC_DATE.match(cell.strip())) and (int(match[1]) > 12) != (int(match[3]) > 12):
            evidence.add(int(match[1]) > 12)
    return evidence.pop() if len(evidence) == 1 else None


def infer_day_first_in_sequence(cells: Iterable[str]) -> bool | None:
    """For the dates of one recording, in time order: the field that changes first is the day."""
    cells = list(cells)
    dates = [match for cell in cells if (match := NUMERIC_DATE.match(cell.strip()))]
    if (day_first := infer_day_first(cells)) is not None or not dates:
        return day_first
    first_change, second_change = (int(dates[-1][group]) - int(dates[0][group]) for group in (1, 3))
    return first_change > 0 if bool(first_change) != bool(second_change) else None


def parse_time_of_day(text: str) -> time | None:
    """The time in `text`, whatever its date; None unless it has two-digit hours, or a date."""
    from dateutil import parser

    if re.search(r"(?<![\d:])\d\d:\d\d:\d\d|[\sT]\d\d?:\d\d", text):
        with suppress(ValueError, ArithmeticError):
            return parser.parse(text, ignoretz=True).time()
    return None


def parse_datetime(text: str, day_first: bool | None = None) -> datetime:
    """A date with or without a time. Raises ValueError like `parse_number`."""
    from dateutil import parser

    text = text.strip()
    if (match := NUMERIC_DATE.match(text)) and day_first is None:
        day_first = True if match[2] == "." else infer_day_first([text])
        if day_first is None and int(match[1]) != int(match[3]):
            raise ValueError("could be day/month or month/day; write it as year-month-day")
    try:
        # An omitted field comes from `default`, so two different defaults reveal it.
        timestamp, control = (
            parser.parse(text, default=default, dayfirst=bool(match and day_first), tzinfos=_get_zone_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        timestamp.utcoffset()
    except (ValueError, ArithmeticError):
        raise ValueError("is not a date") from None
    if timestamp != control:
        raise ValueError("is not a complete date")
    return timestamp


def _get_zone_offset(name: str | None, offset_s: int | None) -> int | None:
    """An abbreviation such as CST names several zones, so only a numeric offset is used."""
    return offset_s
