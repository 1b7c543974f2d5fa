import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoline.review.scoring.episode_scores import EpisodeCounts, EpisodeScorer


def create_scorer(reference, gap=slice(0, 0)):
    scored = np.ones(1000, bool)
    scored[gap] = False
    return EpisodeScorer(reference, scored)


@pytest.mark.parametrize(
    ("detections", "matched_reference", "matched_detected"),
    [
        ([(100, 110, 150)], 1, 1),  # half of it
        ([(100, 110, 149)], 0, 1),
        ([(185, 400, 500)], 1, 0),  # its extremum alone
        ([(100, 110, 130), (140, 150, 160)], 1, 2),  # two fragments together
        ([(195, 196, 500)], 0, 1),  # the detection's own extremum
        ([(300, 310, 400)], 0, 0),
        ([], 0, 0),
    ],
)
def test_score_half_or_extremum_covered_matches(detections, matched_reference, matched_detected):
    counts = create_scorer([(100, 190, 200)]).score(detections)
    assert (counts.reference, counts.matched_reference, counts.detected, counts.matched_detected) == (
        1,
        matched_reference,
        len(detections),
        matched_detected,
    )


def test_score_episode_mostly_unscored_is_excluded():
    counts = create_scorer([(100, 110, 200), (400, 410, 500)], gap=slice(140, 440)).score([(200, 210, 300)])
    assert (counts.reference, counts.detected, counts.reference_s, counts.scored_s) == (1, 0, 100, 700)


def test_episode_counts_summed_weights_episodes_equally():
    total = sum([EpisodeCounts(9, 9, 9, 9), EpisodeCounts(1, 0, 3, 0)], EpisodeCounts())
    assert (total.sensitivity, total.predictivity, total.false_detected) == (0.9, 0.75, 3)
    assert total.f1 == pytest.approx(0.818, abs=0.001)
    assert EpisodeCounts(reference=2).f1 == 0
    assert math.isnan(EpisodeCounts().f1)


SPANS = st.lists(st.tuples(st.integers(0, 900), st.integers(1, 99)), max_size=8)


@given(SPANS, SPANS, st.integers(0, 900))
def test_score_random_spans_durations_equal_second_counts(reference, detections, gap_start):
    def to_seconds(episodes):
        inside = {second for onset, length in episodes for second in range(onset, onset + length)}
        return inside - set(range(gap_start, gap_start + 100))

    def to_times(episodes):
        return [(onset, onset, onset + length) for onset, length in episodes]

    counts = create_scorer(to_times(reference), slice(gap_start, gap_start + 100)).score(to_times(detections))
    assert counts.reference_s == len(to_seconds(reference))
    assert counts.detected_s == len(to_seconds(detections))
    assert counts.overlap_s == pytest.approx(len(to_seconds(reference) & to_seconds(detections)))
