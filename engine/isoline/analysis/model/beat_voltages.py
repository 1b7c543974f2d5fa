"""The ST, T and QRS voltages of each row's mean beat, at a bandwidth that every recorder has."""

import numpy as np

from isoline.common.arrays import Array
from isoline.signal.measurements import BEAT_TIME_S, Floats, Rows

BANDWIDTH_SMOOTHING_S = 0.010
"""A Gaussian low-pass at about 13 Hz, within the bandwidth of every recorder and of the training data."""
T_ORIGIN_S = 0.04

# Columns of `WindowSummaries.morphology_uv`.
ST_LEVEL, T_PEAK = 0, 1
QRS = slice(2, 7)
_T_PEAK_AT_60_BPM_S = 0.22
_QRS_TIMES_S = (-0.04, -0.02, 0.0, 0.02, 0.04)


def compute_gaussian_weights(centre_s: Array, sample_time_s: Array, width_s: float) -> Floats:
    """[..., sample]: weights that sum to 1 around each centre."""
    weights = np.exp(-0.5 * np.clip((centre_s[..., None] - sample_time_s) / width_s, -7, 7) ** 2)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)


def compute_mean_rr_s(rows: Rows) -> Floats:
    return np.asarray(np.clip(60.0 / np.nan_to_num(rows.heart_rate_bpm, nan=60.0), 0.3, 1.5))


def sample_voltages_uv(mean_beat_uv: Floats, rows: Rows) -> Floats:
    """[row, lead, column] from [row, lead, sample]."""
    t_peak_s = T_ORIGIN_S + _T_PEAK_AT_60_BPM_S * np.sqrt(compute_mean_rr_s(rows))
    time_s = np.column_stack([rows.st_point_s, t_peak_s, np.tile(_QRS_TIMES_S, (len(t_peak_s), 1))])
    weights = compute_gaussian_weights(time_s, BEAT_TIME_S, BANDWIDTH_SMOOTHING_S)
    return mean_beat_uv @ weights.transpose(0, 2, 1)
