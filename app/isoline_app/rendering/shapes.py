"""Plot content as data. The window passes shapes to pyqtgraph, and the report paints them into the PDF.

Horizontal coordinates are seconds. Vertical coordinates are device units, which grow downwards.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from isoline.common.intervals import find_true_runs
from isoline_app.rendering.curves import make_polygon, paint_curve, paint_pointer
from isoline_app.rendering.theme import make_translucent
from isoline_app.rendering.time_axis import TimeAxis


@dataclass(frozen=True)
class ShapeStyle:
    colour: str
    opacity: float = 1.0
    size: float = 1.0
    """The width of a curve, or the height of a pointer, which points up if it is negative."""
    is_patterned: bool = False
    """A dotted curve, or hatched bars."""


@dataclass(frozen=True, eq=False)
class VectorShape:
    style: ShapeStyle
    coordinates: NDArray[np.float64]


class Bars(VectorShape):
    """The rows of `coordinates` are start_s, stop_s, top_y and bottom_y."""


class Area(VectorShape):
    """The rows of `coordinates` are time_s, top_y and bottom_y, for each pixel column. NaN is a gap."""


class Curve(VectorShape):
    """The rows of `coordinates` are time_s and y. A NaN `y` is a gap."""


class Pointers(VectorShape):
    """Triangles. The rows of `coordinates` are the time_s and y of their tips."""


@dataclass(frozen=True, eq=False)
class Heatmap:
    colour_indices: NDArray[np.uint8]
    """[row, column], across the visible time range."""
    colour_table: list[int]
    """256 colours as 0xAARRGGBB."""
    top_y: float
    bottom_y: float


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    """In device units, since labels also lie in the margins."""
    centre_y: float
    colour: str

    def paint(self, painter: QPainter) -> None:
        painter.setPen(QColor(self.colour))
        painter.drawText(QPointF(self.x, self.centre_y + painter.fontMetrics().capHeight() / 2), self.text)


Shape = VectorShape | Heatmap | Label


def stack_rows(*rows: NDArray | float) -> NDArray[np.float64]:
    """Broadcasts scalars to the length of the first row."""
    coordinates = np.empty((len(rows), np.size(rows[0])))
    for index, row in enumerate(rows):
        coordinates[index] = row
    return coordinates


def paint_shapes(painter: QPainter, axis: TimeAxis, shapes: Iterable[Shape]) -> None:
    """Paints without pyqtgraph, whose scenes need widgets and the interface thread."""
    painter.save()
    for shape in shapes:
        match shape:
            case Label():
                shape.paint(painter)
            case Area(style, coordinates):
                # One polygon per run, because PDF viewers show seams between adjacent rectangles.
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(make_translucent(style.colour, style.opacity))
                for first, stop in find_true_runs(np.isfinite(coordinates.sum(axis=0))):
                    time_s, top_y, bottom_y = coordinates[:, np.r_[first, first:stop, stop - 1]]
                    x = axis.to_x(time_s)
                    x[[0, -1]] += -0.5, 0.5
                    painter.drawPolygon(make_polygon(np.r_[x, x[::-1]], np.r_[top_y, bottom_y[::-1]]))
            case Bars(style, coordinates):
                colour = make_translucent(style.colour, style.opacity)
                for start_s, stop_s, top, bottom in coordinates.T.tolist():
                    painter.fillRect(
                        QRectF(axis.to_x(start_s), top, (stop_s - start_s) / axis.pixel_s, bottom - top),
                        colour,
                    )
            case Curve(style, coordinates):
                time_s, y = coordinates
                line_style = Qt.PenStyle.DotLine if style.is_patterned else Qt.PenStyle.SolidLine
                paint_curve(
                    painter,
                    axis.to_x(time_s),
                    y,
                    make_translucent(style.colour, style.opacity),
                    style.size,
                    line_style,
                )
            case Pointers(style, coordinates):
                for time_s, tip_y in coordinates.T.tolist():
                    paint_pointer(painter, axis.to_x(time_s), tip_y, style.size, style.colour)
            case _:
                raise TypeError(f"paint_shapes does not support a {type(shape).__name__}.")
    painter.restore()
