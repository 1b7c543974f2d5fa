import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from isoline.errors import IsolineError
from isoline.review.store.store import Store
from tests.support.reviews import create_blank_recording, create_candidate, open_session, summarize_marks

SPANS = [(100, 200), (1000, 1300), (2000, 2100)]


def list_keys(session):
    return [mark.key for mark in session.episodes]


def test_session_after_restart_keeps_decisions_and_measurements(store):
    session = open_session(store, spans=SPANS)
    first, second, third = list_keys(session)
    session.confirm(first)
    session.reject(second, "posture")
    session.comment(second, "turned over")
    session.mark_uncertain(third)

    reopened = open_session(Store(), "  reader a ")
    assert reopened.episodes == session.episodes
    assert [mark.verdict for mark in reopened.episodes] == ["confirmed", "rejected", "uncertain"]
    assert (reopened.get(second).reason, reopened.get(second).comment) == ("posture", "turned over")
    assert (reopened.get(first).peak_uv, reopened.get(first).leads) == (-180, ("V5",))


def test_set_candidates_overlapping_decision_leaves_it_unchanged(store):
    session = open_session(store, spans=SPANS)
    confirmed = session.confirm(list_keys(session)[0])
    session.set_candidates([create_candidate(90, 230), create_candidate(5000, 5100)])
    assert summarize_marks(session) == [(100, 200, "confirmed"), (5000, 5100, "undecided")]
    assert session.episodes[0] == confirmed


def test_set_candidates_under_short_rejection_or_clear_span_stay_listed(store):
    session = open_session(store, spans=[(1000, 1060)])
    session.reject(list_keys(session)[0], "artifact")
    session.mark_clear(3000, 4000)
    session.set_candidates([create_candidate(500, 1560), create_candidate(3100, 3200)])
    assert summarize_marks(session) == [
        (500, 1560, "undecided"),
        (1000, 1060, "rejected"),
        (3100, 3200, "undecided"),
    ]


def test_move_away_from_candidate_does_not_relist_it(store):
    session = open_session(store, spans=SPANS[:1])
    session.move(list_keys(session)[0], onset_s=300, offset_s=400)
    assert summarize_marks(session) == [(300, 400, "undecided")]


def test_move_with_manual_extremum_keeps_it_while_inside_span(store):
    session = open_session(store, spans=SPANS[:1])
    (key,) = list_keys(session)
    session.move(key, extremum_s=120)
    assert session.move(key, offset_s=400).extremum_s == 120
    assert 130 <= session.move(key, onset_s=130).extremum_s <= 400


@pytest.mark.parametrize("times", [{"onset_s": 250}, {"extremum_s": 50}, {"offset_s": math.nan}])
def test_move_invalid_times_raises_and_changes_nothing(store, times):
    session = open_session(store, spans=SPANS[:1])
    with pytest.raises(IsolineError):
        session.move(list_keys(session)[0], **times)
    assert summarize_marks(session) == [(100, 200, "undecided")]
    assert session.undo_action is None


def test_split_and_merge_keep_verdict_only_when_parts_agree(store):
    session = open_session(store, spans=SPANS[:2])
    first, second = list_keys(session)
    session.confirm(second)
    _, second_half = session.split(second, 1100)
    assert summarize_marks(session)[1:] == [(1000, 1100, "confirmed"), (1100, 1300, "confirmed")]
    session.merge([second_half.key, second])
    assert summarize_marks(session)[1:] == [(1000, 1300, "confirmed")]
    session.merge([first, second])
    assert summarize_marks(session) == [(100, 1300, "undecided")]
    session.undo()
    assert summarize_marks(session) == [(100, 200, "undecided"), (1000, 1300, "confirmed")]


def test_add_overlapping_confirmed_episode_merges_them(store):
    session = open_session(store)
    session.comment(session.add(100, 200).key, "chest pain")
    merged = session.add(150, 300)
    assert summarize_marks(session) == [(100, 300, "confirmed")]
    assert merged.comment == "chest pain"


def test_clear_spans_overlapping_merge_and_unmarking_splits_them(store):
    session = open_session(store)
    session.mark_clear(0, 100)
    session.mark_clear(50, 99999)
    session.unmark_clear(1000, 2000)
    assert session.clear_spans == ((0, 1000), (2000, 7200))


def test_list_history_after_undo_keeps_all_rows_with_reviewers(store):
    session, other = (open_session(store, name, SPANS) for name in ("Reader A", "Reader B"))
    key = list_keys(session)[0]
    session.confirm(key)
    session.undo()
    other.reject(key, "rate")
    other.confirm(list_keys(other)[1])
    assert [(decision.reviewer, decision.action) for decision in session.list_history(key)] == [
        ("Reader A", "confirm"),
        ("Reader A", "undo"),
        ("Reader B", "reject"),
    ]


def test_set_blind_hides_model_and_other_reviewers_and_persists(store):
    open_session(store, "Reader B").add(100, 200)
    session = open_session(store, spans=SPANS)
    key = session.confirm(list_keys(session)[0]).key
    session.set_blind(True)

    session = open_session(Store(), spans=SPANS)
    assert summarize_marks(session) == [(100, 200, "confirmed")]
    assert math.isnan(session.get(key).probability)
    session.comment(key, "sure")
    history = [(decision.reviewer, decision.blind) for decision in session.list_history(key)]
    assert history == [("Reader A", False)] * 2
    assert store.recordings.list_worklist("Reader A")[0].episode_count is None
    session.set_blind(False)
    assert session.get(key).probability == 0.9


def test_session_two_instances_of_one_reviewer_converge(store):
    first, second = open_session(store, spans=SPANS), open_session(Store(), spans=SPANS)
    first.confirm(list_keys(first)[0])
    first.confirm(list_keys(first)[1])
    second.reject(list_keys(second)[1], "rate")
    first.refresh()
    assert summarize_marks(first) == summarize_marks(second)
    assert [mark.verdict for mark in first.episodes] == ["confirmed", "rejected", "undecided"]


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(actions=st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=3, max_size=8))
def test_undo_and_redo_after_restart_reproduce_every_state(store, actions):
    recording = create_blank_recording(fingerprint=str(len(store.recordings.list_all())))
    session = open_session(store, spans=SPANS, recording=recording)
    states = [summarize_marks(session)]
    for action, number in actions:
        mark = session.episodes[number % len(session.episodes)]
        decision_count = len(store.decisions.list_history(session.recording.id))
        if action == 0:
            session.confirm(mark.key)
        elif action == 1:
            session.reject(mark.key, "rate")
        elif action == 2:
            session.add(number * 150, number * 150 + 300)
        elif action == 3:
            session.move(mark.key, offset_s=mark.offset_s + 500)
        elif action == 4 and len(session.episodes) > 1:
            session.merge(list_keys(session)[:2])
        elif mark.offset_s - mark.onset_s > 2:
            session.split(mark.key, (mark.onset_s + mark.offset_s) / 2)
        if len(store.decisions.list_history(session.recording.id)) > decision_count:
            states.append(summarize_marks(session))

    session = open_session(store, spans=SPANS, recording=recording)
    for state in states[-2::-1]:
        session.undo()
        assert sorted(summarize_marks(session)) == sorted(state)
    assert session.undo() is None
    for state in states[1:]:
        session.redo()
        assert sorted(summarize_marks(session)) == sorted(state)
