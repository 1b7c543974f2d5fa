"""Episodes on the Long-Term ST records, beside the baselines."""

from collections.abc import Callable, Sequence

import numpy as np

from isoline.analysis.results import EpisodeKind
from isoline.clinical import HOLTER_RULE_UV
from isoline.common.intervals import get_episode_times, merge_spans
from isoline.learning.datasets.ltstdb import Record
from isoline.learning.evaluation.baselines import detectors
from isoline.learning.evaluation.baselines.detectors import Detection
from isoline.learning.evaluation.plots import plot_discrimination
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import ScoredRecord, Study, collect_row_scores, measure_analysable_s
from isoline.learning.evaluation.tables import Cell, format_cell, format_metric_table, format_table
from isoline.review.scoring.bootstrap import (
    bootstrap_metrics,
    estimate_episode_metrics,
    get_finite_values,
    sum_by_subject,
)
from isoline.review.scoring.episode_scores import EpisodeCounts, divide_counts
from isoline.review.scoring.ranking import RankingScorer

EPISODE_COLUMNS = {
    "sensitivity": ("Sensitivity", 2),
    "predictivity": ("Predictivity", 2),
    "f1": ("F1", 3),
    "false_per_day": ("False per analysable day", 1),
}
RANKING_COLUMNS = {
    "auroc": ("AUROC", 3),
    "auprc": ("AUPRC", 3),
    "sensitivity_at_90": ("Sensitivity at 90% specificity", 3),
    "calibration_error": ("Calibration error", 3),
}
_AVERAGE_COLUMNS = {
    "duration_sensitivity": ("Duration sensitivity", 2),
    "duration_predictivity": ("Duration predictivity", 2),
    "subject_sensitivity": ("Sensitivity, mean of subjects", 2),
    "subject_predictivity": ("Predictivity, mean of subjects", 2),
}
_AGE_LIMIT_YEARS = 65
_SUBGROUPS: dict[str, Callable[[Record], bool]] = {
    f"Under {_AGE_LIMIT_YEARS}": lambda record: (record.age_years or np.nan) < _AGE_LIMIT_YEARS,
    f"{_AGE_LIMIT_YEARS} and over": lambda record: (record.age_years or np.nan) >= _AGE_LIMIT_YEARS,
    "Women": lambda record: record.sex == "female",
    "Men": lambda record: record.sex == "male",
}


def evaluate_section(study: Study) -> Section:
    records = study.long_records
    methods = {
        "Isoline": _get_model_detections(records),
        **detectors.detect_with_baselines(records, study.work_directory),
    }
    metrics = {name: _compute_metrics(records, detections) for name, detections in methods.items()}
    metrics[detectors.RULE]["calibration_error"] = None
    cases = {
        name: collect_row_scores(records, [item.score for item in detection])
        for name, detection in methods.items()
    }
    total = sum((item.counts for item in records), EpisodeCounts())
    readable_s = sum(measure_analysable_s(item.rows.quality, item.labels) for item in records)
    blocks = [
        f"Long-Term ST Database: {len(set(study.subjects))} subjects, {total.scored_s / 3600:.0f} scored "
        f"hours ({readable_s / total.scored_s:.1%} of them analysable) and {total.reference} ischemic "
        f"episodes. {_describe_data(records)} Five-fold cross-validation by subject, counts pooled. These "
        "folds were used throughout development, so the figures are development figures.",
        "Scoring follows ANSI/AAMI EC57. Leads are merged. The first 5 minutes, gaps and spans that the "
        "experts could not read are not scored, and an episode counts if half of it is. A reference "
        "episode is found if detections cover half of it or its extremum; a detection is right by the same "
        "rule reversed. A mimic called ischemic is a false detection, and time that a method cannot "
        "read counts as negative.",
        format_metric_table("Episodes", EPISODE_COLUMNS, metrics),
        format_metric_table("Episodes", _AVERAGE_COLUMNS, metrics),
        format_metric_table("10 s rows", RANKING_COLUMNS, metrics),
        plot_discrimination(cases, study.image_directory / "evaluation-episodes.png"),
        detectors.describe_baselines(),
        "### Either kind",
        "Here ischemic and rate-related episodes count together, against all listed episodes but axis "
        "shifts. The second row takes sensitivity over episodes of 100 µV or more by the experts, and "
        "predictivity over those of 100 µV or more by Isoline.",
        _format_either_kind_table(records),
        "### By age, sex and fold",
        _format_subgroup_table(records),
        "### What each reference episode was called",
        _format_kind_table(records),
        _describe_groups(records),
    ]
    return Section(blocks, *_summarize_for_manifest(metrics["Isoline"], len(set(study.subjects))))


def _summarize_for_manifest(metrics: dict[str, Cell], subject_count: int) -> tuple[str, dict[str, float]]:
    values = get_finite_values(metrics)
    sentence = (
        f"Cross-validated on {subject_count} patients' Holter records, during development: it found "
        f"{values['sensitivity']:.0%} of the experts' ischemic episodes, and "
        f"{values.get('predictivity', 0):.0%} of its own were right ({values['false_per_day']:.1f} false a "
        "day). It has not been tested in clinical use."
    )
    return sentence, values


