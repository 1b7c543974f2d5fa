"""A lane is one horizontal plot on the shared time axis. It describes its content as shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetricsF

from isoline.common.intervals import find_true_runs
from isoline.signal.measurements import ROW_S
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Area, Bars, Curve, Pointers, Shape, ShapeStyle, stack_rows
from isoline_app.rendering.theme import Theme
from isoline_app.rendering.time_axis import TimeAxis

MARGIN_FRACTION = 0.08


@dataclass(frozen=True)
class LaneFrame:
    """The rectangle and the scales of a lane. It converts the visible part of the data into shapes."""

    axis: TimeAxis
    top: float
    height: float
    colours: Theme
    metrics: QFontMetricsF
    low: float = 0.0
    high: float = 1.0

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre_y(self) -> float:
        return self.top + self.height / 2

    def to_y(self, value: ArrayLike) -> NDArray:
        """Values outside the range are clamped to the lane's edge, so that they stay visible."""
        scale = (1 - 2 * MARGIN_FRACTION) * self.height / (self.high - self.low)
        y = self.bottom - MARGIN_FRACTION * self.height + self.low * scale - np.multiply(value, scale)
        return np.minimum(np.maximum(y, self.top + 0.01 * self.height), self.bottom - 0.01 * self.height)

    def position_ticks(self, ticks: tuple[tuple[float, str], ...]) -> list[tuple[float, str]]:
        """Converts (value, text) to (y, text), and omits a tick whose text would overlap an earlier one."""
        positioned: list[tuple[float, str]] = []
        margin = self.metrics.capHeight() * 0.7
        for y, (_, text) in zip(self.to_y([value for value, _ in ticks]).tolist(), ticks, strict=True):
            y = min(max(y, self.top + margin), self.bottom - margin)
            if all(abs(y - other_y) > 1.8 * margin for other_y, _ in positioned):
                positioned.append((y, text))
        return positioned

    def make_line(self, series: Series, colour: str, width: float = 1.3) -> Shape:
        """A curve through the values or, with several values per pixel column, their range."""
        axis, style = self.axis, ShapeStyle(colour, size=width)
        if axis.column_s >= 1.5 * series.step_s:
            minima, maxima = series.get_column_ranges(axis)
            # Extending each column to the range of the previous one makes the line continuous.
            highs, lows = maxima.copy(), minima.copy()
            highs[1:], lows[1:] = np.fmax(maxima[1:], minima[:-1]), np.fmin(minima[1:], maxima[:-1])
            return self.make_area(np.where(np.isnan(minima), np.nan, highs), lows, style)
        time_s, values = series.get_samples(axis)
        return Curve(style, stack_rows(time_s, self.to_y(values)))

    def make_fill(self, series: Series, baseline: Series | None, colour: str, opacity: float) -> Shape:
        """Fills from `series` to `baseline`, or to zero if that is None."""
        minima, maxima = series.get_column_ranges(self.axis)
        lows, highs = baseline.get_column_ranges(self.axis) if baseline else (0.0, 0.0)
        style = ShapeStyle(colour, opacity)
        return self.make_area(np.maximum(maxima, highs), np.minimum(minima, lows), style)

    def make_area(self, highs: NDArray, lows: NDArray | float, style: ShapeStyle) -> Shape:
        time_s = self.axis.column_edges_s[:-1] + self.axis.column_s / 2
        return Area(style, stack_rows(time_s, self.to_y(highs) - 0.5, self.to_y(lows) + 0.5))

    def make_guide(self, value: float) -> Shape:
        """A dotted horizontal line, such as a threshold."""
        y, style = float(self.to_y(value)), ShapeStyle(self.colours.muted, 0.6, is_patterned=True)
        return Curve(style, np.array([[self.axis.start_s, self.axis.stop_s], [y, y]]))

    def make_spans(
        self,
        spans_s: ArrayLike,
        style: ShapeStyle,
        min_width: int = 1,
        y_range: tuple[float, float] | None = None,
    ) -> Shape:
        """Bars over [span, (start_s, stop_s)]. `y_range` is (top, bottom), by default the lane's."""
        start_s, stop_s = self.axis.to_time_s(self.axis.find_pixel_runs(spans_s, min_width)).T
        return Bars(style, stack_rows(start_s, stop_s, *(y_range or (self.top, self.bottom))))

    def make_nights(self, start: datetime | None) -> Shape:
        return self.make_spans(self.axis.find_nights(start), ShapeStyle(self.colours.night))

    def make_rectangles(self, style: ShapeStyle, *rects: QRectF) -> Shape:
        """`rects` are in device units."""
        to_time_s = self.axis.to_time_s
        edges = [
            (to_time_s(rect.left()), to_time_s(rect.right()), rect.top(), rect.bottom()) for rect in rects
        ]
        return Bars(style, np.reshape(edges, (-1, 4)).T)

    def make_pointers(self, time_s: NDArray, tip_y: float, size: float, colour: str) -> Shape:
        centres = self.axis.find_pixel_runs(time_s.repeat(2)).sum(axis=1) / 2
        return Pointers(ShapeStyle(colour, size=size), stack_rows(self.axis.to_time_s(centres), tip_y))


class Lane:
    """Subclasses set the attributes and implement `make_shapes`. New data needs a new lane."""

    title = ""
    note = ""
    """Drawn inside the lane: a legend, or how well the values were validated."""
    tooltip_text = ""
    """The tooltip."""
    weight = 1.0
    """The relative height, unless `fixed_height` is set."""
    fixed_height = 0
    lead: int | None = None
    low, high = 0.0, 1.0
    ticks: tuple[tuple[float, str], ...] = ()

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        """Yields the visible content, from back to front."""
        raise NotImplementedError

    def format_value(self, time_s: float) -> str:
        """The value at the cursor, shown under the title."""
        return ""

    def get_lead_at(self, fraction_from_top: float) -> int | None:
        """The lead that a click at this height selects."""
        return self.lead


def find_row_spans(row_mask: NDArray[np.bool_]) -> NDArray:
    """Returns [span, (start_s, stop_s)] for the runs of True rows."""
    return find_true_runs(row_mask) * ROW_S
