"""Runs the episode graph on each lead against its reference, and combines the leads."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.electrode_changes import find_tracks, iterate_tracks
from isoline.analysis.detection.lead_combination import DEFAULT_COMBINATION, LeadCombination
from isoline.analysis.detection.lead_minutes import LeadMinutes, build_lead_minutes
from isoline.analysis.detection.long_shifts import find_long_shifts
from isoline.analysis.detection.reference_attention import (
    BLOCK_MINUTES,
    DETECTOR_COLUMNS,
    RATE_COLUMN,
    References,
    build_segment,
    compute_references,
)
from isoline.analysis.model.bundle import GraphRunner
from isoline.analysis.results import RecordingMeasurements
from isoline.common.arrays import apply_sigmoid
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.signal.measurements import BEAT_SAMPLES, Floats


class EpisodeInputs(NamedTuple):
    """The episode graph's inputs; the first axis is the minute."""

    beats_uv: Floats
    rhythm: Floats
    references: Floats
    st_spread_uv: Floats


@dataclass(frozen=True)
class Detection:
    """Arrays over [row, lead]; NaN where the lead has no output."""

    logit: Floats
    """Of an episode of either kind."""
    st_reference_uv: Floats
    st_deviation_uv: Floats
    reference_rate_bpm: Floats
    is_long_shift: NDArray[np.bool_]
    reference_beat_uv: NDArray[np.float16]
    """[minute, lead, BEAT_SAMPLES]."""
    track: NDArray[np.int32]
    track_factor: Floats
    combination: LeadCombination
    input_gain: float

    @cached_property
    def probability(self) -> Floats:
        """[row]: of an episode of either kind in any lead."""
        return self.combination.combine(apply_sigmoid(self.logit))

    @property
    def has_long_shift(self) -> NDArray[np.bool_]:
        return np.asarray(self.is_long_shift.any(axis=1))

    @property
    def largest_deviation_uv(self) -> Floats:
        return np.asarray(np.fmax.reduce(np.abs(self.st_deviation_uv), axis=1) * self.input_gain)


def detect_deviations(
    measured: RecordingMeasurements,
    runner: GraphRunner,
    combination: LeadCombination = DEFAULT_COMBINATION,
    input_gain: float = 1.0,
) -> Detection:
    """The detector reads voltages times `input_gain`. The returned ones are as recorded."""
    rows = measured.rows
    row_count, lead_count = rows.quality.shape
    logit, reference_uv, rate_bpm = np.full((3, row_count, lead_count), np.nan, np.float32)
    is_long_shift = np.zeros((row_count, lead_count), bool)
    beat_uv = np.full((-(-row_count // ROWS_PER_MINUTE), lead_count, BEAT_SAMPLES), np.nan, np.float16)
    track, factor = find_tracks(rows, measured.windows)
    factor *= input_gain
    for members in iterate_tracks(track, factor):
        minutes = build_lead_minutes(rows, measured.windows, members)
        minutes.scatter(find_long_shifts(minutes)[:, None], is_long_shift)
    for members in iterate_tracks(track, factor):
        segment = build_segment(rows, measured.windows, members, is_long_shift)
        minutes, references = segment.minutes, compute_references(runner, segment)
        minutes.scatter(_compute_logits(runner, minutes, references), logit)
        minutes.scatter(references.compute_st_uv(minutes.rhythm) / minutes.scale, reference_uv)
        minutes.scatter(references.values[:, :1, RATE_COLUMN], rate_bpm)
        beat_uv[minutes.minute, minutes.lead[:, -1]] = references.beat_uv / minutes.scale[:, -1:]
    return Detection(
        logit,
        reference_uv,
        rows.st_uv - reference_uv,
        rate_bpm,
        is_long_shift,
        beat_uv,
        track,
        factor,
        combination,
        input_gain,
    )


def build_episode_inputs(
    minutes: LeadMinutes, references: References, index: NDArray[np.intp], reference_offset: int = 0
) -> EpisodeInputs:
    """For the minutes at `index`. `references` begins at minute `reference_offset`."""
    return EpisodeInputs(
        minutes.beats_uv[index],
        minutes.rhythm[index],
        references.values[index - reference_offset, :, DETECTOR_COLUMNS],
        references.st_spread_uv[index - reference_offset],
    )


def add_context(runner: GraphRunner, first: int, stop: int, minute_count: int) -> NDArray[np.intp]:
    """The minute indices from `first` to `stop` with the receptive field, repeating the segment's ends."""
    context = runner.receptive_field_rows // ROWS_PER_MINUTE
    return np.arange(first - context, stop + context).clip(0, minute_count - 1)


def _compute_logits(runner: GraphRunner, minutes: LeadMinutes, references: References) -> Floats:
    blocks, minute_count = [], len(minutes.row)
    for first in range(0, minute_count, BLOCK_MINUTES):
        count = min(BLOCK_MINUTES, minute_count - first)
        index = add_context(runner, first, first + count, minute_count)
        inputs = build_episode_inputs(minutes, references, index)
        (logits,) = runner.run("episode", {name: x[None] for name, x in inputs._asdict().items()})["logits"]
        blocks.append(logits[(len(index) - count) // 2 :][:count])
    return np.concatenate(blocks)
