"""Ventricular ectopy after reperfusion, and the recovery of heart rate and its variability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.results import Analysis
from isoline.analysis.rhythm.event_types import RhythmEvent
from isoline.risk.row_statistics import compute_row_median, select_rows_between
from isoline.signal.measurements import ROW_S

RATE_SPAN_S = 300.0


@dataclass(frozen=True)
class RhythmSummary:
    """NaN where too little could be read."""

    heart_rate_bpm: float
    rmssd_ms: float
    """Both are medians over the period's last five minutes."""
    ventricular_per_hour: float
    """Per hour in which beats could be read."""
    run_count: float


def count_ventricular_beats_per_row(analysis: Analysis) -> NDArray[np.float64]:
    """NaN where beats could not be read."""
    rows = (analysis.beats.time_s[analysis.beats.label == "V"] // ROW_S).astype(np.intp)
    counts = np.bincount(rows, minlength=len(analysis.time_s))[: len(analysis.time_s)]
    return np.where(np.isfinite(analysis.rows.heart_rate_bpm), counts, np.nan)


def summarize_rhythm(
    analysis: Analysis, runs: Sequence[RhythmEvent], start_s: float, stop_s: float
) -> RhythmSummary:
    last_minutes = select_rows_between(stop_s - RATE_SPAN_S, stop_s)
    counts = count_ventricular_beats_per_row(analysis)[select_rows_between(start_s, stop_s)]
    counts = counts[np.isfinite(counts)]
    run_count = sum(start_s <= run.onset_s < stop_s for run in runs)
    has_enough_rows = len(counts) * ROW_S >= RATE_SPAN_S
    return RhythmSummary(
        float(compute_row_median(analysis.rows.heart_rate_bpm[last_minutes])),
        float(compute_row_median(analysis.rows.rmssd_ms[last_minutes])),
        float(counts.mean() * 3600 / ROW_S) if has_enough_rows else np.nan,
        run_count if has_enough_rows or run_count else np.nan,
    )
