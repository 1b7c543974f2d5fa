"""A model against the settled labels, with its misses and false detections."""

from functools import partial
from pathlib import Path
from threading import Event

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from isoline.analysis.model.registry import ModelEntry, list_models
from isoline.common.formatting import format_clock_time, format_duration, format_microvolts, format_percent
from isoline.errors import CancelledError
from isoline.review.scoring.model_scores import EpisodeError, ErrorType
from isoline.review.scoring.score_report import ScoreReport
from isoline.review.scoring.store_scoring import load_errors, score_model
from isoline.review.store.store import Store
from isoline_app.rendering.mark_styles import KIND_TEXTS
from isoline_app.window.dialogs.store_dialog import JobDialog, TextTable, format_recording_name
from isoline_app.window.file_dialog import choose_file
from isoline_app.window.state.jobs import dispose_object, post_to_main_thread
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row

DESCRIPTION = (
    "Ischemic episodes only, in time with settled labels. The ranges are 95% intervals over patients. "
    "A recording opens with the model in use, whichever model was scored."
)
_MAX_LEFT_OUT_LINES = 3


class ScoresDialog(JobDialog):
    """Not modal, so that the list stays open while the window shows one error after another."""

    open_requested = Signal(object, float)
    """The recording's path, and the time to show in it."""

    def __init__(self, store: Store, parent: QWidget | None = None) -> None:
        super().__init__("Score a model", (920, 560), parent)
        self._store = store
        self._errors: list[EpisodeError] = []
        self._stop_event = Event()
        self.finished.connect(self.dispose)
        self.model = make_combo_box("Model", ())
        self.score_button = make_button("&Score", self._start_scoring)
        self.load_button = make_button("&Open a saved list…", self._choose_list)
        self.summary = make_label()
        self.summary.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.table = TextTable(
            "Misses and false detections", "Recording", "Onset", "Length", "ST change", "Probability", "Error"
        )
        self.table.itemSelectionChanged.connect(self.update_buttons)
        self.table.itemActivated.connect(self._open_selected)
        self.open_button = make_button("Show in the &recording", self._open_selected)
        self.lay_out(
            make_row(make_label("Model", wrap=False), self.model, self.score_button, None, self.load_button),
            self.summary,
            self.message,
            self.table,
            make_label(DESCRIPTION, "muted"),
            make_row(self.open_button, None, self.close_button),
        )
        self.run_job("Reading the models…", list_models, self._show_models)

    def dispose(self) -> None:
        """Hides the dialog at once, even during a job, and stops that job."""
        self._stop_event.set()
        self.hide()
        dispose_object(self)

    def reject(self) -> None:
        self.done(self.DialogCode.Rejected)

    def update_buttons(self) -> None:
        for widget in (self.model, self.score_button, self.load_button):
            widget.setEnabled(not self.is_busy)
        self.open_button.setEnabled(bool(self.table.selectedItems()))

    def load_list(self, path: Path) -> None:
        self._show_errors([], "")
        show_list = partial(self._show_errors, summary=f"The saved list {path}")
        self.run_job("Reading the list…", partial(load_errors, self._store, path), show_list)

    def _show_models(self, models: list[ModelEntry]) -> None:
        for model in models:
            self.model.addItem(f"{model.name} (in use)" if model.active else model.name, model.name)
        self.model.setCurrentIndex(next(index for index, model in enumerate(models) if model.active))

    def _choose_list(self) -> None:
        if path := choose_file(self, "Choose an errors.csv from isoline score", name_filter="Tables (*.csv)"):
            self.load_list(Path(path))

    def _start_scoring(self) -> None:
        self._show_errors([], "")
        job = partial(score_model, self._store, self.model.currentData(), progress=self._report_progress)
        self.run_job("Scoring…", job, self._show_report)

    def _report_progress(self, fraction: float) -> None:
        if self._stop_event.is_set():
            raise CancelledError("Scoring was stopped.")
        post_to_main_thread(self, self.show_message, f"Scoring… {fraction:.0%}")

    def _show_report(self, report: ScoreReport) -> None:
        self._show_errors(report.errors, report.describe_metrics())
        self.show_message("\n".join(report.warnings + report.left_out[:_MAX_LEFT_OUT_LINES]), warning=True)

    def _show_errors(self, errors: list[EpisodeError], summary: str) -> None:
        self._errors = errors
        self.summary.setText(summary)
        self.table.set_rows(map(_format_row, errors), 0)
        self.table.setFocus()

    def _open_selected(self) -> None:
        error = self._errors[self.table.currentRow()]
        self.open_requested.emit(error.recording.path, error.extremum_s)


def _format_row(error: EpisodeError) -> list[str]:
    is_miss = error.type == ErrorType.MISS
    text = "Missed" if is_miss else "False detection"
    if error.mimic_kind:
        text += f"; {'model' if is_miss else 'reviewers'}: {KIND_TEXTS[error.mimic_kind].lower()}"
    return [
        format_recording_name(error.recording),
        format_clock_time(error.recording.start, error.onset_s),
        format_duration(error.offset_s - error.onset_s),
        format_microvolts(error.peak_uv),
        format_percent(error.probability),
        text,
    ]
