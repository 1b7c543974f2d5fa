"""Reads CSV tables in any dialect, and writes them with spreadsheet formulas escaped."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from isoline.common import value_parsing
from isoline.common.atomic_write import write_atomically
from isoline.common.file_reading import FileFormatError, translate_read_errors
from isoline.errors import IsolineError

if TYPE_CHECKING:
    from pandas import DataFrame

Value = TypeVar("Value")

SEPARATORS = ",;\t|"
MAX_TABLE_BYTES = 256 << 20
MAX_TITLE_ROWS = 100
ROWS_PER_WRITE = 8192
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]|'*[\t\r]")  # noqa: RUF001
YES_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "1,0", "ja", "oui", "si", "wahr", "vrai"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "0,0", "nein", "non", "falsch", "faux"), False),
}


def normalize_column_name(text: str) -> str:
    """Normalizes case and punctuation, so that `Onset (s)`, `onset-S` and `onset_s` are equal."""
    return re.sub(r"[\W_]+", "", text.casefold().replace("μ", "u"))


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    """As the file spells it."""
    columns: Mapping[str, int]
    """The index of each expected column that is present."""
    separator: str
    lines: tuple[tuple[int, tuple[str, ...]], ...] = field(repr=False)

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, line, cells) for line, cells in self.lines)

    def __len__(self) -> int:
        return len(self.lines)

    def list_ignored_columns(self) -> list[tuple[int, str]]:
        """(index, title) of each column that is not among `columns`."""
        return [column for column in enumerate(self.header) if column[0] not in self.columns.values()]

    def _collect_cells(self) -> set[str]:
        return {cells[index] for _, cells in self.lines for index in self.columns.values()}

    @cached_property
    def decimal_mark(self) -> str | None:
        return value_parsing.infer_decimal_mark(self._collect_cells(), self.separator)

    @cached_property
    def day_first(self) -> bool | None:
        return value_parsing.infer_day_first(self._collect_cells())


@dataclass(frozen=True)
class Row:
    """Each parser returns None for an empty cell or absent column, and raises for an invalid value."""

    table: Table = field(repr=False)
    line_number: int
    cells: tuple[str, ...]

    def get_text(self, column: str) -> str:
        return self.cells[self.table.columns[column]] if column in self.table.columns else ""

    def create_error(self, column: str, cause: str) -> IsolineError:
        return IsolineError(
            f"{self.table.path}, line {self.line_number}: {column} {self.get_text(column)[:60]!r} {cause}."
        )

    def parse_cell(self, column: str, parse: Callable[[str], Value]) -> Value | None:
        if len(self.cells) > len(self.table.header):
            raise IsolineError(
                f"{self.table.path}, line {self.line_number} has more cells than the header; "
                f"quote values that contain {self.table.separator!r}."
            )
        if value_parsing.is_blank(text := self.get_text(column)):
            return None
        try:
            return parse(text)
        except ValueError as error:
            raise self.create_error(column, str(error)) from None

    def parse_number(self, column: str) -> float | None:
        return self.parse_cell(column, lambda text: value_parsing.parse_number(text, self.table.decimal_mark))

    def parse_seconds(self, column: str) -> float | None:
        return self.parse_cell(
            column, lambda text: value_parsing.parse_seconds(text, self.table.decimal_mark)
        )

    def parse_datetime(self, column: str) -> datetime | None:
        return self.parse_cell(column, lambda text: value_parsing.parse_datetime(text, self.table.day_first))

    def parse_choice(self, column: str, values: Mapping[str, Value]) -> Value | None:
        """Ignores letter case, whitespace, hyphens and underscores."""

        def normalize(text: str) -> str:
            return re.sub(r"(?<=\w)[\s_-]+", "", text.casefold())

        def parse_choice(text: str) -> Value:
            for spelling, value in values.items():
                if normalize(spelling) == normalize(text):
                    return value
            first_spellings = {value: spelling for spelling, value in reversed(list(values.items()))}
            raise ValueError(f"is not one of: {', '.join(reversed(first_spellings.values()))}")

        return self.parse_cell(column, parse_choice)

    def parse_boolean(self, column: str) -> bool | None:
        return self.parse_choice(column, YES_NO)


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    return parse_table(path, read_table_text(path), required, optional, aliases)


def parse_table(
    path: Path,
    text: str,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """The header is the row that, with any separator, names the most expected columns."""
    expected_names = {normalize_column_name(name): name for name in (*required, *optional)}
    expected_names |= {normalize_column_name(alias): name for alias, name in (aliases or {}).items()}
    with translate_read_errors(path):
        _, separator, header_line_number, header = max(
            (
                (
                    len({expected_names.get(normalize_column_name(cell)) for cell in cells} - {None}),
                    separator,
                    line_number,
                    cells,
                )
                for separator in SEPARATORS
                for line_number, cells in islice(_split_rows(text[:200_000], separator), MAX_TITLE_ROWS)
            ),
            key=lambda candidate: candidate[0],
            default=(0, ",", 0, []),
        )
        while header and not header[-1]:
            header.pop()
        columns = _locate_columns(header, expected_names, required)
        lines = []
        for line_number, cells in _split_rows(text, separator, after_line=header_line_number):
            padded_cells = cells if any(cells[len(header) :]) else (cells + [""] * len(header))[: len(header)]
            if padded_cells != header:
                lines.append((line_number, tuple(map(_unescape_formula, padded_cells))))
    return Table(path, tuple(header), columns, separator, tuple(lines))


def read_table_text(path: Path) -> str:
    with translate_read_errors(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise FileFormatError(f"is larger than the limit for a table, {MAX_TABLE_BYTES >> 20} MB")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise FileFormatError('is not UTF-8 text; in a spreadsheet, save it as "CSV UTF-8"') from None


def _split_rows(text: str, separator: str, after_line: int | None = None) -> Iterator[tuple[int, list[str]]]:
    """(line number, trimmed cells) of each row that is not empty.

    Invalid quoting is ignored during header detection. After `after_line` it raises: it would merge rows.
    """
    strict = after_line is not None
    # Allow spaces after a closing quotation mark.
    text = re.sub(rf'(?<!")" +(?=[{separator}]|$)', '"', text, flags=re.MULTILINE)
    source = islice(io.StringIO(text), after_line or 0, None)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=strict)
    line_number = after_line or 0
    try:
        for row in reader:
            line_number = (after_line or 0) + reader.line_num
            if any(cells := [cell.strip() for cell in row]):
                yield line_number, cells
    except csv.Error as error:
        if strict:
            raise FileFormatError(
                f"has unbalanced quotation marks after line {line_number} ({error})"
            ) from None


def _locate_columns(
    header: list[str], expected_names: Mapping[str, str], required: Sequence[str]
) -> dict[str, int]:
    columns: dict[str, int] = {}
    for index, cell in enumerate(header):
        if (name := expected_names.get(normalize_column_name(cell))) and columns.setdefault(
            name, index
        ) != index:
            raise FileFormatError(f"has two columns for {name}")
    if not header:
        raise FileFormatError("is empty")
    missing = [name for name in required if name not in columns]
    if missing or not columns:
        names = shorten(", ".join(missing or dict.fromkeys(expected_names.values())), 200)
        raise FileFormatError(f"has no column {names}; its header reads {', '.join(header)[:200]!r}")
    return columns


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def format_cell(value: object) -> str:
    """None and NaN become empty. A formula gets a leading apostrophe, which `read_table` removes."""
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) and not value_parsing.is_number(value) else str(value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return str(value) if math.isfinite(value) else ""
    return value.isoformat() if isinstance(value, date) else format_cell(str(value))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Writes UTF-8 CSV atomically. Bytes of a file name that are not UTF-8 are written as escapes."""
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(format_cell, header))
        writer.writerows(map(format_cell, row) for row in rows)


