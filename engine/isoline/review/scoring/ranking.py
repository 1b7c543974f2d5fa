"""How well scores separate two classes, and how well probabilities are calibrated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from isoline.review.scoring.bootstrap import (
    Estimate,
    Weights,
    bootstrap_metrics,
    compute_weighted_mean,
)
from isoline.review.scoring.episode_scores import divide_counts

CALIBRATION_BINS = 10
SPECIFICITY = 0.9
# Scores are binned per subject into this many quantiles, so that a resample costs one small product.
_SCORE_LEVELS = 2048


@dataclass(frozen=True)
class LabelledScores:
    """One entry per row or record."""

    score: NDArray[np.floating]
    positive: NDArray[np.bool_]
    subject: NDArray[np.generic]

    def select(self, mask: NDArray[np.bool_]) -> "LabelledScores":
        return LabelledScores(self.score[mask], self.positive[mask], self.subject[mask])


class RankingScorer:
    def __init__(self, cases: LabelledScores) -> None:
        names, self._subject = np.unique(cases.subject, return_inverse=True)
        self.subject_count = len(names)
        self._cases = cases
        levels = np.unique(cases.score)
        if len(levels) > _SCORE_LEVELS:
            levels = np.unique(np.quantile(cases.score, np.arange(_SCORE_LEVELS) / _SCORE_LEVELS))
        descending_rank = len(levels) - np.searchsorted(levels, cases.score, side="right")
        self._positives = self._build_histogram(cases.positive, descending_rank, len(levels))
        self._negatives = self._build_histogram(~cases.positive, descending_rank, len(levels))
        self._residuals = self._build_histogram(
            cases.score - cases.positive, _get_calibration_bin(cases.score), CALIBRATION_BINS
        )

    def _build_histogram(
        self, values: NDArray[np.generic], bins: NDArray[np.intp], bin_count: int
    ) -> sparse.csr_array:
        return sparse.csr_array(
            (values.astype(float), (bins, self._subject)), (bin_count, self.subject_count)
        )

    def compute_curve(
        self, weights: Weights | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Cumulative true and false positive counts as the threshold decreases, starting from zero."""
        weights = np.ones(self.subject_count) if weights is None else weights
        return np.r_[0, np.cumsum(self._positives @ weights)], np.r_[0, np.cumsum(self._negatives @ weights)]

    def compute_auroc(self, weights: Weights | None = None) -> float:
        true_positives, false_positives = self.compute_curve(weights)
        return divide_counts(
            float(np.trapezoid(true_positives, false_positives)), true_positives[-1] * false_positives[-1]
        )

    def compute_metrics(self, weights: Weights) -> dict[str, float]:
        true_positives, false_positives = self.compute_curve(weights)
        precision = true_positives[1:] / np.maximum(true_positives + false_positives, 1)[1:]
        return {
            "auroc": divide_counts(
                float(np.trapezoid(true_positives, false_positives)), true_positives[-1] * false_positives[-1]
            ),
            "auprc": divide_counts(float(np.diff(true_positives) @ precision), true_positives[-1]),
            "sensitivity_at_90": divide_counts(
                true_positives[false_positives <= (1 - SPECIFICITY) * false_positives[-1] + 1e-9][-1],
                true_positives[-1],
            ),
            "calibration_error": divide_counts(
                float(np.abs(self._residuals @ weights).sum()), true_positives[-1] + false_positives[-1]
            ),
        }

    def estimate_metrics(self) -> dict[str, Estimate]:
        return bootstrap_metrics(self.compute_metrics, self.subject_count)

    def estimate_within_subject_auroc(self) -> Estimate:
        """The mean of the subjects' AUROCs, to which differences between subjects do not contribute."""
        aurocs = np.array([self.compute_auroc(one_hot) for one_hot in np.eye(self.subject_count)])
        return bootstrap_metrics(
            lambda weights: {"": compute_weighted_mean(aurocs, weights)}, self.subject_count
        )[""]

    def estimate_at_threshold(self, threshold: float) -> dict[str, Estimate]:
        predicted, positive = self._cases.score >= threshold, self._cases.positive
        table = self._build_histogram(np.ones(len(predicted)), 2 * positive.astype(np.intp) + predicted, 4)

        def compute_metrics(weights: Weights) -> dict[str, float]:
            true_negatives, false_positives, false_negatives, true_positives = table @ weights
            return {
                "sensitivity": divide_counts(true_positives, true_positives + false_negatives),
                "specificity": divide_counts(true_negatives, true_negatives + false_positives),
                "f1": divide_counts(
                    2 * true_positives, 2 * true_positives + false_negatives + false_positives
                ),
            }

        return bootstrap_metrics(compute_metrics, self.subject_count)


def compute_reliability_curve(
    cases: LabelledScores, min_count: int = 20
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean probability and the observed frequency in each bin with at least `min_count` cases."""
    bins = _get_calibration_bin(cases.score)
    count = np.bincount(bins)
    is_populated = count >= min_count
    return np.bincount(bins, cases.score)[is_populated] / count[is_populated], np.bincount(
        bins, cases.positive
    )[is_populated] / count[is_populated]


def _get_calibration_bin(probability: NDArray[np.floating]) -> NDArray[np.intp]:
    return np.clip(probability * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
