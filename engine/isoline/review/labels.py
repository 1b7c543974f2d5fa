"""Settled labels: those on which the readers agree, or that an adjudicator has decided."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, compress
from operator import and_, or_
from statistics import median

import numpy as np

from isoline.analysis.results import EpisodeKind
from isoline.common.intervals import Span, TimeSet, get_episode_times, merge_spans
from isoline.review.episode_list import get_reviewed_time
from isoline.review.marks import MIMIC_KIND_BY_REASON, Mark, Verdict, set_span
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.repository import DEFAULT_TOLERANCE_S
from isoline.review.visibility import Role
from isoline.signal.measurements import ROW_S, Floats


@dataclass(frozen=True)
class ReviewerLabels:
    """One reviewer's labels of a recording. The three time sets are disjoint; other time is unread."""

    episodes: tuple[Mark, ...]
    """Those confirmed as ischemic."""
    ischemic: TimeSet
    not_ischemic: TimeSet
    uncertain: TimeSet

    @classmethod
    def from_marks(cls, marks: Sequence[Mark]) -> "ReviewerLabels":
        episodes = tuple(mark for mark in marks if mark.is_confirmed_ischemia)
        ischemic = TimeSet.from_episodes(episodes)
        uncertain = TimeSet.from_episodes(mark for mark in marks if mark.verdict == Verdict.UNCERTAIN)
        decided = (Verdict.CONFIRMED, Verdict.REJECTED, Verdict.CLEAR)
        read = TimeSet.from_episodes(mark for mark in marks if mark.verdict in decided)
        return cls(episodes, ischemic, read - ischemic - uncertain, uncertain - ischemic)

    @property
    def read(self) -> TimeSet:
        return self.ischemic | self.not_ischemic


@dataclass(frozen=True)
class Dispute:
    """Overlapping episodes on whose existence, number, onset or end the readers disagree."""

    onset_s: float
    offset_s: float
    marks: Mapping[str, tuple[Mark, ...]]
    """The marks of each reader who read this time."""

    @property
    def span(self) -> Span:
        return self.onset_s, self.offset_s

    @property
    def episodes(self) -> dict[str, list[Mark]]:
        """Each reader's confirmed ischemic episodes, by onset."""
        return {
            name: [mark for mark in marks if mark.is_confirmed_ischemia] for name, marks in self.marks.items()
        }

    @property
    def most_deviated(self) -> Mark:
        return find_most_deviated(chain(*self.episodes.values()), self.onset_s, self.offset_s)

    def measure_differences_s(self) -> tuple[float, float]:
        """The largest difference between onsets, and between ends. The readers' counts must be equal."""
        return _measure_differences_s(self.episodes)


@dataclass(frozen=True)
class SettledLabels:
    recording: StoredRecording
    episodes: tuple[Mark, ...]
    """The settled ischemic episodes: each once, with the adjudicated times or the readers' median."""
    positive: TimeSet
    """The readable time of `episodes`."""
    negative: TimeSet
    mimics: Mapping[EpisodeKind, TimeSet]
    """The parts of `negative` that were called rate-related or an axis shift."""

    def compute_row_labels(self) -> Floats:
        """Per 10 s row of an analysis: 1 ischemic, 0 not, NaN unlabelled."""
        start_s = np.arange(math.ceil(self.recording.duration_s / ROW_S)) * ROW_S
        positive, negative = (
            time_set.measure_fraction(start_s, start_s + ROW_S) for time_set in (self.positive, self.negative)
        )
        return np.select([positive >= 0.5, negative > 0.5], [1, 0], np.nan).astype(np.float32)


def load_marks_by_reviewer(
    store: Store, recording_id: int, reviewer_filter: str | None = None
) -> dict[str, list[Mark]]:
    current = store.decisions.get_current_decisions(recording_id, reviewer_filter)
    return {name: [decision.mark for decision in decisions] for name, decisions in current.items()}


def build_reviewer_labels(marks_by_reviewer: Mapping[str, Sequence[Mark]]) -> dict[str, ReviewerLabels]:
    """Each reviewer's labels, without their adjudications."""
    return {
        name: ReviewerLabels.from_marks([mark for mark in marks if not mark.adjudicates])
        for name, marks in marks_by_reviewer.items()
    }


