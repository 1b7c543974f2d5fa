"""Movement and posture from an accelerometer."""

import numpy as np

from isoline.common.arrays import divide_or_nan, pad_constant
from isoline.recordings.recording import Recording
from isoline.signal.measurements import ROW_S, Floats

_POSTURE_LAG_ROWS = 2
"""A change of posture can span two rows, so posture is compared with that of two rows before."""


def measure_motion(recording: Recording, first_row: int, stop_row: int) -> tuple[Floats, Floats]:
    """Returns, per row, the RMS acceleration about its mean and the rotation of the gravity vector."""
    row_count = stop_row - first_row
    missing = np.full(row_count, np.nan, np.float32)
    start_s, stop_s = first_row * ROW_S, min(stop_row * ROW_S, recording.duration_s)
    if recording.read_acceleration is None or stop_s <= start_s:
        return missing, missing.copy()
    samples_g = recording.read_acceleration(start_s, stop_s).astype(np.float64)
    time_s = (np.arange(len(samples_g)) + 0.5) * (stop_s - start_s) / max(len(samples_g), 1)
    is_finite = np.isfinite(samples_g).all(axis=1)
    row, samples_g = (time_s[is_finite] // ROW_S).astype(np.intp), samples_g[is_finite]

    count = np.bincount(row, minlength=row_count)
    gravity = np.stack([divide_or_nan(np.bincount(row, axis, row_count), count) for axis in samples_g.T])
    squares = ((samples_g - gravity.T[row]) ** 2).sum(axis=1)
    motion_g = np.sqrt(divide_or_nan(np.bincount(row, squares, row_count), count))

    direction = divide_or_nan(gravity, np.linalg.norm(gravity, axis=0))
    earlier = pad_constant(direction, _POSTURE_LAG_ROWS, 0, np.nan)[:, :row_count]
    rotation_deg = np.degrees(np.arccos(np.clip((direction * earlier).sum(axis=0), -1, 1)))
    return motion_g.astype(np.float32), rotation_deg.astype(np.float32)
