"""One lead's readable rows, grouped into clock minutes, as the reference and episode graphs read them.

Unreadable minutes are dropped and the rest concatenated, so that a gap cannot become a feature.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.model.beat_voltages import BANDWIDTH_SMOOTHING_S, compute_gaussian_weights
from isoline.analysis.results import WindowSummaries
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.signal.measurements import BEAT_TIME_S, Floats, Rows

SAMPLE_TIME_S = -0.16 + 0.02 * np.arange(32)
"""The times of the graphs' beat samples, relative to the fiducial."""
QRS_SAMPLES = slice(5, 12)
EARLY_QRS_SAMPLES = slice(5, 10)
"""Up to 20 ms after the fiducial, which an ST shift does not reach."""
ST_SMOOTHING_S = 0.008
RHYTHM_COLUMNS = 3
HEART_RATE, NOISE, ST_POINT = range(RHYTHM_COLUMNS)
_DEFAULT_RATE_BPM = 60.0
_BATCH_ROWS = 8192


RESAMPLING = compute_gaussian_weights(SAMPLE_TIME_S, BEAT_TIME_S, BANDWIDTH_SMOOTHING_S)
"""[graph sample, beat sample]."""


class Track(NamedTuple):
    """Readable rows that share their reference, in time order. They change lead if leads are swapped."""

    row: NDArray[np.intp]
    lead: NDArray[np.intp]
    factor: Floats
    """Undoes an inversion or a change of gain."""

    @classmethod
    def from_mask(cls, is_member: NDArray[np.bool_], factor: Floats) -> "Track":
        """Both arguments are [row, lead]."""
        row, lead = np.nonzero(is_member)
        return cls(row, lead, factor[row, lead])


@dataclass(frozen=True)
class LeadMinutes:
    """Arrays over [minute, row of the minute, ...]."""

    lead: NDArray[np.intp]
    row: NDArray[np.intp]
    """The source row. An unreadable row repeats a readable one of the same minute."""
    is_measured: NDArray[np.bool_]
    """False for the repeats."""
    scale: Floats
    """The track's factor, which all voltages here include, with the sign that makes the QRS positive."""
    beats_uv: Floats
    rhythm: Floats
    st_uv: Floats

    @property
    def minute(self) -> NDArray[np.intp]:
        return self.row[:, 0] // ROWS_PER_MINUTE

    def scatter(self, values: Array, destination: Array) -> None:
        """Writes the measured rows of `values` to `destination`, which is [row, lead]."""
        mask = self.is_measured
        destination[self.row[mask], self.lead[mask]] = np.broadcast_to(values, mask.shape)[mask]


def resample_beats(windows: WindowSummaries, row: NDArray[np.intp], lead: NDArray[np.intp]) -> Floats:
    """[row, graph sample]. Converting in batches bounds the memory for a long recording."""
    batches = (slice(first, first + _BATCH_ROWS) for first in range(0, max(len(row), 1), _BATCH_ROWS))
    return np.concatenate(
        [windows.mean_beat_uv[row[batch], lead[batch]].astype(np.float32) @ RESAMPLING.T for batch in batches]
    )


def build_lead_minutes(rows: Rows, windows: WindowSummaries, track: Track) -> LeadMinutes:
    minute, first, count = np.unique(track.row // ROWS_PER_MINUTE, return_index=True, return_counts=True)
    clock_row = minute[:, None] * ROWS_PER_MINUTE + np.arange(ROWS_PER_MINUTE)
    position = np.minimum(np.searchsorted(track.row, clock_row), (first + count - 1)[:, None])
    row, lead, scale = track.row[position], track.lead[position], track.factor[position]
    beats_uv = resample_beats(windows, row.ravel(), lead.ravel()).reshape(*row.shape, -1)
    if np.median(beats_uv[..., 6:11].sum(axis=-1) * scale) < 0:
        scale = -scale
    beats_uv *= scale[..., None]
    with_rate = track.row[np.isfinite(rows.heart_rate_bpm[track.row])]
    rate_bpm = (
        np.interp(row, with_rate, rows.heart_rate_bpm[with_rate])
        if len(with_rate)
        else np.full(row.shape, _DEFAULT_RATE_BPM)
    )
    rhythm = np.stack(
        [rate_bpm, rows.noise_uv[row, lead] * abs(scale), rows.st_point_s[row]], axis=-1, dtype=np.float32
    )
    return LeadMinutes(lead, row, row == clock_row, scale, beats_uv, rhythm, rows.st_uv[row, lead] * scale)


def sample_st_uv(beats_uv: Floats, rhythm: Floats) -> Floats:
    """The level of the graphs' beats at each row's ST point."""
    weights = compute_gaussian_weights(rhythm[..., ST_POINT], SAMPLE_TIME_S, ST_SMOOTHING_S)
    return np.asarray((beats_uv * weights).sum(axis=-1))
