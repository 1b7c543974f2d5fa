"""The Holter table: one row for each clock hour."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np

from isoline.analysis.burden import measure_hourly_burden
from isoline.analysis.results import Analysis, Episode
from isoline.analysis.rhythm.event_types import VENTRICULAR_KINDS, EventKind
from isoline.common.clock import from_clock_s
from isoline.common.formatting import UNKNOWN, format_clock_time
from isoline.common.intervals import TimeSet
from isoline.common.time_constants import HOUR_S

HOURLY_COLUMNS = (
    *("Hour", "Read min", "Beats", "Min rate", "Mean", "Max rate", "V beats", "V events", "S beats"),
    *("Pauses", "AF min", "Ischemia min"),
)


def format_hourly_rows(
    analysis: Analysis, episodes: Iterable[Episode], start: datetime | None
) -> list[tuple[float, tuple[str, ...]]]:
    """Returns each hour's first time and its cells. A count is UNKNOWN, not 0, where nothing was read."""
    ischemic_minutes = measure_hourly_burden(analysis, episodes, start).ischemic_minutes.ravel()
    edges_s = np.clip(
        [from_clock_s(start, hour * HOUR_S) for hour in range(len(ischemic_minutes) + 1)],
        0,
        analysis.duration_s,
    )
    beats, events = analysis.beats, analysis.events

    def count_per_hour(times_s: object) -> list[int]:
        return np.diff(np.searchsorted(np.asarray(times_s, float), edges_s)).tolist()

    counts = [
        count_per_hour(beats.time_s),
        count_per_hour(beats.time_s[beats.label == "V"]),
        count_per_hour([event.onset_s for event in events if event.kind in VENTRICULAR_KINDS]),
        count_per_hour(beats.time_s[beats.label == "S"]),
        count_per_hour([event.onset_s for event in events if event.kind == EventKind.PAUSE]),
    ]
    atrial = TimeSet(
        (event.onset_s, event.offset_s) for event in events if event.kind == EventKind.ATRIAL_FIBRILLATION
    )
    atrial_minutes = atrial.measure_fraction(edges_s[:-1], edges_s[1:]) * np.diff(edges_s) / 60
    row_edges, row_duration_s, rows = np.searchsorted(analysis.time_s, edges_s), analysis.row_duration_s, []
    for hour in np.flatnonzero(np.diff(edges_s) > 0).tolist():
        span = slice(row_edges[hour], row_edges[hour + 1])
        is_read = np.isfinite(rates_bpm := analysis.rows.heart_rate_bpm[span])
        has_rhythm, rates_bpm = bool(is_read.any()), rates_bpm[is_read]
        rates = [
            f"{reduce(rates_bpm):.0f}" if has_rhythm else UNKNOWN for reduce in (np.min, np.mean, np.max)
        ]
        total, *others = (f"{column[hour]:,}" if has_rhythm or column[hour] else UNKNOWN for column in counts)
        cells = (
            format_clock_time(start, edges_s[hour], seconds=False),
            _format_minutes(row_duration_s[span][is_read].sum() / 60),
            *(total, *rates, *others),
            _format_minutes(atrial_minutes[hour] if has_rhythm else np.nan),
            _format_minutes(ischemic_minutes[hour]),
        )
        rows.append((float(edges_s[hour]), cells))
    return rows


def _format_minutes(minutes: float) -> str:
    return UNKNOWN if np.isnan(minutes) else "<1" if 0 < minutes < 0.5 else f"{minutes:.0f}"
