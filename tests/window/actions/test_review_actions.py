"""Decisions, made in the real window."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from isoline.analysis import cache
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.results import EpisodeKind
from isoline.errors import StoreError
from isoline.review.marks import Reason, Verdict
from isoline.review.store.decisions import DecisionRepository
from isoline_app.rendering.trend_lanes import StLane
from tests.support.reviews import create_candidate
from tests.support.windows import EPISODE_SPANS_S, drag, get_visible_text, make_typing_handler, wait_until


def get_verdicts(driver):
    return [mark.verdict for mark in driver.state.marks]


def get_spans(driver):
    return [mark.span for mark in driver.state.marks]


def test_confirm_after_restart_persists(launch, holter_path, stubbed_analysis):
    first = launch(holter_path).set_reviewer().wait_for_analysis()
    episode = first.state.selected
    first.press("C")
    first.close()

    second = launch(holter_path).wait_for_analysis()
    confirmed = [mark for mark in second.state.marks if mark.verdict == Verdict.CONFIRMED]
    assert [(mark.span, mark.peak_uv) for mark in confirmed] == [(episode.span, episode.peak_uv)]
    assert second.state.selected != confirmed[0] or len(second.state.marks) == 1


def test_review_by_keyboard_produces_signed_report(launch, real_holter_path):
    driver = launch(real_holter_path, reviewer=None)
    driver.handle_dialogs(
        make_typing_handler("Dr Reader", "<Return>"), make_typing_handler("=flat, with pain", "<Return>")
    )
    driver.wait_for_analysis().press("T")
    for _ in driver.state.marks:
        driver.press("C")
    assert set(get_verdicts(driver)) == {Verdict.CONFIRMED}
    assert "Every episode is reviewed" in driver.window.status_bar.message.text()

    def sign(dialog):
        make_typing_handler(" Refer.", "<Ctrl+Return>")(dialog)
        wait_until(lambda: "Signed" in dialog.message.text())
        make_typing_handler("<Esc>")(dialog)

    session = driver.state.session
    driver.handle_dialogs(
        make_typing_handler("Holter One", "<Tab>", "4711", "<Tab>", "27.03.1958", "<Return>"), sign
    )
    driver.press("Ctrl+P")

    (report,) = session.store.reports.list_versions(session.recording.id)
    assert report.reviewer == "Dr Reader"
    assert session.store.reports.read_pdf(report).startswith(b"%PDF")
    assert driver.review_page.header.name.text() == "Holter One"
    assert "born 27 Mar 1958" in driver.review_page.header.details.text()
    assert driver.state.marks[0].comment == "=flat, with pain"
    wait_until(lambda: [str(item.status) for item in driver.window.home_page.worklist.rows] == ["Signed"])


@pytest.mark.parametrize(
    ("key", "reason"),
    [("R", Reason.RATE), ("P", Reason.POSTURE), ("A", Reason.ARTIFACT), ("D", Reason.CONDUCTION)],
)
def test_reject_key_saves_reason_and_selects_next_episode(review_driver, key, reason):
    review_driver.press(key)
    assert (review_driver.state.marks[0].verdict, review_driver.state.marks[0].reason) == (
        Verdict.REJECTED,
        reason,
    )
    assert review_driver.state.selected == review_driver.state.marks[1]
    assert review_driver.state.cursor_s == review_driver.state.marks[1].extremum_s


def test_confirm_mimic_is_ischemia_only_with_shift(review_driver):
    review_driver.state.session.set_candidates(
        create_candidate(*span, EpisodeKind.RATE_RELATED) for span in EPISODE_SPANS_S
    )
    review_driver.state.refresh_marks()
    detail = review_driver.review_page.detail
    assert detail.confirm_button.isHidden()
    assert detail.rejection_buttons["rate"].text().endswith("R or C")
    review_driver.press("C", "Shift+C")
    assert get_verdicts(review_driver)[:2] == [Verdict.REJECTED, Verdict.CONFIRMED]
    assert review_driver.state.marks[0].reason == Reason.RATE
    assert [mark.is_confirmed_ischemia for mark in review_driver.state.marks] == [False, True, False]


def test_decision_skips_decided_episodes_and_undo_reselects(review_driver):
    review_driver.press("Down", "U", "C")
    assert get_verdicts(review_driver) == [Verdict.UNDECIDED, Verdict.UNCERTAIN, Verdict.CONFIRMED]
    assert review_driver.state.selected.span == EPISODE_SPANS_S[0]
    review_driver.press("Ctrl+Z")
    assert get_verdicts(review_driver)[2] == Verdict.UNDECIDED
    assert review_driver.state.selected.span == EPISODE_SPANS_S[2]
    review_driver.press("Ctrl+Shift+Z")
    assert get_verdicts(review_driver)[2] == Verdict.CONFIRMED


def test_decision_on_offscreen_episode_scrolls_to_it_first(review_driver):
    review_driver.press("+", "+", "End", "C")
    assert set(get_verdicts(review_driver)) == {Verdict.UNDECIDED}
    assert review_driver.state.cursor_s == review_driver.state.marks[0].extremum_s
    review_driver.press("C")
    assert get_verdicts(review_driver)[0] == Verdict.CONFIRMED


def test_set_onset_extremum_and_end_snap_to_beats(review_driver):
    beats_s = review_driver.state.analysis.beats.time_s
    review_driver.press("1", "Shift+Left", "Shift+Left", "I", "Right", "X", "3", "Shift+Right", "O")
    mark = review_driver.state.selected
    assert np.isin([mark.onset_s, mark.extremum_s, mark.offset_s], beats_s).all()
    assert mark.onset_s == beats_s[beats_s < 299.9][-2]
    assert mark.offset_s == beats_s[beats_s > 420.1][0]
    assert mark.extremum_s == pytest.approx(mark.onset_s + review_driver.state.viewport.page_s, abs=2)


def test_split_merge_and_withdraw_restore_candidates(review_driver):
    review_driver.state.go_to(360)
    review_driver.press("S")
    assert len(review_driver.state.marks) == 4
    assert get_spans(review_driver)[0][1] == get_spans(review_driver)[1][0] == pytest.approx(360, abs=1)
    review_driver.press("M")
    assert get_spans(review_driver) == list(EPISODE_SPANS_S)
    review_driver.press("C", "Up", "Del")
    assert set(get_verdicts(review_driver)) == {Verdict.UNDECIDED}


def test_trend_view_drag_moves_end_and_shift_drag_adds_episode(review_driver):
    trend_view = review_driver.review_page.trend_view
    drag(trend_view, (trend_view.axis.to_x(420.0), 15), (trend_view.axis.to_x(700.0), 15))
    drag(
        trend_view,
        (trend_view.axis.to_x(3000.0), 60),
        (trend_view.axis.to_x(3300.0), 60),
        Qt.KeyboardModifier.ShiftModifier,
    )
    assert get_spans(review_driver)[0] == (300, pytest.approx(700, abs=8))
    assert get_spans(review_driver)[-1] == pytest.approx((3000, 3300), abs=8)
    assert get_verdicts(review_driver)[-1] == Verdict.CONFIRMED


def test_decision_failed_save_reports_error_and_changes_nothing(review_driver, monkeypatch):
    def raise_disk_full(*_, **__):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(DecisionRepository, "append", raise_disk_full)
        review_driver.press("C")
    ((text, box),) = review_driver.window.error_dialogs.items()
    assert "The disk is full" in text
    assert set(get_verdicts(review_driver)) == {Verdict.UNDECIDED}
    assert review_driver.state.selected.span == EPISODE_SPANS_S[0]
    box.accept()
    review_driver.press("C")
    assert get_verdicts(review_driver)[0] == Verdict.CONFIRMED


def test_blind_mode_after_restart_hides_all_model_output(
    review_driver, launch, holter_path, stubbed_analysis, monkeypatch
):
    findings = (Finding(FindingSubtype.PAUSE, 50, 54, duration_s=4), Finding(FindingSubtype.PACING))
    monkeypatch.setattr(
        cache, "analyze_cached", lambda *_, **__: replace(stubbed_analysis, findings=findings)
    )
    review_driver.press("Ctrl+B")
    review_driver.close()
    driver = launch(holter_path).wait_for_analysis()
    driver.press("Y", "Ctrl+Up", "Ctrl+T")
    page = driver.review_page
    page.detail.beat.refresh()

    assert driver.state.marks == ()
    assert driver.state.explanation is None
    assert [lane.title for lane in page.trend_view.lanes] == ["ST II", "ST V5", "Heart rate", "Unreadable"]
    assert all(
        "Δ" not in lane.format_value(600) for lane in page.trend_view.lanes if isinstance(lane, StLane)
    )
    assert np.isnan(page.detail.beat.reference_uv).all()
    assert not any(
        "pattern" in decision.text or "pacing" in decision.text for decision in page.findings.lines
    )
    assert page.findings.lines[0].findings == findings[:1]
    assert page.tabs.currentIndex() == 0
    assert "%" not in get_visible_text(page)
    assert not any(driver.window.commands[name].isEnabled() for name in ("report", "agreement", "export"))


def test_blind_reviewer_marks_are_hidden_from_other_reviewers(review_driver):
    review_driver.press("C")
    review_driver.set_reviewer("Reader B", blind=True)
    assert (
        review_driver.state.marks,
        review_driver.state.cursor_s,
        review_driver.window.status_bar.message.text(),
    ) == ((), 0, "")
    review_driver.press("K", "Ctrl+Right", "Ctrl+Right", "K", "I", "Ctrl+Right", "X", "Ctrl+Right", "O")

    (mark,) = review_driver.state.marks
    assert (mark.onset_s, mark.extremum_s, mark.offset_s) == pytest.approx((120, 180, 240), abs=1)
    assert review_driver.state.clear_spans == ((0, 120),)
    review_driver.set_reviewer("Reader A")
    assert (get_spans(review_driver), review_driver.state.clear_spans) == (list(EPISODE_SPANS_S), ())
