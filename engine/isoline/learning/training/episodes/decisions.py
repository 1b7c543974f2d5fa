"""Fits the episode model's calibration, kind and threshold on its training subjects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from isoline.analysis.detection.detector import Detection, detect_deviations
from isoline.analysis.detection.episode_kind import (
    FEATURE_COUNT,
    KindModel,
    compute_kind_features,
    find_candidate_rows,
)
from isoline.analysis.episodes import RowSpans, find_extremum, list_episode_spans
from isoline.analysis.results import EpisodeKind
from isoline.analysis.trend import build_trend
from isoline.learning.datasets.st_labels import RowLabels
from isoline.learning.export.network_runner import NetworkRunner
from isoline.learning.network.hierarchy import Network
from isoline.learning.training.calibration import fit_logistic, fit_platt_scaling
from isoline.learning.training.episodes.batches import is_in_episode
from isoline.learning.training.episodes.sequences import EpisodeRecord
from isoline.review.scoring.episode_scores import EpisodeCounts
from isoline.signal.measurements import ROW_S

KIND_RIDGE = 10.0
THRESHOLDS = np.arange(0.4, 0.56, 0.025)
F1_TOLERANCE = 0.01
"""Of thresholds this near the best, the highest is taken: new patients give more false detections."""


def fit_episode_decisions(network: Network, records: Sequence[EpisodeRecord]) -> tuple[KindModel, float]:
    """Calibrates `network.episode` in place. Returns the kind model and the episode threshold."""
    records, runner = [record for record in records if not record.is_noisy_copy], NetworkRunner(network)
    detections = [detect_deviations(record.measured, runner) for record in records]
    logits, targets = [], []
    for record, detection in zip(records, detections, strict=True):
        kind, is_labelled = record.get_row_labels()
        is_used = is_labelled & np.isfinite(detection.logit)
        logits.append(detection.logit[is_used])
        targets.append(is_in_episode(kind[is_used]))
    slope, intercept = fit_platt_scaling(np.concatenate(logits), np.concatenate(targets))
    network.episode.calibration.load_state_dict(
        {"slope": torch.tensor([slope]), "intercept": torch.tensor([intercept])}
    )
    detections = [replace(detection, logit=slope * detection.logit + intercept) for detection in detections]
    kind_model = _fit_kind(records, detections)
    return kind_model, _find_best_threshold(records, detections, kind_model)


def _fit_kind(records: Sequence[EpisodeRecord], detections: Sequence[Detection]) -> KindModel:
    """Any candidate in a healthy subject is not ischemic. A subject's weight is the root of their count."""
    features, is_ischemic, subjects = [np.empty((0, FEATURE_COUNT))], [], []
    for record, detection in zip(records, detections, strict=True):
        if record.labels:
            spans, labels = _list_labelled_spans(record.labels, detection)
        else:
            spans = find_candidate_rows(detection)
            labels = [False] * len(spans)
        if labels:
            features.append(compute_kind_features(record.measured, detection, spans).values)
            is_ischemic += labels
            subjects += [record.subject] * len(labels)
    counts = Counter(subjects)
    weight = np.array([counts[subject] ** -0.5 for subject in subjects])
    return KindModel(*fit_logistic(np.concatenate(features), np.array(is_ischemic, bool), weight, KIND_RIDGE))


def _list_labelled_spans(labels: RowLabels, detection: Detection) -> tuple[RowSpans, list[bool]]:
    spans, is_ischemic = [], []
    for episode in labels.episodes:
        first, stop = int(episode.onset_s // ROW_S), int(episode.offset_s // ROW_S) + 1
        readable_count = np.isfinite(detection.logit[first:stop]).any(axis=1).sum()
        if episode.kind != EpisodeKind.AXIS_SHIFT and 2 * readable_count >= stop - first:
            spans.append((first, stop))
            is_ischemic.append(episode.kind == EpisodeKind.ISCHEMIC)
    return np.array(spans, np.intp), is_ischemic


def _find_best_threshold(
    records: Sequence[EpisodeRecord], detections: Sequence[Detection], kind_model: KindModel
) -> float:
    counts = [EpisodeCounts()] * len(THRESHOLDS)
    for record, detection in zip(records, detections, strict=True):
        if record.labels:
            trend = build_trend(record.measured, detection, kind_model)
            for index, threshold in enumerate(THRESHOLDS):
                times = [
                    (first, first + find_extremum(trend.st_deviation_uv[first:stop])[0] + 0.5, stop)
                    for first, stop, kind in list_episode_spans(trend, threshold)
                    if kind == EpisodeKind.ISCHEMIC
                ]
                counts[index] += record.labels.scorer.score(ROW_S * np.array(times))
    f1 = gaussian_filter1d(np.nan_to_num([count.f1 for count in counts]), 1.5)
    return round(float(THRESHOLDS[f1 >= f1.max() - F1_TOLERANCE][-1]), 3)
