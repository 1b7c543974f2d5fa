from dataclasses import replace

import pytest
from sqlalchemy import Integer

from isoline.errors import IsolineError
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import PatientHeader
from isoline.recordings.saved_read_options import load_read_options
from isoline.review.marks import Action, Change
from isoline.review.store import schema
from isoline.review.store.entries import Topic
from isoline.review.store.maintenance.erasure import erase_patient, plan_erasure
from isoline.review.store.maintenance.merge import merge_stores
from isoline.review.store.store import Store
from tests.support.commands import run_command, run_successfully
from tests.support.reviews import create_blank_recording, open_session, summarize_marks

pytestmark = pytest.mark.usefixtures("backend")

PATIENT = PatientHeader("77", "Case One")


@pytest.fixture
def source(tmp_path):
    """With a blind decision, an adjudication, an undone step, an entry and a signed report."""
    source = Store(tmp_path / "other")
    session = open_session(source, "Reader B", recording=create_blank_recording("b", patient=PATIENT))
    session.set_blind(True)
    mark = session.add(100, 200)
    session.save(Action.CONFIRM, [Change(replace(mark, adjudicates=True))])
    session.add(300, 400)
    session.undo()
    source.recordings.set_order_number(1, "A-17", "Reader B")
    source.recordings.save_read_options("b", ReadOptions(unit="uV"))
    source.reports.sign(1, "Reader B", version=1, content={"conclusion": "b"}, pdf=b"signed b")
    return source


def describe_history(store, recording_id):
    return [repr(replace(decision, id=0)) for decision in store.decisions.list_history(recording_id)]


def test_merge_into_store_with_other_reviews_copies_everything_once(store, source):
    session = open_session(store)
    for onset_s in range(0, 600, 100):
        session.add(onset_s, onset_s + 50)
    store.entries.save(1, Topic.OUTCOME, {"died": False}, "Reader A")
    assert (
        "recordings: 1, history entries: 4, signed reports: 1"
        in run_successfully("merge", source.path.parent).output
    )
    assert merge_stores(source.database, store.database).added_counts.total() == 0

    copied, original = store.recordings.get(2), source.recordings.get(1)
    assert replace(copied, id=1, patient=replace(copied.patient, id=1)) == original
    assert describe_history(store, 2) == describe_history(source, 1)
    assert store.reports.list_versions(2) == source.reports.list_versions(1)
    assert store.reports.read_pdf(store.reports.list_versions(2)[0]) == b"signed b"
    assert store.reviewers.is_blind("Reader B") and load_read_options("b").unit == "uV"
    assert set(source.audit.list_events()) < set(store.audit.list_events())

    open_session(store, "Reader B", recording=create_blank_recording("b", patient=PATIENT)).redo()
    assert store.reports.list_versions(2)[0].outdated


def test_merge_recording_signed_in_both_stores_keeps_both_reviews_and_reports(store, source):
    recording = create_blank_recording("b")
    open_session(store, "Reader A", recording=recording).add(500, 600)
    store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"signed a")
    assert "signed in both stores" in str(merge_stores(source.database, store.database))
    assert merge_stores(source.database, store.database).added_counts.total() == 0
    assert [(stored.patient.name, stored.order_number) for stored in store.recordings.list_all()] == [
        ("Case One", "A-17")
    ]
    assert summarize_marks(open_session(store, "Reader A", recording=recording)) == [(500, 600, "confirmed")]
    assert summarize_marks(open_session(store, "Reader B", recording=recording)) == [(100, 200, "confirmed")]
    versions = store.reports.list_versions(1)
    assert list(map(store.reports.read_pdf, versions)) == [b"signed a", b"signed b"] and versions[-1].outdated


@pytest.mark.parametrize("is_source_newer", [False, True])
def test_merge_question_answered_in_both_stores_keeps_later_answer_current(store, source, is_source_newer):
    recording, stores = create_blank_recording("b", patient=PATIENT), [source, store]
    merge_stores(source.database, store.database)
    for answer, answering in zip(
        ("older", "newer"), stores[::-1] if is_source_newer else stores, strict=True
    ):
        session = open_session(answering, "Reader B", recording=recording)
        session.comment(session.episodes[0].key, answer)
        answering.entries.save(1, Topic.CONCLUSION, {"text": answer}, "Reader B")
    for reader, writer in (stores, stores[::-1]):
        assert "same question" in str(merge_stores(reader.database, writer.database))
        assert open_session(writer, "Reader B", recording=recording).episodes[0].comment == "newer"
        assert writer.entries.get(1, Topic.CONCLUSION) == {"text": "newer"}
        assert "older" in [decision.mark.comment for decision in writer.decisions.list_history(1)]
    for reader, writer in (stores, stores[::-1]):
        assert merge_stores(reader.database, writer.database).added_counts.total() == 0


def test_merge_same_signal_for_other_patient_raises_and_copies_nothing(store, source):
    store.recordings.register(create_blank_recording("b", patient=PatientHeader("78", "Case Two")))
    with pytest.raises(IsolineError, match=r"Case One.*Case Two"):
        merge_stores(source.database, store.database)
    assert store.reviewers.list_names() == [] and store.decisions.list_history(1) == []


def test_merge_after_erasure_leaves_patient_out(store, source):
    merge_stores(source.database, store.database)
    erase_patient(store.database, plan_erasure(store.database, "77"))
    assert "has been erased" in str(merge_stores(source.database, store.database))
    assert store.recordings.list_all() == []


def test_merge_out_of_store_into_empty_workspace_round_trips(store, source, tmp_path):
    merge_stores(source.database, store.database)
    merge_stores(store.database, (copy := Store(tmp_path / "copy")).database)
    assert describe_history(copy, 1) == describe_history(source, 1)
    assert copy.reports.read_pdf(copy.reports.list_versions(1)[0]) == b"signed b"
    assert merge_stores(copy.database, source.database).added_counts.total() == 0


def test_merge_command_directory_without_store_is_refused(tmp_path):
    assert "is not a workspace" in run_command("merge", tmp_path / "missing").output
    assert not (tmp_path / "missing").exists()


def test_schema_every_id_column_declares_its_table():
    columns = [column for table in schema.metadata.tables.values() for column in table.c]
    id_columns = [c for c in columns if c.name.endswith("_id") and isinstance(c.type, Integer)]
    assert [str(c) for c in id_columns if not c.foreign_keys and "cursor_of" not in c.info] == []
