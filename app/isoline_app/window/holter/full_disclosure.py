"""Full disclosure: every beat of one lead, ten minutes to a page."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QWheelEvent

from isoline.common.formatting import format_clock_time
from isoline.errors import IsolineError
from isoline.signal.filtering import read_for_display
from isoline_app.rendering.curves import decimate_min_max, paint_curve
from isoline_app.rendering.theme import get_theme, make_translucent
from isoline_app.window.canvas import Canvas
from isoline_app.window.state.recording_state import RecordingState

LINE_S, LINE_COUNT = 40.0, 15
PAGE_S = LINE_S * LINE_COUNT
LINE_HEIGHT_MV = 2.5
ECTOPIC_WIDTH_S = 0.4


class FullDisclosureView(Canvas):
    time_chosen = Signal(float)

    def __init__(self, state: RecordingState) -> None:
        super().__init__("Full disclosure")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._state = state
        self._left_margin = self.fontMetrics().horizontalAdvance("Wed 28 00:00:00")
        self.start_s = state.cursor_s // PAGE_S * PAGE_S
        state.lead_changed.connect(self.redraw)
        state.review_changed.connect(self.redraw)

    def turn_page(self, page_count: int) -> None:
        if 0 <= (start_s := self.start_s + page_count * PAGE_S) < self._state.recording.duration_s:
            self.start_s = start_s
            self.redraw()

    def paint_background(self, painter: QPainter) -> None:
        recording = self._state.recording
        height, width = self.height() / LINE_COUNT, self.width() - self._left_margin
        starts_s = np.arange(self.start_s, min(self.start_s + PAGE_S, recording.duration_s), LINE_S)
        try:
            for index, start_s in enumerate(starts_s.tolist()):
                self._paint_line(painter, QRectF(self._left_margin, index * height, width, height), start_s)
        except IsolineError as error:
            painter.drawText(
                self.rect(), Qt.AlignmentFlag.AlignCenter, f"The recording cannot be read. {error}"
            )

    def _paint_line(self, painter: QPainter, rect: QRectF, start_s: float) -> None:
        state, colours, px_per_s = self._state, get_theme(), rect.width() / LINE_S
        painter.setPen(QColor(colours.muted))
        painter.drawText(
            QPointF(2, rect.center().y() + 4), format_clock_time(state.recording.clock_start, start_s)
        )
        if state.reviewed_analysis is not None:
            beats = state.reviewed_analysis.beats
            span = slice(*np.searchsorted(beats.time_s, (start_s, start_s + LINE_S)))
            # The band of a supraventricular beat has half the height, so that colour is not the only cue.
            for label, colour, fraction in (("V", colours.ischemic, 1.0), ("S", colours.reference, 0.5)):
                for time_s in beats.time_s[span][beats.label[span] == label].tolist():
                    left = rect.left() + (time_s - start_s - ECTOPIC_WIDTH_S / 2) * px_per_s
                    band = QRectF(left, rect.top(), ECTOPIC_WIDTH_S * px_per_s, fraction * rect.height() - 1)
                    painter.fillRect(band, make_translucent(colour, 0.25))
        trace_mv = read_for_display(state.recording, state.lead, start_s, start_s + LINE_S)
        if np.isnan(trace_mv).all():
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, "No signal")
        x = rect.left() + np.arange(len(trace_mv)) * px_per_s / state.recording.leads[state.lead].fs_hz
        x, trace_mv = decimate_min_max(x, trace_mv, round(rect.width()))
        y = rect.center().y() - np.clip(trace_mv / LINE_HEIGHT_MV, -0.9, 0.9) * rect.height()
        paint_curve(painter, x, y, colours.trace, 1.0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_PageDown, Qt.Key.Key_PageUp):
            self.turn_page(1 if event.key() == Qt.Key.Key_PageDown else -1)
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.turn_page(-int(np.sign(event.angleDelta().y())))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        fraction = max(event.position().x() - self._left_margin, 0) / (self.width() - self._left_margin)
        line = int(event.position().y() * LINE_COUNT / self.height())
        self.time_chosen.emit(self.start_s + (line + fraction) * LINE_S)
