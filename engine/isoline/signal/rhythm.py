"""Beat labels from the template, heart rate and its variability, and the activity between beats."""

import numpy as np

from isoline.clinical import TACHYCARDIA_BPM, WIDE_QRS_S
from isoline.common.arrays import Array, divide_or_nan, pad_constant
from isoline.common.intervals import find_true_runs, intersects_any
from isoline.common.rolling_statistics import compute_rolling_median
from isoline.signal.beat_detection import Detections
from isoline.signal.measurements import BEAT_TIME_S, ROW_S, Activity, Floats, Quality
from isoline.signal.morphology import Morphology
from isoline.signal.quality import WANDER_UV
from isoline.signal.traces import FS_HZ, Traces

_MIN_WIDE_COMPLEX_UV = 400.0
"""Below this, P and T waves have the QRS's amplitude, and its measured width is unreliable."""
_MAX_CONDUCTED_QRS_S = 0.22
_MIN_WIDENING_S = 0.01
_MAX_RR_INTERVAL_S = 10.0
_MAX_IGNORED_FAULT_S = 0.1

# Limits on the QRS envelope, in which a QRS of 1 mV reaches about 200 uV.
_QRS_HISTORY_ROWS = 12
_MAX_PAUSE_FRACTION = 0.35
_MIN_CLEAR_LEAD_WEIGHT = 0.3
_MAX_P_WAVE_ENVELOPE_UV = 50.0
_MAX_LOW_NOISE_ENVELOPE_UV = 8.5
"""White noise of 20 uV at 128 Hz reaches 6 uV, and of 50 uV at 250 Hz, 10.5 uV."""
_MAX_CONSTANT_RANGE_UV = 0.3
_RANGE_STRIDE = 9


def compute_rr_intervals_s(traces: Traces, position: Array) -> Array:
    """The interval before each beat; NaN where a signal fault could hide a beat."""
    faults = find_true_runs((traces.fault != 0).all(axis=0))
    is_long = np.diff(faults)[:, 0] > _MAX_IGNORED_FAULT_S * FS_HZ
    previous = pad_constant(position, 1, 0, np.nan)[:-1]
    rr_s = (position - previous) / FS_HZ
    is_invalid = intersects_any(faults[is_long], previous, position) | (rr_s > _MAX_RR_INTERVAL_S)
    return np.where(is_invalid, np.nan, rr_s)


def label_beats(
    morphology: Morphology, row: Array, waves_uv: Floats, width_s: Array, row_width_s: Array
) -> Array:
    is_wide = (width_s >= WIDE_QRS_S) | (
        morphology.is_premature & (width_s > row_width_s[row] + _MIN_WIDENING_S)
    )
    # A long ventricular run becomes the template of its rows, but its ST level is not interpretable.
    in_run = ((row_width_s > _MAX_CONDUCTED_QRS_S) & (morphology.median_rr_s < 60 / TACHYCARDIA_BPM))[row]
    qrs_uv = waves_uv[:, in_run][..., np.abs(BEAT_TIME_S) <= WIDE_QRS_S / 2]
    in_run[in_run] = np.ptp(qrs_uv, axis=-1).max(axis=0) > _MIN_WIDE_COMPLEX_UV
    conducted = np.where(morphology.is_premature, "S", "N")
    return np.where(morphology.is_dominant & ~in_run, conducted, np.where(is_wide, "V", "Q"))


def measure_rhythm(label: Array, rr_s: Array, row: Array, row_count: int) -> dict[str, Array]:
    """The rhythm fields of Rows. Variability is over intervals between two dominant beats."""

    def compute_row_mean(values: Array, mask: Array) -> Array:
        mask = mask & np.isfinite(values)
        count = np.bincount(row[mask], minlength=row_count)
        return divide_or_nan(np.bincount(row[mask], values[mask], row_count), count)

    def require_previous(mask: Array) -> Array:
        return mask & pad_constant(mask, 1, 0, False)[:-1]

    all_beats = np.ones(len(label), bool)
    is_nn_interval = require_previous(label == "N")
    classified_rr_s = compute_row_mean(rr_s, require_previous(label != "Q"))
    return {
        "heart_rate_bpm": 60
        / np.where(np.isnan(classified_rr_s), compute_row_mean(rr_s, all_beats), classified_rr_s),
        "rmssd_ms": 1000
        * np.sqrt(
            compute_row_mean(np.diff(pad_constant(rr_s, 1, 0, np.nan)) ** 2, require_previous(is_nn_interval))
        ),
        "sdnn_ms": 1000
        * np.sqrt(
            compute_row_mean(
                (rr_s - compute_row_mean(rr_s, is_nn_interval)[row]) ** 2, require_previous(is_nn_interval)
            )
        ),
        "ectopic_share": compute_row_mean(((label == "V") | (label == "S")).astype(float), all_beats),
    }


def measure_activity(traces: Traces, detections: Detections, margin_s: int) -> Array:
    """Returns [row, second] of Activity, for the traces without `margin_s` at each end."""
    shape = (len(traces.uv), -1, round(ROW_S))

    def split_rows(per_second: Array) -> Array:
        return per_second[:, margin_s:-margin_s].reshape(shape)

    def sample_seconds(per_sample: Array) -> Array:
        """[position in the second, lead, second]: reducing a first axis is much faster than a last."""
        seconds = per_sample.reshape(len(per_sample), -1, FS_HZ)[..., ::_RANGE_STRIDE]
        return np.ascontiguousarray(seconds.transpose(2, 0, 1))

    def compute_recent_median(per_second: Array) -> Array:
        return compute_rolling_median(split_rows(per_second)[..., 0], _QRS_HISTORY_ROWS, 0)[..., None]

    faults = sample_seconds(traces.fault)
    fault, is_gap = split_rows(faults.max(axis=0)), split_rows((faults == Quality.GAP).any(axis=0))
    range_uv = split_rows(np.ptp(sample_seconds(traces.uv), axis=0))
    peak_uv, is_working = split_rows(detections.peak_uv), fault == Quality.READABLE
    is_below_qrs = peak_uv < _MAX_PAUSE_FRACTION * compute_recent_median(detections.lead_level_uv)
    is_below_qrs &= compute_recent_median(detections.lead_weight) > _MIN_CLEAR_LEAD_WEIGHT
    is_low_noise = split_rows(detections.noise_floor_uv) < _MAX_LOW_NOISE_ENVELOPE_UV
    is_off = (range_uv < _MAX_CONSTANT_RANGE_UV) | (~is_working & (fault != Quality.FLAT))
    has_signal, has_working_lead = ~is_gap.all(axis=0), is_working.any(axis=0)
    flags = {
        Activity.BELOW_QRS: (is_working & is_below_qrs).any(axis=0),
        Activity.LOW_AMPLITUDE: has_working_lead & (peak_uv < _MAX_P_WAVE_ENVELOPE_UV).all(axis=0),
        Activity.LOW_NOISE: (is_working & is_low_noise).any(axis=0),
        Activity.FLAT: has_signal & ~has_working_lead,
        Activity.LEAD_OFF: has_signal & is_off.all(axis=0),
        Activity.DRIFT: has_working_lead & (~is_working | (range_uv > WANDER_UV)).all(axis=0),
        Activity.GAP: ~has_signal,
    }
    return np.bitwise_or.reduce([mask * np.uint8(flag) for flag, mask in flags.items()])
