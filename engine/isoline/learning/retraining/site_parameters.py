"""Fits the parameters that a few patients can determine: the detector's input gain and the kind model."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import xlogy

from isoline.analysis.detection.detector import detect_deviations
from isoline.analysis.detection.episode_kind import FEATURE_COUNT, KindModel, compute_kind_features
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.trend import compute_trend
from isoline.common.arrays import Array
from isoline.common.intervals import find_true_runs
from isoline.learning.datasets.st_labels import KINDS, NO_EPISODE
from isoline.learning.training.episodes.batches import ISCHEMIC, is_in_episode
from isoline.learning.training.episodes.decisions import KIND_RIDGE
from isoline.review.scoring.cases import ReviewedCase
from isoline.signal.measurements import ROW_S

GAIN_STEP = 2 ** (1 / 3)
MIN_GAIN_EXPONENT, MAX_GAIN_EXPONENT = -3, 6
"""Of GAIN_STEP, so the gain lies between 0.5 and 4."""
_PROBABILITY_LIMITS = (0.002, 0.98)
"""They bound the loss of a row, so that one long, mislabelled span does not decide."""


def replace_calibration(bundle: Bundle, **values: object) -> Bundle:
    """Returns a copy in memory; the manifest file is not changed."""
    calibration = bundle.manifest.calibration | values
    return Bundle(bundle.directory, replace(bundle.manifest, calibration=calibration))


def compute_log_loss(case: ReviewedCase, bundle: Bundle) -> float:
    """Summed over the labelled, readable rows. It is much smoother in the gain than episode F1 is."""
    labels = case.row_labels
    probability = compute_trend(case.measured, bundle).ischemia_probability.clip(*_PROBABILITY_LIMITS)
    return -float(np.nansum(xlogy(labels, probability) + xlogy(1 - labels, 1 - probability)))


def find_best_gain(compute_loss: Callable[[float], float]) -> float:
    """Descends from a gain of 1 in steps of GAIN_STEP, then interpolates. `compute_loss` should be cached."""

    def compute_step_loss(exponent: int) -> float:
        is_allowed = MIN_GAIN_EXPONENT <= exponent <= MAX_GAIN_EXPONENT
        return compute_loss(GAIN_STEP**exponent) if is_allowed else np.inf

    exponent = 0
    while compute_step_loss(exponent + 1) < compute_step_loss(exponent):
        exponent += 1
    while compute_step_loss(exponent - 1) < compute_step_loss(exponent):
        exponent -= 1
    lower, middle, upper = map(compute_step_loss, (exponent - 1, exponent, exponent + 1))
    curvature = lower + upper - 2 * middle
    # The vertex of the parabola through the three losses.
    offset = (lower - upper) / (2 * curvature) if 0 < curvature < np.inf else 0.0
    return round(float(GAIN_STEP ** (exponent + offset)), 2)


def build_row_kinds(case: ReviewedCase) -> NDArray[np.int8]:
    """Per row, an index into KINDS, or NO_EPISODE where it is negative or unlabelled."""
    middle_s = case.analysis.time_s + ROW_S / 2
    kind = np.where(case.row_labels == 1, ISCHEMIC, NO_EPISODE).astype(np.int8)
    for mimic, mimic_time in case.labels.mimics.items():
        kind[mimic_time.contains(middle_s) & (case.row_labels == 0)] = KINDS.index(mimic)
    return kind


def fit_kind_model(bundle: Bundle, cases: Iterable[ReviewedCase]) -> KindModel:
    """Logistic regression on the labelled episodes, with a ridge penalty centred on `bundle`'s model."""
    features, is_ischemic = [np.empty((0, FEATURE_COUNT))], [np.empty(0, bool)]
    for case in cases:
        kind, is_readable = build_row_kinds(case), np.isfinite(case.analysis.trend.episode_probability)
        if len(spans := find_true_runs(is_in_episode(kind) & is_readable)):
            detection = detect_deviations(case.measured, bundle, input_gain=bundle.manifest.input_gain)
            features.append(compute_kind_features(case.measured, detection, spans).values)
            is_ischemic.append(kind[spans[:, 0]] == ISCHEMIC)
    current = KindModel.from_json(bundle.manifest.calibration["kind"])
    prior, values = np.r_[current.weights, current.bias], np.concatenate(features)
    sign = np.where(np.concatenate(is_ischemic), 1, -1)

    def compute_loss(coefficients: Array) -> float:
        margins = sign * (values @ coefficients[:-1] + coefficients[-1])
        return float(np.logaddexp(0, -margins).sum() + KIND_RIDGE / 2 * np.square(coefficients - prior).sum())

    fitted = minimize(compute_loss, prior).x
    return KindModel(fitted[:-1], float(fitted[-1]))
