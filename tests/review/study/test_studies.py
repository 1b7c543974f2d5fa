import math

import pytest

from isoline.analysis.results import Settings
from isoline.errors import IsolineError
from isoline.review.agreement import measure_agreement
from isoline.review.labels import all_settled_labels, compute_settled_labels
from isoline.review.store.maintenance.erasure import erase_patient, plan_erasure
from isoline.review.store.maintenance.merge import merge_stores
from isoline.review.store.store import Store
from isoline.review.study.adjudication import adjudicate, build_adjudication_queue
from isoline.review.study.progress import load_worklist, measure_progress
from isoline.review.study.settled_report import save_label_choice
from tests.support.reviews import create_blank_recording, open_session

READERS = ("Ann", "Bob")


def create_study(store, **options):
    recording = store.recordings.register(create_blank_recording())
    return store.studies.create("Trial", READERS, ["Cy"], [recording], **options), recording


def read_recording(store, reviewer, *spans):
    session = open_session(store, reviewer)
    session.mark_clear(0, 7200)
    for span in spans:
        session.add(*span)
    return session


def list_settled_spans(store, recording):
    return [mark.span for mark in compute_settled_labels(store, recording).episodes]


def list_blind_flags(store, reviewer):
    return [decision.blind for decision in store.decisions.list_history(1, reviewer)]


def test_decision_after_leaving_blind_mode_is_not_blind_on_that_recording(store):
    store.reviewers.set_blind("Ann", True)
    session = open_session(store, "Ann", spans=[(100, 200)])
    session.add(300, 400)
    session.set_blind(False)
    session.set_blind(True)
    open_session(store, "Ann").add(500, 600)
    assert list_blind_flags(store, "Ann") == [True, False]
    other = open_session(store, "Ann", recording=create_blank_recording("b", path="b.edf"))
    assert other.list_history(other.add(100, 200).key)[0].blind


def test_decision_after_seeing_other_reviewer_is_not_blind(store):
    open_session(store, "Bob").add(100, 200)
    session = open_session(store, "Ann")
    session.list_history(session.add(100, 200).key)
    session.set_blind(True)
    session.add(300, 400)
    assert list_blind_flags(store, "Ann") == [False, False]


def test_study_reader_is_locked_on_its_recordings_until_closure(store):
    study, _ = create_study(store)
    session = open_session(store, "ann", spans=[(100, 200)])
    assert session.episodes == ()
    with pytest.raises(IsolineError, match="cannot leave blind mode"):
        session.set_blind(False)
    clinical = create_blank_recording("b", path="b.edf")
    assert open_session(store, "Ann", spans=[(100, 200)], recording=clinical).episodes

    store.reviewers.set_current("Ann")
    session.add(300, 400)
    for output in (all_settled_labels, measure_agreement):
        with pytest.raises(IsolineError, match="not available to Ann"):
            output(store)
    with pytest.raises(IsolineError, match="cannot manage"):
        store.studies.close(study)
    store.reviewers.set_current("Lead")
    store.studies.close(study)
    assert len(open_session(store, "Ann", spans=[(100, 200)]).episodes) == 2


def test_progress_shows_reader_only_own_assignments_and_lead_earlier_exposure(store):
    open_session(store, "Bob", spans=[(100, 200)]).mark_clear(0, 1800)
    study, recording = create_study(store)
    read_recording(store, "Ann", (100, 200))
    (row,) = measure_progress(store, study, "Lead")
    assert list(map(str, row.assignments)) == ["Ann: 100% read", "Bob: 25% read, not blind"]
    (own_row,) = measure_progress(store, study, "Ann")
    assert (row.dispute_count, own_row.dispute_count, len(own_row.assignments)) == (1, None, 1)
    worklist = load_worklist(store, "Bob")
    assert worklist.items[0].other_progress == ()
    assert worklist.assignment_texts == {recording.id: "Study: 25% read"}


def test_settings_in_study_are_per_reader_and_undone(store):
    _, recording = create_study(store)
    settings = Settings(reference_time_s=30.0)
    open_session(store, "Ann").change_settings(settings)
    assert open_session(store, "Bob").settings == store.recordings.get(recording.id).settings == Settings()
    session = open_session(store, "Ann")
    assert (session.settings, session.episodes) == (settings, ())
    session.undo()
    assert session.settings == Settings()
    session.redo()
    assert session.settings == settings


