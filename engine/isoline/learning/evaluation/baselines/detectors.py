"""A rule, boosted trees and three networks, each cross-validated by subject."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from isoline.clinical import EPISODE_EDGE_UV, EPISODE_HOLD_S, EPISODE_PEAK_UV
from isoline.common.intervals import Times
from isoline.learning.datasets.ltstdb import Record
from isoline.learning.datasets.st_labels import RowLabels
from isoline.learning.evaluation.baselines import SOURCE_FILES, row_networks, trends
from isoline.learning.evaluation.baselines.patch_encoders import ENCODERS, EncoderType
from isoline.learning.evaluation.result_cache import ResultCache
from isoline.review.scoring.episode_scores import EpisodeCounts
from isoline.signal.measurements import ROW_S, Floats, Rows

RULE = "Rule"
HOLD_ROWS = int(EPISODE_HOLD_S / ROW_S)
_PEAK_THRESHOLDS = (0.15, 0.25, 0.35, 0.5, 0.65, 0.8)
_EDGE_THRESHOLD_RATIOS = (0.3, 0.6)
# Neighbouring rows are highly correlated, so the trees are fitted on every third.
_TREE_STRIDE = 3

Predictor = Callable[[Floats], NDArray[np.floating]]
Example = tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]
"""One lead's readable rows: features, label and whether the label is scored."""


@dataclass(frozen=True)
class MeasuredRecord:
    record: Record
    labels: RowLabels
    rows: Rows
    mean_beat_uv: NDArray[np.floating]

    @property
    def leads(self) -> list[int]:
        """The leads that have a readable row."""
        return [
            lead
            for lead in range(self.rows.st_uv.shape[1])
            if trends.get_readable_mask(self.rows, lead).any()
        ]

    def max_pool_leads(self, scores: Sequence[NDArray[np.floating]]) -> Floats:
        """The maximum per row, or NaN. `scores` covers the readable rows of each of `leads`."""
        merged = np.full(len(self.rows.st_uv), np.nan, np.float32)
        for lead, score in zip(self.leads, scores, strict=True):
            readable = trends.get_readable_mask(self.rows, lead)
            merged[readable] = np.fmax(merged[readable], score)
        return merged


@dataclass(frozen=True)
class Detection:
    score: Floats
    episodes: Times


def detect_with_baselines(
    records: Sequence[MeasuredRecord], work_directory: Path
) -> dict[str, list[Detection]]:
    """Each baseline's detections by name. They are cached until the measurements or the labels change."""
    methods: dict[str, Callable[[Sequence[MeasuredRecord]], list[Detection]]] = {
        "Boosted trees": detect_with_trees,
        "CNN-LSTM": detect_with_cnn_lstm,
        **{name: partial(detect_with_transformer, encoder) for name, encoder in ENCODERS.items()},
        RULE: detect_with_rule,
    }

    def compute_arrays(name: str) -> list[np.ndarray]:
        return [array for found in methods[name](records) for array in (found.score, found.episodes)]

    cache, detections = create_cache(records, work_directory), {}
    for name in methods:
        arrays = cache.load_or_compute(f"episodes, {name}", partial(compute_arrays, name))
        detections[name] = list(map(Detection, arrays[::2], arrays[1::2]))
    return detections


def describe_baselines() -> str:
    return (
        "The baselines read the same measurements. The rule is protocol A (75 µV for 30 s) against a "
        "40-minute running median. The trees see levels and changes of ST, J, slope, T, QRS and rate, with "
        "thresholds from an inner cross-validation. The CNN-LSTM sees each row's mean beat and its change. "
        "PatchTST and the Medformer-style network, with two layers of width 32, see 16 minutes of changes "
        f"in ST, J, T, QRS and rate. Each network trains for {row_networks.STEPS} steps on three folds and "
        "takes its thresholds from a fourth. None is augmented as the model is, nor tuned as much."
    )


