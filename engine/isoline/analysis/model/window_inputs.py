"""The inputs of the window graph, and the outputs of the pattern graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.model.beat_voltages import compute_mean_rr_s
from isoline.signal.measurements import BEAT_TIME_S, Chunk, Floats

STANDARD_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
UNKNOWN_LEAD_ID = 0
LEAD_ID_COUNT = len(STANDARD_LEADS) + 1
RHYTHM_FEATURES = 6

PATTERN_OUTPUTS = ("pattern", "isc", "bundle_branch_block", "pacing", "atrial_fibrillation")

_QRS_SAMPLES = np.abs(BEAT_TIME_S) < 0.045


class WindowInputs(NamedTuple):
    """The window graph's inputs; the first axis is the window."""

    beats_uv: Floats
    polarity: Floats
    """+1 or -1: makes the QRS positive for the encoder, so that the result is invariant to lead inversion."""
    rhythm: Floats


def get_lead_ids(names: Sequence[str]) -> NDArray[np.int64]:
    return np.array(
        [STANDARD_LEADS.index(name) + 1 if name in STANDARD_LEADS else UNKNOWN_LEAD_ID for name in names]
    )


def build_window_inputs(chunk: Chunk, row: NDArray[np.intp], lead: NDArray[np.intp]) -> WindowInputs:
    """For the readable windows at these pairs of row (within the chunk) and lead."""
    rows = chunk.rows
    beats_uv = chunk.windows.beats_uv[row, lead]
    mean_rr_s = compute_mean_rr_s(rows)[row, None]
    rr_s = chunk.windows.rr_s[row, lead]
    log_rr_ratio = np.clip(np.log(np.where(rr_s > 0, rr_s, mean_rr_s) / mean_rr_s), -0.7, 0.7)
    features = (
        3.0 * np.log(mean_rr_s / 0.8),
        8.0 * log_rr_ratio,
        8.0 * np.abs(log_rr_ratio),
        np.log1p(rows.rmssd_ms[row, None] / mean_rr_s / 30.0),
        np.log1p(rows.sdnn_ms[row, None] / mean_rr_s / 30.0),
        4.0 * rows.ectopic_share[row, None],
    )
    qrs_area = beats_uv[..., _QRS_SAMPLES].sum(axis=(1, 2))
    return WindowInputs(
        beats_uv,
        np.where(qrs_area < 0, np.float32(-1), np.float32(1)),
        np.nan_to_num(np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)),
    )
