"""The table of text dialects: how each is recognised, and what its header and its recorder imply."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from isoline.common.csv_tables import normalize_column_name
from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.channel_labels import is_ecg_label
from isoline.recordings.channels.high_pass import FilterType, HighPassFilter
from isoline.recordings.formats.text.layout import Column, TextLayout, split_lines
from isoline.recordings.formats.text.metadata import find_keyed_rate_hz, find_stated_gain

LABCHART_FIELD = re.compile(r'[\s"]*([A-Za-z]+)=')
LABCHART_RANGE = re.compile(r"[±+-]?[\d.,]+\s*(.*)")
EXCEL_EPOCH = datetime(1899, 12, 30)
# The ECG sensors of BITalino and biosignalsplux map this range, centred on zero, onto the converter's.
OPENSIGNALS_RANGE_MV = 3.0
POLAR_RATE_RANGE_HZ = (129.5, 130.5)
POLAR_HIGH_PASS = HighPassFilter(0.7)


@dataclass(frozen=True)
class Dialect:
    matches: Callable[[TextLayout], object]
    adapt: Callable[[TextLayout], TextLayout] = lambda layout: layout
    """Names and scales the columns, and completes the metadata."""
    high_pass: HighPassFilter | None = None
    """From the maker's specification, for files that state no filter."""
    block_field: re.Pattern[str] | None = None
    """A line of the header that starts each further block of samples."""


def find_dialect(layout: TextLayout) -> Dialect:
    return next(dialect for dialect in DIALECTS if dialect.matches(layout))


def has_polar_signature(labels: Sequence[str], fs_hz: float) -> bool:
    """Many apps export the H10's signal, and no other common recorder samples at 130 Hz."""
    min_hz, max_hz = POLAR_RATE_RANGE_HZ
    return min_hz < fs_hz < max_hz and [label.casefold() for label in labels] == ["ecg"]


def _has_line(pattern: str) -> Callable[[TextLayout], bool]:
    return lambda layout: any(re.search(pattern, line, re.IGNORECASE) for line in layout.preamble)


def _has_columns(*names: str) -> Callable[[TextLayout], bool]:
    return lambda layout: {normalize_column_name(column.label) for column in layout.columns}.issuperset(names)


def _adapt_table(layout: TextLayout) -> TextLayout:
    """Above a single column, a line such as `fs 250` is not the column's name."""
    has_names = any(is_ecg_label(column.label) or column.has_time_label for column in layout.columns)
    header_line = [" ".join(layout.header)]
    if has_names or not (find_keyed_rate_hz(header_line) or find_stated_gain(header_line)):
        return layout
    return replace(layout, columns=tuple(replace(column, label="", unit="") for column in layout.columns))


def _parse_labchart_fields(lines: Sequence[str], separator: str) -> dict[str, list[str]]:
    """The values of each field, by its name in lower case."""
    fields = {}
    for name, *values in split_lines([line for line in lines if LABCHART_FIELD.match(line)], separator):
        while values and not values[-1]:
            values.pop()
        fields[name.lower().removesuffix("=")] = values
    return fields


def _get_labchart_units(fields: dict[str, list[str]]) -> list[str]:
    """The unit is that of the range, unless the channel has a unit conversion."""
    names = dict(enumerate(fields.get("unitname", ())))
    ranges = dict(enumerate(map(LABCHART_RANGE.fullmatch, fields.get("range", ()))))
    return [
        names[index] if names.get(index, "*") not in ("*", "") else (ranges.get(index) or ["", ""])[1]
        for index in range(len(fields.get("channeltitle", ())))
    ]


def _parse_labchart_start(fields: dict[str, list[str]]) -> datetime | None:
    """From the serial date, since the date text after it is in the computer's locale."""
    try:
        day_count = float(fields["exceldatetime"][0].replace(",", "."))
        return EXCEL_EPOCH + timedelta(milliseconds=round(day_count * 86_400_000))
    except (LookupError, ValueError, OverflowError):
        return None


def _adapt_labchart(layout: TextLayout) -> TextLayout:
    fields = _parse_labchart_fields(layout.preamble, layout.separator)
    titles = fields.get("channeltitle", [])
    columns = [column for column in layout.columns if any(cell[:1] not in ("", "#") for cell in column.cells)]
    time_count = len(columns) - len(titles)
    if time_count < 0 or not titles or columns[-1].index != len(columns) - 1:
        raise FileFormatError(
            f"is LabChart text with {len(titles)} channel titles for {len(columns)} columns"
        )
    names = [*[("time", "")] * time_count, *zip(titles, _get_labchart_units(fields), strict=True)]
    start = _parse_labchart_start(fields)
    return replace(
        layout,
        header=[],
        columns=tuple(
            replace(column, label=label, unit=unit)
            for column, (label, unit) in zip(columns, names, strict=True)
        ),
        metadata={"start": start.isoformat()} if start else {},
    )


