"""A widget that caches its background in a pixmap, so that a cursor move repaints only the foreground."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from isoline_app.rendering.theme import get_theme
from isoline_app.window.style import scale_font

CHART_FONT_SCALE = 0.88


class Canvas(QWidget):
    def __init__(self, accessible_name: str) -> None:
        super().__init__()
        self.setAccessibleName(accessible_name)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.chart_font = scale_font(self.font(), CHART_FONT_SCALE)
        self.bold_font = scale_font(self.font(), CHART_FONT_SCALE, bold=True)
        self._background = QPixmap()
        self._is_background_stale = True

    def paint_background(self, painter: QPainter) -> None:
        """Cached until `redraw`, a resize or a change of theme."""

    def paint_foreground(self, painter: QPainter) -> None:
        """Painted at every `update`."""

    def redraw(self) -> None:
        self._is_background_stale = True
        self.update()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange):
            self.redraw()
        super().changeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        pixel_ratio = self.devicePixelRatioF()
        if self._background.size() != self.size() * pixel_ratio:
            self._background = QPixmap(self.size() * pixel_ratio)
            self._background.setDevicePixelRatio(pixel_ratio)
            self._is_background_stale = True
        if self._is_background_stale:
            self._is_background_stale = False
            self._background.fill(QColor(get_theme().surface))
            with QPainter(self._background) as painter:
                painter.setFont(self.chart_font)
                self.paint_background(painter)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._background)
            painter.setFont(self.chart_font)
            self.paint_foreground(painter)
