"""How well the reviewers agree with each other and with the model."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QCheckBox, QFileDialog, QWidget

from isoline.common.formatting import UNKNOWN, format_duration, format_signed
from isoline.review.agreement import Agreement, measure_agreement
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.exposures import Subject
from isoline.review.study.agreement_tables import NO_PAIRS_TEXT, format_kappa
from isoline_app.rendering.theme import get_theme
from isoline_app.report.agreement_files import paint_bland_altman, save_agreement
from isoline_app.window.canvas import Canvas
from isoline_app.window.dialogs.store_dialog import (
    JobDialog,
    TextTable,
    format_recording_name,
    make_scope_combo_box,
)
from isoline_app.window.file_dialog import FileDialog
from isoline_app.window.widgets import make_button, make_label, make_row

METHOD = (
    "Ischemic episodes only, in time that both have read; unread time is never taken as clear. An episode is "
    "matched if the other’s episodes cover half of it or its extremum. Cohen’s kappa is over time, as "
    "ischemic, uncertain or neither, and needs spans marked “read, no ischemia”. Onsets are the second’s "
    "less the first’s: median (quartiles). A reviewer who saw the model’s findings agrees with it more than "
    "a blind one would."
)


class BlandAltmanView(Canvas):
    def __init__(self) -> None:
        super().__init__("Bland-Altman plot")
        self.setMinimumHeight(240)
        self.pair: Agreement | None = None

    def paint_background(self, painter: QPainter) -> None:
        if self.pair is not None:
            paint_bland_altman(painter, QRectF(self.rect()), self.pair, get_theme())


class AgreementDialog(JobDialog):
    def __init__(
        self, store: Store, recording: StoredRecording | None, parent: QWidget | None = None
    ) -> None:
        super().__init__("Agreement", (1240, 660), parent)
        self._store = store
        self._pairs: list[Agreement] = []
        self._rows: list[Agreement] = []
        self.scope = make_scope_combo_box(recording)
        for study in store.studies.list_all():
            self.scope.addItem(f"Study {study.name}", study.uid)
        self.scope.currentIndexChanged.connect(self._measure_agreement)
        self.by_recording = QCheckBox("For each &recording")
        self.by_recording.toggled.connect(lambda: self._show_agreement(self._pairs))
        self.table = TextTable(
            "Agreement",
            "First",
            "Second",
            "Recordings",
            "Read by both",
            "First’s episodes\nmatched",
            "Second’s episodes\nmatched",
            "Uncertain\nto the other",
            "Not read\nby the other",
            "Kappa (95% interval)",
            "Onset difference",
        )
        self.table.itemSelectionChanged.connect(self._show_plot)
        self.plot = BlandAltmanView()
        self.save_button = make_button("&Save tables and plot…", self._choose_path)
        title = make_label("Agreement on ischemic episodes", "title", wrap=False)
        layout = self.lay_out(
            make_row(title, None, self.by_recording, self.scope),
            self.table,
            self.plot,
            self.message,
            make_label(METHOD, "muted"),
            make_row(self.save_button, None, self.close_button),
        )
        layout.setStretchFactor(self.table, 2)
        layout.setStretchFactor(self.plot, 3)
        self._measure_agreement()

    def update_buttons(self) -> None:
        self.scope.setEnabled(not self.is_busy)
        self.save_button.setEnabled(bool(self._pairs) and not self.is_busy)

    def save_to(self, path: Path) -> None:
        self.run_job(
            "Saving…",
            partial(save_agreement, self._store, self._pairs, path),
            lambda paths: self.show_message(f"Saved {', '.join(map(str, paths))}."),
        )

    def _choose_path(self) -> None:
        dialog = FileDialog(self, "Save the agreement", name_filter="Table (*.csv)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.setDefaultSuffix("csv")
        dialog.selectFile("agreement.csv")
        dialog.fileSelected.connect(lambda name: self.save_to(Path(name)))
        dialog.open()

    def _measure_agreement(self) -> None:
        store, scope = self._store, self.scope.currentData()

        def compare_reviewers() -> list[Agreement]:
            recordings = (
                store.studies.list_recordings(store.studies.get(scope)) if isinstance(scope, str) else scope
            )
            pairs = measure_agreement(store, recordings)
            if reviewer := store.reviewers.get_current():
                for pair in pairs:
                    subject = Subject.REVIEWERS if pair.second else Subject.MODEL
                    store.exposures.record(
                        reviewer, subject, (item.recording.id for item in pair.comparisons)
                    )
            return pairs

        self.run_job("Comparing…", compare_reviewers, self._show_agreement)

    def _show_agreement(self, pairs: list[Agreement]) -> None:
        self.table.clearSelection()
        self._pairs = pairs
        is_split = self.by_recording.isChecked()
        self._rows = [part for pair in pairs for part in pair.split_by_recording()] if is_split else pairs
        self.table.set_rows((_format_row(row, is_split) for row in self._rows), 0)
        self.show_message("" if pairs else NO_PAIRS_TEXT)

    def _show_plot(self) -> None:
        self.plot.pair = self._rows[self.table.currentRow()] if self.table.selectedItems() else None
        self.plot.redraw()


def _format_row(pair: Agreement, is_split: bool) -> list[str]:
    onsets = UNKNOWN
    if pair.onset_differences_s:
        low, median, high = map(format_signed, np.percentile(pair.onset_differences_s, [25, 50, 75]))
        onsets = f"{median} s ({low} to {high})"
    return [
        pair.first,
        pair.second or "The model",
        format_recording_name(pair.comparisons[0].recording) if is_split else f"{pair.recordings:,}",
        format_duration(pair.shared_s),
        _format_fraction(pair.first_matched, pair.first_episodes),
        _format_fraction(pair.second_matched, pair.second_episodes),
        f"{pair.uncertain_episodes:,}",
        f"{pair.unread_episodes:,}",
        format_kappa(pair).replace("-", "−"),
        onsets,
    ]


def _format_fraction(matched: int, total: int) -> str:
    return f"{matched:,} of {total:,} ({matched / total:.0%})" if total else UNKNOWN
