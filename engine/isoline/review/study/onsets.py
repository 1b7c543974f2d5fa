"""The ST level of single beats, and the beats at which its deviation crosses a guide."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from isoline.analysis.results import Analysis
from isoline.clinical import EPISODE_EDGE_UV, EPISODE_HOLD_S, HOLTER_RULE_UV
from isoline.common.arrays import Array
from isoline.common.intervals import find_true_runs
from isoline.common.rolling_statistics import compute_rolling_median
from isoline.recordings.recording import Recording
from isoline.signal.baseline import measure_level_uv, remove_wander
from isoline.signal.filtering import extract_segments
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES, BEAT_TIME_S, ROW_S
from isoline.signal.traces import FS_HZ, read_traces

GUIDES_UV = (EPISODE_EDGE_UV, HOLTER_RULE_UV)
MEDIAN_BEAT_COUNT = 9
_HOLD_ROWS = round(EPISODE_HOLD_S / ROW_S)
_SEARCH_RADIUS_S = 2 * ROW_S
_MARGIN_S = 12
"""Holds the neighbouring beats that the baseline and the median need."""
_SAME_BEAT_TOLERANCE_S = 0.1


@dataclass(frozen=True)
class BeatLevels:
    time_s: Array
    deviation_uv: Array
    """[lead, beat], from the analysis's reference. NaN for an ectopic, incomplete or unreadable beat."""
    median_uv: Array
    """[lead, beat]: the centred median of `MEDIAN_BEAT_COUNT` beats."""


@dataclass(frozen=True)
class Crossing:
    time_s: float
    level_uv: float
    """Negative for depression."""
    is_onset: bool
    """Whether the deviation moves beyond the guide, rather than back."""
    borders_unreadable: bool
    """If True, the true crossing may lie anywhere in the adjacent unreadable time."""


def measure_beat_levels(
    recording: Recording, analysis: Analysis, start_s: float, stop_s: float
) -> BeatLevels:
    """At the measurement points of `analysis`, and with its removal of baseline wander."""
    first_s, last_s = math.floor(start_s) - _MARGIN_S, math.ceil(stop_s) + _MARGIN_S
    beats = slice(*np.searchsorted(analysis.beats.time_s, [first_s + 1, last_s - 1]))
    time_s, rows = analysis.beats.time_s[beats], analysis.rows
    if not len(time_s):
        return BeatLevels(time_s, *np.empty((2, len(analysis.lead_names), 0)))
    row = np.minimum(time_s // ROW_S, len(rows.quality) - 1).astype(np.intp)
    traces = read_traces(recording, first_s, last_s)
    position = (time_s - first_s) * FS_HZ
    waves_uv = extract_segments(traces.uv, position - BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES)
    has_fault = traces.has_fault_between(*(position + BEAT_TIME_S[[0, -1], None] * FS_HZ))
    is_valid = (analysis.beats.label[beats].astype("U1") == "N") & analysis.readable[row].T & ~has_fault
    remove_wander(waves_uv, time_s, rows.isoelectric_s[row], is_valid)
    level_uv = measure_level_uv(waves_uv, rows.st_point_s[row])
    deviation_uv = np.where(is_valid, level_uv - analysis.trend.st_reference_uv[row].T, np.nan)
    side_count = MEDIAN_BEAT_COUNT // 2
    median_uv = compute_rolling_median(deviation_uv, side_count, side_count, min_count=side_count)
    is_inside = (time_s >= start_s) & (time_s <= stop_s)
    return BeatLevels(time_s[is_inside], deviation_uv[:, is_inside], median_uv[:, is_inside])


def find_crossing(
    recording: Recording, analysis: Analysis, lead: int, guide_uv: float, from_s: float, direction: int
) -> Crossing | None:
    """The first after `from_s`, or before it if `direction` is -1, for elevation or depression by `guide_uv`.

    The 10 s trend selects the excursions that last 30 s, with returns of under 30 s bridged. The crossing is
    the beat near an excursion's edge that best divides the beats beyond the guide from the others.
    """
    edges = [
        edge
        for level_uv in (-guide_uv, guide_uv)
        for edge in _list_trend_crossings(analysis.trend.st_deviation_uv[:, lead], level_uv)
        if (edge.time_s - from_s) * direction > -_SEARCH_RADIUS_S
    ]
    for edge in sorted(edges, key=lambda edge: edge.time_s * direction):
        crossing = _locate_beat(recording, analysis, lead, edge)
        if crossing and (crossing.time_s - from_s) * direction > _SAME_BEAT_TOLERANCE_S:
            return crossing
    return None


def _list_trend_crossings(deviation_uv: Array, level_uv: float) -> Iterator[Crossing]:
    """Unreadable rows are skipped, so they neither end an excursion nor begin one."""
    rows = np.flatnonzero(np.isfinite(deviation_uv))
    is_after_gap = (np.diff(rows, prepend=-2, append=len(deviation_uv) + 1) > 1).tolist()
    for first, stop in find_true_runs(deviation_uv[rows] / level_uv >= 1, max_gap=_HOLD_ROWS - 1).tolist():
        if stop - first >= _HOLD_ROWS:
            yield Crossing(rows[first] * ROW_S, level_uv, True, is_after_gap[first])
            yield Crossing((rows[stop - 1] + 1) * ROW_S, level_uv, False, is_after_gap[stop])


def _locate_beat(recording: Recording, analysis: Analysis, lead: int, edge: Crossing) -> Crossing | None:
    """The first beat beyond the guide at an onset, and the last at an end. None without beats."""
    levels = measure_beat_levels(
        recording, analysis, edge.time_s - _SEARCH_RADIUS_S, edge.time_s + _SEARCH_RADIUS_S
    )
    is_valid = np.isfinite(levels.median_uv[lead] + levels.deviation_uv[lead])
    step = 1 if edge.is_onset else -1
    time_s, is_beyond = (
        levels.time_s[is_valid][::step],
        (levels.median_uv[lead, is_valid] / edge.level_uv >= 1)[::step],
    )
    # A split before beat k misclassifies the earlier beats beyond the guide and the later ones within it.
    index = int(np.r_[0, np.cumsum(np.where(is_beyond, 1, -1))].argmin())
    if not len(time_s):
        return None
    return replace(edge, time_s=float(time_s[min(index, len(time_s) - 1)]))
