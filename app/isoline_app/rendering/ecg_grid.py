"""ECG paper: the millimetre grid, the calibration pulse and a trace at true scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from isoline_app.rendering.curves import decimate_min_max, paint_curve
from isoline_app.rendering.theme import Theme

CALIBRATION_S = 0.2
CALIBRATION_MARGIN_MM = 1.5


@dataclass(frozen=True)
class PaperScale:
    px_per_mm: float
    """In the painter's device units."""
    speed_mm_per_s: float = 25.0
    gain_mm_per_mv: float = 10.0

    @property
    def px_per_s(self) -> float:
        return self.px_per_mm * self.speed_mm_per_s

    @property
    def px_per_mv(self) -> float:
        return self.px_per_mm * self.gain_mm_per_mv

    @property
    def text(self) -> str:
        return f"{self.speed_mm_per_s:g} mm/s, {self.gain_mm_per_mv:g} mm/mV"


def paint_grid(painter: QPainter, rect: QRectF, px_per_mm: float, colours: Theme) -> None:
    """Squares of 1 and 5 mm, counted from the top left corner."""
    painter.save()
    painter.fillRect(rect, QColor(colours.paper))
    for step_mm, colour, width_mm in ((1, colours.grid_minor, 0.10), (5, colours.grid_major, 0.18)):
        step = step_mm * px_per_mm
        painter.setPen(QPen(QColor(colour), width_mm * px_per_mm))
        xs = np.arange(rect.left(), rect.right() + 1e-6, step).tolist()
        ys = np.arange(rect.top(), rect.bottom() + 1e-6, step).tolist()
        painter.drawLines([QLineF(x, rect.top(), x, rect.bottom()) for x in xs])
        painter.drawLines([QLineF(rect.left(), y, rect.right(), y) for y in ys])
    painter.restore()


def paint_calibration(
    painter: QPainter, left: float, baseline_y: float, scale: PaperScale, colours: Theme
) -> float:
    """Paints the pulse of 1 mV and 200 ms, and returns the x of its right end."""
    margin, width = CALIBRATION_MARGIN_MM * scale.px_per_mm, CALIBRATION_S * scale.px_per_s
    x = left + np.array([0, margin, margin, margin + width, margin + width, 2 * margin + width])
    y = baseline_y - np.array([0, 0, 1, 1, 0, 0]) * scale.px_per_mv
    paint_curve(painter, x, y, colours.trace, _get_line_width(scale))
    return float(x[-1])


def paint_trace(
    painter: QPainter,
    left: float,
    baseline_y: float,
    millivolts: NDArray,
    fs_hz: float,
    scale: PaperScale,
    colour: QColor | str,
) -> None:
    """The first sample is at x = `left`. NaN is a gap."""
    x = left + np.arange(len(millivolts)) * (scale.px_per_s / fs_hz)
    column_count = round(len(millivolts) / fs_hz * scale.speed_mm_per_s * 4)
    x, decimated_mv = decimate_min_max(x, millivolts, column_count)
    paint_curve(painter, x, baseline_y - decimated_mv * scale.px_per_mv, colour, _get_line_width(scale))


def _get_line_width(scale: PaperScale) -> float:
    return 0.33 * scale.px_per_mm
