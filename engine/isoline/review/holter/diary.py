"""The symptom diary: timed entries, their import, and their relation to button presses and episodes."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from isoline.common.clock import compute_elapsed_s, from_clock_s
from isoline.common.csv_tables import Row, read_table
from isoline.common.formatting import format_clock_time
from isoline.common.time_constants import DAY_S
from isoline.common.value_parsing import parse_datetime
from isoline.errors import IsolineError
from isoline.recordings.recording import Event, Recording
from isoline.review.store.entries import Topic

if TYPE_CHECKING:
    from isoline.review.store.store import Store

BUTTON_TOLERANCE_S = 60.0
"""An entry this close to a button press describes that press. Patients write down whole minutes."""
_TIME_OF_DAY = re.compile(r"\+?(\d{1,3})[:.h]([0-5]\d)(?:[:.]([0-5]\d))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
_COLUMN_ALIASES = {
    **dict.fromkeys(("symptom", "symptoms", "note", "comment", "description", "entry"), "text"),
    **dict.fromkeys(("datetime", "timestamp", "onset_time"), "time"),
    "onset_s": "time_s",
}


@dataclass(frozen=True, order=True)
class DiaryEntry:
    time_s: float
    text: str


def load_diary(store: "Store", recording_id: int) -> list[DiaryEntry]:
    payload = store.entries.get(recording_id, Topic.DIARY) or {"entries": []}
    return [DiaryEntry(entry["time_s"], entry["text"]) for entry in payload["entries"]]


def save_diary(store: "Store", recording_id: int, entries: Iterable[DiaryEntry], reviewer: str) -> None:
    """Replaces the diary. The store keeps the earlier versions."""
    rows = [{"time_s": entry.time_s, "text": entry.text} for entry in sorted(set(entries))]
    store.entries.save(recording_id, Topic.DIARY, {"entries": rows} if rows else None, reviewer)


def merge_diary(events: Iterable[Event], entries: Iterable[DiaryEntry]) -> tuple[Event, ...]:
    """Returns `events` and `entries` by time. Each entry counts as a button press, or describes one."""
    events = sorted(events, key=lambda event: event.time_s)
    presses = [event for event in events if event.is_button_press]
    presses_s = [press.time_s for press in presses]
    described, merged = set(), []
    for entry in entries:
        index = bisect_left(presses_s, entry.time_s)
        nearby = [
            press
            for press in presses[max(index - 1, 0) : index + 1]
            if abs(press.time_s - entry.time_s) <= BUTTON_TOLERANCE_S and press not in described
        ]
        press = min(nearby, key=lambda press: abs(press.time_s - entry.time_s), default=None)
        described.add(press)
        merged.append(replace(press or Event(entry.time_s, "", is_button_press=True), text=entry.text))
    merged += [event for event in events if event not in described]
    return tuple(sorted(merged, key=lambda event: event.time_s))


def parse_diary_time_s(text: str, recording: Recording, day_first: bool | None = None) -> float:
    """A date and time, or a time of day that occurs once. Without a start, it is the time since hook-up.

    Raises ValueError with a cause that can follow the value in a message.
    """
    start = recording.clock_start
    if match := _TIME_OF_DAY.fullmatch(text.strip()):
        hours, minutes, seconds = (int(match[index] or 0) for index in (1, 2, 3))
        if match[4]:
            hours = hours % 12 + (12 if match[4].lower() == "p" else 0)
        clock_s = float(hours * 3600 + minutes * 60 + seconds)
        if start is None or text.strip().startswith("+"):
            times_s = [clock_s]
        else:
            day_count = int(recording.duration_s // DAY_S) + 2
            times_s = [from_clock_s(start, day * DAY_S + clock_s) for day in range(day_count)]
    elif recording.start is None:
        raise ValueError("is not a time such as 18:29, which a recording without a date needs")
    elif ":" not in text:
        raise ValueError("has no time of day such as 18:29")
    else:
        # Of day/month and month/day, the order that lies within the recording applies.
        orders = (True, False) if day_first is None else (day_first,)
        times_s = list({compute_elapsed_s(recording.start, parse_datetime(text, order)) for order in orders})
    return _select_recorded_time_s(times_s, recording)


def _select_recorded_time_s(times_s: Sequence[float], recording: Recording) -> float:
    recorded_s = [time_s for time_s in times_s if -BUTTON_TOLERANCE_S < time_s <= recording.duration_s]
    if len(recorded_s) > 1:
        raise ValueError("occurs on several days; add the date, or give the time since hook-up as +26:15")
    if not recorded_s:
        first, last = (format_clock_time(recording.clock_start, end_s) for end_s in (0, recording.duration_s))
        raise ValueError(f"lies outside the recording, which runs from {first} to {last}")
    return max(recorded_s[0], 0.0)


def read_diary_file(path: Path, recording: Recording) -> list[DiaryEntry]:
    """A table with the columns `text`, and `time` (with an optional `date`) or `time_s`."""
    table = read_table(path, ["text"], ["time", "date", "time_s"], _COLUMN_ALIASES)
    if not table.columns.keys() & {"time", "time_s"}:
        raise IsolineError(f"{path} has no column time or time_s.")
    return [_parse_row(row, recording) for row in table]


def _parse_row(row: Row, recording: Recording) -> DiaryEntry:
    from ftfy import fix_text

    def parse_time_s(text: str) -> float:
        return parse_diary_time_s(f"{row.get_text('date')} {text}".strip(), recording, row.table.day_first)

    if (elapsed_s := row.parse_seconds("time_s")) is None:
        row.parse_cell("date", lambda text: parse_datetime(text, day_first=True))
        time_s = row.parse_cell("time", parse_time_s)
    else:
        time_s = row.parse_cell("time_s", lambda _: _select_recorded_time_s([elapsed_s], recording))
    if time_s is None:
        raise row.create_error("time" if "time" in row.table.columns else "time_s", "is missing")
    if not (text := " ".join(fix_text(row.get_text("text"), unescape_html=False).split())):
        raise row.create_error("text", "is missing")
    return DiaryEntry(time_s, text)
