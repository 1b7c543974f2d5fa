"""Detects calibration signals: trains of about 1 mV whose period and shape repeat exactly.

Pacing is as regular, so the shape decides: either rectangular (droop allowed), or symmetric in time, which
covers narrow pulses, triangles and sine waves. An ECG is neither, because its P and T waves differ.
"""

import numpy as np

from isoline.common.arrays import Array, pad_constant, view_windows
from isoline.common.intervals import intersects_any, merge_spans
from isoline.signal.measurements import BEAT_FS_HZ, Floats

_FS_HZ = round(BEAT_FS_HZ)
_MIN_AMPLITUDE_UV, _MAX_AMPLITUDE_UV = 400.0, 2400.0
_SLOPE_LAG = 4
"""An edge is a run of large differences over this many samples, with one sign."""
_EDGE_THRESHOLD_RANGE_UV = (30.0, 300.0)
_LEVEL_HISTORY_S = 3
_MAX_PERIOD_S = 4.1
_MAX_MARGIN_S = 1.0
_MIN_LEAD_FRACTION = 0.3

_RECTANGLE_EDGE_COUNT, _RECTANGLE_JITTER_S, _RECTANGLE_HEIGHT_TOLERANCE = 6, 0.012, 0.12
_EDGE_HALF_WIDTH, _PLATEAU_OFFSET = 1.5, 3.0
"""In samples from the centre of an edge."""
_MIN_EDGE_FRACTION = 0.75
"""Of the step between two plateaus. The slopes of a wide QRS are slower."""
_PLATEAU_PHASES = np.linspace(0, 1, 12)
_MAX_PLATEAU_RIPPLE = 0.08
"""The largest excursion against a plateau's droop, relative to the step."""

_SYMMETRIC_EDGE_COUNT, _SYMMETRIC_JITTER_S, _SYMMETRIC_HEIGHT_TOLERANCE = 12, 0.012, 0.2
_SYMMETRY_PHASES = np.linspace(0, 0.5, 25)
_MAX_ASYMMETRY_UV, _TIMING_TOLERANCE_SAMPLES = 20.0, 0.25
"""Limits on the difference between the two halves of a period, below that of the smallest P and T waves."""
_TACHYCARDIA_PERIOD_RANGE_S = (0.13, 0.48)
"""Ventricular tachycardia and flutter can resemble a sine wave, so only rectangles count at these periods."""


def find_calibration_spans(uv: Floats) -> list[Array]:
    """Returns [span, (start, stop)] in samples for each lead of `uv`, [lead, sample] of whole seconds."""
    spans = [merge_spans(_find_lead_spans(lead_uv)) for lead_uv in uv]
    # A recorder calibrates its channels together, whereas one lead of twelve may lack P and T waves.
    return [
        own[sum(intersects_any(other, *own.T) for other in spans) >= _MIN_LEAD_FRACTION * len(spans)]
        if len(own)
        else own
        for own in spans
    ]


def _find_lead_spans(uv: Floats) -> Array:
    position, height_uv = _find_edges(uv)
    if len(position) < _RECTANGLE_EDGE_COUNT:
        return np.empty((0, 2), np.intp)
    period_s = pad_constant((position[2:] - position[:-2]) / _FS_HZ, 0, 2, np.nan)
    height_change = np.abs(height_uv[1:] + height_uv[:-1]) / np.abs(height_uv[1:])
    period_change_s = np.where(period_s[1:] < _MAX_PERIOD_S, np.abs(np.diff(period_s)), np.inf)

    def find_regular_trains(edge_count: int, jitter_s: float, height_tolerance: float) -> Array:
        """[train, edge]: the indices of `edge_count` alternating edges of one height and period."""
        first = np.flatnonzero(_has_true_run(height_change < height_tolerance, edge_count - 1))
        first = first[_has_true_run(period_change_s < jitter_s, edge_count - 3)[first]]
        return first[:, None] + np.arange(edge_count)

    rectangles = find_regular_trains(_RECTANGLE_EDGE_COUNT, _RECTANGLE_JITTER_S, _RECTANGLE_HEIGHT_TOLERANCE)
    rectangles = rectangles[_is_rectangular(uv, position[rectangles])]
    waves = find_regular_trains(_SYMMETRIC_EDGE_COUNT, _SYMMETRIC_JITTER_S, _SYMMETRIC_HEIGHT_TOLERANCE)
    waves = waves[_is_symmetric(uv, position[waves])]
    spans = np.vstack([_compute_spans(position[rectangles]), _compute_spans(position[waves])])
    return spans.round().astype(np.intp).clip(0, len(uv))


def _has_true_run(mask: Array, length: int) -> Array:
    """Whether `length` consecutive values from each index are True."""
    count = np.cumsum(pad_constant(mask, 1, length - 1, False))
    return np.asarray(count[length:] - count[:-length] == length)


