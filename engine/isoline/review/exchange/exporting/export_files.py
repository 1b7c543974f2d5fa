"""The tables and the manifest of an export."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from isoline import __version__
from isoline.clinical import DISCLAIMER
from isoline.common.clock import compute_clock_time
from isoline.common.csv_tables import write_table
from isoline.common.intervals import get_episode_times
from isoline.common.output_ownership import write_manifest
from isoline.review.exchange.exporting.deidentification import deidentify_age_years, deidentify_lead_names
from isoline.review.exchange.exporting.export_columns import (
    DICTIONARY_HEADER,
    TABLE_NAMES,
    generate_dictionary_rows,
    list_columns,
)
from isoline.review.exchange.exporting.export_labels import ExportLabels
from isoline.review.exchange.exporting.export_waveforms import ExportFormat, PlannedClip, find_clip_index
from isoline.review.exchange.label_tables.columns import LEAD_SEPARATOR
from isoline.review.exchange.label_tables.rows import format_spans
from isoline.review.marks import Decision, Mark, Verdict
from isoline.review.store.stored_recording import StoredRecording

MANIFEST_FILE_NAME = "manifest.json"
PRODUCER = "Isoline export"

Cells = dict[str, Any]


@dataclass
class ExportFiles:
    directory: Path
    format: ExportFormat
    identified: bool
    pseudonyms: dict[str, str]
    rows: dict[str, list[Cells]] = field(default_factory=lambda: {table: [] for table in TABLE_NAMES})
    provenance: list[dict[str, Any]] = field(default_factory=list)

    def get_reviewer_label(self, name: str) -> str:
        return name if self.identified else self.pseudonyms[name]

    def add_recording(
        self, labels: ExportLabels, clips: Sequence[PlannedClip], clip_entries: list[Cells] | None
    ) -> None:
        """`clip_entries` describes each of `clips` as written, and is None if they could not be written."""
        recording = labels.recording
        self.provenance.append(
            {"recording": recording.pseudonym, "settings": recording.settings.to_json()}
            | ({"problem": "The waveforms could not be written."} if clip_entries is None else {})
            | {"clips": clip_entries or []}
        )
        clips = clips if clip_entries else ()
        clip_rows = [
            {"clip": clip.name, "clip_start_s": entry["start_s"], "duration_s": entry["duration_s"]}
            | {"content": clip.content}
            for clip, entry in zip(clips, clip_entries or (), strict=True)
        ]

        def serialize_marks(marks: Sequence[Mark]) -> Iterator[Cells]:
            for mark, cells in zip(marks, _serialize_marks(marks, recording), strict=True):
                index = find_clip_index(clips, mark)
                yield cells | ({"clip": None, "clip_start_s": None} if index is None else clip_rows[index])

        episode_rows = serialize_marks([decision.mark for decision in labels.episodes])
        signal = recording.signal
        rows = {
            "settled.csv": serialize_marks(labels.settled),
            "episodes.csv": map(self._add_decision_cells, episode_rows, labels.episodes),
            "clear.csv": [
                {
                    "reviewer": self.get_reviewer_label(clear.reviewer),
                    "onset_s": round(onset_s, 4),
                    "offset_s": round(offset_s, 4),
                    "decision": Verdict.CLEAR,
                    "blind": clear.blind,
                    "adjudication": clear.adjudicates,
                }
                for clear in labels.clear
                for onset_s, offset_s in clear.spans & signal
            ],
            "recordings.csv": [_serialize_recording(recording)],
            "clips.csv": clip_rows,
        }
        common_cells = {
            "recording": recording.pseudonym,
            "patient": recording.patient.pseudonym,
            "simulated": recording.simulated,
        }
        for table, table_rows in rows.items():
            self.rows[table] += [common_cells | row for row in table_rows]

    def finish(self, filters: dict[str, Any]) -> str:
        """Returns the export's identifier. It is a hash of the tables, so a repeated export is identical."""
        digest = hashlib.sha256()
        for table, rows in self.rows.items():
            columns, path = list_columns(table, self.identified), self.directory / table
            write_table(path, columns, ([row[column] for column in columns] for row in rows))
            digest.update(path.read_bytes())
        dictionary_rows = generate_dictionary_rows(self.identified)
        write_table(self.directory / "dictionary.csv", DICTIONARY_HEADER, dictionary_rows)
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        manifest = {
            "producer": PRODUCER,
            "isoline_version": __version__,
            "notice": DISCLAIMER,
            "export": digest.hexdigest()[:16],
            "format": self.format,
            "identified": self.identified,
            "exported_at": now if self.identified else None,
            "filters": filters,
            "recordings": self.provenance,
        }
        return str(write_manifest(self.directory / MANIFEST_FILE_NAME, manifest)["export"])

    def _add_decision_cells(self, cells: Cells, decision: Decision) -> Cells:
        return cells | {
            "reviewer": self.get_reviewer_label(decision.reviewer),
            "blind": decision.blind,
            # A model's name is free text; the digest after it is not.
            "model": decision.model if self.identified else decision.model.rpartition(" ")[2],
            "decided_at": decision.made_at.replace(microsecond=0),
        }


def _serialize_recording(recording: StoredRecording) -> Cells:
    return {
        "age_years": deidentify_age_years(recording),
        "sex": recording.patient.sex,
        "duration_s": round(recording.duration_s, 4),
        "signal_s": round(recording.signal.duration_s, 4),
        "leads": LEAD_SEPARATOR.join(deidentify_lead_names(recording.lead_names)),
        "patient_number": recording.patient.number,
        "name": recording.patient.name,
        "birth_date": recording.patient.birth_date,
        "start": recording.start,
        "file": str(recording.path),
    }


def _serialize_marks(marks: Sequence[Mark], recording: StoredRecording) -> Iterator[Cells]:
    lead_names = dict(zip(recording.lead_names, deidentify_lead_names(recording.lead_names), strict=True))
    signal_fractions = recording.signal.measure_fraction(*get_episode_times(marks).T[::2])
    for mark, signal_fraction in zip(marks, signal_fractions.round(3).tolist(), strict=True):
        cells = {
            "onset_s": mark.onset_s,
            "extremum_s": mark.extremum_s,
            "offset_s": mark.offset_s,
            "kind": mark.kind,
            "decision": mark.verdict,
            "is_ischemic": None if mark.verdict == Verdict.UNCERTAIN else mark.is_confirmed_ischemia,
            "reason": mark.reason,
            "leads": LEAD_SEPARATOR.join(lead_names[name] for name in mark.leads if name in lead_names),
            "peak_uv": mark.peak_uv,
            "probability": mark.probability,
            "heart_rate_bpm": mark.heart_rate_bpm,
            "meets_1x1x1": mark.meets_1x1x1 if mark.is_measured else None,
            "signal_share": signal_fraction,
            "source": mark.source,
            "adjudication": mark.adjudicates,
            "adjudicated_spans_s": format_spans(mark.replaces if mark.adjudicates else ()),
            "settled_by": "adjudication" if mark.adjudicates else "agreement",
            "onset_time": recording.start and compute_clock_time(recording.start, mark.onset_s),
            "comment": mark.comment,
        }
        yield {name: round(value, 4) if isinstance(value, float) else value for name, value in cells.items()}
