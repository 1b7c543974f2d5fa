"""95% intervals by bootstrap over subjects."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from isoline.common.time_constants import DAY_S
from isoline.review.scoring.episode_scores import EpisodeCounts, divide_counts

RESAMPLE_COUNT = 1000
Weights = NDArray[np.float64]
"""How many times each subject is drawn."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def bootstrap_metrics(
    compute_metrics: Callable[[Weights], Mapping[str, float]], subject_count: int
) -> dict[str, Estimate]:
    """The resamples are seeded, so methods scored on the same subjects get the same resamples."""
    values = compute_metrics(np.ones(subject_count))
    rng = np.random.default_rng(0)
    draw_counts = rng.multinomial(subject_count, np.ones(subject_count) / subject_count, RESAMPLE_COUNT)
    draws = [list(compute_metrics(weights).values()) for weights in draw_counts.astype(np.float64)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a figure that is never defined
        low, high = np.nanpercentile(draws, [2.5, 97.5], axis=0)
    return {name: Estimate(value, low[i], high[i]) for i, (name, value) in enumerate(values.items())}


def get_finite_values(metrics: Mapping[str, object]) -> dict[str, float]:
    """The finite point values of the estimates in `metrics`, without their intervals."""
    estimates = {name: item for name, item in metrics.items() if isinstance(item, Estimate)}
    return {name: round(float(item.value), 4) for name, item in estimates.items() if np.isfinite(item.value)}


def sum_by_subject(values: Sequence[Sequence[float]], subjects: Sequence[str]) -> NDArray[np.float64]:
    """Per-record rows of numbers as one row per subject, in sorted order."""
    names, index = np.unique(subjects, return_inverse=True)
    sums = np.zeros((len(names), len(values[0])))
    np.add.at(sums, index, values)
    return sums


def compute_weighted_mean(values: NDArray[np.float64], weights: Weights) -> float:
    """Subjects whose value is NaN are excluded."""
    is_finite = np.isfinite(values)
    return divide_counts(float(values[is_finite] @ weights[is_finite]), float(weights[is_finite].sum()))


def estimate_episode_metrics(
    counts: Sequence[EpisodeCounts], analysable_s: Sequence[float], subjects: Sequence[str]
) -> dict[str, Estimate]:
    """The arguments have one entry per record."""
    table = sum_by_subject([(*astuple(c), s) for c, s in zip(counts, analysable_s, strict=True)], subjects)
    by_subject = [EpisodeCounts(*row[:-1]) for row in table]
    sensitivities = np.array([subject_counts.sensitivity for subject_counts in by_subject])
    predictivities = np.array([subject_counts.predictivity for subject_counts in by_subject])

    def compute_metrics(weights: Weights) -> dict[str, float]:
        *sums, pooled_analysable_s = (weights @ table).tolist()
        pooled = EpisodeCounts(*sums)
        return {
            "sensitivity": pooled.sensitivity,
            "predictivity": pooled.predictivity,
            "f1": pooled.f1,
            "duration_sensitivity": pooled.duration_sensitivity,
            "duration_predictivity": pooled.duration_predictivity,
            "subject_sensitivity": compute_weighted_mean(sensitivities, weights),
            "subject_predictivity": compute_weighted_mean(predictivities, weights),
            "false_per_day": divide_counts(pooled.false_detected * DAY_S, pooled_analysable_s),
        }

    return bootstrap_metrics(compute_metrics, len(table))
