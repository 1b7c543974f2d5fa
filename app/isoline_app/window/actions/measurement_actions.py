"""The commands that change how the recording is measured."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject

from isoline.analysis.results import Settings
from isoline_app.window.command_table import ActionRegistry
from isoline_app.window.dialogs.measurement_points import PointsDialog
from isoline_app.window.panels.beat import BeatView
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.widgets import run_dialog


class MeasurementActions(QObject):
    def __init__(self, state: RecordingState, actions: ActionRegistry, beat_view: BeatView) -> None:
        super().__init__(beat_view)
        self._state = state
        self._beat_view = beat_view
        actions.bind_handlers(
            self,
            points=self._edit_points,
            set_reference=self._set_reference,
            reset_measuring=lambda: state.change_settings(Settings()),
            analyse=self._toggle_analysis,
        )

    def _toggle_analysis(self) -> None:
        if self._state.job is None:
            self._state.start_analysis()
        else:
            self._state.cancel_analysis()

    def _edit_points(self) -> None:
        self._beat_view.refresh()
        dialog = PointsDialog(self._state.settings.points, self._beat_view.points, self._beat_view)
        if run_dialog(dialog):
            self._state.change_settings(replace(self._state.settings, points=dialog.points))

    def _set_reference(self) -> None:
        self._beat_view.refresh()
        if np.isfinite(self._beat_view.current_uv).all():
            self._state.change_settings(replace(self._state.settings, reference_time_s=self._state.cursor_s))
        else:
            self._state.show_status("These beats cannot be read, so they cannot be the reference.")
