import csv

import pytest

import isoline
from isoline.errors import IsolineError
from isoline.review.store import reviewers
from isoline.workspace import get_account_name
from tests.support.commands import FIRST_PATIENT, run_successfully, write_holter, write_labels
from tests.support.reviews import open_session

pytestmark = pytest.mark.usefixtures("backend")


def read_trail(path, *options):
    run_successfully("audit", "--out", path, *options)
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_audit_command_after_each_action_lists_it_without_patient_data(store, tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "someone else")
    path = write_holter(tmp_path / "First Example.edf", patient=FIRST_PATIENT)
    run_successfully("import", path, write_labels(tmp_path / "labels.csv"), "--reviewer", "=Reader B")
    store.reviewers.set_current("Reader A")
    session = open_session(store, recording=isoline.open_recording(path))
    session.set_blind(True)
    session.comment(session.add(10, 40).key, "First Example felt pain")
    session.set_blind(False)
    store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"signed")
    isoline.export_reviews(store, tmp_path / "export", identified=True)

    rows, pseudonym = read_trail(tmp_path / "audit.csv"), session.recording.pseudonym
    assert [(row["action"], row["reviewer"], row["recording"]) for row in rows] == [
        ("open", "'=Reader B", pseudonym),
        ("import", "'=Reader B", pseudonym),
        *[("open", "Reader A", pseudonym)] * 2,
        ("blind", "Reader A", ""),
        *[("decide", "Reader A", pseudonym)] * 2,
        ("unblind", "Reader A", ""),
        ("sign", "Reader A", pseudonym),
        ("export", "Reader A", pseudonym),
    ]
    assert {row["account"] for row in rows} == {store.reports.list_versions(1)[0].account} != {"someone else"}
    assert "Example" not in (tmp_path / "audit.csv").read_text()
    for options, count in (
        (["--action", "DECIDE", "--reviewer", "reader a", "--recording", path], 2),
        (["--patient", "4711", "--since", "2020-01-01"], 8),
        (["--before", "2020-01-01"], 0),
        (["--account", "someone else"], 0),
    ):
        assert len(read_trail(tmp_path / "audit.csv", *options)) == count


def test_reading_file_is_audited_only_if_store_has_it(store, tmp_path):
    known, unknown = (write_holter(tmp_path / f"{seed}.edf", 20, seed) for seed in range(2))
    pseudonym = store.recordings.register(isoline.open_recording(known)).pseudonym
    for path in (known, unknown):
        isoline.open_recording(path)
        isoline.analyze(path)
        run_successfully("info", path)
        run_successfully("analyze", path, "--out", tmp_path / "out")
    assert [(event.action, event.recording) for event in store.audit.list_events()] == [
        ("open", pseudonym)
    ] * 5


def test_reading_file_without_store_creates_none(workspace, tmp_path):
    isoline.analyze(isoline.open_recording(write_holter(tmp_path / "a.edf", 20)))
    assert not (workspace / "store.sqlite").exists()


@pytest.mark.parametrize("statement", ["UPDATE audit_events SET account = ''", "DELETE FROM audit_events"])
def test_audit_events_update_or_delete_raises(store, statement):
    open_session(store)
    with pytest.raises(IsolineError, match="append-only"), store.database.begin_write() as connection:
        connection.exec_driver_sql(statement)


def test_bound_reviewer_from_other_account_cannot_decide_or_sign(store, monkeypatch):
    def sign(name):
        store.reports.sign(1, name, version=1, content={}, pdf=b"signed")

    session = open_session(store)
    run_successfully("accounts", "bind", "Reader A", get_account_name().upper())
    with monkeypatch.context() as patch:
        patch.setattr(reviewers, "get_account_name", lambda: "visitor")
        for action in (lambda: session.add(10, 40), lambda: sign("reader a"), lambda: sign("Reader A.")):
            with pytest.raises(IsolineError, match="bound to an"):
                action()
    sign("Reader A")
    assert "Reader A: " in run_successfully("accounts").output
    run_successfully("accounts", "unbind", "Reader A")
    assert len(store.audit.list_events(action="account")) == 2
