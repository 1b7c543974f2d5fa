"""Interval arithmetic. An array of spans has the start in its first column and the stop in its last."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Span = tuple[float, float]
Times = NDArray[np.float64]


class TimedEpisode(Protocol):
    @property
    def onset_s(self) -> float: ...
    @property
    def extremum_s(self) -> float: ...
    @property
    def offset_s(self) -> float: ...


def get_episode_times(episodes: Iterable[TimedEpisode]) -> Times:
    """Returns [episode, (onset_s, extremum_s, offset_s)]."""
    times_s = [(episode.onset_s, episode.extremum_s, episode.offset_s) for episode in episodes]
    return np.array(times_s, np.float64).reshape(-1, 3)


def find_true_runs(mask: NDArray[np.bool_], max_gap: int = 0) -> NDArray[np.intp]:
    """Returns [run, (start, stop)]. A run continues across up to `max_gap` consecutive False values."""
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return merge_spans(runs, min_gap=max_gap + 1) if max_gap else runs


def merge_spans(spans: NDArray[Any], min_gap: float = 0) -> NDArray[Any]:
    """Sorts `spans` and merges those less than `min_gap` apart; by default, only those that overlap.

    Columns between the start and the stop keep the values of the earliest merged span.
    """
    if len(spans) < 2:
        return spans
    spans = spans[np.argsort(spans[:, 0], kind="stable")]
    latest_stops = np.maximum.accumulate(spans[:, -1])
    is_separate = spans[1:, 0] >= latest_stops[:-1] + min_gap
    return np.column_stack([spans[np.r_[True, is_separate], :-1], latest_stops[np.r_[is_separate, True]]])


def intersects_any(spans: NDArray[Any], starts: ArrayLike, stops: ArrayLike) -> NDArray[np.bool_]:
    """Whether each closed interval from `starts` to `stops` intersects the sorted, disjoint `spans`."""
    started_count = np.searchsorted(spans[:, 0], stops, "right")
    return np.asarray(started_count > np.searchsorted(spans[:, -1], starts, "right"))


def measure_overlap(spans: Times, starts: ArrayLike, stops: ArrayLike) -> Times:
    """The length that the sorted, disjoint `spans` cover of each interval from `starts` to `stops`."""
    if not len(spans):
        return np.zeros(np.shape(starts))
    cumulative = np.cumsum(spans[:, -1] - spans[:, 0])
    edges = spans[:, [0, -1]].ravel()
    covered_at_edges = np.column_stack([np.r_[0.0, cumulative[:-1]], cumulative]).ravel()
    before, after = np.interp(np.array([starts, stops]), edges, covered_at_edges)
    return np.asarray(after - before)


def measure_covered_fraction(spans: Times, starts: ArrayLike, stops: ArrayLike) -> Times:
    """`measure_overlap` from 0 to 1, rounded so that exactly half compares equal to 0.5."""
    return np.round(measure_overlap(spans, starts, stops) / np.maximum(np.subtract(stops, starts), 1e-9), 6)


def match_episodes(
    episodes: Times, spans: Times, to_scored_time: Callable[[Times], Times] = np.asarray
) -> NDArray[np.bool_]:
    """ANSI/AAMI EC57: whether the sorted, disjoint `spans` cover half of each episode, or its extremum.

    `episodes` is the result of `get_episode_times`. `to_scored_time` maps recording time to elapsed scored
    time, which excludes unscored time from the half.
    """
    if not len(spans):
        return np.zeros(len(episodes), bool)
    onset_s, _, offset_s = to_scored_time(episodes).T
    extremum_s = episodes[:, 1]
    preceding = np.searchsorted(spans[:, 0], extremum_s, side="right") - 1
    covers_extremum = (preceding >= 0) & (extremum_s <= spans[preceding, -1])
    return np.asarray(
        covers_extremum | (measure_covered_fraction(to_scored_time(spans), onset_s, offset_s) >= 0.5)
    )


class TimeSet:
    """A set of times, stored as sorted, half-open spans that neither overlap nor touch."""

    def __init__(self, spans: Iterable[Sequence[float]] = ()) -> None:
        bounds_s = np.array(list(spans), dtype=np.float64).reshape(-1, 2)
        merged_s = merge_spans(bounds_s[bounds_s[:, 1] > bounds_s[:, 0]])
        # An edge that occurs twice lies between two spans that touch.
        edges_s, counts = np.unique(merged_s, return_counts=True)
        self._spans_s = edges_s[counts == 1].reshape(-1, 2)

    @classmethod
    def from_episodes(cls, episodes: Iterable[TimedEpisode]) -> "TimeSet":
        return cls((episode.onset_s, episode.offset_s) for episode in episodes)

    def __iter__(self) -> Iterator[Span]:
        return ((start_s, stop_s) for start_s, stop_s in self._spans_s.tolist())

    def __len__(self) -> int:
        return len(self._spans_s)

    def __repr__(self) -> str:
        return f"TimeSet({list(self)})"

    def __or__(self, other: "TimeSet") -> "TimeSet":
        return TimeSet([*self, *other])

    def __and__(self, other: "TimeSet") -> "TimeSet":
        return self._select(other, inside_other=True)

    def __sub__(self, other: "TimeSet") -> "TimeSet":
        return self._select(other, inside_other=False)

    @property
    def duration_s(self) -> float:
        return float(np.diff(self._spans_s).sum())

    def contains(self, time_s: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(np.searchsorted(self._spans_s.ravel(), time_s, side="right") % 2 == 1)

    def measure_fraction(self, onset_s: ArrayLike, offset_s: ArrayLike) -> Times:
        """The fraction of each interval from `onset_s` to `offset_s` that lies in the set."""
        return measure_covered_fraction(self._spans_s, onset_s, offset_s)

    def covers_half(self, episodes: Iterable[TimedEpisode]) -> NDArray[np.bool_]:
        onset_s, _, offset_s = get_episode_times(episodes).T
        return self.measure_fraction(onset_s, offset_s) >= 0.5

    def matches(self, episodes: Iterable[TimedEpisode]) -> NDArray[np.bool_]:
        return match_episodes(get_episode_times(episodes), self._spans_s)

    def _select(self, other: "TimeSet", *, inside_other: bool) -> "TimeSet":
        edges_s = np.union1d(self._spans_s, other._spans_s)
        selected = self.contains(edges_s[:-1]) & (other.contains(edges_s[:-1]) == inside_other)
        return TimeSet(np.column_stack([edges_s[:-1], edges_s[1:]])[selected].tolist())
