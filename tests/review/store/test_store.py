import subprocess
import sys
from datetime import date

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from isoline.analysis.results import Settings
from isoline.errors import IsolineError
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import PatientHeader
from isoline.review.store import schema
from isoline.review.store.database import MIGRATIONS_DIRECTORY
from isoline.review.store.entries import Topic
from isoline.review.store.store import Store
from isoline.review.store.summaries.worklist import WorklistStatus
from isoline.signal.measurements import MeasurementPoints
from tests.support.reviews import create_blank_recording, open_session, summarize_marks

pytestmark = pytest.mark.usefixtures("backend")

BIRTH_DATE = date(1950, 3, 4)


def register_patients(store, *headers):
    return [
        store.recordings.register(create_blank_recording(str(index), patient=header)).patient.id
        for index, header in enumerate(headers)
    ]


def test_migrations_on_empty_store_build_declared_schema(store):
    assert ScriptDirectory(str(MIGRATIONS_DIRECTORY)).get_current_head() == schema.REVISION
    with store.database.begin_read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_store_at_current_revision_opens_without_alembic(store):
    script = "import sys; from isoline import Store; Store(); sys.exit('alembic' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("statement", ["UPDATE decisions SET verdict = 'rejected'", "DELETE FROM decisions"])
def test_decisions_update_or_delete_raises(store, statement):
    open_session(store).add(100, 200)
    with pytest.raises(IsolineError, match="append-only"), store.database.begin_write() as connection:
        connection.exec_driver_sql(statement)


def test_register_moved_file_keeps_review_and_settings(store):
    session = open_session(store)
    session.add(100, 200)
    settings = Settings(MeasurementPoints(j_point_s=0.05), reference_time_s=30.0)
    store.recordings.save_settings(session.recording.id, settings)
    store.recordings.remove_from_worklist(session.recording.id)
    assert store.recordings.list_worklist("Reader A") == []

    moved = open_session(Store(), recording=create_blank_recording(path="elsewhere/renamed.edf"))
    assert summarize_marks(moved) == [(100, 200, "confirmed")]
    assert (moved.recording.path.name, moved.recording.settings) == ("renamed.edf", settings)
    assert len(store.recordings.list_worklist("Reader A")) == 1


def test_register_same_file_at_other_rate_has_separate_review(store):
    open_session(store).add(100, 200)
    assert open_session(store, recording=create_blank_recording(duration_s=3600.0)).episodes == ()
    assert len(open_session(store).episodes) == 1


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (PatientHeader(), PatientHeader(), False),
        (PatientHeader("1"), PatientHeader("1"), False),
        (PatientHeader(name="Case One", sex="male"), PatientHeader(name="Case One", sex="male"), False),
        (PatientHeader("77", "Case One", BIRTH_DATE), PatientHeader("77", "Case Two", BIRTH_DATE), False),
        (PatientHeader("77", "Case One"), PatientHeader("77", "CASE  ONE", BIRTH_DATE), True),
        (PatientHeader(None, "Case One", BIRTH_DATE), PatientHeader("77", "Case One", BIRTH_DATE), True),
    ],
)
def test_register_headers_share_patient_only_on_two_matching_identifiers(store, first, second, is_same):
    first_id, second_id = register_patients(store, first, second)
    assert (first_id == second_id) == is_same


def test_confirm_patient_joins_by_number_and_leaves_other_recordings_unchanged(store):
    register_patients(store, None, None)
    first = store.patients.confirm(1, PatientHeader("77", "Case One"), "Reader A")
    assert store.patients.confirm(2, PatientHeader("77"), "Reader A") == first
    assert store.recordings.get(2).patient_confirmed
    assert store.patients.confirm(2, PatientHeader("77", "Case Two"), "Reader A").pseudonym != first.pseudonym
    assert store.recordings.get(1).patient == first


