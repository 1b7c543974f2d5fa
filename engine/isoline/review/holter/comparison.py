"""A recording's summary, the order of the worklist, and the comparison with the previous recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from isoline.analysis.burden import measure_burden
from isoline.analysis.findings.conclusion import Conclusion
from isoline.analysis.findings.severity import Urgency
from isoline.common.formatting import UNKNOWN
from isoline.common.time_constants import HOUR_S
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.summaries.repository import RecordingSummary
from isoline.review.store.summaries.worklist import WorklistItem, WorklistStatus

FIGURE_FORMATS = {
    "analysable_hours": ("ST analysable", "{:.1f} h"),
    "ischemic_count": ("Ischemic episodes", "{:,.0f}"),
    "ischemic_minutes": ("Time in ischemia", "{:,.0f} min"),
    "minutes_per_24h": ("Ischemia per 24 analysable hours", "{:,.0f} min"),
    "mean_rate_bpm": ("Mean heart rate", "{:.0f}/min"),
    "ventricular_fraction": ("Ventricular beats", "{:.2%}"),
    "supraventricular_fraction": ("Supraventricular beats", "{:.2%}"),
    "atrial_fibrillation_burden": ("Atrial fibrillation or flutter", "{:.1%}"),
}
"""The title and format of each stored key of `RecordingSummary.figures`."""
_MAX_RESTING_ROW_COUNT = 300


@dataclass(frozen=True)
class Comparison:
    previous_recording: StoredRecording
    previous: RecordingSummary
    current: RecordingSummary

    def format_rows(self) -> list[tuple[str, ...]]:
        """Returns (title, previous value, current value)."""
        rows: list[tuple[str, ...]] = [("Main finding", self.previous.headline, self.current.headline)]
        for key, (title, template) in FIGURE_FORMATS.items():
            values = (summary.figures.get(key) for summary in (self.previous, self.current))
            rows.append((title, *(UNKNOWN if value is None else template.format(value) for value in values)))
        return rows

    def list_beats_uv(self) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Returns (lead, previous resting beat, current one) for each lead that both recordings have."""
        previous = self.previous.resting_beats_uv
        return [
            (lead, np.array(previous[lead], float), np.array(beat_uv, float))
            for lead, beat_uv in self.current.resting_beats_uv.items()
            if lead in previous
        ]


def summarize_recording(conclusion: Conclusion) -> RecordingSummary:
    analysis, rhythm = conclusion.analysis, conclusion.analysis.rhythm
    burden = measure_burden(analysis, conclusion.ischemic_episodes)
    figures: dict[str, float | None] = {"analysable_hours": analysis.analysable_s / HOUR_S}
    if conclusion.can_judge_episodes:
        figures |= {
            "ischemic_count": burden.episode_count,
            "ischemic_minutes": burden.minutes,
            "minutes_per_24h": burden.minutes_per_24h,
        }
    if rhythm.rhythm_readable_s and rhythm.beats:
        figures |= {
            "mean_rate_bpm": rhythm.mean_rate_bpm,
            "ventricular_fraction": rhythm.ventricular_beats / rhythm.beats,
            "supraventricular_fraction": rhythm.supraventricular_beats / rhythm.beats,
            "atrial_fibrillation_burden": rhythm.atrial_fibrillation_burden,
        }
    position = next((statement.rank[1] for statement in conclusion.statements), 0)
    return RecordingSummary(
        conclusion.urgency, position, conclusion.headline, figures, _measure_resting_beats_uv(conclusion)
    )


def _measure_resting_beats_uv(conclusion: Conclusion) -> dict[str, list[int]]:
    """The median beat of each lead, over the readable rows whose heart rate is at most the median."""
    analysis, beats_uv = conclusion.analysis, {}
    for lead, (name, is_readable) in enumerate(zip(analysis.lead_names, analysis.readable.T, strict=True)):
        rows = np.flatnonzero(is_readable)
        rows = rows[np.argsort(analysis.rows.heart_rate_bpm[rows], kind="stable")[: (len(rows) + 1) // 2]]
        sampled_uv = analysis.windows.mean_beat_uv[rows[:: len(rows) // _MAX_RESTING_ROW_COUNT + 1], lead]
        if len(sampled_uv := sampled_uv[np.isfinite(sampled_uv).all(axis=1)]):
            beats_uv[name] = np.median(sampled_uv.astype(np.float32), axis=0).round().astype(int).tolist()
    return beats_uv


def get_start_key(recording: StoredRecording) -> tuple[datetime, int]:
    """Orders a patient's recordings. One without a date comes first."""
    return (recording.start.replace(tzinfo=None) if recording.start else datetime.min), recording.id


def compare_with_previous(store: Store, stored: StoredRecording, conclusion: Conclusion) -> Comparison | None:
    """With the patient's latest earlier recording that has a summary. Both need a date."""
    earlier = [
        other
        for other in store.recordings.list_all()
        if other.patient.id == stored.patient.id
        and other.start
        and get_start_key(other) < get_start_key(stored)
    ]
    for other in sorted(earlier, key=get_start_key, reverse=True):
        if summary := store.summaries.get(other.id):
            return Comparison(other, summary, summarize_recording(conclusion))
    return None


def sort_worklist(
    items: Sequence[WorklistItem], summaries: Mapping[int, RecordingSummary]
) -> list[WorklistItem]:
    """By the urgency of unsigned recordings, with signed ones last. A patient's recordings stay together."""

    def rank_item(item: WorklistItem) -> tuple[int, int]:
        if item.status == WorklistStatus.SIGNED:
            return len(Urgency), 0
        summary = summaries.get(item.recording.id)
        return (summary.urgency.rank, summary.severity_position) if summary else (Urgency.UNREADABLE.rank, 0)

    by_patient: dict[int, list[WorklistItem]] = {}
    for item in sorted(items, key=rank_item):
        by_patient.setdefault(item.recording.patient.id, []).append(item)
    return [item for patient_items in by_patient.values() for item in patient_items]