@dataclass(frozen=True)
class Readings:
    """The marks that decide one recording's labels."""

    marks: Mapping[str, Sequence[Mark]]
    """By reader, without adjudications. In a study it has exactly the assigned readers."""
    adjudications: Sequence[Mark]
    tolerance_s: float = DEFAULT_TOLERANCE_S
    requires_all_readers: bool = False
    """If False, time that only some have read is settled by those."""

    @cached_property
    def labels(self) -> dict[str, ReviewerLabels]:
        return build_reviewer_labels(self.marks)

    def compare(self) -> tuple[list[Mark], list[Dispute]]:
        """Returns the agreed episodes and the disputes, of those that are not adjudicated."""
        adjudicated = get_reviewed_time(self.adjudications)
        episodes = {
            name: list(compress(labels.episodes, ~adjudicated.covers_half(labels.episodes)))
            for name, labels in self.labels.items()
        }
        all_episodes = list(chain(*episodes.values()))
        spans = merge_spans(np.array([mark.span for mark in all_episodes]).reshape(-1, 2)).tolist()
        groups = _group_by_span(episodes, spans)
        indices = (
            np.searchsorted(
                [onset_s for onset_s, _ in spans], [mark.onset_s for mark in all_episodes], "right"
            )
            - 1
        )
        for name, labels in self.labels.items():
            for index in indices[(labels.read | labels.uncertain).matches(all_episodes)].tolist():
                groups[index].setdefault(name, ())
        agreed: list[Mark] = []
        disputed_spans: list[Span] = []
        for span, group in zip(spans, groups, strict=True):
            if not self._is_within_tolerance(group):
                disputed_spans.append(span)
            elif len(group) == len(self.labels) or not self.requires_all_readers:
                agreed += map(_create_consensus, zip(*group.values(), strict=True))
        disputed_marks = _group_by_span(self.marks, disputed_spans)
        return agreed, [
            Dispute(*span, marks) for span, marks in zip(disputed_spans, disputed_marks, strict=True)
        ]

    def _is_within_tolerance(self, episodes: Mapping[str, Sequence[Mark]]) -> bool:
        if len(set(map(len, episodes.values()))) > 1:
            return False
        return len(episodes) == 1 or max(_measure_differences_s(episodes)) <= self.tolerance_s


def load_readings(store: Store, recording_id: int) -> Readings:
    """In a study, only the assigned readers and its adjudicators count."""
    by_reviewer = load_marks_by_reviewer(store, recording_id)
    study = store.studies.find_for_recording(recording_id)
    readers = (
        store.studies.list_assignments(study, recording_id)[recording_id] if study else list(by_reviewer)
    )
    adjudicators = study.list_members(Role.ADJUDICATOR) if study else list(by_reviewer)

    def select_marks(name: str, *, adjudicates: bool) -> list[Mark]:
        marks = by_reviewer.get(name, ())
        return [
            mark for mark in marks if mark.adjudicates == adjudicates and mark.verdict != Verdict.UNDECIDED
        ]

    return Readings(
        {name: select_marks(name, adjudicates=False) for name in readers},
        [mark for name in adjudicators for mark in select_marks(name, adjudicates=True)],
        study.tolerance_s if study else DEFAULT_TOLERANCE_S,
        requires_all_readers=study is not None,
    )


def find_most_deviated(episodes: Iterable[Mark], onset_s: float, offset_s: float) -> Mark:
    """Prefers an episode whose extremum lies between `onset_s` and `offset_s`."""
    return max(
        episodes, key=lambda mark: (onset_s <= mark.extremum_s <= offset_s, np.nan_to_num(abs(mark.peak_uv)))
    )


def get_usable_time(store: Store, recording: StoredRecording) -> TimeSet:
    """Where there is signal and, once the recording has been analysed, some lead is readable."""
    analysis = store.analyses.get_latest(recording.id)
    return recording.signal & analysis.readable if analysis else recording.signal