@dataclass(frozen=True)
class Column:
    """A column that is written as CSV, or converted to a DataFrame's, with the same values."""

    values: Sequence[Any] | NDArray[Any]
    dtype: Literal["float64", "int64", "Int64", "bool", "str", "datetime"] = "float64"
    """As pandas names it. `Int64` allows None."""
    decimals: int | None = None

    def round_values(self) -> Sequence[Any] | NDArray[Any]:
        if self.decimals is None:
            return self.values
        return np.array(self.values, np.float64).round(self.decimals)


Columns = dict[str, Column]


def convert_to_frame(columns: Columns) -> "DataFrame":
    import pandas as pd

    def convert_column(column: Column) -> "pd.Series":
        if column.dtype == "datetime":
            return pd.to_datetime(pd.Series(column.values, dtype=object))
        # Before pandas 3, the dtype `str` turns None into "None".
        series = pd.Series(column.round_values(), dtype=column.dtype)
        return series.mask(pd.isna(column.values)) if column.dtype == "str" else series

    return pd.DataFrame({name: convert_column(column) for name, column in columns.items()})


def write_columns(path: Path, columns: Columns) -> None:
    """A table of arrays alone takes a fast path, which escapes no text and pads each number's decimals."""
    values = [column.round_values() for column in columns.values()]
    if not all(isinstance(column.values, np.ndarray) for column in columns.values()):
        write_table(path, list(columns), zip(*values, strict=True))
        return
    formats = [
        {"str": "%s", "int64": "%d"}.get(column.dtype, f"%.{column.decimals}f") for column in columns.values()
    ]
    arrays, row_format = list(map(np.asarray, values)), ",".join(formats) + "\r\n"
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerow(map(format_cell, columns))
        for first in range(0, len(arrays[0]), ROWS_PER_WRITE):
            rows = zip(*(array[first : first + ROWS_PER_WRITE].tolist() for array in arrays), strict=True)
            file.write("".join([row_format % row for row in rows]).replace("nan", ""))
