"""What the forecast reads of one lead. Every value at a row comes from that row and earlier ones.

Unreadable rows are dropped and durations count readable rows, so that gaps never become a feature.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.model.beat_voltages import QRS, ST_LEVEL, T_PEAK
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import (
    ROWS_PER_MINUTE,
    compute_minute_medians,
    compute_rolling_quantiles,
)
from isoline.signal.measurements import LOOK_AHEAD_S, ROW_S, Floats, Rows

FORECAST_DELAY_ROWS = 1 + round(LOOK_AHEAD_S / ROW_S)
"""A row's forecast is made this many rows before: at the latest row that reads no sample after its start."""
TRIGGER_FEATURES = 3
PROPENSITY_FEATURES = 17
_REFERENCE_MINUTES = 40
_HISTORY_MINUTES = 600
_ONSET_HISTORY_MINUTES = 1440
_DEFAULT_RATE_BPM = 60.0
_DEFAULT_VARIABILITY_MS, _MAX_VARIABILITY_MS = 25.0, 80.0
"""The limit keeps atrial fibrillation from counting as extremely healthy."""
_MIN_LOG_RATE_SD = 0.05
_ONSET_RAMP_UV = (35.0, 75.0)
"""A rise of the ST deviation through this whole range counts as one onset."""
_PRIOR_ONSET_COUNT, _PRIOR_ONSET_LOG_RISE = 0.5, 0.15
"""Until the patient has had onsets, they are assumed at this log ratio above the mean heart rate."""
_UPRIGHT_QRS_UV = 200.0
"""A QRS whose samples sum to much less than this is neither upright nor inverted."""


class ForecastInputs(NamedTuple):
    """The forecast graph's inputs; the first axis is the lead's readable rows."""

    trigger: Floats
    """The heart rate now, against the patient's own mean and the rate at their earlier ST onsets."""
    propensity: Floats
    """How much ST has varied lately, and signs of heart disease. A higher value means more episodes."""


