"""A trend with a min/max pyramid, so that the cost of drawing does not depend on its length."""

import math

import numpy as np
from numpy.typing import NDArray

from isoline.signal.measurements import ROW_S
from isoline_app.rendering.time_axis import TimeAxis

LEVEL_FACTOR = 4


class Series:
    """Evenly spaced values; NaN is missing. Value k covers [k, k + 1) * `step_s`."""

    def __init__(self, values: NDArray, step_s: float = ROW_S, *, is_continuous: bool = True) -> None:
        self.values = np.asarray(values)
        self.step_s = step_s
        self._is_continuous = is_continuous
        self._levels = [(self.values, self.values)]
        self._last_ranges: dict[TimeAxis, tuple[NDArray, NDArray]] = {}

    def get_value(self, time_s: float) -> float:
        index = int(time_s // self.step_s)
        return float(self.values[index]) if 0 <= index < len(self.values) else math.nan

    def get_samples(self, axis: TimeAxis) -> tuple[NDArray, NDArray]:
        """Returns the visible times and values, interpolated at the two ends of `axis`."""
        first = max(int(axis.start_s // self.step_s) - 1, 0)
        values = self.values[first : int(axis.stop_s // self.step_s) + 2]
        time_s = (first + np.arange(len(values)) + 0.5) * self.step_s
        clipped_s = time_s.clip(axis.start_s, axis.stop_s)
        return clipped_s, np.interp(clipped_s, time_s, values, np.nan, np.nan) if len(values) else values

    def get_column_ranges(self, axis: TimeAxis) -> tuple[NDArray, NDArray]:
        """Returns the minimum and the maximum in each pixel column. A fill and its line share the result."""
        if axis not in self._last_ranges:
            self._last_ranges = {axis: self._compute_column_ranges(axis)}
        return self._last_ranges[axis]

    def _compute_column_ranges(self, axis: TimeAxis) -> tuple[NDArray, NDArray]:
        edges_s = axis.column_edges_s
        if self._is_continuous and axis.column_s < self.step_s / 1.5:
            time_s, values = self.get_samples(axis)
            if len(values):
                values = np.interp(edges_s[:-1] + axis.column_s / 2, time_s, values, np.nan, np.nan)
                return values, values
        depth = int(math.log(max(axis.column_s / self.step_s, 1.0), LEVEL_FACTOR))
        minima, maxima = self._get_level(depth)
        indices = np.minimum(edges_s / (self.step_s * LEVEL_FACTOR**depth), len(minima)).astype(np.intp)
        visible, offsets = slice(indices[0], indices[-1] + 1), indices - indices[0]
        # Columns after the last value reduce this row.
        padding = np.full((1, *minima.shape[1:]), np.nan, np.float32)
        return (
            np.fmin.reduceat(np.concatenate([minima[visible], padding]), offsets)[:-1],
            np.fmax.reduceat(np.concatenate([maxima[visible], padding]), offsets)[:-1],
        )

    def _get_level(self, depth: int) -> tuple[NDArray, NDArray]:
        while len(self._levels) <= depth:
            minima, maxima = self._levels[-1]
            self._levels.append((_reduce_groups(np.fmin, minima), _reduce_groups(np.fmax, maxima)))
        return self._levels[depth]


def _reduce_groups(function: np.ufunc, values: NDArray) -> NDArray:
    reduced = values[::LEVEL_FACTOR].astype(np.float32)
    for offset in range(1, LEVEL_FACTOR):
        others = values[offset::LEVEL_FACTOR]
        function(reduced[: len(others)], others, out=reduced[: len(others)])
    return reduced
