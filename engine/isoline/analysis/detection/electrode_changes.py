"""Follows the leads through electrode changes, so that a change is not taken for an episode.

A change is an abrupt, lasting step of the QRS that is either very large, or explained by a swapped, inverted
or rescaled lead. Smaller steps come from posture, which the reference attention follows by itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import (
    EARLY_QRS_SAMPLES,
    QRS_SAMPLES,
    RESAMPLING,
    Track,
    resample_beats,
)
from isoline.analysis.results import WindowSummaries
from isoline.common.arrays import Array, view_windows
from isoline.common.rolling_statistics import compute_median
from isoline.signal.measurements import Floats, Quality, Rows

_SIDE_ROWS = 12
_QRS_FLOOR_UV = 100.0
_MIN_RELATIVE_CHANGE, _LARGE_RELATIVE_CHANGE = 0.2, 0.8
_MIN_ABRUPT_FRACTION = 0.7
"""The fraction of the change that must occur within the three rows around it."""
_MAX_RELATIVE_SPREAD = 0.35
"""The QRS on either side must be this stable, relative to the change."""
_MAX_UNEXPLAINED_FRACTION = 0.35
_MIN_GAIN_RATIO = 1.7
"""A smaller change of size can come from posture."""
_GAIN_TOLERANCE = 0.25
_MAX_QRS_RESIDUAL = 0.2
"""A beat is a copy of an earlier one if its QRS differs by less than this fraction."""
_ST_SAMPLES = slice(12, 16)
_MAX_ST_RESIDUAL_UV = 40.0
_MIN_TRACK_ROWS = 3
"""A lead with fewer readable rows has no reference."""
NO_TRACK = -1
_SIGNED_FIELDS = ("st_uv", "j_point_uv", "st_slope_uv_per_s", "t_uv")


class _Change(NamedTuple):
    row: int
    """The first after the change."""
    lead: int
    source: int
    """The lead whose earlier beat, times `gain`, gives this lead's beat."""
    gain: float
    """NaN if no lead's does."""
    keeps_reference: bool


def find_tracks(rows: Rows, windows: WindowSummaries) -> tuple[NDArray[np.int32], Floats]:
    """Returns each readable row's track, and the factor that undoes its changes, both as [row, lead].

    The rows of a track share their reference. A track continues through a change that can be undone.
    """
    track, factor, _ = _follow_changes(rows, windows)
    return track, factor


def undo_electrode_changes(rows: Rows, windows: WindowSummaries) -> Rows:
    """Returns the ST, T and QRS voltages in the leads, polarity and gain of the recording's start."""
    _, factor, origin = _follow_changes(rows, windows)
    identity = np.arange(origin.shape[1])
    is_permutation = (np.sort(origin, axis=1) == identity).all(axis=1, keepdims=True)
    order = np.where(is_permutation, np.argsort(origin, axis=1), identity)
    voltages = {name: getattr(rows, name) * factor for name in _SIGNED_FIELDS}
    voltages["qrs_uv"] = rows.qrs_uv * np.abs(factor)
    return replace(rows, **{name: np.take_along_axis(values, order, 1) for name, values in voltages.items()})


