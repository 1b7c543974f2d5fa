"""The inputs of the conduction and atrial graphs. Each row is described by its own beats alone."""

import numpy as np

from isoline.analysis.rhythm.beat_features import (
    EPSILON,
    MIN_SCALE_UV,
    GraphInputs,
    average_pooled,
    compute_polarity,
    stack_features,
)
from isoline.common.arrays import divide_or_nan, pad_constant, sum_squares
from isoline.common.rolling_statistics import compute_median
from isoline.signal.beats import BeatTable
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, QRS_SAMPLES, Floats

_WIDE_QRS_SAMPLES = slice(BEAT_FIDUCIAL_SAMPLE - 16, BEAT_FIDUCIAL_SAMPLE + 20)
_P_WAVE_SAMPLES = slice(0, BEAT_FIDUCIAL_SAMPLE - 4)
_P_WAVE_SCALE_UV = 20.0
_RR_TOLERANCES = (0.02, 0.05, 0.1)
_RR_LAGS = (1, 2, 3)


def build_row_inputs(table: BeatTable) -> tuple[GraphInputs, GraphInputs]:
    """Returns the inputs of the conduction graph and of the atrial graph."""
    pools = table.pools
    is_averaged = table.morphology.matches_template & pools.in_row
    mean_uv = average_pooled(table.waves_uv[..., : _WIDE_QRS_SAMPLES.stop], pools.beat_index, is_averaged)
    mean_uv -= mean_uv[..., QRS_SAMPLES].mean(axis=-1, keepdims=True)
    mean_uv *= compute_polarity(mean_uv[..., QRS_SAMPLES])[..., None]
    is_usable = average_pooled(table.is_complete[..., None].astype(np.float32), pools.beat_index, is_averaged)
    lead_state = stack_features([table.lead_weight, is_usable[..., 0] > 0.5])
    timing = _build_timing_features(table)

    scale_uv = np.ptp(mean_uv[..., _WIDE_QRS_SAMPLES], axis=-1, keepdims=True) + MIN_SCALE_UV
    qrs = mean_uv[..., _WIDE_QRS_SAMPLES] / scale_uv
    slopes = np.diff(qrs)
    shape = [2 * qrs, 5 * np.abs(slopes), 5 * np.abs(np.diff(slopes)), np.log(scale_uv / 1000), lead_state]
    boundaries = stack_features([20 * table.row_onset_s + 1, 20 * table.row_j_point_s - 1])
    conduction = GraphInputs(_join_lead_features(shape), np.hstack([boundaries, timing[:, :3]]))

    # The P wave is the part of the slopes before the QRS that the beats have in common.
    p_uv = table.waves_uv[..., _P_WAVE_SAMPLES]
    p_slopes_uv = p_uv[..., 3::2] - p_uv[..., :-3:2]
    power = average_pooled(p_slopes_uv**2, pools.beat_index, is_averaged)
    mean_p_uv = mean_uv[..., _P_WAVE_SAMPLES]
    mean_slopes_uv = mean_p_uv[..., 3::2] - mean_p_uv[..., :-3:2]
    atrial = [
        np.arcsinh(mean_slopes_uv / _P_WAVE_SCALE_UV),
        2 * np.minimum(mean_slopes_uv**2 / (power + 1), 1) - 1,
        stack_features(
            [np.log(np.maximum(power.sum(axis=-1) - sum_squares(mean_slopes_uv), 0) + 100) / 2 - 4]
        ),
        lead_state,
    ]
    return conduction, GraphInputs(_join_lead_features(atrial), timing)


def _join_lead_features(parts: list[Floats]) -> Floats:
    return np.concatenate(parts, axis=-1, dtype=np.float32).transpose(1, 0, 2)


def _build_timing_features(table: BeatTable) -> Floats:
    """The rate, and the irregularity of all RR intervals and of those between two dominant beats."""
    pools = table.pools
    is_inner = pools.in_row[:, 1:] & pools.in_row[:, :-1]
    is_dominant = table.morphology.matches_template
    rr_s = np.where(is_inner, table.rr_s[pools.beat_index[:, 1:]], np.nan).astype(np.float32)
    median_rr_s = compute_median(rr_s)
    dominant_share = divide_or_nan((is_dominant & pools.in_row).sum(axis=1), pools.in_row.sum(axis=1))
    intervals_s = np.stack([rr_s, np.where(is_dominant[:, 1:] & is_dominant[:, :-1], rr_s, np.nan)])
    ratio = intervals_s / (median_rr_s[:, None] + EPSILON)
    # [all or dominant, lag, row, interval]. The last lag holds the distance from the median.
    difference = np.abs(
        np.stack(
            [*(ratio - pad_constant(ratio, lag, 0, np.nan)[..., :-lag] for lag in _RR_LAGS), ratio - 1],
            axis=1,
        )
    )
    count = np.count_nonzero(difference >= 0, axis=-1)
    mean = divide_or_nan(np.fmax(difference, 0).sum(axis=-1), count)
    statistics = [np.log(compute_median(difference) + 0.01) + 3, np.log(mean + 0.01) + 3]
    statistics += [
        2 * divide_or_nan(np.count_nonzero(difference < tolerance, axis=-1), count) - 1
        for tolerance in _RR_TOLERANCES
    ]
    # Ectopy leaves clusters of equal intervals, whereas fibrillation spreads them evenly.
    spread = np.log(compute_median(np.diff(np.sort(ratio))) + 0.003) + 4
    columns = np.hstack([np.stack(statistics, axis=2).reshape(2, -1, len(rr_s)), spread[:, None]])
    return stack_features([2 * np.log(median_rr_s), 2 * dominant_share - 1, *np.concatenate(columns)])