def compute_settled_labels(store: Store, recording: StoredRecording) -> SettledLabels:
    """Time is labelled where all who read it agree, or where it has been adjudicated."""
    store.studies.check_access("This output", [recording.id])
    readings = load_readings(store, recording.id)
    agreed, _ = readings.compare()
    adjudicated = ReviewerLabels.from_marks(readings.adjudications)
    adjudicated_time = get_reviewed_time(readings.adjudications)
    episodes = _remove_overlaps(adjudicated.episodes, TimeSet()) + _remove_overlaps(agreed, adjudicated_time)
    episodes = list(
        compress(episodes, recording.signal.measure_fraction(*get_episode_times(episodes).T[::2]) > 0)
    )

    reader_labels = readings.labels.values()
    read_times = [labels.read for labels in reader_labels] or [TimeSet()]
    read = reduce(and_ if readings.requires_all_readers else or_, read_times)
    marked = TimeSet.from_episodes(chain(*(labels.episodes for labels in reader_labels)))
    # The seconds between one reader's onset and the settled one are negative.
    settled_time = adjudicated_time | TimeSet(span for mark in agreed for span in mark.replaces)
    uncertain = reduce(or_, (labels.uncertain for labels in reader_labels), TimeSet()) - adjudicated_time
    ischemic, usable = TimeSet.from_episodes(episodes), get_usable_time(store, recording)
    negative = ((((read - marked) | settled_time) - uncertain - adjudicated.uncertain) - ischemic) & usable
    marks = [*readings.adjudications, *chain(*readings.marks.values())]
    mimics = {
        kind: TimeSet.from_episodes(mark for mark in marks if mark.decided_kind == kind) & negative
        for kind in MIMIC_KIND_BY_REASON.values()
    }
    episodes.sort(key=lambda mark: mark.onset_s)
    return SettledLabels(recording, tuple(episodes), ischemic & usable, negative, mimics)


def all_settled_labels(store: Store) -> list[SettledLabels]:
    """Returns the settled labels of every recording that has any."""
    recordings = store.recordings.list_all(with_decisions=True)
    all_labels = (compute_settled_labels(store, recording) for recording in recordings)
    return [labels for labels in all_labels if labels.episodes or labels.negative]


def _group_by_span(
    marks: Mapping[str, Sequence[Mark]], spans: Sequence[Span]
) -> list[dict[str, tuple[Mark, ...]]]:
    """For each of the sorted, disjoint `spans`, each reader's marks that overlap it."""
    groups: list[dict[str, tuple[Mark, ...]]] = [{} for _ in spans]
    onsets_s, offsets_s = [onset_s for onset_s, _ in spans], [offset_s for _, offset_s in spans]
    for name, reader_marks in marks.items():
        for mark in reader_marks:
            for index in range(bisect_right(offsets_s, mark.onset_s), bisect_left(onsets_s, mark.offset_s)):
                groups[index][name] = (*groups[index].get(name, ()), mark)
    return groups


def _measure_differences_s(episodes: Mapping[str, Sequence[Mark]]) -> tuple[float, float]:
    spans_s = [[mark.span for mark in marks] for marks in episodes.values()]
    onset_s, offset_s = np.ptp(spans_s, axis=0).max(axis=0).round(3).tolist()
    return onset_s, offset_s


def _create_consensus(episodes: Sequence[Mark]) -> Mark:
    """`replaces` holds the readers' spans."""
    onset_s, offset_s = map(median, zip(*(mark.span for mark in episodes), strict=True))
    consensus = set_span(find_most_deviated(episodes, onset_s, offset_s), onset_s, offset_s)
    return replace(consensus, replaces=tuple(mark.span for mark in episodes))


def _remove_overlaps(episodes: Iterable[Mark], excluded: TimeSet) -> list[Mark]:
    """Drops an episode that overlaps an earlier one, and reduces the others to their longest part outside
    `excluded`."""
    kept: list[Mark] = []
    for mark in sorted(episodes, key=lambda mark: mark.span):
        parts = TimeSet([mark.span]) - excluded if excluded else [mark.span]
        if parts and not (kept and mark.onset_s < kept[-1].offset_s):
            kept.append(set_span(mark, *max(parts, key=lambda span: span[1] - span[0])))
    return kept
