import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from isoline.errors import IsolineError
from isoline.recordings.recording import PatientHeader
from isoline.recordings.simulation import TWELVE_LEADS, simulate, write_edf
from isoline.review.reperfusion import load_recorded_outcomes
from isoline_app.window.application import MainWindow, wait_for_jobs
from isoline_app.window.dialogs.reperfusion import ReperfusionForm
from isoline_app.window.panels.risk import RiskPanel
from tests.support.courses import TREATMENT_S, build_measured_analysis, simulate_infarct


def get_panel_text(widget):
    return " ".join(label.text() for label in widget.findChildren(QLabel) if label.isVisibleTo(widget))


@pytest.fixture
def window(qtbot, tmp_path):
    simulation = simulate_infarct([(10, 0.2), (25, 0.2), (28, 1.0)], minutes=35)
    window = MainWindow()
    qtbot.addWidget(window)
    window.start([write_edf(simulation, tmp_path / "infarct.edf")], "Reader A")
    qtbot.waitUntil(lambda: bool(window.state and window.state.is_analysed), timeout=60_000)
    yield window
    window.close()
    wait_for_jobs()


def test_risk_panel_shows_risk_and_lanes_only_with_reperfusion(qtbot, window):
    qtbot.waitUntil(lambda: window.findChild(RiskPanel) is not None)
    panel = window.findChild(RiskPanel)
    assert "does not apply" in get_panel_text(panel)
    assert not any(character.isdigit() for character in get_panel_text(panel))

    window.state.go_to(TREATMENT_S)
    form = panel.edit_reperfusion()
    form.treatment.set_value("angioplasty")
    qtbot.keyClicks(form.fields["age_years"].widget, "450")
    qtbot.keyClicks(form.fields["weight_kg"].widget, "82,5")
    qtbot.keyClick(form, Qt.Key.Key_Return)
    assert "Age is 450" in form.error_label.text()
    form.fields["age_years"].widget.backspace()
    form.outcome.setCurrentText("Alive at day 30")
    qtbot.keyClick(form, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: panel.assessment is not None)

    [stored] = load_recorded_outcomes(window.state.store)
    assert (stored.reperfusion.time_s, stored.reperfusion.covariates.weight_kg, stored.died) == (
        TREATMENT_S,
        82.5,
        False,
    )
    for text in (
        "Low at treatment",
        "High risk",
        "renewed ST elevation in V2",
        "early 1990s",
        "range is wider",
    ):
        assert text in get_panel_text(panel)
    assert [
        lane.format_value(TREATMENT_S + 1200)[:8] for lane in panel.lanes if lane.title == "Resolution"
    ] == ["complete"]
    assert not window.grab().isNull()

    panel.remove_button.click()
    assert "does not apply" in get_panel_text(panel)
    assert not panel.lanes
    assert panel.edit_reperfusion().fields["weight_kg"].get_value() == 82.5


@pytest.fixture
def open_form(qtbot):
    recording = simulate(120, leads=TWELVE_LEADS, heart_rate_bpm=90, st_uv={"V2": 400, "V3": 400}).recording

    def open_form(save):
        form = ReperfusionForm(
            build_measured_analysis(recording),
            None,
            PatientHeader(),
            previous=None,
            died=None,
            cursor_s=90,
            save=save,
        )
        qtbot.addWidget(form)
        form.show()
        return form

    return open_form


def test_reperfusion_form_time_change_clears_suggestions_and_keeps_typed_values(open_form):
    saved = []
    form = open_form(lambda reperfusion, _: saved.append(reperfusion))
    assert [form.fields[name].get_value() for name in ("heart_rate_bpm", "infarct_location")] == [
        90,
        "anterior",
    ]
    assert "check before saving" in form.suggestion.text()
    form.fields["heart_rate_bpm"].set_value(104)
    form.time.setValue(-45)
    form.treatment.set_value("thrombolysis")
    form.levels["V2"].widget.setText("4.5")
    form.accept()
    [reperfusion] = saved
    assert (reperfusion.time_s, reperfusion.earlier_st_uv) == (-2700, {"V2": 450})
    assert (reperfusion.covariates.heart_rate_bpm, reperfusion.covariates.infarct_location) == (104, None)


def test_reperfusion_form_failed_save_stays_open(open_form):
    def save(*_):
        raise IsolineError("The disk is full.")

    form = open_form(save)
    form.treatment.set_value("angioplasty")
    form.accept()
    assert form.isVisible()
    assert form.error_label.text() == "The disk is full."
