"""Opens recordings from a dialog, a drop or the command line, and prompts for missing read options."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.read_options import MissingReadOptionError, ReadOptions
from isoline.recordings.recording import Recording
from isoline_app.window.dialogs.read_options import ReadOptionsDialog
from isoline_app.window.file_dialog import RECORDING_FILTER, choose_directory, choose_files
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.jobs import LatestJob, run_in_background
from isoline_app.window.state.preferences import Preferences
from isoline_app.window.widgets import run_dialog


class RecordingOpener(QObject):
    opened = Signal(object)
    failed = Signal()

    def __init__(self, app_state: ApplicationState, preferences: Preferences, window: QWidget) -> None:
        super().__init__(window)
        self._app_state = app_state
        self._preferences = preferences
        self._window = window
        self._last_request: tuple[Path, ReadOptions] | None = None
        self._pending_paths: list[Path] = []
        self._job = LatestJob(self, self._on_opened, self._on_failed)
        app_state.ready.connect(self._enqueue_pending_paths)

    def open(self, path: Path, options: ReadOptions | None = None) -> None:
        self._last_request = path, options or ReadOptions()
        self._app_state.status_reported.emit(f"Opening {path.name}…")
        self._job.request(partial(open_recording, path, options))

    def open_all(self, paths: Sequence[Path]) -> None:
        """Opens the first of `paths` and queues the others."""
        if paths:
            self.open(paths[0])
            self._pending_paths += paths[1:]

    def open_dropped(self, paths: Sequence[Path]) -> None:
        """A directory expands to its recordings, and the files of a WFDB record collapse to its header."""
        run_in_background(self, partial(_expand_dropped_paths, paths), self.open_all, self._report_error)

    def choose_files(self) -> None:
        self.open_all(
            choose_files(self._window, "Open recordings", self._get_last_directory(), RECORDING_FILTER)
        )

    def choose_directory(self) -> None:
        if name := choose_directory(
            self._window, "The folder that holds the files of one recording", self._get_last_directory()
        ):
            self.open(Path(name))

    def open_demo(self) -> None:
        self._last_request = None
        self._app_state.status_reported.emit("Simulating a day of ECG…")
        self._job.request(_open_demo)

    def edit_read_options(self, recording: Recording) -> None:
        dialog = ReadOptionsDialog.from_recording(recording, self._window)
        if run_dialog(dialog):
            self.open(recording.path, dialog.options)

    def _get_last_directory(self) -> str:
        return next((str(path.parent) for path in self._preferences.list_recent_paths()), "")

    def _on_opened(self, recording: Recording) -> None:
        self._app_state.status_reported.emit("")
        self.opened.emit(recording)
        self._preferences.add_recent_path(recording.path)
        self._enqueue_pending_paths()

    def _enqueue_pending_paths(self) -> None:
        if self._app_state.is_ready and not self._job.is_busy:
            paths, self._pending_paths = self._pending_paths, []
            self._app_state.enqueue(paths)

    def _on_failed(self, error: Exception) -> None:
        self._app_state.status_reported.emit("")
        if isinstance(error, MissingReadOptionError) and self._last_request is not None:
            path, options = self._last_request
            dialog = ReadOptionsDialog.from_error(error, options, self._window)
            if run_dialog(dialog):
                self.open(path, dialog.options)
                return
        else:
            self._report_error(error)
        self.failed.emit()
        self._enqueue_pending_paths()

    def _report_error(self, error: Exception) -> None:
        self._app_state.error_reported.emit("Cannot open the recording", str(error))


def _open_demo() -> Recording:
    from isoline.recordings.simulation.demo import write_demo

    return open_recording(write_demo())


def _expand_dropped_paths(paths: Sequence[Path]) -> list[Path]:
    from isoline.recordings.discovery import find_recordings

    headers = {path.with_suffix("") for path in paths if path.suffix.lower() == ".hea"}
    recording_paths: list[Path] = []
    for path in paths:
        if path.is_dir():
            recording_paths += find_recordings(path).recordings
        elif path.suffix.lower() == ".hea" or path.with_suffix("") not in headers:
            recording_paths.append(path)
    if not recording_paths:
        raise IsolineError(f"{paths[0]} holds no recording that Isoline can read.")
    return recording_paths
