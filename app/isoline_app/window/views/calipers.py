"""Two points on one lead, and the time and voltage between them."""

from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from isoline.common.formatting import format_heart_rate, format_microvolts
from isoline_app.rendering.theme import get_theme

STEP_S = 0.01
RR_RANGE_S = (0.2, 3.0)


@dataclass(frozen=True)
class Calipers:
    """The two legs follow the trace's amplitude at their times."""

    lead: int
    first_s: float
    second_s: float


def format_measurement(interval_s: float, amplitude_uv: float) -> str:
    rate = f"  ({format_heart_rate(60 / interval_s)})" if RR_RANGE_S[0] <= interval_s <= RR_RANGE_S[1] else ""
    return f"{interval_s * 1000:.0f} ms{rate}   {format_microvolts(amplitude_uv)}"


def paint_calipers(painter: QPainter, paper: QRectF, left: QPointF, right: QPointF, text: str) -> None:
    """`text` is painted in the margin above `paper`, where it covers no beat."""
    colours, metrics = get_theme(), painter.fontMetrics()
    painter.setPen(QPen(QColor(colours.accent), 1))
    painter.drawLine(QLineF(left.x(), paper.top(), right.x(), paper.top()))
    for tip in (left, right):
        painter.drawLine(QLineF(tip.x(), paper.top(), tip.x(), tip.y() + 8))
        painter.drawLine(QLineF(tip.x() - 7, tip.y(), tip.x() + 7, tip.y()))
    width = metrics.horizontalAdvance(text) + 12
    x = min(max((left.x() + right.x() - width) / 2, paper.left()), paper.right() - width)
    box = QRectF(x, 0, width, paper.top())
    painter.fillRect(box, QColor(colours.accent))
    painter.setPen(QColor(colours.surface))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