def _follow_changes(
    rows: Rows, windows: WindowSummaries
) -> tuple[NDArray[np.int32], Floats, NDArray[np.int32]]:
    """As `find_tracks`, and also the lead in which each row's signal was at the start."""
    is_readable = rows.quality == Quality.READABLE
    is_readable &= is_readable.sum(axis=0) >= _MIN_TRACK_ROWS
    lead_count = is_readable.shape[1]
    track = np.tile(np.arange(lead_count, dtype=np.int32), (len(is_readable), 1))
    factor, origin = np.ones(track.shape, np.float32), track.copy()
    changes = _find_changes(windows, is_readable)
    ended = {(change.row, change.lead) for change in changes}
    for number, change in enumerate(changes, lead_count):
        before, after = (change.row - _SIDE_ROWS // 2, change.source), (slice(change.row, None), change.lead)
        # The source's own track must end here too, and can continue in only one lead.
        nearby = ended & {(change.row + lag, change.source) for lag in range(-3, 4)}
        if change.keeps_reference and nearby:
            ended -= nearby
            number = track[before]
        track[after], factor[after] = number, np.nan_to_num(factor[before] / change.gain, nan=1.0)
        origin[after] = origin[before]
    return np.where(is_readable, track, NO_TRACK), factor, origin


def iterate_tracks(track: NDArray[np.int32], factor: Floats) -> Iterator[Track]:
    """The arguments are the results of `find_tracks`."""
    for number in np.unique(track[track != NO_TRACK]):
        yield Track.from_mask(track == number, factor)


def _find_changes(windows: WindowSummaries, is_readable: NDArray[np.bool_]) -> list[_Change]:
    """In time order."""
    changes, shared = [], []
    for lead, readable in enumerate(map(np.flatnonzero, is_readable.T)):
        last_index = 0
        qrs_uv = resample_beats(windows, readable, np.full_like(readable, lead))[
            :, EARLY_QRS_SAMPLES
        ].T.copy()
        for index, is_large in _find_qrs_steps(qrs_uv):
            if index - last_index < _SIDE_ROWS:
                continue
            before_uv, after_uv = (
                RESAMPLING @ compute_median(windows.mean_beat_uv[side].astype(np.float32).transpose(2, 1, 0))
                for side in np.split(readable[index - _SIDE_ROWS : index + _SIDE_ROWS], 2)
            )
            if change := _explain_step(int(readable[index]), lead, before_uv, after_uv, is_large):
                changes.append(change)
                shared += _share_gain(change, _compute_norm(after_uv) / (_compute_norm(before_uv) + 1))
                last_index = index
    for change in shared:
        if all(other.lead != change.lead or abs(other.row - change.row) >= _SIDE_ROWS for other in changes):
            changes.append(change)
    return sorted(changes)


def _explain_step(row: int, lead: int, before_uv: Array, after_uv: Array, is_large: bool) -> _Change | None:
    """`before_uv` and `after_uv` are [graph sample, lead]. Returns None for a change of posture."""
    beat_uv = after_uv[:, [lead]]
    qrs_gain, qrs_residual_uv = _fit_multiples(before_uv[QRS_SAMPLES], beat_uv[QRS_SAMPLES])
    gain = np.where(_exceeds_gain_limit(np.abs(qrs_gain)), qrs_gain, np.sign(qrs_gain))
    # Only the QRS must match, since the T wave can follow the heart rate meanwhile.
    is_copy = qrs_residual_uv <= _MAX_QRS_RESIDUAL * _compute_norm(beat_uv[QRS_SAMPLES])
    if is_copy.any():
        residual_uv = beat_uv - gain * before_uv
        source = int(np.where(is_copy, _compute_norm(residual_uv), np.inf).argmin())
        if source != lead or gain[source] != 1:
            st_residual_uv = abs(residual_uv[_ST_SAMPLES, source].mean() / gain[source])
            return _Change(row, lead, source, float(gain[source]), st_residual_uv <= _MAX_ST_RESIDUAL_UV)
    max_residual_uv = _MAX_UNEXPLAINED_FRACTION * _compute_norm(beat_uv - before_uv[:, [lead]])
    if not is_large and not (_fit_multiples(before_uv, beat_uv)[1] <= max_residual_uv).any():
        return None
    is_resized = _exceeds_gain_limit(_compute_norm(after_uv[:, lead]) / _compute_norm(before_uv[:, lead]))
    return _Change(row, lead, lead, np.nan if is_resized else 1.0, False)


def _share_gain(change: _Change, size_ratios: Array) -> list[_Change]:
    """A recorder's gain changes all leads, also those whose small, fluctuating QRS shows no clear step."""
    if change.source != change.lead or not change.gain > 0 or change.gain == 1:
        return []
    leads = np.flatnonzero(np.abs(size_ratios / change.gain - 1) <= _GAIN_TOLERANCE)
    return [change._replace(lead=lead, source=lead) for lead in leads.tolist()]


def _find_qrs_steps(qrs_uv: Array) -> list[tuple[int, bool]]:
    """Returns the index of the first column after each step, and whether the step is very large."""
    middle = np.arange(_SIDE_ROWS, qrs_uv.shape[1] - _SIDE_ROWS)
    size_uv = np.hypot(_compute_norm(qrs_uv), _QRS_FLOOR_UV)
    jump_uv = qrs_uv[:, middle + 1] - qrs_uv[:, middle - 1]
    scale_uv = np.maximum(size_uv[middle + 1], size_uv[middle - 1])
    is_candidate = _compute_norm(jump_uv) >= _MIN_RELATIVE_CHANGE * scale_uv
    if not is_candidate.any():
        return []
    middle, jump_uv, scale_uv = middle[is_candidate], jump_uv[:, is_candidate], scale_uv[is_candidate]

    sides = view_windows(qrs_uv, _SIDE_ROWS)[:, np.stack([middle - _SIDE_ROWS, middle + 1])]
    levels_uv = np.median(sides, axis=-1)
    spread_uv = np.median(_compute_norm(sides - levels_uv[..., None]), axis=-1).max(axis=0)
    change_uv = levels_uv[:, 1] - levels_uv[:, 0]
    magnitude_uv = _compute_norm(change_uv)
    is_step = (
        (magnitude_uv >= _MIN_RELATIVE_CHANGE * scale_uv)
        & ((jump_uv * change_uv).sum(axis=0) >= _MIN_ABRUPT_FRACTION * magnitude_uv**2)
        & (spread_uv <= _MAX_RELATIVE_SPREAD * magnitude_uv)
    )
    # The middle row may mix both shapes. It joins the side that it resembles more.
    distance_uv = _compute_norm(qrs_uv[:, None, middle] - levels_uv)
    first = middle + (distance_uv[0] < distance_uv[1])
    is_large = magnitude_uv >= _LARGE_RELATIVE_CHANGE * scale_uv
    return list(zip(first[is_step].tolist(), is_large[is_step].tolist(), strict=True))


def _fit_multiples(sources_uv: Array, beat_uv: Array) -> tuple[Array, Array]:
    """Per column of `sources_uv`: the factor that brings it closest to `beat_uv`, and the residual's norm."""
    gain = (sources_uv * beat_uv).sum(axis=0) / (_compute_norm(sources_uv) ** 2 + 1)
    return gain, _compute_norm(beat_uv - gain * sources_uv)


def _exceeds_gain_limit(ratio: Array) -> NDArray[np.bool_]:
    return np.asarray((ratio >= _MIN_GAIN_RATIO) | (ratio <= 1 / _MIN_GAIN_RATIO))


def _compute_norm(samples_uv: Array) -> Array:
    return np.sqrt((samples_uv * samples_uv).sum(axis=0))
