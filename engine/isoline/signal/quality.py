"""Classifies, per lead and row, whether ST is readable: the row is an ECG, and its ST level is precise.

Unreadable time hides episodes, so neither baseline wander nor a small QRS alone makes a row unreadable.
"""

import numpy as np

from isoline.common.arrays import Array, pad_constant, view_windows
from isoline.common.rolling_statistics import compute_masked_median
from isoline.signal.averaging import BeatAverages
from isoline.signal.beat_pools import POOL_S, BeatPools
from isoline.signal.measurements import BEAT_TIME_S, ROW_S, Floats, Quality
from isoline.signal.morphology import MAX_REGULAR_IRREGULARITY, Morphology, match_earlier_templates
from isoline.signal.traces import FS_HZ

MAX_ST_ERROR_UV = 40.0
MAX_ST_ERROR_IN_MOTION_UV = 30.0
"""Motion artefact can be synchronous with the heart, and the standard error then underestimates it."""
_MAX_RELATIVE_ST_ERROR = 0.12
MOTION_G = 0.2
WANDER_UV = 500.0
MIN_QRS_UV = 50.0
_MAX_FLAT_RESIDUAL_UV = MIN_QRS_UV / 4
MIN_SIGNAL_S = 5.0
_MIN_FAULT_S = 0.3 * ROW_S
_FAULT_GRID_HZ = 10
_FAULTS = np.array([Quality.GAP, Quality.FLAT, Quality.CLIPPED, Quality.CALIBRATION], np.uint8)

_MIN_AVERAGED_BEATS = 3
_MIN_AVERAGED_ROW_BEATS = 2
_MIN_RHYTHM_BEATS = 6
_MIN_REGULAR_MATCH_FRACTION = 0.6
_MIN_ECG_MATCH_FRACTION = 0.25

_PEAK_TO_PEAK_POWER_RATIO = 8
"""A sine wave's squared peak-to-peak amplitude over its power. It defines the signal power, as in WFDB."""
_POWER_EPSILON = 1e-6
_MIN_SNR_DB = 1.0
# Electrode motion can resemble beats, but seldom regular ones, so irregular or few beats need a higher SNR.
_IRREGULARITY_RANGE, _REQUIRED_SNR_RANGE_DB = (0.1, 0.5), (12.0, 20.0)
_FEW_BEATS, _FEW_BEATS_SNR_DB, _MANY_BEATS = 4, 22.0, 10
_FIRST_ROW_SNR_DB, _FIRST_ROW_MATCH_FRACTION = 8.0, 0.9
_MIN_REGULAR_ROWS, _RHYTHM_HISTORY_ROWS = 4, 7
"""A rhythm that is regular in this many of the recent rows is an ECG even below the required SNR."""
_TEMPLATE_HISTORY_ROWS = 3
"""So is a template that matches one with the required SNR up to this many rows earlier."""
_QRS_HALF_WIDTH_S = 0.1
_DISTINCT_QRS_LIMITS = (
    (2, 0.0, np.inf, 7.0),
    (4, 0.4, 0.6, 3.2),
    (6, 0.7, 0.25, 2.0),
    (6, 0.6, MAX_REGULAR_IRREGULARITY, 0.0),
)
"""Alternatives: the fewer or less regular the matching beats, the steeper their QRS must be."""


def has_regular_beats(pools: BeatPools, morphology: Morphology) -> Array:
    """Per row: whether its detections are reliably beats, whether or not ST is readable."""
    match_count, beat_count = _count_pool_beats(pools, morphology)
    has_enough = (match_count >= _MIN_RHYTHM_BEATS) & (match_count > _MIN_REGULAR_MATCH_FRACTION * beat_count)
    return has_enough & (morphology.rr_irregularity < MAX_REGULAR_IRREGULARITY)


def has_distinct_qrs(averages: BeatAverages, pools: BeatPools, morphology: Morphology) -> Array:
    """[lead, row]: whether the mean beat is a QRS, even if too imprecise for ST."""
    match_count, beat_count = _count_pool_beats(pools, morphology)
    step_uv = np.abs(np.diff(averages.beat_uv[..., np.abs(BEAT_TIME_S) < _QRS_HALF_WIDTH_S])).max(axis=-1)
    averaged_count = np.count_nonzero(averages.is_averaged, axis=-1)
    is_distinct = np.zeros(step_uv.shape, bool)
    for min_count, min_fraction, max_irregularity, min_step_ratio in _DISTINCT_QRS_LIMITS:
        is_distinct |= (
            (averaged_count >= min(min_count, _MIN_AVERAGED_BEATS))
            & (match_count >= np.maximum(min_count, min_fraction * beat_count))
            & ~(morphology.rr_irregularity >= max_irregularity)
            & (step_uv > min_step_ratio * averages.residual_rms_uv)
        )
    return is_distinct & (averages.qrs_uv >= MIN_QRS_UV)


