"""Augmented batches of PTB-XL beats, with any number of leads."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from isoline.analysis.model.window_inputs import STANDARD_LEADS, UNKNOWN_LEAD_ID
from isoline.learning.datasets.ptbxl import MeasuredRecords
from isoline.learning.network.bandwidth import BandwidthLimiter
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES, BEAT_TIME_S, BEATS_PER_WINDOW

# Leads per record and records per batch, in turn. Twelve-lead batches cost the most.
BATCH_SHAPES = (
    *((12, 48), (1, 192), (1, 192), (3, 64), (1, 192)),
    *((12, 48), (1, 192), (7, 48), (1, 192), (2, 96)),
)
# Added to lead II's random rank in [0, 1]: it is then about 3 in 4 of the single leads.
LEAD_II_PREFERENCE, SINGLE_LEAD_II_PREFERENCE = 0.3, 0.66
MAX_NOISE_UV, MAX_WANDER_UV, WANDER_KNOTS = 12.0, 18.0, 4
# Hypertrophy, blocks and the like are negatives too, but less certain ones than normal records.
ABNORMAL_NEGATIVE_WEIGHT = 0.15
OUTPUT_WEIGHTS = (3.0, 1.5, 0.7, 0.7, 0.5)
# PTB-XL has almost no acute ST elevation, and a model trained without it classifies it as normal.
SIMULATED_ELEVATION_FRACTION = 0.015
_LEAD_II = STANDARD_LEADS.index("II")


class Batch(NamedTuple):
    record: Tensor
    beats_uv: Tensor
    lead_ids: Tensor
    is_elevated: Tensor
    """Records given a simulated ST elevation, which their own labels and texts no longer describe."""


class PatternBatches:
    """Holds the measured records as tensors, and draws from those at `training`."""

    def __init__(self, measured: MeasuredRecords, training: np.ndarray, device: torch.device) -> None:
        self.beats_uv = torch.from_numpy(measured.beats_uv)
        self.mean_beat_uv = torch.from_numpy(measured.beats_uv.mean(axis=2, dtype=np.float32))
        self.readable = torch.from_numpy(measured.readable)
        self.polarity = torch.from_numpy(measured.polarity)
        self.rhythm = torch.from_numpy(measured.rhythm)
        self.labels = torch.tensor([record.labels for record in measured.records], device=device).float()
        self.weights = torch.tensor(OUTPUT_WEIGHTS, device=device).repeat(len(self.labels), 1)
        self.weights[[not record.in_paper_task for record in measured.records], 0] *= ABNORMAL_NEGATIVE_WEIGHT
        self.training = torch.from_numpy(training)
        self.device = device
        self._limit_bandwidth = BandwidthLimiter()
        self._batch_count = 0

    def sample_leads(self, record: Tensor, count: int, preference: Tensor | None = None) -> Tensor:
        """Random readable leads, repeated where a record has too few."""
        rank = torch.rand(len(record), len(STANDARD_LEADS)) + (0 if preference is None else preference)
        order = (rank + 10 * self.readable[record]).argsort(dim=1, descending=True)
        return order.gather(1, torch.arange(count) % self.readable[record].sum(1, keepdim=True))

    def build_unaugmented(self, record: Tensor, lead: Tensor) -> Batch:
        beats_uv = self.mean_beat_uv[record[:, None], lead].to(self.device)
        return Batch(record, beats_uv, lead.to(self.device) + 1, torch.zeros_like(record, dtype=torch.bool))

    def draw(self) -> Batch:
        lead_count, size = BATCH_SHAPES[self._batch_count % len(BATCH_SHAPES)]
        self._batch_count += 1
        record = self.training[torch.randint(len(self.training), (size,))]
        preference = SINGLE_LEAD_II_PREFERENCE if lead_count == 1 else LEAD_II_PREFERENCE
        is_lead_ii = torch.arange(len(STANDARD_LEADS)) == _LEAD_II
        lead = self.sample_leads(record, lead_count, preference * is_lead_ii)
        index = record[:, None], lead
        single_uv = self.beats_uv[(*index, torch.randint(BEATS_PER_WINDOW, (size, 1)))].float()
        beats_uv = _warp_time(torch.lerp(self.mean_beat_uv[index], single_uv, torch.rand(size, 1, 1) ** 2))
        beats_uv *= torch.exp(0.12 * torch.randn(size, 1, 1) + 0.08 * torch.randn(size, lead_count, 1))
        beats_uv += _simulate_noise_uv(size, lead_count)

        is_elevated = torch.rand(size) < SIMULATED_ELEVATION_FRACTION
        beats_uv[is_elevated] += _simulate_st_elevation_uv(int(is_elevated.sum()), lead_count)

        # Some records imitate a patch or the window graph's input: unnamed, upright or band-limited.
        is_unnamed = torch.rand(size, 1) < (0.35 if lead_count <= 3 else 0.03)
        is_upright = is_unnamed & (torch.rand(size, 1) < 0.7)
        beats_uv *= torch.where(is_upright, self.polarity[index], 1.0)[..., None]
        is_band_limited = torch.rand(size, 1) < torch.where(is_upright, 0.8, 0.05)
        beats_uv = torch.where(is_band_limited[..., None], self._limit_bandwidth(beats_uv), beats_uv)
        lead_ids = torch.where(is_unnamed, UNKNOWN_LEAD_ID, lead + 1)
        return Batch(record, beats_uv.to(self.device), lead_ids.to(self.device), is_elevated.to(self.device))

    def get_targets(self, record: Tensor, is_elevated: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Labels and their weights, [record, PATTERN_OUTPUTS]."""
        labels, weights = self.labels[record], self.weights[record]
        if is_elevated is not None:
            labels[is_elevated, 0] = 1.0
            weights[is_elevated, 0] = OUTPUT_WEIGHTS[0]
            weights[is_elevated, 1] = 0.0
        return labels, weights


