"""Widget and layout factories. All text is shown literally, never as markup."""

from collections.abc import Callable, Iterable
from html import escape
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMessageBox,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from isoline.errors import IsolineError

Value = TypeVar("Value")
LayoutPart = QWidget | QLayout | None


def make_label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    """Roles: "muted", "small", "title", "heading", "figure", "warning", "badge"."""
    widget = QLabel()
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setText(text)
    widget.setWordWrap(wrap)
    widget.setProperty("role", role)
    return widget


def format_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is markup, so it is always given markup."""
    return f"<p>{escape(text)}</p>".replace("\n", "<br>") if text else ""


def show_warning(parent: QWidget | None, title: str, text: str) -> QMessageBox:
    """Shows a message without blocking the caller."""
    box = QMessageBox(QMessageBox.Icon.Warning, title, text, QMessageBox.StandardButton.Ok, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()
    return box


def run_dialog(dialog: QDialog) -> bool:
    """Blocks until the dialog closes. The dialog stays readable until control returns to the event loop."""
    accepted = bool(dialog.exec())
    dialog.deleteLater()
    return accepted


def make_row(*parts: LayoutPart, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    """A part that is None adds a stretch."""
    return _fill_layout(QHBoxLayout(), parts, spacing, margin)


def make_column(*parts: LayoutPart, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _fill_layout(QVBoxLayout(), parts, spacing, margin)


def make_card(layout: QLayout) -> QWidget:
    """A panel on the window's background."""
    widget = QWidget()
    widget.setProperty("role", "card")
    widget.setLayout(layout)
    return widget


def make_button(text: str, on_click: Callable[[], object], *, default: bool = False) -> QPushButton:
    widget = QPushButton(text, autoDefault=False, default=default)
    widget.clicked.connect(lambda: on_click())
    return widget


def make_combo_box(accessible_name: str, items: Iterable[tuple[str, object]]) -> QComboBox:
    """Each item is a text and its data."""
    widget = QComboBox()
    widget.setAccessibleName(accessible_name)
    for text, value in items:
        widget.addItem(text, value)
    return widget


def parse_field(name: str, field: QLineEdit, parse: Callable[[str], Value]) -> Value | None:
    """Returns None if `field` is empty. `parse` raises ValueError, like the parsers in `value_parsing`."""
    text = field.text().strip()
    try:
        return parse(text) if text else None
    except ValueError as cause:
        raise IsolineError(f"The {name} “{text}” {cause}.") from None


def _fill_layout(layout: QBoxLayout, parts: tuple[LayoutPart, ...], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout
