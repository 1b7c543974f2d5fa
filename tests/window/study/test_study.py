"""A study through the real window, and what a blind reader's window may depend on."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractItemView, QApplication, QTabWidget, QWidget

from isoline.analysis import cache
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.results import Settings, Trend
from isoline.recordings.loader import open_recording
from isoline.review.report_content import update_summary
from isoline.review.session import ReviewSession
from isoline.review.store.store import Store
from isoline_app.window.application import wait_for_jobs
from isoline_app.window.state.jobs import LatestJob
from tests.support.commands import run_command, run_successfully
from tests.support.windows import make_typing_handler, press_key, wait_until

MODEL_COMMANDS = (
    *("report", "export", "agreement", "adjudicate", "scores", "models", "blind"),
    *("decide_group", "decide_visible", "more_candidates", "explain", "reperfusion", "forecast", "shading"),
)
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")


def change_reviewer(driver, name):
    driver.handle_dialogs(make_typing_handler(name, "<Return>"))
    driver.press("Ctrl+U")
    driver.wait_for_analysis()


def read_recording(driver, *spans_s):
    for onset_s, offset_s in spans_s:
        for time_s, key in ((onset_s, "N"), (offset_s, "O")):
            driver.state.go_to(time_s)
            driver.press(key)
    driver.press("Shift+K")


def open_dialog(driver, command, *handlers):
    results = driver.handle_dialogs(*handlers)
    driver.window.commands[command].trigger()
    return results


def test_study_two_readers_and_adjudicator_ends_in_settled_table(
    launch, holter_path, stubbed_analysis, tmp_path
):
    driver = launch(holter_path, reviewer=None)

    def name_lead(dialog):
        assert driver.review_page is None and driver.window.app_state.worklist == []
        make_typing_handler("Lead", "<Return>")(dialog)

    def create_study(dialog):
        dialog.new_button.click()
        wait_until(lambda: not dialog.is_busy)
        dialog.assign_button.click()
        wait_until(lambda: not dialog.is_busy)
        assert dialog.table.item(0, 2).text() == "Ann: 0% read; Bob: 0% read"
        dialog.reject()

    def assign_all(dialog):
        dialog.check_all_recordings()
        dialog.accept()

    def fill_protocol(dialog):
        make_typing_handler("Trial", "<Tab>", "Ann", "<Return>", "Bob", "<Tab>", "Cy")(dialog)
        dialog.accept()

    driver.handle_dialogs(name_lead)
    driver.wait_for_analysis()
    open_dialog(driver, "studies", create_study, fill_protocol, assign_all)

    change_reviewer(driver, "Ann")
    driver.press("Ctrl+B")
    assert driver.state.marks == ()
    read_recording(driver, (300, 420), (1200, 1500), (2400, 2520), (3000, 3100))
    change_reviewer(driver, "Bob")
    assert (driver.state.marks, driver.state.clear_spans) == ((), ())
    read_recording(driver, (310, 420), (1239, 1500), (1800, 1900))

    def settle_disputes(dialog):
        texts = [dialog.table.item(row, 4).text() for row in range(dialog.table.rowCount())]
        assert len(texts) == 4 and not re.search("Ann|Bob", " ".join(texts))
        for keys, button in (
            (("1", 1210, "I"), dialog.ischemic_button),
            ((), dialog.not_ischemic_button),
            ((), dialog.ischemic_button),
        ):
            wait_until(button.isEnabled)
            assert np.isnan(dialog.view.data.analysis.trend.ischemia_probability).all()
            for key in keys:
                press_key(dialog, key) if isinstance(key, str) else dialog.view.move_cursor(key)
            button.click()
        dialog.reject()

    change_reviewer(driver, "Cy")
    open_dialog(driver, "adjudicate", settle_disputes)
    change_reviewer(driver, "Lead")

    def choose_settled(dialog):
        dialog.settled.setChecked(True)
        wait_until(lambda: not dialog.isVisible())

    def read_summary(dialog):
        dialog.reject()
        return dialog.conclusion.toPlainText()

    summary = open_dialog(driver, "report", choose_settled, read_summary)[1]
    assert "3 confirmed, 1 uncertain" in summary
    run_successfully("export", "--out", tmp_path / "out")

    with (tmp_path / "out" / "settled.csv").open(encoding="utf-8") as file:
        spans_s = [(float(row["onset_s"]), float(row["offset_s"])) for row in csv.DictReader(file)]
    # Marks snap to the nearest beat. The episode at 3,000 s is still disputed.
    np.testing.assert_allclose(spans_s, [(305, 420), (1210, 1500), (2400, 2520)], atol=0.6)
    with (tmp_path / "out" / "episodes.csv").open(encoding="utf-8") as file:
        assert {row["blind"] for row in csv.DictReader(file)} == {"yes"}


def test_start_reviewer_prompt_cancelled_closes_window_unopened(launch, holter_path):
    driver = launch(holter_path, reviewer=None)
    driver.handle_dialogs(make_typing_handler("<Esc>"))
    wait_until(lambda: not driver.window.isVisible())
    assert (driver.review_page, Store().recordings.list_all()) == (None, [])


def test_blind_mode_toggled_twice_makes_later_marks_not_blind(launch, holter_path, stubbed_analysis):
    driver = launch(holter_path, reviewer="Ann", blind=True).wait_for_analysis()
    read_recording(driver, (300, 420))
    driver.press("Ctrl+B", "Ctrl+B")
    read_recording(driver, (1200, 1500))
    assert [decision.blind for decision in Store().decisions.list_history(1)] == [True, True, False, False]


def test_crossing_keys_move_cursor_to_beats_and_reference_is_undone(review_driver):
    state, view = review_driver.state, review_driver.review_page.beat_levels
    state.go_to(1000)
    times_s = []
    for key in ("5", "7", "7", "4"):
        review_driver.press(key)
        times_s.append(state.cursor_s)
    assert 1180 < times_s[0] == times_s[3] < times_s[1] < 1300 and 1400 < times_s[2] < 1520
    wait_until(lambda: view.levels is not None and times_s[0] in view.levels.time_s)
    review_driver.press("Ctrl+R")
    assert state.settings.reference_time_s == times_s[0]
    review_driver.wait_for_analysis().press("Ctrl+Z")
    assert state.settings == Settings()


def list_texts(root):
    """Every text, tooltip and table cell below `root`, hidden ones included."""
    texts = []
    for widget in (root, *root.findChildren(QWidget), *root.findChildren(QAction)):
        texts += [
            widget.property(name) for name in ("text", "toolTip", "plainText", "windowTitle", "enabled")
        ]
        if isinstance(widget, QAbstractItemView) and (model := widget.model()):
            indices = (model.index(row, column) for row in range(model.rowCount()) for column in range(30))
            roles = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
            texts += [index.data(role) for index in indices if index.isValid() for role in roles]
    return sorted(TIMESTAMP.sub("", str(text)) for text in texts if text)


def capture_screens(driver):
    """The texts and the pixels of each page and dialog that the reviewer can reach."""
    window, page, screens = driver.window, driver.review_page, {}

    def capture(name, widget, *, has_timestamps=False):
        wait_until(lambda: not any(job.is_busy for job in window.findChildren(LatestJob)))
        page.detail.beat.refresh()
        QApplication.processEvents()
        screens[name] = list_texts(widget), None if has_timestamps else widget.grab().toImage()

    def capture_dialog(dialog):
        title = dialog.windowTitle()
        capture(title, dialog, has_timestamps=title.startswith("History"))
        for tabs in dialog.findChildren(QTabWidget):
            for index in range(1, tabs.count()):
                tabs.setCurrentIndex(index)
                capture(f"{title} {index}", dialog)
        dialog.reject()

    wait_until(lambda: page.trend_view.plot and page.overview.plot and page.risk)
    capture("opened", window)
    read_recording(driver, (1190, 1480))
    driver.state.select_mark(driver.state.marks[0])
    driver.press("4", "Space")
    capture("marked", window)
    for command in ("history", "holter", "studies"):
        open_dialog(driver, command, capture_dialog)
    assert not any(window.commands[name].isEnabled() for name in MODEL_COMMANDS)
    driver.press("Ctrl+L")
    wait_for_jobs()
    capture("worklist", window)
    return screens


def test_blind_reader_screens_do_not_depend_on_model_or_other_reader(
    launch, holter_path, stubbed_analysis, tmp_path, monkeypatch
):
    """Two stores differ in every output of the model and in all that the other reader did."""
    altered = replace(
        stubbed_analysis,
        trend=Trend(
            **{name: np.roll(values, 7, axis=0) for name, values in vars(stubbed_analysis.trend).items()}
        ),
        episodes=stubbed_analysis.episodes[2:],
        findings=(*stubbed_analysis.findings, Finding(FindingSubtype.PACING)),
        pattern_probability=0.99,
    )
    altered = replace(
        altered, trend=replace(altered.trend, st_deviation_uv=altered.trend.st_deviation_uv * 3)
    )
    captures = []
    for name, analysis in (("first", stubbed_analysis), ("second", altered)):
        monkeypatch.setenv("ISOLINE_WORKSPACE", str(tmp_path / name))
        monkeypatch.setattr(cache, "analyze_cached", lambda *_, analysis=analysis, **__: analysis)
        store = Store()
        stored = store.recordings.register(open_recording(holter_path))
        store.studies.create("Trial", ["Ann", "Bob"], ["Cy"], [stored])
        store.analyses.record(stored.id, analysis)
        update_summary(store, stored.id, analysis)
        if analysis is altered:
            store.recordings.save_settings(stored.id, Settings(reference_time_s=100.0))
            other = ReviewSession(store, stored, "Ann")
            other.comment(other.add(1100, 1400).key, "deep")
            other.mark_clear(0, 3600)
            other.change_settings(Settings(reference_time_s=1300.0))
        driver = launch(holter_path, reviewer="Bob").wait_for_analysis()
        captures.append(capture_screens(driver))
        driver.close()
    first, second = captures
    assert len(first) >= 8
    for name, (texts, image) in first.items():
        assert texts == second[name][0], name
        assert image == second[name][1], name


@pytest.mark.parametrize(
    "arguments",
    [
        "analyze {recording} --out {out}",
        "explain {recording} --at 350 --out {out}.json",
        "report {recording} --out {out}.pdf",
        "export --out {out}",
        "score --out {out}",
        "agreement --out {out}.csv",
        "audit",
    ],
)
def test_command_that_shows_results_is_refused_to_study_reader(holter_path, tmp_path, arguments):
    run_successfully("study", "create", "Trial", holter_path, "--reader", "Ann", "--reader", "Bob")
    store = Store()
    ReviewSession(store, store.recordings.get(1), "Ann").add(300, 420)
    run_successfully("reviewer", "Bob")
    out = tmp_path / "out"
    result = run_command(*(part.format(recording=holter_path, out=out) for part in arguments.split()))
    assert result.exit_code == 1 and "The study Trial hides" in result.output
    assert not [path for path in tmp_path.rglob("out*") if path.is_file() or any(path.iterdir())]
