"""The beat at the cursor over the patient's reference beat. The measurement points can be dragged."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen

from isoline.common.formatting import format_clock_time, format_microvolts
from isoline.signal.measurements import BEAT_TIME_S, MeasurementPoints
from isoline_app.rendering.beat_overlay import BeatAxes, get_measurement_points, paint_beat_overlay
from isoline_app.rendering.theme import get_theme
from isoline_app.window.canvas import Canvas
from isoline_app.window.command_table import format_shortcuts
from isoline_app.window.dialogs.measurement_points import get_allowed_range_s
from isoline_app.window.state.recording_state import RecordingState

HANDLE_TOLERANCE_PX = 7
REFRESH_DELAY_MS = 25
"""Shorter than the key repeat interval. It keeps this repaint out of the frame that scrolls the strip."""
NO_BEAT = np.full(len(BEAT_TIME_S), np.nan)


class BeatView(Canvas):
    def __init__(self, state: RecordingState) -> None:
        super().__init__("Beat over its reference")
        self.setMouseTracking(True)
        self.setToolTip(
            "The mean beat at the cursor over the patient’s own reference. A square is 40 ms by 100 µV.\n"
            "Drag Iso, J or ST to measure the whole recording at other points."
        )
        self._state = state
        self.reference_uv: NDArray = NO_BEAT
        self.current_uv: NDArray = NO_BEAT
        self.points = MeasurementPoints()
        self.axes: BeatAxes | None = None
        self._dragged_point: str | None = None
        self._has_moved = False
        self._timer = QTimer(self, singleShot=True, interval=REFRESH_DELAY_MS)
        self._timer.timeout.connect(self.refresh)
        for signal in (state.cursor_changed, state.lead_changed, state.analysis_changed):
            signal.connect(self._timer.start)

    def refresh(self) -> None:
        state, analysis = self._state, self._state.analysis
        if self._dragged_point is not None:
            return
        self.reference_uv = self.current_uv = NO_BEAT
        self.points = MeasurementPoints()
        if analysis is not None and state.cursor_s < state.analysed_s:
            from isoline.analysis.reference import compute_reference_beat, get_mean_beat

            self.current_uv = get_mean_beat(analysis, state.lead, state.cursor_s)
            if state.visibility.shows_reference(analysis.settings):
                self.reference_uv = compute_reference_beat(analysis, state.lead, state.cursor_s)
            manual_points = {
                name: value for name, value in vars(state.settings.points).items() if value is not None
            }
            self.points = replace(get_measurement_points(analysis.rows, state.cursor_s), **manual_points)
        self.update()

    def get_levels_uv(self) -> tuple[float, float]:
        """The current and the reference ST level: from the analysis, or from the beats during a drag."""
        state, analysis, points = self._state, self._state.analysis, self.points
        if analysis is None or points.st_point_s is None or points.isoelectric_s is None:
            return math.nan, math.nan
        if self._dragged_point is None and analysis.settings == state.settings:
            row = analysis.rows.get_index(state.cursor_s)
            reference_uv = analysis.trend.st_reference_uv[row, state.lead]
            has_reference = np.isfinite(self.reference_uv[0])
            return analysis.rows.st_uv[row, state.lead], reference_uv if has_reference else math.nan
        current_uv, reference_uv = (
            np.diff(np.interp([points.isoelectric_s, points.st_point_s], BEAT_TIME_S, beat_uv))[0]
            for beat_uv in (self.current_uv, self.reference_uv)
        )
        return current_uv, reference_uv

    def paint_foreground(self, painter: QPainter) -> None:
        colours, metrics, state = get_theme(), painter.fontMetrics(), self._state
        line_height = metrics.height()
        rect = QRectF(0, 0, self.width() - 1, self.height() - 2 * line_height - 4)
        self.axes = paint_beat_overlay(
            painter, rect, self.reference_uv, self.current_uv, self.points, colours
        )
        painter.setPen(QColor(colours.border))
        painter.drawRect(rect)
        if not np.isfinite(self.current_uv).all():
            painter.setPen(QColor(colours.muted))
            reason = "No readable beats here" if state.cursor_s < state.analysed_s else "Not yet analysed"
            box = painter.boundingRect(rect, Qt.AlignmentFlag.AlignCenter, reason)
            painter.fillRect(box.adjusted(-3, -1, 3, 1), QColor(colours.paper))
            painter.drawText(box, reason)
        current_uv, reference_uv = self.get_levels_uv()
        reference_s = state.settings.reference_time_s
        reference = (
            "Reference"
            if reference_s is None
            else f"Reference {format_clock_time(state.recording.clock_start, reference_s, seconds=False)}"
        )
        if not state.visibility.shows_reference(state.settings):
            reference = f"No reference: {format_shortcuts('set_reference')} sets one"
        for index, (name, level_uv, pen) in enumerate(
            (
                ("Mean beat here", current_uv, QPen(QColor(colours.trace), 2)),
                (reference, reference_uv, QPen(QColor(colours.reference), 2, Qt.PenStyle.DashLine)),
            )
        ):
            entry = QRectF(24, rect.bottom() + 4 + index * line_height, rect.width() - 24, line_height)
            painter.setPen(pen)
            painter.drawLine(QLineF(0, entry.center().y(), 18, entry.center().y()))
            painter.setPen(QColor(colours.text))
            painter.drawText(entry, Qt.AlignmentFlag.AlignLeft, name)
            painter.drawText(entry, Qt.AlignmentFlag.AlignRight, f"ST {format_microvolts(level_uv)}")
        painter.setFont(self.bold_font)
        painter.drawText(QPointF(5, metrics.ascent() + 3), state.recording.lead_names[state.lead])

    def _find_point_at(self, x: float) -> str | None:
        if self.axes is None or self._state.session is None:
            return None
        distances = {
            name: abs(float(self.axes.to_x(time_s)) - x)
            for name, time_s in vars(self.points).items()
            if time_s is not None
        }
        nearest = min(distances, key=lambda name: distances[name], default=None)
        return nearest if nearest and distances[nearest] <= HANDLE_TOLERANCE_PX else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_point, self._has_moved = self._find_point_at(event.position().x()), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._dragged_point is None or self.axes is None:
            is_on_point = self._find_point_at(event.position().x()) is not None
            self.setCursor(Qt.CursorShape.SizeHorCursor if is_on_point else Qt.CursorShape.ArrowCursor)
            return
        low_s, high_s = get_allowed_range_s(self.points, self._dragged_point)
        time_s = round(min(max(self.axes.to_time_s(event.position().x()), low_s), high_s), 3)
        self.points, self._has_moved = replace(self.points, **{self._dragged_point: time_s}), True
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        name, self._dragged_point = self._dragged_point, None
        if name is not None and self._has_moved:
            settings = self._state.settings
            points = replace(settings.points, **{name: getattr(self.points, name)})
            self._state.change_settings(replace(settings, points=points))
            self.refresh()
