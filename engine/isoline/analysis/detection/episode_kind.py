"""Whether an episode is ischemic or rate-related.

The model is linear: the kind is nearly constant within a patient, so a larger one memorizes the patients.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.detector import Detection
from isoline.analysis.detection.lead_minutes import Track
from isoline.analysis.episodes import UPSLOPING_UV_PER_S, RowSpans, find_episode_rows, find_extremum
from isoline.analysis.results import RecordingMeasurements
from isoline.common.arrays import Array, apply_sigmoid
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.signal.measurements import BEAT_TIME_S, Floats, Rows

FEATURE_COUNT = 12
CANDIDATE_THRESHOLD = 0.1
MIN_ISCHEMIC_FRACTION, MAX_ISCHEMIC_FRACTION = 0.25, 0.98
"""In new patients, about a quarter of the episodes that look rate-related are ischemic."""
_POOLED_FRACTION = 0.5
"""The weight of the recording's mean features in each episode's."""
_MAX_FIBRILLATION_PROBABILITY = 0.5
_MARGIN_ROWS, _NEARBY_ROWS = 12, 360
# Of the experts' rate-related episodes, 98% have a rise above 10/min, and under 6.5 uV per beat of it.
_MIN_RATE_RISE_BPM = 7.0
_MAX_ST_RATE_SLOPE_UV = 10.0
# Of their ischemic episodes, 98% have a rise under 40/min, and 95% over 2.3 uV per beat of it.
_LARGE_RATE_RISE_BPM = 45.0
_SHALLOW_ST_RATE_SLOPE_UV = 2.3


@dataclass(frozen=True)
class KindFeatures:
    values: Array
    """[episode, feature]."""
    rate_plausibility: Array
    """[episode], 0 to 1: near 0 where the rise in rate is too small to explain the deviation."""
    is_typical_rate_response: NDArray[np.bool_]
    """[episode]: a shallow, upsloping depression during a large rise in rate."""


@dataclass(frozen=True)
class KindModel:
    weights: Array
    bias: float

    def predict(self, features: KindFeatures) -> Array:
        """The probability that each episode is ischemic."""
        rate_related = apply_sigmoid(-features.values @ self.weights - self.bias) * features.rate_plausibility
        rate_related[features.is_typical_rate_response] = 1
        return np.clip(1 - rate_related, MIN_ISCHEMIC_FRACTION, MAX_ISCHEMIC_FRACTION)

    def to_json(self) -> dict[str, Any]:
        return {"weights": self.weights.round(5).tolist(), "bias": round(self.bias, 5)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "KindModel":
        return cls(np.array(stored["weights"]), stored["bias"])


def find_candidate_rows(detection: Detection) -> RowSpans:
    return find_episode_rows(
        detection.probability, detection.largest_deviation_uv, CANDIDATE_THRESHOLD, detection.has_long_shift
    )


def compute_ischemic_fraction(
    measured: RecordingMeasurements, detection: Detection, model: KindModel
) -> Floats:
    """[row]: the probability that an episode at this row is ischemic, from the nearest candidate."""
    probability, spans = detection.probability, find_candidate_rows(detection)
    if not len(spans):
        return np.full(len(probability), 0.5, np.float32)
    confidence = np.array([np.nanmax(probability[first:stop]) for first, stop in spans]) ** 2
    fraction = model.predict(compute_kind_features(measured, detection, spans, confidence))
    nearest = np.searchsorted((spans[:-1, 1] + spans[1:, 0]) / 2, np.arange(len(probability)), side="right")
    return fraction[nearest].astype(np.float32)


def compute_kind_features(
    measured: RecordingMeasurements, detection: Detection, spans: RowSpans, confidence: Array | float = 1.0
) -> KindFeatures:
    """Each of `spans` must hold a row with a deviation. `confidence` weights them in the recording's mean."""
    series: dict[int, _TrackSeries] = {}
    described = []
    for first, stop in spans:
        row, lead = find_extremum(detection.st_deviation_uv[first:stop])
        if (number := detection.track[first + row, lead]) not in series:
            series[number] = _TrackSeries(measured, detection, number)
        described.append(series[number].describe_span(first, stop))
    values, plausibility, is_typical = (np.array(column) for column in zip(*described, strict=True))
    # An episode that the rate cannot explain says little about those that it can.
    pooled = np.average(values, axis=0, weights=confidence * (plausibility + 0.01))
    values = (1 - _POOLED_FRACTION) * values + _POOLED_FRACTION * pooled
    rhythm = np.tile(_describe_rhythm(measured.rows), (len(values), 1))
    return KindFeatures(np.c_[values, rhythm], plausibility, is_typical)


def _describe_rhythm(rows: Rows) -> Array:
    """Heart rate variability and ectopy, standardized. Coronary disease lowers one and raises the other.

    Both are 0, the typical value, unless most of the recording is free of atrial fibrillation.
    """
    variability_ms = rows.corrected_sdnn_ms
    is_measured = np.isfinite(variability_ms)
    is_sinus = is_measured & ~(rows.atrial_fibrillation_probability >= _MAX_FIBRILLATION_PROBABILITY)
    if 2 * is_sinus.sum() <= is_measured.sum():
        return np.zeros(2)
    variability = (np.log(np.median(variability_ms[is_sinus]) + 3) - 3.4) / 0.4
    ectopy = (np.log(rows.ectopic_share[is_sinus].mean() + 0.002) + 4.9) / 1.0
    return np.clip([variability, ectopy], -2.5, 2.5)


