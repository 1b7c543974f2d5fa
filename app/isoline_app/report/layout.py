"""Blocks of known height, and their pagination. All text is drawn as plain text."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPaintDevice, QPainter, QPen, QTextLayout, QTextOption

from isoline_app.rendering.theme import FONT_FAMILIES, LIGHT

DOTS_PER_INCH = 254
MM = DOTS_PER_INCH / 25.4
CELL_PADDING = 1.2 * MM
LINE_PADDING = 0.55 * MM
MAX_LINES_PER_ROW = 20
MAX_UNSPLIT_ROW_COUNT = 8
HIGHLIGHT_COLOUR = QColor(LIGHT.warning_background)


@dataclass(frozen=True)
class Block:
    height: float
    paint: Callable[[QPainter], object] | None = None
    """Paints with the block's top left corner as the origin. None is blank space."""
    keep_with_next: bool = False
    heading: "Block | None" = None
    """Repeated above this block when it is the first on a page."""


PAGE_BREAK = Block(0.0)


@dataclass(frozen=True)
class TextStyle:
    font: QFont
    metrics: QFontMetricsF
    colour: QColor

    def draw_text(self, painter: QPainter, x: float, top: float, text: str) -> None:
        painter.setFont(self.font)
        painter.setPen(self.colour)
        painter.drawText(QPointF(x, top + self.metrics.ascent()), text)

    def elide_text(self, text: str, width: float) -> str:
        return self.metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, width)


def make_spacer(millimetres: float) -> Block:
    return Block(millimetres * MM)


def keep_together(blocks: Iterable[Block]) -> list[Block]:
    return [replace(block, keep_with_next=True) for block in blocks]


