"""The parts of a plot of ST deviation with its guides, which the beat view and the adjudication share."""

import math

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from isoline.common.formatting import format_signed
from isoline.review.study.onsets import GUIDES_UV, BeatLevels
from isoline_app.rendering.curves import make_polygon, paint_curve
from isoline_app.rendering.lane import LaneFrame
from isoline_app.rendering.shapes import Label
from isoline_app.rendering.theme import make_translucent

_RANGE_MARGIN_UV = 15.0
_DOT_SIZE_PX = 3.5
_MAX_LINE_GAP_S = 5.0


def compute_range_uv(deviation_uv: NDArray) -> tuple[float, float]:
    """Includes the inner guides, and the outer one on the side of the larger deviation."""
    inner_uv, outer_uv = GUIDES_UV
    finite_uv = np.r_[0.0, deviation_uv[np.isfinite(deviation_uv)]]
    low_uv, high_uv = float(finite_uv.min()), float(finite_uv.max())
    low_guide_uv, high_guide_uv = (-inner_uv, outer_uv) if high_uv > -low_uv else (-outer_uv, inner_uv)
    return min(low_uv, low_guide_uv) - _RANGE_MARGIN_UV, max(high_uv, high_guide_uv) + _RANGE_MARGIN_UV


def paint_guides(painter: QPainter, frame: LaneFrame) -> None:
    """Their labels lie to the right of `frame`."""
    axis, colours = frame.axis, frame.colours
    levels_uv = [
        level_uv
        for level_uv in (*(sign * guide_uv for guide_uv in GUIDES_UV for sign in (-1, 1)), 0.0)
        if frame.low <= level_uv <= frame.high
    ]
    for level_uv in levels_uv:
        line_style = Qt.PenStyle.DotLine if abs(level_uv) == GUIDES_UV[0] else Qt.PenStyle.DashLine
        pen = QPen(QColor(colours.muted), 1, line_style) if level_uv else QPen(QColor(colours.reference))
        painter.setPen(pen)
        y = math.floor(frame.to_y(level_uv))
        painter.drawLine(QLineF(axis.left, y, axis.right, y))
    for y_px, text in frame.position_ticks(tuple((value, format_signed(value)) for value in levels_uv)):
        Label(text, axis.right + 4, y_px, colours.muted).paint(painter)


def paint_beats(painter: QPainter, frame: LaneFrame, levels: BeatLevels, lead: int) -> None:
    """A dot for each beat, and a line through their running median."""
    x, y = frame.axis.to_x(levels.time_s), frame.to_y(levels.deviation_uv[lead])
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(make_translucent(frame.colours.muted, 0.7), _DOT_SIZE_PX, c=Qt.PenCapStyle.RoundCap))
    if (is_finite := np.isfinite(y)).any():
        painter.drawPoints(make_polygon(x[is_finite], y[is_finite]))
    painter.restore()
    gaps = np.flatnonzero(np.diff(levels.time_s) > _MAX_LINE_GAP_S) + 1
    line_x, line_y = (np.insert(values, gaps, np.nan) for values in (x, frame.to_y(levels.median_uv[lead])))
    if len(line_x):
        paint_curve(painter, line_x, line_y, frame.colours.trace, 1.4)
