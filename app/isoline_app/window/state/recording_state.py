"""One open recording: its analysis, its review and what is selected. Widgets listen; commands change it."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from isoline.analysis.results import Analysis, Episode, Settings
from isoline.recordings.recording import Recording
from isoline.recordings.saved_read_options import lacks_saved_start
from isoline.review.episode_list import create_candidates
from isoline.review.holter.finding_marks import (
    apply_marks,
)
from isoline.review.marks import Verdict
from isoline_app.rendering.mark_styles import MarkBars
from isoline_app.window.state.analysis_queue import AnalysisJob
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.display_state import DisplayState
from isoline_app.window.state.jobs import LatestJob, run_in_background

if TYPE_CHECKING:
    from isoline.review.session import ReviewSession
    from isoline.review.store.stored_recording import StoredRecording

THRESHOLD_FACTORS = (1.0, 0.7, 0.45, 0.25, 0.12)
"""Of the model's own threshold, for each step of the sensitivity control."""


class RecordingState(DisplayState):
    def __init__(self, recording: Recording, app_state: ApplicationState, parent: QObject) -> None:
        super().__init__(recording, app_state, parent)
        self.job: AnalysisJob | None = None
        self.sensitivity = 0
        self._full_analysis: Analysis | None = None
        self._has_patient_changed = False
        """If True, an analysis may have been started with the limits for the previous patient."""
        self._candidates: tuple[Episode, ...] = ()
        self._candidate_job = LatestJob(
            self, self._set_candidates, partial(self._report_error, "sensitivity")
        )
        app_state.queue.partial_ready.connect(self._on_partial_analysis)
        app_state.queue.done.connect(self._on_analysis_done)
        app_state.queue.failed.connect(self._on_analysis_failed)
        app_state.ready.connect(self.open_session)
        app_state.reviewer_changed.connect(self._on_reviewer_changed)
        if app_state.is_ready:
            self.open_session()

    @property
    def _shared_id(self) -> int | None:
        """The id under which the analysis is stored. None if its settings are one reviewer's own."""
        return self.session.recording.id if self.session and not self.session.has_private_settings else None

    def set_sensitivity(self, step: int) -> None:
        self.sensitivity = min(max(step, 0), len(THRESHOLD_FACTORS) - 1)
        analysis, factor = self.analysis, THRESHOLD_FACTORS[self.sensitivity]
        if analysis is None:
            return
        if self.sensitivity == 0 or not self.is_analysed:
            self._candidate_job.request(None)
            self._set_candidates(analysis.episodes)
            return

        def find_candidates() -> tuple[Episode, ...]:
            from isoline.analysis.episodes import find_episodes

            return find_episodes(analysis, analysis.model.thresholds["episode"] * factor)

        self._candidate_job.request(find_candidates)

    def start_analysis(self) -> None:
        """Uses the current settings. A finished analysis stays on screen until the next has finished."""
        self.set_error("analysis", "")
        self.job = self.app_state.queue.add(self.recording, self.settings, self._shared_id, immediately=True)
        self._on_partial_analysis(self.job)
        self.analysis_changed.emit()

    def cancel_analysis(self) -> None:
        if self.job is not None:
            job, self.job = self.job, None
            self.app_state.queue.cancel(job)
            consequence = (
                "The earlier analysis is shown"
                if self.is_analysed
                else "Part of the recording is not analysed"
            )
            self.set_error("analysis", f"The analysis was cancelled. {consequence}. F5 starts it again.")
            self.analysis_changed.emit()

    def change_settings(self, settings: Settings) -> None:
        if (session := self.session) and settings != self.settings:
            self.app_state.try_write(lambda: session.change_settings(settings))
            self.app_state.reload_worklist()
            self.apply_session_settings()

    def apply_session_settings(self) -> None:
        """Analyses again if the session's settings have changed, as after an undo."""
        if self.session is not None and self.session.settings != self.settings:
            self.settings = self.session.settings
            self.start_analysis()

    def reload_review(self) -> None:
        """After a dialog has written to the store."""
        if (session := self.session) is not None:
            previous, visibility = session.recording, session.visibility
            session.recording = session.store.recordings.get(previous.id)
            session.refresh()
            self.set_error("signal_note", session.recording.signal_note or "")
            if session.recording.patient != previous.patient:
                self._has_patient_changed = True
                if self._full_analysis is not None:
                    self._set_analysis(self._full_analysis)
            if session.visibility != visibility:
                self._on_reviewer_changed()
            self.apply_session_settings()
        self.refresh_marks()
        self.update_worklist()

    def update_worklist(self) -> None:
        analysis = self._full_analysis
        if (
            self._shared_id
            and analysis is not None
            and self.is_analysed
            and analysis.settings == self.settings
        ):
            self.app_state.request_summary_update(self._shared_id, analysis)
        self.app_state.reload_worklist()

    def refresh_marks(self) -> None:
        """Takes the marks from the session, which holds only what has been saved."""
        if self.session is not None:
            marks, self.clear_spans = self.session.episodes, self.session.clear_spans
            self.reviewed_analysis = self.session.reviewed_analysis
        else:
            self.reviewed_analysis = (
                apply_marks(self.analysis, (), self.visibility) if self.analysis else None
            )
            marks = tuple(self.visibility.filter_candidates(create_candidates(self._candidates)))
        self.bars = MarkBars(marks)
        previous = self.selected
        if previous is not None:
            matches = [
                mark
                for mark in (self.finding_marks if previous.finding else marks)
                if mark.key == previous.key
            ]
            if not matches and previous.is_episode:
                matches = self.bars.find_overlapping(*previous.span)
            self.selected = matches[0] if matches else None
        self.review_changed.emit()
        if self.selected is not previous:
            self.selection_changed.emit()

    def open_session(self) -> None:
        store, reviewer = self.store, self.app_state.reviewer
        if store is None:
            self._continue_without_store(self.app_state.store_error)
            return

        def create_session() -> "ReviewSession":
            from isoline.review.session import ReviewSession

            return ReviewSession(store, store.recordings.register(self.recording), reviewer)

        run_in_background(
            self,
            create_session,
            partial(self._on_session_opened, self.app_state.reviewer_version),
            self._on_session_failed,
        )

    def _on_session_opened(self, reviewer_version: int, session: "ReviewSession") -> None:
        self.session, self.settings = session, session.settings
        self.set_error("store", "")
        self._show_signal_notes(session.recording)
        self.load_events()
        if reviewer_version != self.app_state.reviewer_version:
            self._on_reviewer_changed()
        self.refresh_marks()
        self.app_state.reload_worklist()
        self.start_analysis()
        if session.recording.signal_note and lacks_saved_start(self.recording):
            self.app_state.reopen_requested.emit()

    def _show_signal_notes(self, stored: "StoredRecording") -> None:
        self.set_error("signal_note", stored.signal_note or "")
        listed = (item.recording for item in self.app_state.worklist)
        if any(other.path == stored.path and other.fingerprint != stored.fingerprint for other in listed):
            self.show_status(f"{stored.path.name} has also held another recording. Check the patient.")

    def _on_session_failed(self, error: Exception) -> None:
        self._continue_without_store(error)
        self.app_state.registration_failed.emit(error)

    def _continue_without_store(self, error: Exception | None) -> None:
        self.session = None
        self.load_events()
        self.set_error("store", f"You can read this recording, but nothing can be saved. {error}")
        self.start_analysis()

    def _on_reviewer_changed(self) -> None:
        if (session := self.session) is not None:
            stored = session.store.recordings.get(session.recording.id)
            self.session = type(session)(session.store, stored, self.app_state.reviewer)
            if self.session.settings != self.settings:
                # These measurements would show another reviewer's points and reference beat.
                self.analysis = self._full_analysis = None
                self.is_analysed, self._candidates = False, ()
                self._candidate_job.request(None)
        self.draft = None
        if self.visibility.is_blind or self.analysis is None:
            # The cursor, the zoom and the lead would each reveal the last selected episode.
            self.selected, self.sensitivity = None, 0
            self.viewport.reset()
            self.select_lead(0)
            self.set_explanation(None)
        if self._full_analysis is None:
            self.refresh_marks()
            self.analysis_changed.emit()
        else:
            self._set_analysis(self._full_analysis)
        self.selection_changed.emit()
        self.apply_session_settings()

    def _set_candidates(self, candidates: tuple[Episode, ...]) -> None:
        self._candidates = candidates
        if self.session is not None:
            self.session.set_candidates(candidates)
        self.refresh_marks()

    def _on_partial_analysis(self, job: AnalysisJob) -> None:
        analysis = job.partial_analysis
        if (
            job is self.job
            and analysis is not None
            and analysis is not self._full_analysis
            and not self.is_analysed
        ):
            self._set_analysis(analysis)

    def _on_analysis_done(self, job: AnalysisJob, analysis: Analysis) -> None:
        if job is not self.job:
            return
        self.job, self.is_analysed = None, True
        self.set_explanation(None)
        self._set_analysis(analysis)

    def _set_analysis(self, analysis: Analysis) -> None:
        if self._has_patient_changed and self.session is not None:
            from isoline.analysis.confirmed_patient import apply_patient

            analysis = apply_patient(analysis, self.recording, self.session.recording.patient)
        self._full_analysis = analysis
        if session := self.session:
            self.app_state.try_write(lambda: session.set_analysis(analysis, finished=self.is_analysed))
        self.analysis = session.analysis if session else self.visibility.redact_analysis(analysis)
        self.set_sensitivity(self.sensitivity)
        self.analysis_changed.emit()
        if self.selected is None and self.draft is None and self.cursor_s == 0:
            undecided = (mark for mark in self.marks if mark.verdict == Verdict.UNDECIDED)
            fallback = self.marks[0] if self.marks and self.is_analysed else None
            urgent = self.find_undecided_urgent_finding() if self.is_analysed else None
            self.select_mark(urgent or next(undecided, fallback))

    def _on_analysis_failed(self, job: AnalysisJob, error: Exception) -> None:
        if job is self.job:
            self.job = None
            self.set_error("analysis", f"The analysis failed. {error} F5 tries again.")
            self.analysis_changed.emit()
