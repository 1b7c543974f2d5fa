"""One model against the settled labels, per recording and pooled. Scoring and retraining both use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.episodes import measure_span
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.results import Episode, EpisodeKind
from isoline.common.intervals import Times, TimeSet, match_episodes
from isoline.review.labels import SettledLabels
from isoline.review.scoring.bootstrap import Estimate, estimate_episode_metrics
from isoline.review.scoring.cases import ReviewedCase, load_case
from isoline.review.scoring.episode_scores import EpisodeCounts, divide_counts, get_ischemic_times
from isoline.review.scoring.ranking import LabelledScores, RankingScorer
from isoline.review.store.stored_recording import StoredRecording
from isoline.signal.measurements import ROW_S, Floats


class ErrorType(StrEnum):
    MISS = "miss"
    FALSE_DETECTION = "false_detection"


@dataclass(frozen=True)
class EpisodeError:
    recording: StoredRecording
    type: ErrorType
    onset_s: float
    extremum_s: float
    offset_s: float
    peak_uv: float
    probability: float
    """These two are the model's measurements of the span; NaN if it is unreadable."""
    mimic_kind: EpisodeKind | None
    """The mimic that the other side marked here: the model for a miss, else the reviewers."""


@dataclass(frozen=True)
class RecordingScore:
    recording: StoredRecording
    counts: EpisodeCounts
    errors: tuple[EpisodeError, ...]
    unscored_detection_count: int
    """Ischemic detections in time that is not settled."""
    analysable_s: float
    """Of the settled time."""
    row_probability: Floats
    row_is_ischemic: NDArray[np.bool_]
    """These two cover the settled rows. A row that the model cannot read has probability 0."""


def score_case(case: ReviewedCase) -> RecordingScore:
    analysis, is_labelled = case.analysis, np.isfinite(case.row_labels)
    detections = get_ischemic_times(analysis.episodes)
    missed, false_detected = case.scorer.find_errors(detections)
    errors = [
        *_describe_errors(case, ErrorType.MISS, missed, _group_mimics(analysis.episodes)),
        *_describe_errors(case, ErrorType.FALSE_DETECTION, false_detected, dict(case.labels.mimics)),
    ]
    return RecordingScore(
        recording=case.labels.recording,
        counts=case.scorer.score(detections),
        errors=tuple(sorted(errors, key=lambda error: error.onset_s)),
        unscored_detection_count=int((~case.scorer.is_scored(detections)).sum()),
        analysable_s=float(analysis.readable[is_labelled].any(axis=1).sum() * ROW_S),
        row_probability=np.nan_to_num(analysis.trend.ischemia_probability[is_labelled]),
        row_is_ischemic=case.row_labels[is_labelled] == 1,
    )


def _group_mimics(episodes: Sequence[Episode]) -> dict[EpisodeKind, TimeSet]:
    return {
        kind: TimeSet.from_episodes(episode for episode in episodes if episode.kind == kind)
        for kind in EpisodeKind
        if kind != EpisodeKind.ISCHEMIC
    }


def _describe_errors(
    case: ReviewedCase, error_type: ErrorType, times: Times, mimics: dict[EpisodeKind, TimeSet]
) -> list[EpisodeError]:
    is_mimic = {kind: match_episodes(times, np.array(list(spans))) for kind, spans in mimics.items()}
    errors = []
    for index, (onset_s, extremum_s, offset_s) in enumerate(times.tolist()):
        measured = measure_span(case.analysis, onset_s, offset_s, EpisodeKind.ISCHEMIC)
        errors.append(
            EpisodeError(
                recording=case.labels.recording,
                type=error_type,
                onset_s=onset_s,
                extremum_s=extremum_s,
                offset_s=offset_s,
                peak_uv=measured.peak_uv,
                probability=measured.probability,
                mimic_kind=next((kind for kind in mimics if is_mimic[kind][index]), None),
            )
        )
    return errors


@dataclass(frozen=True)
class ModelScores:
    recordings: Sequence[RecordingScore]
    """At least one."""

    @property
    def patients(self) -> list[str]:
        """One entry for each recording."""
        return [str(score.recording.patient.id) for score in self.recordings]

    @property
    def total(self) -> EpisodeCounts:
        return sum((score.counts for score in self.recordings), EpisodeCounts())

    @property
    def unscored_detection_count(self) -> int:
        return sum(score.unscored_detection_count for score in self.recordings)

    @cached_property
    def rows(self) -> LabelledScores:
        return LabelledScores(
            np.concatenate([score.row_probability for score in self.recordings]),
            np.concatenate([score.row_is_ischemic for score in self.recordings]),
            np.repeat(
                [score.recording.patient.id for score in self.recordings],
                [len(score.row_probability) for score in self.recordings],
            ),
        )

    @cached_property
    def auroc(self) -> float:
        return RankingScorer(self.rows).compute_auroc()

    @property
    def brier(self) -> float:
        squared_errors = (self.rows.score - self.rows.positive) ** 2
        return divide_counts(float(squared_errors.sum(dtype=np.float64)), len(squared_errors))

    def estimate_metrics(self) -> dict[str, Estimate]:
        """The intervals are by bootstrap over patients, so they are NaN for a single patient."""
        metrics = estimate_episode_metrics(
            [score.counts for score in self.recordings],
            [score.analysable_s for score in self.recordings],
            self.patients,
        )
        if len(self.rows.score):
            metrics["window_auroc"] = RankingScorer(self.rows).estimate_metrics()["auroc"]
        if len(set(self.patients)) > 1:
            return metrics
        return {name: Estimate(estimate.value, np.nan, np.nan) for name, estimate in metrics.items()}


def score_labels(
    bundle: Bundle, labels: Sequence[SettledLabels], progress: Callable[[float], object] | None = None
) -> ModelScores:
    """Holds one analysis in memory at a time. `progress` receives the completed fraction."""
    scores: list[RecordingScore] = []

    def report_progress(recording_fraction: float) -> None:
        if progress:
            progress((len(scores) + recording_fraction) / len(labels))

    for item in labels:
        report_progress(0.0)
        scores.append(score_case(load_case(item, bundle.directory, report_progress)))
    return ModelScores(scores)