def test_entries_latest_supersedes_earlier_and_none_withdraws(store):
    register_patients(store, None, None)
    store.entries.save_many(Topic.OUTCOME, {1: {"died": False}, 2: {"died": True}}, "Reader A")
    store.entries.save(1, Topic.OUTCOME, {"died": True}, "Reader A")
    store.entries.save(2, Topic.OUTCOME, None, "Reader A")
    assert store.entries.get_by_recording(Topic.OUTCOME) == {1: {"died": True}}
    assert store.entries.get(1, Topic.REPERFUSION) is None


def test_report_changed_after_signing_requires_amendment_and_keeps_original(store):
    def get_status():
        return store.recordings.list_worklist("Reader A")[0].status

    session = open_session(store)
    assert get_status() == WorklistStatus.NEW
    session.add(100, 200)
    assert get_status() == WorklistStatus.IN_REVIEW
    first = store.reports.sign(1, "Reader A", version=1, content={"conclusion": "one"}, pdf=b"first")
    open_session(store, "Reader B").add(500, 600)
    assert get_status() == WorklistStatus.SIGNED

    session.add(300, 400)
    assert get_status() == WorklistStatus.CHANGED_SINCE_SIGNING
    with pytest.raises(IsolineError, match="signed elsewhere"):
        store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"other")
    with pytest.raises(IsolineError, match="reason"):
        store.reports.sign(1, "Reader A", version=2, content={}, pdf=b"second")
    store.reports.sign(1, "Reader A", version=2, content={}, pdf=b"second", amendment_reason="One more")
    assert get_status() == WorklistStatus.SIGNED
    assert [store.reports.read_pdf(report) for report in store.reports.list_versions(1)] == [
        b"first",
        b"second",
    ]

    if not store.database.is_shared:
        (store.path.parent / "reports" / f"{first.pdf_sha256}.pdf").write_bytes(b"altered")
    assert store.reports.read_pdf(first) == b"first"


def test_report_with_changed_settings_or_options_is_outdated_until_reverted(store):
    def is_outdated():
        [item] = (entry for entry in store.recordings.list_worklist("Reader A") if entry.recording.id == 1)
        assert store.reports.list_versions(1)[0].outdated == (
            item.status == WorklistStatus.CHANGED_SINCE_SIGNING
        )
        return item.status != WorklistStatus.SIGNED

    store.recordings.register(create_blank_recording())
    store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"first")
    other = store.recordings.register(create_blank_recording("b"))
    store.recordings.save_settings(other.id, Settings(reference_time_s=30.0))
    assert not is_outdated()
    for settings in (Settings(MeasurementPoints(j_point_s=0.05)), Settings(reference_time_s=30.0)):
        store.recordings.save_settings(1, settings)
        assert is_outdated()
    store.recordings.save_settings(1, Settings())
    assert not is_outdated()
    store.recordings.register(create_blank_recording(options_key=ReadOptions(unit="uV").to_json()))
    assert is_outdated()
    store.recordings.register(create_blank_recording(path="moved.edf"))
    assert not is_outdated()


def test_set_order_number_is_stored_and_outdates_signed_report(store):
    store.recordings.register(create_blank_recording())
    store.recordings.set_order_number(1, " A-17 ", "Reader A")
    store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"first")
    store.recordings.set_order_number(1, "A-17", "Reader A")
    assert (store.recordings.get(1).order_number, store.reports.list_versions(1)[0].outdated) == (
        "A-17",
        False,
    )
    store.recordings.set_order_number(1, "", "Reader A")
    assert (store.recordings.get(1).order_number, store.reports.list_versions(1)[0].outdated) == (None, True)


def test_register_path_that_is_not_utf8_round_trips(store):
    stored = store.recordings.register(create_blank_recording(path="caf\udce9.edf"))
    assert store.recordings.find(create_blank_recording("b", path="caf\udce9.edf")) is None
    assert stored.path.name == "caf\udce9.edf"
