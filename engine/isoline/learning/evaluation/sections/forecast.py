"""The 20-minute forecast and its alerts, compared with baselines, two of which read only the gaps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isoline.learning.datasets.st_labels import RowLabels
from isoline.learning.evaluation.baselines import detectors
from isoline.learning.evaluation.metrics.alerts import (
    count_alerts,
    count_random_alerts,
    estimate_alert_metrics,
    find_alert_rows,
)
from isoline.learning.evaluation.plots import plot_discrimination
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.sections.episodes import RANKING_COLUMNS
from isoline.learning.evaluation.study import ScoredRecord, Study, collect_row_scores
from isoline.learning.evaluation.tables import Cell, format_metric_table
from isoline.review.scoring.bootstrap import Estimate, get_finite_values
from isoline.review.scoring.ranking import SPECIFICITY, LabelledScores, RankingScorer

LAST_MINUTES_S = 5 * 60.0
_BURDEN = "ST deviation in the past 3 h"
_SINCE_GAP = "Time since the last gap"
_UNTIL_GAP = "Time to the next gap"
_RANDOM_WITHIN = "Random within each record"
AlertMetrics = dict[str, dict[str, Estimate]]
_CONTROL_COLUMNS = {
    "within_subjects": ("AUROC within subjects", 3),
    "early": ("AUROC without the last 5 min", 3),
}
_ALERT_COLUMNS = {
    "warned": ("Episodes warned", 2),
    "lead_min": ("Lead time, min", 1),
    "predictivity_15": ("Onset within 15 min", 2),
    "predictivity_20": ("Onset within 20 min", 2),
    "censored_predictivity_15": ("Paper's PPV at 15 min", 2),
    "false_per_day": ("False per day", 1),
}


def evaluate_section(study: Study) -> Section:
    records = study.long_records
    methods: dict[str, Sequence[NDArray[np.floating]]] = {
        "Isoline": [item.forecast for item in records],
        "Boosted trees": detectors.create_cache(records, study.work_directory).load_or_compute(
            "forecast, boosted trees", lambda: detectors.forecast_with_trees(records)
        ),
        _BURDEN: detectors.forecast_from_burden(records),
        _SINCE_GAP: [_compute_gap_proximity(item.labels.scored) for item in records],
        _UNTIL_GAP: [_compute_gap_proximity(item.labels.scored[::-1])[::-1] for item in records],
    }
    metrics = {name: _compute_metrics(records, scores) for name, scores in methods.items()}
    for name in (_BURDEN, _SINCE_GAP, _UNTIL_GAP):
        metrics[name]["calibration_error"] = None
    cases = {name: collect_forecast_scores(records, scores) for name, scores in methods.items()}
    thresholds = _fit_alert_thresholds(records)
    alerts = _compute_alert_metrics(records, thresholds)
    blocks = [
        "The same records and folds. A row is scored outside ischemic episodes and the 5 minutes after "
        "them, and is positive if an ischemic onset follows within 20 minutes "
        f"({cases['Isoline'].positive.mean():.1%} are). Gaps cluster around episodes in this data, so two "
        "baselines read nothing but the gaps. The AUROC within subjects shows whether a method knows when, "
        "and not only who.",
        format_metric_table("Forecast", RANKING_COLUMNS, metrics),
        format_metric_table("Forecast", _CONTROL_COLUMNS, metrics),
        plot_discrimination(cases, study.image_directory / "evaluation-forecast.png"),
        "### Alerts",
        f"An alert is the first row of a run over the threshold, which is set for {SPECIFICITY:.0%} "
        "specificity on the other folds. Lead time runs from the first alert within the 20 minutes to the "
        "onset. The paper's PPV drops alerts that come less than 15 minutes ahead; at 20 minutes it is "
        "zero by definition for a 20-minute forecast. Random alerts are equal in number, spread over all "
        "records or within each.",
        format_metric_table("Alerts", _ALERT_COLUMNS, alerts),
        f"Alerts {'clearly beat' if _is_better_than_chance(alerts) else 'do not clearly beat'} random ones. "
        "That takes an interval for onsets within 20 minutes that lies wholly above that of random alerts "
        "within each record.",
    ]
    return Section(blocks, *_summarize_for_manifest(metrics["Isoline"], alerts, thresholds))


def collect_forecast_scores(
    records: Sequence[ScoredRecord], scores: Sequence[NDArray[np.floating]], lead_s: float = 0
) -> LabelledScores:
    def get_scored_mask(labels: RowLabels) -> NDArray[np.bool_]:
        return labels.forecast_scored & (labels.to_onset_s > lead_s)

    return collect_row_scores(records, scores, lambda labels: labels.forecast, get_scored_mask)


def _compute_metrics(
    records: Sequence[ScoredRecord], scores: Sequence[NDArray[np.floating]]
) -> dict[str, Cell]:
    ranking = RankingScorer(collect_forecast_scores(records, scores))
    return {
        **ranking.estimate_metrics(),
        "within_subjects": ranking.estimate_within_subject_auroc(),
        "early": RankingScorer(collect_forecast_scores(records, scores, LAST_MINUTES_S)).estimate_metrics()[
            "auroc"
        ],
    }


def _compute_gap_proximity(scored: NDArray[np.bool_]) -> NDArray[np.float64]:
    row = np.arange(len(scored))
    return 1 / (1 + row - np.maximum.accumulate(np.where(scored, 0, row)))


def _fit_alert_thresholds(records: Sequence[ScoredRecord]) -> dict[int, float]:
    thresholds = {}
    for fold in {item.record.fold for item in records}:
        others = [item for item in records if item.record.fold != fold]
        cases = collect_forecast_scores(others, [item.forecast for item in others])
        thresholds[fold] = float(np.quantile(cases.score[~cases.positive], SPECIFICITY))
    return thresholds


def _compute_alert_metrics(records: Sequence[ScoredRecord], thresholds: dict[int, float]) -> AlertMetrics:
    model_counts = [
        count_alerts(find_alert_rows(item.forecast, thresholds[item.record.fold], item.labels), item.labels)
        for item in records
    ]
    rate_per_s = sum(counts.alerts for counts in model_counts) / sum(
        counts.scored_s for counts in model_counts
    )
    paired = list(zip(model_counts, records, strict=True))
    methods = {
        "Isoline": model_counts,
        "Random": [count_random_alerts(rate_per_s * counts.scored_s, item.labels) for counts, item in paired],
        _RANDOM_WITHIN: [count_random_alerts(counts.alerts, item.labels) for counts, item in paired],
    }
    subjects = [item.record.subject for item in records]
    return {name: estimate_alert_metrics(counts, subjects) for name, counts in methods.items()}


def _is_better_than_chance(alerts: AlertMetrics) -> bool:
    return bool(alerts["Isoline"]["predictivity_20"].low > alerts[_RANDOM_WITHIN]["predictivity_20"].high)


def _summarize_for_manifest(
    metrics: dict[str, Cell], alerts: AlertMetrics, thresholds: dict[int, float]
) -> tuple[str, dict[str, float], dict[str, float | None]]:
    values, is_useful = get_finite_values(metrics), _is_better_than_chance(alerts)
    predictivity, random_predictivity = (
        alerts[name]["predictivity_20"].value for name in ("Isoline", _RANDOM_WITHIN)
    )
    sentence = (
        f"{'Experimental' if is_useful else 'Weak, do not act on it'}: AUROC {values['auroc']:.2f}, and "
        f"{values['within_subjects']:.2f} within a patient (chance is 0.5). In cross-validation "
        f"{predictivity:.0%} of its alerts were followed by an episode within 20 minutes, against "
        f"{random_predictivity:.0%} of randomly timed ones."
    )
    threshold = round(float(np.median(list(thresholds.values()))), 3)
    return sentence, values, {"forecast_alert": threshold if is_useful else None}
