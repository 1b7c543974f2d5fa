"""Episode and duration scores of ANSI/AAMI EC57, as in WFDB's `epicmp`."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoline.analysis.results import Episode, EpisodeKind
from isoline.common.intervals import Times, get_episode_times, match_episodes, measure_overlap, merge_spans
from isoline.review.exchange.st_notation import LabelledEpisode


def divide_counts(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else float("nan")


@dataclass(frozen=True)
class EpisodeCounts:
    """Counts pool by addition: `sum(counts, EpisodeCounts())`."""

    reference: float = 0
    matched_reference: float = 0
    detected: float = 0
    matched_detected: float = 0
    reference_s: float = 0.0
    detected_s: float = 0.0
    overlap_s: float = 0.0
    scored_s: float = 0.0

    def __add__(self, other: "EpisodeCounts") -> "EpisodeCounts":
        return EpisodeCounts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def false_detected(self) -> float:
        return self.detected - self.matched_detected

    @property
    def sensitivity(self) -> float:
        return divide_counts(self.matched_reference, self.reference)

    @property
    def predictivity(self) -> float:
        return divide_counts(self.matched_detected, self.detected)

    @property
    def f1(self) -> float:
        """Zero when one side is empty, NaN when both are."""
        if not (self.matched_reference and self.matched_detected):
            return divide_counts(0.0, self.reference + self.detected)
        return 2 / (1 / self.sensitivity + 1 / self.predictivity)

    @property
    def duration_sensitivity(self) -> float:
        return divide_counts(self.overlap_s, self.reference_s)

    @property
    def duration_predictivity(self) -> float:
        return divide_counts(self.overlap_s, self.detected_s)


class EpisodeScorer:
    """Scores any number of detection sets against one record's reference episodes and scored time.

    Episodes are arrays [episode, (onset_s, extremum_s, offset_s)], as `get_ischemic_times` returns.
    """

    def __init__(self, reference: ArrayLike, scored_seconds: NDArray[np.bool_]) -> None:
        self._scored_cumsum_s = np.concatenate([[0.0], np.cumsum(scored_seconds)])
        self._second_edges = np.arange(len(self._scored_cumsum_s), dtype=np.float64)
        self.reference = _merge_episodes(reference)
        self.reference_is_scored = self.is_scored(self.reference)

    def is_scored(self, episodes: Times) -> NDArray[np.bool_]:
        """An episode is scored if at least half of it lies in scored time."""
        scored_s = self._measure_scored_s(episodes)
        return (scored_s > 0) & (2 * scored_s >= episodes[:, 2] - episodes[:, 0])

    def score(self, detections: ArrayLike) -> EpisodeCounts:
        detected = _merge_episodes(detections)
        missed, false_detected = self.find_errors(detected)
        reference_count, detected_count = (
            int(self.reference_is_scored.sum()),
            int(self.is_scored(detected).sum()),
        )
        onset_s, _, offset_s = self._to_scored_time(self.reference).T
        return EpisodeCounts(
            reference=reference_count,
            matched_reference=reference_count - len(missed),
            detected=detected_count,
            matched_detected=detected_count - len(false_detected),
            reference_s=float(self._measure_scored_s(self.reference).sum()),
            detected_s=float(self._measure_scored_s(detected).sum()),
            overlap_s=float(measure_overlap(self._to_scored_time(detected), onset_s, offset_s).sum()),
            scored_s=float(self._scored_cumsum_s[-1]),
        )

    def find_errors(self, detections: ArrayLike) -> tuple[Times, Times]:
        """Returns the scored reference episodes that are missed, and the scored detections that are false."""
        detected = _merge_episodes(detections)
        return (
            self.reference[self.reference_is_scored & ~self.match(self.reference, detected)],
            detected[self.is_scored(detected) & ~self.match(detected, self.reference)],
        )

    def match(self, episodes: Times, others: Times) -> NDArray[np.bool_]:
        """Whether `others` (in order, not overlapping) cover half of each episode, or its extremum."""
        return match_episodes(episodes, others, self._to_scored_time)

    def _to_scored_time(self, time_s: Times) -> Times:
        """Maps recording time to elapsed scored time."""
        return np.interp(time_s, self._second_edges, self._scored_cumsum_s)

    def _measure_scored_s(self, episodes: Times) -> Times:
        onset_s, _, offset_s = self._to_scored_time(episodes).T
        return offset_s - onset_s


def get_ischemic_times(episodes: Iterable[Episode | LabelledEpisode]) -> Times:
    """Only ischemic episodes are positive, so a mimic that is called ischemic is a false detection."""
    return get_episode_times(episode for episode in episodes if episode.kind == EpisodeKind.ISCHEMIC)


def _merge_episodes(episodes: ArrayLike) -> Times:
    return merge_spans(np.asarray(episodes, np.float64).reshape(-1, 3))
