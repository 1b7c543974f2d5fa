"""Saves and loads the summaries."""

from dataclasses import dataclass, field

from sqlalchemy import select

from isoline.analysis.findings.severity import Urgency
from isoline.review.store.database import Repository, upsert_row
from isoline.review.store.summaries.schema import recording_summaries

_columns = recording_summaries.c


@dataclass(frozen=True)
class RecordingSummary:
    urgency: Urgency
    severity_position: int
    """Of the main finding, among those of its urgency. Lower is more severe."""
    headline: str
    figures: dict[str, float | None] = field(default_factory=dict)
    """None where a figure could not be measured."""
    resting_beats_uv: dict[str, list[int]] = field(default_factory=dict)
    """By readable lead, over BEAT_TIME_S."""


class SummaryRepository(Repository):
    def save(self, recording_id: int, summary: RecordingSummary) -> None:
        if summary != self.get(recording_id):
            row = {
                "recording_id": recording_id,
                "urgency": summary.urgency.value,
                "severity_position": summary.severity_position,
                "headline": summary.headline,
                "figures": summary.figures,
                "resting_beats_uv": summary.resting_beats_uv,
            }
            with self._database.begin_write(recording_id) as connection:
                upsert_row(connection, recording_summaries, row)

    def get(self, recording_id: int) -> RecordingSummary | None:
        for row in self._database.fetch_rows(
            select(recording_summaries).where(_columns.recording_id == recording_id)
        ):
            return RecordingSummary(
                Urgency(row.urgency), row.severity_position, row.headline, row.figures, row.resting_beats_uv
            )
        return None

    def get_headlines(self) -> dict[int, RecordingSummary]:
        """By recording id, without the figures and beats."""
        rows = self._database.fetch_rows(
            select(_columns.recording_id, _columns.urgency, _columns.severity_position, _columns.headline)
        )
        return {
            recording_id: RecordingSummary(Urgency(urgency), severity_position, headline)
            for recording_id, urgency, severity_position, headline in map(tuple, rows)
        }