def create_cache(records: Sequence[MeasuredRecord], work_directory: Path) -> ResultCache:
    """Keyed by everything that a baseline reads of `records`."""
    inputs: list[np.ndarray] = []
    for item in records:
        rows, labels = item.rows, item.labels
        inputs += [rows.quality, rows.heart_rate_bpm, rows.st_uv, rows.j_point_uv, rows.st_slope_uv_per_s]
        inputs += [rows.t_uv, rows.qrs_uv, item.mean_beat_uv, np.array([item.record.fold])]
        inputs += [labels.lead_kind, labels.lead_scored, labels.forecast, labels.forecast_scored]
    return ResultCache(work_directory, inputs, SOURCE_FILES)


def find_episodes_above_threshold(score: Floats, edge: float, peak: float) -> Times:
    """Protocol A on any score: runs above `edge` that stay at `peak` for 30 s. Gaps under 30 s are merged."""
    above = np.flatnonzero(score > edge)
    episodes = []
    for run in np.split(above, np.flatnonzero(np.diff(above) > HOLD_ROWS) + 1):
        values = score[run[0] : run[-1] + 1] if len(run) else score[:0]
        if len(values) >= HOLD_ROWS and np.convolve(values >= peak, np.ones(HOLD_ROWS)).max() >= HOLD_ROWS:
            episodes.append((run[0], run[0] + np.nanargmax(values) + 0.5, run[-1] + 1))
    return np.array(episodes, np.float64).reshape(-1, 3) * ROW_S


def detect_with_rule(records: Sequence[MeasuredRecord]) -> list[Detection]:
    """75 uV from a 40-minute running median. Nothing is fitted."""
    scores = [
        item.max_pool_leads([np.abs(trends.compute_st_deviation_uv(item.rows, i)) for i in item.leads])
        for item in records
    ]
    return [
        Detection(score, find_episodes_above_threshold(score, EPISODE_EDGE_UV, EPISODE_PEAK_UV))
        for score in scores
    ]


def detect_with_trees(records: Sequence[MeasuredRecord]) -> list[Detection]:
    """Thresholds come from an inner cross-validation on the training folds."""
    features = [[trends.compute_trend_features(item.rows, lead) for lead in item.leads] for item in records]
    folds = sorted({item.record.fold for item in records})
    held_out = {
        frozenset(held_out_folds): _score_held_out_folds(records, features, _fit_trees, set(held_out_folds))
        for held_out_folds in (*combinations(folds, 1), *combinations(folds, 2))
    }
    detections: dict[int, Detection] = {}
    for fold in folds:
        inner = {
            index: held_out[frozenset({fold, item.record.fold})][index]
            for index, item in enumerate(records)
            if item.record.fold != fold
        }
        detections |= _detect_with_tuned_thresholds(records, held_out[frozenset({fold})], tuning=inner)
    return [detections[index] for index in range(len(records))]


def detect_with_cnn_lstm(records: Sequence[MeasuredRecord]) -> list[Detection]:
    features = [[_compute_beat_features(item, lead) for lead in item.leads] for item in records]
    return _detect_with_network(
        records, features, partial(row_networks.fit_row_network, row_networks.CnnLstm, 2)
    )


def detect_with_transformer(encoder_type: EncoderType, records: Sequence[MeasuredRecord]) -> list[Detection]:
    features = [[trends.compute_trend_changes(item.rows, lead) for lead in item.leads] for item in records]
    create_network = partial(row_networks.RowTransformer, encoder_type)
    return _detect_with_network(
        records, features, partial(row_networks.fit_row_network, create_network, trends.SIGNED_CHANGE_COUNT)
    )


def _detect_with_network(
    records: Sequence[MeasuredRecord],
    features: Sequence[Sequence[Floats]],
    fit: Callable[[Sequence[Example]], Predictor],
) -> list[Detection]:
    """Three folds train it, a fourth sets its thresholds, and the fifth is scored."""
    folds = sorted({item.record.fold for item in records})
    detections: dict[int, Detection] = {}
    for fold, tuning_fold in zip(folds, np.roll(folds, -1).tolist(), strict=True):
        scores = _score_held_out_folds(records, features, fit, {fold, tuning_fold})
        tuning = {index: scores.pop(index) for index in list(scores) if records[index].record.fold != fold}
        detections |= _detect_with_tuned_thresholds(records, scores, tuning)
    return [detections[index] for index in range(len(records))]


