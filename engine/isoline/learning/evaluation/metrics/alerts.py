"""Scores for forecast alerts. A run of rows over the threshold is one alert, at its first row."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from isoline.clinical import FORECAST_HORIZON_S
from isoline.common.time_constants import DAY_S
from isoline.learning.datasets.st_labels import RowLabels
from isoline.review.scoring.bootstrap import Estimate, Weights, bootstrap_metrics, sum_by_subject
from isoline.review.scoring.episode_scores import divide_counts
from isoline.signal.measurements import ROW_S

SHORT_HORIZON_S = 15 * 60.0


@dataclass(frozen=True)
class AlertCounts:
    onsets: float
    """The number of onsets with a scored row in the 20 minutes before them."""
    warned: float
    lead_s: float
    """Summed over the onsets that were warned of, from the first alert within the horizon."""
    alerts: float
    within_15_min: float
    within_20_min: float
    scored_s: float


def find_alert_rows(forecast: NDArray[np.floating], threshold: float, labels: RowLabels) -> NDArray[np.intp]:
    """A run continues across unscored rows, so that a gap raises no alert. An episode ends it."""
    rows = np.flatnonzero(labels.forecast_scored & np.isfinite(forecast))
    is_above = forecast[rows] >= threshold
    next_onset_s = _get_next_onset_s(rows, labels)
    continues = np.zeros(len(rows), bool)
    continues[1:] = is_above[:-1] & (next_onset_s[1:] == next_onset_s[:-1])
    return rows[is_above & ~continues]


def count_alerts(rows: NDArray[np.intp], labels: RowLabels) -> AlertCounts:
    rows = np.sort(rows)
    to_onset_s = labels.to_onset_s[rows]
    timely = rows[to_onset_s <= FORECAST_HORIZON_S]
    _, first = np.unique(_get_next_onset_s(timely, labels), return_index=True)
    warnable_rows = np.flatnonzero(labels.forecast_scored & labels.forecast)
    return AlertCounts(
        onsets=len(np.unique(_get_next_onset_s(warnable_rows, labels))),
        warned=len(first),
        lead_s=float(labels.to_onset_s[timely[first]].sum()),
        alerts=len(rows),
        within_15_min=int((to_onset_s <= SHORT_HORIZON_S).sum()),
        within_20_min=len(timely),
        scored_s=float(labels.forecast_scored.sum() * ROW_S),
    )


def count_random_alerts(expected_count: float, labels: RowLabels, repeats: int = 50) -> AlertCounts:
    """The mean counts for alerts placed uniformly at random in the record's scored time."""
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(labels.forecast_scored)
    counts = np.diff(np.floor(np.arange(repeats + 1) * expected_count)).astype(int)
    trials = [astuple(count_alerts(rng.choice(rows, count, replace=False), labels)) for count in counts]
    return AlertCounts(*np.mean(trials, axis=0))


def estimate_alert_metrics(counts: Sequence[AlertCounts], subjects: Sequence[str]) -> dict[str, Estimate]:
    table = sum_by_subject([astuple(count) for count in counts], subjects)

    def compute_metrics(weights: Weights) -> dict[str, float]:
        pooled = AlertCounts(*(weights @ table))
        early_count = pooled.within_20_min - pooled.within_15_min
        return {
            "warned": divide_counts(pooled.warned, pooled.onsets),
            "lead_min": divide_counts(pooled.lead_s / 60, pooled.warned),
            "predictivity_15": divide_counts(pooled.within_15_min, pooled.alerts),
            "predictivity_20": divide_counts(pooled.within_20_min, pooled.alerts),
            "censored_predictivity_15": divide_counts(early_count, pooled.alerts - pooled.within_15_min),
            "false_per_day": divide_counts((pooled.alerts - pooled.within_20_min) * DAY_S, pooled.scored_s),
        }

    return bootstrap_metrics(compute_metrics, len(table))


def _get_next_onset_s(rows: NDArray[np.intp], labels: RowLabels) -> NDArray[np.float64]:
    return np.asarray(labels.to_onset_s[rows] + rows * ROW_S, np.float64).round(3)
