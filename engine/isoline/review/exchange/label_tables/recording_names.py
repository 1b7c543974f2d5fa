"""Matches the `recording` column of a table of labels with recordings."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from isoline.common.csv_tables import Row, Table
from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name


class RecordingNames:
    """A name is a file's name, stem or path, or a pseudonym from an export."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._rows_by_name: dict[str, list[Row]] = {}
        for row in table:
            self._rows_by_name.setdefault(row.get_text("recording"), []).append(row)
        self._unnamed_rows = self._rows_by_name.pop("", [])
        self._names_by_file: dict[str, list[str]] = {}
        for name in self._rows_by_name:
            self._names_by_file.setdefault(_split_path(name)[-1], []).append(name)
        if self._unnamed_rows and len(set(map(_split_path, self.names))) > 1:
            raise self._unnamed_rows[0].create_error("recording", "is empty, and the table holds several")

    @property
    def names(self) -> list[str]:
        return list(self._rows_by_name)

    def find_names(self, path: Path, aliases: Iterable[str] = ()) -> list[str]:
        """A file may have been moved, so directories count only to tell apart files of one name."""
        spellings = dict.fromkeys(map(normalize_name, (path.name, path.stem, *aliases)))
        names = [name for spelling in spellings for name in self._names_by_file.get(spelling, ())]
        if len({_split_path(name)[:-1] for name in names} - {()}) < 2:
            return names
        return [name for name in names if matches_directories(name, path)]

    def select_rows(self, names: Iterable[str]) -> list[Row]:
        """With the rows that name no recording."""
        rows = [*self._unnamed_rows, *(row for name in names for row in self._rows_by_name[name])]
        return sorted(rows, key=lambda row: row.line_number)

    def create_error(self, cause: str) -> IsolineError:
        return IsolineError(f"{self.table.path}: {cause}.")


def matches_directories(name: str, path: Path) -> bool:
    """Whether `path` lies in the directories that `name` spells out, if any."""
    expected, actual = _split_path(name)[:-1], _split_path(str(path.resolve()))[:-1]
    return actual[len(actual) - len(expected) :] == expected


def _split_path(text: str) -> tuple[str, ...]:
    return tuple(map(normalize_name, PureWindowsPath(text).parts)) or ("",)
