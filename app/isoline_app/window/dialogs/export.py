"""Exporting reviewed episodes for research."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QProgressBar, QSpinBox, QWidget

from isoline.errors import CancelledError
from isoline.review.exchange.exporting.export import DECIDED_VERDICTS, ExportSummary, export_reviews
from isoline.review.exchange.exporting.export_waveforms import ExportFormat
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline_app.rendering.mark_styles import KIND_TEXTS
from isoline_app.window.dialogs.store_dialog import JobDialog, make_scope_combo_box
from isoline_app.window.file_dialog import choose_directory
from isoline_app.window.state.jobs import post_to_main_thread
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row

MAX_NEGATIVE_CLIPS = 999
FORMAT_TEXTS = {
    ExportFormat.CSV: "Tables only (CSV)",
    ExportFormat.WFDB: "Tables and WFDB records with ST annotations",
    ExportFormat.EDF: "Tables and EDF+ files with annotations",
}
DE_IDENTIFIED = (
    "De-identified: no name, number, birth date, file name, comment or true date leaves the workspace."
)
IDENTIFIED = "These tables will identify patients. Keep them where patient data may be kept."


class ExportDialog(JobDialog):
    def __init__(
        self, store: Store, recording: StoredRecording | None, parent: QWidget | None = None
    ) -> None:
        super().__init__("Export episodes", (720, 440), parent)
        self._store = store
        self._stop_event = Event()
        self.scope = make_scope_combo_box(recording)
        reviewers = [(name, (name,)) for name in store.reviewers.list_names()]
        self.reviewer = make_combo_box("Reviewer", [("Everyone", ()), *reviewers])
        self.decisions = {verdict: QCheckBox(verdict.capitalize()) for verdict in DECIDED_VERDICTS}
        self.kinds = {kind: QCheckBox(text) for kind, text in KIND_TEXTS.items()}
        self.format = make_combo_box("Format", ((text, format) for format, text in FORMAT_TEXTS.items()))
        self.whole_recordings = QCheckBox("Whole recordings instead of clips around the episodes")
        self.negative_clips = QSpinBox(maximum=MAX_NEGATIVE_CLIPS, prefix="Up to ", suffix=" per recording")
        self.negative_clips.setSpecialValueText("None")
        self.negative_clips.setAccessibleName("Clips without ischemia")
        self.identified = QCheckBox("Include names, numbers, dates, file names and comments")
        self.directory = QLineEdit()
        self._notes = {False: make_label(DE_IDENTIFIED, "muted"), True: make_label(IDENTIFIED, "warning")}
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setMaximumHeight(6)
        self.export_button = make_button("Export", self._start_export, default=True)

        form = QFormLayout()
        form.addRow("Recordings", self.scope)
        form.addRow("Reviewer", self.reviewer)
        form.addRow("Decisions", make_row(*self.decisions.values(), None, spacing=14))
        form.addRow("Kinds", make_row(*self.kinds.values(), None, spacing=14))
        form.addRow("Format", self.format)
        form.addRow("", self.whole_recordings)
        form.addRow("Clips without ischemia", make_row(self.negative_clips, None))
        form.addRow("Privacy", self.identified)
        form.addRow("Folder", make_row(self.directory, make_button("Choose…", self._choose_directory)))
        buttons = make_row(None, self.export_button, self.close_button)
        self.lay_out(form, *self._notes.values(), self.message, self._progress_bar, None, buttons)

        for box in (*self.decisions.values(), *self.kinds.values(), self.identified):
            box.setChecked(box is not self.identified)
            box.toggled.connect(self.update_buttons)
        self.format.currentIndexChanged.connect(self.update_buttons)
        self.whole_recordings.toggled.connect(self.update_buttons)
        self.directory.textChanged.connect(self.update_buttons)
        self.update_buttons()

    def update_buttons(self) -> None:
        is_complete = (
            self.directory.text().strip()
            and _list_checked_values(self.decisions)
            and _list_checked_values(self.kinds)
        )
        self.export_button.setEnabled(not self.is_busy and bool(is_complete))
        self.whole_recordings.setEnabled(self.format.currentData() != ExportFormat.CSV)
        self.negative_clips.setEnabled(
            self.whole_recordings.isEnabled() and not self.whole_recordings.isChecked()
        )
        for identified, note in self._notes.items():
            note.setVisible(identified == self.identified.isChecked())
        self._progress_bar.setVisible(self.is_busy)
        self.close_button.setText("Stop" if self.is_busy else "Close")

    def reject(self) -> None:
        self._stop_event.set()
        super().reject()

    def _choose_directory(self) -> None:
        if directory := choose_directory(self, "Choose a folder for the export"):
            self.directory.setText(directory)

    def _start_export(self) -> None:
        self._stop_event.clear()
        self._progress_bar.setValue(0)
        job = partial(
            export_reviews,
            self._store,
            Path.home() / Path(self.directory.text().strip()).expanduser(),
            self.format.currentData(),
            recordings=self.scope.currentData(),
            reviewers=self.reviewer.currentData(),
            decisions=_list_checked_values(self.decisions),
            kinds=_list_checked_values(self.kinds),
            whole_recordings=self.whole_recordings.isChecked(),
            negative_clips=self.negative_clips.value() if self.negative_clips.isEnabled() else 0,
            identified=self.identified.isChecked(),
            progress=self._report_progress,
        )
        self.run_job("Exporting…", job, self._on_exported)

    def _report_progress(self, fraction: float) -> None:
        if self._stop_event.is_set():
            raise CancelledError("The export was stopped. Nothing was written.")
        post_to_main_thread(self, self._progress_bar.setValue, round(fraction * 100))

    def _on_exported(self, summary: ExportSummary) -> None:
        warnings = [f"Waveforms left out: {message}" for message in summary.error_messages[:3]]
        if len(summary.error_messages) > len(warnings):
            warnings.append("The manifest lists the other recordings without waveforms.")
        self.show_message("\n".join([str(summary), *warnings]), warning=bool(warnings))


def _list_checked_values(boxes: Mapping[Any, QCheckBox]) -> list[str]:
    return [value for value, box in boxes.items() if box.isChecked()]
