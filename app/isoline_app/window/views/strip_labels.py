"""The strip's labels: beats, rates, lead names, episode boundaries and events."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from isoline.analysis.results import Analysis
from isoline.signal.measurements import ROW_S, Quality
from isoline_app.rendering.curves import paint_pointer
from isoline_app.rendering.mark_styles import get_mark_style
from isoline_app.rendering.theme import get_theme, make_translucent
from isoline_app.rendering.time_axis import TimeAxis
from isoline_app.rendering.trend_lanes import QUALITY_TEXTS
from isoline_app.rendering.twelve_leads import is_resting_ecg
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.views.strip_layout import Cell

MAX_RR_S = 6.0
SHADING_HEIGHT_PX = 8


def paint_beats(painter: QPainter, axis: TimeAxis, bottom: float, analysis: Analysis | None) -> None:
    """Each beat's label, and between two beats the rate."""
    if analysis is None:
        return
    colours, metrics, beats = get_theme(), painter.fontMetrics(), analysis.beats
    first, stop = np.searchsorted(beats.time_s, (axis.start_s, axis.stop_s))
    times_s, y = beats.time_s[first:stop].tolist(), bottom - metrics.descent() - 1
    min_spacing = metrics.horizontalAdvance("N 100 ")
    for index, (time_s, beat_label) in enumerate(zip(times_s, beats.label[first:stop], strict=True)):
        painter.setPen(QColor(colours.muted if beat_label in "NP" else colours.ischemic))
        painter.drawText(
            QPointF(axis.to_x(time_s) - metrics.horizontalAdvance(beat_label) / 2, y), beat_label
        )
        rr_s = time_s - times_s[index - 1]
        if index and rr_s < MAX_RR_S and axis.to_x(time_s) - axis.to_x(time_s - rr_s) > min_spacing:
            rate = f"{60 / rr_s:.0f}"
            painter.setPen(QColor(colours.unreadable))
            painter.drawText(
                QPointF(axis.to_x(time_s - rr_s / 2) - metrics.horizontalAdvance(rate) / 2, y), rate
            )


def paint_markers(
    painter: QPainter,
    axis: TimeAxis,
    paper: QRectF,
    state: RecordingState,
    *,
    show_labels: bool,
    is_crowded: bool,
) -> None:
    """Paints episodes as a band along the top, boundaries and events as lines, and the cursor.

    If `is_crowded`, the labels lie over the time axis, because the paper has no room beside the traces.
    """
    colours = get_theme()
    markers: list[tuple[float, str, str]] = []
    for mark in state.bars.find_overlapping(axis.start_s, axis.stop_s):
        colour = get_mark_style(mark).colour
        painter.fillRect(axis.to_rect(mark.span, paper.top(), 3), QColor(colour))
        markers += [
            (mark.onset_s, "Onset", colour),
            (mark.extremum_s, "Extremum", colour),
            (mark.offset_s, "End", colour),
        ]
    if (selected := state.selected) and selected.finding and not is_resting_ecg(state.recording):
        markers += [
            (selected.onset_s, "Finding starts", colours.text),
            (selected.offset_s, "Finding ends", colours.text),
        ]
    if (draft := state.draft) is not None:
        markers.append((draft.start_s, "Read from here" if draft.is_clear else "New onset", colours.accent))
        if draft.extremum_s is not None:
            markers.append((draft.extremum_s, "Extremum", colours.accent))
    markers += [
        (event.time_s, event.text, colours.text)
        for event in state.list_events_between(axis.start_s, axis.stop_s)
    ]
    metrics = painter.fontMetrics()
    label_rects: list[QRectF] = []
    for time_s, text, colour in markers:
        if axis.start_s <= time_s <= axis.stop_s:
            x = float(round(axis.to_x(time_s)))
            painter.setPen(QPen(make_translucent(colour, 0.55), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(x, paper.top(), x, paper.bottom()))
            if not show_labels:
                continue
            painter.setPen(QColor(colour))
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, int(axis.width / 2))
            width = metrics.horizontalAdvance(text)
            left = x + 8 if x + 8 + width <= axis.right else x - 8 - width
            height = metrics.height()
            top = paper.bottom() + 2 if is_crowded else paper.bottom() - SHADING_HEIGHT_PX - height
            rect = find_free_rect(QRectF(left, top, width + 4, height), label_rects, is_sideways=is_crowded)
            label_rects.append(rect)
            if is_crowded:
                painter.fillRect(rect.adjusted(-4, 0, 4, 0), QColor(colours.surface))
            if rect.top() >= paper.top():
                painter.drawText(rect, Qt.AlignmentFlag.AlignLeft, text)
    x = axis.to_x(state.cursor_s)
    painter.fillRect(QRectF(round(x), paper.top(), 1, paper.height()), make_translucent(colours.accent, 0.35))
    paint_pointer(painter, x, paper.bottom() - 8, -8, colours.accent)


def find_free_rect(rect: QRectF, occupied_rects: list[QRectF], *, is_sideways: bool = False) -> QRectF:
    """Moves `rect` up by whole lines, or to the right, until it intersects none of `occupied_rects`."""
    while other := next((other for other in occupied_rects if other.intersects(rect)), None):
        rect = rect.translated(
            *((other.right() + 4 - rect.left(), 0) if is_sideways else (0, -rect.height()))
        )
    return rect


def paint_lead_name(painter: QPainter, cell: Cell, top_left: QPointF, state: RecordingState) -> None:
    colours, metrics = get_theme(), painter.fontMetrics()
    name = metrics.elidedText(
        state.recording.leads[cell.lead].name, Qt.TextElideMode.ElideRight, int(cell.rect.width())
    )
    box = QRectF(top_left.x(), top_left.y(), metrics.horizontalAdvance(name) + 6, metrics.height())
    is_selected = cell.lead == state.lead and len(state.recording.leads) > 1
    painter.fillRect(box, QColor(colours.accent) if is_selected else make_translucent(colours.paper, 0.7))
    painter.setPen(QColor(colours.surface if is_selected else colours.text))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, name)


def paint_lead_warning(
    painter: QPainter, cell: Cell, state: RecordingState, trace_mv: NDArray | None
) -> None:
    """Paints the reason why the lead's ST is unreadable at the cursor, if it is."""
    row, analysis, metrics = int(state.cursor_s // ROW_S), state.analysis, painter.fontMetrics()
    quality = (
        analysis.rows.quality[row, cell.lead] if analysis and state.cursor_s < state.analysed_s else None
    )
    if trace_mv is None:
        text = "The file cannot be read"
    elif np.isnan(trace_mv).all():
        text = "No signal"
    elif quality is not None and quality != Quality.READABLE:
        text = QUALITY_TEXTS[quality]
        text = f"ST unreadable: {text}" if cell.rect.width() > 300 else text.capitalize()
    else:
        return
    width = metrics.horizontalAdvance(text) + 10
    box = QRectF(cell.rect.right() - width, cell.rect.top() + 5, width, metrics.height())
    painter.fillRect(box, QColor(get_theme().warning_background))
    painter.setPen(QColor(get_theme().text))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
