"""What each reviewer has been shown of a recording. After any exposure, their marks on it are not blind."""

from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import Connection, select

from isoline.review.store.database import Repository
from isoline.review.store.reviewers import get_or_insert_reviewer, select_reviewer_id
from isoline.review.store.schema import decisions, exposures, recordings


class Subject(StrEnum):
    MODEL = "model"
    REVIEWERS = "reviewers"


def list_exposures(connection: Connection, recording_id: int, reviewer: str) -> set[Subject]:
    query = select(exposures.c.subject).where(
        exposures.c.recording_id == recording_id, exposures.c.reviewer_id == select_reviewer_id(reviewer)
    )
    return set(map(Subject, connection.scalars(query)))


class ExposureRepository(Repository):
    def record(self, reviewer: str, subject: Subject, recording_ids: Iterable[int]) -> None:
        """Call it before showing `subject`. It writes only the first exposure, which is permanent."""
        recording_ids = set(recording_ids)
        only_id = next(iter(recording_ids)) if len(recording_ids) == 1 else None
        exposed = select(exposures.c.recording_id).where(
            exposures.c.reviewer_id == select_reviewer_id(reviewer), exposures.c.subject == subject
        )
        query = select(recordings.c.id).where(recordings.c.id.not_in(exposed))
        if only_id is not None:
            query = query.where(recordings.c.id == only_id)
        with self._database.begin_read() as connection:
            if recording_ids.isdisjoint(connection.scalars(query).all()):
                return
        with self._database.begin_write(only_id) as connection:
            row = {
                "reviewer_id": get_or_insert_reviewer(connection, reviewer),
                "subject": subject,
                "seen_at": datetime.now(UTC),
            }
            if new_ids := recording_ids.intersection(connection.scalars(query).all()):
                connection.execute(exposures.insert(), [row | {"recording_id": new_id} for new_id in new_ids])

    def find_exposed_ids(self, reviewer: str, before: datetime | None = None) -> set[int]:
        query = select(exposures.c.recording_id).where(
            exposures.c.reviewer_id == select_reviewer_id(reviewer)
        )
        rows = self._database.fetch_rows(query.where(exposures.c.seen_at < before) if before else query)
        return {row.recording_id for row in rows}

    def find_blindly_read_ids(self, reviewer: str) -> set[int]:
        """The recordings that `reviewer` has marked blind, and has had no exposure to since."""
        reviewer_id = select_reviewer_id(reviewer)
        marked = select(decisions.c.recording_id).where(
            decisions.c.reviewer_id == reviewer_id, decisions.c.blind
        )
        exposed = select(exposures.c.recording_id).where(exposures.c.reviewer_id == reviewer_id)
        with self._database.begin_read() as connection:
            return set(connection.scalars(marked.except_(exposed)))
