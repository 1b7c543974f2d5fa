"""The studies, each with its protocol and its readers' progress."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QWidget

from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.repository import Study
from isoline.review.study.progress import RecordingProgress, describe_study, measure_progress
from isoline.review.visibility import Role
from isoline_app.window.dialogs.store_dialog import JobDialog, TextTable, format_recording_name
from isoline_app.window.file_dialog import RECORDING_FILTER, choose_files
from isoline_app.window.study.forms import AssignmentDialog, MemberDialog, NewStudyDialog
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row, run_dialog

CLOSE_TEXT = "Close the st&udy…"


class StudiesDialog(JobDialog):
    open_requested = Signal(object, float)
    """The recording's path, and the time to show in it."""

    def __init__(self, store: Store, reviewer: str, parent: QWidget | None = None) -> None:
        super().__init__("Studies", (1040, 560), parent)
        self._store, self._reviewer = store, reviewer
        self._studies: list[Study] = []
        self._rows: list[RecordingProgress] = []
        self._is_closure_announced = False
        self.has_changed = False
        self.choice = make_combo_box("Study", ())
        self.choice.setMinimumWidth(240)
        self.choice.activated.connect(lambda: self._reload())
        self.description = make_label()
        self.table = TextTable("Recordings", "Recording", "To settle", "Readers")
        self.table.activated.connect(lambda index: self._open_recording(self._rows[index.row()].recording))
        self.new_button = make_button("&New study…", lambda: self._run_form(NewStudyDialog(store, self), -1))
        self.assign_button = make_button("Assign from the &worklist…", self._assign_listed)
        self.closure_button = make_button(CLOSE_TEXT, self._close_study)
        self._change_buttons = [
            make_button(
                "Assign &files…",
                lambda: self.assign_files(choose_files(self, "Assign recordings", "", RECORDING_FILTER)),
            ),
            self.assign_button,
            make_button("&Remove assignments…", self._unassign),
            make_button("Add a &member…", lambda: self._run_form(MemberDialog(store, self._study, self))),
            self.closure_button,
        ]
        self.lay_out(
            make_row(make_label("Study", "title", wrap=False), self.choice, None, self.new_button),
            self.description,
            self.table,
            self.message,
            make_row(*self._change_buttons, None, self.close_button),
        )
        self._reload(-1)

    @property
    def _study(self) -> Study:
        return self._studies[self.choice.currentIndex()]

    def update_buttons(self) -> None:
        may_change = (
            bool(self._studies)
            and not self._study.closed_at
            and self._study.find_role(self._reviewer) != Role.READER
        )
        for button in self._change_buttons:
            button.setEnabled(may_change and not self.is_busy)
        for widget in (self.choice, self.new_button):
            widget.setEnabled(not self.is_busy)

    def assign_files(self, paths: Sequence[Path]) -> None:
        def register_recordings() -> list[StoredRecording]:
            return [self._store.recordings.register(open_recording(path)) for path in paths]

        def show_form(recordings: list[StoredRecording]) -> None:
            form = AssignmentDialog(self._store, self._study, recordings, self)
            form.check_all_recordings()
            self._run_form(form)

        if paths:
            self.run_job("Opening…", register_recordings, show_form)

    def _assign_listed(self) -> None:
        recordings = [item.recording for item in self._store.recordings.list_worklist(self._reviewer)]
        self._run_form(AssignmentDialog(self._store, self._study, recordings, self))

    def _unassign(self) -> None:
        recordings = [row.recording for row in self._rows]
        self._run_form(AssignmentDialog(self._store, self._study, recordings, self, removes=True))

    def _run_form(self, form: QDialog, index: int | None = None) -> None:
        if run_dialog(form):
            self.has_changed = True
            self._reload(index)

    def _close_study(self) -> None:
        if not self._is_closure_announced:
            self._is_closure_announced = True
            self.closure_button.setText("Yes, close the st&udy")
            self.show_message(
                "Closing ends the blinding of all its members, and cannot be undone.", warning=True
            )
            return
        try:
            self._store.studies.close(self._study)
        except IsolineError as error:
            self.show_error(error)
        else:
            self.has_changed = True
            self._reload()

    def _reload(self, index: int | None = None) -> None:
        """Selects the study at `index`, by default the selected one."""
        index = self.choice.currentIndex() if index is None else index
        self._studies, self._is_closure_announced = self._store.studies.list_all(), False
        self.closure_button.setText(CLOSE_TEXT)
        self.choice.clear()
        self.choice.addItems([study.name for study in self._studies])
        if not self._studies:
            self.description.setText(
                "A study has named readers, assigned recordings and locked blinding. There is none yet."
            )
            self.update_buttons()
            return
        self.choice.setCurrentIndex(index % len(self._studies))
        self.description.setText(describe_study(self._study))
        self.run_job(
            "Loading…",
            partial(measure_progress, self._store, self._study, self._reviewer),
            self._show_progress,
        )

    def _show_progress(self, rows: list[RecordingProgress]) -> None:
        self._rows = rows
        self.table.set_rows(
            [
                format_recording_name(row.recording),
                "" if row.dispute_count is None else f"{row.dispute_count:,}",
                ";\n".join(map(str, row.assignments)),
            ]
            for row in rows
        )

    def _open_recording(self, recording: StoredRecording) -> None:
        self.accept()
        self.open_requested.emit(recording.path, 0.0)