class Typesetter:
    def __init__(self, device: QPaintDevice, width: float, height: float = math.inf) -> None:
        self.width, self.height = width, height
        self._device = device
        self.title = self._make_style(16, bold=True)
        self.section = self._make_style(10.5, bold=True, colour=LIGHT.accent)
        self.body = self._make_style(8.5)
        self.bold = self._make_style(8.5, bold=True)
        self.cell = self._make_style(7.5)
        self.bold_cell = self._make_style(7.5, bold=True)
        self.small = self._make_style(7, colour=LIGHT.muted)
        self._wrap_cache: dict[tuple[str, int, float], list[str]] = {}

    def _make_style(self, points: float, *, bold: bool = False, colour: str = LIGHT.text) -> TextStyle:
        font = QFont()
        font.setFamilies(FONT_FAMILIES)
        font.setPointSizeF(points)
        font.setBold(bold)
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
        # Ligatures would stop a search of the PDF from finding "confirmed".
        font.setStyleStrategy(QFont.StyleStrategy.PreferNoShaping)
        font = QFont(font, self._device)
        return TextStyle(font, QFontMetricsF(font, self._device), QColor(colour))

    def wrap(self, text: str, style: TextStyle, width: float) -> list[str]:
        key = (text, id(style), width)
        if key not in self._wrap_cache:
            parts = text.expandtabs(4).splitlines() or [""]
            self._wrap_cache[key] = [line for part in parts for line in self._wrap_line(part, style, width)]
        return self._wrap_cache[key]

    def _wrap_line(self, text: str, style: TextStyle, width: float) -> list[str]:
        if style.metrics.horizontalAdvance(text) <= width:
            return [text]
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout = QTextLayout(text, style.font, self._device)
        layout.setTextOption(option)
        layout.beginLayout()
        # Qt counts UTF-16 units, where Python counts characters.
        utf16_bytes, lines = text.encode("utf-16-le", "replace"), []
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width)
            first, stop = line.textStart(), line.textStart() + line.textLength()
            lines.append(utf16_bytes[2 * first : 2 * stop].decode("utf-16-le", "replace").rstrip())
        layout.endLayout()
        return lines

    def make_heading(self, text: str) -> list[Block]:
        height = self.section.metrics.height()

        def paint(painter: QPainter) -> None:
            self.section.draw_text(painter, 0, 0, text)
            self.paint_rule(painter, height + 0.4 * MM, LIGHT.accent)

        return keep_together([make_spacer(4.5), Block(height + 1.8 * MM, paint)])

    def make_paragraph(
        self, text: str, style: TextStyle | None = None, *, shaded: bool = False
    ) -> list[Block]:
        """A block for each line, so that a long text can continue on the next page."""
        style = style or self.body
        inset, height = (2 * MM if shaded else 0.0), round(style.metrics.height() * 1.15)

        def paint(line: str, painter: QPainter) -> None:
            if shaded:
                band = QRectF(0, -LINE_PADDING, self.width, height + 2 * LINE_PADDING)
                painter.fillRect(
                    band if line is lines[0] else band.adjusted(0, LINE_PADDING - 1, 0, 0), HIGHLIGHT_COLOUR
                )
            style.draw_text(painter, inset, 0, line)

        lines = self.wrap(text, style, self.width - 2 * inset)
        blocks = [Block(height, partial(paint, line)) for line in lines]
        # The last line never stands alone on a page.
        blocks[-2:-1] = keep_together(blocks[-2:-1])
        return [*blocks, make_spacer(1.8 if shaded else 1.0)]

    def make_table(
        self,
        header: Sequence[str] | None,
        rows: Iterable[Sequence[str]],
        relative_widths: Sequence[float],
        right_aligned_columns: Sequence[int] = (),
    ) -> list[Block]:
        """Cell text wraps. `right_aligned_columns` holds the indices of the right-aligned columns."""
        widths = [self.width * relative_width / sum(relative_widths) for relative_width in relative_widths]
        lefts = [sum(widths[:index]) for index in range(len(widths))]
        line_height = self.cell.metrics.height()

        def paint(style: TextStyle, lines: Sequence[Sequence[str]], height: float, painter: QPainter) -> None:
            if style is self.bold_cell:
                painter.fillRect(QRectF(0, 0, self.width, height), QColor(LIGHT.window))
            painter.setFont(style.font)
            painter.setPen(style.colour)
            top = LINE_PADDING + style.metrics.ascent()
            for index, cell in enumerate(lines):
                for line_index, line in enumerate(cell):
                    x = lefts[index] + CELL_PADDING
                    if index in right_aligned_columns:
                        x += widths[index] - 2 * CELL_PADDING - style.metrics.horizontalAdvance(line)
                    painter.drawText(QPointF(x, top + line_index * line_height), line)
            self.paint_rule(painter, height, LIGHT.border)

        def make_row_blocks(cells: Sequence[str], style: TextStyle, heading: Block | None) -> Iterable[Block]:
            wrapped = [
                self.wrap(cell, style, width - 2 * CELL_PADDING)
                for cell, width in zip(cells, widths, strict=True)
            ]
            for first in range(0, max(map(len, wrapped)), MAX_LINES_PER_ROW):
                lines = [cell[first : first + MAX_LINES_PER_ROW] for cell in wrapped]
                height = max(map(len, lines)) * line_height + 2 * LINE_PADDING
                yield Block(height, partial(paint, style, lines, height), heading=heading)

        header_blocks = keep_together(make_row_blocks(header, self.bold_cell, None)) if header else []
        repeated_header = header_blocks[0] if header_blocks else None
        body = [block for cells in rows for block in make_row_blocks(cells, self.cell, repeated_header)]
        if len(body) <= MAX_UNSPLIT_ROW_COUNT:
            body = [*keep_together(body[:-1]), *body[-1:]]
        return [*header_blocks, *body, make_spacer(2)]

    def paint_rule(self, painter: QPainter, y: float, colour: str) -> None:
        painter.setPen(QPen(QColor(colour), 0.15 * MM))
        painter.drawLine(QLineF(0, y, self.width, y))


def paginate(blocks: Sequence[Block], page_height: float) -> list[list[Block]]:
    groups: list[list[Block]] = [[]]
    for block in blocks:
        groups[-1].append(block)
        if not block.keep_with_next:
            groups.append([])
    pages: list[list[Block]] = [[]]
    used_height = 0.0
    for group in groups:
        if group and group[0] is PAGE_BREAK:
            used_height = page_height
            continue
        fits_on_page = sum(block.height for block in group) <= page_height
        for chunk in [group] if fits_on_page else [[block] for block in group]:
            if used_height + sum(block.height for block in chunk) > page_height:
                if not (painted_indices := [index for index, block in enumerate(chunk) if block.paint]):
                    continue
                chunk = chunk[painted_indices[0] :]
                chunk = [chunk[0].heading, *chunk] if chunk[0].heading else chunk
                pages.append([])
                used_height = 0.0
            pages[-1] += chunk
            used_height += sum(block.height for block in chunk)
    return pages
