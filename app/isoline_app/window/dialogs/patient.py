from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from isoline.common.value_parsing import parse_datetime
from isoline.errors import IsolineError
from isoline.recordings.recording import PatientHeader
from isoline.review.session import ReviewSession
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.widgets import make_label, parse_field

SEXES = {"Not stated": None, "Female": "female", "Male": "male"}


class PatientDialog(FormDialog):
    def __init__(self, session: ReviewSession, parent: QWidget) -> None:
        super().__init__(parent, "Confirm the patient", 420)
        self._session = session
        patient = session.recording.patient
        self.name, self.number = QLineEdit(patient.name or ""), QLineEdit(patient.number or "")
        self.birth_date = QLineEdit(
            patient.birth_date.isoformat() if patient.birth_date else "", placeholderText="YYYY-MM-DD"
        )
        self.sex = QComboBox()
        self.sex.addItems(list(SEXES))
        self.sex.setCurrentIndex(list(SEXES.values()).index(patient.sex))
        form = QFormLayout()
        for text, field in (
            ("&Name", self.name),
            ("N&umber", self.number),
            ("&Born", self.birth_date),
            ("&Sex", self.sex),
        ):
            form.addRow(text, field)
        hint = make_label(
            f"Recorders often keep the last patient’s details. Check these against the request for "
            f"{session.recording.path.name}. The file itself is not changed.",
            "muted",
        )
        self.lay_out(hint, form, accept_text="Confirm")

    def submit_input(self) -> None:
        session = self._session
        session.store.patients.confirm(session.recording.id, self._parse_header(), session.reviewer)

    def _parse_header(self) -> PatientHeader:
        name, number = self.name.text().strip(), self.number.text().strip()
        if not name and not number:
            raise IsolineError("Give a name or a number.")
        birth_date = parse_field("birth date", self.birth_date, parse_datetime)
        return PatientHeader(
            number or None, name or None, birth_date and birth_date.date(), SEXES[self.sex.currentText()]
        )
