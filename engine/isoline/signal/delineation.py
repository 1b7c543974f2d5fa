"""QRS onset and J point.

A boundary is where the slope and curvature energy, summed over the leads, decays below a threshold. The
threshold is soft, so a boundary varies continuously with the waveform and never jumps to another wave.
"""

import numpy as np

from isoline.common.arrays import Array
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_FS_HZ, Floats

_SEARCH_SAMPLES = 16
_SEARCH_SPAN = slice(BEAT_FIDUCIAL_SAMPLE - _SEARCH_SAMPLES - 2, BEAT_FIDUCIAL_SAMPLE + _SEARCH_SAMPLES + 3)
_MIN_HALF_WIDTH_SAMPLES = 2
"""Samples on each side of the fiducial that always belong to the QRS."""
_ONSET_THRESHOLD, _J_POINT_THRESHOLD = 0.15, 0.10
_ONSET_SLOPE_WEIGHT, _J_POINT_SLOPE_WEIGHT = 3, 1.5
"""Relative to curvature. It is lower after the QRS, so that a steep ST segment does not extend the QRS."""
_ONSET_BIAS_S = 0.006
_J_POINT_BIAS_S = 0.004
"""Cardiologists mark each boundary this much before the energy crosses its threshold."""


def find_boundaries(beats_uv: Floats, lead_weight: Floats) -> tuple[Array, Array]:
    """Onset and J point in seconds from the fiducial, for [lead, beat, sample] and [lead, beat] weights."""
    wave = beats_uv[..., _SEARCH_SPAN]
    slope_energy = np.einsum("lbt,lb->bt", ((wave[..., 2:] - wave[..., :-2]) / 2) ** 2, lead_weight)
    curvature_energy = np.einsum("lbt,lb->bt", np.diff(wave, 2) ** 2, lead_weight)
    before_s = _measure_decay_time_s(
        (_ONSET_SLOPE_WEIGHT * slope_energy + curvature_energy)[:, ::-1], _ONSET_THRESHOLD
    )
    after_s = _measure_decay_time_s(
        _J_POINT_SLOPE_WEIGHT * slope_energy + curvature_energy, _J_POINT_THRESHOLD
    )
    return -before_s - _ONSET_BIAS_S, after_s - _J_POINT_BIAS_S


def _measure_decay_time_s(energy: Floats, threshold: float) -> Array:
    """The time from the middle sample until the amplitude first falls below `threshold` times its peak."""
    energy = energy[:, :-2] + 2 * energy[:, 1:-1] + energy[:, 2:]
    energy_threshold = threshold**2 * energy.max(axis=1, keepdims=True) + 1e-9
    excess = (
        np.minimum.accumulate(energy[:, _SEARCH_SAMPLES + _MIN_HALF_WIDTH_SAMPLES + 1 :], axis=1)
        / energy_threshold
    ) ** 2
    return (_MIN_HALF_WIDTH_SAMPLES + (excess / (1 + excess)).sum(axis=1)) / BEAT_FS_HZ
