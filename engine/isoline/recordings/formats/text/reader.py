"""Delimited text from patches, watches and spreadsheets: any table with a time column or a stated rate."""

import re
from bisect import bisect_right
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from isoline.common import value_parsing
from isoline.common.csv_tables import normalize_column_name
from isoline.common.file_reading import FileFormatError
from isoline.common.intervals import find_true_runs
from isoline.common.text_decoding import decode_escapes
from isoline.recordings.channels.channel_labels import MARKER, get_millivolts_per_unit, is_ecg_label
from isoline.recordings.channels.high_pass import HighPassFilter, find_stated_high_pass
from isoline.recordings.fingerprint import (
    compute_fingerprint,
    serialize_float,
    serialize_list,
    serialize_text,
    serialize_tuple,
)
from isoline.recordings.formats import limits
from isoline.recordings.formats.source import (
    MIN_INVALID_GAP_S,
    Channel,
    SampleRun,
    Samples,
    Source,
    create_timeline_reader,
    find_gaps,
    normalize_spans,
    to_physical,
)
from isoline.recordings.formats.text.dialects import (
    POLAR_HIGH_PASS,
    find_dialect,
    has_polar_signature,
    parse_block_onsets_s,
)
from isoline.recordings.formats.text.layout import Column, TextLayout, read_text_layout
from isoline.recordings.formats.text.metadata import (
    LEAD_KEYS,
    find_metadata_rate_hz,
    find_stated_gain,
    find_stated_rate_hz,
    find_stated_start,
    find_stated_unit,
    parse_patient,
)
from isoline.recordings.formats.text.rows import TextRows
from isoline.recordings.formats.text.timestamps import (
    RowRun,
    TimestampTracker,
    find_clock,
    find_timing_columns,
)
from isoline.recordings.read_options import MissingReadOptionError, ReadOptions
from isoline.recordings.recording import Event
from isoline.recordings.saved_read_options import load_read_options

UNNAMED_SIGNAL = re.compile(r"|value|values|signal|voltage|amplitude|data|samples?")


def read_text(path: Path, options: ReadOptions) -> Source:
    limits.check_count(path.stat().st_size, limits.MAX_TEXT_BYTES, "bytes of text")
    layout = read_text_layout(path)
    first_pass = layout.first_pass or layout
    fingerprint = compute_fingerprint(_serialize_layout(first_pass), [(path, first_pass.first_byte)])
    dialect = find_dialect(layout)
    layout = dialect.adapt(layout)
    stated_hz, saved_hz = find_stated_rate_hz(layout), load_read_options(fingerprint).rate_hz
    rate_hz = stated_hz or options.rate_hz or saved_hz
    timing_columns = find_timing_columns(layout)
    signal_columns = _find_signal_columns(layout, timing_columns)
    if not signal_columns:
        raise FileFormatError("has times but no column of samples")
    clock = find_clock(layout, timing_columns, rate_hz)
    if not clock or clock.counts_samples:
        if not rate_hz:
            detail = ", and its time column does not show one" if timing_columns else ""
            raise MissingReadOptionError(f"{path}: does not state its sampling rate{detail}.", "rate_hz")
        limits.check_rate(rate_hz)

    lead_columns = [column for column in signal_columns if is_ecg_label(column.label)]
    checked_columns = [column.index for column in lead_columns or signal_columns]
    rows = TextRows(path, layout, checked_columns, bool(clock), dialect.block_field)
    tracker = TimestampTracker(clock) if clock else None
    missing_rows = _scan_rows(rows, checked_columns, tracker)
    fs_hz = tracker.estimate_rate_hz() if tracker else float(rate_hz or 0)
    notes: list[str] = []
    row_runs = _place_rows(layout, rows, tracker, fs_hz, notes)
    limits.check_duration(max(abs(run.onset_s) + run.row_count / fs_hz for run in row_runs))
    first_samples = [round(run.onset_s * fs_hz) for run in row_runs]
    covered_s = [
        (first / fs_hz, (first + run.row_count) / fs_hz)
        for first, run in zip(first_samples, row_runs, strict=True)
    ]
    duration_s = max(stop for _, stop in covered_s)
    gaps_s = [*find_gaps(covered_s, duration_s), *_find_missing_spans(missing_rows, row_runs, fs_hz)]

    high_pass = find_stated_high_pass(layout.preamble)
    if high_pass == HighPassFilter():
        is_polar = has_polar_signature([column.label for column in lead_columns], fs_hz)
        high_pass = dialect.high_pass or (POLAR_HIGH_PASS if is_polar else high_pass)

    def create_channel(column: Column) -> Channel:
        column = _apply_stated_scale(layout, column)

        def read(first_row: int, first: int, stop: int) -> Samples:
            return to_physical(rows.read(column.index, first_row, first, stop), column.zero, column.step)

        sample_runs = (
            SampleRun(first, run.row_count, partial(read, run.first_row))
            for first, run in zip(first_samples, row_runs, strict=True)
        )
        is_only_signal = len(signal_columns) == 1 and bool(
            UNNAMED_SIGNAL.fullmatch(normalize_column_name(column.label))
        )
        stated_lead = next((layout.metadata[name] for name in LEAD_KEYS if name in layout.metadata), "ECG")
        label = stated_lead if is_only_signal else column.label or f"Column {column.index + 1}"
        rails = (
            (-column.zero * column.step, (column.max_count - column.zero) * column.step)
            if column.max_count
            else None
        )
        return Channel(
            label, column.unit, fs_hz, create_timeline_reader(sample_runs), rails, high_pass, is_only_signal
        )

    if not clock:
        cause = "The time column could not be used" if timing_columns else "The file has no timestamps"
        notes.append(f"{cause}, so gaps cannot be detected: the samples are assumed to be continuous.")
    if stated_hz and abs(fs_hz / stated_hz - 1) > 1e-4:
        notes.append(
            f"The file states {stated_hz:g} Hz, but its timestamps give {fs_hz:g} Hz, which was used."
        )
    start, start_time = (clock.start, None) if clock and clock.start else find_stated_start(layout, notes)
    if clock and not start:
        start_time = start_time or clock.start_time
    return Source(
        channels=tuple(map(create_channel, signal_columns)),
        duration_s=duration_s,
        fingerprint=fingerprint,
        files=(path,),
        start=start,
        start_time=start_time,
        gaps_s=normalize_spans(gaps_s),
        notes=tuple(notes),
        patient=parse_patient(layout),
        read_events=lambda: [
            Event(_get_time_s(row_runs, fs_hz, row), decode_escapes(text)) for row, text in rows.comments
        ],
        equipment=layout.metadata.get("device", ""),
        # A saved rate that the file also states stays in the options key, which a signed report depends on.
        is_rate_from_options=stated_hz in (None, saved_hz) and (not clock or clock.counts_samples),
    )


