"""Finds the recordings in a directory, ignoring signal, annotation and other auxiliary files."""

import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.channel_labels import get_millivolts_per_unit, is_ecg_label
from isoline.recordings.formats.detection import detect_binary_reader
from isoline.recordings.formats.text.layout import read_text_layout
from isoline.recordings.formats.wfdb.files import RecordDirectory
from isoline.recordings.formats.wfdb.header import read_wfdb_header

# A corrupt file with one of these suffixes still counts as a recording, so that its failure is reported.
RECORDING_SUFFIXES = (".edf", ".bdf", ".ecg", ".ishne", ".wfdb")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MIN_UNLABELLED_ROWS = 500
ANALYSIS_FILES = frozenset({"episodes.csv", "trend.csv", "beats.csv", "recordings.csv"})


@dataclass
class DiscoveryResult:
    recordings: list[Path] = field(default_factory=list)
    skipped_tables: list[Path] = field(default_factory=list)
    """Text files that were skipped because they do not look like ECG."""


def find_recordings(directory: Path) -> DiscoveryResult:
    """Searches recursively, in name order. Skips hidden files and the segments of a WFDB record."""
    result = DiscoveryResult()

    def raise_error(error: OSError) -> None:
        raise error

    for parent, subdirectories, names in os.walk(directory, onerror=raise_error):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        record_names = {path.stem for path in paths if path.suffix.lower() == ".hea"}
        segment_names = {
            name for path in paths if path.suffix.lower() == ".hea" for name in _read_segment_names(path)
        }
        for path in paths:
            suffix = path.suffix.lower()
            if suffix == ".hea":
                is_recording = path.stem not in segment_names
            elif suffix in TEXT_SUFFIXES and path.name not in ANALYSIS_FILES:
                is_recording = _is_binary_recording(path) or (path.is_file() and _is_text_recording(path))
                if not is_recording:
                    result.skipped_tables.append(path)
            elif path.stem in record_names:
                is_recording = suffix in RECORDING_SUFFIXES and _is_binary_recording(path)
            else:
                is_recording = suffix in RECORDING_SUFFIXES or _is_binary_recording(path)
            if is_recording:
                result.recordings.append(path)
    return result


def _read_segment_names(header_path: Path) -> list[str]:
    with suppress(FileFormatError, OSError):
        segments = read_wfdb_header(RecordDirectory(header_path).header, with_signals=False).segments
        return [name for name, _ in segments if name != header_path.stem]
    return []


def _is_binary_recording(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and detect_binary_reader(path):
            # Workbooks and documents are ZIP archives too.
            return not zipfile.is_zipfile(path) or path.suffix.lower() == ".wfdb"
    return False


def _is_text_recording(path: Path) -> bool:
    with suppress(FileFormatError, OSError):
        layout = read_text_layout(path)
        if any(
            is_ecg_label(column.label) or get_millivolts_per_unit(column.unit) for column in layout.columns
        ):
            return True
        is_numeric = len(layout.key_columns) == len(layout.columns)
        return is_numeric and len(layout.columns[0].cells) >= MIN_UNLABELLED_ROWS
    return False
