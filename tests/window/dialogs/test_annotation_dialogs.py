import csv
from dataclasses import replace
from datetime import datetime

import pytest

from isoline.analysis.model.manifest import RetrainingResult, read_manifest, write_manifest
from isoline.analysis.model.registry import create_model_directory, get_active_model_directory
from isoline.recordings.loader import open_recording
from isoline.review.exchange.label_import import import_labels
from isoline.review.labels import compute_settled_labels
from isoline.review.store.store import Store
from isoline_app.window.dialogs.backups import BackupsDialog
from isoline_app.window.dialogs.export import ExportDialog
from isoline_app.window.dialogs.history import HistoryDialog
from isoline_app.window.dialogs.label_import import ImportDialog
from isoline_app.window.dialogs.models import ModelsDialog
from isoline_app.window.study.adjudication import AdjudicationDialog
from isoline_app.window.study.agreement import AgreementDialog
from isoline_resources import BUNDLED_MODEL
from tests.support.reviews import open_session


@pytest.fixture
def recording(holter_path):
    return open_recording(holter_path)


@pytest.fixture
def session(recording, label_path):
    """The second of two readers, who has rejected the first of four episodes."""
    store = Store()
    for reviewer in ("Reader A", "Reader B"):
        import_labels(store, recording, label_path, reviewer, complete=True)
    session = open_session(store, "Reader B", recording=recording)
    session.reject(session.episodes[0].key, "posture")
    session.comment(session.episodes[0].key, "<b>turned</b>")
    return session


@pytest.fixture
def wait_for_dialog(qtbot):
    def wait(dialog):
        if not dialog.isVisible():
            qtbot.addWidget(dialog)
            dialog.show()
        qtbot.waitUntil(lambda: not getattr(dialog, "is_busy", False), timeout=30_000)
        return dialog

    return wait


def get_cell_texts(table):
    return [
        [table.item(row, column).text() for column in range(table.columnCount())]
        for row in range(table.rowCount())
    ]


def test_history_dialog_lists_decisions_newest_first(wait_for_dialog, session):
    rows = get_cell_texts(wait_for_dialog(HistoryDialog(session, session.episodes[0].key, None)).table)
    assert [row[1:4] for row in rows] == [
        ["Reader B", "Comment", "Rejected: posture"],
        ["Reader B", "Reject", "Rejected: posture"],
        ["Reader B", "Import", "Confirmed: ischemic"],
        ["Reader A", "Import", "Confirmed: ischemic"],
    ]
    assert rows[0][-1] == "<b>turned</b>"


def test_agreement_dialog_two_reviewers_shows_one_pair(wait_for_dialog, session):
    (row,) = get_cell_texts(wait_for_dialog(AgreementDialog(session.store, session.recording)).table)
    assert row[:6] == ["Reader A", "Reader B", "1", "1 h", "3 of 4 (75%)", "3 of 3 (100%)"]


@pytest.mark.parametrize("reviewer", ["Reader A", "Reader C"])
def test_adjudication_dialog_accepts_only_third_reviewer(
    qtbot, wait_for_dialog, session, stubbed_analysis, reviewer
):
    dialog = wait_for_dialog(AdjudicationDialog(session.store, reviewer))
    qtbot.waitUntil(lambda: dialog.view.data is not None, timeout=30_000)
    dialog.ischemic_button.click()
    settled = len(compute_settled_labels(session.store, session.recording).episodes)
    assert (dialog.table.rowCount(), settled) == ((0, 4) if reviewer == "Reader C" else (1, 3))


def test_export_dialog_output_imports_for_one_reviewer(wait_for_dialog, session, recording, tmp_path):
    export = wait_for_dialog(ExportDialog(session.store, session.recording))
    assert not export.export_button.isEnabled()
    export.directory.setText(str(tmp_path / "out"))
    export.format.setCurrentIndex(2)
    export.decisions["rejected"].setChecked(False)
    export.export_button.click()
    assert "Episodes: 7" in wait_for_dialog(export).message.text()
    assert len(list((tmp_path / "out").glob("*.edf"))) == 1
    with (tmp_path / "out" / "episodes.csv").open(encoding="utf-8") as file:
        assert "comment" not in next(csv.reader(file))

    dialog = wait_for_dialog(ImportDialog(session.store, recording, "Reader C"))
    dialog.file.setText(str(tmp_path / "out" / "episodes.csv"))
    dialog.import_button.click()
    assert "several reviewers" in wait_for_dialog(dialog).message.text()
    dialog.from_reviewer.setCurrentText("reviewer2")
    dialog.import_button.click()
    assert "Episodes imported: 3" in wait_for_dialog(dialog).message.text()
    assert len(open_session(session.store, "Reader C", recording=recording).episodes) == 3


def test_backups_dialog_damaged_store_is_restored_after_confirmation(wait_for_dialog, session, recording):
    session.store.close()
    session.store.path.write_bytes(b"damaged")
    dialog = wait_for_dialog(BackupsDialog("The store is damaged."))
    dialog.restore_button.click()
    assert session.store.path.read_bytes() == b"damaged"
    dialog.restore_button.click()
    assert wait_for_dialog(dialog).is_restored
    assert open_session(Store(), "Reader B", recording=recording).episodes[0].verdict == "rejected"


def add_candidate(name, recommended):
    result = RetrainingResult(
        created=datetime(2026, 3, 1, 8, 30),
        base_model_name="compact",
        recommended=recommended,
        verdict="Worse on patients kept out.",
        comparison=(("Episode F1", 0.7, 0.5), ("Window AUROC", 0.9, None)),
    )
    with create_model_directory(name) as directory:
        write_manifest(directory, replace(read_manifest(BUNDLED_MODEL), name=name, retraining=result))


def test_models_dialog_unrecommended_model_needs_confirmation_and_rolls_back(wait_for_dialog):
    bundled = get_active_model_directory()
    add_candidate("site-1", recommended=False)
    dialog = wait_for_dialog(ModelsDialog())
    dialog.table.setCurrentCell(1, 0)
    assert get_cell_texts(dialog.table)[1][-1] == "Not recommended"
    assert get_cell_texts(dialog.comparison)[0] == ["Episode F1", "0.700", "0.500", "−0.200"]
    dialog.activate_button.click()
    assert (wait_for_dialog(dialog).has_model_changed, get_active_model_directory()) == (False, bundled)
    dialog.activate_button.click()
    assert (wait_for_dialog(dialog).has_model_changed, get_active_model_directory().name) == (True, "site-1")
    dialog.roll_back_button.click()
    assert (wait_for_dialog(dialog).has_model_changed, get_active_model_directory()) == (False, bundled)


def test_models_dialog_during_retraining_stays_open_until_stopped(qtbot, wait_for_dialog):
    dialog = wait_for_dialog(ModelsDialog())
    dialog.retrain_button.click()
    dialog.close_button.click()
    assert dialog.is_retraining
    assert dialog.isVisible()
    dialog.retrain_button.click()
    qtbot.waitUntil(lambda: not dialog.is_retraining, timeout=30_000)
    assert "stopped" in wait_for_dialog(dialog).log.toPlainText()


def test_models_dialog_retraining_with_insufficient_data_shows_command_output(
    qtbot, wait_for_dialog, session
):
    dialog = wait_for_dialog(ModelsDialog())
    dialog.retrain_button.click()
    qtbot.waitUntil(lambda: not dialog.is_retraining, timeout=300_000)
    assert "too little" in wait_for_dialog(dialog).log.toPlainText().lower()
    assert dialog.table.rowCount() == 1