def _serialize_layout(layout: TextLayout) -> str:
    return serialize_tuple(
        serialize_list(map(serialize_text, layout.header)),
        serialize_text(find_stated_unit(layout)),
        serialize_float(find_metadata_rate_hz(layout)),
    )


def _scan_rows(
    rows: TextRows, checked_columns: list[int], tracker: TimestampTracker | None
) -> list[tuple[int, int]]:
    """Passes the timestamps to `tracker`, and returns the runs of rows without any sample."""
    missing_rows: list[tuple[int, int]] = []
    for block in rows.scan({tracker.clock.column: tracker.clock.to_seconds} if tracker else {}):
        if tracker:
            tracker.add(block[tracker.clock.column])
        is_missing = np.all([np.isnan(block[column]) for column in checked_columns], axis=0)
        missing_rows += (find_true_runs(is_missing) + rows.count - len(is_missing)).tolist()
        limits.check_count(len(missing_rows), limits.MAX_SEGMENTS, "runs of missing samples")
    if not rows.count:
        raise FileFormatError("has no complete row of samples")
    return missing_rows


def _place_rows(
    layout: TextLayout, rows: TextRows, tracker: TimestampTracker | None, fs_hz: float, notes: list[str]
) -> list[RowRun]:
    headers = {row: lines for row, lines in rows.block_headers.items() if 0 < row < rows.count}
    if headers and (onsets_s := parse_block_onsets_s(layout, list(headers.values()))):
        runs: list[RowRun] = []
        for (first, stop), onset_s in zip(pairwise([0, *headers, rows.count]), [0.0, *onsets_s], strict=True):
            end_s = runs[-1].onset_s + runs[-1].row_count / fs_hz if runs else 0.0
            runs.append(RowRun(first, stop - first, max(onset_s, end_s)))
        return runs
    if headers:
        notes.append(
            f"The {len(headers) + 1} blocks have no start times, so gaps between them may be missing."
        )
    return (
        tracker.build_runs(fs_hz, rows.repeats_previous, notes) if tracker else [RowRun(0, rows.count, 0.0)]
    )


def _apply_stated_scale(layout: TextLayout, column: Column) -> Column:
    """A stated gain applies to integers, unless they are in microvolts: the gain then is their resolution."""
    unit = column.unit or find_stated_unit(layout)
    is_counts = (
        not column.max_count
        and (get_millivolts_per_unit(decode_escapes(unit)) or 1) >= 1
        and (not column.unit or is_ecg_label(column.label))
        and not any(re.search(r"[.,]\d*[1-9]", cell) for cell in column.cells)
    )
    if (
        is_counts
        and not MARKER.fullmatch(column.label)
        and (gain := find_stated_gain([column.unit, *layout.preamble]))
    ):
        return replace(column, unit="mV", step=1 / gain)
    return replace(column, unit=unit)


def _find_signal_columns(layout: TextLayout, timing_columns: list[Column]) -> list[Column]:
    """Numeric columns, plus lead and marker columns even if they start empty."""
    return [
        column
        for column in layout.columns
        if column not in timing_columns
        and (
            column.index in layout.key_columns
            or is_ecg_label(column.label)
            or (MARKER.fullmatch(column.label) and all(map(_is_number_or_blank, column.cells)))
        )
    ]


def _is_number_or_blank(cell: str) -> bool:
    return value_parsing.is_blank(cell) or value_parsing.is_number(cell)


def _get_time_s(row_runs: list[RowRun], fs_hz: float, row: float) -> float:
    run = row_runs[bisect_right(row_runs, row, key=lambda run: run.first_row) - 1]
    return run.onset_s + (row - run.first_row) / fs_hz


def _find_missing_spans(
    missing_rows: list[tuple[int, int]], row_runs: list[RowRun], fs_hz: float
) -> list[tuple[float, float]]:
    return [
        (_get_time_s(row_runs, fs_hz, first), _get_time_s(row_runs, fs_hz, stop - 1) + 1 / fs_hz)
        for first, stop in normalize_spans(missing_rows)
        if stop - first >= MIN_INVALID_GAP_S * fs_hz
    ]
