"""The files that `isoline analyze` writes for one recording."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isoline import __version__
from isoline.analysis.burden import measure_burden
from isoline.analysis.finding_types import Finding
from isoline.analysis.findings.conclusion import Conclusion
from isoline.analysis.presentation.tables import TABLE_BUILDERS
from isoline.analysis.results import Analysis
from isoline.analysis.rhythm.summary import HolterSummary
from isoline.clinical import DISCLAIMER
from isoline.common.atomic_write import translate_write_errors
from isoline.common.csv_tables import write_columns
from isoline.common.output_ownership import (
    OwnedFiles,
    list_manifest_files,
    read_manifest,
    stage_output_directory,
    write_manifest,
)
from isoline.recordings.recording import Recording

SUMMARY_FILE_NAME = "summary.json"
_FILE_TIME_RESOLUTION_S = 2.0
ANALYSED = "analysed"
NOT_ANALYSABLE = "not analysable"

Summary = dict[str, Any]


def write_analysis(
    directory: Path, recording: Recording, analysis: Analysis, *, beats: bool = False, inputs: object = None
) -> Summary:
    """Replaces the earlier results in `directory`. The summary lists the other files with their hashes."""
    summary_path = directory / SUMMARY_FILE_NAME
    with stage_output_directory(summary_path, partial(list_analysis_files, directory)) as staging_directory:
        for name, build_columns in TABLE_BUILDERS.items():
            if beats or name != "beats":
                write_columns(staging_directory / f"{name}.csv", build_columns(analysis))
        sizes = {path.name: path.stat().st_size for path in sorted(staging_directory.iterdir())}
        summary = {**build_summary(recording, analysis), "inputs": inputs, "file_bytes": sizes}
        return write_manifest(staging_directory / SUMMARY_FILE_NAME, summary)


def list_analysis_files(directory: Path) -> OwnedFiles:
    summary_path, summary = directory / SUMMARY_FILE_NAME, read_summary(directory)
    if "sha256" in summary or not isinstance(summary.get("file_bytes"), dict):
        return list_manifest_files(summary_path, lambda manifest: "file_bytes" in manifest)
    # Release 0.1.0 recorded only sizes, and wrote the summary last.
    written_s = summary_path.stat().st_mtime + _FILE_TIME_RESOLUTION_S
    return {SUMMARY_FILE_NAME: True} | {
        path.name: path.stat().st_size == summary["file_bytes"][path.name]
        and path.stat().st_mtime <= written_s
        for path in directory.iterdir()
        if path.name in summary["file_bytes"]
    }


def remove_analysis(directory: Path) -> None:
    """Removes nothing if a file has been edited."""
    with translate_write_errors(directory):
        if all((owned_files := list_analysis_files(directory)).values()):
            for name in reversed(list(owned_files)):
                (directory / name).unlink()


def read_summary(directory: Path) -> Summary:
    return read_manifest(directory / SUMMARY_FILE_NAME)


def build_summary(recording: Recording, analysis: Analysis) -> Summary:
    burden = measure_burden(analysis, analysis.episodes)
    conclusion = Conclusion.from_analysis(analysis, recording.events)
    can_judge_episodes = conclusion.can_judge_episodes
    burden_values = {
        "minutes": burden.minutes,
        "mm_minutes": burden.mm_minutes,
        "minutes_per_24h": burden.minutes_per_24h,
        "mm_minutes_per_24h": burden.mm_minutes_per_24h,
    }
    return {
        "status": ANALYSED if burden.analysable_s else NOT_ANALYSABLE,
        "urgency": conclusion.urgency,
        "conclusion": conclusion.text,
        "duration_s": analysis.duration_s,
        "analysable_s": _round_finite(burden.analysable_s, 3),
        "analysable_s_by_lead": analysis.analysable_s_by_lead,
        "episode_count": len(analysis.episodes) if analysis.analysable_s else None,
        "ischemic_episode_count": burden.episode_count if can_judge_episodes else None,
        "burden": {
            name: _round_finite(value, 2) if can_judge_episodes else None
            for name, value in burden_values.items()
        },
        "pattern_probability": _round_finite(analysis.pattern_probability, 4),
        "rhythm": _serialize_rhythm(analysis.rhythm),
        "findings": [_serialize_finding(finding) for finding in analysis.findings],
        "model": {
            "name": analysis.model.name,
            "digest": analysis.model.digest,
            "validation": analysis.model.validation,
        },
        "recording": {
            "path": str(recording.path),
            "fingerprint": recording.fingerprint,
            "start": recording.start and recording.start.isoformat(),
            "leads": [{"name": lead.name, "fs_hz": lead.fs_hz} for lead in recording.leads],
            "gaps_s": recording.gaps_s,
            "notes": recording.notes,
            "simulated": recording.simulated,
        },
        "isoline_version": __version__,
        "disclaimer": DISCLAIMER,
    }


def _serialize_rhythm(rhythm: HolterSummary) -> dict[str, Any]:
    """Where no rhythm could be read, a count of 0 becomes null."""
    return {
        name: value if value or rhythm.rhythm_readable_s or name == "rhythm_readable_s" else None
        for name, value in asdict(rhythm).items()
    }


def _serialize_finding(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "text": finding.text,
        "onset_s": finding.onset_s,
        "offset_s": finding.offset_s,
        "leads": finding.leads,
    }


def _round_finite(value: float | None, digits: int) -> float | None:
    return None if value is None or not np.isfinite(value) else round(float(value), digits)
