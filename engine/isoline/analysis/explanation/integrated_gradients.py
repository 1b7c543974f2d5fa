"""Integrated gradients for one lead at one row, from the bundle's gradient graph.

The path starts where nothing has changed: every beat is its reference beat, at the reference's rate. The
reference stays fixed. The attributed output is the log-odds of an episode, which does not saturate.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.detector import add_context, build_episode_inputs
from isoline.analysis.detection.lead_minutes import HEART_RATE, Track
from isoline.analysis.detection.reference_attention import (
    BEAT_COLUMNS,
    BLOCK_MINUTES,
    RATE_COLUMN,
    build_segment,
    compute_references,
)
from isoline.analysis.model.bundle import GraphRunner
from isoline.analysis.results import Analysis
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.signal.measurements import Floats

EXPLAINED_HALF_SPAN_ROWS = 2
"""The beats of the rows that temporal attention pools are attributed sample by sample."""


class PathPoint(NamedTuple):
    """The episode graph's inputs that move along the path, [minute, row of the minute, ...]."""

    beats_uv: Floats
    rhythm: Floats


@dataclass(frozen=True)
class Attribution:
    mean_gradients: PathPoint
    values: PathPoint
    steps: int
    change: float
    """Of the log-odds, from the path's start to its end."""

    @property
    def shortfall(self) -> float:
        return abs(sum(float(part.sum(dtype=np.float64)) for part in self.values) - self.change)


class LeadIntegrationPath:
    def __init__(self, runner: GraphRunner, analysis: Analysis, lead: int, row: int) -> None:
        """`row` must be readable in `lead`."""
        self.runner, self.lead, self.row = runner, lead, row
        trend = analysis.trend
        track = Track.from_mask(trend.track == trend.track[row, lead], trend.track_factor)
        self.segment = build_segment(analysis.rows, analysis.windows, track, trend.is_long_shift)
        minutes = self.segment.minutes
        self.minute_index = int(np.searchsorted(minutes.minute, row // ROWS_PER_MINUTE))
        index = add_context(runner, self.minute_index, self.minute_index + 1, len(minutes.row))
        blocks = range(index[0] // BLOCK_MINUTES, index[-1] // BLOCK_MINUTES + 1)
        references, offset = compute_references(runner, self.segment, blocks), blocks.start * BLOCK_MINUTES
        self.inputs = build_episode_inputs(minutes, references, index, offset)
        self.source_row: NDArray[np.intp] = minutes.row[index]
        self.target = len(index) // 2, row % ROWS_PER_MINUTE
        self.scale = float(minutes.scale[index][self.target])
        self.reference_uv = references.beat_uv[self.minute_index - offset] / self.scale
        """[BEAT_SAMPLES], in the lead's own polarity and gain."""
        self.is_explained = np.abs(self.source_row - row) <= EXPLAINED_HALF_SPAN_ROWS
        # The beats beyond an electrode change cannot be drawn on this reference.
        self.is_explained &= (minutes.lead[index] == lead) & (minutes.scale[index] == self.scale)

        reference = self.inputs.references[:, :1]
        rhythm = self.inputs.rhythm.copy()
        rhythm[..., HEART_RATE] = reference[..., RATE_COLUMN]
        # All explained beats start from the one reference beat that is drawn.
        beats_uv = np.where(self.is_explained[..., None], reference[self.target[0]], reference)[
            ..., BEAT_COLUMNS
        ]
        self.start, self.end = (
            PathPoint(beats_uv, rhythm),
            PathPoint(self.inputs.beats_uv, self.inputs.rhythm),
        )

    def build_feed(self, point: PathPoint) -> dict[str, Floats]:
        return {name: values[None] for name, values in (self.inputs._asdict() | point._asdict()).items()}

    def compute_log_odds(self, point: PathPoint) -> float:
        return float(self.runner.run("episode", self.build_feed(point))["logits"][0][self.target])

    @cached_property
    def change(self) -> float:
        return self.compute_log_odds(self.end) - self.compute_log_odds(self.start)

    def integrate(self, steps: int) -> Attribution:
        """By Gauss-Legendre quadrature, as Captum does."""
        nodes, weights = np.polynomial.legendre.leggauss(steps)
        moves = [end - start for start, end in zip(self.start, self.end, strict=True)]
        totals = [np.zeros_like(move) for move in moves]
        row_weight = np.zeros(self.source_row.shape, np.float32)
        row_weight[self.target] = 1
        for fraction, weight in zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True):
            point = PathPoint(
                *(start + fraction * move for start, move in zip(self.start, moves, strict=True))
            )
            gradients = self.runner.run(
                "episode_gradient", self.build_feed(point) | {"row_weight": row_weight[None]}
            )
            for total, name in zip(totals, PathPoint._fields, strict=True):
                total += weight * gradients[f"{name}_gradient"][0]
        values = PathPoint(*(total * move for total, move in zip(totals, moves, strict=True)))
        return Attribution(PathPoint(*totals), values, steps, self.change)