def parse_block_onsets_s(layout: TextLayout, headers: Sequence[Sequence[str]]) -> list[float] | None:
    """The onset of each further LabChart block, or None if a block has no date."""
    first, *others = (
        _parse_labchart_fields(lines, layout.separator) for lines in (layout.preamble, *headers)
    )
    for number, fields in enumerate(others, 2):
        is_alike = all(fields.get(name) == first.get(name) for name in ("interval", "channeltitle"))
        if not is_alike or _get_labchart_units(fields) != _get_labchart_units(first):
            raise FileFormatError(
                f"changes its sampling interval, channels or units in block {number}; "
                "export the blocks separately"
            )
    starts = list(filter(None, map(_parse_labchart_start, (first, *others))))
    if len(starts) <= len(others):
        return None
    return [(start - starts[0]).total_seconds() for start in starts[1:]]


def _adapt_opensignals(layout: TextLayout) -> TextLayout:
    if "\n".join(layout.preamble).partition("EndOfHeader")[2].strip(f' "\n{layout.separator}'):
        raise FileFormatError(f"line {layout.first_line - 1} is not a row of samples")
    try:
        header = next(json.loads(line[line.index("{") :]) for line in layout.preamble if '{"' in line)
        devices = sorted(header.values(), key=lambda device: device.get("position", 0))
        described = [column for device in devices for column in _describe_opensignals_columns(device)]
        columns = tuple(
            replace(column, index=index, cells=layout.columns[index].cells)
            for index, column in enumerate(described)
        )
        first = devices[0]
        metadata = {"samplingrate": str(first["sampling rate"]), "device": str(first.get("device", ""))}
        if "date" in first:
            hour, minute, second = (float(part) for part in first["time"].split(":"))
            start = datetime.strptime(first["date"], "%Y-%m-%d") + timedelta(
                hours=hour, minutes=minute, seconds=second
            )
            metadata["start"] = start.isoformat()
    except (
        StopIteration,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ):
        raise FileFormatError("has a damaged OpenSignals header") from None
    return replace(layout, header=[], columns=columns, metadata=metadata)


def _describe_opensignals_columns(device: dict[str, Any]) -> Iterator[Column]:
    names, labels, resolutions = device["column"], device["label"], device.get("resolution", [])
    sensors = dict(zip(labels, device["sensor"], strict=False))
    # The resolution is listed for every column, or only for the analogue channels.
    bit_counts = dict(zip(names if len(resolutions) == len(names) else labels, resolutions, strict=False))
    for name in names:
        sensor = str(sensors.get(name, ""))
        if name == "nSeq":
            yield Column(0, "sample", "", [], counter_modulus=int(2.0 ** int(bit_counts.get(name, 16))))
        elif not sensor.upper().startswith("ECG"):
            yield Column(0, f"{name} ({sensor})" if sensor else str(name), "", [])
        elif device.get("convertedValues"):
            yield Column(0, f"{name} (ECG)", "mV", [])
        elif name in bit_counts:
            level_count = 2.0 ** int(bit_counts[name])
            yield Column(
                0,
                f"{name} (ECG)",
                "mV",
                [],
                level_count / 2,
                OPENSIGNALS_RANGE_MV / level_count,
                level_count - 1,
            )
        else:
            yield Column(0, f"{name} (ECG)", "", [])


DIALECTS = (
    Dialect(_has_line(r"^\W*ChannelTitle="), _adapt_labchart, block_field=LABCHART_FIELD),
    Dialect(
        _has_line(r'OpenSignals Text|^#\s*\{".*"sampling rate"'), _adapt_opensignals, HighPassFilter(0.5)
    ),
    # Polar Sensor Logger and ECGLogger.
    Dialect(_has_columns("sensortimestamp", "ecg"), high_pass=POLAR_HIGH_PASS),
    Dialect(_has_columns("time", "ecg", "hr", "rr"), high_pass=POLAR_HIGH_PASS),
    Dialect(_has_line(r"\bPolar[\W_]*H10\b"), _adapt_table, POLAR_HIGH_PASS),
    # Apple filters the export, and does not publish how.
    Dialect(
        _has_line(r"\bWatch\d+,\d|\bApple\W*Watch"), high_pass=HighPassFilter(None, FilterType.UNKNOWN_CUTOFF)
    ),
    Dialect(lambda _: True, _adapt_table),
)