def test_settings_outside_study_are_shared_except_with_blind_reviewer(store):
    first, second = Settings(reference_time_s=30.0), Settings(reference_time_s=60.0)
    open_session(store, "Ann").change_settings(first)
    store.reviewers.set_blind("Cy", True)
    assert open_session(store, "Cy").settings == Settings()
    session = open_session(store, "Bob")
    session.change_settings(second)
    assert open_session(store, "Ann").settings == second
    session.undo()
    assert session.settings == open_session(store, "Ann").settings == first


@pytest.mark.parametrize(
    ("spans", "tolerance_s", "expected"),
    [
        ([(139, 400)], 30, []),
        ([(100, 439)], 30, []),
        ([(139, 400)], 40, [(119.5, 400)]),
        ([(130, 410)], 30, [(115, 405)]),
        ([(100, 240), (260, 400)], 30, []),
        ([], 30, []),
    ],
)
def test_episode_beyond_tolerance_is_queued_instead_of_settled(store, spans, tolerance_s, expected):
    _, recording = create_study(store, tolerance_s=tolerance_s)
    read_recording(store, "Ann", (100, 400))
    read_recording(store, "Bob", *spans)
    labels = compute_settled_labels(store, recording)
    assert [mark.span for mark in labels.episodes] == list(labels.positive) == expected
    assert len(build_adjudication_queue(store)) == (not expected)
    assert labels.negative.contains([50, 105]).tolist() == [True, bool(expected)]


def test_settled_labels_in_study_need_every_assigned_reader_and_no_other(store):
    study, recording = create_study(store)
    read_recording(store, "Ann", (100, 400))
    read_recording(store, "Outsider", (1000, 1200))
    assert all_settled_labels(store) == build_adjudication_queue(store) == []
    store.studies.unassign(study, [recording], ["Bob"])
    assert list_settled_spans(store, recording) == [(100, 400)]


@pytest.mark.usefixtures("backend")
def test_adjudication_in_study_is_blind_and_sets_one_span(store):
    study, recording = create_study(store)
    read_recording(store, "Ann", (100, 400))
    read_recording(store, "Bob", (160, 400))
    assert build_adjudication_queue(store, "Ann") == []
    ((_, dispute),) = build_adjudication_queue(store, "Cy")
    assert list(dispute.marks) == ["Reader 1", "Reader 2"]
    assert math.isnan(dispute.most_deviated.probability)
    with pytest.raises(IsolineError, match="Only an adjudicator"):
        adjudicate(store, recording, dispute, "Lead", ischemic=True)
    with pytest.raises(IsolineError, match="must overlap"):
        adjudicate(store, recording, dispute, "Cy", ischemic=True, spans=[(500, 600)])
    adjudicate(store, recording, dispute, "Cy", ischemic=True, spans=[(150, 400)])
    with pytest.raises(IsolineError, match="in the meantime"):
        adjudicate(store, recording, dispute, "Cy", ischemic=False)

    labels = compute_settled_labels(store, recording)
    assert (list(labels.positive), list(labels.negative)) == ([(150, 400)], [(0, 150), (400, 7200)])
    assert list_blind_flags(store, "Cy") == [True]
    session = open_session(store, "Cy")
    history = session.list_history(session.episodes[0].key)
    assert {decision.reviewer for decision in history} == {"Reader 1", "Reader 2", "Cy"}
    assert load_worklist(store, "Ann").assignment_texts == {recording.id: "Study: 100% read"}
    store.studies.close(study)
    assert list_settled_spans(store, recording) == [(150, 400)]


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("settled", [True, False])
def test_signed_report_is_outdated_by_other_reader_only_with_settled_labels(store, settled):
    session = read_recording(store, "Ann", (100, 400))
    for choice in (True, settled):
        save_label_choice(store, 1, "Lead", settled=choice)
    assert not store.reports.sign(1, "Lead", version=1, content={}, pdf=b"%PDF").outdated
    session.add(1000, 1200)
    assert store.reports.list_versions(1)[0].outdated == settled


def test_study_is_merged_once_and_loses_erased_recording(store, tmp_path):
    _, recording = create_study(store)
    read_recording(store, "Ann", (100, 400)).change_settings(Settings(reference_time_s=30.0))
    target = Store(tmp_path / "target")
    target.reviewers.set_current("Lead")
    for _ in range(2):
        merge_stores(store.database, target.database)
    (study,) = target.studies.list_all()
    assert target.studies.list_assignments(study) == {1: ["Ann", "Bob"]}
    assert open_session(target, "Ann").settings.reference_time_s == 30
    erase_patient(target.database, plan_erasure(target.database, recording.pseudonym))
    assert (target.studies.list_assignments(study), target.studies.get_locks("Ann")) == ({}, {})
