import pytest

from isoline_app.window.views.strip_view import StripView


def test_findings_panel_paced_recording_lists_pause_and_strip_marks_spikes(launch, data):
    driver = launch(data / "reported/pacing-without-capture.edf").wait_for_analysis()
    texts = [line.text for line in driver.review_page.findings.lines]
    assert any(text.endswith("Pause of 7.2 s.") for text in texts)
    assert any(text.startswith("114 beats: 0 ventricular") for text in texts)
    assert driver.state.cursor_s == pytest.approx(63, abs=2)
    strip = driver.window.findChild(StripView)
    strip.grab()
    assert len(strip.spike_s) == pytest.approx(strip.viewport.page_s, abs=1.5)


def test_findings_panel_supraventricular_runs_steps_through_all(launch, data):
    driver = launch(data / "mitdb/209.hea").wait_for_analysis()
    (line,) = (line for line in driver.review_page.findings.lines if "Supraventricular run" in line.text)
    assert len(line.findings) == driver.state.analysis.rhythm.supraventricular_runs > 4