def forecast_from_burden(records: Sequence[MeasuredRecord]) -> list[Floats]:
    return [
        _delay_scores(item.max_pool_leads([trends.compute_recent_burden(item.rows, i) for i in item.leads]))
        for item in records
    ]


def forecast_with_trees(records: Sequence[MeasuredRecord]) -> list[Floats]:
    features = [
        [trends.compute_trend_features(item.rows, lead, trailing=True) for lead in item.leads]
        for item in records
    ]
    scores: dict[int, Floats] = {}
    for fold in {item.record.fold for item in records}:
        scores |= _score_held_out_folds(records, features, _fit_trees, {fold}, _get_forecast_labels)
    return [_delay_scores(scores[index]) for index in range(len(records))]


def _get_episode_labels(labels: RowLabels, lead: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    return labels.lead_ischemic[:, lead], labels.lead_scored[:, lead]


def _get_forecast_labels(labels: RowLabels, lead: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    return np.roll(labels.forecast, -trends.CAUSAL_DELAY_ROWS), np.roll(
        labels.forecast_scored, -trends.CAUSAL_DELAY_ROWS
    )


def _delay_scores(score: Floats) -> Floats:
    return np.r_[np.full(trends.CAUSAL_DELAY_ROWS, np.nan, np.float32), score[: -trends.CAUSAL_DELAY_ROWS]]


def _compute_beat_features(item: MeasuredRecord, lead: int) -> Floats:
    """[row, 3, sample]: the mean beat in mV, its change in mm, and the change in rate in 10/min."""
    readable = trends.get_readable_mask(item.rows, lead)
    change_uv = trends.compute_beat_change_uv(item.rows, lead, item.mean_beat_uv)
    rate_bpm = np.nan_to_num(item.rows.heart_rate_bpm[readable])
    rise_bpm = (rate_bpm - trends.apply_median_filter(rate_bpm, trends.REFERENCE_MINUTES))[:, None]
    channels = (np.nan_to_num(item.mean_beat_uv[readable, lead]) / 1000, change_uv / 100, rise_bpm / 10)
    return np.stack(np.broadcast_arrays(*channels), axis=1, dtype=np.float32)


def _fit_trees(examples: Sequence[Example]) -> Predictor:
    features, label, scored = (np.concatenate(part)[::_TREE_STRIDE] for part in zip(*examples, strict=True))
    trees = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_depth=4,
        min_samples_leaf=60,
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    ).fit(features[scored], label[scored])
    return lambda rows: trees.predict_proba(rows)[:, 1]


def _score_held_out_folds(
    records: Sequence[MeasuredRecord],
    features: Sequence[Sequence[Floats]],
    fit: Callable[[Sequence[Example]], Predictor],
    folds: set[int],
    target: Callable[[RowLabels, int], tuple[NDArray[np.bool_], NDArray[np.bool_]]] = _get_episode_labels,
) -> dict[int, Floats]:
    """Scores of the records in `folds`, by index, from a fit on all the others."""
    examples = []
    for item, lead_features in zip(records, features, strict=True):
        for lead, values in zip(item.leads, lead_features, strict=True):
            if item.record.fold not in folds:
                label, scored = target(item.labels, lead)
                readable = trends.get_readable_mask(item.rows, lead)
                examples.append((values, label[readable], scored[readable]))
    predict = fit(examples)
    return {
        index: item.max_pool_leads([predict(values) for values in features[index]])
        for index, item in enumerate(records)
        if item.record.fold in folds
    }


def _detect_with_tuned_thresholds(
    records: Sequence[MeasuredRecord], scores: dict[int, Floats], tuning: dict[int, Floats]
) -> dict[int, Detection]:
    def compute_f1(thresholds: tuple[float, float]) -> float:
        counts = (
            records[i].labels.scorer.score(find_episodes_above_threshold(s, *thresholds))
            for i, s in tuning.items()
        )
        return sum(counts, EpisodeCounts()).f1

    best = max(
        ((peak * ratio, peak) for peak, ratio in product(_PEAK_THRESHOLDS, _EDGE_THRESHOLD_RATIOS)),
        key=compute_f1,
    )
    return {
        index: Detection(score, find_episodes_above_threshold(score, *best))
        for index, score in scores.items()
    }
