from dataclasses import replace

from PySide6.QtWidgets import QCheckBox, QComboBox, QMainWindow, QWidget

from isoline.errors import IsolineError
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.widgets import make_label, run_dialog


class ReviewerDialog(FormDialog):
    def __init__(self, app_state: ApplicationState, parent: QWidget) -> None:
        super().__init__(parent, "Who is reviewing?", 420)
        assert app_state.store is not None
        self._app_state, self._store = app_state, app_state.store
        self.name = QComboBox(editable=True)
        self.name.setAccessibleName("Your name")
        self.name.addItems(self._store.reviewers.list_names())
        self.name.setCurrentText(app_state.reviewer)
        if editor := self.name.lineEdit():
            editor.selectAll()
        self.blind = QCheckBox("&Blind mode: hide the model’s output and other reviewers’ marks")
        self._study_label = make_label(role="muted")
        self.name.currentTextChanged.connect(self._load_blinding)
        hint = make_label(
            "Your name is kept with each decision, and signs your reports. Your marks are your own.",
            "muted",
        )
        self.lay_out(hint, self.name, self.blind, self._study_label, accept_text="Continue")
        self._load_blinding(app_state.reviewer)

    def submit_input(self) -> None:
        if not self.name.currentText().strip():
            raise IsolineError("Give your name.")
        if not self._app_state.has_reviewer_name:
            self._app_state.establish_reviewer(self.name.currentText(), self.blind.isChecked())

    def _load_blinding(self, name: str) -> None:
        """A known reviewer's mode is remembered. `--blind` overrides it for the first reviewer."""
        visibility = self._store.studies.get_visibility(name)
        if not self._app_state.has_reviewer_name and self._app_state.is_blind_requested:
            self.blind.setChecked(True)
        elif visibility.has_blind_mode or self.name.findText(name) >= 0:
            self.blind.setChecked(visibility.has_blind_mode)
        self._study_label.setText(replace(visibility, has_blind_mode=False).describe())
        self._study_label.setVisible(bool(self._study_label.text()))
        self.adjustSize()


def prompt_for_reviewer(app_state: ApplicationState, window: QMainWindow) -> None:
    """The page is hidden meanwhile, so that the next reviewer does not see the last one's marks."""
    is_first, dialog = not app_state.has_reviewer_name, ReviewerDialog(app_state, window)
    widgets = [widget for widget in (window.centralWidget(), window.statusBar()) if widget]
    for widget in widgets:
        widget.hide()
    if not run_dialog(dialog):
        if is_first:
            window.close()
    elif not is_first:
        app_state.set_reviewer(dialog.name.currentText(), dialog.blind.isChecked())
    for widget in widgets:
        widget.show()
