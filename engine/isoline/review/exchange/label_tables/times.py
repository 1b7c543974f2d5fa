"""Converts a table's times to seconds from the recording's start. An ambiguous time is refused."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from enum import StrEnum

from isoline.common import value_parsing
from isoline.common.clock import compute_clock_time, compute_elapsed_s
from isoline.common.csv_tables import Row, Table
from isoline.common.formatting import format_duration
from isoline.common.time_constants import DAY_S, HOUR_S
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.review.exchange.label_tables.columns import get_title, states_seconds

_UNDATED_TIME = re.compile(
    r"(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d*)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_ROUNDING_S = 60.0
"""A clock time that was written to the minute may lie this far before the recording's start."""
_MAX_UNDATED_EPISODE_S = 12 * HOUR_S
"""An end that is further ahead on the clock is more likely a mistake than a time on the next day."""
_MAX_UNSTATED_ELAPSED_S = 6 * HOUR_S
"""Without a known start, times within a shorter recording count as elapsed: few are made before 06:00."""
_MIN_UNSTATED_EPISODE_S = 1.0
"""Under a title without a unit, a shorter episode means that the numbers are days or hours."""


class TimeBase(StrEnum):
    """What a time such as 14:32:10 means. A number is always seconds, and a date always a clock time."""

    CLOCK = "clock"
    ELAPSED = "elapsed"


class AmbiguousTimesError(IsolineError):
    def __init__(self, table: Table, example: str) -> None:
        self.description = (
            f"{table.path}: {get_title(table, 'onset_s')} {example!r} could be a clock time, or the time "
            "elapsed since the recording's start."
        )
        super().__init__(f"{self.description} Say which with --times clock or --times elapsed.")


def infer_time_base(table: Table, selections: Sequence[tuple[Recording, Sequence[Row]]]) -> TimeBase | None:
    """Decided by the title, the spelling, or else by which reading puts most onsets inside the recordings.

    Returns None if no onset needs it.
    """
    undated = [
        (recording, row, match)
        for recording, rows in selections
        for row in rows
        if (match := _UNDATED_TIME.fullmatch(row.get_text("onset_s")))
    ]
    if not undated:
        return None
    if states_seconds(table) or any(int(match["hour"]) >= 24 for *_, match in undated):
        return TimeBase.ELAPSED
    if any(match["half"] or not match["second"] or _passes_midnight(row) for _, row, match in undated):
        return TimeBase.CLOCK
    elapsed_count = clock_count = same_count = 0
    for recording, _, match in undated:
        elapsed_s = value_parsing.parse_seconds(match[0])
        elapsed_count += elapsed_s < recording.duration_s
        if recording.clock_start is None:
            clock_count += recording.duration_s > _MAX_UNSTATED_ELAPSED_S or elapsed_s >= recording.duration_s
        else:
            clock_times_s = _list_clock_times_s(recording, _parse_time_of_day(match))
            clock_count += bool(clock_times_s)
            same_count += clock_times_s == [elapsed_s]
    if 2 * elapsed_count <= len(undated) or same_count == len(undated):
        return TimeBase.CLOCK
    if 2 * clock_count < len(undated):
        return TimeBase.ELAPSED
    raise AmbiguousTimesError(table, undated[0][2][0])


def parse_times_s(row: Row, recording: Recording, base: TimeBase | None) -> tuple[float, float | None, float]:
    """Returns (onset_s, extremum_s or None, offset_s)."""

    def parse_time_s(column: str, after_s: float | None) -> float | None:
        return row.parse_cell(column, lambda text: _parse_time_s(text, row, recording, base, after_s))

    onset_s = parse_time_s("onset_s", None)
    if onset_s is None or onset_s < 0:
        raise row.create_error("onset_s", "must be a time in the recording")
    offset_s, extremum_s = parse_time_s("offset_s", onset_s), parse_time_s("extremum_s", onset_s)
    if offset_s is None or offset_s <= onset_s:
        raise row.create_error("offset_s", "must lie after the onset")
    if offset_s - onset_s < _MIN_UNSTATED_EPISODE_S and not states_seconds(row.table):
        raise row.create_error("offset_s", "lies under a second after the onset; a number must be seconds")
    if extremum_s is not None and not onset_s <= extremum_s <= offset_s:
        raise row.create_error("extremum_s", "must lie between the onset and the offset")
    return onset_s, extremum_s, offset_s


