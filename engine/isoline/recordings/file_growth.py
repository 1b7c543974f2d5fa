"""Recognises a file that has grown since release 0.1.0 opened it, when only its fingerprint was stored."""

import mmap
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from isoline.common.file_reading import read_bytes
from isoline.errors import IsolineError
from isoline.recordings.file_identity import find_signal_offset, list_signal_files
from isoline.recordings.formats.detection import read_source
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.workspace import get_workspace_directory

_TEXT_PROBE_BYTES = 4096


def starts_with_fingerprint(recording: Recording, fingerprint: str, signal_s: float) -> bool:
    """Truncates a copy to `signal_s`, which needs a constant number of bytes or text rows per second."""
    current_s = recording.duration_s - sum(stop_s - start_s for start_s, stop_s in recording.gaps_s)
    with (
        suppress(IsolineError, OSError),
        TemporaryDirectory(dir=get_workspace_directory("cache")) as directory,
    ):
        signal_paths = list_signal_files(recording)
        for path in set(recording.files):
            copy_path = shutil.copyfile(path, Path(directory, path.name))
            if path not in signal_paths:
                continue
            if _is_text(path):
                size = _find_size_without_rows(path, round((current_s - signal_s) * recording.leads[0].fs_hz))
            else:
                offset = find_signal_offset(path)
                size = offset + round((path.stat().st_size - offset) * signal_s / current_s)
            os.truncate(copy_path, size)
        options = ReadOptions.from_json(recording.options_key or "{}")
        return read_source(Path(directory, recording.path.name), options).fingerprint == fingerprint
    return False


def _is_text(path: Path) -> bool:
    size = path.stat().st_size
    tail = read_bytes(path, max(size - _TEXT_PROBE_BYTES, 0), min(_TEXT_PROBE_BYTES, size))
    return tail.isascii() and b"\n" in tail and b"\0" not in tail


def _find_size_without_rows(path: Path, row_count: int) -> int:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        size = len(content)
        for _ in range(row_count):
            size = content.rfind(b"\n", 0, max(size - 1, 0)) + 1
    return size
