"""The forms that create a study, add a member and assign recordings."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from isoline.errors import IsolineError
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.repository import DEFAULT_TOLERANCE_S, Study
from isoline.review.visibility import Role
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.dialogs.store_dialog import format_recording_name
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row

MAX_TOLERANCE_S = 3600


class NewStudyDialog(FormDialog):
    def __init__(self, store: Store, parent: QWidget) -> None:
        super().__init__(parent, "New study", 520)
        self._store = store
        self.name = QLineEdit()
        self.readers, self.adjudicators = _make_name_field(84), _make_name_field(56)
        self.tolerance_s = QSpinBox(minimum=0, maximum=MAX_TOLERANCE_S, suffix=" s")
        self.tolerance_s.setValue(round(DEFAULT_TOLERANCE_S))
        self.hides_model = QCheckBox("Adjudicators are blind to the &model")
        self.hides_names = QCheckBox("Adjudicators are blind to the readers’ nam&es")
        form = QFormLayout()
        form.addRow("&Name", self.name)
        form.addRow("&Readers", self.readers)
        form.addRow("&Adjudicators", self.adjudicators)
        form.addRow("&Tolerance", self.tolerance_s)
        for check_box in (self.hides_model, self.hides_names):
            check_box.setChecked(True)
            form.addRow("", check_box)
        hint = make_label(
            "Readers stay blind to the model and to each other until the study is closed. Onsets or ends "
            "that differ by more than the tolerance go to an adjudicator. The tolerance and the blinding "
            "cannot be changed later.",
            "muted",
        )
        self.lay_out(form, hint, accept_text="Create")

    def submit_input(self) -> None:
        readers, adjudicators = (
            list(filter(str.strip, field.toPlainText().splitlines()))
            for field in (self.readers, self.adjudicators)
        )
        self._store.studies.create(
            self.name.text(),
            readers,
            adjudicators,
            tolerance_s=self.tolerance_s.value(),
            adjudicator_sees_model=not self.hides_model.isChecked(),
            adjudicator_sees_names=not self.hides_names.isChecked(),
        )


class MemberDialog(FormDialog):
    def __init__(self, store: Store, study: Study, parent: QWidget) -> None:
        super().__init__(parent, "Add a member", 400)
        self._store, self._study = store, study
        self.name = QLineEdit(placeholderText="Name")
        self.role = make_combo_box("Role", ((role.capitalize(), role) for role in Role))
        hint = make_label("A new reader reads only the recordings that you then assign to them.", "muted")
        self.lay_out(make_row(self.name, self.role), hint, accept_text="Add")

    def submit_input(self) -> None:
        self._store.studies.add_member(self._study, self.name.text(), self.role.currentData())


class AssignmentDialog(FormDialog):
    def __init__(
        self,
        store: Store,
        study: Study,
        recordings: list[StoredRecording],
        parent: QWidget,
        *,
        removes: bool = False,
    ) -> None:
        """Assigns the checked `recordings` to the checked readers, or removes those assignments."""
        super().__init__(parent, "Remove assignments" if removes else "Assign recordings", 560)
        self._study, self._recordings, self._readers = study, recordings, study.list_members(Role.READER)
        self._save = store.studies.unassign if removes else store.studies.assign
        self.recording_list = _make_check_list("Recordings", map(format_recording_name, recordings))
        self.reader_list = _make_check_list("Readers", self._readers)
        self.reader_list.setMaximumHeight(96)
        check_all = make_button("Check &all", self.check_all_recordings)
        _check_all(self.reader_list)
        self.lay_out(
            make_row(make_label("RECORDINGS", "heading"), None, check_all),
            self.recording_list,
            make_label("READERS", "heading"),
            self.reader_list,
            accept_text="Remove" if removes else "Assign",
        )

    def check_all_recordings(self) -> None:
        _check_all(self.recording_list)

    def submit_input(self) -> None:
        recordings = [self._recordings[index] for index in _list_checked_indices(self.recording_list)]
        readers = [self._readers[index] for index in _list_checked_indices(self.reader_list)]
        if not (recordings and readers):
            raise IsolineError("Check at least one recording and one reader.")
        self._save(self._study, recordings, readers)


def _make_name_field(max_height: int) -> QPlainTextEdit:
    field = QPlainTextEdit(placeholderText="One name on each line", tabChangesFocus=True)
    field.setMaximumHeight(max_height)
    return field


def _make_check_list(accessible_name: str, texts: Iterable[str]) -> QListWidget:
    widget = QListWidget()
    widget.setAccessibleName(accessible_name)
    for text in texts:
        QListWidgetItem(text, widget).setCheckState(Qt.CheckState.Unchecked)
    return widget


def _check_all(widget: QListWidget) -> None:
    for index in range(widget.count()):
        widget.item(index).setCheckState(Qt.CheckState.Checked)


def _list_checked_indices(widget: QListWidget) -> list[int]:
    return [
        index for index in range(widget.count()) if widget.item(index).checkState() == Qt.CheckState.Checked
    ]
