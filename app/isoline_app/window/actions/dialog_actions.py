"""The commands that open a dialog on the store. Each dialog's module is imported on first use."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMainWindow

from isoline.errors import IsolineError
from isoline_app.window.command_table import ActionRegistry
from isoline_app.window.dialogs.reviewer import prompt_for_reviewer
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.widgets import run_dialog

if TYPE_CHECKING:
    from isoline.review.store.stored_recording import StoredRecording


class DialogActions(QObject):
    open_requested = Signal(Path, float)
    store_replaced = Signal()

    def __init__(
        self,
        app_state: ApplicationState,
        actions: ActionRegistry,
        get_state: Callable[[], RecordingState | None],
        window: QMainWindow,
    ) -> None:
        """`get_state` returns the state of the open recording."""
        super().__init__(window)
        self._app_state = app_state
        self._actions = actions
        self._get_state = get_state
        self._window = window
        actions.bind_handlers(
            self,
            reviewer=lambda: prompt_for_reviewer(app_state, window),
            blind=self._toggle_blind_mode,
            patient=self._confirm_patient,
            diary=self._show_diary,
            report=self._show_report,
            history=self._show_history,
            export=self._show_export,
            agreement=self._show_agreement,
            adjudicate=self._show_adjudication,
            studies=self._show_studies,
            models=self._show_models,
            scores=self._show_scores,
            backups=self._show_backups,
            import_labels=self._show_import,
        )
        app_state.reviewer_required.connect(lambda: prompt_for_reviewer(app_state, window))
        app_state.ready.connect(self._check_store)
        app_state.registration_failed.connect(self._settle_patient_conflict)

    def _toggle_blind_mode(self) -> None:
        self._app_state.set_reviewer(self._app_state.reviewer, self._actions["blind"].isChecked())

    def _reload_review(self) -> None:
        if (state := self._get_state()) is not None:
            state.reload_review()
        self._app_state.reload_worklist()

    def _confirm_patient(self) -> bool:
        from isoline_app.window.dialogs.patient import PatientDialog

        state = self._get_state()
        confirmed = bool(state and state.session and run_dialog(PatientDialog(state.session, self._window)))
        self._reload_review()
        return confirmed

    def _settle_patient_conflict(self, error: Exception) -> None:
        from isoline.review.store.stored_recording import PatientConflictError
        from isoline_app.window.dialogs.patient_conflict import PatientConflictDialog

        state, store = self._get_state(), self._app_state.store
        if not (state and store and isinstance(error, PatientConflictError)):
            return
        state.set_error(
            "store", f"{error.description} Nothing can be saved until you open it again and decide."
        )
        if run_dialog(PatientConflictDialog(store, error, self._app_state.reviewer, self._window)):
            self._app_state.reopen_requested.emit()

    def _show_report(self) -> None:
        from isoline_app.window.dialogs.report import ReportDialog

        state = self._get_state()
        if state is None or state.session is None or state.analysis is None:
            return
        if state.analysis.settings != state.settings or state.job is not None:
            raise IsolineError("The report can be written once the analysis has finished.")
        if not state.session.recording.patient_confirmed and not state.recording.simulated:
            self._confirm_patient()
        must_open = True
        while must_open:
            run_dialog(dialog := ReportDialog(state.session, state.recording, state.analysis, self._window))
            must_open = dialog.must_reopen
        self._reload_review()

    def _show_diary(self) -> None:
        from isoline_app.window.dialogs.diary import DiaryDialog

        if (state := self._get_state()) and state.session:
            run_dialog(DiaryDialog(state.session, state.recording, state.cursor_s, self._window))
            state.load_events()
            self._app_state.reload_worklist()

    def _show_history(self) -> None:
        from isoline_app.window.dialogs.history import HistoryDialog

        if (state := self._get_state()) and state.session and state.selected:
            run_dialog(
                HistoryDialog(state.session, state.selected.key, state.recording.clock_start, self._window)
            )

    def _show_import(self) -> None:
        from isoline_app.window.dialogs.label_import import ImportDialog

        if (state := self._get_state()) and state.store:
            run_dialog(ImportDialog(state.store, state.recording, self._app_state.reviewer, self._window))
            self._reload_review()

    def _show_export(self) -> None:
        from isoline_app.window.dialogs.export import ExportDialog

        if store := self._app_state.store:
            dialog = ExportDialog(store, self._get_stored_recording(), self._window)
            dialog.export_button.clicked.connect(lambda: self._record_exposure(dialog.scope.currentData()))
            run_dialog(dialog)

    def _record_exposure(self, recordings: "list[StoredRecording] | None" = None) -> None:
        """For an output with the model's results and all marks, by default of every reviewed recording."""
        from isoline.review.store.studies.exposures import Subject

        if store := self._app_state.store:
            ids = [stored.id for stored in recordings or store.recordings.list_all(with_decisions=True)]
            self._app_state.try_write(
                lambda: store.exposures.record(self._app_state.reviewer, Subject.MODEL, ids)
            )

    def _show_agreement(self) -> None:
        from isoline_app.window.study.agreement import AgreementDialog

        if store := self._app_state.store:
            run_dialog(AgreementDialog(store, self._get_stored_recording(), self._window))

    def _get_stored_recording(self) -> "StoredRecording | None":
        state = self._get_state()
        return state.session.recording if state and state.session else None

    def _show_adjudication(self) -> None:
        from isoline_app.window.study.adjudication import AdjudicationDialog

        if store := self._app_state.store:
            dialog = AdjudicationDialog(store, self._app_state.reviewer, self._window)
            dialog.open_requested.connect(self.open_requested.emit)
            run_dialog(dialog)
            self._reload_review()

    def _show_studies(self) -> None:
        from isoline_app.window.study.studies import StudiesDialog

        if store := self._app_state.store:
            dialog = StudiesDialog(store, self._app_state.reviewer, self._window)
            dialog.open_requested.connect(self.open_requested.emit)
            run_dialog(dialog)
            if dialog.has_changed:
                self._app_state.reload_visibility()

    def _show_models(self) -> None:
        from isoline_app.window.dialogs.models import ModelsDialog

        dialog = ModelsDialog(self._window)
        run_dialog(dialog)
        if dialog.has_model_changed and (state := self._get_state()) is not None:
            state.cancel_analysis()
            state.start_analysis()

    def _show_scores(self) -> None:
        from isoline_app.window.dialogs.scores import ScoresDialog

        if store := self._app_state.store:
            dialog = ScoresDialog(store, self._window)
            dialog.open_requested.connect(self.open_requested)
            for button in (dialog.score_button, dialog.load_button):
                button.clicked.connect(lambda: self._record_exposure())
            # The list must not outlive a change to a blind reviewer, an erasure, a restore or the window.
            app_state = self._app_state
            for signal in (
                app_state.reviewer_changed,
                app_state.close_requested,
                self.store_replaced,
                app_state.destroyed,
            ):
                signal.connect(dialog.dispose)
            dialog.show()

    def _show_backups(self, error_message: str = "") -> None:
        from isoline_app.window.dialogs.backups import BackupsDialog

        dialog = BackupsDialog(error_message, self._window)
        run_dialog(dialog)
        if dialog.is_restored:
            self.store_replaced.emit()

    def _check_store(self) -> None:
        if (error := self._app_state.store_error) is None:
            return
        from isoline.review.store.files import StoreDamagedError

        if isinstance(error, StoreDamagedError):
            self._show_backups(str(error))
        else:
            self._app_state.error_reported.emit("Decisions cannot be saved", str(error))
