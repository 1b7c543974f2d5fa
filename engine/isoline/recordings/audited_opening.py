"""Adds an `open` event to the audit trail when a command or a program reads a recording that is in the store.

It never creates a store, and for any other recording it costs two queries and no write.
"""

import json
import os
from contextlib import suppress

from isoline.errors import StoreError
from isoline.recordings import loader
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.store_queries import open_store, query_store

_SELECT_SAME_SIGNAL = "SELECT 1 FROM fingerprints WHERE fingerprint = ?"
_SELECT_SHORTER = "SELECT 1 FROM recordings WHERE duration_s < ? AND (CAST(path AS TEXT) = ? OR start = ?)"


def open_recording(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Recording:
    """Opens a file, or the directory of a multi-file recording. Raises if a required option is missing."""
    recording = loader.open_recording(path, options)
    # As in the window, the ECG stays readable while the store is not.
    with suppress(StoreError):
        audit_opening(recording)
    return recording


def ensure_recording(recording: Recording | str | os.PathLike[str]) -> Recording:
    return recording if isinstance(recording, Recording) else open_recording(recording)


def audit_opening(recording: Recording) -> None:
    if query_store(_SELECT_SAME_SIGNAL, recording.fingerprint) or may_have_grown(recording):
        open_store().recordings.audit_opening(recording)


def may_have_grown(recording: Recording) -> bool:
    """Whether the store has a shorter recording with the same path or start."""
    path, start = json.dumps(str(recording.path.resolve())), recording.start and recording.start.isoformat()
    return bool(query_store(_SELECT_SHORTER, recording.duration_s, path, start))
