"""The Holter summary: counts of beats and events, and the sentences that the window and the report show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from isoline.analysis.rhythm.event_types import EventKind, RhythmEvent
from isoline.common.arrays import Array, pad_constant
from isoline.common.formatting import format_count, format_duration
from isoline.common.intervals import find_true_runs
from isoline.common.rolling_statistics import compute_rolling_median
from isoline.signal.measurements import ROW_S, Beats, Rows

_MIN_BIGEMINY_CYCLES = 3
_RATE_ROWS = 3


@dataclass(frozen=True)
class HolterSummary:
    """Its fields are the keys of `rhythm` in summary.json. None means that nothing could be measured."""

    beats: int
    ventricular_beats: int
    supraventricular_beats: int
    paced_beats: int
    unclassified_beats: int
    ventricular_couplets: int
    bigeminy_episodes: int
    ventricular_runs: int
    supraventricular_runs: int
    pauses: int
    longest_pause_s: float
    """0 without a pause."""
    ventricular_fibrillation_s: float
    atrial_fibrillation_s: float
    atrial_fibrillation_burden: float | None
    """The fraction of `rhythm_readable_s`."""
    rhythm_readable_s: float
    min_rate_bpm: float | None
    mean_rate_bpm: float | None
    max_rate_bpm: float | None


def summarize_holter(
    beats: Beats, rows: Rows, events: Sequence[RhythmEvent], duration_s: float
) -> HolterSummary:
    def list_durations_s(kind: EventKind) -> list[float]:
        return [event.duration_s for event in events if event.kind == kind]

    def count_beats(label: str) -> int:
        return int(np.count_nonzero(beats.label == label))

    is_readable = np.isfinite(rows.heart_rate_bpm)
    rates_bpm = rows.heart_rate_bpm[is_readable]
    # Extremes are medians of three rows, so that one missed or false beat cannot set them.
    smoothed_bpm = compute_rolling_median(rows.heart_rate_bpm, 1, 1, min(_RATE_ROWS, len(is_readable)))
    smoothed_bpm = smoothed_bpm[np.isfinite(smoothed_bpm)] if np.isfinite(smoothed_bpm).any() else rates_bpm
    for event in events:
        if event.kind == EventKind.ATRIAL_FIBRILLATION:
            is_readable[int(event.onset_s // ROW_S) : ceil(event.offset_s / ROW_S)] = True
    readable_s = float(np.clip(duration_s - ROW_S * np.flatnonzero(is_readable), 0, ROW_S).sum())
    atrial_s, is_ventricular = sum(list_durations_s(EventKind.ATRIAL_FIBRILLATION), 0.0), beats.label == "V"
    return HolterSummary(
        beats=len(beats.label),
        ventricular_beats=count_beats("V"),
        supraventricular_beats=count_beats("S"),
        paced_beats=count_beats("P"),
        unclassified_beats=count_beats("Q"),
        ventricular_couplets=int(np.count_nonzero(np.diff(find_true_runs(is_ventricular)) == 2)),
        bigeminy_episodes=_count_bigeminy_episodes(is_ventricular),
        ventricular_runs=len(list_durations_s(EventKind.VENTRICULAR_RUN)),
        supraventricular_runs=len(list_durations_s(EventKind.SUPRAVENTRICULAR_RUN)),
        pauses=len(list_durations_s(EventKind.PAUSE)),
        longest_pause_s=round(max(list_durations_s(EventKind.PAUSE), default=0.0), 2),
        ventricular_fibrillation_s=round(sum(list_durations_s(EventKind.VENTRICULAR_FIBRILLATION), 0.0), 2),
        atrial_fibrillation_s=round(atrial_s, 2),
        atrial_fibrillation_burden=round(atrial_s / readable_s, 4) if readable_s else None,
        rhythm_readable_s=round(readable_s, 2),
        min_rate_bpm=round(float(smoothed_bpm.min()), 1) if len(rates_bpm) else None,
        mean_rate_bpm=round(float(rates_bpm.mean()), 1) if len(rates_bpm) else None,
        max_rate_bpm=round(float(smoothed_bpm.max()), 1) if len(rates_bpm) else None,
    )


def format_summary_rows(summary: HolterSummary) -> list[tuple[str, str]]:
    """Returns (heading, text) pairs. Unreadable rhythm is never described as normal."""
    rows = []
    if summary.ventricular_fibrillation_s:
        rows.append(("Ventricular fibrillation", format_duration(summary.ventricular_fibrillation_s)))
    if not summary.rhythm_readable_s:
        return [*rows, ("Beats", "no rhythm could be read")]

    def format_beats(count: int) -> str:
        return format_count(count, "beat") + (f" ({count / summary.beats:.1%})" if count else "")

    atrial = "none found"
    if summary.atrial_fibrillation_s:
        burden = summary.atrial_fibrillation_burden
        atrial = f"{format_duration(summary.atrial_fibrillation_s)} ({burden:.1%} of the readable time)"
    beats = f"{summary.beats:,}, with a readable rhythm for {format_duration(summary.rhythm_readable_s)}"
    ventricular = [
        format_beats(summary.ventricular_beats),
        format_count(summary.ventricular_couplets, "couplet"),
        format_count(summary.ventricular_runs, "run"),
        format_count(summary.bigeminy_episodes, "episode") + " of bigeminy",
    ]
    runs = format_count(summary.supraventricular_runs, "run")
    rate_range = f"from {summary.min_rate_bpm:.0f} to {summary.max_rate_bpm:.0f}"
    pauses = f"{summary.pauses:,}, the longest {summary.longest_pause_s:.1f} s"
    rows += [
        ("Beats", f"{beats}; {summary.unclassified_beats:,} unclassified"),
        ("Heart rate", f"mean {summary.mean_rate_bpm:.0f}/min, {rate_range}"),
        ("Ventricular", ", ".join(ventricular)),
        ("Supraventricular", f"{format_beats(summary.supraventricular_beats)}, {runs}"),
        ("Atrial fibrillation or flutter", atrial),
        ("Pauses", pauses if summary.pauses else "none found"),
    ]
    if summary.paced_beats:
        rows.append(("Paced", format_beats(summary.paced_beats)))
    return rows


def get_validation_text(validation: Mapping[str, str]) -> str:
    """`validation` is `ModelInfo.validation`."""
    return validation.get("rhythm", "This model states no accuracy for rhythm. Check each event on the ECG.")


def _count_bigeminy_episodes(is_ventricular: Array) -> int:
    padded = pad_constant(is_ventricular, 1, 1, False)
    single = np.flatnonzero(is_ventricular & ~padded[:-2] & ~padded[2:])
    cycle_counts = np.diff(find_true_runs(np.diff(single) == 2)) + 1
    return int(np.count_nonzero(cycle_counts >= _MIN_BIGEMINY_CYCLES))
