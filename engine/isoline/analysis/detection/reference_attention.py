"""Runs the reference graph, whose attention chooses the minutes that form each minute's reference beat."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import (
    HEART_RATE,
    SAMPLE_TIME_S,
    LeadMinutes,
    Track,
    build_lead_minutes,
    sample_st_uv,
)
from isoline.analysis.model.bundle import GraphRunner
from isoline.analysis.results import WindowSummaries
from isoline.signal.measurements import BEAT_SAMPLES, Floats, Rows

BLOCK_MINUTES, CONTEXT_MINUTES = 240, 180
"""Each block of readable minutes attends to itself, and to this many unshifted minutes on either side."""
_MIN_ELIGIBLE_MINUTES = 2
"""A track that lies within a long shift has no other reference than its own minutes."""
_EDGE_MINUTES = 16
"""The first and the last minute are repeated as ineligible padding, as in training."""

# Columns of the attention's values. The episode graph reads the beat and the rate.
BEAT_COLUMNS = slice(0, len(SAMPLE_TIME_S))
RATE_COLUMN = len(SAMPLE_TIME_S)
DETECTOR_COLUMNS = slice(0, RATE_COLUMN + 1)
_ST_OFFSET_COLUMN = RATE_COLUMN + 1
_FULL_BEAT_COLUMNS = slice(_ST_OFFSET_COLUMN + 1, None)
VALUE_COLUMNS = _FULL_BEAT_COLUMNS.start + BEAT_SAMPLES


class ReferenceInputs(NamedTuple):
    """The reference graph's inputs; the first axis is the minute."""

    beats_uv: Floats
    rhythm: Floats
    minute: Floats
    is_eligible: Floats
    """1 where the minute may serve as a reference, else 0."""
    values: Floats
    query_index: NDArray[np.int64]


class References(NamedTuple):
    values: Floats
    """[minute, head, column]. Index 0 is the mixture of the heads, which is the reference."""
    st_spread_uv: Floats
    """[minute]: the typical ST fluctuation in the surrounding hour."""
    beat_uv: Floats
    """[minute, BEAT_SAMPLES], of the mixture alone, since the heads' full beats would triple the memory."""

    def compute_st_uv(self, rhythm: Floats) -> Floats:
        """[minute, row]: the reference's level at each row's ST point, on the scale of `Rows.st_uv`."""
        mixture = self.values[:, :1]
        return sample_st_uv(mixture[..., BEAT_COLUMNS], rhythm) + mixture[..., _ST_OFFSET_COLUMN]


@dataclass(frozen=True)
class LeadSegment:
    """One track, ready for the reference graph."""

    minutes: LeadMinutes
    is_eligible: NDArray[np.bool_]
    """Whether each minute may serve as a reference."""
    windows: WindowSummaries

    @property
    def block_count(self) -> int:
        return -(-len(self.is_eligible) // BLOCK_MINUTES)

    def build_block_inputs(self, block: int) -> tuple[NDArray[np.intp], ReferenceInputs]:
        """Returns the indices of the minutes that the block attends to, and the graph's inputs."""
        minutes, eligible = self.minutes, np.flatnonzero(self.is_eligible)
        queries = np.arange(block * BLOCK_MINUTES, min((block + 1) * BLOCK_MINUTES, len(self.is_eligible)))
        before = eligible[eligible < queries[0]][-CONTEXT_MINUTES:]
        keys = np.r_[before, queries, eligible[eligible > queries[-1]][:CONTEXT_MINUTES]]
        is_eligible = np.pad(self.is_eligible[keys], _EDGE_MINUTES)
        keys, first_query = np.pad(keys, _EDGE_MINUTES, mode="edge"), len(before) + _EDGE_MINUTES
        beats_uv, rhythm = minutes.beats_uv[keys], minutes.rhythm[keys]
        full_beats_uv = self.windows.mean_beat_uv[minutes.row[keys], minutes.lead[keys]].astype(np.float32)
        st_offset_uv = minutes.st_uv[keys] - sample_st_uv(beats_uv, rhythm)
        values = (
            beats_uv,
            rhythm[..., [HEART_RATE]],
            st_offset_uv[..., None],
            full_beats_uv * minutes.scale[keys, :, None],
        )
        return keys, ReferenceInputs(
            beats_uv,
            rhythm,
            (minutes.minute[keys] - minutes.minute[queries[0]]).astype(np.float32),
            is_eligible.astype(np.float32),
            np.concatenate([part.mean(axis=1) for part in values], axis=-1),
            first_query + np.arange(len(queries)),
        )


def build_segment(
    rows: Rows, windows: WindowSummaries, track: Track, is_long_shift: NDArray[np.bool_]
) -> LeadSegment:
    """`is_long_shift` is [row, lead]. A shift in any lead counts, since the others show it less clearly."""
    minutes = build_lead_minutes(rows, windows, track)
    is_shifted = is_long_shift[minutes.row[:, 0]].any(axis=1)
    # The minutes beside a long shift may hold part of its ramp.
    is_eligible = np.convolve(is_shifted, np.ones(3))[1:-1] == 0
    return LeadSegment(minutes, is_eligible | (is_eligible.sum() < _MIN_ELIGIBLE_MINUTES), windows)


def compute_references(runner: GraphRunner, segment: LeadSegment, blocks: range | None = None) -> References:
    """For the minutes of `blocks`, by default all."""
    parts = []
    for block in blocks or range(segment.block_count):
        outputs = _run_graph(runner, segment.build_block_inputs(block)[1])
        values = outputs["references"]
        detector_values, beat_uv = values[..., : _FULL_BEAT_COLUMNS.start], values[:, 0, _FULL_BEAT_COLUMNS]
        parts.append((detector_values.copy(), outputs["st_spread_uv"], beat_uv.copy()))
    return References(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def compute_attention(
    runner: GraphRunner, segment: LeadSegment, index: int
) -> tuple[NDArray[np.intp], Floats]:
    """Returns the minutes that minute `index` attended to, and their weights, which sum to 1."""
    keys, inputs = segment.build_block_inputs(index // BLOCK_MINUTES)
    query_index = inputs.query_index[[index % BLOCK_MINUTES]]
    return keys, _run_graph(runner, inputs._replace(query_index=query_index))["attention"][0]


def _run_graph(runner: GraphRunner, inputs: ReferenceInputs) -> dict[str, Floats]:
    outputs = runner.run("reference", {name: values[None] for name, values in inputs._asdict().items()})
    return {name: values[0] for name, values in outputs.items()}
