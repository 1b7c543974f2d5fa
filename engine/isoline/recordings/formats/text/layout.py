"""Detects the separator, header, metadata and columns from the start of a text file."""

import csv
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from isoline.common import value_parsing
from isoline.common.csv_tables import normalize_column_name
from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.channel_labels import G_PER_UNIT, get_millivolts_per_unit, is_ecg_label
from isoline.recordings.formats import limits

HEAD_BYTES = 128 << 10
FOOTER_BYTES = 4096
MAX_PREAMBLE_LINE_LENGTH = 16 << 10
SAMPLED_ROW_COUNT = 60
MIN_SAMPLE_ROWS = 8
WHITESPACE_SEPARATOR = " "
NO_SEPARATOR = "\x1f"
SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hours"), 3600.0),
}
TIME_NAME = re.compile(r".*(time|zeit|temps|tiempo|elapsed|epoch|clock).*|t|ts|date|datum|utc")
INDEX_NAME = re.compile(r"(sample|row)?(s|n|no|nr|num|number|index|idx|id|count|counter)?|unnamed0")
TIMESTAMP = re.compile(r".*\d:\d\d.*|\d{1,4}([./-])\d{1,2}\1\d{2,4}")
BRACKETED_UNIT = re.compile(r"(.*?)[\s_]*[(\[]([^()\[\]]*)[)\]]")
TRAILING_UNIT = re.compile(r"(?:(.*?)(?:\s+in\s+|[\s_/,-]+))?([^\s_/,-]+)")
METADATA_ENTRY = re.compile(r"([^:=]*[^\W\d][^:=\d]*)[:=]\s*(.+)")
COMMA_NUMBER = re.compile(r"[+−-]?\d+(,\d+)?([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Column:
    index: int
    label: str
    unit: str
    cells: list[str] = field(repr=False)
    """From the start of the file."""
    zero: float = 0.0
    step: float = 1.0
    """A cell's value in `unit` is (cell - zero) * step."""
    max_count: float | None = None
    """The cells are converter counts from 0 to this value."""
    counter_modulus: int | None = None
    """The cells count samples, and wrap around at this value."""

    @property
    def first_value(self) -> str:
        return next((cell for cell in self.cells if not value_parsing.is_blank(cell)), "")

    @property
    def has_timestamps(self) -> bool:
        return bool(TIMESTAMP.fullmatch(self.first_value))

    @property
    def has_time_label(self) -> bool:
        return _is_time_label(self.label) or (
            not self.label and normalize_column_name(self.unit) in SECONDS_PER_UNIT
        )


@dataclass(frozen=True)
class TextLayout:
    separator: str
    header: list[str]
    columns: tuple[Column, ...]
    key_columns: tuple[int, ...]
    """The indices of the columns with a number or a time in most rows."""
    metadata: dict[str, str]
    """Key-value pairs from the lines above the table, by normalized key."""
    first_byte: int
    first_line: int
    decimal_mark: str | None
    preamble: list[str]
    """The lines above the first sample."""
    day_first: bool | None
    """The order of the fields in a date such as 04/03/2021; None if the file does not show it."""
    first_pass: "TextLayout | None" = None
    """The layout before a misread header was corrected. Fingerprints hash the first pass."""


def split_lines(lines: list[str], separator: str) -> list[list[str]]:
    if separator == WHITESPACE_SEPARATOR:
        return [line.split() for line in lines]
    rows = []
    for line in lines:
        cells = line.split(separator)
        if '"' in line:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        rows.append([cell.strip().strip("'") for cell in cells])
    return rows


def is_sample_row(cells: list[str], key_columns: tuple[int, ...]) -> bool:
    key_cells = [
        cells[index]
        for index in key_columns
        if index < len(cells) and not value_parsing.is_blank(cells[index])
    ]
    return bool(key_cells) and all(map(_is_value, key_cells))


def read_text_layout(path: Path) -> TextLayout:
    with path.open("rb") as file:
        raw_lines = file.read(HEAD_BYTES).splitlines(keepends=True)
        if file.read(1):
            raw_lines.pop()
        file.seek(max(0, path.stat().st_size - FOOTER_BYTES))
        last_lines = file.read().decode(errors="surrogateescape").splitlines()[1:]
    lines = [line.decode("utf-8-sig", "surrogateescape").strip("\r\n") for line in raw_lines]
    digit_lines = [line for line in lines if re.search(r"\d", line)]
    sampled_lines = digit_lines[len(digit_lines) // 2 :][
        :: max(1, len(digit_lines) // (2 * SAMPLED_ROW_COUNT))
    ]
    separator = _detect_separator(sampled_lines)
    rows = split_lines(lines, separator)
    key_columns = _find_key_columns(split_lines(sampled_lines, separator))
    first_row = _find_first_sample_row(rows, key_columns)
    header, _, metadata = _read_preamble(lines[:first_row], separator, key_columns, False)
    if separator == "," and _is_one_column_of_decimal_commas(sampled_lines, header, metadata):
        separator, key_columns = NO_SEPARATOR, (0,)
        rows = split_lines(lines, separator)

    def build_layout(first_row: int, allow_any_unit: bool) -> TextLayout:
        header, units, metadata = _read_preamble(lines[:first_row], separator, key_columns, allow_any_unit)
        columns = _build_columns(rows[first_row:], header, units, key_columns)
        date_cells = [*rows[first_row], *(cell for row in split_lines(last_lines, separator) for cell in row)]
        return TextLayout(
            separator=separator,
            header=header,
            columns=columns,
            key_columns=key_columns,
            metadata=metadata,
            first_byte=sum(map(len, raw_lines[:first_row])),
            first_line=first_row + 1,
            decimal_mark=_detect_decimal_mark(
                [cell for index in key_columns for cell in columns[index].cells], separator
            ),
            preamble=[line[:MAX_PREAMBLE_LINE_LENGTH] for line in lines[:first_row]],
            day_first=value_parsing.infer_day_first_in_sequence(date_cells),
        )

    layout = build_layout(first_row, False)
    corrected_row = first_row
    while corrected_row and _lacks_only_first_value(rows[corrected_row - 1], key_columns):
        corrected_row -= 1
    if (
        corrected_row < first_row
        or _read_preamble(lines[:first_row], separator, key_columns, True)[0] != layout.header
    ):
        return replace(build_layout(corrected_row, True), first_pass=layout)
    return layout


def _build_columns(
    rows: list[list[str]], header: list[str], units: list[str], key_columns: tuple[int, ...]
) -> tuple[Column, ...]:
    body = [row for row in rows if any(row) and row != header]
    column_count = max(len(header), Counter(map(len, body)).most_common(1)[0][0], key_columns[-1] + 1)
    limits.check_count(column_count, limits.MAX_CHANNELS, "columns")
    columns = []
    for index in range(column_count):
        label, unit = _split_unit(unicodedata.normalize("NFKC", _get_cell(header, index)))
        cells = [_get_cell(row, index) for row in body if len(row) > key_columns[0]]
        columns.append(Column(index, label, unit or _get_cell(units, index).strip("()[]"), cells))
    return tuple(columns)


def _lacks_only_first_value(cells: list[str], key_columns: tuple[int, ...]) -> bool:
    """A row whose timestamp is NaN is a row of samples, not a header."""
    return value_parsing.is_blank(_get_cell(cells, key_columns[0])) and is_sample_row(cells, key_columns)


def _get_cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _is_value(cell: str) -> bool:
    return len(cell) < 64 and (value_parsing.is_number(cell) or bool(TIMESTAMP.fullmatch(cell)))


def _is_time_label(label: str) -> bool:
    return bool(TIME_NAME.fullmatch(normalize_column_name(label)))


def _detect_separator(lines: list[str]) -> str:
    for separator in ";\t|,":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    return (
        WHITESPACE_SEPARATOR
        if 2 * sum(len(line.split()) > 1 for line in lines) > len(lines)
        else NO_SEPARATOR
    )


def _find_key_columns(rows: list[list[str]]) -> tuple[int, ...]:
    value_counts = Counter(index for row in rows for index, cell in enumerate(row) if _is_value(cell))
    return tuple(sorted(index for index, count in value_counts.items() if 2 * count > len(rows)))


def _find_first_sample_row(rows: list[list[str]], key_columns: tuple[int, ...]) -> int:
    """A row with one non-numeric cell still counts as a sample row; its error is reported later."""
    run: list[int] = []
    for index, row in enumerate(rows):
        key_cells = [_get_cell(row, column) for column in key_columns]
        if not any(key_cells):
            continue
        if key_columns[0] > 0:
            has_samples = all(map(_is_value, key_cells))
        else:
            has_samples = _is_value(key_cells[0]) or (not key_cells[0] and any(map(_is_value, key_cells)))
        if has_samples or all(key.casefold() in ("nan", "na") for key in key_cells):
            run.append(index)
            if len(run) == MIN_SAMPLE_ROWS:
                return run[0]
        elif len(run) < 2 or (len(key_cells) > 1 and not any(map(_is_value, key_cells))):
            # The preceding numbers were a year or a date in the title.
            run = []
    raise FileFormatError(
        "is not EDF, BDF, WFDB, ISHNE, DICOM or HL7 aECG, nor a table of samples in UTF-8 text"
    )


def _is_unit(text: str) -> bool:
    return (
        bool(get_millivolts_per_unit(text))
        or text.lower() in G_PER_UNIT
        or normalize_column_name(text) in SECONDS_PER_UNIT
    )


def _split_unit(name: str) -> tuple[str, str]:
    if bracketed := BRACKETED_UNIT.fullmatch(name):
        return bracketed[1], bracketed[2].strip()
    # V alone, or after "Lead", is a lead and not the volt.
    trailing = TRAILING_UNIT.fullmatch(name)
    if (
        trailing
        and _is_unit(trailing[2])
        and trailing[2].upper() != "V"
        and name.upper() not in ("E-S", "A-S")
    ):
        return trailing[1] or "", trailing[2]
    return name, ""


def _read_preamble(
    lines: list[str], separator: str, key_columns: tuple[int, ...], allow_any_unit: bool
) -> tuple[list[str], list[str], dict[str, str]]:
    """Returns the column names, the row of units below them, and the metadata above them."""
    lines = [line.lstrip("#% ")[:4096] for line in lines if re.search(r"\w", line)]
    header: list[str] = []
    units: list[str] = []
    rows = split_lines(lines, separator)
    if (
        len(rows) > 1
        and len(rows[-2]) >= len(rows[-1])
        and (_is_units_row(rows[-1]) or (allow_any_unit and _has_units_under_names(rows[-1], rows[-2])))
    ):
        units = rows.pop()
    if rows and separator == WHITESPACE_SEPARATOR:
        rows[-1] = re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", lines[len(rows) - 1])
    if rows and len(rows[-1]) > key_columns[-1] and not _is_metadata_line(lines[len(rows) - 1]):
        header = rows.pop()
    metadata = {}
    for line in lines[: len(rows)]:
        for name, value in _parse_metadata_line(line):
            metadata[normalize_column_name(name)] = value
    return header, units, metadata


def _is_units_row(cells: list[str]) -> bool:
    units = [cell.strip("()[]") for cell in cells if cell]
    is_recognized = [_is_unit(unit) or bool(re.search(r"mm:ss|interval|^bpm$|^-$", unit)) for unit in units]
    return all(is_recognized) and any(map(_is_unit, units))


def _has_units_under_names(cells: list[str], names: list[str]) -> bool:
    """A voltage under a lead's name identifies a row of units, whatever the other columns measure."""
    return any(
        get_millivolts_per_unit(cell.strip("()[]")) and is_ecg_label(name)
        for cell, name in zip(cells, names, strict=False)
    ) and sum(map(is_ecg_label, cells)) <= cells.count("V")


def _parse_metadata_line(line: str) -> list[tuple[str, str]]:
    """Parses `Name,value`, or one or more `Name: value`. A title is its own key."""
    if separator := re.search(r"[;\t|,]", line):
        cells = list(filter(None, split_lines([line], separator[0])[0]))
    else:
        cells = [line.strip('" ')]
    if len(cells) > 1 and not METADATA_ENTRY.fullmatch(cells[0]):
        return [(cells[0], ",".join(cells[1:]))]
    if len(cells) == 2 and cells[1][:1].isdigit():
        cells = [",".join(cells)]
    return [
        (match[1], match[2]) if (match := METADATA_ENTRY.fullmatch(cell)) else (cell, cell) for cell in cells
    ]


def _is_metadata_line(line: str) -> bool:
    """Distinguishes `Unit,µV` and `Rate: 250 Hz` from a row of column names."""
    metadata = _parse_metadata_line(line)
    if len(metadata) != 1:
        return bool(METADATA_ENTRY.match(line))
    name, value = metadata[0]
    label = _split_unit(name)[0]
    if (
        name == value
        or _is_time_label(label)
        or is_ecg_label(label)
        or INDEX_NAME.fullmatch(normalize_column_name(label))
    ):
        return bool(re.search(r"\d\s*(hz|hertz)\b", value, re.IGNORECASE))
    return bool(
        get_millivolts_per_unit(value)
        or value[:1].isdigit()
        or normalize_column_name(name) in ("unit", "lead")
    )


def _is_one_column_of_decimal_commas(lines: list[str], header: list[str], metadata: dict[str, str]) -> bool:
    cells = [line.strip('" ') for line in lines]
    if sum(map(bool, header)) > 1 or not all(COMMA_NUMBER.fullmatch(cell) for cell in cells):
        return False
    integer_parts = [float(cell.replace("−", "-").split(",")[0]) for cell in cells]
    if all(earlier < later for earlier, later in pairwise(integer_parts)):
        return False
    if not metadata and not any(re.search(r'^"|-0,|,0\d', line) for line in lines):
        raise FileFormatError(
            f"has rows such as {lines[0]!r}, which could be two leads or one number with a decimal comma; "
            "add a header row that names the leads"
        )
    return True


def _detect_decimal_mark(cells: list[str], separator: str) -> str | None:
    numbers = [cell for cell in dict.fromkeys(cells) if len(cell) < 64 and ":" not in cell]
    if mark := value_parsing.infer_decimal_mark(numbers, separator):
        return mark
    # Thousands marks would be missing from the small values.
    return next((mark for mark in ".," if all(mark in cell for cell in numbers if cell[-1:].isdigit())), None)
