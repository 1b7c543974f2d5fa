"""The queue of disputes, and a third reviewer's verdict on one."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from isoline.analysis.results import EpisodeKind
from isoline.common.intervals import Span, TimeSet
from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.review.labels import Dispute, find_most_deviated, load_marks_by_reviewer, load_readings
from isoline.review.marks import (
    Action,
    Change,
    Mark,
    Reason,
    Source,
    Verdict,
    create_unmeasured_episode,
    generate_key,
    set_span,
)
from isoline.review.session import MIN_EPISODE_DURATION_S
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.exposures import Subject
from isoline.review.visibility import Role

QueueItem = tuple[StoredRecording, Dispute]


def list_disputes(store: Store, recording: StoredRecording) -> list[Dispute]:
    """Omits disputes over missing signal, which can be neither reviewed nor used for training."""
    signal = recording.signal
    _, disputes = load_readings(store, recording.id).compare()
    return [dispute for dispute in disputes if signal.measure_fraction(dispute.onset_s, dispute.offset_s) > 0]


def build_adjudication_queue(store: Store, reviewer: str | None = None) -> list[QueueItem]:
    """The disputes as `reviewer`, by default the current one, may see them. It records that exposure."""
    reviewer = reviewer or store.reviewers.get_current() or ""
    queue: list[QueueItem] = []
    for recording in store.recordings.list_all(with_decisions=True):
        names = store.reviewers.list_for_recording(recording.id)
        if len(names) < 2 or not (disputes := list_disputes(store, recording)):
            continue
        visibility = store.studies.get_visibility(reviewer, recording.id)
        if not visibility.shows_other_reviewers:
            continue
        aliases = store.studies.get_aliases(reviewer, recording.id)
        for dispute in disputes:
            marks = {
                aliases.get(name, name): tuple(map(visibility.redact_mark, reader_marks))
                for name, reader_marks in dispute.marks.items()
            }
            queue.append((recording, replace(dispute, marks=dict(sorted(marks.items())))))
    if reviewer:
        store.exposures.record(reviewer, Subject.REVIEWERS, (recording.id for recording, _ in queue))
    return queue


def check_may_adjudicate(store: Store, recording: StoredRecording, dispute: Dispute, reviewer: str) -> None:
    """Outside a study, a reviewer who read it too may settle a dispute that exists among the others alone."""
    study, readings = store.studies.find_for_recording(recording.id), load_readings(store, recording.id)
    if study and study.find_role(reviewer) != Role.ADJUDICATOR:
        raise IsolineError(f"Only an adjudicator of the study {study.name} can settle this disagreement.")
    if dispute.span not in (current.span for current in readings.compare()[1]):
        raise IsolineError("This disagreement has been settled or changed in the meantime.")
    others = {
        name: marks
        for name, marks in readings.marks.items()
        if normalize_name(name) != normalize_name(reviewer)
    }
    _, remaining = replace(readings, marks=others).compare()
    if not TimeSet(other.span for other in remaining).measure_fraction(*dispute.span):
        raise IsolineError(f"{reviewer} is one side of this disagreement. A third reviewer must settle it.")


def propose_spans(dispute: Dispute) -> list[Span]:
    """The median times of the readers who confirmed it; the whole span if their counts differ."""
    episodes = [marks for marks in dispute.episodes.values() if marks]
    if len(set(map(len, episodes))) > 1:
        return [dispute.span]
    return [
        (median(mark.onset_s for mark in marks), median(mark.offset_s for mark in marks))
        for marks in zip(*episodes, strict=True)
    ]


def adjudicate(
    store: Store,
    recording: StoredRecording,
    dispute: Dispute,
    reviewer: str,
    *,
    ischemic: bool,
    spans: Sequence[Span] = (),
    reason: Reason | None = None,
    comment: str = "",
) -> None:
    """Saves a third reviewer's verdict in their own review, where it can be edited or undone.

    `spans` are the (onset_s, offset_s) of the ischemic episodes, by default those of `propose_spans`.
    """
    check_may_adjudicate(store, recording, dispute, reviewer)
    spans = sorted(spans or propose_spans(dispute)) if ischemic else [dispute.span]
    _check_spans(spans, dispute, recording.duration_s)
    visibility = store.studies.get_visibility(reviewer, recording.id)
    adjudications = [
        replace(
            visibility.redact_mark(_create_mark(dispute, *span)),
            verdict=Verdict.CONFIRMED if ischemic else Verdict.REJECTED,
            reason=Reason(reason) if reason and not ischemic else None,
            comment=comment.strip(),
        )
        for span in spans
    ]
    reviewer_marks = next(iter(load_marks_by_reviewer(store, recording.id, reviewer).values()), [])
    replaced = [
        mark
        for mark in reviewer_marks
        if mark.verdict != Verdict.CLEAR and not mark.adjudicates and mark.overlaps(*dispute.span)
    ]
    changes = [*map(Change, adjudications), *(Change(mark, removed=True) for mark in replaced)]
    store.decisions.append(recording.id, reviewer, Action.ADJUDICATE, changes, blind=visibility.is_blind)


def _check_spans(spans: Sequence[Span], dispute: Dispute, duration_s: float) -> None:
    previous_offset_s = 0.0
    for onset_s, offset_s in spans:
        if not (previous_offset_s <= onset_s <= offset_s - MIN_EPISODE_DURATION_S and offset_s <= duration_s):
            raise IsolineError(
                "Each end must lie at least a second after its onset, inside the recording and before "
                "the next onset."
            )
        if offset_s <= dispute.onset_s or dispute.offset_s <= onset_s:
            raise IsolineError("The episode must overlap the time on which the readers disagree.")
        previous_offset_s = offset_s


def _create_mark(dispute: Dispute, onset_s: float, offset_s: float) -> Mark:
    """It has a reader's measurements if their extremum lies in the span, and is unmeasured otherwise."""
    episode = find_most_deviated(
        (mark for marks in dispute.episodes.values() for mark in marks), onset_s, offset_s
    )
    return Mark.from_episode(
        set_span(episode, onset_s, offset_s)
        if onset_s <= episode.extremum_s <= offset_s
        else create_unmeasured_episode(onset_s, offset_s, EpisodeKind.ISCHEMIC),
        key=generate_key(),
        source=Source.REVIEWER,
        replaces=(dispute.span,),
        adjudicates=True,
    )
