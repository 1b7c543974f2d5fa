import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from isoline.analysis.results import EpisodeKind
from isoline.errors import IsolineError
from isoline.review.agreement import measure_agreement
from isoline.review.labels import all_settled_labels, compute_settled_labels
from isoline.review.marks import Reason
from isoline.review.study.adjudication import adjudicate, build_adjudication_queue
from tests.support.commands import run_successfully
from tests.support.reviews import create_blank_recording, open_session


def review_whole_recording(store, reviewer, *episodes):
    session = open_session(store, reviewer)
    session.mark_clear(0, 7200)
    for span in episodes:
        session.add(*span)
    return session


@pytest.fixture
def recording(store):
    """Two readers agree on one episode, but for its onset, and differ on two."""
    review_whole_recording(store, "Reader A", (100, 400), (1000, 1200))
    return review_whole_recording(store, "Reader B", (130, 400), (3000, 3100)).recording


def test_settled_labels_mixed_verdicts_cover_only_decided_time_with_signal(store):
    spans = [(100, 200), (300, 400), (500, 600), (700, 800), (900, 1000)]
    session = open_session(store, spans=spans, recording=create_blank_recording(gaps_s=((180, 320),)))
    keys = [mark.key for mark in session.episodes]
    session.confirm(keys[0])
    session.reject(keys[1], "posture")
    session.confirm(keys[2], EpisodeKind.RATE_RELATED)
    session.mark_uncertain(keys[3])
    session.comment(keys[4], "look again")
    session.mark_clear(650, 850)

    (labels,) = all_settled_labels(store)
    assert list(labels.positive) == [(100, 180)]
    assert list(labels.negative) == [(320, 400), (500, 600), (650, 700), (800, 850)]
    assert list(labels.mimics[EpisodeKind.AXIS_SHIFT]) == [(320, 400)]
    assert list(labels.mimics[EpisodeKind.RATE_RELATED]) == [(500, 600)]
    np.testing.assert_array_equal(
        labels.compute_row_labels()[[9, 10, 18, 32, 75, 95]], [np.nan, 1, np.nan, 0, np.nan, np.nan]
    )


def test_measure_agreement_two_readers_gives_matches_onsets_and_kappa(store, recording):
    (pair,) = measure_agreement(store)
    assert (pair.first_matched, pair.first_episodes, pair.second_matched, pair.second_episodes) == (
        1,
        2,
        1,
        2,
    )
    assert pair.onset_differences_s == [30]
    first, second = np.zeros((2, 7200))
    first[100:400] = first[1000:1200] = second[130:400] = second[3000:3100] = 1
    assert pair.kappa == pytest.approx(cohen_kappa_score(first, second))


def test_measure_agreement_unread_time_is_excluded(store):
    review_whole_recording(store, "Reader A", (100, 400), (1000, 1200))
    open_session(store, "Reader B").add(100, 400)
    (pair,) = measure_agreement(store)
    assert (pair.first_episodes, pair.unread_episodes, pair.shared_s) == (1, 1, 300)
    assert np.isnan(pair.kappa)
    assert build_adjudication_queue(store) == []


def test_settled_labels_disputed_time_is_unlabelled_until_adjudicated(store, recording):
    labels = compute_settled_labels(store, recording)
    assert list(labels.positive) == [(115, 400)]
    assert not labels.negative.contains([1100, 3050]).any()
    assert len(labels.episodes) == 1

    (_, first), (_, second) = build_adjudication_queue(store)
    assert [(first.onset_s, first.offset_s), (second.onset_s, second.offset_s)] == [
        (1000, 1200),
        (3000, 3100),
    ]
    with pytest.raises(IsolineError, match="third reviewer"):
        adjudicate(store, recording, first, "reader b", ischemic=False)
    adjudicate(store, recording, first, "Reader C", ischemic=True)
    adjudicate(store, recording, second, "Reader C", ischemic=False, reason=Reason.RATE)

    labels = compute_settled_labels(store, recording)
    assert build_adjudication_queue(store) == []
    assert list(labels.positive) == [(115, 400), (1000, 1200)]
    assert list(labels.mimics[EpisodeKind.RATE_RELATED]) == [(3000, 3100)]
    assert [pair.second for pair in measure_agreement(store)] == ["Reader B"]

    open_session(store, "Reader C").undo()
    assert [dispute.onset_s for _, dispute in build_adjudication_queue(store)] == [3000]


def test_measure_agreement_uncertain_episode_counts_as_read(store):
    review_whole_recording(store, "Reader A", (100, 400), (1000, 1200))
    session = review_whole_recording(store, "Reader B", (100, 400), (1000, 1200))
    session.mark_uncertain(session.episodes[1].key)
    (pair,) = measure_agreement(store)
    assert (pair.first_matched, pair.first_episodes, pair.uncertain_episodes, pair.unread_episodes) == (
        1,
        2,
        1,
        0,
    )
    first, second = np.zeros((2, 7200))
    first[100:400] = first[1000:1200] = second[100:400] = 1
    second[1000:1200] = 2
    assert pair.kappa == pytest.approx(cohen_kappa_score(first, second))


def test_agreement_command_writes_interval_differences_and_plot(store, recording, tmp_path, qapp):
    run_successfully("agreement", "--out", tmp_path / "out" / "kappa.csv")
    table = pd.read_csv(tmp_path / "out" / "kappa.csv")
    assert table.recording.tolist() == ["all", recording.pseudonym]
    assert (table.kappa_low < table.kappa).all() and (table.kappa < table.kappa_high).all()
    assert table.onset_difference_median_s.tolist() == [30, 30]
    assert pd.read_csv(tmp_path / "out" / "kappa-episodes.csv").second_onset_s.tolist() == [130]
    assert (tmp_path / "out" / "kappa-bland-altman.png").read_bytes().startswith(b"\x89PNG")
