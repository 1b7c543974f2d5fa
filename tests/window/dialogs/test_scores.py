import shiboken6

import isoline
from isoline.review.scoring import cases
from isoline_app.window.dialogs.scores import ScoresDialog
from tests.support.commands import write_labels
from tests.support.windows import EPISODE_SPANS_S, get_visible_text, wait_until


def test_scores_dialog_opens_errors_and_closes_in_blind_mode(
    review_driver, stubbed_analysis, tmp_path, monkeypatch
):
    monkeypatch.setattr(cases, "analyze_cached", lambda recording, **_: stubbed_analysis)
    window = review_driver.window
    store, labels = (
        window.app_state.store,
        write_labels(tmp_path / "labels.csv", *EPISODE_SPANS_S[:2], (3000, 3100)),
    )
    isoline.import_labels(store, review_driver.state.recording, labels, "Reader B", complete=True)
    window.commands["scores"].trigger()
    dialog = window.findChild(ScoresDialog)
    wait_until(dialog.score_button.isEnabled)
    dialog.score_button.click()
    wait_until(dialog.score_button.isEnabled)
    assert "found: 2 of 3" in get_visible_text(dialog)
    assert [dialog.table.item(row, 5).text() for row in range(2)] == ["False detection", "Missed"]

    isoline.score_model(store, out=tmp_path / "scores")
    dialog.load_list(tmp_path / "scores" / "errors.csv")
    wait_until(lambda: dialog.table.rowCount() == 2)
    dialog.table.setCurrentCell(1, 0)
    dialog.open_button.click()
    wait_until(lambda: review_driver.state and 3000 <= review_driver.state.cursor_s <= 3100)
    assert dialog.isVisible()

    review_driver.wait_for_analysis().set_reviewer("Reader C", blind=True)
    assert not (shiboken6.isValid(dialog) and dialog.isVisible())
    assert not window.commands["scores"].isEnabled()
