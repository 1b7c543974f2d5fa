import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoline.common.intervals import TimeSet, find_true_runs, match_episodes, merge_spans

SPANS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=6)


def to_seconds(spans):
    return {second for start, stop in spans for second in range(int(start), int(stop))}


@given(SPANS, SPANS)
def test_time_set_operations_equal_those_of_sets_of_seconds(first, second):
    first_set, second_set = TimeSet(first), TimeSet(second)
    assert to_seconds(first_set | second_set) == to_seconds(first) | to_seconds(second)
    assert to_seconds(first_set & second_set) == to_seconds(first) & to_seconds(second)
    assert to_seconds(first_set - second_set) == to_seconds(first) - to_seconds(second)
    assert first_set.duration_s == len(to_seconds(first))
    assert first_set.measure_fraction(5, 25) == pytest.approx(len(to_seconds(first) & set(range(5, 25))) / 20)


def test_time_set_with_touching_spans_joins_them():
    assert list(TimeSet([(5, 9), (0, 5), (12, 12)])) == [(0, 9)]


@pytest.mark.parametrize(
    ("max_gap", "expected"), [(0, [[0, 2], [3, 4], [6, 7]]), (1, [[0, 4], [6, 7]]), (2, [[0, 7]])]
)
def test_find_true_runs_with_max_gap_bridges_gaps_up_to_it(max_gap, expected):
    assert find_true_runs(np.array(list("##.#..#")) == "#", max_gap).tolist() == expected


def test_merge_spans_by_default_merges_overlapping_but_not_touching_spans():
    episodes = np.array([(20, 25, 30), (0, 5, 10), (8, 15, 20)])
    assert merge_spans(episodes).tolist() == [[0, 5, 20], [20, 25, 30]]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [([(0, 50)], True), ([(0, 49)], False), ([(0, 25), (30, 55)], True), ([(89, 91)], True), ([], False)],
)
def test_match_episodes_requires_half_or_extremum(spans, expected):
    episodes = np.array([(0.0, 90.0, 100.0)])
    assert match_episodes(episodes, np.array(spans, float).reshape(-1, 2)).tolist() == [expected]


def test_match_episodes_with_unscored_time_requires_half_of_scored_time():
    episodes, spans = np.array([(0.0, 90.0, 100.0)]), np.array([(0.0, 20.0)])
    assert match_episodes(episodes, spans, lambda time_s: np.minimum(time_s, 40)).all()
