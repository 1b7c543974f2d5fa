"""The strip: every lead at true scale, with beats, episode boundaries, shading and calipers."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent, QWheelEvent

from isoline.errors import IsolineError
from isoline.signal.filtering import read_for_display
from isoline.signal.pacing_spikes import read_spike_times
from isoline_app.rendering.attribution_shading import Shading, compute_shading, paint_shading
from isoline_app.rendering.beat_overlay import get_measurement_points
from isoline_app.rendering.ecg_grid import PaperScale, paint_calibration, paint_grid, paint_trace
from isoline_app.rendering.pacing_marks import paint_pacing_marks
from isoline_app.rendering.theme import get_theme
from isoline_app.rendering.time_axis import TimeAxis, paint_ticks
from isoline_app.rendering.twelve_leads import is_resting_ecg, list_standard_lead_indices
from isoline_app.window.canvas import Canvas
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.views import strip_labels
from isoline_app.window.views.calipers import STEP_S, Calipers, format_measurement, paint_calipers
from isoline_app.window.views.strip_layout import Cell, StripLayout

DRAG_THRESHOLD_PX = 4
MIN_SHADING_DISTANCE_MV = 0.5
DEFAULT_J_POINT_S = 0.05
EXTENT_WINDOW_S = 10.0
DEFAULT_EXTENT_MV = (-0.3, 0.9)


@dataclass(frozen=True)
class StripOptions:
    scale: PaperScale
    shading: Shading = Shading.GRADIENTS
    one_lead: bool = False


class StripView(Canvas):
    def __init__(self, state: RecordingState, options: StripOptions) -> None:
        super().__init__("ECG strip")
        self.setMinimumHeight(170)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.state = state
        self.viewport = state.viewport
        self.options = options
        self.calipers: Calipers | None = None
        self.traces_mv: dict[int, NDArray] = {}
        self.spike_s: NDArray = np.empty(0)
        self._loaded_key: tuple[float, float, tuple[int, ...]] | None = None
        self._extents_mv: dict[int, tuple[float, float]] = {}
        self._shading_by_lead: dict[str, tuple[NDArray, NDArray]] = {}
        self._press_position: QPointF | None = None
        self._update_layout()
        state.lead_changed.connect(self._update_layout)
        state.explanation_changed.connect(self._prepare_shading)
        for signal in (
            state.cursor_changed,
            state.analysis_changed,
            state.review_changed,
            state.selection_changed,
        ):
            signal.connect(self.update)

    def set_options(self, options: StripOptions) -> None:
        self.options = options
        self._update_layout()
        self._prepare_shading()
        self.redraw()

    def set_calipers(self, calipers: Calipers | None) -> None:
        self.calipers = calipers
        self.update()

    def toggle_calipers(self) -> None:
        """New calipers span the RR interval that starts at the cursor's beat."""
        beat_s = self.state.find_beat_time_s(self.state.cursor_s)
        self.set_calipers(
            None
            if self.calipers
            else Calipers(self.state.lead, beat_s, self.state.find_beat_time_s(beat_s, 1))
        )

    def move_caliper_leg(self, name: str, steps: int) -> None:
        if self.calipers is None:
            self.toggle_calipers()
        elif calipers := self.calipers:
            moved_s = getattr(calipers, name) + steps * STEP_S
            self.set_calipers(replace(calipers, **{name: moved_s}))

    def format_calipers(self) -> str:
        if self.calipers is None:
            return ""
        lead, (left_s, right_s) = self.calipers.lead, sorted((self.calipers.first_s, self.calipers.second_s))
        return format_measurement(
            right_s - left_s, 1000 * (self._get_level_mv(lead, right_s) - self._get_level_mv(lead, left_s))
        )

    def get_column_axis(self, left: float) -> TimeAxis:
        start_s, layout = self.viewport.page_start_s, self.strip_layout
        rect = layout.cells[-1].rect
        return TimeAxis(
            rect.left() if layout.is_sequential else left, rect.width(), start_s, start_s + layout.duration_s
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_layout()

    def _get_paper_rect(self) -> QRectF:
        line_height = self.fontMetrics().height()
        return QRectF(0, line_height + 2, self.width(), max(self.height() - 2 * line_height - 6, 10))

    def _update_layout(self) -> None:
        self._compute_layout()
        self.update()

    def _compute_layout(self) -> None:
        leads = (self.state.lead,) if self.options.one_lead else tuple(range(len(self.state.recording.leads)))
        heights_mv = {lead: high - low for lead, (low, high) in self._extents_mv.items()}
        paper, scale, recording = self._get_paper_rect(), self.options.scale, self.state.recording
        standard_leads, layout = list_standard_lead_indices(recording), None
        if standard_leads and is_resting_ecg(recording) and not self.options.one_lead:
            layout = StripLayout.from_twelve_leads(paper, scale, standard_leads)
        self.strip_layout: StripLayout = layout or StripLayout.from_leads(paper, scale, leads, heights_mv)
        self.viewport.page_s = self.strip_layout.duration_s

    def _prepare_shading(self) -> None:
        explanation, analysis = self.state.explanation, self.state.analysis
        self._shading_by_lead = {}
        if explanation and analysis and self.options.shading != Shading.NONE:
            j_point_s = get_measurement_points(analysis.rows, explanation.at_s).j_point_s
            self._shading_by_lead = compute_shading(
                explanation, self.options.shading, j_point_s or DEFAULT_J_POINT_S
            )
        self.update()

    def _load_traces(self) -> None:
        start_s, leads = self.viewport.page_start_s, tuple(cell.lead for cell in self.strip_layout.cells)
        stop_s = start_s + self.strip_layout.duration_s
        key = (start_s, stop_s, leads)
        if key == self._loaded_key:
            return
        self.traces_mv, self._loaded_key = {}, None
        try:
            self._measure_extents(leads, start_s)
            self.traces_mv = {
                lead: read_for_display(self.state.recording, lead, start_s, stop_s) for lead in leads
            }
            self.spike_s = read_spike_times(self.state.recording, start_s, stop_s)
        except IsolineError as error:
            self.state.set_error("signal", f"The recording cannot be read. {error} Your decisions are saved.")
            return
        self._loaded_key = key
        self.state.set_error("signal", "")

    def _measure_extents(self, leads: tuple[int, ...], start_s: float) -> None:
        """Measures each lead's amplitude range once, so that its baseline is the same on every page."""
        for lead in set(leads) - set(self._extents_mv):
            trace_mv = read_for_display(self.state.recording, lead, start_s, start_s + EXTENT_WINDOW_S)
            # The median over several segments is robust to one ectopic beat.
            segments = [segment for segment in np.array_split(trace_mv, 7) if np.ptp(segment) > 0]
            if segments:
                low_mv, high_mv = np.median([(segment.min(), segment.max()) for segment in segments], axis=0)
                self._extents_mv[lead] = float(low_mv), float(high_mv)
                self._compute_layout()

    def _get_baseline_y(self, cell: Cell) -> float:
        max_shift = 0.3 * cell.rect.height()
        shift = (
            sum(self._extents_mv.get(cell.lead, DEFAULT_EXTENT_MV)) / 2 * self.strip_layout.scale.px_per_mv
        )
        return cell.rect.center().y() + min(max(shift, -max_shift), max_shift)

    def _get_level_mv(self, lead: int, time_s: float) -> float:
        trace_mv, fs_hz = self.traces_mv.get(lead), self.state.recording.leads[lead].fs_hz
        if trace_mv is None or not len(trace_mv):
            return float("nan")
        position = time_s * fs_hz - round(self.viewport.page_start_s * fs_hz)
        return float(np.interp(position, np.arange(len(trace_mv)), trace_mv, left=np.nan, right=np.nan))

    def paint_background(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_grid(painter, self._get_paper_rect(), self.options.scale.px_per_mm, get_theme())

    def paint_foreground(self, painter: QPainter) -> None:
        self._load_traces()
        paper = self._get_paper_rect()
        for column, left in enumerate(self.strip_layout.column_lefts):
            axis = self.get_column_axis(left)
            paint_ticks(
                painter,
                axis,
                paper.bottom(),
                self.state.recording.clock_start,
                get_theme(),
                left if column else 0,
            )
            strip_labels.paint_beats(painter, axis, paper.top(), self.state.reviewed_analysis)
            strip_labels.paint_markers(
                painter,
                axis,
                paper,
                self.state,
                show_labels=column == 0,
                is_crowded=len(self.strip_layout.column_lefts) > 1,
            )
        for cell in self.strip_layout.cells:
            painter.save()
            if self.strip_layout.is_sequential:
                left = 0 if cell.is_first_column else cell.rect.left() + 3
                painter.setClipRect(QRectF(left, 0, cell.rect.right() - left, self.height()))
            self._paint_lead(painter, cell)
            painter.restore()
            strip_labels.paint_lead_warning(painter, cell, self.state, self.traces_mv.get(cell.lead))
        painter.setFont(self.bold_font)
        for cell in self.strip_layout.cells:
            strip_labels.paint_lead_name(painter, cell, self._get_name_position(cell), self.state)
        self._paint_calipers(painter, paper)

    def _get_name_position(self, cell: Cell) -> QPointF:
        """Below the calibration pulse, where the name covers no beat, if it fits there."""
        label_y = self._get_baseline_y(cell) + 3
        if (
            len(self.strip_layout.column_lefts) == 1
            and not self.strip_layout.is_sequential
            and label_y + self.fontMetrics().height() <= cell.rect.bottom()
        ):
            return QPointF(1, label_y)
        return QPointF(cell.rect.left(), cell.rect.top() + 5)

    def _paint_lead(self, painter: QPainter, cell: Cell) -> None:
        scale, colours, lead = self.strip_layout.scale, get_theme(), self.state.recording.leads[cell.lead]
        axis, baseline_y = self.get_column_axis(cell.rect.left()), self._get_baseline_y(cell)
        if cell.is_first_column:
            paint_calibration(painter, 0, baseline_y, scale, colours)
        if lead.name in self._shading_by_lead:
            # The band must not cover ST. It lies below the trace or, in a low row, level with the R waves.
            top = cell.rect.bottom() - strip_labels.SHADING_HEIGHT_PX
            if top - baseline_y < MIN_SHADING_DISTANCE_MV * scale.px_per_mv:
                top = cell.rect.top() + strip_labels.SHADING_HEIGHT_PX
            shading_rect = QRectF(axis.left, top, axis.width, strip_labels.SHADING_HEIGHT_PX)
            paint_shading(painter, axis, shading_rect, self._shading_by_lead[lead.name], self.options.shading)
        if cell.lead in self.traces_mv:
            left = axis.to_x(round(axis.start_s * lead.fs_hz) / lead.fs_hz)
            paint_trace(
                painter, left, baseline_y, self.traces_mv[cell.lead], lead.fs_hz, scale, colours.trace
            )
            paint_pacing_marks(painter, map(axis.to_x, self.spike_s.tolist()), baseline_y, scale, colours)

    def _paint_calipers(self, painter: QPainter, paper: QRectF) -> None:
        calipers = self.calipers
        if calipers is None or (cell := self.strip_layout.find_lead_cell(calipers.lead)) is None:
            return
        axis, tips = self.get_column_axis(cell.rect.left()), []
        for time_s in sorted((calipers.first_s, calipers.second_s)):
            height = np.nan_to_num(self._get_level_mv(cell.lead, time_s)) * self.strip_layout.scale.px_per_mv
            tips.append(QPointF(axis.to_x(time_s), self._get_baseline_y(cell) - height))
        left_tip, right_tip = tips
        if right_tip.x() >= axis.left and left_tip.x() <= axis.right:
            paint_calipers(painter, paper, left_tip, right_tip, self.format_calipers())

    def _to_time_s(self, cell: Cell, position: QPointF) -> float:
        x = min(max(position.x(), cell.rect.left()), cell.rect.right() - 1)
        return self.get_column_axis(cell.rect.left()).to_time_s(x)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._press_position = event.position()
            self.set_calipers(None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is not None and (
            self.calipers or abs(event.position().x() - self._press_position.x()) > DRAG_THRESHOLD_PX
        ):
            cell = self.strip_layout.find_nearest_cell(self._press_position)
            self.set_calipers(
                Calipers(
                    cell.lead,
                    *(
                        self._to_time_s(cell, position)
                        for position in (self._press_position, event.position())
                    ),
                )
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press_position, self._press_position = self._press_position, None
        if press_position is not None and self.calipers is None:
            cell = self.strip_layout.find_nearest_cell(press_position)
            self.state.select_lead(cell.lead)
            self.viewport.move_cursor(self.state.find_beat_time_s(self._to_time_s(cell, press_position)))

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta = event.angleDelta()
        self.viewport.scroll_strip(-(delta.x() + delta.y()) / 120)
