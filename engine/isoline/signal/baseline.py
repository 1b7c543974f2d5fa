"""Removes baseline wander with a piecewise cubic through the PR segments of neighbouring beats.

A high-pass filter with the same attenuation would distort the ST segment at slow heart rates.
"""

import numpy as np

from isoline.common.arrays import Array, pad_constant
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_FS_HZ, BEAT_SAMPLES, BEAT_TIME_S, Floats

_MIN_KNOT_INTERVAL_S, _MAX_KNOT_INTERVAL_S = 0.1, 3.0
_LEAD_TIME_OFFSET_S = 1e8
"""Longer than any recording."""
_POLYNOMIAL_BASIS = (BEAT_TIME_S ** np.arange(4)[:, None]).astype(np.float32)
_LEVEL_TAP_OFFSETS = np.arange(-1, 3)


def compute_level_weights(at_s: Array) -> tuple[Array, Floats]:
    """Samples and weights, [..., 4], that average a beat over about 20 ms around each time."""
    position = np.clip(np.nan_to_num(at_s) * BEAT_FS_HZ + BEAT_FIDUCIAL_SAMPLE, 1, BEAT_SAMPLES - 3)
    sample = position.astype(np.intp)[..., None] + _LEVEL_TAP_OFFSETS
    return sample, ((2 - np.abs(sample - position[..., None])) / 4).astype(np.float32)


def measure_level_uv(beats_uv: Floats, at_s: Array) -> Floats:
    """[lead, beat] from [lead, beat, sample] and one time for each beat."""
    sample, weights = compute_level_weights(at_s)
    return np.einsum("lbk,bk->lb", beats_uv[:, np.arange(len(sample))[:, None], sample], weights)


def remove_wander(
    waves_uv: Floats, time_s: Array, isoelectric_s: Array, is_knot: Array
) -> tuple[Floats, Array]:
    """Corrects `waves_uv`, [lead, beat, sample], in place. `is_knot` marks the valid PR segments.

    Returns, per lead and beat, the baseline change to the next knot, and whether there is a next knot.
    """
    level_uv = measure_level_uv(waves_uv, isoelectric_s)
    step_uv = np.zeros(is_knot.shape, np.float32)
    has_next_knot = np.zeros(is_knot.shape, bool)
    coefficients = np.zeros((*is_knot.shape, 4), np.float32)
    coefficients[..., 0] = level_uv

    # The knots of all leads form one sequence. The interval between two leads is negative, so invalid.
    lead, beat = np.nonzero(is_knot)
    knot_offset_s, knot_uv = isoelectric_s[beat], level_uv[lead, beat]
    interval_s = np.diff(
        pad_constant(time_s[beat] + knot_offset_s - lead * _LEAD_TIME_OFFSET_S, 1, 2, np.nan)
    )
    is_adjacent = (interval_s > _MIN_KNOT_INTERVAL_S) & (interval_s < _MAX_KNOT_INTERVAL_S)
    interval_s = np.where(is_adjacent, interval_s, 1)
    rise_uv = np.where(is_adjacent, np.diff(pad_constant(knot_uv, 1, 2, 0)), 0)
    slope = rise_uv / interval_s
    second_difference = np.where(
        is_adjacent[1:] & is_adjacent[:-1], np.diff(slope) / (interval_s[1:] + interval_s[:-1]), 0
    )
    has_four_knots = is_adjacent[:-2] & is_adjacent[1:-1] & is_adjacent[2:]
    third_difference = np.where(
        has_four_knots, np.diff(second_difference) / (interval_s[:-2] + interval_s[1:-1] + interval_s[2:]), 0
    )

    # Newton's divided differences about the knots at 0, `after_s` and `-before_s`, shifted to the fiducial.
    before_s, after_s, curvature = interval_s[:-2], interval_s[1:-1], second_difference[:-1]
    linear = slope[1:-1] - curvature * after_s - third_difference * after_s * before_s
    quadratic = curvature + third_difference * (before_s - after_s)
    shift_s = -knot_offset_s
    coefficients[lead, beat] = np.stack(
        [
            knot_uv + shift_s * (linear + shift_s * (quadratic + shift_s * third_difference)),
            linear + shift_s * (2 * quadratic + 3 * shift_s * third_difference),
            quadratic + 3 * shift_s * third_difference,
            third_difference,
        ],
        axis=-1,
    )
    waves_uv -= (coefficients.reshape(-1, 4) @ _POLYNOMIAL_BASIS).reshape(waves_uv.shape)
    step_uv[lead, beat] = np.abs(rise_uv[1:-1])
    has_next_knot[lead, beat] = is_adjacent[1:-1]
    return step_uv, has_next_knot
