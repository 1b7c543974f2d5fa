"""Imports a label file into the open recording."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QWidget

from isoline.recordings.recording import Recording
from isoline.review.exchange.label_import import MultipleReviewersError, import_labels
from isoline.review.exchange.label_tables.times import AmbiguousTimesError, TimeBase
from isoline.review.store.store import Store
from isoline_app.window.dialogs.store_dialog import JobDialog
from isoline_app.window.file_dialog import choose_file
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row

FORMATS_NOTE = (
    "A table with the columns Start, End and perhaps Type, a WFDB annotation file (.sta, .atr), or an "
    "exported EDF+ file. The labels replace that reviewer’s episodes at the same times. Undo takes them back."
)
TIME_CHOICES = (
    ("Not chosen", None),
    ("Clock times", TimeBase.CLOCK),
    ("Elapsed since the recording’s start", TimeBase.ELAPSED),
)


class ImportDialog(JobDialog):
    def __init__(
        self, store: Store, recording: Recording, reviewer: str, parent: QWidget | None = None
    ) -> None:
        super().__init__("Import labels", (680, 340), parent)
        self._store, self._recording = store, recording
        self.file = QLineEdit()
        self.reviewer = QComboBox(editable=True)
        self.reviewer.addItems(store.reviewers.list_names())
        self.reviewer.setCurrentText(reviewer)
        self.from_reviewer = QComboBox()
        self.times = make_combo_box("Times", TIME_CHOICES)
        self.complete = QCheckBox("The labels are complete: all other readable time holds no ischemia")
        self.import_button = make_button("Import", self._start_import, default=True)

        self._form = QFormLayout()
        self._form.addRow("File", make_row(self.file, make_button("Choose…", self._choose_file)))
        self._form.addRow("As the decisions of", self.reviewer)
        self._form.addRow("Take the labels of", self.from_reviewer)
        self._form.addRow("The times are", self.times)
        self._form.addRow("", self.complete)
        self.lay_out(
            make_label(f"Labels for {recording.path.name}", "title"),
            make_label(FORMATS_NOTE, "muted"),
            self._form,
            self.message,
            None,
            make_row(None, self.import_button, self.close_button),
        )
        self.file.textChanged.connect(self._on_file_changed)
        self._on_file_changed()

    def update_buttons(self) -> None:
        self.import_button.setEnabled(not self.is_busy and bool(self.file.text().strip()))

    def show_error(self, error: Exception) -> None:
        if isinstance(error, MultipleReviewersError):
            self.from_reviewer.addItems(error.names)
            self._form.setRowVisible(self.from_reviewer, True)
            self.show_message(
                "This file holds the labels of several reviewers. Choose whose to take.", warning=True
            )
        elif isinstance(error, AmbiguousTimesError):
            self._form.setRowVisible(self.times, True)
            self.show_message(f"{error.description} Choose which.", warning=True)
        else:
            super().show_error(error)

    def _on_file_changed(self) -> None:
        self.from_reviewer.clear()
        self._form.setRowVisible(self.from_reviewer, False)
        self.times.setCurrentIndex(0)
        self._form.setRowVisible(self.times, False)
        self.update_buttons()

    def _choose_file(self) -> None:
        path = choose_file(self, "Choose the labels", str(self._recording.path.parent))
        if path:
            self.file.setText(path)

    def _start_import(self) -> None:
        job = partial(
            import_labels,
            self._store,
            self._recording,
            self.file.text().strip(),
            self.reviewer.currentText(),
            complete=self.complete.isChecked(),
            from_reviewer=self.from_reviewer.currentText() or None,
            times=self.times.currentData(),
        )
        self.run_job("Importing…", job, lambda summary: self.show_message(str(summary)))
