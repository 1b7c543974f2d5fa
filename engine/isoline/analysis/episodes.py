"""From the rolling probabilities to episodes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.episode_groups import assign_groups
from isoline.analysis.results import Analysis, Episode, EpisodeKind, Trend
from isoline.analysis.territory import find_episode_territory
from isoline.clinical import EPISODE_EDGE_UV, EPISODE_HOLD_S, HOLTER_RULE_S, HOLTER_RULE_UV
from isoline.common.intervals import find_true_runs
from isoline.signal.measurements import ROW_S, Floats, Rows

EDGE_THRESHOLD_RATIO = 0.2
"""Hysteresis: an episode extends while its probability exceeds this fraction of the threshold."""
_HOLD_ROWS = round(EPISODE_HOLD_S / ROW_S)
_SEPARATION_ROWS = 2 * _HOLD_ROWS
_MAX_UNREADABLE_ROWS = 30
"""Two detections separated by at most five unreadable minutes are one episode."""
UPSLOPING_UV_PER_S = 1000.0
"""1 mV/s, the usual limit between flat and upsloping depression."""
_MIN_ST_STEP_FRACTION = 0.7
_MIN_QRS_LOG_STEP = 0.12

RowSpans = NDArray[np.intp]


def find_episodes(analysis: Analysis, threshold: float) -> tuple[Episode, ...]:
    """Returns episodes in time order. A lower `threshold` adds less probable ones."""
    episodes = []
    for first, stop, kind in list_episode_spans(analysis.trend, threshold):
        is_long_shift = analysis.trend.is_long_shift[first:stop].any()
        is_posture_step = not is_long_shift and _is_posture_step(analysis.rows, first, stop)
        onset_s, offset_s = first * ROW_S, min(stop * ROW_S, analysis.duration_s)
        episodes.append(
            measure_span(analysis, onset_s, offset_s, EpisodeKind.AXIS_SHIFT if is_posture_step else kind)
        )
    return assign_groups(analysis, _apply_spacing_criterion(episodes))


def list_episode_spans(trend: Trend, threshold: float) -> list[tuple[int, int, EpisodeKind]]:
    """Each episode's first row, stop row and more probable kind."""
    probability, has_long_shift = trend.episode_probability, np.asarray(trend.is_long_shift.any(axis=1))
    spans: list[tuple[int, int, EpisodeKind]] = []
    for first, stop in find_episode_rows(probability, trend.largest_deviation_uv, threshold, has_long_shift):
        rows = slice(first, stop)
        is_ischemic = 2 * np.nansum(trend.ischemia_probability[rows]) >= np.nansum(probability[rows])
        kind = EpisodeKind.ISCHEMIC if is_ischemic else EpisodeKind.RATE_RELATED
        # Deviation beside a long shift is dropped if shallow, and joins the shift if it has the same kind.
        is_near_shift = has_long_shift[
            max(first - 2 * _SEPARATION_ROWS, 0) : stop + 2 * _SEPARATION_ROWS
        ].any()
        deep_s = (trend.largest_deviation_uv[rows] >= HOLTER_RULE_UV).sum() * ROW_S
        if is_near_shift and not has_long_shift[rows].any() and deep_s < HOLTER_RULE_S:
            continue
        if is_near_shift and spans and spans[-1][2] == kind and first - spans[-1][1] < _SEPARATION_ROWS:
            first = spans.pop()[0]
        spans.append((first, stop, kind))
    return spans


def find_episode_rows(
    probability: Floats,
    deviation_uv: Floats,
    threshold: float,
    is_long_shift: NDArray[np.bool_],
) -> RowSpans:
    """[episode, (first row, stop row)]. `deviation_uv` is unsigned; both are NaN in unreadable rows.

    An episode does not end within a long shift.
    """
    first, stop = find_true_runs((probability >= EDGE_THRESHOLD_RATIO * threshold) | is_long_shift).T
    if not len(first):
        return np.empty((0, 2), np.intp)
    readable_cumsum = np.r_[0, np.cumsum(np.isfinite(probability))]
    negative_rows = readable_cumsum[first[1:]] - readable_cumsum[stop[:-1]]
    is_separate = (negative_rows >= _SEPARATION_ROWS) | (
        first[1:] - stop[:-1] - negative_rows > _MAX_UNREADABLE_ROWS
    )
    spans = []
    for start, end in zip(first[np.r_[True, is_separate]], stop[np.r_[is_separate, True]], strict=True):
        # The edges are where the deviation passes 50 uV, as in the clinical definition.
        deviated = start + np.flatnonzero(deviation_uv[start:end] >= EPISODE_EDGE_UV)
        shifted = start + np.flatnonzero(is_long_shift[start:end])
        for rows in _split_at_shift(deviated, shifted) if len(shifted) else [deviated]:
            extent = slice(rows[0], rows[-1] + 1) if len(shifted) and len(rows) else slice(start, end)
            if len(rows) >= _HOLD_ROWS and np.nanmax(probability[extent]) >= threshold:
                spans.append((rows[0], rows[-1] + 1))
    return np.array(spans, np.intp).reshape(-1, 2)


