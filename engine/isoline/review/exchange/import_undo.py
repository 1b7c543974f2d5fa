"""Takes back a reviewer's latest import, on all of its recordings."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from isoline.common.formatting import format_count
from isoline.errors import IsolineError
from isoline.review.exchange.import_recordings import check_import_access
from isoline.review.marks import Action
from isoline.review.session import ReviewSession
from isoline.review.store.reviewers import select_reviewer_id
from isoline.review.store.schema import decisions
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.undo_history import UndoHistory


@dataclass(frozen=True)
class UndoSummary:
    imported_at: datetime
    recordings: tuple[StoredRecording, ...]
    dry_run: bool

    def __str__(self) -> str:
        return (
            f"The import of {self.imported_at.astimezone():%Y-%m-%d %H:%M:%S} "
            f"{'would be' if self.dry_run else 'was'} undone on "
            f"{format_count(len(self.recordings), 'recording')}."
        )


def undo_import(store: Store, reviewer: str, *, dry_run: bool = False) -> UndoSummary:
    """Undoes the latest import still in force. Raises if `reviewer` has changed its recordings since."""
    query = select(decisions.c.made_at, decisions.c.recording_id).where(
        decisions.c.reviewer_id == select_reviewer_id(reviewer), decisions.c.action == Action.IMPORT
    )
    # All decisions of one import have the same time.
    ids_by_time: dict[datetime, list[int]] = {}
    for row in store.database.fetch_rows(query.distinct()):
        ids_by_time.setdefault(row.made_at, []).append(row.recording_id)
    for imported_at in sorted(ids_by_time, reverse=True):
        check_import_access(store, reviewer, ids_by_time[imported_at])
        recordings = [
            recording
            for recording in map(store.recordings.get, sorted(ids_by_time[imported_at]))
            if _can_undo(store, recording, reviewer, imported_at)
        ]
        if recordings:
            if not dry_run:
                store.back_up_current_state()
                for recording in recordings:
                    ReviewSession(store, recording, reviewer).undo()
            return UndoSummary(imported_at, tuple(recordings), dry_run)
    raise IsolineError(f"The reviewer {reviewer!r} has no import to undo.")


def _can_undo(store: Store, recording: StoredRecording, reviewer: str, imported_at: datetime) -> bool:
    """False if that import has been undone on this recording already."""
    steps = UndoHistory.from_decisions(store.decisions.list_history(recording.id, reviewer)).undo_stack
    is_import = [step.action == Action.IMPORT and step.made_at == imported_at for step in steps]
    if any(is_import[:-1]):
        raise IsolineError(
            f"{recording.path}: {reviewer} has made other changes since the import, so nothing was undone. "
            "Undo those first, in the window."
        )
    return any(is_import)
