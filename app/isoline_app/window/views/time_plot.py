"""The pyqtgraph view of the overview and the trends. `timeline.py` imports it after the first ECG trace.

All lanes share one ViewBox, and shapes of equal type and style share one item, because each ViewBox and each
item has a fixed cost per frame.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QFont, QPainter, QPen
from PySide6.QtWidgets import QWidget

from isoline_app.rendering.curves import get_hairline_offsets
from isoline_app.rendering.lane import LaneFrame
from isoline_app.rendering.shapes import Area, Bars, Curve, Heatmap, Pointers, ShapeStyle, VectorShape
from isoline_app.rendering.theme import Theme, make_translucent

# With PySide6 6.8, pyqtgraph's exit handler warns about a signal that is already disconnected.
warnings.filterwarnings("ignore", "Failed to disconnect", RuntimeWarning, "pyqtgraph")

Ticks = list[tuple[float, str]]
_ItemKey = tuple[type, ShapeStyle, float]
"""The type and style of the shapes, and the device pixel ratio."""
_ITEM_BOUNDS = QRectF(-1e6, -1e4, 1e8, 1e5)
_CURVE_SEPARATOR = np.full((2, 1), np.nan)


class _FixedBounds:
    """Shapes hold only visible data, so pyqtgraph need not compute their bounds in every frame."""

    def boundingRect(self) -> QRectF:
        return _ITEM_BOUNDS


class _BarsItem(_FixedBounds, pg.BarGraphItem):
    def __init__(self, style: ShapeStyle, pixel_ratio: float) -> None:
        pattern = Qt.BrushStyle.BDiagPattern if style.is_patterned else Qt.BrushStyle.SolidPattern
        super().__init__(
            x0=[], x1=[], y1=0, pen=None, brush=QBrush(make_translucent(style.colour, style.opacity), pattern)
        )

    def set_batch(self, batch: list[NDArray]) -> None:
        start_s, stop_s, top_y, bottom_y = np.concatenate(batch, axis=1)
        self.setOpts(x0=start_s, x1=stop_s, y0=top_y, y1=bottom_y)


class _AreaItem(_FixedBounds, pg.PlotCurveItem):
    """One vertical hairline per pixel column, which Qt draws much faster than a filled path."""

    def __init__(self, style: ShapeStyle, pixel_ratio: float) -> None:
        super().__init__(
            pen=QPen(make_translucent(style.colour, style.opacity), 0, c=Qt.PenCapStyle.FlatCap),
            connect="pairs",
        )
        self.setSegmentedLineMode("on")

    def set_batch(self, batch: list[NDArray]) -> None:
        coordinates = np.concatenate(batch, axis=1)
        time_s, top_y, bottom_y = coordinates.compress(np.isfinite(coordinates).all(axis=0), axis=1)
        self.setData(time_s.repeat(2), np.column_stack([top_y, bottom_y]).ravel(), skipFiniteCheck=True)


class _CurveItem(_FixedBounds, pg.PlotCurveItem):
    def __init__(self, style: ShapeStyle, pixel_ratio: float) -> None:
        pen = QPen(make_translucent(style.colour, style.opacity), 0, c=Qt.PenCapStyle.FlatCap)
        pen.setStyle(Qt.PenStyle.DotLine if style.is_patterned else Qt.PenStyle.SolidLine)
        super().__init__(pen=pen, antialias=not style.is_patterned, connect="finite")
        self.setSegmentedLineMode("on")
        self._offsets = get_hairline_offsets(style.size, 1.0 if style.is_patterned else pixel_ratio)

    def set_batch(self, batch: list[NDArray]) -> None:
        time_s, y = np.concatenate([part for curve in batch for part in (curve, _CURVE_SEPARATOR)], axis=1)
        view_box = self.getViewBox()
        pixel_s = view_box.viewRect().width() / view_box.width()
        self.setData(
            np.concatenate([time_s + offset_x * pixel_s for offset_x, _ in self._offsets]),
            np.concatenate([y + offset_y for _, offset_y in self._offsets]),
        )


class _PointersItem(_FixedBounds, pg.ScatterPlotItem):
    def __init__(self, style: ShapeStyle, pixel_ratio: float) -> None:
        # pyqtgraph's triangles are narrower than those of `paint_pointer`, so they are drawn larger.
        symbol, size = "t" if style.size > 0 else "t1", 1.25 * style.size
        super().__init__(symbol=symbol, size=abs(size), pen=None, brush=style.colour, antialias=True)
        self.fragmentAtlas.setDevicePixelRatio(pixel_ratio)
        self._tip_offset = size / 2

    def set_batch(self, batch: list[NDArray]) -> None:
        time_s, tip_y = np.concatenate(batch, axis=1)
        self.setData(time_s, tip_y - self._tip_offset)


_ITEM_TYPES: dict[type, type] = {Bars: _BarsItem, Area: _AreaItem, Curve: _CurveItem, Pointers: _PointersItem}


class TimePlot(pg.GraphicsView):
    """Its parent renders it into a cached pixmap, so that a moving cursor repaints no item."""

    def __init__(self, parent: QWidget, font: QFont) -> None:
        super().__init__(parent, background=None)
        self.hide()
        self.scene().setItemIndexMethod(self.scene().ItemIndexMethod.NoIndex)
        self.view_box = pg.ViewBox(enableMouse=False, enableMenu=False, invertY=True)
        self.view_box.setFlag(self.view_box.GraphicsItemFlag.ItemClipsChildrenToShape, False)
        self.addItem(self.view_box)
        self.time_axis = self._add_axis(
            "bottom", font, tickLength=3, tickTextOffset=0, hideOverlappingLabels=30
        )
        self.value_axis = self._add_axis("right", font, tickLength=0, tickTextOffset=4)
        self._heatmap_item = pg.ImageItem(axisOrder="row-major")
        self.view_box.addItem(self._heatmap_item)
        self._items: dict[_ItemKey, Any] = {}
        self._value_ticks: Ticks | None = None
        self._colours: Theme | None = None

    def _add_axis(self, orientation: str, font: QFont, **style: int) -> pg.AxisItem:
        axis = pg.AxisItem(orientation, linkView=self.view_box)
        axis.enableAutoSIPrefix(False)
        axis.setStyle(tickFont=font, autoExpandTextSpace=False, tickTextWidth=60, **style)
        self.addItem(axis)
        return axis

    def set_axes(self, frame: LaneFrame, time_ticks: Ticks, value_ticks: Ticks) -> None:
        """`time_ticks` are (time_s, text) below `frame`. `value_ticks` are (y, text) to the right of it."""
        axis, height = frame.axis, self.parentWidget().height()
        if self._colours is not frame.colours:
            self._colours = frame.colours
            for item in (self.time_axis, self.value_axis):
                item.setPen(None)
                item.setTextPen(frame.colours.muted)
            self.time_axis.setTickPen(frame.colours.muted)
        self.view_box.setGeometry(axis.left, 0, axis.width, height)
        self.view_box.setRange(xRange=(axis.start_s, axis.stop_s), yRange=(0, height), padding=0)
        self.time_axis.setGeometry(axis.left, frame.bottom, axis.width, height - frame.bottom)
        self.time_axis.setTicks([time_ticks])
        self.value_axis.setGeometry(axis.right, 0, 0, height)
        if value_ticks != self._value_ticks:
            self._value_ticks = value_ticks
            self.value_axis.setTicks([value_ticks])

    def set_shapes(self, shapes: Iterable[VectorShape | Heatmap]) -> None:
        """Items are stacked in the order of their first shape. Unused items are hidden, for later reuse."""
        pixel_ratio, heatmap = self.devicePixelRatioF(), None
        batches: dict[_ItemKey, list[NDArray]] = defaultdict(list)
        for shape in shapes:
            if isinstance(shape, Heatmap):
                heatmap = shape
                self._heatmap_item.setZValue(len(batches) - 0.5)
            elif shape.coordinates.size:
                batches[type(shape), shape.style, pixel_ratio].append(shape.coordinates)
        for z, (key, batch) in enumerate(batches.items()):
            if key not in self._items:
                shape_type, style, _ = key
                self._items[key] = _ITEM_TYPES[shape_type](style, pixel_ratio)
                self.view_box.addItem(self._items[key], ignoreBounds=True)
            self._items[key].set_batch(batch)
            if self._items[key].zValue() != z:
                self._items[key].setZValue(z)
        for key, item in self._items.items():
            if item.isVisible() != (key in batches):
                item.setVisible(key in batches)
        self._heatmap_item.setVisible(heatmap is not None)
        if heatmap is not None:
            rect = self.view_box.viewRect()
            rect.setTop(heatmap.top_y)
            rect.setBottom(heatmap.bottom_y)
            rgba = np.array(heatmap.colour_table, "<u4").view(np.uint8).reshape(-1, 4)[:, [2, 1, 0, 3]]
            self._heatmap_item.setImage(heatmap.colour_indices, autoLevels=False, lut=rgba, rect=rect)

    def paint_scene(self, painter: QPainter) -> None:
        rect = QRectF(self.parentWidget().rect())
        self.scene().render(painter, rect, rect)