def _find_edges(uv: Floats) -> tuple[Array, Array]:
    """Returns the centroid of each edge in fractional samples, and its largest signed difference."""
    half_lag = _SLOPE_LAG // 2
    difference_uv = pad_constant(uv[_SLOPE_LAG:] - uv[:-_SLOPE_LAG], half_lag, half_lag, 0)
    excess_uv = np.abs(difference_uv).reshape(-1, _FS_HZ)
    recent_uv = view_windows(
        pad_constant(excess_uv.max(axis=1), _LEVEL_HISTORY_S, 1, 0), _LEVEL_HISTORY_S + 2
    )
    excess_uv -= (recent_uv.max(axis=1, keepdims=True) / 2).clip(*_EDGE_THRESHOLD_RANGE_UV)
    sample = np.flatnonzero(excess_uv > 0)
    if not len(sample):
        return np.empty(0), np.empty(0)
    signed_uv, weight = difference_uv[sample], excess_uv.ravel()[sample].astype(np.float64)
    is_continued = (np.diff(sample) == 1) & (signed_uv[1:] * signed_uv[:-1] > 0)
    first = np.flatnonzero(~pad_constant(is_continued, 1, 0, False))
    position = np.add.reduceat(weight * sample, first) / np.add.reduceat(weight, first)
    return position, np.maximum.reduceat(np.abs(signed_uv), first) * np.sign(signed_uv[first])


def _interpolate(uv: Floats, position: Array) -> Array:
    position = position.clip(0, len(uv) - 2)
    index = position.astype(np.intp)
    return np.asarray(uv[index] + (uv[index + 1] - uv[index]) * (position - index))


def _is_in_amplitude_range(amplitude_uv: Array) -> Array:
    return (amplitude_uv > _MIN_AMPLITUDE_UV) & (amplitude_uv < _MAX_AMPLITUDE_UV)


def _is_rectangular(uv: Floats, position: Array) -> Array:
    """`position` is [train, edge]: every edge is fast, and every plateau is flat or droops monotonically."""
    edge_uv, step_uv = (
        np.abs(_interpolate(uv, position + offset) - _interpolate(uv, position - offset))
        for offset in (_EDGE_HALF_WIDTH, _PLATEAU_OFFSET)
    )
    is_rectangular = (_is_in_amplitude_range(step_uv) & (edge_uv > _MIN_EDGE_FRACTION * step_uv)).all(axis=1)
    is_rectangular &= (np.diff(position) > 2 * _PLATEAU_OFFSET).all(axis=1)
    position, step_uv = position[is_rectangular], step_uv[is_rectangular]
    plateau_length = np.diff(position)[..., None] - 2 * _PLATEAU_OFFSET
    plateau_uv = _interpolate(uv, position[:, :-1, None] + _PLATEAU_OFFSET + plateau_length * _PLATEAU_PHASES)
    falling_uv = plateau_uv * np.where(plateau_uv[..., :1] > plateau_uv[..., -1:], 1, -1)
    ripple_uv = (falling_uv - np.minimum.accumulate(falling_uv, axis=-1)).max(axis=-1)
    is_plateau = ripple_uv < _MAX_PLATEAU_RIPPLE * step_uv[:, 1:]
    is_rectangular[is_rectangular] = is_plateau.all(axis=1)
    return np.asarray(is_rectangular)


def _is_symmetric(uv: Floats, position: Array) -> Array:
    """`position` is [train, edge]. The pulses of a train are averaged, which reduces noise."""
    centre = (position[:, ::2] + position[:, 1::2]) / 2
    period = np.diff(centre).mean(axis=1)
    offset = period[:, None, None] * _SYMMETRY_PHASES
    after_uv, before_uv, later_uv, earlier_uv = (
        _interpolate(uv, centre[..., None] + shift).mean(axis=1)
        for shift in (offset, -offset, offset + 1, offset - 1)
    )
    amplitude_uv = np.ptp(after_uv, axis=1)
    slope_uv = np.maximum(np.abs(later_uv - after_uv), np.abs(after_uv - earlier_uv))
    tolerance_uv = _MAX_ASYMMETRY_UV + _TIMING_TOLERANCE_SAMPLES * slope_uv
    min_period_s, max_period_s = _TACHYCARDIA_PERIOD_RANGE_S
    is_tachycardia = (period > min_period_s * _FS_HZ) & (period < max_period_s * _FS_HZ)
    is_symmetric = (np.abs(after_uv - before_uv) < tolerance_uv).all(axis=1)
    return _is_in_amplitude_range(amplitude_uv) & is_symmetric & ~is_tachycardia


def _compute_spans(position: Array) -> Array:
    """Extends each train by its longest plateau and one edge, to cover the transitions to and from ECG."""
    margin = np.minimum(np.diff(position).max(axis=1), _MAX_MARGIN_S * _FS_HZ) + 2 * _SLOPE_LAG
    return np.column_stack([position[:, 0] - margin, position[:, -1] + margin])
