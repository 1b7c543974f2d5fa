"""The session on a real recording and the bundled model's analysis of it."""

import math

import numpy as np
import pytest

from isoline.analysis.pipeline import analyze
from isoline.recordings.loader import open_recording
from isoline.review.agreement import measure_agreement
from isoline.review.exchange.label_import import import_labels
from isoline.review.labels import compute_settled_labels
from isoline.review.store.summaries.worklist import WorklistStatus
from tests.support.reviews import open_session


@pytest.fixture(scope="module")
def recording(data):
    return open_recording(data / "edb" / "e0103")


@pytest.fixture(scope="module")
def analysis(recording):
    return analyze(recording)


@pytest.fixture
def session(store, recording, analysis):
    session = open_session(store, recording=recording)
    session.set_analysis(analysis)
    return session


def test_list_worklist_during_review_reports_progress(store, session, analysis):
    def get_progress():
        (item,) = store.recordings.list_worklist("Reader A")
        return item.status, item.decided_count, item.episode_count

    count = len(analysis.episodes)
    assert get_progress() == (WorklistStatus.TO_REVIEW, 0, count)
    for mark in session.episodes:
        session.confirm(mark.key)
    assert get_progress() == (WorklistStatus.REVIEWED, count, count)
    session.undo()
    assert get_progress() == (WorklistStatus.IN_REVIEW, count - 1, count)
    assert analysis.model.digest[:12] in session.list_history(session.episodes[0].key)[0].model


def test_set_analysis_repeated_is_stored_once_and_clears_failure(store, session, analysis):
    first = store.analyses.get_latest(1)
    session.set_analysis(analysis)
    assert store.analyses.get_latest(1).made_at == first.made_at
    assert first.episodes == analysis.episodes
    assert first.readable.duration_s == pytest.approx(analysis.analysable_s)
    store.recordings.record_failure(1, "The card was pulled.")
    assert store.recordings.list_worklist("Reader A")[0].status == WorklistStatus.FAILED
    session.set_analysis(analysis)
    assert store.recordings.list_worklist("Reader A")[0].status == WorklistStatus.TO_REVIEW


def test_add_in_blind_mode_measures_like_reference_annotation(session):
    session.set_blind(True)
    added = session.add(858.9, 1020.2)
    assert (added.leads[0], added.peak_uv) == ("MLIII", pytest.approx(200, abs=75))
    assert math.isnan(added.probability)
    assert abs(session.move(added.key, extremum_s=865).peak_uv) < added.peak_uv / 2


def test_find_beat_time_with_offset_steps_by_beats(session, analysis):
    beats_s = analysis.beats.time_s
    between_s = beats_s[100] + 0.7 * (beats_s[101] - beats_s[100])
    assert [session.find_beat_time_s(beats_s[100], step) for step in (-1, 0, 1, 5)] == [
        *beats_s[[99, 100, 101, 105]]
    ]
    assert [session.find_beat_time_s(between_s, step) for step in (-1, 0, 1)] == [*beats_s[[100, 101, 101]]]
    assert session.find_beat_time_s(beats_s[-1], 1) == beats_s[-1] + 1


def test_expert_labels_on_real_recording_agree_with_model_and_label_rows(
    store, session, recording, analysis, data
):
    import_labels(store, recording, data / "edb" / "e0103.atr", "Experts", complete=True)
    (pair,) = measure_agreement(store)
    assert (pair.first, pair.second, pair.first_episodes) == ("Experts", None, 4)
    assert pair.shared_s == pytest.approx(analysis.analysable_s)
    assert pair.kappa > 0.3
    rows = compute_settled_labels(store, session.recording).compute_row_labels()
    assert rows.shape == analysis.time_s.shape
    assert np.isnan(rows[~analysis.readable.any(axis=1)]).all()
    assert (rows[90], rows[120]) == (1, 0)
