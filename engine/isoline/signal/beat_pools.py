"""The beats that are pooled for each row's measurements, as a rectangular table."""

from dataclasses import dataclass

import numpy as np

from isoline.common.arrays import Array
from isoline.signal.measurements import ROW_S

POOL_S = 16.0
"""The duration of a pool, which ends with its row."""
_SLOT_COUNT = 24


@dataclass(frozen=True)
class BeatPools:
    beat_index: Array
    """[row, slot]: beat indices in time order. Empty slots hold an arbitrary valid index."""
    is_filled: Array
    in_row: Array
    """[row, slot]: whether the beat lies in the row itself."""
    row_of_beat: Array


def gather_pools(time_s: Array, row_count: int) -> BeatPools:
    """`time_s` is relative to the start of the first row."""
    row_of_beat = np.clip(time_s // ROW_S, 0, row_count - 1).astype(np.intp)
    row = np.arange(row_count)
    end_s = (row + 1) * ROW_S
    first = np.searchsorted(time_s, end_s - POOL_S)
    beat = np.searchsorted(time_s, end_s)[:, None] + np.arange(-_SLOT_COUNT, 0)
    is_filled = beat >= first[:, None]
    beat = np.maximum(beat, 0)
    return BeatPools(beat, is_filled, is_filled & (row_of_beat[beat] == row[:, None]), row_of_beat)
