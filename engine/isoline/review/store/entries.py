"""Clinical data entered for a recording. A new entry supersedes the previous one, which is kept."""

from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select

from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.database import Repository
from isoline.review.store.reviewers import get_or_create_reviewer_id
from isoline.review.store.schema import entries

Payload = dict[str, Any]


class Topic(StrEnum):
    REPERFUSION = "reperfusion"
    DIARY = "diary"
    REFERRAL = "referral"
    OMITTED_STRIPS = "omitted_strips"
    SETTLED_LABELS = "settled_labels"
    """Present if the report lists the settled episodes instead of one reviewer's."""
    OUTCOME = "outcome"
    CONCLUSION = "conclusion"
    PATIENT = "patient"
    """Who confirmed the patient, and as whom."""
    ORDER = "order"
    """Who entered the order number, and which."""


def append_entries(
    connection: Connection, topic: Topic, payloads: Mapping[int, Payload | None], reviewer: str
) -> None:
    common_columns = {
        "reviewer_id": get_or_create_reviewer_id(connection, reviewer),
        "made_at": datetime.now(UTC),
        "topic": topic,
    }
    for recording_id, payload in payloads.items():
        if payload != _fetch_latest(connection, recording_id, topic):
            connection.execute(
                entries.insert(), {"recording_id": recording_id, "payload": payload, **common_columns}
            )
            append_audit_event(connection, AuditAction.ENTER, recording_id, reviewer, topic)


def _fetch_latest(connection: Connection, recording_id: int, topic: Topic) -> Payload | None:
    query = select(entries.c.payload).where(entries.c.recording_id == recording_id, entries.c.topic == topic)
    return connection.scalar(query.order_by(entries.c.id.desc()).limit(1))


class EntryRepository(Repository):
    def save(self, recording_id: int, topic: Topic, payload: Payload | None, reviewer: str) -> None:
        """None withdraws the entry."""
        with self._database.begin_write(recording_id) as connection:
            append_entries(connection, topic, {recording_id: payload}, reviewer)

    def save_many(self, topic: Topic, payloads: Mapping[int, Payload | None], reviewer: str) -> None:
        with self._database.begin_write() as connection:
            append_entries(connection, topic, payloads, reviewer)

    def get(self, recording_id: int, topic: Topic) -> Payload | None:
        with self._database.begin_read() as connection:
            return _fetch_latest(connection, recording_id, topic)

    def get_by_recording(self, topic: Topic) -> dict[int, Payload]:
        rows = self._database.fetch_rows(
            select(entries).where(entries.c.topic == topic).order_by(entries.c.id)
        )
        latest = {row.recording_id: row.payload for row in rows}
        return {recording_id: payload for recording_id, payload in latest.items() if payload is not None}
