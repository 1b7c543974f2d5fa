"""Fits that turn held-out logits into probabilities and thresholds."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve


def fit_logistic(
    features: np.ndarray, positive: NDArray[np.bool_], weight: np.ndarray | None = None, ridge: float = 1e-3
) -> tuple[np.ndarray, float]:
    """Returns (coefficients, intercept). With a single class, only the intercept is fitted."""
    if positive.all() or not positive.any():
        return np.zeros(features.shape[1]), float(np.log((positive.sum() + 1) / ((~positive).sum() + 1)))
    fitted = LogisticRegression(C=1 / ridge, solver="newton-cholesky")
    fitted.fit(features.astype(np.float64), positive, weight)
    return fitted.coef_[0], float(fitted.intercept_[0])


def fit_platt_scaling(
    logits: np.ndarray, positive: NDArray[np.bool_], weight: np.ndarray | None = None
) -> tuple[float, float]:
    """Returns (slope, intercept)."""
    slope, intercept = fit_logistic(logits[:, None], positive, weight)
    return float(slope[0]), intercept


def find_best_f1_threshold(probability: np.ndarray, positive: NDArray[np.bool_]) -> float:
    if not positive.any():
        return 0.5
    precision, recall, thresholds = precision_recall_curve(positive, probability)
    return float(thresholds[np.argmax((precision * recall / (precision + recall + 1e-9))[:-1])])
