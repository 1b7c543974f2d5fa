"""How far a study has come, and the worklist as one reviewer may see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from isoline.common.formatting import format_date
from isoline.common.intervals import TimeSet
from isoline.recordings.patient_fields import normalize_name
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.exposures import Subject
from isoline.review.store.studies.repository import Study
from isoline.review.store.summaries.repository import RecordingSummary
from isoline.review.store.summaries.worklist import WorklistItem, WorklistStatus
from isoline.review.study.adjudication import list_disputes
from isoline.review.visibility import Role, Visibility


@dataclass(frozen=True)
class AssignmentProgress:
    reader: str
    read_fraction: float
    """Of the time with signal, that which has a verdict."""
    is_blind: bool
    """False if the reader was shown the model or another reviewer's marks before the study closed."""

    def __str__(self) -> str:
        note = "" if self.is_blind else ", not blind"
        return f"{self.reader}: {_format_read_fraction(self.read_fraction)}{note}"


@dataclass(frozen=True)
class RecordingProgress:
    recording: StoredRecording
    assignments: tuple[AssignmentProgress, ...]
    dispute_count: int | None
    """None for a member to whom it would reveal the other readers' marks."""


@dataclass(frozen=True)
class VisibleWorklist:
    items: list[WorklistItem] = field(default_factory=list)
    summaries: dict[int, RecordingSummary] = field(default_factory=dict)
    assignment_texts: Mapping[int, str] = field(default_factory=dict)
    """By recording id, the progress on each of the reviewer's assignments in open studies."""


def _format_read_fraction(fraction: float) -> str:
    """Rounds down, so that 100% means finished."""
    return f"{int(fraction * 100)}% read"


def describe_study(study: Study) -> str:
    """The protocol, in sentences."""
    status = f"closed on {format_date(study.closed_at)}" if study.closed_at else "open"
    adjudicators = ", ".join(study.list_members(Role.ADJUDICATOR)) or "none yet"
    hidden = ["the model"] * (not study.adjudicator_sees_model) + ["the readers’ names"] * (
        not study.adjudicator_sees_names
    )
    lines = (
        f"{study.name} was created on {format_date(study.created_at)}, and is {status}.",
        f"Readers, blind to the model and to each other: {', '.join(study.list_members(Role.READER))}.",
        f"Adjudicators{', blind to ' if hidden else ''}{' and to '.join(hidden)}: {adjudicators}.",
        f"Onsets or ends that differ by more than {study.tolerance_s:g} s are adjudicated.",
    )
    return "\n".join(lines)


def measure_progress(store: Store, study: Study, reviewer: str) -> list[RecordingProgress]:
    """As `reviewer` may see it: a reader gets only their own assignments."""
    locks, assignments = store.studies.get_locks(reviewer), store.studies.list_assignments(study)
    read_times = {name: store.decisions.get_read_times(name, assignments) for name in study.roles}
    exposed_ids = {name: store.exposures.find_exposed_ids(name, study.closed_at) for name in study.roles}
    rows = []
    for recording in store.studies.list_recordings(study):
        shows_others = Visibility(lock=locks.get(recording.id)).shows_other_reviewers
        visible = tuple(
            AssignmentProgress(
                name,
                _measure_read_fraction(recording, read_times[name].get(recording.id)),
                recording.id not in exposed_ids[name],
            )
            for name in assignments.get(recording.id, ())
            if shows_others or normalize_name(name) == normalize_name(reviewer)
        )
        has_two_readings = sum(assignment.read_fraction > 0 for assignment in visible) > 1
        dispute_count = len(list_disputes(store, recording)) if has_two_readings else 0
        if visible:
            rows.append(RecordingProgress(recording, visible, dispute_count if shows_others else None))
    return rows


def load_worklist(store: Store, reviewer: str) -> VisibleWorklist:
    """A row that shows an urgency or an episode count is an exposure to the model, and is recorded as one.

    Both are therefore omitted where a study hides them, and where `reviewer` has so far read blind.
    """
    items, locks = store.recordings.list_worklist(reviewer), store.studies.get_locks(reviewer)
    hidden_ids = store.exposures.find_blindly_read_ids(reviewer) | {
        recording_id for recording_id, lock in locks.items() if not Visibility(lock=lock).shows_everything
    }
    items = [_redact_item(item) if item.recording.id in hidden_ids else item for item in items]
    headlines = {} if store.reviewers.is_blind(reviewer) else store.summaries.get_headlines()
    listed = {item.recording.id: item.recording for item in items}
    summaries = {key: headlines[key] for key in (listed.keys() & headlines.keys()) - hidden_ids}
    counted_ids = [item.recording.id for item in items if item.episode_count is not None]
    store.exposures.record(reviewer, Subject.MODEL, [*summaries, *counted_ids])
    assigned_ids = listed.keys() & store.studies.list_assigned_ids(reviewer)
    read_times = store.decisions.get_read_times(reviewer, assigned_ids)
    texts = {
        key: f"Study: {_format_read_fraction(_measure_read_fraction(listed[key], read_times.get(key)))}"
        for key in assigned_ids
    }
    return VisibleWorklist(items, summaries, texts)


def _redact_item(item: WorklistItem) -> WorklistItem:
    status = WorklistStatus.IN_REVIEW if item.status == WorklistStatus.REVIEWED else item.status
    return replace(item, status=status, episode_count=None, other_progress=(), open_by=())


def _measure_read_fraction(recording: StoredRecording, read: TimeSet | None) -> float:
    signal = recording.signal
    return round((signal & read).duration_s / signal.duration_s, 9) if read and signal else 0.0
