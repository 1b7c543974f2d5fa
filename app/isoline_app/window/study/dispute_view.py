"""One dispute on every lead: the readers' marks on the ST trend, and the ECG before and at the cursor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QPen

from isoline.analysis.results import Analysis
from isoline.common.formatting import format_clock_time, format_microvolts
from isoline.common.intervals import Span
from isoline.recordings.recording import Recording
from isoline.review.labels import Dispute
from isoline.review.marks import Verdict
from isoline.review.study.onsets import BeatLevels, measure_beat_levels
from isoline.signal.filtering import read_for_display
from isoline_app.rendering.ecg_grid import PaperScale, paint_calibration, paint_grid, paint_trace
from isoline_app.rendering.lane import LaneFrame
from isoline_app.rendering.mark_styles import MarkBars
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Label, ShapeStyle, paint_shapes
from isoline_app.rendering.theme import get_theme, make_translucent
from isoline_app.rendering.time_axis import TimeAxis, paint_ticks
from isoline_app.window.canvas import Canvas
from isoline_app.window.study.deviation_plot import compute_range_uv, paint_beats, paint_guides

STRIP_S = 2.8
BEFORE_ONSET_S = 60.0
MIN_CONTEXT_S = 300.0
EDGE_CONTEXT_S = 45.0
MAX_BEAT_RANGE_S = 600.0
"""Over a longer range, the 10 s trend replaces the beats."""
MM_PER_INCH = 25.4
BAR_HEIGHT, MIN_LEAD_HEIGHT, LEFT_MARGIN, TICK_MARGIN = 18, 92, 96, 40
_READER_LINE_STYLES = (Qt.PenStyle.DashLine, Qt.PenStyle.DotLine, Qt.PenStyle.DashDotLine)


@dataclass(frozen=True)
class DisputeData:
    recording: Recording
    analysis: Analysis
    dispute: Dispute

    @cached_property
    def lead_order(self) -> list[int]:
        """The most deviated lead first, since the later rows of 12 leads need scrolling."""
        first_row, last_row = map(self.analysis.rows.get_index, self.dispute.span)
        deviation_uv = np.nan_to_num(self.analysis.trend.st_deviation_uv[first_row : last_row + 1])
        return list(np.argsort(-np.abs(deviation_uv).mean(axis=0), kind="stable").tolist())


class DisputeView(Canvas):
    def __init__(self) -> None:
        super().__init__("The readers’ marks on the ST trend, and the ECG of every lead")
        self.data: DisputeData | None = None
        self.spans: list[Span] = []
        """The episodes that the verdict “ischemic” would save."""
        self.cursor_s = 0.0
        self._range_s: Span = (0.0, 1.0)
        self._levels: BeatLevels | None = None
        self._metrics = QFontMetricsF(self.chart_font)
        self._scale = PaperScale(self.logicalDpiX() / MM_PER_INCH)

    def show_dispute(self, data: DisputeData | None) -> None:
        self.data = data
        if data is not None:
            self.setMinimumHeight(self._header_height + MIN_LEAD_HEIGHT * len(data.recording.leads))
            self.show_whole()
        self.redraw()

    def set_spans(self, spans: list[Span]) -> None:
        self.spans = spans
        self.redraw()

    def show_whole(self) -> None:
        if self.data is not None:
            dispute = self.data.dispute
            margin_s = max(MIN_CONTEXT_S, (dispute.offset_s - dispute.onset_s) / 2)
            self._set_range(
                dispute.onset_s - margin_s, dispute.offset_s + margin_s, dispute.most_deviated.extremum_s
            )

    def show_edge(self, *, is_onset: bool) -> None:
        """Zooms to the readers' onsets, or to their ends."""
        if self.data is not None:
            episodes = filter(None, self.data.dispute.episodes.values())
            edges_s = [marks[0].onset_s if is_onset else marks[-1].offset_s for marks in episodes]
            cursor_s = self.spans[0][0] if is_onset else self.spans[-1][1]
            edges_s.append(cursor_s)
            self._set_range(min(edges_s) - EDGE_CONTEXT_S, max(edges_s) + EDGE_CONTEXT_S, cursor_s)

    def move_cursor(self, time_s: float) -> None:
        self.cursor_s = min(max(time_s, self._range_s[0]), self._range_s[1])
        self.redraw()

    def _set_range(self, start_s: float, stop_s: float, cursor_s: float) -> None:
        assert self.data is not None
        recording, analysis = self.data.recording, self.data.analysis
        self._range_s = max(start_s, 0.0), min(stop_s, recording.duration_s)
        shows_beats = stop_s - start_s <= MAX_BEAT_RANGE_S
        self._levels = measure_beat_levels(recording, analysis, *self._range_s) if shows_beats else None
        self.move_cursor(cursor_s)

    @property
    def _header_height(self) -> int:
        """A row for each reader, one for the verdict, and one for the time axis."""
        return BAR_HEIGHT * (len(self.data.dispute.marks) + 2) + 4 if self.data else 0

    @property
    def _strip_width(self) -> float:
        return STRIP_S * self._scale.px_per_s

    @property
    def axis(self) -> TimeAxis:
        return TimeAxis(
            LEFT_MARGIN,
            max(self.width() - LEFT_MARGIN - TICK_MARGIN - 2 * self._strip_width - 6, 10),
            *self._range_s,
        )

    def paint_background(self, painter: QPainter) -> None:
        if (data := self.data) is None:
            return
        lead_height = (self.height() - self._header_height) / len(data.recording.leads)
        self._paint_marks(painter, data)
        for row, lead in enumerate(data.lead_order):
            self._paint_trend(painter, data, lead, self._header_height + row * lead_height, lead_height)
        before_s = max(data.dispute.onset_s - BEFORE_ONSET_S, STRIP_S / 2)
        for column, (title, time_s) in enumerate((("Before", before_s), ("At the cursor", self.cursor_s))):
            left = self.axis.right + TICK_MARGIN + column * (self._strip_width + 6)
            rect = QRectF(left, self._header_height, self._strip_width, self.height() - self._header_height)
            self._paint_strips(painter, data, rect, title, time_s)
        x = self.axis.to_x(self.cursor_s)
        painter.setPen(QColor(get_theme().accent))
        painter.drawLine(QLineF(x, self._header_height, x, self.height()))

    def _paint_marks(self, painter: QPainter, data: DisputeData) -> None:
        axis, colours = self.axis, get_theme()
        body = QRectF(axis.left, self._header_height, axis.width, self.height() - self._header_height)
        frames = [
            LaneFrame(axis, 2 + row * BAR_HEIGHT, BAR_HEIGHT - 4, colours, self._metrics)
            for row in range(len(data.dispute.marks) + 1)
        ]
        for index, (marks, frame) in enumerate(zip(data.dispute.marks.values(), frames, strict=False)):
            clear_s = [mark.span for mark in marks if mark.verdict == Verdict.CLEAR]
            episodes = tuple(mark for mark in marks if mark.verdict != Verdict.CLEAR)
            shapes = [
                frame.make_spans(clear_s, ShapeStyle(colours.normal, 0.2)),
                *MarkBars(episodes).make_shapes(frame),
            ]
            paint_shapes(painter, axis, shapes)
            painter.setPen(
                QPen(QColor(colours.confirmed), 1, _READER_LINE_STYLES[index % len(_READER_LINE_STYLES)])
            )
            for edge_s in (time_s for mark in episodes for time_s in mark.span):
                if axis.start_s <= edge_s <= axis.stop_s:
                    painter.drawLine(
                        QLineF(axis.to_x(edge_s), frame.bottom, axis.to_x(edge_s), body.bottom())
                    )
        for frame, opacity in (
            (frames[-1], 1.0),
            (LaneFrame(axis, body.top(), body.height(), colours, self._metrics), 0.08),
        ):
            paint_shapes(painter, axis, [frame.make_spans(self.spans, ShapeStyle(colours.accent, opacity))])
        for name, frame in zip((*data.dispute.marks, "Your times"), frames, strict=True):
            text = self._metrics.elidedText(name, Qt.TextElideMode.ElideRight, LEFT_MARGIN - 10)
            Label(text, 6, frame.centre_y, colours.text).paint(painter)
        paint_ticks(painter, axis, frames[-1].bottom + 2, data.recording.clock_start, colours)

    def _paint_trend(
        self, painter: QPainter, data: DisputeData, lead: int, top: float, height: float
    ) -> None:
        axis, colours = self.axis, get_theme()
        series = Series(data.analysis.trend.st_deviation_uv[:, lead])
        frame = LaneFrame(
            axis, top, height, colours, self._metrics, *compute_range_uv(series.get_samples(axis)[1])
        )
        paint_guides(painter, frame)
        if self._levels is None:
            paint_shapes(painter, axis, [frame.make_line(series, colours.trace)])
        else:
            paint_beats(painter, frame, self._levels, lead)
        Label(f"ΔST {data.recording.lead_names[lead]}", 6, frame.centre_y - 8, colours.muted).paint(painter)
        Label(format_microvolts(series.get_value(self.cursor_s)), 6, frame.centre_y + 8, colours.text).paint(
            painter
        )
        painter.setPen(make_translucent(colours.muted, 0.5))
        painter.drawRect(QRectF(axis.left, top, axis.width, height))

    def _paint_strips(
        self, painter: QPainter, data: DisputeData, rect: QRectF, title: str, centre_s: float
    ) -> None:
        recording, colours, scale = data.recording, get_theme(), self._scale
        caption = f"{title}: {format_clock_time(recording.clock_start, centre_s)}"
        Label(caption, rect.left(), rect.top() - 26, colours.text).paint(painter)
        Label(scale.text, rect.left(), rect.top() - 10, colours.muted).paint(painter)
        paint_grid(painter, rect, scale.px_per_mm, colours)
        lead_height = rect.height() / len(recording.leads)
        for row, index in enumerate(data.lead_order):
            lead, top = recording.leads[index], rect.top() + row * lead_height
            left = paint_calibration(painter, rect.left(), top + 0.6 * lead_height, scale, colours)
            radius_s = (rect.right() - left) / scale.px_per_s / 2
            millivolts = read_for_display(recording, index, centre_s - radius_s, centre_s + radius_s)
            paint_trace(painter, left, top + 0.6 * lead_height, millivolts, lead.fs_hz, scale, colours.trace)
            text = lead.name + (": no signal" if np.isnan(millivolts).all() else "")
            Label(text, rect.left() + 4, top + 10, colours.text).paint(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.axis.left <= event.position().x() <= self.axis.right:
            self.move_cursor(self.axis.to_time_s(event.position().x()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
