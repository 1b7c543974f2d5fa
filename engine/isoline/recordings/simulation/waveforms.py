"""Tables of one beat's waves, by heart rate and by time from the R peak."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from isoline.clinical import FAST_HEART_RATE_BPM, FAST_ST_POINT_AFTER_J_S, ST_POINT_AFTER_J_S
from isoline.recordings.simulation.scenario import Times, compute_smooth_step

QRS_ONSET_S = -0.042
J_POINT_S = 0.048
CORRECTED_QT_S = 0.41
TABLE_HZ = 2000
TABLE_START_S = -0.07
"""The start of a beat's table. Its P wave is rendered with the preceding beat."""
TABLE_TIME_S = TABLE_START_S + np.arange(int(0.72 * TABLE_HZ)) / TABLE_HZ
TABLE_RATES_BPM = np.arange(30.0, 221.0, 2.0)
VENTRICULAR_ROW = len(TABLE_RATES_BPM)

Table = NDArray[np.float32]

# P, Q, R, S and T in millivolts. The other limb leads follow from I and II.
_I = np.array([0.07, -0.06, 0.75, -0.10, 0.22])
_II = np.array([0.13, -0.08, 1.20, -0.22, 0.33])
_AMPLITUDES_MV = {
    "I": _I,
    "II": _II,
    "III": _II - _I,
    "aVR": -(_I + _II) / 2,
    "aVL": _I - _II / 2 + np.array([0.0, 0.0, 0.2, -0.1, 0.0]),
    "aVF": _II - _I / 2,
    "V1": np.array([0.05, 0.00, 0.22, -1.00, 0.08]),
    "V2": np.array([0.06, 0.00, 0.50, -1.45, 0.52]),
    "V3": np.array([0.06, 0.00, 0.90, -1.00, 0.52]),
    "V4": np.array([0.07, -0.04, 1.50, -0.55, 0.46]),
    "V5": np.array([0.07, -0.10, 1.55, -0.30, 0.38]),
    "V6": np.array([0.06, -0.10, 1.15, -0.12, 0.27]),
}
_PATCH_MV = np.array([0.08, -0.05, 1.10, -0.35, 0.30])
TWELVE_LEADS = tuple(_AMPLITUDES_MV)


@dataclass(frozen=True)
class Shapes:
    """[rate, time]. `level` is 1 at the ST point, and `slope` and `t` are 0 there."""

    level: Table
    slope: Table
    """Rises by 1 over 80 ms."""
    t: Table


def _compute_pulse(time_s: Times, centre_s: float | Times, half_width_s: float | Times) -> Times:
    return compute_smooth_step(1 - np.abs(time_s - centre_s) / half_width_s) ** 1.5


@cache
def build_repolarisation_shapes() -> Shapes:
    time_s, rate_bpm = TABLE_TIME_S[None, :], TABLE_RATES_BPM[:, None]
    t_end_s = QRS_ONSET_S + CORRECTED_QT_S * np.cbrt(60.0 / rate_bpm)  # Fridericia
    after_j_s = np.where(rate_bpm > FAST_HEART_RATE_BPM, FAST_ST_POINT_AFTER_J_S, ST_POINT_AFTER_J_S)
    st_point_s = J_POINT_S + after_j_s
    t_peak_s = J_POINT_S + 0.70 * (t_end_s - J_POINT_S)
    decay = compute_smooth_step((t_end_s - time_s) / (t_end_s - t_peak_s))
    level = compute_smooth_step((time_s - J_POINT_S + 0.030) / 0.030) * decay
    slope = level * np.minimum((time_s - st_point_s) / 0.080, 1.0)
    t = np.clip((time_s - st_point_s) / (t_peak_s - st_point_s), 0.0, 1.0)
    t = compute_smooth_step(t) ** 1.3 * decay
    # The last row is the ventricular beat, which takes no part in ST changes.
    return Shapes(*(np.pad(shape, ((0, 1), (0, 0))).astype(np.float32) for shape in (level, slope, t)))


@cache
def build_resting_beats_mv(lead: str) -> Table:
    """[rate, time]: QRS and T, with an ST level of zero."""
    _, q, r, s, t = _AMPLITUDES_MV.get(lead, _PATCH_MV)
    time_s, shapes = TABLE_TIME_S, build_repolarisation_shapes()
    qrs = (
        q * _compute_pulse(time_s, -0.026, 0.017)
        + r * _compute_pulse(time_s, 0.0, 0.030)
        + s * _compute_pulse(time_s, 0.024, 0.025)
    )
    beats = qrs + t * (0.94 * shapes.t + 0.06 * shapes.slope)
    ventricular = 1.6 * _compute_pulse(time_s, 0.015, 0.085) - 0.55 * _compute_pulse(time_s, 0.2, 0.17)
    beats[VENTRICULAR_ROW] = ventricular * (1.0 if r + s < 0 else -1.0)
    return beats.astype(np.float32)


@cache
def build_p_wave_mv(lead: str) -> Table:
    """Indexed by the time until the next beat's table starts."""
    time_to_next_s = np.arange(int(0.2 * TABLE_HZ)) / TABLE_HZ
    return (_AMPLITUDES_MV.get(lead, _PATCH_MV)[0] * _compute_pulse(time_to_next_s, 0.082, 0.062)).astype(
        np.float32
    )
