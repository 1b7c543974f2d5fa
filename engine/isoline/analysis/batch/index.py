"""`recordings.csv`: a row with the outcome of each recording in a cohort."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from isoline.analysis.batch.output_files import Summary, read_summary
from isoline.common.csv_tables import Column, Columns, format_cell, write_columns
from isoline.common.output_ownership import check_output_file, write_output_file

INDEX_FILE_NAME = "recordings.csv"
FAILED = "failed"
# In the order of the file. Release 0.1.0 ended with `message`, and programs may rely on the positions.
_DTYPE_BY_COLUMN: dict[str, Any] = {
    "recording": "str",
    "folder": "str",
    "status": "str",
    "duration_s": "float64",
    "analysable_s": "float64",
    "episode_count": "Int64",
    "ischemic_episode_count": "Int64",
    "pattern_probability": "float64",
    "minutes_per_24h": "float64",
    "mm_minutes_per_24h": "float64",
    "message": "str",
    "urgency": "str",
}
_JOB = "analyze"


@dataclass(frozen=True)
class Outcome:
    path: Path
    directory: Path
    status: str
    message: str
    index_values: Mapping[str, object] = field(default_factory=dict)
    """The summary's values, by the name of their column in the index."""
    reused: bool = False


def create_outcome(path: Path, directory: Path, summary: Summary) -> Outcome:
    return Outcome(path, directory, summary["status"], summary["conclusion"], _select_index_values(summary))


def _select_index_values(summary: Summary) -> dict[str, object]:
    values = summary | summary["burden"] | {"message": summary["conclusion"]}
    return {name: values.get(name) for name in _DTYPE_BY_COLUMN if name not in ("recording", "folder")}


def build_index_columns(outcomes: Sequence[Outcome]) -> Columns:
    rows = [
        {
            **outcome.index_values,
            "recording": str(outcome.path),
            "folder": None if outcome.status == FAILED else outcome.directory.name,
            "status": outcome.status,
            "message": outcome.message,
        }
        for outcome in outcomes
    ]
    return {name: Column([row.get(name) for row in rows], dtype) for name, dtype in _DTYPE_BY_COLUMN.items()}


def check_index(output_directory: Path) -> None:
    """Raises if `write_index` could not replace the index. Call it before the summaries are replaced."""
    check_output_file(output_directory / INDEX_FILE_NAME, _JOB, _repeats_summaries)


def write_index(output_directory: Path, outcomes: Sequence[Outcome]) -> None:
    with write_output_file(output_directory / INDEX_FILE_NAME, _JOB) as temporary_path:
        write_columns(temporary_path, build_index_columns(outcomes))


def _repeats_summaries(path: Path) -> bool:
    """Recognises an index that was moved, or written from another workspace or by release 0.1.0."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            reader = csv.DictReader(file)
            columns = set(reader.fieldnames or ())
            return {"recording", "folder", "status", "message"} <= columns <= set(_DTYPE_BY_COLUMN) and all(
                row["status"] == FAILED or _repeats_summary(row, path.parent / row["folder"])
                for row in reader
            )
    except (ValueError, KeyError, TypeError, csv.Error):
        return False


def _repeats_summary(row: dict[str, str], directory: Path) -> bool:
    values = _select_index_values(read_summary(directory))
    return all(cell == format_cell(values[name]) for name, cell in row.items() if name in values)