def classify_quality(
    fault: Array,
    averages: BeatAverages,
    pools: BeatPools,
    morphology: Morphology,
    step_uv: Floats,
    motion_g: Floats,
) -> Array:
    """Returns [lead, row] of Quality. `fault` is `Traces.fault` without its margins."""
    fault_s, signal_s = _measure_fault_and_signal_s(fault)
    count = np.count_nonzero(averages.is_averaged, axis=-1)
    has_beats = (count >= _MIN_AVERAGED_BEATS) & (signal_s >= MIN_SIGNAL_S)
    has_beats &= np.count_nonzero(averages.is_averaged & pools.in_row, axis=-1) >= _MIN_AVERAGED_ROW_BEATS
    has_qrs = averages.qrs_uv >= MIN_QRS_UV
    signal_power = averages.qrs_uv**2 / _PEAK_TO_PEAK_POWER_RATIO + _POWER_EPSILON
    snr_db = 10 * np.log10(signal_power / (averages.residual_rms_uv**2 + _POWER_EPSILON))
    max_error_uv = _compute_max_error_uv(averages, pools, morphology, motion_g)
    is_precise = has_beats & has_qrs & (snr_db > _MIN_SNR_DB) & (averages.st_error_uv < max_error_uv)
    is_ecg = _is_ecg(np.where(is_precise, snr_db, -np.inf), count, pools, morphology)

    quality = np.full(count.shape, Quality.NOISE, np.uint8)
    wander_uv = compute_masked_median(step_uv[:, pools.beat_index], averages.is_averaged)
    quality[wander_uv > WANDER_UV] = Quality.WANDER
    quality[~has_beats & (np.count_nonzero(pools.in_row, axis=-1) < _MIN_RHYTHM_BEATS)] = (
        Quality.TOO_FEW_BEATS
    )
    quality[has_beats & ~has_qrs & (averages.residual_rms_uv < _MAX_FLAT_RESIDUAL_UV)] = Quality.FLAT
    is_faulty = fault_s.max(axis=0) >= _MIN_FAULT_S
    quality[is_faulty] = _FAULTS[fault_s.argmax(axis=0)][is_faulty]
    quality[is_precise & is_ecg] = Quality.READABLE
    return quality


def _count_pool_beats(pools: BeatPools, morphology: Morphology) -> tuple[Array, Array]:
    """Per row: the number of beats that match the template, and of all beats."""
    return np.count_nonzero(morphology.matches_template, axis=1), np.count_nonzero(pools.is_filled, axis=1)


def _compute_max_error_uv(
    averages: BeatAverages, pools: BeatPools, morphology: Morphology, motion_g: Floats
) -> Array:
    limit_uv = np.where(motion_g > MOTION_G, MAX_ST_ERROR_IN_MOTION_UV, MAX_ST_ERROR_UV)
    # Averaging only a fraction of the beats biases the standard error downwards.
    beat_count = np.maximum(np.count_nonzero(pools.is_filled, axis=1), 1)
    fraction = np.count_nonzero(averages.is_averaged, axis=-1) / beat_count
    # A large shift has a high beat-to-beat variance while it develops, but a small relative error.
    relative_uv = _MAX_RELATIVE_ST_ERROR * np.abs(averages.st_uv) * has_regular_beats(pools, morphology)
    return np.maximum(limit_uv * np.sqrt(fraction), relative_uv * fraction)


def _is_ecg(snr_db: Array, averaged_count: Array, pools: BeatPools, morphology: Morphology) -> Array:
    irregularity = np.nan_to_num(morphology.rr_irregularity, nan=1)
    required_db = np.interp(irregularity, _IRREGULARITY_RANGE, _REQUIRED_SNR_RANGE_DB)
    required_db = np.where(averaged_count <= _FEW_BEATS, _FEW_BEATS_SNR_DB, required_db)
    required_db = np.where(averaged_count >= _MANY_BEATS, min(_REQUIRED_SNR_RANGE_DB), required_db)
    # The first row has no history, and is the only row of a ten-second ECG.
    match_count, beat_count = _count_pool_beats(pools, morphology)
    if match_count[0] >= _MIN_RHYTHM_BEATS and match_count[0] > _FIRST_ROW_MATCH_FRACTION * beat_count[0]:
        required_db[:, 0] = _FIRST_ROW_SNR_DB
    has_snr = (snr_db > required_db).any(axis=0) & (match_count > _MIN_ECG_MATCH_FRACTION * beat_count)
    matches = match_earlier_templates(morphology.template, _TEMPLATE_HISTORY_ROWS)
    matches &= view_windows(
        pad_constant(has_snr, _TEMPLATE_HISTORY_ROWS, 0, False), _TEMPLATE_HISTORY_ROWS + 1
    )
    is_regular = pad_constant(has_regular_beats(pools, morphology), _RHYTHM_HISTORY_ROWS - 1, 0, False)
    regular_count = np.count_nonzero(view_windows(is_regular, _RHYTHM_HISTORY_ROWS), axis=-1)
    return matches.any(axis=1) | (regular_count >= _MIN_REGULAR_ROWS)


def _measure_fault_and_signal_s(fault: Array) -> tuple[Array, Array]:
    """Returns the duration of each fault, [fault, lead, row], and of the signal in each pool, [lead, row]."""
    step = FS_HZ // _FAULT_GRID_HZ
    grid = fault[:, step // 2 :: step].reshape(len(fault), -1, round(ROW_S * _FAULT_GRID_HZ))
    fault_s = np.count_nonzero(grid == _FAULTS[:, None, None, None], axis=-1) / _FAULT_GRID_HZ
    overlap = grid[..., -round((POOL_S - ROW_S) * _FAULT_GRID_HZ) :]
    overlap_s = np.count_nonzero(overlap == Quality.READABLE, axis=-1) / _FAULT_GRID_HZ
    return fault_s, ROW_S - fault_s.sum(axis=0) + pad_constant(overlap_s, 1, 0, 0)[:, :-1]
