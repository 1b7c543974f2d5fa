"""The plot of the whole recording. A click or a drag moves the trend view."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QLineF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from isoline.common.formatting import format_duration
from isoline.signal.measurements import ROW_S
from isoline_app.rendering.lane import LaneFrame, find_row_spans
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Label, Shape, ShapeStyle
from isoline_app.rendering.theme import get_theme, make_translucent
from isoline_app.rendering.time_axis import TimeAxis
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.views.timeline import TITLE_X, Timeline

BARS_HEIGHT = 12
PLOT_HEIGHT = 36
PLOT_TOP = 10
HEART_RATE_RANGE_BPM = (40, 140)


class Overview(Timeline):
    def __init__(self, state: RecordingState) -> None:
        super().__init__("Whole recording", state)
        self.setFixedHeight(PLOT_TOP + PLOT_HEIGHT + self.fontMetrics().height() + 6)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(
            "Bars: episodes. Line: heart rate. Triangles: the patient’s button.\n"
            "Shaded: night (22:00 to 06:00). Hatched: no signal. Grey: unreadable in every lead.\n"
            "Pale green: read, no ischemia. Underlined: a sustained ST shift or a rhythm event."
        )
        self.viewport.span_changed.connect(self.update)

    @property
    def axis(self) -> TimeAxis:
        return self.make_axis(0.0, self.viewport.duration_s)

    @property
    def plot_frame(self) -> LaneFrame:
        return self.make_frame(PLOT_TOP, PLOT_HEIGHT)

    def make_shapes(self) -> Iterator[Shape]:
        frame, analysis = self.plot_frame, self.state.analysis
        axis, colours = frame.axis, frame.colours
        yield from self.make_backdrop(frame)
        if analysis is not None:
            unreadable_s = find_row_spans(np.logical_not(analysis.readable.any(axis=1)))
            yield frame.make_spans(
                unreadable_s, ShapeStyle(colours.unreadable), y_range=(frame.bottom - 4, frame.bottom)
            )
            rate_frame = self.make_frame(
                PLOT_TOP + BARS_HEIGHT, PLOT_HEIGHT - BARS_HEIGHT, *HEART_RATE_RANGE_BPM
            )
            rates_bpm = _average_per_column(analysis.rows.heart_rate_bpm, axis)
            yield rate_frame.make_line(rates_bpm, colours.unreadable, 1.0)
        yield from self.make_review_shapes(self.make_frame(PLOT_TOP, BARS_HEIGHT))

    def paint_background(self, painter: QPainter) -> None:
        super().paint_background(painter)
        centre_y, colour = PLOT_TOP + PLOT_HEIGHT / 2, get_theme().muted
        Label(format_duration(self.viewport.duration_s), TITLE_X, centre_y + 8, colour).paint(painter)
        painter.setFont(self.bold_font)
        Label("Recording", TITLE_X, centre_y - 8, colour).paint(painter)

    def paint_foreground(self, painter: QPainter) -> None:
        axis, viewport = self.axis, self.viewport
        rect = axis.to_rect((viewport.span_start_s, viewport.span_stop_s), PLOT_TOP - 2, PLOT_HEIGHT + 4, 4)
        painter.setPen(QColor(get_theme().accent))
        painter.setBrush(make_translucent(get_theme().accent, 0.12))
        painter.drawRect(rect)
        x = axis.to_x(viewport.cursor_s)
        painter.drawLine(QLineF(x, PLOT_TOP + BARS_HEIGHT, x, rect.bottom()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        axis = self.axis
        time_s = axis.to_time_s(event.position().x())
        mark = self.state.bars.find_nearest(time_s, 3 * axis.pixel_s)
        if mark is not None and event.position().y() <= PLOT_TOP + BARS_HEIGHT:
            self.state.select_mark(mark)
        else:
            self.viewport.centre_on(time_s)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.viewport.centre_on(self.axis.to_time_s(event.position().x()))


def _average_per_column(values: np.ndarray, axis: TimeAxis) -> Series:
    group_size = max(round(axis.pixel_s / ROW_S), 1)
    groups = values[: len(values) // group_size * group_size].reshape(-1, group_size)
    finite_counts = np.isfinite(groups).sum(axis=1)
    return Series(
        np.nansum(groups, axis=1) / np.where(finite_counts, finite_counts, np.nan), group_size * ROW_S
    )