class _TrackSeries:
    """One track's rows. Rate-related change follows each fluctuation of the rate; ischemia lags."""

    def __init__(self, measured: RecordingMeasurements, detection: Detection, number: int) -> None:
        is_member = (detection.track == number) & np.isfinite(detection.st_deviation_uv)
        self.detection, rows = detection, measured.rows
        self.row, self.lead, self.factor = row, lead, factor = Track.from_mask(
            is_member, detection.track_factor
        )
        self.deviation_uv = detection.st_deviation_uv[row, lead] * factor
        self.st_slope_uv_per_s = rows.st_slope_uv_per_s[row, lead] * factor
        self.reference_bpm = detection.reference_rate_bpm[row, lead]
        rate_bpm = rows.heart_rate_bpm[row]
        self.rate_bpm = np.where(np.isnan(rate_bpm), self.reference_bpm, rate_bpm)
        self.t_uv = _sample_t_wave_uv(measured.windows.mean_beat_uv, row, lead, self.rate_bpm) * factor
        self.rate_ripple, self.st_ripple, t_ripple = (
            _smooth(series, 2) - _smooth(series, 13)
            for series in (self.rate_bpm, rows.st_uv[row, lead] * factor, self.t_uv)
        )
        self.t_coupling = abs(_correlate(self.rate_ripple, t_ripple))
        self.peak_rate_bpm = float(np.quantile(self.rate_bpm, 0.99))

    def describe_span(self, first_row: int, stop_row: int) -> tuple[list[float], float, bool]:
        """Returns the features, each roughly standardized, and the other two fields of `KindFeatures`."""
        first, stop = np.searchsorted(self.row, [first_row, stop_row])
        span, around, nearby = (
            slice(max(first - margin, 0), stop + margin) for margin in (0, _MARGIN_ROWS, _NEARBY_ROWS)
        )
        weight = self.deviation_uv[span] ** 2 + 1e-3
        reference_t_uv = self.factor[span] * _sample_t_wave_uv(
            self.detection.reference_beat_uv,
            self.row[span] // ROWS_PER_MINUTE,
            self.lead[span],
            self.reference_bpm[span],
        )
        deviation_uv, rate_bpm, reference_bpm, t_uv, resting_t_uv = np.average(
            [
                self.deviation_uv[span],
                self.rate_bpm[span],
                self.reference_bpm[span],
                self.t_uv[span],
                reference_t_uv,
            ],
            axis=1,
            weights=weight,
        )
        sign, size_uv, rise_bpm = (
            np.sign(deviation_uv),
            max(abs(deviation_uv), 20.0),
            rate_bpm - reference_bpm,
        )
        slope_uv = size_uv / (max(rise_bpm, 0) + 8)
        rise, change = (
            _smooth(self.rate_bpm[around], 3) - reference_bpm,
            _smooth(self.deviation_uv[around], 3),
        )
        # The signed area of the loop that ST traces against the rate.
        lag = (
            sign
            * (np.diff(rise) @ change[1:] - np.diff(change) @ rise[1:])
            / (size_uv * (abs(rise_bpm) + 10))
        )
        features = [
            (self.t_coupling - 0.45) / 0.24,
            (np.log(np.abs(self.rate_ripple[around]).mean() + 0.1) - 1.05) / 0.55,
            (np.clip(sign * (t_uv - resting_t_uv) / size_uv, -1, 3) - 1.5),
            np.arcsinh(3 * lag) / 1.5,
            (rate_bpm - 92) / 19,
            (np.log(abs(resting_t_uv) + 100) - 5.5) / 0.5,
            (self.peak_rate_bpm - 108) / 19,
            (np.log(slope_uv) - 1.6) / 0.65,
            (np.log(self.st_ripple[around].std() / size_uv + 0.01) + 1.5) / 0.45,
            sign * _correlate(self.rate_ripple[nearby], self.st_ripple[nearby]) / 0.24 - 1,
        ]
        margins = np.array([(rise_bpm - _MIN_RATE_RISE_BPM) / 1.5, _MAX_ST_RATE_SLOPE_UV - slope_uv])
        is_step = self.detection.is_long_shift[self.row[span], self.lead[span]].mean() > 0.5
        is_typical = (
            sign < 0
            and rise_bpm >= _LARGE_RATE_RISE_BPM
            and slope_uv <= _SHALLOW_ST_RATE_SLOPE_UV
            and np.average(self.st_slope_uv_per_s[span], weights=weight) >= UPSLOPING_UV_PER_S
        )
        plausibility = 0.0 if is_step else float(apply_sigmoid(margins).prod())
        return np.clip(features, -3, 3).tolist(), plausibility, bool(is_typical)


def _sample_t_wave_uv(
    beats_uv: Array, index: NDArray[np.intp], lead: NDArray[np.intp], rate_bpm: Array
) -> Array:
    """The mean of 50 ms at the usual time of the T peak, in the beats at `index`."""
    time_s = 0.04 + 0.22 * np.sqrt(60 / np.clip(rate_bpm, 30, 240))
    position = np.interp(time_s, BEAT_TIME_S, np.arange(len(BEAT_TIME_S)))
    samples = beats_uv[
        index[:, None], lead[:, None], position.astype(int)[:, None] + np.arange(-2, 4)
    ].astype(np.float32)
    return np.asarray(samples[:, :-1].mean(axis=1) + position % 1 * (samples[:, -1] - samples[:, 0]) / 5)


def _smooth(values: Array, width: int) -> Array:
    padded = np.pad(values, (width // 2, (width - 1) // 2), mode="edge")
    return np.convolve(padded, np.full(width, 1 / width), "valid")


def _correlate(*series: Array) -> float:
    """Outliers are clipped first, so that a step or an artefact does not hide the coupling."""
    first, second = (
        values.clip(-limit, limit) for values in series for limit in [4 * np.median(np.abs(values))]
    )
    return float((first * second).mean() / np.sqrt((first**2).mean() * (second**2).mean() + 1e-3))
