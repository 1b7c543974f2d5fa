"""A table of Python objects, whose painting time is independent of the row count."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from isoline_app.rendering.theme import get_theme
from isoline_app.window.widgets import format_tooltip

Index = QModelIndex | QPersistentModelIndex
NO_PARENT = QModelIndex()
PADDING_PX = 3


@dataclass(frozen=True)
class Column:
    title: str
    widest_text: str
    """Sets the column's width. If it is empty, the column stretches."""
    format_value: Callable[[Any], str]
    get_sort_key: Callable[[Any], Any]
    get_colour: Callable[[Any], str] = lambda _: get_theme().text
    is_right_aligned: bool = False

    @property
    def alignment(self) -> Qt.AlignmentFlag:
        side = Qt.AlignmentFlag.AlignRight if self.is_right_aligned else Qt.AlignmentFlag.AlignLeft
        return side | Qt.AlignmentFlag.AlignVCenter


class RowModel(QAbstractTableModel):
    def __init__(
        self, columns: Sequence[Column], format_tooltip: Callable[[Any], str], parent: QTableView
    ) -> None:
        super().__init__(parent)
        self.columns = columns
        self.rows: list[Any] = []
        self._format_tooltip = format_tooltip

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.columns[index.column()].format_value(self.rows[index.row()])
        return (
            format_tooltip(self._format_tooltip(self.rows[index.row()]))
            if role == Qt.ItemDataRole.ToolTipRole
            else None
        )

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation == Qt.Orientation.Vertical:
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return self.columns[section].alignment
        return self.columns[section].title if role == Qt.ItemDataRole.DisplayRole else None


class _CellDelegate(QStyledItemDelegate):
    """Paints directly from the rows, since Qt's default delegate calls into Python seven times per cell."""

    def __init__(self, model: RowModel) -> None:
        super().__init__(model)
        self._model = model
        self.line_count = 1

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        column, item, rect = self._model.columns[index.column()], self._model.rows[index.row()], option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(rect, QColor(get_theme().selection))
        rect = rect.adjusted(PADDING_PX, 0, -PADDING_PX, 0)
        metrics, text, flags = option.fontMetrics, column.format_value(item), int(column.alignment)
        wrap_flags = flags | Qt.TextFlag.TextWordWrap
        if self.line_count > 1 and rect.contains(metrics.boundingRect(rect, wrap_flags, text)):
            flags = wrap_flags
        else:
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
        painter.setPen(QColor(column.get_colour(item)))
        painter.drawText(rect, flags, text)


class ObjectTable(QTableView):
    """Rows keep their given order until a header is clicked."""

    def __init__(self, name: str, columns: Sequence[Column], format_tooltip: Callable[[Any], str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.row_model = RowModel(columns, format_tooltip, self)
        self._unsorted: Sequence[Any] = ()
        self.setModel(self.row_model)
        self._delegate = _CellDelegate(self.row_model)
        self.setItemDelegate(self._delegate)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.set_line_count(1)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setMinimumSectionSize(20)
        for index, column in enumerate(columns):
            header.resizeSection(
                index, self.fontMetrics().horizontalAdvance(column.widest_text) + 2 * PADDING_PX + 1
            )
            header.setSectionResizeMode(
                index, QHeaderView.ResizeMode.Fixed if column.widest_text else QHeaderView.ResizeMode.Stretch
            )
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(self._sort_rows)

    @property
    def rows(self) -> list[Any]:
        return self.row_model.rows

    def set_line_count(self, line_count: int) -> None:
        """A text that is too long for its column wraps, if it then fits in `line_count` lines."""
        self._delegate.line_count = line_count
        self.verticalHeader().setDefaultSectionSize(line_count * self.fontMetrics().height() + 8)

    def compute_preferred_width(self, widest_stretch_text: str) -> int:
        fixed_width = sum(
            self.columnWidth(i) for i, column in enumerate(self.row_model.columns) if column.widest_text
        )
        return fixed_width + self.fontMetrics().horizontalAdvance(widest_stretch_text) + 2 * PADDING_PX

    def set_rows(self, rows: Sequence[Any]) -> None:
        self._unsorted = rows
        self._sort_rows()

    def select_row(self, row: int | None) -> None:
        if row is None:
            self.clearSelection()
        else:
            self.selectRow(row)
            self.scrollTo(self.row_model.index(min(row + 1, len(self.rows) - 1), 0))
            self.scrollTo(self.row_model.index(row, 0))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The selected row stays visible when a neighbouring panel grows."""
        super().resizeEvent(event)
        if event.size().height() < event.oldSize().height() and self.selectionModel().hasSelection():
            self.scrollTo(self.currentIndex())

    def _sort_rows(self) -> None:
        header, rows = self.horizontalHeader(), list(self._unsorted)
        if 0 <= (section := header.sortIndicatorSection()) < len(self.row_model.columns):
            descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            rows.sort(key=self.row_model.columns[section].get_sort_key, reverse=descending)
        if len(rows) == len(self.rows):
            self.row_model.rows = rows
            self.viewport().update()
        else:
            self.row_model.beginResetModel()
            self.row_model.rows = rows
            self.row_model.endResetModel()