def _get_model_detections(records: Sequence[ScoredRecord]) -> list[Detection]:
    return [Detection(item.probability, item.episodes) for item in records]


def _compute_metrics(records: Sequence[ScoredRecord], detections: Sequence[Detection]) -> dict[str, Cell]:
    counts = [
        item.labels.scorer.score(detection.episodes)
        for item, detection in zip(records, detections, strict=True)
    ]
    readable_s = [measure_analysable_s(item.rows.quality, item.labels) for item in records]
    subjects = [item.record.subject for item in records]
    return {
        "subjects": len(set(subjects)),
        "episodes": int(sum(item.reference for item in counts)),
        **estimate_episode_metrics(counts, readable_s, subjects),
        **RankingScorer(
            collect_row_scores(records, [detection.score for detection in detections])
        ).estimate_metrics(),
    }


def _describe_data(records: Sequence[ScoredRecord]) -> str:
    leads = [item.record.open().leads for item in records]
    if max(len(record_leads) for record_leads in leads) > 1:
        return "The records have all their leads."
    return (
        f"This copy holds one lead at {leads[0][0].fs_hz:g} Hz, with gaps, so its scores are not comparable "
        "with published ones."
    )


def _format_either_kind_table(records: Sequence[ScoredRecord]) -> str:
    readable_s = [measure_analysable_s(item.rows.quality, item.labels) for item in records]
    rows = {
        name: estimate_episode_metrics(
            [item.labels.score_either_kind(item.analysis.episodes, min_peak_uv) for item in records],
            readable_s,
            [item.record.subject for item in records],
        )
        for name, min_peak_uv in (("Any size", 0.0), ("100 µV or more", HOLTER_RULE_UV))
    }
    return format_metric_table("Episodes", EPISODE_COLUMNS, rows)


def _describe_groups(records: Sequence[ScoredRecord]) -> str:
    """Simulates a reviewer who decides the deepest episode of each group."""
    counts = np.zeros((len(records), 4))
    for item, record_counts in zip(records, counts, strict=True):
        episodes, scorer = item.analysis.episodes, item.labels.scorer
        times = get_episode_times(episodes)
        is_ischemic = scorer.match(times, scorer.reference)
        is_real = is_ischemic | scorer.match(times, merge_spans(get_episode_times(item.labels.episodes)))
        decisions: dict[int | None, bool] = {}
        for index in sorted(np.flatnonzero(is_real), key=lambda index: -abs(episodes[index].peak_uv)):
            episode, expected = episodes[index], is_ischemic[index]
            if episode.group in decisions:
                own = episode.kind == EpisodeKind.ISCHEMIC
                record_counts[:3] += (1, decisions[episode.group] == expected, own == expected)
            decisions.setdefault(episode.group, expected)
        record_counts[3] = len(decisions)
    totals = sum_by_subject(counts.tolist(), [item.record.subject for item in records])
    accuracy = bootstrap_metrics(
        lambda weights: {"accuracy": divide_counts(*(weights @ totals[:, [1, 0]]))},
        len(totals),
    )["accuracy"]
    other_count, right_count, model_count, group_count = totals.sum(axis=0)
    return (
        f"The listed episodes that match one of the experts' fall into {group_count:.0f} groups. Given the "
        f"experts' kind for the deepest episode of each group, the same kind is right for {right_count:.0f} "
        f"of the other {other_count:.0f}, a fraction of {format_cell(accuracy, 2)}. The model alone has "
        f"{model_count:.0f} of them right."
    )


def _format_subgroup_table(records: Sequence[ScoredRecord]) -> str:
    groups = {
        name: [item for item in records if is_member(item.record)] for name, is_member in _SUBGROUPS.items()
    }
    for item in sorted(records, key=lambda item: item.record.fold):
        groups.setdefault(f"Fold {item.record.fold}", []).append(item)
    columns = {
        "subjects": ("Subjects", 0),
        "episodes": ("Episodes", 0),
        **EPISODE_COLUMNS,
        "auroc": ("AUROC", 3),
    }
    return format_metric_table(
        "Isoline",
        columns,
        {
            name: _compute_metrics(group, _get_model_detections(group))
            for name, group in groups.items()
            if group
        },
    )


def _format_kind_table(records: Sequence[ScoredRecord]) -> str:
    rows = []
    for name, kind in (("Ischemic", EpisodeKind.ISCHEMIC), ("Rate-related", EpisodeKind.RATE_RELATED)):
        counts = np.zeros(3, int)
        for item in records:
            scorer = item.labels.scorer
            reference = get_episode_times(episode for episode in item.labels.episodes if episode.kind == kind)
            reference = reference[scorer.is_scored(reference)]
            matches = [scorer.match(reference, detection) for detection in (item.episodes, item.mimics)]
            counts += np.bincount(np.select(matches, [0, 1], 2), minlength=3)
        rows.append([name, *counts.tolist()])
    return format_table(["Experts' label", "Called ischemic", "Called a mimic", "Not listed"], rows)
