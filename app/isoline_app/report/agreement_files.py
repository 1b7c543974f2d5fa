"""Saves the agreement as two tables and a Bland-Altman plot."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen

from isoline.clinical import DISCLAIMER
from isoline.common.formatting import format_count, format_signed
from isoline.common.output_ownership import check_output_file, write_output_file
from isoline.common.time_constants import HOUR_S
from isoline.errors import IsolineError
from isoline.review.agreement import Agreement
from isoline.review.store.audit import AuditAction
from isoline.review.store.store import Store
from isoline.review.study.agreement_tables import (
    check_has_pairs,
    compute_limits_of_agreement,
    write_episode_table,
    write_summary_table,
)
from isoline_app.rendering.theme import FONT_FAMILIES, LIGHT, Theme, make_translucent
from isoline_app.report.pdf import start_qt

_JOB = "agreement"
_ROW_SIZE_PX = (1100, 320)
_FOOTER_HEIGHT_PX = 24
_PIXEL_RATIO = 2
_MAX_PLOTTED_PAIRS = 45
_CENTRED = Qt.AlignmentFlag.AlignCenter


def save_agreement(store: Store, pairs: Sequence[Agreement], path: Path) -> list[Path]:
    """Writes `path`, and the matched episodes and the plot beside it. Returns the three paths."""
    check_has_pairs(pairs)
    writers = {
        path: write_summary_table,
        path.with_name(f"{path.stem}-episodes.csv"): write_episode_table,
        path.with_name(f"{path.stem}-bland-altman.png"): _write_image,
    }
    for output_path in writers:
        check_output_file(output_path, _JOB)
    with ExitStack() as stack:
        for output_path, write in writers.items():
            write(pairs, stack.enter_context(write_output_file(output_path, _JOB)))
        pseudonyms = {item.recording.pseudonym for pair in pairs for item in pair.comparisons}
        store.audit.record(AuditAction.EXPORT, *sorted(pseudonyms), detail="agreement")
    return list(writers)


def paint_bland_altman(painter: QPainter, rect: QRectF, pair: Agreement, colours: Theme) -> None:
    """The onsets on the left, and the durations on the right."""
    spans_s = pair.matched_spans_s
    title = f"{pair.second or 'The model'} less {pair.first}: {format_count(len(spans_s), 'matched episode')}"
    line_height = painter.fontMetrics().height()
    painter.setPen(QColor(colours.text))
    painter.drawText(QRectF(rect.left(), rect.top(), rect.width(), 1.6 * line_height), _CENTRED, title)
    if not len(spans_s):
        return
    panels = (
        ("Difference in onset (s)", "Mean onset (h from the recording’s start)", spans_s[:, :, 0], HOUR_S),
        ("Difference in duration (s)", "Mean duration (min)", np.diff(spans_s)[:, :, 0], 60.0),
    )
    for index, (y_title, x_title, values_s, x_unit_s) in enumerate(panels):
        panel = QRectF(rect.left() + index * rect.width() / 2, rect.top(), rect.width() / 2, rect.height())
        plot = panel.adjusted(3.5 * line_height, 3 * line_height, -8.5 * line_height, -2.8 * line_height)
        painter.setPen(QColor(colours.muted))
        painter.drawText(plot.topLeft() - QPointF(0, 5), y_title)
        painter.drawText(
            QRectF(
                panel.left(), plot.bottom() + 1.3 * line_height, panel.width() - 5 * line_height, line_height
            ),
            _CENTRED,
            x_title,
        )
        _paint_panel(painter, plot, values_s.mean(axis=1) / x_unit_s, np.diff(values_s)[:, 0], colours)


def _paint_panel(
    painter: QPainter, plot: QRectF, means: NDArray, differences_s: NDArray, colours: Theme
) -> None:
    limits_s = compute_limits_of_agreement(differences_s)
    x_ticks, y_ticks = _compute_ticks(np.r_[0, means]), _compute_ticks(np.r_[-1, 1, differences_s, limits_s])
    line_height = painter.fontMetrics().height()

    def to_x(value: float) -> float:
        return float(np.interp(value, x_ticks[[0, -1]], [plot.left(), plot.right()]))

    def to_y(value: float) -> float:
        return float(np.interp(value, y_ticks[[0, -1]], [plot.bottom(), plot.top()]))

    for value in x_ticks.tolist():
        painter.drawText(QRectF(to_x(value) - 40, plot.bottom() + 2, 80, line_height), _CENTRED, f"{value:g}")
    for value in y_ticks.tolist():
        box = QRectF(plot.left() - 84, to_y(value) - line_height / 2, 80, line_height)
        painter.drawText(box, Qt.AlignmentFlag.AlignRight, format_signed(value) if value % 1 == 0 else "")
    painter.setPen(QColor(colours.border))
    painter.drawRect(plot)
    painter.drawLine(QLineF(plot.left(), to_y(0), plot.right(), to_y(0)))
    for side, name, value_s in zip((1, 0, -1), ("−1.96 SD", "Mean", "+1.96 SD"), limits_s, strict=True):
        if math.isfinite(value_s):
            painter.setPen(
                QPen(QColor(colours.text), 1, Qt.PenStyle.DashLine if side else Qt.PenStyle.SolidLine)
            )
            painter.drawLine(QLineF(plot.left(), to_y(value_s), plot.right(), to_y(value_s)))
            # A label stays at least a line from the mean's.
            y = to_y(limits_s[1]) + side * max(abs(to_y(value_s) - to_y(limits_s[1])), line_height)
            painter.drawText(
                QPointF(plot.right() + 5, y + line_height / 4), f"{name}: {format_signed(value_s)} s"
            )
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(make_translucent(colours.accent, 0.7), 7, c=Qt.PenCapStyle.RoundCap))
    for mean, difference_s in zip(means.tolist(), differences_s.tolist(), strict=True):
        painter.drawPoint(QPointF(to_x(mean), to_y(difference_s)))
    painter.restore()


def _compute_ticks(values: NDArray) -> NDArray:
    """Up to seven round values that enclose the finite `values`."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    min_step = max(high - low, 1e-3) / 5
    magnitude = 10 ** math.floor(math.log10(min_step))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
    return np.arange(math.floor(low / step), math.floor(high / step) + 2) * float(step)


def _write_image(pairs: Sequence[Agreement], path: Path) -> None:
    start_qt()
    pairs, (width, row_height) = pairs[:_MAX_PLOTTED_PAIRS], _ROW_SIZE_PX
    height = len(pairs) * row_height + _FOOTER_HEIGHT_PX
    image = QImage(width * _PIXEL_RATIO, height * _PIXEL_RATIO, QImage.Format.Format_RGB16)
    image.setDevicePixelRatio(_PIXEL_RATIO)
    image.fill(QColor(LIGHT.surface))
    font = QFont(FONT_FAMILIES)
    font.setPixelSize(12)
    with QPainter(image) as painter:
        painter.setFont(font)
        for index, pair in enumerate(pairs):
            paint_bland_altman(painter, QRectF(0, index * row_height, width, row_height), pair, LIGHT)
        painter.setPen(QColor(LIGHT.muted))
        painter.drawText(
            QRectF(0, height - _FOOTER_HEIGHT_PX, width, _FOOTER_HEIGHT_PX), _CENTRED, DISCLAIMER
        )
    if not image.save(str(path), "PNG"):  # type: ignore[call-overload]
        raise IsolineError(f"{path.parent}: the plot cannot be written.")
