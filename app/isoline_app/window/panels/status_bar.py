"""The status bar: the latest message, the progress of the analyses, and the disclaimer."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar, QToolButton

from isoline.clinical import DISCLAIMER
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.widgets import make_label


class StatusBar(QStatusBar):
    def __init__(self, app_state: ApplicationState) -> None:
        super().__init__(sizeGripEnabled=False)
        self._app_state = app_state
        self._state: RecordingState | None = None
        self.message, self.progress_label = make_label(wrap=False), make_label(role="muted", wrap=False)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._progress_bar = QProgressBar(maximum=100, textVisible=False)
        self._progress_bar.setAccessibleName("Progress of the analysis")
        self._progress_bar.setFixedSize(130, 7)
        self.cancel_button = QToolButton()
        self.cancel_button.setText("Cancel")
        self.cancel_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cancel_button.setStyleSheet("padding: 0 6px")
        self.cancel_button.clicked.connect(self._cancel_analysis)
        self.setContentsMargins(6, 0, 6, 0)
        self.setMinimumHeight(self.fontMetrics().height() + 12)
        self.addPermanentWidget(self.message, 1)
        for widget in (
            self.progress_label,
            self._progress_bar,
            self.cancel_button,
            make_label(DISCLAIMER, "small", wrap=False),
        ):
            self.addPermanentWidget(widget)
        app_state.status_reported.connect(self.show_status)
        app_state.queue.changed.connect(self._refresh)
        self._refresh()

    def show_status(self, text: str) -> None:
        self.message.setText(" ".join(text.split()))

    def set_state(self, state: RecordingState | None) -> None:
        self._state = state
        if state is not None:
            state.analysis_changed.connect(self._refresh)
        self._refresh()

    def _cancel_analysis(self) -> None:
        if self._state is not None and self._state.job is not None:
            self._state.cancel_analysis()
        else:
            self._app_state.queue.cancel_all()

    def _refresh(self) -> None:
        jobs, open_job = self._app_state.queue.jobs, self._state.job if self._state else None
        for widget in (self.progress_label, self._progress_bar, self.cancel_button):
            widget.setVisible(bool(jobs))
        if jobs:
            job = open_job or max(jobs, key=lambda job: job.fraction or 0.0)
            is_repeat = open_job is not None and self._state is not None and self._state.is_analysed
            activity = (
                "Measuring again" if is_repeat else "Analysing" if open_job else "Analysing in the background"
            )
            queue_text = f", {len(jobs) - 1} more to go" if len(jobs) > 1 else ""
            self.progress_label.setText(f"{activity}: {job.fraction or 0:.0%}{queue_text}")
            self._progress_bar.setValue(round(100 * (job.fraction or 0)))
