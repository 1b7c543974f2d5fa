"""The settled labels as the episodes of a report."""

from collections.abc import Sequence
from itertools import chain, compress

from isoline.analysis.results import Analysis, EpisodeKind
from isoline.common.intervals import TimeSet
from isoline.review.episode_list import build_episode_list, create_candidates
from isoline.review.labels import compute_settled_labels, load_readings
from isoline.review.mark_measurement import remeasure_mark
from isoline.review.marks import Mark, Source, Verdict, create_unmeasured_episode
from isoline.review.store.entries import Topic
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording


def uses_settled_labels(store: Store, recording_id: int) -> bool:
    return store.entries.get(recording_id, Topic.SETTLED_LABELS) is not None


def save_label_choice(store: Store, recording_id: int, reviewer: str, *, settled: bool) -> None:
    store.entries.save(recording_id, Topic.SETTLED_LABELS, {"settled": True} if settled else None, reviewer)


def list_settled_marks(store: Store, recording: StoredRecording, analysis: Analysis) -> tuple[Mark, ...]:
    """What a reader marked and is not settled is uncertain. A candidate in unlabelled time is undecided."""
    labels, readings = compute_settled_labels(store, recording), load_readings(store, recording.id)
    settled_time = TimeSet.from_episodes(labels.episodes) | labels.negative
    marked = TimeSet.from_episodes(
        mark
        for mark in chain(readings.adjudications, *readings.marks.values())
        if mark.is_confirmed_ischemia or mark.verdict == Verdict.UNCERTAIN
    )
    marks = [
        *(_create_mark(*mark.span, Verdict.CONFIRMED) for mark in labels.episodes),
        *_exclude_covered([_create_mark(*span, Verdict.UNCERTAIN) for span in marked], settled_time),
        *(
            _create_mark(*span, Verdict.CONFIRMED, kind)
            for kind, mimic_time in labels.mimics.items()
            for span in mimic_time
        ),
    ]
    candidates = _exclude_covered(create_candidates(analysis.episodes), settled_time)
    return build_episode_list((remeasure_mark(mark, analysis) for mark in marks), candidates)


def _create_mark(
    onset_s: float, offset_s: float, verdict: Verdict, kind: EpisodeKind = EpisodeKind.ISCHEMIC
) -> Mark:
    """Its key depends only on its times, so that a choice of strips persists."""
    episode = create_unmeasured_episode(onset_s, offset_s, kind)
    return Mark.from_episode(
        episode, key=f"settled {onset_s:.3f} {offset_s:.3f}", verdict=verdict, source=Source.REVIEWER
    )


def _exclude_covered(marks: Sequence[Mark], time_set: TimeSet) -> list[Mark]:
    return list(compress(marks, ~time_set.covers_half(marks)))
