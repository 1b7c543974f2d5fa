"""The main window: the menus, and either the worklist or the open recording."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QMessageBox, QStackedWidget

from isoline.errors import IsolineError
from isoline.recordings.file_identity import check_files_unchanged
from isoline.recordings.recording import Recording
from isoline.review.visibility import Visibility
from isoline_app.window.actions.dialog_actions import DialogActions
from isoline_app.window.actions.recording_opener import RecordingOpener
from isoline_app.window.command_table import ActionRegistry, Requirement
from isoline_app.window.dialogs.about import AboutDialog
from isoline_app.window.dialogs.screen_scale import ScreenScaleDialog
from isoline_app.window.dialogs.shortcuts import ShortcutsDialog
from isoline_app.window.pages.home_page import HomePage
from isoline_app.window.pages.review_page import ReviewPage
from isoline_app.window.panels.status_bar import StatusBar
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.jobs import dispose_object
from isoline_app.window.state.preferences import Preferences
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.state.shared_store_monitor import SharedStoreMonitor
from isoline_app.window.state.summary_backfill import SummaryBackfill
from isoline_app.window.style import apply_style, is_system_dark
from isoline_app.window.widgets import run_dialog, show_warning

DEFAULT_SIZE = (1600, 960)
FIRST_PAINT_MS = 30


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        preferences = Preferences()
        dark = preferences.get_value("dark", is_system_dark())
        apply_style(dark=dark)
        super().__init__()
        self.setWindowTitle("Isoline")
        self.setAcceptDrops(True)
        self.preferences = preferences
        self.app_state = ApplicationState(preferences, self)
        SummaryBackfill(self.app_state)
        self.commands = ActionRegistry(self)
        self.opener = RecordingOpener(self.app_state, preferences, self)
        self.home_page = HomePage(self.app_state, self.commands)
        self.review_page: ReviewPage | None = None
        self.status_bar = StatusBar(self.app_state)
        self.error_dialogs: dict[str, QMessageBox] = {}
        """The open message boxes, by text."""
        self._requested_time_s: float | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.home_page)
        self.setCentralWidget(self._pages)
        self.setStatusBar(self.status_bar)
        if not self.restoreGeometry(preferences.get_value("geometry", QByteArray())):
            available_size = self.screen().availableSize()
            self.resize(
                min(DEFAULT_SIZE[0], available_size.width()),
                min(DEFAULT_SIZE[1], available_size.height() - 32),
            )
        self.commands["dark"].setChecked(dark)
        self._connect_signals()
        self._enable_commands()

    @property
    def state(self) -> RecordingState | None:
        return self.review_page.state if self.review_page else None

    def start(self, paths: list[Path], reviewer: str | None = None, blind: bool = False) -> None:
        """Without a `reviewer`, it asks for one before it opens any of `paths`."""
        self.app_state.request_reviewer(reviewer, blind)
        self.show()
        self.windowHandle().screenChanged.connect(self._update_screen_scale)
        if reviewer and paths:
            # The store is opened after the first trace has been painted. Until then there is only the ECG.
            self.opener.open_all(paths)
        else:
            self.app_state.ready.connect(
                partial(self.opener.open_all, paths), Qt.ConnectionType.SingleShotConnection
            )
            self.app_state.open_store()

    def show_error(self, title: str, text: str) -> None:
        if text not in self.error_dialogs:
            self.error_dialogs[text] = box = show_warning(self, title, text)
            box.finished.connect(lambda: self.error_dialogs.pop(text, None))

    def _connect_signals(self) -> None:
        dialog_actions = DialogActions(self.app_state, self.commands, lambda: self.state, self)
        dialog_actions.open_requested.connect(self._open_at)
        dialog_actions.store_replaced.connect(self._reopen_store)
        self.opener.opened.connect(self._show_recording)
        self.app_state.reopen_requested.connect(self._reopen_recording)
        self.app_state.close_requested.connect(self._close_recording)
        SharedStoreMonitor(self.app_state, lambda: self.state, self.home_page.isVisible)
        self.opener.failed.connect(self.app_state.open_store)
        self.home_page.worklist.open_requested.connect(self._open_path)
        self.app_state.error_reported.connect(self.show_error)
        self.app_state.reviewer_changed.connect(self.status_bar.message.clear)
        for signal in (self.app_state.ready, self.app_state.reviewer_changed, self._pages.currentChanged):
            signal.connect(self._enable_commands)
        self.commands.recent_menu.aboutToShow.connect(self._fill_recent_menu)
        self.commands.bind_handlers(
            self,
            open=self.opener.choose_files,
            open_directory=self.opener.choose_directory,
            demo=self.opener.open_demo,
            read_options=lambda: self.opener.edit_read_options(self.state.recording) if self.state else None,
            worklist=lambda: self._show_page(review=self._pages.currentWidget() is self.home_page),
            close=self._close_recording,
            quit=self.close,
            dark=self._switch_theme,
            screen_scale=self._calibrate_screen,
            keys=lambda: run_dialog(ShortcutsDialog(self)),
            about=lambda: run_dialog(
                AboutDialog(self.state.analysis.model if self.state and self.state.analysis else None, self)
            ),
        )

    def _open_path(self, path: Path) -> None:
        state = self.state
        if state is not None and state.session and state.recording.path.resolve() == path.resolve():
            with suppress(IsolineError):
                check_files_unchanged(state.recording)
                self._show_page(review=True)
                return
        self.opener.open(path)

    def _reopen_recording(self) -> None:
        if self.state is not None:
            self.opener.open(self.state.recording.path)

    def _open_at(self, path: Path, time_s: float) -> None:
        self._requested_time_s = time_s
        self.opener.open(path)

    def _show_recording(self, recording: Recording) -> None:
        self._remove_review_page()
        self.review_page = page = ReviewPage(recording, self.app_state, self.commands, self.preferences)
        page.requirements_changed.connect(self._enable_commands)
        page.open_requested.connect(self._open_path)
        self._pages.addWidget(page)
        self.status_bar.set_state(page.state)
        self._update_screen_scale()
        self._show_page(review=True)
        if self._requested_time_s is not None:
            page.state.viewport.centre_on(self._requested_time_s)
            self._requested_time_s = None
        self.setWindowTitle(f"{recording.path.name}{' (simulated)' if recording.simulated else ''} – Isoline")
        if not self.app_state.is_ready:
            QTimer.singleShot(FIRST_PAINT_MS, self, self.app_state.open_store)

    def _remove_review_page(self) -> None:
        page, self.review_page = self.review_page, None
        if page is not None:
            self.status_bar.set_state(None)
            self._pages.removeWidget(page)
            dispose_object(page)

    def _close_recording(self) -> None:
        self._remove_review_page()
        self.setWindowTitle("Isoline")
        self._show_page(review=False)

    def _show_page(self, *, review: bool) -> None:
        page = self.review_page if review and self.review_page else self.home_page
        self._pages.setCurrentWidget(page)
        page.setFocus()
        self._enable_commands()

    def _enable_commands(self) -> None:
        app_state = self.app_state
        page = self.review_page if self._pages.currentWidget() is self.review_page else None
        # The worklist follows the reviewer's own choice; a study locks only its recordings.
        visibility = page.state.visibility if page else Visibility(app_state.visibility.has_blind_mode)
        satisfied = page.satisfied_requirements if page else Requirement.NONE
        for requirement, is_met in (
            (Requirement.STORE, app_state.store is not None and app_state.is_ready),
            (Requirement.MODEL_OUTPUT, visibility.shows_model),
            (Requirement.ALL_RESULTS, app_state.visibility.shows_everything),
            (Requirement.DISPUTES, app_state.may_see_disputes),
            (Requirement.UNLOCKED, not visibility.is_locked),
        ):
            satisfied |= requirement if is_met else Requirement.NONE
        self.commands.update_enabled(satisfied)
        self.commands["blind"].setChecked(visibility.is_blind)

    def _reopen_store(self) -> None:
        path = self.state.recording.path if self.state else None
        self._close_recording()
        self.app_state.queue.cancel_all()
        self.app_state.reset_store()
        if path:
            self.opener.open(path)
        else:
            self.app_state.open_store()

    def _fill_recent_menu(self) -> None:
        menu = self.commands.recent_menu
        menu.clear()
        for path in self.preferences.list_recent_paths():
            menu.addAction(str(path).replace("&", "&&"), partial(self.opener.open, path))
        if menu.isEmpty():
            menu.addAction("Nothing yet").setEnabled(False)

    def _switch_theme(self) -> None:
        dark = self.commands["dark"].isChecked()
        self.preferences.set_value("dark", dark)
        apply_style(dark=dark)

    def _calibrate_screen(self) -> None:
        if run_dialog(ScreenScaleDialog(self.preferences, self)):
            self._update_screen_scale()

    def _update_screen_scale(self) -> None:
        if self.review_page is not None:
            self.review_page.strip_panel.update_screen_scale()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(_get_local_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        self.opener.open_dropped(_get_local_paths(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        self.preferences.set_value("geometry", self.saveGeometry())
        self._remove_review_page()
        self.app_state.close()
        for owner in (self.opener, self.app_state):
            dispose_object(owner)


def _get_local_paths(mime_data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime_data.urls() if url.isLocalFile()]
