"""Finds ST shifts that outlast the reference attention's span, so that they never serve as the reference.

A shift is bounded by a step in ST that the QRS and the heart rate do not share.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import EARLY_QRS_SAMPLES, HEART_RATE, LeadMinutes
from isoline.common.arrays import Array, view_windows
from isoline.common.intervals import find_true_runs

MIN_MINUTES, MAX_MINUTES = 4, 13 * 60
_SIDE_MINUTES, _RAMP_MINUTES = 3, 2
_MIN_STEP_UV = 90.0
_MIN_SINGLE_STEP_UV = 130.0
"""For a shift with only one isolated step, such as one that lasts to the end of the signal."""
_MAX_QRS_CHANGE = 0.25
_QRS_SPILL_FRACTION = 0.6
"""In a lead with a small QRS, this much of an ST step can appear in the end of the smoothed QRS."""
_MIN_UV_PER_BPM = 8.0
"""A step that is smaller than this multiple of the change in heart rate may be rate-related."""
_NEIGHBOURHOOD_MINUTES = 15
_MAX_STEP_GAP_MINUTES = 15
_MAX_STEP_RATIO, _MAX_LONG_STEP_RATIO = 2.0, 3.0
_LONG_MINUTES = 30
"""Posture can distort one step. A shift this long would be lost if unpaired, so its steps may differ more."""
_MAX_STEPS_PER_SHIFT = 60
_RETURN_RATIO = 0.8
"""An opposite step of this relative size ends a shift."""
_MIN_SHIFTED_FRACTION = 0.8


class _Step(NamedTuple):
    position: int
    """The index of the first minute after the step."""
    before_uv: float
    after_uv: float
    is_isolated: bool
    """Neither the QRS nor the heart rate shares the step."""

    @property
    def size_uv(self) -> float:
        return self.after_uv - self.before_uv


def find_long_shifts(minutes: LeadMinutes) -> NDArray[np.bool_]:
    """Returns whether each minute lies within a long shift."""
    level_uv, clock = np.median(minutes.st_uv, axis=1), minutes.minute
    is_shifted = np.zeros(len(level_uv), bool)
    steps = _find_steps(minutes, level_uv)
    pairs = []
    for index, onset in enumerate(steps):
        for offset in steps[index + 1 : index + _MAX_STEPS_PER_SHIFT]:
            if (duration := clock[offset.position] - clock[onset.position]) > MAX_MINUTES:
                break
            if duration >= MIN_MINUTES and _bounds_shift(level_uv, onset, offset):
                priority = (
                    onset.is_isolated and offset.is_isolated,
                    min(abs(onset.size_uv), abs(offset.size_uv)),
                )
                pairs.append((priority, onset.position, offset.position))
            if offset.is_isolated and -offset.size_uv / onset.size_uv >= _RETURN_RATIO:
                break
    for _, first, stop in sorted(pairs, reverse=True):
        if not is_shifted[first - 1 : stop + 1].any():
            is_shifted[first:stop] = True
    for step in steps:
        if step.is_isolated and not is_shifted[step.position - 1 : step.position + 1].any():
            is_shifted[_find_open_ended_shift(level_uv, step)] = True
    return is_shifted if (~is_shifted).sum() >= _NEIGHBOURHOOD_MINUTES else np.zeros_like(is_shifted)


def _find_steps(minutes: LeadMinutes, level_uv: Array) -> list[_Step]:
    lag = _SIDE_MINUTES + _RAMP_MINUTES
    if len(level_uv) < lag + _SIDE_MINUTES:
        return []
    median_uv = np.median(view_windows(level_uv, _SIDE_MINUTES), axis=-1)
    change_uv = median_uv[lag:] - median_uv[:-lag]
    steps = []
    for sign in (1, -1):
        for first, stop in find_true_runs(sign * change_uv >= _MIN_STEP_UV):
            index = (first + stop - 1) // 2
            before, after = (slice(start, start + _SIDE_MINUTES) for start in (index, index + lag))
            before_uv, after_uv = float(median_uv[index]), float(median_uv[index + lag])
            around_uv = sign * (level_uv[before.start : after.stop] - (before_uv + after_uv) / 2)
            position = before.start + int(np.cumsum(around_uv)[:-1].argmin()) + 1
            gap_minutes = minutes.minute[position] - minutes.minute[position - 1]
            if gap_minutes <= _MAX_STEP_GAP_MINUTES:
                is_isolated = _is_otherwise_unchanged(minutes, after_uv - before_uv, before, after)
                steps.append(_Step(position, before_uv, after_uv, is_isolated))
    return sorted(steps)


def _is_otherwise_unchanged(minutes: LeadMinutes, step_uv: float, *sides: slice) -> bool:
    qrs_uv = [np.median(minutes.beats_uv[side, :, EARLY_QRS_SAMPLES], axis=(0, 1)) for side in sides]
    rate_bpm = [np.median(minutes.rhythm[side, :, HEART_RATE]) for side in sides]
    return bool(
        np.linalg.norm(qrs_uv[1] - qrs_uv[0])
        <= max(_MAX_QRS_CHANGE * np.linalg.norm(qrs_uv, axis=1).max(), _QRS_SPILL_FRACTION * abs(step_uv))
        and abs(rate_bpm[1] - rate_bpm[0]) <= abs(step_uv) / _MIN_UV_PER_BPM
    )


def _bounds_shift(level_uv: Array, onset: _Step, offset: _Step) -> bool:
    # One step may coincide with exercise or a posture change, if the other is large.
    isolated_uv = [abs(step.size_uv) for step in (onset, offset) if step.is_isolated]
    if len(isolated_uv) < 2 and sum(isolated_uv) < _MIN_SINGLE_STEP_UV:
        return False
    max_ratio = _MAX_LONG_STEP_RATIO if offset.position - onset.position >= _LONG_MINUTES else _MAX_STEP_RATIO
    if not 1 / max_ratio <= -onset.size_uv / offset.size_uv <= max_ratio:
        return False
    sign, inside = np.sign(onset.size_uv), slice(onset.position, offset.position)
    margin_uv = min(abs(onset.size_uv), abs(offset.size_uv)) / 2
    # The time between two episodes is also bounded by opposite steps, but lies at the usual level.
    before_uv, after_uv = level_uv[: inside.start][::-1], level_uv[inside.stop :]
    usual_uv = np.median(np.r_[before_uv[:MAX_MINUTES], after_uv[:MAX_MINUTES]])
    neighbours_uv = [np.median(side_uv[:_NEIGHBOURHOOD_MINUTES]) for side_uv in (before_uv, after_uv)]
    return bool(
        (sign * (level_uv[inside] - usual_uv) >= margin_uv).mean() >= _MIN_SHIFTED_FRACTION
        and (sign * (np.median(level_uv[inside]) - neighbours_uv) >= margin_uv).all()
    )


def _find_open_ended_shift(level_uv: Array, step: _Step) -> slice:
    """If the level never returns, the side that is clearly further from the isoelectric line is shifted."""
    sides = slice(0, step.position), slice(step.position, None)
    beyond_uv = np.sign(step.size_uv) * (level_uv - (step.before_uv + step.after_uv) / 2)
    is_permanent = min((beyond_uv[sides[0]] < 0).mean(), (beyond_uv[sides[1]] > 0).mean()) >= 0.9
    outward_uv = abs(step.after_uv) - abs(step.before_uv)
    is_long = min(step.position, len(level_uv) - step.position) >= _NEIGHBOURHOOD_MINUTES
    if (
        is_permanent
        and is_long
        and abs(step.size_uv) >= _MIN_SINGLE_STEP_UV
        and abs(outward_uv) >= abs(step.size_uv) / 2
    ):
        return sides[outward_uv > 0]
    return slice(0)