def _simulate_noise_uv(size: int, lead_count: int) -> Tensor:
    """The white noise and baseline wander that remain in a mean beat."""
    wander = functional.interpolate(torch.randn(size, lead_count, WANDER_KNOTS), BEAT_SAMPLES, mode="linear")
    return torch.rand(size, 1, 1) * (MAX_NOISE_UV * torch.randn_like(wander) + MAX_WANDER_UV * wander)


def _simulate_st_elevation_uv(size: int, lead_count: int) -> Tensor:
    """An injury current from the J point through the T wave: 2.5 to 7 mm in one lead, less in others."""
    time_s = torch.tensor(BEAT_TIME_S, dtype=torch.float32)
    end_s = 0.26 + 0.1 * torch.rand(size, 1, 1)
    shape = torch.sigmoid((time_s - 0.025) / 0.01) * torch.sigmoid((end_s - time_s) / 0.025)
    shape = shape * (1 + 3 * torch.rand(size, 1, 1) * (time_s - 0.1))
    lead_gain = 1.5 * torch.rand(size, lead_count, 1) - 0.5
    lead_gain[:, 0] = 1.0
    return shape * lead_gain * (250 + 450 * torch.rand(size, 1, 1))


def _warp_time(beats_uv: Tensor) -> Tensor:
    """Each record slightly shifted and stretched in time, all its leads alike."""
    size = len(beats_uv)
    from_fiducial = torch.arange(BEAT_SAMPLES) - BEAT_FIDUCIAL_SAMPLE
    sample = (
        BEAT_FIDUCIAL_SAMPLE + from_fiducial * (1 + 0.04 * torch.randn(size, 1)) + 0.8 * torch.randn(size, 1)
    )
    grid_x = 2 * sample / (BEAT_SAMPLES - 1) - 1
    grid = torch.stack([grid_x, torch.zeros_like(grid_x)], -1)[:, None]
    return functional.grid_sample(beats_uv[:, :, None], grid, "bicubic", "border", align_corners=True)[
        :, :, 0
    ]
