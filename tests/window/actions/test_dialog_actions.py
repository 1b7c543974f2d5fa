"""The annotation dialogs, reached from the real window's menus."""

from PySide6.QtWidgets import QLabel

from isoline.review.exchange.label_import import import_labels
from isoline.review.marks import Verdict
from isoline_app.window.panels.risk import RiskPanel
from isoline_app.window.state.jobs import wait_for_jobs
from tests.support.windows import wait_until


def run_dialog_command(driver, command, interact=lambda dialog: None):
    """Opens the dialog, passes it to `interact`, closes it, and returns its title."""

    def handle_dialog(dialog):
        title = dialog.windowTitle()
        interact(dialog)
        wait_until(lambda: not getattr(dialog, "is_busy", False))
        dialog.reject()
        return title

    titles = driver.handle_dialogs(handle_dialog)
    driver.window.commands[command].trigger()
    wait_until(lambda: titles)
    return titles[0]


def get_verdicts(driver):
    return [mark.verdict for mark in driver.state.marks]


def test_menu_command_triggered_opens_matching_dialog(review_driver):
    assert [
        run_dialog_command(review_driver, command) for command in ("history", "agreement", "export", "models")
    ] == [
        "History of this episode",
        "Agreement",
        "Export episodes",
        "Models and retraining",
    ]


def test_import_dialog_labels_appear_and_single_undo_removes_them(review_driver, label_path):
    def import_file(dialog):
        dialog.file.setText(str(label_path))
        dialog.import_button.click()

    run_dialog_command(review_driver, "import_labels", import_file)
    assert get_verdicts(review_driver).count(Verdict.CONFIRMED) == 4
    review_driver.press("Ctrl+Z")
    assert set(get_verdicts(review_driver)) == {Verdict.UNDECIDED}


def test_adjudication_dialog_open_button_moves_cursor_to_dispute(review_driver, tmp_path):
    (tmp_path / "none.csv").write_text("onset_s,offset_s,kind\n")
    (tmp_path / "one.csv").write_text("onset_s,offset_s,kind\n3200,3300,ischemic\n")
    for name, labels in (("Reader B", "one.csv"), ("Reader C", "none.csv")):
        import_labels(
            review_driver.state.store, review_driver.state.recording, tmp_path / labels, name, complete=True
        )
    run_dialog_command(review_driver, "adjudicate", lambda dialog: dialog.open_button.click())
    wait_until(lambda: review_driver.state and abs(review_driver.state.cursor_s - 3250) < 1, timeout_s=20)


def test_backups_dialog_restored_store_accepts_new_decisions(review_driver):
    def restore(dialog):
        for _ in range(2):
            dialog.restore_button.click()

    review_driver.press("C")
    wait_until(lambda: review_driver.window.findChild(RiskPanel))
    wait_for_jobs()
    damaged = review_driver.state.store
    damaged.close()
    damaged.path.write_bytes(b"damaged")
    risk = review_driver.window.findChild(RiskPanel)
    review_driver.state.analysis_changed.emit()
    assert any("damaged" in text.text() for text in risk.findChildren(QLabel))
    run_dialog_command(review_driver, "backups", restore)
    wait_until(
        lambda: (
            review_driver.state
            and review_driver.state.session
            and review_driver.state.session.store is not damaged
        ),
        timeout_s=20,
    )
    review_driver.wait_for_analysis().press("U")
    assert get_verdicts(review_driver)[:2] == [Verdict.CONFIRMED, Verdict.UNCERTAIN]
