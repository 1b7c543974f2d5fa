"""Finds the columns of a table of labels, which may be a file or a DataFrame."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from isoline.common.csv_tables import Table, normalize_column_name, parse_table, read_table_text
from isoline.errors import IsolineError

if TYPE_CHECKING:
    from pandas import DataFrame, Series

LEAD_SEPARATOR = ";"
MEASUREMENT_COLUMNS = ("peak_uv", "probability", "heart_rate_bpm")
_DATA_FRAME_PATH = Path("DataFrame")
# Each column's titles. Of several in one table, the first listed is read.
_TITLES_BY_COLUMN = {
    "onset_s": ("onset_s", "start_s", "onset", "start", "begin", "from", "onset_time", "start_time"),
    "offset_s": (
        *("offset_s", "end_s", "stop_s", "offset", "end", "stop", "to"),
        *("offset_time", "end_time", "stop_time"),
    ),
    "extremum_s": ("extremum_s", "extremum", "extremum_time", "peak_time"),
    "date": ("start_date", "onset_date", "date"),
    "kind": ("kind", "type", "episode_type", "event_type", "category", "class", "label"),
    "decision": ("decision", "verdict"),
    "reviewer": ("reviewer", "reader", "annotator"),
    "recording": (
        *("recording", "recording_id", "recording_name", "record", "record_id", "record_name"),
        *("file", "file_name", "path"),
    ),
    **{
        name: (name,)
        for name in (
            "reason",
            "comment",
            "leads",
            "meets_1x1x1",
            "blind",
            "adjudication",
            "adjudicated_spans_s",
        )
    },
    **{name: (name,) for name in MEASUREMENT_COLUMNS},
}
_SUMMARY_ROW = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|median):?", re.IGNORECASE)
"""The first filled cell of a row that a spreadsheet computes from the others."""
_ALL_TITLES = tuple(chain(*_TITLES_BY_COLUMN.values()))


def read_label_table(path: Path) -> Table:
    return _parse_label_table(path, read_table_text(path))


def convert_frame_to_table(frame: "DataFrame") -> Table:
    """Passes it through CSV, so that it is read by the same rules as a file. Its first row is line 2."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise IsolineError(
            f"import_labels: `labels` must be a path or a DataFrame, not {type(frame).__name__}. "
            "Call pandas.DataFrame(labels), with the columns onset_s and offset_s."
        )
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if len(frame):
        frame = frame.apply(_convert_column).convert_dtypes()
    return _parse_label_table(_DATA_FRAME_PATH, frame.to_csv(index=False, lineterminator="\n"))


def get_title(table: Table, column: str) -> str:
    return table.header[table.columns[column]]


def _convert_column(values: "Series") -> "Series":
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if values.dtype == object:
        return values.map(
            lambda cell: LEAD_SEPARATOR.join(map(str, cell)) if isinstance(cell, list | tuple) else cell
        )
    return values


def _parse_label_table(path: Path, text: str) -> Table:
    table = parse_table(path, text, (), _ALL_TITLES)
    columns = {
        column: indices[0]
        for column, titles in _TITLES_BY_COLUMN.items()
        if (indices := [table.columns[title] for title in titles if title in table.columns])
    }
    if missing := [column for column in ("onset_s", "offset_s") if column not in columns]:
        raise IsolineError(
            f"{path}: has no column {' or '.join(missing)}, which may also be named Start and End; "
            f"its header reads {', '.join(table.header)[:200]!r}."
        )
    lines = tuple(line for line in table.lines if not _SUMMARY_ROW.fullmatch(next(filter(None, line[1]))))
    return replace(table, columns=columns, lines=lines)


def states_seconds(table: Table) -> bool:
    """Whether the onsets' title gives the unit, as `onset_s` and `Start (s)` do."""
    return normalize_column_name(get_title(table, "onset_s")) in ("onsets", "starts")
