"""Statistics of per-row measurements over spans of time, which ignore NaN."""

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.results import Analysis
from isoline.common.rolling_statistics import compute_median, compute_rolling_median
from isoline.signal.measurements import ROW_S

MIN_ROW_COUNT = 3


def select_rows_between(start_s: float, stop_s: float) -> slice:
    """Returns the rows that lie entirely between `start_s` and `stop_s`."""
    return slice(max(int(np.ceil(start_s / ROW_S)), 0), max(int(stop_s // ROW_S), 0))


def get_readable_st_uv(analysis: Analysis) -> NDArray[np.float32]:
    """[row, lead]."""
    return np.where(analysis.readable, analysis.rows.st_uv, np.float32(np.nan))


def compute_row_median(values: NDArray) -> NDArray:
    """Along the last axis; NaN where fewer than MIN_ROW_COUNT values are finite."""
    return compute_median(values, MIN_ROW_COUNT)


def smooth_rows(values: NDArray, width_s: float) -> NDArray:
    """A centred rolling median over `width_s`. A NaN row stays NaN."""
    half_span = round(width_s / ROW_S / 2)
    return np.where(
        np.isnan(values), np.nan, compute_rolling_median(values, half_span, half_span, MIN_ROW_COUNT)
    )
