import isoline
from isoline.review.store.store import Store
from isoline_app.window.state import shared_store_monitor
from tests.support.commands import FIRST_PATIENT, write_holter
from tests.support.reviews import open_session
from tests.support.windows import get_visible_text, wait_until


def get_cells(worklist):
    model = worklist.model()
    return [model.index(0, column).data() for column in range(model.columnCount())]


def test_worklist_erase_shows_plan_then_removes_open_recording(backend, launch, tmp_path):
    def confirm_erasure(dialog):
        assert "First Example" in dialog.description.toPlainText() and not dialog.erase_button.isEnabled()
        dialog.confirmation.click()
        dialog.erase_button.click()
        wait_until(lambda: not dialog.is_busy)
        assert get_visible_text(dialog) == "Erased."
        dialog.reject()

    driver = (
        launch(write_holter(tmp_path / "a.edf", patient=FIRST_PATIENT)).set_reviewer().wait_for_analysis()
    )
    window = driver.window
    wait_until(lambda: window.app_state.worklist)
    driver.handle_dialogs(confirm_erasure)
    window.home_page.worklist.erase_patient(window.app_state.worklist[0])
    wait_until(lambda: not window.app_state.worklist)
    assert driver.state is None and window.preferences.list_recent_paths() == []
    assert [event.reviewer for event in window.app_state.store.audit.list_events(action="erase")] == [
        "Reader A"
    ]


def test_worklist_on_shared_store_shows_who_has_recording_open(
    shared_store_url, launch, tmp_path, monkeypatch
):
    monkeypatch.setenv("ISOLINE_STORE", shared_store_url)
    monkeypatch.setattr(shared_store_monitor, "POLL_INTERVAL_MS", 100)
    monkeypatch.setattr(shared_store_monitor, "REFRESH_INTERVAL_S", 0.5)
    worklist = launch().set_reviewer("Reader B").window.home_page.worklist
    other = launch(write_holter(tmp_path / "a.edf")).set_reviewer("Reader A").wait_for_analysis()
    other.state.session.add(10, 40)
    wait_until(lambda: any(str(cell).startswith("Reader A (open now, ") for cell in get_cells(worklist)))
    other.close()
    wait_until(lambda: not any("open now" in str(cell) for cell in get_cells(worklist)))


def test_worklist_saves_signed_report_in_selected_format(launch, tmp_path):
    from isoline_app.window.dialogs.signed_report import save_signed_report

    def choose_hl7(dialog):
        dialog.setDirectory(str(tmp_path))
        dialog.selectNameFilter("HL7 (*.hl7)")
        dialog.accept()

    session = open_session(Store(), recording=isoline.open_recording(write_holter(tmp_path / "a.edf")))
    session.store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"signed")
    driver = launch().set_reviewer()
    results = driver.handle_dialogs(choose_hl7)
    save_signed_report(driver.window.app_state, session.recording, driver.window)
    wait_until(lambda: results)
    assert [path.read_bytes()[:4] for path in tmp_path.glob("a-report-*.hl7")] == [b"MSH|"]


def test_decision_connection_lost_during_commit_reports_unknown_outcome(
    shared_store_url, launch, monkeypatch
):
    monkeypatch.setenv("ISOLINE_STORE", shared_store_url)
    app_state = launch().set_reviewer().window.app_state
    session, messages = open_session(app_state.store), []
    with app_state.store.database.begin_write() as connection:
        connection.exec_driver_sql(
            "CREATE FUNCTION disconnect() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END';"
            " CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON decisions INITIALLY DEFERRED"
            " FOR EACH ROW WHEN (NEW.onset_s = 10) EXECUTE FUNCTION disconnect()"
        )
    app_state.error_reported.disconnect()
    app_state.error_reported.connect(lambda *texts: messages.append(" ".join(texts)))
    assert not app_state.try_write(lambda: session.add(10, 40)) and not session.episodes
    assert "not known whether" in messages[0] and "not made" not in messages[0]
    assert app_state.try_write(lambda: session.add(100, 200))
