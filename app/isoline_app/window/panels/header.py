"""The patient, the reviewer, and the current errors."""

from PySide6.QtWidgets import QSizePolicy, QWidget

from isoline.common.clock import compute_clock_time
from isoline.common.formatting import format_count, format_date, format_duration
from isoline.recordings.recording import PatientHeader
from isoline_app.window.command_table import ActionRegistry
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.widgets import format_tooltip, make_column, make_label, make_row

MAX_NAMED_LEADS = 3


def format_patient_name(patient: PatientHeader) -> str:
    return patient.name or (f"Patient {patient.number}" if patient.number else "Unnamed patient")


class HeaderPanel(QWidget):
    def __init__(self, state: RecordingState, actions: ActionRegistry) -> None:
        super().__init__()
        self._state = state
        self.name, self.details = make_label(role="title", wrap=False), make_label(role="muted", wrap=False)
        self.name.setMaximumWidth(320)
        self.details.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.simulated = make_label("SIMULATED: not a patient", "badge", wrap=False)
        self._blind_badge = make_label("BLIND", "badge", wrap=False)
        self._confirm_button = actions.create_button("patient", "Confirm patient…")
        self._reviewer_button = actions.create_button("reviewer", "")
        self._reviewer_button.setMaximumWidth(180)
        self.error_label = make_label(role="warning")
        top = make_row(
            actions.create_button("worklist", "Worklist"),
            self.name,
            self.simulated,
            self.details,
            self._blind_badge,
            self._confirm_button,
            self._reviewer_button,
            actions.create_button("diary", "Diary…"),
            actions.create_button("holter", "Holter…"),
            actions.create_button("report", "Report…"),
            spacing=8,
        )
        top.setStretchFactor(self.details, 1)
        self.setLayout(make_column(top, self.error_label, spacing=4))
        self.simulated.setVisible(state.recording.simulated)
        for signal in (state.review_changed, state.errors_changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        state, recording = self._state, self._state.recording
        stored = state.session.recording if state.session else None
        patient = stored.patient if stored else recording.patient
        self.name.setText(format_patient_name(patient))
        self.name.setToolTip(format_tooltip(format_patient_name(patient)))
        leads = recording.lead_names
        start = recording.start and compute_clock_time(recording.start, 0)
        start_text = f" from {format_date(start)} {start:%H:%M}" if start else ", start unknown"
        if not start and recording.start_time is not None:
            start_text = f" from {recording.start_time:%H:%M}, date unknown"
        parts = [
            f"No. {patient.number}" if patient.name and patient.number and not recording.simulated else "",
            patient.sex or "",
            f"born {format_date(patient.birth_date)}" if patient.birth_date else "",
            f"aged {patient.stated_age_years}" if patient.stated_age_years and not patient.birth_date else "",
            format_duration(recording.duration_s) + start_text,
            ", ".join(leads) if len(leads) <= MAX_NAMED_LEADS else format_count(len(leads), "lead"),
            recording.path.name,
        ]
        self.details.setText("  ·  ".join(filter(None, parts)))
        self.details.setToolTip(format_tooltip(f"{self.details.text()}\n{recording.path}"))
        self._confirm_button.setVisible(
            stored is not None and not stored.patient_confirmed and not recording.simulated
        )
        self._blind_badge.setVisible(state.visibility.is_blind)
        self._blind_badge.setToolTip(format_tooltip(state.visibility.describe()))
        self._reviewer_button.setText(
            state.app_state.reviewer.replace("&", "&&") if state.app_state.has_reviewer_name else "Reviewer…"
        )
        self.error_label.setText("\n".join(filter(None, state.errors.values())))
        self.error_label.setVisible(bool(self.error_label.text()))
