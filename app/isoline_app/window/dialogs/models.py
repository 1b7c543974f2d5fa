"""The workspace's models: compare, activate, roll back, and retrain from the reviewers' decisions."""

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from isoline.analysis.model.registry import ModelEntry, activate_model, list_models, roll_back_activation
from isoline.common.formatting import UNKNOWN
from isoline_app.window.dialogs.store_dialog import JobDialog, TextTable
from isoline_app.window.widgets import make_button, make_label, make_row

DESCRIPTION = (
    "A retrained model is used only once you activate it. Recordings are then analysed anew as they are "
    "opened; no decision changes."
)
NO_TRAINING = "Retraining needs Isoline’s “train” extra, which is not installed here."
RECOMMENDATION_TEXTS = {None: "", True: "Recommended", False: "Not recommended"}


class ModelsDialog(JobDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__("Models and retraining", (760, 620), parent)
        self._models: list[ModelEntry] = []
        self._initial_model_name: str | None = None
        self._is_confirming = False
        self._can_train = find_spec("torch") is not None
        self.table = TextTable("Models", "Model", "In use", "Made", "Advice")
        self.table.itemSelectionChanged.connect(self._on_selection_changed)
        self.verdict = make_label()
        self.comparison = TextTable("Comparison", "Figure", "Model it was made from", "This model", "Change")
        self.log = QPlainTextEdit(readOnly=True)
        self.log.setAccessibleName("Progress of retraining")
        self.log.hide()

        # A subprocess keeps torch out of the window's process, and can be killed at once.
        self._process = QProcess(self)
        self._process.setProcessChannelMode(QProcess.ProcessChannelMode.MergedChannels)
        self._process.readyReadStandardOutput.connect(self._read_log)
        self._process.stateChanged.connect(self.update_buttons)
        self._process.finished.connect(self._on_process_finished)
        self._process.errorOccurred.connect(self._on_process_error)

        self.activate_button = make_button("Activate", self._activate_selected)
        self.roll_back_button = make_button("Roll back", partial(self._change_model, roll_back_activation))
        self.retrain_button = make_button("", self._toggle_retraining)
        buttons = make_row(
            self.activate_button, self.roll_back_button, self.retrain_button, None, self.close_button
        )
        description = make_label(DESCRIPTION if self._can_train else f"{DESCRIPTION} {NO_TRAINING}", "muted")
        parts = (description, self.table, self.verdict, self.comparison, self.log, self.message, buttons)
        self.lay_out(*parts)
        self.run_job("Reading the models…", list_models, self._show_models)

    @property
    def has_model_changed(self) -> bool:
        """Another model is active than when the dialog opened."""
        return any(model.active and model.name != self._initial_model_name for model in self._models)

    @property
    def is_retraining(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def update_buttons(self) -> None:
        model, is_idle = self._get_selected_model(), not self.is_busy and not self.is_retraining
        self.activate_button.setEnabled(
            is_idle and model is not None and bool(model.digest) and not model.active
        )
        self.activate_button.setText("Activate anyway" if self._is_confirming else "Activate")
        self.roll_back_button.setEnabled(is_idle and len(self._models) > 1)
        self.retrain_button.setEnabled(self._can_train and not self.is_busy)
        self.retrain_button.setText("Stop retraining" if self.is_retraining else "Retrain from decisions")

    def reject(self) -> None:
        if self.is_retraining:
            self.show_message("Retraining is still running. Wait for it, or stop it first.", warning=True)
        else:
            super().reject()

    def _get_selected_model(self) -> ModelEntry | None:
        return self._models[self.table.currentRow()] if self.table.selectedItems() else None

    def _show_models(self, models: list[ModelEntry]) -> None:
        existing_names = {model.name for model in self._models}
        new_indices = [
            index for index, model in enumerate(models) if existing_names and model.name not in existing_names
        ]
        active_index = next(index for index, model in enumerate(models) if model.active)
        self._initial_model_name = self._initial_model_name or models[active_index].name
        self.table.clearSelection()
        self._models = models
        self.table.set_rows(map(_format_model_row, models), new_indices[-1] if new_indices else active_index)

    def _on_selection_changed(self) -> None:
        model, self._is_confirming = self._get_selected_model(), False
        self.show_message("")
        self.verdict.setText(f"{model.notice}\n\n{model.verdict}".strip() if model else "")
        self.comparison.set_rows(
            _format_metric_row(*metric) for metric in (model.comparison if model else ())
        )
        self.comparison.setVisible(self.comparison.rowCount() > 0)
        self.update_buttons()

    def _activate_selected(self) -> None:
        if (model := self._get_selected_model()) is None:
            return
        if model.recommended is False and not self._is_confirming:
            self._is_confirming = True
            self.show_message(
                "This model was not shown to be better. It may miss episodes that are found now.",
                warning=True,
            )
            self.update_buttons()
        else:
            self._change_model(partial(activate_model, model.name))

    def _change_model(self, change: Callable[[], str]) -> None:
        def apply_change() -> list[ModelEntry]:
            change()
            return list_models()

        self.run_job("Checking the model…", apply_change, self._show_models)

    def _toggle_retraining(self) -> None:
        if self.is_retraining:
            self._process.kill()
            return
        self.show_message("")
        self.log.setPlainText("Retraining has started.")
        self.log.show()
        self._process.start(sys.executable, ["-P", "-u", "-X", "utf8", "-m", "isoline_app", "retrain"])

    def _read_log(self) -> None:
        while self._process.canReadLine():
            self.log.appendPlainText(self._process.readLine().toStdString().rstrip())

    def _on_process_finished(self, exit_code: int, status: QProcess.ExitStatus) -> None:
        if status == QProcess.ExitStatus.CrashExit:
            self.log.appendPlainText("Retraining was stopped. The model in use is unchanged.")
        self.run_job("Reading the models…", list_models, self._show_models)

    def _on_process_error(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self.show_message(f"Retraining could not be started: {self._process.errorString()}", warning=True)


def _format_model_row(model: ModelEntry) -> list[str]:
    return [
        model.name,
        "✓ In use" if model.active else "",
        f"{model.created:%Y-%m-%d %H:%M}" if model.created else "",
        _format_advice(model),
    ]


def _format_advice(model: ModelEntry) -> str:
    if not model.digest:
        return "Cannot be read"
    return (
        "Its episode detector no longer runs: retrain"
        if model.notice
        else RECOMMENDATION_TEXTS[model.recommended]
    )


def _format_metric_row(name: str, before: float | None, after: float | None) -> list[str]:
    change = UNKNOWN if before is None or after is None else f"{after - before:+.3f}".replace("-", "−")
    return [name, *(UNKNOWN if value is None else f"{value:.3f}" for value in (before, after)), change]
