"""The state that is independent of the open recording: the store, the reviewer and the analysis queue."""

import getpass
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from isoline.analysis.results import Analysis
from isoline.errors import CommitUnconfirmedError, IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.read_options import MissingReadOptionError
from isoline.recordings.recording import Recording
from isoline.review.visibility import Role, Visibility
from isoline.store_queries import open_store
from isoline_app.window.state.analysis_queue import AnalysisJob, AnalysisQueue
from isoline_app.window.state.jobs import LatestJob, run_in_background
from isoline_app.window.state.preferences import Preferences

if TYPE_CHECKING:
    from isoline.review.store.store import Store
    from isoline.review.store.stored_recording import StoredRecording
    from isoline.review.store.summaries.repository import RecordingSummary
    from isoline.review.store.summaries.worklist import WorklistItem
    from isoline.review.study.progress import VisibleWorklist

SUMMARY_DELAY_MS = 700


class ApplicationState(QObject):
    ready = Signal()
    """The store has opened and the reviewer is known, or the store has failed to open."""
    reviewer_required = Signal()
    """Its handler asks for the name and calls `establish_reviewer`, or closes the window."""
    reviewer_changed = Signal()
    """The reviewer or blind mode has changed."""
    worklist_changed = Signal()
    status_reported = Signal(str)
    """A line for the status bar."""
    error_reported = Signal(str, str)
    """The title and the text of an error message."""
    registration_failed = Signal(object)
    """The error with which the store refused the open recording."""
    reopen_requested = Signal()
    close_requested = Signal()

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.store: Store | None = None
        self.store_error: Exception | None = None
        self.is_ready = False
        self.reviewer = _get_login_name()
        self.has_reviewer_name = False
        """If False, `reviewer` is only a suggestion."""
        self.reviewer_version = 0
        """Incremented whenever the reviewer or their visibility changes."""
        self.is_blind_requested = False
        self.visibility = Visibility()
        """The strictest over all recordings. A session has its own recording's."""
        self.may_see_disputes = False
        self._preferences = preferences
        self._requested_reviewer: str | None = None
        self.queue = AnalysisQueue(self)
        self.queue.done.connect(self._record_analysis)
        self.queue.failed.connect(self._record_failure)
        self._is_opening = False
        self.worklist: list[WorklistItem] = []
        self.summaries: dict[int, RecordingSummary] = {}
        """By recording id, where the reviewer may see the model's output."""
        self.assignment_texts: Mapping[int, str] = {}
        """By recording id, the progress on each of the reviewer's assignments."""
        self._worklist_job = LatestJob(self, self._set_worklist)
        self._pending_analyses: dict[int, Analysis] = {}
        self._summary_timer = QTimer(self, singleShot=True, interval=SUMMARY_DELAY_MS)
        self._summary_timer.timeout.connect(lambda: self._write_in_background(self._update_summaries))

    def request_summary_update(self, stored_id: int, analysis: Analysis) -> None:
        """Debounced, so that a run of decisions is not slowed down."""
        self._pending_analyses[stored_id] = analysis
        self._summary_timer.start()

    def _update_summaries(self) -> None:
        from isoline.review.report_content import update_summary

        for stored_id in list(self._pending_analyses):
            if (analysis := self._pending_analyses.pop(stored_id, None)) and self.store is not None:
                # The recording may have been erased meanwhile. A summary is rebuilt at the next opening.
                with suppress(IsolineError):
                    update_summary(self.store, stored_id, analysis)

    def reload_worklist(self) -> None:
        if (store := self.store) is None or not self.has_reviewer_name:
            return
        reviewer = self.reviewer

        def load_sorted_worklist() -> "VisibleWorklist":
            from isoline.review.holter.comparison import sort_worklist
            from isoline.review.study.progress import load_worklist

            worklist = load_worklist(store, reviewer)
            return replace(worklist, items=sort_worklist(worklist.items, worklist.summaries))

        self._worklist_job.request(load_sorted_worklist)

    def request_reviewer(self, name: str | None, blind: bool) -> None:
        """Applied once the store is open. Without a `name`, the user is asked then."""
        self._requested_reviewer = name
        self.reviewer = name or self.reviewer
        self.is_blind_requested = blind
        self.visibility = Visibility(blind)

    def open_store(self) -> None:
        """In the background, since SQLAlchemy takes longer to import than the first trace takes to draw."""
        if not self._is_opening and self.store is None:
            self._is_opening = True
            run_in_background(self, open_store, self._on_store_opened, self._finish_opening)

    def reset_store(self) -> None:
        """Call this after a backup has replaced the store."""
        self.store, self.is_ready = None, False
        self._pending_analyses.clear()

    def close(self) -> None:
        """Stops the analyses, and backs up what has changed."""
        self.queue.cancel_all()
        self._summary_timer.stop()
        if self.store is not None:
            self._update_summaries()
            self.store.close()

    def set_reviewer(self, name: str, blind: bool) -> bool:
        is_saved = self.try_write(partial(self._save_reviewer, name, blind))
        self.reload_visibility()
        return is_saved

    def establish_reviewer(self, name: str, blind: bool) -> None:
        """The first reviewer's. Raises if the name is refused; a store that fails is closed instead."""
        from isoline.review.store.files import StoreError

        try:
            self._save_reviewer(name, blind)
        except StoreError as error:
            self.store, self.store_error = None, error

    def reload_visibility(self) -> None:
        """After a change of reviewer or of a study."""
        self.try_write(self._load_visibility)
        self.reviewer_version += 1
        # The rows are not left on screen until the next reviewer's have loaded.
        self._worklist_job.request(None)
        self.worklist, self.summaries, self.assignment_texts = [], {}, {}
        self.worklist_changed.emit()
        self.reviewer_changed.emit()
        self.reload_worklist()

    def _save_reviewer(self, name: str, blind: bool) -> None:
        assert self.store is not None
        self.store.reviewers.set_current(name)
        self.store.reviewers.set_blind(name, blind)
        self.reviewer = self._requested_reviewer = self.store.reviewers.get_current() or name
        self.has_reviewer_name, self.is_blind_requested = True, blind
        self._load_visibility()

    def _load_visibility(self) -> None:
        if self.store is not None:
            self.visibility = self.store.studies.get_visibility(self.reviewer)
            roles = {lock.role for lock in self.store.studies.get_locks(self.reviewer).values()}
            self.may_see_disputes = self.visibility.shows_other_reviewers or Role.ADJUDICATOR in roles
            if self._preferences.get_value("was_blind", False) != self.visibility.is_blind:
                self._preferences.set_value("was_blind", self.visibility.is_blind)

    def try_write(self, write: Callable[[], object]) -> bool:
        """Calls `write`, and reports an IsolineError to the user. Returns whether it succeeded."""
        try:
            write()
        except CommitUnconfirmedError as error:
            self.error_reported.emit("Perhaps not saved", str(error))
            return False
        except IsolineError as error:
            self.error_reported.emit(
                "Not saved", f"{error}\n\nThis change was not made. All earlier ones are kept."
            )
            return False
        return True

    def enqueue(self, paths: Sequence[Path]) -> None:
        """Adds recordings to the worklist and the queue. An unreadable file does not stop the others."""
        store = self.store
        if store is None or not paths:
            return

        def open_recordings() -> tuple[list[tuple[Recording, "StoredRecording"]], list[str]]:
            opened, error_messages = [], []
            for path in paths:
                try:
                    recording = open_recording(path)
                    opened.append((recording, store.recordings.register(recording)))
                except MissingReadOptionError as missing_option:
                    error_messages.append(f"{missing_option.reason} Open it by itself to enter this.")
                except IsolineError as error:
                    error_messages.append(str(error))
            return opened, error_messages

        run_in_background(
            self,
            open_recordings,
            self._enqueue_opened,
            lambda error: self.error_reported.emit("Not queued", str(error)),
        )

    def _enqueue_opened(self, result: tuple[list[tuple[Recording, "StoredRecording"]], list[str]]) -> None:
        opened, error_messages = result
        for recording, stored in opened:
            if self.queue.find_job(recording) is None:
                self.queue.add(recording, stored.settings, stored.id)
        self.reload_worklist()
        if error_messages:
            remainder = [f"And {len(error_messages) - 5} more."] if len(error_messages) > 5 else []
            self.error_reported.emit("Not queued", "\n\n".join(error_messages[:5] + remainder))

    def _set_worklist(self, worklist: "VisibleWorklist") -> None:
        self.worklist, self.summaries = worklist.items, worklist.summaries
        self.assignment_texts = worklist.assignment_texts
        self.worklist_changed.emit()

    def _on_store_opened(self, store: "Store") -> None:
        self.store, self.store_error, self.has_reviewer_name = store, None, False
        if name := self._requested_reviewer or store.reviewers.find_for_account():
            try:
                self.establish_reviewer(name, self.is_blind_requested or store.reviewers.is_blind(name))
            except IsolineError as error:
                self.error_reported.emit("Who is reviewing?", str(error))
        if self.store is not None and not self.has_reviewer_name:
            self.reviewer = store.reviewers.get_current() or self.reviewer
            self.reviewer_required.emit()
        if self.store is None or self.has_reviewer_name:
            self._finish_opening(self.store_error)

    def _finish_opening(self, error: Exception | None) -> None:
        self.store_error, self._is_opening, self.is_ready = error, False, True
        if error is not None and self._preferences.get_value("was_blind", False):
            # Without the store, neither a study's blinding is known nor an exposure can be recorded.
            self.visibility = Visibility(has_blind_mode=True)
        self.ready.emit()
        self.reload_worklist()

    def _record_analysis(self, job: AnalysisJob, analysis: Analysis) -> None:
        if self.store is not None and job.stored_id is not None:
            self._write_in_background(partial(self.store.analyses.record, job.stored_id, analysis))
            self.request_summary_update(job.stored_id, analysis)

    def _record_failure(self, job: AnalysisJob, error: Exception) -> None:
        if self.store is not None and job.stored_id is not None:
            self._write_in_background(
                partial(self.store.recordings.record_failure, job.stored_id, str(error))
            )

    def _write_in_background(self, write: Callable[[], object]) -> None:
        run_in_background(
            self,
            write,
            lambda _: self.reload_worklist(),
            lambda error: self.error_reported.emit("Not saved", str(error)),
        )


def _get_login_name() -> str:
    with suppress(OSError, KeyError, ImportError):
        return getpass.getuser()
    return "Reviewer"
