"""Agreement between reviewers, and with the model."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from isoline.common.arrays import Array
from isoline.common.intervals import Span, TimeSet, measure_overlap
from isoline.review.episode_list import create_candidates
from isoline.review.labels import (
    ReviewerLabels,
    build_reviewer_labels,
    get_usable_time,
    load_marks_by_reviewer,
)
from isoline.review.marks import Mark, Verdict
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording

MIN_RESAMPLED_PATIENTS = 10
"""With fewer patients, the bootstrap resamples episodes instead."""
MIN_RESAMPLED_EPISODES = 3
_RESAMPLE_COUNT = 2000
_CLASS_COUNT = 3


@dataclass(frozen=True)
class EpisodeCounts:
    """One reader's ischemic episodes, by what the other said of them."""

    compared: int = 0
    """Those in time that the other has read, whatever the verdict."""
    matched: int = 0
    uncertain: int = 0
    """Those of `compared` that the other marked as uncertain."""
    unread: int = 0


@dataclass(frozen=True)
class RecordingComparison:
    recording: StoredRecording
    first_counts: EpisodeCounts
    second_counts: EpisodeCounts
    segment_s: Array
    """[segment, first's class, second's class]. A segment is an episode of either reader with the time around
    it. The classes are not ischemic, ischemic and uncertain."""
    matches: tuple[tuple[Span, Span], ...]
    """Each matched episode of the first reader, with the second's that overlaps it most."""