def build_forecast_inputs(rows: Rows, morphology_uv: Floats, row: NDArray[np.intp]) -> ForecastInputs:
    """`morphology_uv` is one lead's, over all rows, and `row` holds the indices of its readable rows."""
    rate_bpm = _forward_fill(rows.heart_rate_bpm[row], _DEFAULT_RATE_BPM)
    values = np.full((len(morphology_uv), 2), np.nan, np.float32)
    values[row] = np.column_stack([morphology_uv[row, ST_LEVEL], rate_bpm])
    trailing = compute_rolling_quantiles(compute_minute_medians(values), _REFERENCE_MINUTES, 0, [0.5])[:, 0]
    # The current minute is incomplete, so the reference ends with the one before.
    reference = np.pad(trailing, ((1, 0), (0, 0)), constant_values=np.nan)[row // ROWS_PER_MINUTE]
    st_change_uv, rise_bpm = np.nan_to_num(values[row] - reference).T
    deviation_uv = np.abs(_compute_trailing_mean(st_change_uv, 1))
    return ForecastInputs(
        _compute_trigger(np.log(rate_bpm, dtype=np.float64), deviation_uv),
        np.hstack(
            [
                _compute_st_propensity(morphology_uv[row], rate_bpm, deviation_uv, rise_bpm),
                _compute_resting_propensity(rows, morphology_uv[row, T_PEAK], row),
            ]
        ),
    )


def _compute_trigger(log_rate: Array, deviation_uv: Array) -> Floats:
    mean = _compute_trailing_mean(log_rate, _HISTORY_MINUTES)
    sd = np.sqrt(_compute_trailing_mean(log_rate**2, _HISTORY_MINUTES) - mean**2 + _MIN_LOG_RATE_SD**2)
    current = _compute_trailing_mean(log_rate, 2)
    onset_weight = np.maximum(np.diff(np.interp(deviation_uv, _ONSET_RAMP_UV, (0, 1)), prepend=0), 0)
    at_onsets = (
        _compute_trailing_sum(onset_weight * current, _ONSET_HISTORY_MINUTES)
        + _PRIOR_ONSET_COUNT * (mean + _PRIOR_ONSET_LOG_RISE)
    ) / (_compute_trailing_sum(onset_weight, _ONSET_HISTORY_MINUTES) + _PRIOR_ONSET_COUNT)
    columns = (
        *(np.arcsinh((_compute_trailing_mean(log_rate, minutes) - mean) / sd) for minutes in (0.5, 3)),
        np.tanh((current - at_onsets) / _PRIOR_ONSET_LOG_RISE),
    )
    return np.stack(columns, axis=1, dtype=np.float32)


def _compute_st_propensity(
    morphology_uv: Floats, rate_bpm: Array, deviation_uv: Array, rise_bpm: Array
) -> Floats:
    """The constants added before a logarithm or a division are noise floors."""
    mean = _compute_trailing_mean
    st_uv, t_uv = morphology_uv[:, ST_LEVEL], morphology_uv[:, T_PEAK]

    def compute_slow_log_power(values: Array, noise_floor: float) -> Array:
        return np.log(mean((mean(values, 2) - mean(values, 20)) ** 2, _HISTORY_MINUTES) + noise_floor)

    # In rate-related change, an upright T wave flattens with each brief rise of the heart rate.
    fast_rate, fast_t = (mean(values, 1 / 3) - mean(values, 2) for values in (rate_bpm, t_uv))
    coupling = mean(fast_rate * fast_t, 180) / np.sqrt(
        (mean(fast_rate**2, 180) + 1) * (mean(fast_t**2, 180) + 25)
    )
    polarity = np.tanh(mean(morphology_uv[:, QRS].sum(axis=1), 5) / _UPRIGHT_QRS_UV)
    st_log_power = compute_slow_log_power(st_uv, 30)
    columns = (
        *(np.log(mean(deviation_uv, minutes) + 5) for minutes in (60, 180)),
        np.log(mean(deviation_uv > 80, 60) + 0.01),
        np.log(mean((deviation_uv > 60) & (rise_bpm < 12), 180) + 0.01),
        *(
            np.log((mean(deviation_uv**2, minutes) + 50) / (mean(mean(rise_bpm, 1) ** 2, minutes) + 5))
            for minutes in (60, 180, _HISTORY_MINUTES)
        ),
        st_log_power - compute_slow_log_power(np.log(rate_bpm), 4e-4),
        st_log_power - compute_slow_log_power(t_uv, 100),
        np.arcsinh(np.abs(mean(st_uv, 30)) / 100),
        coupling * polarity,
    )
    return np.stack(columns, axis=1, dtype=np.float32)


def _compute_resting_propensity(rows: Rows, t_uv: Floats, row: NDArray[np.intp]) -> Floats:
    """Signs of heart disease: low variability of the heart rate, ectopic beats and a flat T wave."""
    variability_ms = _forward_fill(rows.corrected_sdnn_ms[row], _DEFAULT_VARIABILITY_MS)
    log_variability = np.log(np.minimum(variability_ms, _MAX_VARIABILITY_MS) + 3)
    ectopic_fraction = np.nan_to_num(rows.ectopic_share[row])
    columns = []
    for minutes in (120, _HISTORY_MINUTES):
        columns += [
            -_compute_trailing_mean(log_variability, minutes),
            np.log(_compute_trailing_mean(ectopic_fraction, minutes) + 0.002),
            -np.log(np.abs(_compute_trailing_mean(t_uv, minutes)) + 100),
        ]
    return np.stack(columns, axis=1, dtype=np.float32)


def _forward_fill(values: Floats, initial_value: float) -> Floats:
    padded = np.r_[np.float32(initial_value), values]
    return padded[np.maximum.accumulate(np.where(np.isnan(padded), 0, np.arange(len(padded))))][1:]


def _compute_trailing_sum(values: Array, minutes: float) -> Array:
    row_count = round(minutes * ROWS_PER_MINUTE)
    total = np.cumsum(values, dtype=np.float64)
    total[row_count:] -= total[:-row_count].copy()
    return total


def _compute_trailing_mean(values: Array, minutes: float) -> Array:
    row_count = np.minimum(np.arange(1, len(values) + 1), round(minutes * ROWS_PER_MINUTE))
    return _compute_trailing_sum(values, minutes) / row_count
