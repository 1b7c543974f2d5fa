"""Opening recordings in the window, and the errors that it reports."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from threading import Event

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from isoline.analysis import cache
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.simulation import simulate, write_edf
from isoline.review.marks import Verdict
from isoline.review.store.files import get_store_path
from tests.support.windows import get_visible_text, make_typing_handler, wait_until


def write_simulated_files(directory, count):
    directory.mkdir(exist_ok=True)
    paths = [directory / f"{number}.edf" for number in range(count)]
    for seed, path in enumerate(paths):
        write_edf(simulate(40, seed=seed), path)
    return paths


def get_statuses(driver):
    return sorted(str(item.status) for item in driver.window.home_page.worklist.rows)


def test_home_page_without_recordings_shows_instructions(launch):
    driver = launch()
    assert "Drop files on this window" in get_visible_text(driver.window)
    assert not driver.window.commands["confirm"].isEnabled()


def test_review_page_during_analysis_shows_ecg_and_partial_results(
    launch, holter_path, stubbed_analysis, monkeypatch
):
    resume_event = Event()

    def analyze_slowly(recording, progress, partial, **_):
        progress(0.4)
        partial(replace(stubbed_analysis, episodes=stubbed_analysis.episodes[:1]))
        while not resume_event.wait(0.005):
            progress(0.4)
        return stubbed_analysis

    monkeypatch.setattr(cache, "analyze_cached", analyze_slowly)
    driver = launch(holter_path).set_reviewer()
    wait_until(lambda: driver.state and driver.state.marks and driver.review_page.strip.traces_mv)
    assert "Analysing: 40%" in get_visible_text(driver.window)
    assert not driver.window.commands["report"].isEnabled()
    driver.press("C")

    driver.window.status_bar.cancel_button.click()
    assert "cancelled" in driver.review_page.header.error_label.text()
    resume_event.set()
    driver.press("F5")
    wait_until(lambda: driver.state.is_analysed)
    assert [mark.verdict for mark in driver.state.marks] == [Verdict.CONFIRMED] + [Verdict.UNDECIDED] * 2
    assert not driver.review_page.header.error_label.isVisible()


def test_drop_directory_queues_recordings_and_worklist_opens_by_keyboard(launch, tmp_path):
    paths = write_simulated_files(tmp_path / "clinic", 3)
    driver, mime_data = launch(), QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(tmp_path / "clinic")])
    no_modifier = Qt.KeyboardModifier.NoModifier
    driver.window.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, Qt.MouseButton.LeftButton, no_modifier)
    )
    wait_until(lambda: get_statuses(driver) == ["To review"] * 3)
    assert driver.state.recording.path == paths[0]

    driver.press("Ctrl+L")
    worklist = driver.window.home_page.worklist
    other_row = next(row for row, item in enumerate(worklist.rows) if item.recording.path != paths[0])
    expected = worklist.rows[other_row].recording.path
    driver.press("Ctrl+Home", *["Down"] * other_row, "Return")
    wait_until(lambda: driver.state.recording.path == expected)
    assert driver.window.preferences.list_recent_paths() == [expected, paths[0]]


def test_open_all_invalid_file_is_reported_and_others_are_queued(launch, tmp_path):
    invalid_path = tmp_path / "letter.edf"
    invalid_path.write_bytes(b"\x01\x02" * 400)
    driver = launch(invalid_path, *write_simulated_files(tmp_path, 1))
    wait_until(lambda: get_statuses(driver) == ["To review"])
    (text,) = driver.window.error_dialogs
    assert invalid_path.name in text


def test_open_missing_read_options_prompts_once(launch, tmp_path):
    path = tmp_path / "patch.csv"
    path.write_text("\n".join(["ecg", *(f"{1000 * mv:.0f}" for mv in simulate(30).recording.read(0))]))

    def handle_dialog(dialog):
        make_typing_handler("<Return>")(dialog)
        assert dialog.error_label.isVisible(), "nothing may be assumed"
        make_typing_handler(*(["250"] if dialog.rate.isVisible() else ["<Down>"]), "<Return>")(dialog)

    driver = launch()
    handled = driver.handle_dialogs(handle_dialog, handle_dialog)
    driver.window.opener.open(path)
    recording = driver.wait_for_analysis().state.recording
    assert (len(handled), recording.duration_s, recording.start) == (2, 30, None)
    assert 0.5 < recording.read(0).max() < 3

    driver.handle_dialogs(lambda dialog: (dialog.start.setText("13.02.2025 08:30"), dialog.accept()))
    driver.window.commands["read_options"].trigger()
    wait_until(lambda: driver.state.recording.start is not None)
    driver.close()
    assert "13 Feb 2025 08:30" in launch(path).wait_for_analysis().review_page.header.details.text()


def test_strip_truncated_file_reports_error_and_keeps_review(launch, tmp_path):
    (path,) = write_simulated_files(tmp_path / "card", 1)
    driver = launch(path).set_reviewer().wait_for_analysis()
    driver.press("Shift+K")
    shutil.copy(path, tmp_path / "copy.edf")
    os.truncate(path, 1000)
    driver.press("End")
    wait_until(driver.review_page.header.error_label.isVisible)
    assert path.name in driver.review_page.header.error_label.text()
    assert driver.review_page.strip.traces_mv == {}

    driver.window.opener.open(tmp_path / "copy.edf")
    wait_until(lambda: driver.state.recording.path.name == "copy.edf")
    assert driver.wait_for_analysis().state.clear_spans == ((0, 40),)


def test_open_with_damaged_store_shows_recording_and_leaves_store_unchanged(
    launch, holter_path, stubbed_analysis
):
    get_store_path().write_bytes(b"not a database" * 100)
    driver = launch(holter_path)
    dialog_titles = driver.handle_dialogs(lambda dialog: (dialog.windowTitle(), dialog.reject())[0])
    wait_until(lambda: dialog_titles and driver.state.is_analysed)
    assert dialog_titles == ["Backups"]
    assert len(driver.state.marks) == 3
    assert "nothing can be saved" in driver.review_page.header.error_label.text()
    assert not driver.window.commands["confirm"].isEnabled()
    assert get_store_path().read_bytes() == b"not a database" * 100


def test_shortcut_after_switching_recording_does_not_reach_closed_session(launch, tmp_path):
    first, path = write_simulated_files(tmp_path, 2)
    review_driver = launch(first).set_reviewer().wait_for_analysis()
    closed_session = review_driver.state.session
    review_driver.window.opener.open(path)
    wait_until(lambda: review_driver.state.recording.path == path and review_driver.state.is_analysed)
    review_driver.press("Shift+K")
    assert (review_driver.state.clear_spans, closed_session.clear_spans) == (((0, 40),), ())


def test_application_import_loads_no_slow_library():
    slow_modules = {"scipy", "sqlalchemy", "wfdb", "torch"} | (
        set() if sys.platform == "win32" else {"onnxruntime"}
    )
    script = "import sys, isoline_app.window.application; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not slow_modules & set(loaded.split())


def test_read_options_changed_rate_gets_separate_review(launch, tmp_path):
    path = tmp_path / "patch.csv"
    path.write_text("\n".join(["ecg (mV)", *(f"{mv:.3f}" for mv in simulate(30).recording.read(0))]))
    driver = launch().set_reviewer()
    driver.window.opener.open(path, ReadOptions(rate_hz=250))
    driver.wait_for_analysis().state.session.add(5, 12)

    def get_spans_at_rate(rate_hz):
        def handle_dialog(dialog):
            assert "a review of its own" in get_visible_text(dialog)
            dialog.rate.setText(str(rate_hz))
            make_typing_handler("<Return>")(dialog)

        driver.handle_dialogs(handle_dialog)
        driver.window.commands["read_options"].trigger()
        wait_until(lambda: driver.state.recording.leads[0].fs_hz == rate_hz)
        return [mark.span for mark in driver.wait_for_analysis().state.marks]

    assert get_spans_at_rate(200) == []
    assert get_spans_at_rate(250) == [(5, 12)]
