"""Runs the graphs that read whole leads, and returns the probabilities per row."""

from dataclasses import replace

import numpy as np

from isoline.analysis.detection.detector import Detection, detect_deviations
from isoline.analysis.detection.episode_kind import KindModel, compute_ischemic_fraction
from isoline.analysis.detection.lead_combination import LeadCombination
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.forecast import compute_forecast
from isoline.analysis.reference import compute_fixed_reference_uv
from isoline.analysis.results import RecordingMeasurements, Trend
from isoline.common.arrays import apply_sigmoid
from isoline.signal.measurements import Floats


def compute_trend(measured: RecordingMeasurements, bundle: Bundle) -> Trend:
    kind_model = KindModel.from_json(bundle.manifest.calibration["kind"])
    combination = LeadCombination.from_json(bundle.manifest.calibration["leads"])
    detection = detect_deviations(measured, bundle, combination, bundle.manifest.input_gain)
    trend = build_trend(measured, detection, kind_model)
    return replace(trend, forecast_probability=compute_forecast(measured, bundle))


def build_trend(measured: RecordingMeasurements, detection: Detection, kind_model: KindModel) -> Trend:
    """Returns a trend without a forecast."""
    probability = detection.probability
    ischemic_fraction = compute_ischemic_fraction(measured, detection, kind_model)
    return Trend(
        ischemia_probability=probability * ischemic_fraction,
        forecast_probability=np.full_like(probability, np.nan),
        lead_probability=apply_sigmoid(detection.logit) * ischemic_fraction[:, None],
        episode_probability=probability,
        st_reference_uv=detection.st_reference_uv,
        st_deviation_uv=detection.st_deviation_uv,
        largest_deviation_uv=detection.largest_deviation_uv,
        is_long_shift=detection.is_long_shift,
        track=detection.track,
        track_factor=detection.track_factor,
        reference_beat_uv=detection.reference_beat_uv,
    )


def apply_fixed_reference(trend: Trend, st_uv: Floats, time_s: float) -> Trend:
    """Recomputes the deviations from the reference at `time_s`. The probabilities stay as validated."""
    reference_uv = np.stack([compute_fixed_reference_uv(lead_uv, time_s) for lead_uv in st_uv.T], axis=1)
    return replace(trend, st_reference_uv=reference_uv, st_deviation_uv=st_uv - reference_uv)
