"""The style sheet and the palette of Qt's widgets, derived from the theme."""

from dataclasses import asdict
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from isoline_app.rendering.theme import DARK, FONT_FAMILIES, LIGHT, Theme, set_theme

STYLE_SHEET = Template("""
QWidget[role="card"] { background: $surface; border: 1px solid $border; border-radius: 6px; }
QLabel[role="muted"] { color: $muted; }
QLabel[role="small"] { color: $muted; font-size: ${small}pt; }
QLabel[role="title"] { font-size: ${title}pt; font-weight: 600; }
QLabel[role="figure"] { font-size: ${figure}pt; font-weight: 600; }
QLabel[role="heading"] { color: $muted; font-size: ${small}pt; font-weight: 600; }
QLabel[role="warning"] { background: $warning_background; border-radius: 4px; padding: 6px 8px; }
QLabel[role="badge"] { background: $warning_background; border: 1px solid $uncertain; border-radius: 4px;
    padding: 2px 8px; font-weight: 600; }
QPushButton, QToolButton { background: $surface; border: 1px solid $border; border-radius: 4px;
    padding: 5px 12px; }
QToolButton { padding: 3px 7px; }
QToolButton::menu-indicator { image: none; }
QPushButton:hover, QToolButton:hover, QPushButton:focus, QToolButton:focus { border-color: $accent; }
QPushButton:pressed, QToolButton:pressed, QToolButton:checked { background: $selection; }
QPushButton:default, QToolButton[role="primary"] { background: $accent; border-color: $accent;
    color: $surface; }
QPushButton:disabled, QToolButton:disabled { background: $window; border-color: $border; color: $unreadable; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QSplitter::handle { background: transparent; }
QTableView, QListView, QTreeView { background: $surface; border: none; outline: none;
    selection-background-color: $selection; selection-color: $text; }
QHeaderView { background: $surface; }
QHeaderView::section { background: $surface; color: $muted; border: none; border-bottom: 1px solid $border;
    padding: 3px 3px; font-size: ${small}pt; }
QTabWidget::pane { border: none; border-top: 1px solid $border; }
QTabBar::tab { background: transparent; color: $muted; padding: 6px 12px;
    border-bottom: 2px solid transparent; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QScrollArea { border: none; background: transparent; }
QScrollArea > QWidget > QWidget { background: transparent; }
QScrollBar { background: transparent; border: none; }
QScrollBar:vertical { width: 9px; }
QScrollBar:horizontal { height: 9px; }
QScrollBar::handle { background: $border; border-radius: 3px; margin: 1px; min-height: 24px; min-width: 7px; }
QScrollBar::handle:hover { background: $unreadable; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
QProgressBar { background: $border; border: none; border-radius: 3px; text-align: center; }
QProgressBar::chunk { background: $accent; border-radius: 3px; }
QMenuBar { background: $window; }
QMenuBar::item:selected { background: $selection; color: $text; }
QStatusBar::item { border: none; }
QToolTip { background: $surface; color: $text; border: 1px solid $border; padding: 4px; }
""")


def is_system_dark() -> bool:
    return QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def apply_style(*, dark: bool) -> None:
    colours = DARK if dark else LIGHT
    set_theme(colours)
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    font = application.font()
    if font.families() != FONT_FAMILIES:
        application.setStyle("Fusion")
        font.setFamilies(FONT_FAMILIES)
        application.setFont(font)
    size = font.pointSizeF()
    sizes = {"small": size * 0.9, "title": size * 1.25, "figure": size * 1.4}
    style_sheet = STYLE_SHEET.substitute(
        asdict(colours) | {name: f"{value:.1f}" for name, value in sizes.items()}
    )
    if style_sheet != application.styleSheet():
        application.setPalette(_make_palette(colours))
        application.setStyleSheet(style_sheet)


def scale_font(font: QFont, factor: float = 1.0, *, bold: bool = False) -> QFont:
    scaled = QFont(font)
    scaled.setPointSizeF(font.pointSizeF() * factor)
    scaled.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return scaled


def _make_palette(colours: Theme) -> QPalette:
    palette = QPalette(QColor(colours.surface), QColor(colours.window))
    role = QPalette.ColorRole
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), colours.text),
        ((role.Base, role.Button, role.ToolTipBase, role.HighlightedText), colours.surface),
        ((role.Highlight, role.Link, role.Accent), colours.accent),
        ((role.AlternateBase,), colours.window),
        ((role.PlaceholderText,), colours.muted),
    ):
        for colour_role in roles:
            palette.setColor(colour_role, QColor(colour))
    for colour_role in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, colour_role, QColor(colours.unreadable))
    return palette
