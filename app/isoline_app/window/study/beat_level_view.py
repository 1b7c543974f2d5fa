"""The ST deviation of each beat around the cursor, and the keys that jump to its crossings."""

from functools import partial

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QShowEvent

from isoline.common.formatting import format_clock_time, format_microvolts
from isoline.review.study.onsets import (
    GUIDES_UV,
    MEDIAN_BEAT_COUNT,
    BeatLevels,
    find_crossing,
    measure_beat_levels,
)
from isoline_app.rendering.lane import LaneFrame
from isoline_app.rendering.mark_styles import get_mark_style
from isoline_app.rendering.shapes import Label
from isoline_app.rendering.theme import get_theme, make_translucent
from isoline_app.rendering.time_axis import TimeAxis, paint_ticks
from isoline_app.window.canvas import Canvas
from isoline_app.window.command_table import ActionRegistry, format_shortcuts
from isoline_app.window.state.jobs import LatestJob
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.study.deviation_plot import compute_range_uv, paint_beats, paint_guides
from isoline_app.window.views.timeline import TITLE_X

RADIUS_S = 60.0
MAX_CURSOR_OFFSET_S = 25.0
"""Further than this from the centre, the cursor recentres the view."""
PLOT_HEIGHT = 96


class BeatLevelView(Canvas):
    def __init__(self, state: RecordingState, actions: ActionRegistry) -> None:
        super().__init__("ST of each beat")
        self._state, self._toggle_action = state, actions["beat_levels"]
        self.levels: BeatLevels | None = None
        self._centre_s = self._requested_centre_s = 0.0
        self._was_blind = False
        self._job = LatestJob(self, self._show_levels, lambda error: state.show_status(str(error)))
        self.setFixedHeight(PLOT_HEIGHT + self.fontMetrics().height() + 6)
        inner_uv, outer_uv = GUIDES_UV
        self.setToolTip(
            f"Dots: the ST deviation of each normal beat. Line: the median of {MEDIAN_BEAT_COUNT} beats.\n"
            f"{format_shortcuts('previous_edge')} and {format_shortcuts('next_edge')} go to the crossings of "
            f"{inner_uv:g} µV, {format_shortcuts('previous_threshold')} and "
            f"{format_shortcuts('next_threshold')} to those of {outer_uv:g} µV."
        )
        actions.bind_handlers(
            self,
            beat_levels=lambda: self._set_shown(self._toggle_action.isChecked()),
            previous_edge=partial(self._go_to_crossing, inner_uv, -1),
            next_edge=partial(self._go_to_crossing, inner_uv, 1),
            previous_threshold=partial(self._go_to_crossing, outer_uv, -1),
            next_threshold=partial(self._go_to_crossing, outer_uv, 1),
        )
        state.analysis_changed.connect(self._on_analysis_changed)
        state.cursor_changed.connect(self._on_cursor_changed)
        state.lead_changed.connect(self.redraw)
        state.selection_changed.connect(self.update)
        state.review_changed.connect(self.update)
        self._set_shown(False)

    def _set_shown(self, is_shown: bool) -> None:
        self._toggle_action.setChecked(is_shown)
        self.setVisible(is_shown)

    def showEvent(self, event: QShowEvent) -> None:
        self._request_levels()

    def _on_analysis_changed(self) -> None:
        """Blind mode is for marking, so it opens this view."""
        is_blind = self._state.visibility.is_blind
        self._set_shown(is_blind if is_blind != self._was_blind else self._toggle_action.isChecked())
        self._was_blind, self.levels = is_blind, None
        self._request_levels()
        self.redraw()

    def _on_cursor_changed(self) -> None:
        if abs(self._state.cursor_s - self._requested_centre_s) > MAX_CURSOR_OFFSET_S:
            self._request_levels()
        self.update()

    def _request_levels(self) -> None:
        recording, analysis, centre_s = self._state.recording, self._state.analysis, self._state.cursor_s
        self._requested_centre_s = centre_s
        if analysis is None or not self.isVisible():
            self._job.request(None)
        else:
            self._job.request(partial(measure_beat_levels, recording, analysis, *self._get_range_s(centre_s)))

    def _show_levels(self, levels: BeatLevels) -> None:
        self.levels, self._centre_s = levels, self._requested_centre_s
        self.redraw()

    def _go_to_crossing(self, guide_uv: float, direction: int) -> None:
        state = self._state
        if state.analysis is None:
            return
        self._set_shown(True)
        lead_name = state.recording.lead_names[state.lead]
        crossing = find_crossing(
            state.recording, state.analysis, state.lead, guide_uv, state.cursor_s, direction
        )
        if crossing is None:
            state.show_status(
                f"{lead_name} has no {'further' if direction > 0 else 'earlier'} crossing of {guide_uv:g} µV."
            )
            return
        state.go_to(crossing.time_s)
        state.show_status(
            f"{lead_name}: the {'first' if crossing.is_onset else 'last'} beat beyond "
            f"{format_microvolts(crossing.level_uv)} from {self._describe_reference()}."
            + " The crossing may lie in the unreadable signal beside it."
            * crossing.borders_unreadable
        )

    def _describe_reference(self) -> str:
        state = self._state
        if (reference_s := state.settings.reference_time_s) is not None:
            return f"the reference beat at {format_clock_time(state.recording.clock_start, reference_s)}"
        return "the moving reference" if state.visibility.shows_model else "the 2-hour median"

    def _get_range_s(self, centre_s: float) -> tuple[float, float]:
        start_s = max(min(centre_s - RADIUS_S, self._state.recording.duration_s - 2 * RADIUS_S), 0.0)
        return start_s, start_s + 2 * RADIUS_S

    @property
    def frame(self) -> LaneFrame:
        advance = self.fontMetrics().horizontalAdvance
        left = advance("Heart rate") + 22
        axis = TimeAxis(
            left, max(self.width() - left - advance("+1000") - 2, 10), *self._get_range_s(self._centre_s)
        )
        range_uv = compute_range_uv(self.levels.median_uv[self._state.lead] if self.levels else np.empty(0))
        return LaneFrame(axis, 1, PLOT_HEIGHT, get_theme(), QFontMetricsF(self.chart_font), *range_uv)

    def paint_background(self, painter: QPainter) -> None:
        frame, state, colours = self.frame, self._state, get_theme()
        axis = frame.axis
        paint_guides(painter, frame)
        paint_ticks(painter, axis, frame.bottom, state.recording.clock_start, colours)
        note = f"From {self._describe_reference()}"
        if self.levels is not None:
            paint_beats(painter, frame, self.levels, state.lead)
            if not np.isfinite(self.levels.deviation_uv[state.lead]).any():
                note = "No readable beats here" if self._centre_s < state.analysed_s else "Not yet analysed"
        painter.fillRect(
            QRectF(
                axis.left + 2,
                frame.top + 1,
                frame.metrics.horizontalAdvance(note) + 6,
                frame.metrics.ascent() + 2,
            ),
            make_translucent(colours.surface, 0.8),
        )
        Label(note, axis.left + 5, frame.top + 2 + frame.metrics.ascent() / 2, colours.muted).paint(painter)
        painter.setPen(QColor(colours.border))
        painter.drawRect(QRectF(axis.left, frame.top, axis.width, frame.height))
        painter.setFont(self.bold_font)
        for line, text in enumerate(("Each beat", f"ΔST {state.recording.lead_names[state.lead]}"), start=-1):
            Label(text, TITLE_X, frame.centre_y + line * frame.metrics.height(), colours.muted).paint(painter)

    def paint_foreground(self, painter: QPainter) -> None:
        frame, state = self.frame, self._state
        axis, cursor_s = frame.axis, state.cursor_s
        spans = [
            (mark.span, get_mark_style(mark).colour)
            for mark in state.bars.find_overlapping(axis.start_s, axis.stop_s)
        ]
        if state.draft is not None:
            draft_s = state.draft.start_s
            spans.append(((min(draft_s, cursor_s), max(draft_s, cursor_s)), frame.colours.accent))
        for span_s, colour in spans:
            if span_s[0] < axis.stop_s and axis.start_s < span_s[1]:
                painter.fillRect(
                    axis.to_rect(span_s, frame.top, frame.height), make_translucent(colour, 0.12)
                )
        if not axis.start_s <= cursor_s <= axis.stop_s:
            return
        painter.setPen(QColor(frame.colours.accent))
        painter.drawLine(QLineF(axis.to_x(cursor_s), frame.top, axis.to_x(cursor_s), frame.bottom))
        if self.levels is not None and len(distances_s := np.abs(self.levels.time_s - cursor_s)):
            text = format_microvolts(self.levels.deviation_uv[state.lead, distances_s.argmin()])
            Label(text, TITLE_X, frame.centre_y + frame.metrics.height(), frame.colours.text).paint(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        axis = self.frame.axis
        if event.button() == Qt.MouseButton.LeftButton and axis.left <= event.position().x() <= axis.right:
            self._state.go_to(self._state.find_beat_time_s(axis.to_time_s(event.position().x())))
