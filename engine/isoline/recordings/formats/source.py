"""The output of a format reader, before ECG channels are selected and scaled to millivolts."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import cached_property
from itertools import accumulate
from operator import eq
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.common.intervals import Span, merge_spans
from isoline.recordings.channels.high_pass import HighPassFilter
from isoline.recordings.recording import Event, PatientHeader

Samples = NDArray[np.float32]
SampleReader = Callable[[int, int], Samples]
"""(first sample, stop sample) to values."""

BLOCK_BYTES = 8 << 20
MIN_GAP_S = 0.01
# Invalid samples are listed as a gap when every signal has them for this long.
MIN_INVALID_GAP_S = 1.0


@dataclass(frozen=True)
class Channel:
    """`label` and `unit` may contain surrogate escapes; see isoline.common.text_decoding."""

    label: str
    unit: str
    fs_hz: float
    read: SampleReader
    """In the channel's own unit, on the recording's timeline; NaN where there is no sample."""
    rails: Span | None = None
    high_pass: HighPassFilter = field(default_factory=HighPassFilter)
    is_ecg: bool = False
    """The file identifies it as ECG in a field other than the label."""
    is_unnamed: bool = False
    """Treated as ECG, by the format's convention, if no other channel is."""
    assumed_gain: float | None = None
    """The counts per `unit` that the reader assumed, because the file states none."""
    electrodes: tuple[int, ...] = ()
    """The indices of the positive and the negative channel, if this one is their difference."""


@dataclass(frozen=True)
class Source:
    channels: tuple[Channel, ...]
    duration_s: float
    fingerprint: str
    files: tuple[Path, ...]
    start: datetime | None = None
    gaps_s: tuple[Span, ...] = ()
    notes: tuple[str, ...] = ()
    patient: PatientHeader = field(default_factory=PatientHeader)
    read_events: Callable[[], Iterable[Event]] = tuple
    equipment: str = ""
    is_rate_from_options: bool = False
    start_time: time | None = None
    """The time of day at the start, if the file gives it without a usable date."""


@dataclass(frozen=True)
class SampleRun:
    """A contiguous run of samples that starts at sample `first` of the timeline."""

    first: int
    count: int
    read: SampleReader
    """Takes indices relative to `first`, and is only called within the run."""


def create_timeline_reader(runs: Iterable[SampleRun], bytes_per_sample: float = 4) -> SampleReader:
    """Reads `runs` as one timeline, with NaN outside them, at most BLOCK_BYTES of the file at a time."""
    sorted_runs = sorted(runs, key=lambda run: run.first)
    max_stops = list(accumulate((run.first + run.count for run in sorted_runs), max))
    block_samples = max(1, int(BLOCK_BYTES / bytes_per_sample))

    def read(first: int, stop: int) -> Samples:
        values = np.full(max(0, stop - first), np.nan, np.float32)
        for index in range(bisect_right(max_stops, first), len(sorted_runs)):
            run = sorted_runs[index]
            if run.first >= stop:
                break
            run_stop = min(stop, run.first + run.count)
            for block_first in range(max(first, run.first), run_stop, block_samples):
                block_stop = min(block_first + block_samples, run_stop)
                values[block_first - first : block_stop - first] = run.read(
                    block_first - run.first, block_stop - run.first
                )
        return values

    return read


def to_physical(counts: NDArray[Any], zero: float, step: float, invalid: int | None = None) -> Samples:
    with np.errstate(over="ignore", invalid="ignore"):
        values = ((counts - float(zero)) * step).astype(np.float32)
    if invalid is not None:
        values[counts == invalid] = np.nan
    return values


def normalize_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
    """Sorts the spans, merges those less than SHORTEST_GAP_S apart, and rounds to microseconds."""
    merged = merge_spans(np.array(list(spans), float).reshape(-1, 2), MIN_GAP_S)
    return tuple((round(start, 6), round(stop, 6)) for start, stop in merged.tolist())


def find_gaps(covered_s: Iterable[Span], duration_s: float) -> tuple[Span, ...]:
    edges_s = [0.0, *(edge for span in normalize_spans(covered_s) for edge in span), round(duration_s, 6)]
    return tuple(
        (start_s, stop_s)
        for start_s, stop_s in zip(edges_s[::2], edges_s[1::2], strict=True)
        if stop_s - start_s >= MIN_GAP_S
    )


def find_changes(
    get_value: Callable[[int], Any], count: int, probe_count: int, is_equal: Callable[[Any, Any], bool] = eq
) -> Iterable[tuple[int, Any]]:
    """(index, value) where each run of equal values starts, from evenly spaced probes and bisection.

    A run that begins and ends between two equal probes is not detected.
    """
    index, value = 0, get_value(0)
    yield index, value
    for probe in np.linspace(0, count - 1, min(probe_count, count)).round().astype(int).tolist():
        while not is_equal(get_value(probe), value):
            high = probe
            while high - index > 1:
                middle = (index + high) // 2
                index, high = (middle, high) if is_equal(get_value(middle), value) else (index, middle)
            index, value = high, get_value(high)
            yield index, value
        index = probe


class LazyEvents(Sequence[Event]):
    """Reading events scans the whole file, so it is deferred until first access."""

    def __init__(self, read_events: Callable[[], Iterable[Event]]) -> None:
        self._read_events = read_events

    @cached_property
    def _events(self) -> tuple[Event, ...]:
        return tuple(sorted(self._read_events(), key=lambda event: event.time_s))

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, index: Any) -> Any:
        return self._events[index]