def _parse_time_s(
    text: str, row: Row, recording: Recording, base: TimeBase | None, after_s: float | None
) -> float:
    """`after_s` is the row's onset, or None while that is parsed. Raises ValueError with a cause."""
    match = _UNDATED_TIME.fullmatch(text)
    if ":" not in text or (match and base != TimeBase.CLOCK):
        return value_parsing.parse_seconds(text, row.table.decimal_mark)
    if match is None:
        return _select_timestamp_s(_list_date_readings(text, row.table), recording)
    if recording.clock_start is None:
        raise ValueError(_describe_missing_start(recording))
    time_of_day = _parse_time_of_day(match)
    if after_s is not None:
        span_s = (after_s, after_s + _MAX_UNDATED_EPISODE_S)
        if not (later_s := _list_clock_times_s(recording, time_of_day, span_s)):
            raise ValueError("must lie after the onset, within 12 hours unless it has a date")
        return later_s[0]
    if date_text := row.get_text("date"):
        dates = [timestamp.date() for timestamp in _list_date_readings(date_text, row.table)]
        return _select_timestamp_s([datetime.combine(day, time_of_day) for day in dates], recording)
    times_s = _list_clock_times_s(recording, time_of_day)
    if not times_s:
        raise ValueError(f"is not a clock time in {_describe_recording(recording)}")
    if len(times_s) > 1:
        raise ValueError(f"occurs {len(times_s)} times in {_describe_recording(recording)}; add its date")
    return max(times_s[0], 0.0)


def _list_date_readings(text: str, table: Table) -> set[datetime]:
    """Both readings of a date such as 01/02/2024, unless the table shows its order."""
    orders = (True, False) if table.day_first is None else (table.day_first,)
    return {value_parsing.parse_datetime(text, day_first) for day_first in orders}


def _select_timestamp_s(timestamps: Iterable[datetime], recording: Recording) -> float:
    """The one reading that lies in the recording, or within a day of its end."""
    if recording.start is None:
        raise ValueError(_describe_missing_start(recording))
    times_s = {
        time_s
        for timestamp in timestamps
        for time_s in _convert_timestamp_s(recording.start, timestamp)
        if -_ROUNDING_S < time_s < recording.duration_s + DAY_S
    }
    if not times_s:
        raise ValueError(f"is not a time in {_describe_recording(recording)}")
    if len(times_s) > 1:
        raise ValueError("has two meanings in this recording; write it as 2026-10-25 02:30:00+02:00")
    return max(times_s.pop(), 0.0)


def _convert_timestamp_s(start: datetime, timestamp: datetime) -> set[float]:
    """Two times in the hour that is repeated when clocks go back."""
    return {round(compute_elapsed_s(start, timestamp.replace(fold=fold)), 6) for fold in (0, 1)}


def _list_clock_times_s(
    recording: Recording, time_of_day: time, span_s: tuple[float, float] | None = None
) -> list[float]:
    """Each time within `span_s`, by default the recording, at which the clock shows `time_of_day`."""
    start = recording.clock_start or datetime.min
    first_s, last_s = span_s or (1 - _ROUNDING_S, recording.duration_s - 1e-6)
    first_day = compute_clock_time(start, first_s).date()
    days = (first_day + timedelta(days) for days in range(math.ceil((last_s - first_s) / DAY_S) + 2))
    return sorted(
        time_s
        for day in days
        for time_s in _convert_timestamp_s(start, datetime.combine(day, time_of_day))
        if first_s <= time_s <= last_s
    )


def _parse_time_of_day(match: re.Match[str]) -> time:
    hour, half = int(match["hour"]), (match["half"] or "").lower()
    if hour > (12 if half else 24):
        raise ValueError("is not a clock time")
    elapsed = timedelta(
        hours=hour % 12 + 12 * (half == "p") if half else hour,
        minutes=int(match["minute"]),
        seconds=float((match["second"] or "0").replace(",", ".")),
    )
    return (datetime.min + elapsed).time()


def _passes_midnight(row: Row) -> bool:
    with suppress(ValueError):
        onset_s, offset_s = (value_parsing.parse_seconds(row.get_text(c)) for c in ("onset_s", "offset_s"))
        return onset_s - offset_s > DAY_S - _MAX_UNDATED_EPISODE_S and ":" in row.get_text("offset_s")
    return False


def _describe_missing_start(recording: Recording) -> str:
    return f"is a clock time, but {recording.path.name} does not say when it starts; give that with --start"


def _describe_recording(recording: Recording) -> str:
    start = compute_clock_time(recording.clock_start or datetime.min, 0)
    start_text = f"{start:%Y-%m-%d %H:%M:%S}" if recording.start else f"{start:%H:%M:%S}"
    return f"{recording.path.name}, which lasts {format_duration(recording.duration_s)} from {start_text}"
