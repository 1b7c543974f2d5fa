"""Merging, erasure, restoring and the audit trail, for a store with a study."""

import pytest
from sqlalchemy import func, select

import isoline
from isoline.review.store import schema
from isoline.review.store.maintenance.merge import merge_stores
from isoline.review.store.store import Store
from isoline.review.store.studies.exposures import Subject
from tests.support.commands import FIRST_PATIENT, run_successfully, write_holter
from tests.support.reviews import open_session

STUDY_TABLES = [
    schema.studies,
    schema.study_members,
    schema.study_closures,
    schema.export_keys,
    schema.study_assignments,
    schema.exposures,
]


@pytest.fixture
def recording(tmp_path):
    return isoline.open_recording(write_holter(tmp_path / "a.edf", 60, patient=FIRST_PATIENT))


def run_study(store, recording, tmp_path):
    study = store.studies.create("Trial", ["Ann", "Bob"], [], [store.recordings.register(recording)])
    for reader in ("Ann", "Bob"):
        open_session(store, reader, recording=recording).add(10, 40)
    store.studies.close(study)
    store.exposures.record("Ann", Subject.MODEL, [1])
    isoline.export_reviews(store, tmp_path / "export")


def count_rows(store):
    return [
        store.database.fetch_rows(select(func.count()).select_from(table))[0][0] for table in STUDY_TABLES
    ]


def test_study_tables_are_merged_audited_and_erased(qapp, backend, store, recording, tmp_path):
    run_study(source := Store(tmp_path / "other"), recording, tmp_path)
    store.recordings.register(recording)
    store.exposures.record("Ann", Subject.MODEL, [1])
    for _ in range(2):
        merge_stores(source.database, store.database)
    assert count_rows(store) == count_rows(source) and all(count_rows(store))
    query = select(schema.exposures.c.seen_at)
    assert sorted(store.database.fetch_rows(query)) == sorted(source.database.fetch_rows(query))

    run_successfully("agreement", "--out", tmp_path / "agreement.csv")
    events = store.audit.list_events()
    assert {"blind", "unblind", "merge"} <= {event.action for event in events}
    assert [event.action for event in events if event.detail == "agreement"] == ["export"]
    run_successfully("erase", "--patient", "4711", "--yes")
    assert count_rows(Store()) == [*count_rows(source)[:-2], 0, 0]


def test_restore_keeps_study_and_exposures_since_backup(store, recording, tmp_path):
    run_study(store, recording, tmp_path)
    run_successfully("backup", "--out", tmp_path / "backup")
    store.exposures.record("Bob", Subject.MODEL, [1])
    expected = count_rows(store)
    run_successfully("restore", tmp_path / "backup", "--yes")
    assert count_rows(Store()) == expected and 1 in Store().exposures.find_exposed_ids("Bob")
