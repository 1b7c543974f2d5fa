"""Analyses the listed recordings that have no urgency, because release 0.1.0 stored none."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.jobs import run_in_background

if TYPE_CHECKING:
    from isoline.review.store.store import Store
    from isoline.review.store.stored_recording import StoredRecording


class SummaryBackfill(QObject):
    """One recording at a time, while the queue is empty. Signed recordings are left out."""

    def __init__(self, app_state: ApplicationState) -> None:
        super().__init__(app_state)
        self._app_state = app_state
        self._pending: list[StoredRecording] | None = None
        self._is_opening = False
        app_state.worklist_changed.connect(self._start_next)

    def _start_next(self) -> None:
        from isoline.review.store.summaries.worklist import WorklistStatus

        state = self._app_state
        if state.store is None or not state.visibility.shows_model or not state.worklist:
            return
        if self._pending is None:
            skipped = (WorklistStatus.NEW, WorklistStatus.FAILED, WorklistStatus.SIGNED)
            self._pending = [
                item.recording for item in reversed(state.worklist) if item.status not in skipped
            ]
        listed_ids = {item.recording.id for item in state.worklist} - state.summaries.keys()
        self._pending = [stored for stored in self._pending if stored.id in listed_ids]
        if self._pending and not state.queue.jobs and not self._is_opening:
            stored, self._is_opening = self._pending.pop(), True
            open_stored = partial(_open_stored_recording, state.store, stored)
            enqueue = partial(self._enqueue, stored)
            run_in_background(self, open_stored, enqueue, lambda _: enqueue(None))

    def _enqueue(self, stored: "StoredRecording", recording: Recording | None) -> None:
        self._is_opening = False
        if recording is None:
            self._start_next()
        elif self._app_state.queue.find_job(recording) is None:
            self._app_state.queue.add(recording, stored.settings, stored.id)


def _open_stored_recording(store: "Store", stored: "StoredRecording") -> Recording | None:
    """None if the file has been archived, or now holds another recording."""
    with suppress(IsolineError):
        recording = open_recording(stored.path)
        if (found := store.recordings.find(recording)) and found.id == stored.id:
            return recording
    return None