def _split_at_shift(deviated: NDArray[np.intp], shifted: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """A long shift's steps are its edges, so the deviation beside it is judged apart."""
    bounds = np.searchsorted(deviated, [shifted[0] - _SEPARATION_ROWS, shifted[-1] + _SEPARATION_ROWS])
    before, core, after = np.split(deviated, bounds)
    earlier, later = (
        np.split(side, np.flatnonzero(np.diff(side) > _SEPARATION_ROWS) + 1) for side in (before, after)
    )
    return [*earlier, core, *later]


def smooth_deviation(deviation_uv: Floats) -> Floats:
    """A [1, 2, 1] filter over readable rows, so that one noisy row does not become the extremum."""
    padded = np.pad(deviation_uv, [(1, 1)] + [(0, 0)] * (deviation_uv.ndim - 1), mode="edge")
    before, after = (np.where(np.isnan(side), deviation_uv, side) for side in (padded[:-2], padded[2:]))
    return np.asarray((before + 2 * deviation_uv + after) / 4, np.float32)


def find_extremum(deviation_uv: Floats) -> tuple[int, int]:
    """Returns the (row, lead) of the largest smoothed deviation in one episode's `deviation_uv`."""
    magnitude_uv = np.nan_to_num(np.abs(smooth_deviation(deviation_uv)), nan=-1.0)
    return divmod(int(magnitude_uv.argmax()), magnitude_uv.shape[1])


def measure_span(analysis: Analysis, onset_s: float, offset_s: float, kind: EpisodeKind) -> Episode:
    """Measures any span. If it is all unreadable, the values are NaN and `leads` is empty."""
    first = max(int(onset_s // ROW_S), 0)
    rows = slice(first, max(int(np.ceil(offset_s / ROW_S)), first + 1))
    deviation_uv = analysis.trend.st_deviation_uv[rows]
    if not np.isfinite(deviation_uv).any():
        return Episode(onset_s, (onset_s + offset_s) / 2, offset_s, kind, (), np.nan, np.nan, np.nan, False)
    smoothed_uv = smooth_deviation(deviation_uv)
    magnitude_uv = np.nan_to_num(np.abs(smoothed_uv))
    peak_row, peak_lead = find_extremum(deviation_uv)
    at_peak_uv = magnitude_uv[max(peak_row - _HOLD_ROWS, 0) : peak_row + _HOLD_ROWS + 1].max(axis=0)
    leads = [
        i
        for i in np.argsort(-at_peak_uv, kind="stable")
        if i == peak_lead or at_peak_uv[i] >= EPISODE_EDGE_UV
    ]
    episode = Episode(
        onset_s=float(onset_s),
        extremum_s=float(np.clip((first + peak_row + 0.5) * ROW_S, onset_s, offset_s)),
        offset_s=float(offset_s),
        kind=kind,
        leads=tuple(analysis.lead_names[lead] for lead in leads),
        peak_uv=float(smoothed_uv[peak_row, peak_lead]),
        probability=float(np.fmax.reduce(analysis.trend.ischemia_probability[rows])),
        heart_rate_bpm=float(analysis.rows.heart_rate_bpm[first + peak_row]),
        meets_1x1x1=_meets_amplitude_criterion(smoothed_uv, analysis.rows.st_slope_uv_per_s[rows]),
    )
    return replace(episode, territory=find_episode_territory(analysis, episode))


def _is_posture_step(rows: Rows, first: int, stop: int) -> bool:
    """An axis shift: in the most deviated lead, ST and QRS step together at both onset and offset."""
    if first < 3 or stop + 3 > len(rows.st_uv) or stop - first < 6:
        return False

    def measure_steps(values: Floats) -> Floats:
        """Returns [edge, lead]: the level inside the episode minus that outside, 40 to 50 s apart."""
        onset = values[first + 1 : first + 3] - values[first - 3 : first - 1]
        offset = values[stop - 4 : stop - 2] - values[stop + 1 : stop + 3]
        return np.stack([onset.mean(axis=0), offset.mean(axis=0)])

    excursion_uv = np.fmax.reduce(
        np.abs(smooth_deviation(rows.st_uv[first:stop]) - rows.st_uv[first - 3]), axis=0
    )
    lead = np.nan_to_num(excursion_uv).argmax()
    st_step_uv, qrs_step = measure_steps(rows.st_uv)[:, lead], measure_steps(np.log(rows.qrs_uv))[:, lead]
    is_abrupt = (
        np.abs(st_step_uv) >= _MIN_ST_STEP_FRACTION * excursion_uv[lead]
    ).all() and st_step_uv.prod() > 0
    return bool(is_abrupt and (np.abs(qrs_step) >= _MIN_QRS_LOG_STEP).all() and qrs_step.prod() > 0)


def _meets_amplitude_criterion(deviation_uv: Floats, slope_uv_per_s: Floats) -> bool:
    depressed = (deviation_uv <= -HOLTER_RULE_UV) & (slope_uv_per_s < UPSLOPING_UV_PER_S)
    for lead in (depressed | (deviation_uv >= HOLTER_RULE_UV)).T:
        first, stop = find_true_runs(lead).T
        if ((stop - first) * ROW_S >= HOLTER_RULE_S).any():
            return True
    return False


def _apply_spacing_criterion(episodes: list[Episode]) -> tuple[Episode, ...]:
    """Under the 1x1x1 rule, an episode within a minute of the last one is not counted again."""
    last_offset_s = -np.inf
    for index, episode in enumerate(episodes):
        if episode.meets_1x1x1:
            episodes[index] = replace(
                episode, meets_1x1x1=bool(episode.onset_s - last_offset_s >= HOLTER_RULE_S)
            )
            last_offset_s = episode.offset_s
    return tuple(episodes)
