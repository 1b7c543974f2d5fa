"""Compares the ST levels that Long-Term ST annotations state with those measured in a recording.

It is the only evidence of where such a file belongs, since it holds neither beats nor a sampling rate.
"""

import re
from collections.abc import Sequence

import numpy as np

from isoline.common.intervals import TimeSet
from isoline.recordings.recording import Recording
from isoline.review.exchange.st_notation import Note
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S

_REFERENCE_NOTE = re.compile(r"LRST(\d+)([+-]\d+)")
_DEVIATION_NOTE = re.compile(r"[(a]?(?:rt)?st(\d+)([+-]\d+)\)?")
_MAX_LEVEL_COUNT = 60
_MIN_LEVEL_COUNT = 8
_MIN_STATED_SD_UV = 15.0


def correlate_st_levels(notes: Sequence[Note], recording: Recording, signal: TimeSet) -> float | None:
    """The correlation in the lead that agrees best; None if the levels are too few or too alike."""
    times_s, stated_uv = _list_stated_levels(notes)
    indices = np.flatnonzero(signal.measure_fraction(times_s, times_s + ROW_S) > 0.99)
    indices = indices[:: max(-(-len(indices) // _MAX_LEVEL_COUNT), 1)]
    rows = (times_s[indices] // ROW_S).astype(int).tolist()
    measured_uv = np.array([measure_chunk(recording, row, row + 1).rows.st_uv[0] for row in rows])
    correlations = []
    for lead_uv in measured_uv.T:
        pairs_uv = np.stack([stated_uv[indices], lead_uv])[:, np.isfinite(lead_uv)]
        if pairs_uv.shape[1] >= _MIN_LEVEL_COUNT and pairs_uv[0].std() >= _MIN_STATED_SD_UV:
            correlations.append(float(np.corrcoef(pairs_uv)[0, 1]) if np.ptp(pairs_uv[1]) else 0.0)
    return max(correlations, default=None)


def _list_stated_levels(notes: Sequence[Note]) -> tuple[np.ndarray, np.ndarray]:
    """Times and levels in the lead with the most references. A deviation is added to the local reference."""
    references, deviations = (
        np.array(
            [
                (int(match[1]), note.time_s, int(match[2]))
                for note in notes
                if (match := pattern.fullmatch(note.text.partition("\0")[0].strip()))
            ]
        ).reshape(-1, 3)
        for pattern in (_REFERENCE_NOTE, _DEVIATION_NOTE)
    )
    if not len(references):
        return np.empty(0), np.empty(0)
    lead = np.bincount(references[:, 0].astype(int)).argmax()
    references, deviations = (table[table[:, 0] == lead, 1:] for table in (references, deviations))
    deviations[:, 1] += np.interp(deviations[:, 0], *references.T)
    return tuple(np.concatenate([references, deviations]).T)
