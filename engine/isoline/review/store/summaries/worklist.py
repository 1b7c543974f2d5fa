"""The worklist: each listed recording with its status for one reviewer."""

import gc
from collections import namedtuple
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, and_, exists, null, select

from isoline.review.store.database import Database
from isoline.review.store.decisions import ReviewProgress, list_other_progress
from isoline.review.store.reports import build_outdated_condition
from isoline.review.store.reviewers import is_blind_reviewer, select_reviewer_id
from isoline.review.store.schema import (
    analyses,
    decisions,
    progress,
    recordings,
    reports,
)
from isoline.review.store.shared.presence import list_other_windows
from isoline.review.store.stored_recording import SELECT_WITH_PATIENT, StoredRecording, deserialize_recording
from isoline.review.visibility import Visibility

# Parsing the omitted columns, which only the comparison with a file needs, would slow a long worklist down.
_SELECT_FOR_WORKLIST = SELECT_WITH_PATIENT.with_only_columns(
    *(
        null().label(column.name) if column.name in ("accepted_headers", "signal_content") else column
        for column in SELECT_WITH_PATIENT.selected_columns
    )
)


class WorklistStatus(StrEnum):
    NEW = "Not analysed"
    FAILED = "Failed"
    TO_REVIEW = "To review"
    IN_REVIEW = "In review"
    REVIEWED = "Reviewed"
    SIGNED = "Signed"
    CHANGED_SINCE_SIGNING = "Changed since signing"


@dataclass(frozen=True)
class WorklistItem:
    recording: StoredRecording
    """Without `accepted_headers` and `content`."""
    status: WorklistStatus
    decided_count: int
    episode_count: int | None
    """None before the analysis, and for a blind reviewer."""
    error_message: str | None
    other_progress: Sequence[tuple[str, ReviewProgress | None]] = ()
    """Each other reviewer who has decided anything. Empty for a blind reviewer."""
    open_by: Sequence[str] = ()
    """The reviewers of other windows on a shared store."""


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """The items hold no cycles, and searching them for some took a third of a long worklist's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@pause_garbage_collection()
def list_worklist_items(database: Database, reviewer: str) -> list[WorklistItem]:
    reviewer_id = select_reviewer_id(reviewer)
    analysis_episode_count = select(analyses.c.episode_count).where(
        analyses.c.recording_id == recordings.c.id
    )
    report_is_outdated = (
        select(build_outdated_condition())
        .select_from(reports)
        .where(reports.c.recording_id == recordings.c.id)
    )
    query = (
        _SELECT_FOR_WORKLIST.outerjoin(
            progress,
            and_(progress.c.recording_id == recordings.c.id, progress.c.reviewer_id == reviewer_id),
        )
        .add_columns(
            progress.c.decided_count,
            analysis_episode_count.order_by(analyses.c.id.desc())
            .limit(1)
            .scalar_subquery()
            .label("detected_count"),
            progress.c.episode_count,
            report_is_outdated.order_by(reports.c.id.desc()).limit(1).scalar_subquery().label("outdated"),
            exists()
            .where(decisions.c.recording_id == recordings.c.id, decisions.c.reviewer_id == reviewer_id)
            .label("has_decisions"),
        )
        .where(recordings.c.listed)
        .order_by(recordings.c.opened_at.desc())
    )
    with database.begin_read() as connection:
        visibility = Visibility(is_blind_reviewer(connection, reviewer))
        others = list_other_progress(connection, reviewer) if visibility.shows_other_reviewers else {}
        open_by = list_other_windows(database, connection)
        result = connection.execute(query)
        # A named tuple's fields are several times quicker to read than a row's.
        Record = namedtuple("Record", result.keys())  # type: ignore[misc]
        records: list[Any] = list(map(Record._make, result.all()))
    return [
        _create_worklist_item(record, visibility, others.get(record.id, ()), open_by.get(record.id, ()))
        for record in records
    ]


def _create_worklist_item(
    row: Row[Any],
    visibility: Visibility,
    other_progress: Sequence[tuple[str, ReviewProgress | None]],
    open_by: Sequence[str],
) -> WorklistItem:
    decided_count = row.decided_count or 0
    episode_count = row.detected_count if row.episode_count is None else row.episode_count
    if not visibility.shows_model or row.detected_count is None:
        episode_count = None
    if row.outdated is not None:
        status = WorklistStatus.CHANGED_SINCE_SIGNING if row.outdated else WorklistStatus.SIGNED
    elif row.problem:
        status = WorklistStatus.FAILED
    elif row.has_decisions:
        status = WorklistStatus.REVIEWED if decided_count == episode_count else WorklistStatus.IN_REVIEW
    else:
        status = WorklistStatus.NEW if row.detected_count is None else WorklistStatus.TO_REVIEW
    return WorklistItem(
        deserialize_recording(row),
        status,
        decided_count,
        episode_count,
        row.problem,
        other_progress,
        open_by,
    )
