"""QPainter primitives from arrays, for raster and PDF output."""

import math
from functools import cache

import numpy as np
import shiboken6
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPaintEngine, QPainter, QPen, QPolygonF

from isoline.common.intervals import find_true_runs
from isoline_app.rendering.theme import make_translucent

MAX_COORDINATE_PX = 20_000.0
"""Coordinates are clamped to this, so that a saturated signal takes no longer to paint."""


def make_polygon(x: NDArray, y: NDArray) -> QPolygonF:
    """Writes into Qt's buffer, since one Python object per point would take longer than the painting."""
    points = QPolygonF()
    points.resize(len(x))
    if len(x):
        memory = shiboken6.VoidPtr(points.data(), len(x) * 16, True)  # type: ignore[call-arg, arg-type]
        pairs = np.frombuffer(memory, np.float64).reshape(-1, 2)  # type: ignore[call-overload]
        pairs[:, 0] = x
        pairs[:, 1] = np.minimum(np.maximum(y, -MAX_COORDINATE_PX), MAX_COORDINATE_PX)
    return points


def paint_curve(
    painter: QPainter,
    x: NDArray,
    y: NDArray,
    colour: QColor | str,
    width: float = 1.4,
    line_style: Qt.PenStyle = Qt.PenStyle.SolidLine,
) -> None:
    """A polyline, with a gap where `y` is NaN."""
    is_finite = np.isfinite(y)
    runs = [(0, len(y))] if is_finite.all() else find_true_runs(is_finite).tolist()
    polylines = [make_polygon(x[first:stop], y[first:stop]) for first, stop in runs]
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    pen = QPen(QColor(colour), width, line_style, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin)
    offsets = [(0.0, 0.0)]
    if painter.paintEngine().type() == QPaintEngine.Type.Raster:
        pen.setWidth(0)
        offsets = get_hairline_offsets(width, painter.device().devicePixelRatioF())
    painter.setPen(pen)
    for offset_x, offset_y in offsets:
        painter.translate(offset_x, offset_y)
        for polyline in polylines:
            painter.drawPolyline(polyline)
        painter.translate(-offset_x, -offset_y)
    painter.restore()


@cache
def get_hairline_offsets(width: float, pixel_ratio: float) -> list[tuple[float, float]]:
    """The (x, y) offsets of hairlines that together look like one line of `width`.

    Qt's raster engine strokes a hairline 10 to 50 times faster than a wider line.
    """
    spread = max(width - 1 / pixel_ratio, 0.0) / 2
    count = 1 if spread < 0.05 else 2 if spread * pixel_ratio < 0.3 else 3
    angles = [math.pi / 4 + 2 * math.pi * index / count for index in range(count)]
    return [(spread * 1.4 * math.cos(angle), spread * 1.4 * math.sin(angle)) for angle in angles]


def decimate_min_max(x: NDArray, y: NDArray, column_count: int) -> tuple[NDArray, NDArray]:
    """Keeps the minimum and the maximum of each column in time order, so that no spike is lost."""
    block_size = len(y) // max(column_count, 1)
    if block_size < 3:
        return x, y
    blocks = y[: len(y) // block_size * block_size].reshape(-1, block_size)
    extrema = np.sort(np.stack([blocks.argmin(axis=1), blocks.argmax(axis=1)], axis=1), axis=1)
    indices = (extrema + np.arange(len(blocks))[:, None] * block_size).ravel()
    return x[indices], y[indices]


def paint_pointer(painter: QPainter, x: float, tip_y: float, size: float, colour: str) -> None:
    """A triangle that points down, or up if `size` is negative."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    corners = [(x, tip_y), (x - size * 0.65, tip_y - size), (x + size * 0.65, tip_y - size)]
    painter.drawPolygon([QPointF(*corner) for corner in corners])
    painter.restore()


@cache
def make_diverging_table(negative: str, positive: str, opacity: float = 1.0) -> list[int]:
    """255 colours for an indexed image: transparent at 127, and `opacity` at both ends."""
    return [
        make_translucent(positive if index > 127 else negative, opacity * abs(index - 127) / 127).rgba()
        for index in range(255)
    ]
