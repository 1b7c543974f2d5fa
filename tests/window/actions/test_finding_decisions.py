"""Findings, beats and the Holter views, in the real window."""

from dataclasses import replace

import pytest

from isoline.analysis import cache
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.recordings.loader import open_recording
from isoline.review.marks import Verdict
from isoline.review.store.store import Store
from tests.support.windows import EPISODE_SPANS_S, make_typing_handler, press_key, wait_until


@pytest.fixture
def urgent_driver(launch, holter_path, stubbed_analysis, monkeypatch):
    pauses = tuple(
        Finding(FindingSubtype.PAUSE, onset_s, onset_s + 8, duration_s=8) for onset_s in (50.0, 90.0)
    )
    monkeypatch.setattr(cache, "analyze_cached", lambda *_, **__: replace(stubbed_analysis, findings=pauses))
    return launch(holter_path).set_reviewer().wait_for_analysis()


def test_urgent_findings_are_decided_first_and_worklist_follows(urgent_driver):
    state = urgent_driver.state

    def list_urgencies():
        return [summary.urgency for summary in state.app_state.summaries.values()]

    wait_until(lambda: list_urgencies() == ["urgent"])
    urgent_driver.handle_dialogs(make_typing_handler("<A>"))
    urgent_driver.press("Shift+G")
    assert [mark.verdict for mark in state.finding_marks] == [Verdict.REJECTED] * 2
    assert state.selected.span == EPISODE_SPANS_S[0]
    wait_until(lambda: list_urgencies() == ["abnormal"])

    urgent_driver.handle_dialogs(make_typing_handler("Asys", "<Return>"))
    urgent_driver.press("Ctrl+Z", "C", "Shift+C")
    assert [(mark.finding.subtype, mark.verdict) for mark in state.finding_marks] == [
        ("pause", Verdict.CONFIRMED),
        ("asystole_or_contact_loss", Verdict.CONFIRMED),
    ]


def test_add_finding_and_relabel_beat_by_keyboard_update_rhythm(review_driver):
    state = review_driver.state
    state.go_to(3000)
    expected_count = state.analysis.rhythm.ventricular_beats + 1
    review_driver.handle_dialogs(
        make_typing_handler("Atrial", "<Return>"), make_typing_handler("V", "<Return>")
    )
    review_driver.press("N", "Ctrl+Right", "Shift+O", "Shift+B", "Del")
    rhythm = state.reviewed_analysis.rhythm
    assert (rhythm.atrial_fibrillation_s, rhythm.ventricular_beats) == (
        pytest.approx(60, abs=1),
        expected_count,
    )
    review_driver.press("Del")
    assert not state.finding_marks


def test_holter_dialog_relabels_template_and_updates_hourly_table(review_driver):
    def relabel_largest(dialog):
        dialog.tabs.setCurrentIndex(1)
        dialog.full_disclosure.grab()
        dialog.tabs.setCurrentIndex(2)
        press_key(dialog, "P")
        template = dialog.template_panel.templates[0]
        dialog.reject()
        return template, dialog.summary_label.text()

    results = review_driver.handle_dialogs(relabel_largest)
    review_driver.press("Shift+H")
    ((template, summary_text),) = results
    assert template.label == "P"
    assert f"Paced: {template.beat_count:,} beats" in summary_text


def test_rejected_pacing_offers_to_measure_st_and_then_measures_it(launch, data):
    driver = launch(data / "reported/pacing-without-capture.edf").set_reviewer().wait_for_analysis()
    state, panel = driver.state, driver.review_page.findings
    assert state.analysis.analysable_s == 0
    state.select_mark(next(mark for mark in state.finding_marks if mark.finding.subtype == "paced_rhythm"))
    driver.press("A")
    assert panel.lines[0].text.startswith("ST has not been measured")
    driver.press("Shift+J")
    driver.wait_for_analysis()
    assert state.analysis.analysable_s > 30
    assert not any(line.measures_st for line in panel.lines)


def test_worklist_with_analysed_recording_without_summary_gets_urgency_unopened(
    launch, holter_path, stubbed_analysis
):
    store = Store()
    store.analyses.record(store.recordings.register(open_recording(holter_path)).id, stubbed_analysis)
    store.close()
    app_state = launch().window.app_state
    wait_until(lambda: [summary.urgency for summary in app_state.summaries.values()] == ["abnormal"])
