from PySide6.QtWidgets import QDialog, QDialogButtonBox, QWidget

from isoline.errors import IsolineError
from isoline_app.window.widgets import LayoutPart, make_column, make_label


class FormDialog(QDialog):
    """A dialog that shows the error and stays open if its input is invalid."""

    def __init__(self, parent: QWidget | None, title: str, min_width: int = 0) -> None:
        super().__init__(parent.window() if parent else None)
        self.setWindowTitle(title)
        self.setMinimumWidth(min_width)
        self.error_label = make_label(role="warning")
        self.error_label.hide()

    def lay_out(self, *parts: LayoutPart, accept_text: str) -> None:
        buttons = QDialogButtonBox()
        buttons.addButton(accept_text, QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.setLayout(make_column(*parts, self.error_label, buttons, spacing=10, margin=14))

    def submit_input(self) -> None:
        """Raises IsolineError to reject the input."""

    def accept(self) -> None:
        try:
            self.submit_input()
        except IsolineError as error:
            self.error_label.setText(str(error))
            self.error_label.show()
            self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        else:
            super().accept()
