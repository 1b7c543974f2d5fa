from datetime import datetime

from isoline.review.store.store import Store
from isoline_app.window.dialogs.label_import import ImportDialog
from tests.support.reviews import create_blank_recording, open_session
from tests.support.writers import write_lines


def test_import_dialog_ambiguous_times_asks_and_uses_answer(qtbot, tmp_path):
    store, recording = Store(), create_blank_recording(duration_s=86400.0, start=datetime(2024, 2, 1, 9))
    dialog = ImportDialog(store, recording, "Reader A")
    qtbot.addWidget(dialog)
    dialog.file.setText(str(write_lines(tmp_path / "labels.csv", "Start,End", "10:00:00,10:05:00")))
    dialog.import_button.click()
    qtbot.waitUntil(lambda: dialog.times.isVisibleTo(dialog) and not dialog.is_busy, timeout=30_000)
    dialog.times.setCurrentText("Clock times")
    dialog.import_button.click()
    qtbot.waitUntil(lambda: "Episodes imported: 1" in dialog.message.text(), timeout=30_000)
    assert open_session(store, recording=recording).episodes[0].span == (3600, 3900)
