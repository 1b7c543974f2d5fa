"""Averages each row's clean beats, and measures ST and T on the average."""

from dataclasses import dataclass

import numpy as np

from isoline.common.arrays import Array, divide_or_nan, sum_squares
from isoline.common.rolling_statistics import compute_median
from isoline.signal.baseline import compute_level_weights, measure_level_uv
from isoline.signal.beat_pools import BeatPools
from isoline.signal.measurements import BEAT_TIME_S, BEATS_PER_WINDOW, Floats

_MIN_PREFERRED_BEATS = 4
_OUTLIER_FACTOR = 2.5
_MIN_OUTLIER_DEVIATION_UV = 30.0
_PROBE_TIMES_S = np.array([-0.13, 0.08, 0.13, 0.19, 0.26])
"""Outliers are detected by their levels at these times: before the QRS, and in ST and T."""
_PROBE_SIGMA_S = 0.015
_PROBE_KERNELS = np.exp(-0.5 * ((BEAT_TIME_S[:, None] - _PROBE_TIMES_S) / _PROBE_SIGMA_S) ** 2).astype(
    np.float32
)
_PROBE_KERNELS /= _PROBE_KERNELS.sum(axis=0)
_QRS_SAMPLES = np.abs(BEAT_TIME_S) <= 0.08
_ST_T_SAMPLES = slice(*np.searchsorted(BEAT_TIME_S, [0.06, 0.28]))
_SLOPE_SPAN_S = 0.04
_T_END_AT_60_BPM_S = 0.40
"""From the fiducial. It scales with the square root of RR (Bazett), and ends before the next P wave."""
_NEXT_P_WAVE_S = 0.2
_T_START_AFTER_ST_S, _MIN_T_END_AFTER_ST_S = 0.02, 0.03


@dataclass(frozen=True)
class BeatAverages:
    """The first two axes are lead and row."""

    is_averaged: Array
    """[lead, row, slot]: the beats of each pool that were averaged."""
    beat_uv: Floats
    qrs_uv: Floats
    st_uv: Floats
    st_error_uv: Floats
    residual_rms_uv: Floats
    """The RMS difference of the averaged beats from their mean, over ST and T."""


def average_beats(
    waves_uv: Floats, pools: BeatPools, allowed: Array, preferred: Array, st_point_s: Array
) -> BeatAverages:
    """`allowed` is [lead, row, slot]. Beats not `preferred`, [lead, beat], are used only if too few are."""
    eligible = allowed & preferred[:, pools.beat_index]
    has_enough = np.count_nonzero(eligible & pools.in_row, axis=-1) >= _MIN_PREFERRED_BEATS
    is_averaged = _reject_outliers(waves_uv, pools, np.where(has_enough[..., None], eligible, allowed))

    count = np.count_nonzero(is_averaged, axis=-1).astype(np.float32)
    weight = is_averaged / np.maximum(count, 1)[..., None]
    pooled = np.take(waves_uv, pools.beat_index, axis=1)
    beat_uv = (weight[:, :, None] @ pooled)[:, :, 0]

    sample, sample_weight = compute_level_weights(st_point_s)
    selector = np.zeros(beat_uv.shape[1:], np.float32)
    np.put_along_axis(selector, sample, sample_weight, axis=1)
    beat_st_uv = (pooled @ selector[..., None])[..., 0]
    st_uv = np.einsum("lrs,lrs->lr", beat_st_uv, weight)
    variance = np.einsum("lrs,lrs->lr", (beat_st_uv - st_uv[..., None]) ** 2, weight)

    mean_square = np.einsum(
        "lrs,lrs->lr", sum_squares(waves_uv[..., _ST_T_SAMPLES])[:, pools.beat_index], weight
    )
    residual_power = np.maximum(mean_square - sum_squares(beat_uv[..., _ST_T_SAMPLES]), 0) / (
        _ST_T_SAMPLES.stop - _ST_T_SAMPLES.start
    )
    return BeatAverages(
        is_averaged=is_averaged,
        beat_uv=beat_uv,
        qrs_uv=np.ptp(beat_uv[..., _QRS_SAMPLES], axis=-1),
        st_uv=st_uv,
        st_error_uv=np.sqrt(divide_or_nan(variance, count - 1)),
        residual_rms_uv=np.sqrt(divide_or_nan(residual_power * count, count - 1)),
    )


def _reject_outliers(waves_uv: Floats, pools: BeatPools, candidates: Array) -> Array:
    probes = (waves_uv @ _PROBE_KERNELS).transpose(2, 0, 1)
    pooled = np.where(candidates, np.take(probes, pools.beat_index, axis=2), np.nan)
    pooled -= compute_median(pooled)[..., None]
    deviation_uv = np.sqrt(np.mean(pooled**2, axis=0))
    limit_uv = np.maximum(_OUTLIER_FACTOR * compute_median(deviation_uv), _MIN_OUTLIER_DEVIATION_UV)
    return deviation_uv <= limit_uv[..., None]


def measure_st_slope_uv_per_s(beat_uv: Floats, st_point_s: Array) -> Floats:
    """Over the 40 ms that end at the ST point, which exclude both the S wave and the T wave."""
    return (
        measure_level_uv(beat_uv, st_point_s) - measure_level_uv(beat_uv, st_point_s - _SLOPE_SPAN_S)
    ) / _SLOPE_SPAN_S


def measure_t_amplitude_uv(beat_uv: Floats, st_point_s: Array, rr_s: Array) -> Floats:
    """The largest signed excursion between the ST point and the T wave's expected end."""
    end_s = np.fmin(_T_END_AT_60_BPM_S * np.sqrt(rr_s), rr_s - _NEXT_P_WAVE_S)
    end_s = np.fmax(end_s, st_point_s + _MIN_T_END_AFTER_ST_S)
    in_t_wave = (st_point_s[:, None] + _T_START_AFTER_ST_S <= BEAT_TIME_S) & (end_s[:, None] >= BEAT_TIME_S)
    t_wave = beat_uv * in_t_wave
    return np.take_along_axis(t_wave, np.abs(t_wave).argmax(axis=-1)[..., None], axis=-1)[..., 0]


def select_window_beats(is_averaged: Array, pools: BeatPools) -> Array:
    """Returns [lead, row, BEATS_PER_WINDOW] indices of the row's averaged beats: subsampled, or repeated."""
    in_row = is_averaged & pools.in_row
    count = np.maximum(np.count_nonzero(in_row, axis=-1), 1)[..., None]
    position = np.arange(BEATS_PER_WINDOW)
    rank = np.where(count > BEATS_PER_WINDOW, position * count // BEATS_PER_WINDOW, position % count)
    slot = np.take_along_axis(np.argsort(~in_row, axis=-1, kind="stable"), rank, axis=-1)
    return pools.beat_index[np.arange(len(pools.beat_index))[:, None], slot]
