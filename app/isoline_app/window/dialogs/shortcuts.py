from html import escape

from PySide6.QtWidgets import QTextBrowser, QWidget

from isoline_app.rendering.theme import get_theme
from isoline_app.window.command_table import MENUS, format_shortcuts
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.widgets import make_column

COLUMNS = (("&Review", "&Annotate"), ("&Go", "&File"), ("&Measure", "&View", "&Help"))


class ShortcutsDialog(FormDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, "Keys")
        self.resize(1100, 640)
        self.sheet = QTextBrowser()
        self.sheet.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.sheet.document().setDocumentMargin(10)
        cells = "".join(
            f"<td style='padding-right: 16px'><table>{''.join(map(_format_section, titles))}</table></td>"
            for titles in COLUMNS
        )
        self.sheet.setHtml(f"<table width='100%'><tr>{cells}</tr></table>")
        self.setLayout(make_column(self.sheet))


def _format_section(title: str) -> str:
    rows = [
        f"<tr><td style='padding-right: 9px'><b>{escape(format_shortcuts(command.name))}</b></td>"
        f"<td>{escape(command.text.removesuffix('…'))}</td></tr>"
        for command in MENUS[title]
        if command and command.keys
    ]
    heading = f"<b style='color: {get_theme().accent}'>{title.replace('&', '').upper()}</b>"
    return f"<tr><td colspan='2' style='padding-top: 8px'>{heading}</td></tr>{''.join(rows)}"