@dataclass(frozen=True)
class Agreement:
    """Agreement of two readers on ischemic episodes. Time that either has not read is excluded."""

    first: str
    second: str | None
    """None is the model."""
    comparisons: list[RecordingComparison] = field(default_factory=list, repr=False)

    def split_by_recording(self) -> list["Agreement"]:
        return [replace(self, comparisons=[comparison]) for comparison in self.comparisons]

    @property
    def recordings(self) -> int:
        return len(self.comparisons)

    @property
    def first_episodes(self) -> int:
        return sum(item.first_counts.compared for item in self.comparisons)

    @property
    def first_matched(self) -> int:
        return sum(item.first_counts.matched for item in self.comparisons)

    @property
    def second_episodes(self) -> int:
        return sum(item.second_counts.compared for item in self.comparisons)

    @property
    def second_matched(self) -> int:
        return sum(item.second_counts.matched for item in self.comparisons)

    @property
    def uncertain_episodes(self) -> int:
        """Those of either reader that the other marked as uncertain."""
        return sum(item.first_counts.uncertain + item.second_counts.uncertain for item in self.comparisons)

    @property
    def unread_episodes(self) -> int:
        """Those of either reader in time that the other has not read."""
        return sum(item.first_counts.unread + item.second_counts.unread for item in self.comparisons)

    @property
    def matched_spans_s(self) -> Array:
        """[episode, reader, (onset, end)]."""
        return np.array([match for item in self.comparisons for match in item.matches]).reshape(-1, 2, 2)

    @property
    def onset_differences_s(self) -> list[float]:
        """The second's onset less the first's, for matched episodes."""
        return list(np.diff(self.matched_spans_s[:, :, 0]).ravel().tolist())

    @property
    def offset_differences_s(self) -> list[float]:
        return list(np.diff(self.matched_spans_s[:, :, 1]).ravel().tolist())

    @property
    def shared_s(self) -> float:
        return float(self._segment_s.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa over time. NaN unless the shared time holds more than one class."""
        return float(_compute_kappa(self._segment_s.sum(axis=0)))

    @property
    def resamples_patients(self) -> bool:
        return len({item.recording.patient.id for item in self.comparisons}) >= MIN_RESAMPLED_PATIENTS

    @cached_property
    def kappa_interval(self) -> tuple[float, float]:
        """95%, by the bootstrap. Seconds are not independent, so it resamples larger units."""
        units_s = self._segment_s
        if self.resamples_patients:
            by_patient: dict[int, Array] = {}
            for item in self.comparisons:
                patient_id = item.recording.patient.id
                by_patient[patient_id] = by_patient.get(patient_id, 0) + item.segment_s.sum(axis=0)
            units_s = np.array(list(by_patient.values()))
        if len(units_s) < MIN_RESAMPLED_EPISODES or math.isnan(self.kappa):
            return math.nan, math.nan
        return _compute_kappa_limit(units_s, is_upper=False), _compute_kappa_limit(units_s, is_upper=True)

    @property
    def _segment_s(self) -> Array:
        return np.concatenate([item.segment_s for item in self.comparisons])


def measure_agreement(store: Store, recordings: Iterable[StoredRecording] | None = None) -> list[Agreement]:
    """Each pair of reviewers, then each reviewer with the latest analysis, pooled over the recordings."""
    recordings = list(store.recordings.list_all(with_decisions=True) if recordings is None else recordings)
    store.studies.check_access("Agreement", (recording.id for recording in recordings))
    pairs: dict[tuple[str, str | None], Agreement] = {}
    for recording in recordings:
        all_labels = build_reviewer_labels(load_marks_by_reviewer(store, recording.id))
        labels: dict[str | None, ReviewerLabels] = {
            name: item for name, item in sorted(all_labels.items()) if item.read or item.uncertain
        }
        if analysis := store.analyses.get_latest(recording.id):
            detections = [
                replace(mark, verdict=Verdict.CONFIRMED) for mark in create_candidates(analysis.episodes)
            ]
            labels[None] = ReviewerLabels.from_marks(
                [*detections, Mark.create_clear(0.0, recording.duration_s)]
            )
        usable = get_usable_time(store, recording)
        for first, second in combinations(labels, 2):
            assert first is not None
            pair = pairs.setdefault((first, second), Agreement(first, second))
            pair.comparisons.append(_compare_labels(recording, labels[first], labels[second], usable))
    return sorted(pairs.values(), key=lambda pair: (pair.second is None, pair.first, pair.second or ""))


def _compare_labels(
    recording: StoredRecording, first: ReviewerLabels, second: ReviewerLabels, usable: TimeSet
) -> RecordingComparison:
    marked_s = np.array(list((first.ischemic | second.ischemic) & usable)).reshape(-1, 2)
    edges_s = np.r_[0.0, (marked_s[:-1, 1] + marked_s[1:, 0]) / 2, recording.duration_s]
    segment_s = np.empty((len(edges_s) - 1, _CLASS_COUNT, _CLASS_COUNT))
    for row, first_time in enumerate((first.not_ischemic, first.ischemic, first.uncertain)):
        for column, second_time in enumerate((second.not_ischemic, second.ischemic, second.uncertain)):
            shared_s = np.array(list(first_time & second_time & usable)).reshape(-1, 2)
            segment_s[:, row, column] = measure_overlap(shared_s, edges_s[:-1], edges_s[1:])
    first_counts, matched = _match_episodes(first, second, usable)
    second_counts, _ = _match_episodes(second, first, usable)
    return RecordingComparison(
        recording, first_counts, second_counts, segment_s, _pair_spans(matched, second.episodes)
    )


def _match_episodes(
    labels: ReviewerLabels, other: ReviewerLabels, usable: TimeSet
) -> tuple[EpisodeCounts, list[Mark]]:
    """Also returns the matched episodes of `labels`."""
    episodes = list(compress(labels.episodes, usable.covers_half(labels.episodes)))
    is_compared, is_matched = (
        (other.read | other.uncertain).matches(episodes),
        other.ischemic.matches(episodes),
    )
    is_uncertain = other.uncertain.matches(episodes) & ~is_matched
    counts = (int(mask.sum()) for mask in (is_compared, is_matched, is_uncertain, ~is_compared))
    return EpisodeCounts(*counts), list(compress(episodes, is_matched))


def _pair_spans(episodes: Sequence[Mark], others: Sequence[Mark]) -> tuple[tuple[Span, Span], ...]:
    onsets_s, offsets_s = np.array([other.span for other in others]).reshape(-1, 2).T
    pairs = []
    for episode in episodes:
        overlaps_s = np.minimum(offsets_s, episode.offset_s) - np.maximum(onsets_s, episode.onset_s)
        pairs.append((episode.span, others[overlaps_s.argmax()].span))
    return tuple(pairs)


def _compute_kappa_limit(units_s: Array, *, is_upper: bool) -> float:
    """A Bayesian bootstrap with one added unit of average size, on which the readers fully agree or disagree.

    For a proportion this gives the Clopper-Pearson limit. The plain percentile is far too narrow with few
    episodes, which often hold no disagreement at all.
    """
    added_s = np.zeros((_CLASS_COUNT, _CLASS_COUNT))
    added_s[0, 0] = units_s[:, 0, 0].mean()
    marked_s = units_s.mean(axis=0).sum() - added_s[0, 0]
    if is_upper:
        added_s[1, 1] = marked_s
    else:
        added_s[0, 1] = added_s[1, 0] = marked_s / 2
    weights = np.random.default_rng(0).exponential(size=(_RESAMPLE_COUNT, len(units_s) + 1))
    kappas = _compute_kappa(np.tensordot(weights, np.r_[units_s, [added_s]], 1))
    return float(np.percentile(kappas, 97.5 if is_upper else 2.5))


def _compute_kappa(confusion_s: Array) -> Array:
    """From [..., first's class, second's class]."""
    with np.errstate(invalid="ignore", divide="ignore"):
        fractions = confusion_s / confusion_s.sum(axis=(-2, -1), keepdims=True)
        expected = (fractions.sum(axis=-1) * fractions.sum(axis=-2)).sum(axis=-1)
        observed = np.trace(fractions, axis1=-2, axis2=-1)
        return np.where(expected < 1 - 1e-12, (observed - expected) / (1 - expected), np.nan)
