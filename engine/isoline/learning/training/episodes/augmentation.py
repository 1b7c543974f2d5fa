"""Random changes to training crops, which keep the episode model from memorizing a few dozen patients."""

import math
from dataclasses import dataclass, fields

import torch
from torch import Tensor

from isoline.analysis.detection.lead_minutes import HEART_RATE, NOISE
from isoline.clinical import EPISODE_EDGE_UV, EPISODE_PEAK_UV
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.learning.network.episode_layers import ISOELECTRIC_S, SampleWindow

CONTEXT_MINUTES, SCORED_MINUTES = 256, 80
"""The reference attends over a whole crop; only its middle is scored."""
_SCORED_ROWS = SCORED_MINUTES * ROWS_PER_MINUTE
_PEAK_MARGIN_UV = 10.0
_SAMPLES_BEFORE_J = 11


@dataclass
class Crops:
    """Tensors over [crop, minute, row of the minute, ...]. `minute` and `is_eligible` have no row axis."""

    beats_uv: Tensor
    rhythm: Tensor
    minute: Tensor
    is_eligible: Tensor
    is_episode: Tensor
    is_labelled: Tensor
    deviation_uv: Tensor


class Augmenter:
    def __init__(self, beat_pool_uv: Tensor, change_shapes: Tensor) -> None:
        """`change_shapes` are real ischemic changes of the beat, per microvolt of ST deviation."""
        self.beat_pool_uv, self.change_shapes, self.window = beat_pool_uv, change_shapes, SampleWindow()
        row_count = CONTEXT_MINUTES * ROWS_PER_MINUTE
        self.row = torch.arange(row_count).reshape(1, CONTEXT_MINUTES, -1) - row_count / 2

    def apply(self, crops: Crops) -> Crops:
        self.crop_count = len(crops.minute)
        self._transplant_baseline(crops)
        self._add_long_shift(crops)
        for _ in range(2):
            self._add_episode(crops)
        self._add_posture_step(crops)
        self._add_noise(crops)
        self._vary_gain(crops)
        self._shorten(crops)
        is_reversed = torch.rand(self.crop_count) < 0.5
        for values in (getattr(crops, field.name) for field in fields(crops)):
            values[is_reversed] = values[is_reversed].flip(tuple(range(1, min(values.ndim, 3))))
        return crops

    def _transplant_baseline(self, crops: Crops) -> None:
        """Moves the resting beat towards another patient's, and keeps the changes."""
        difference_uv = self._choose(self.beat_pool_uv) - crops.beats_uv.mean((1, 2), keepdim=True)
        crops.beats_uv += difference_uv * (self._draw(0, 1) * self._draw_mask(0.5))[..., None]

    def _add_episode(self, crops: Crops) -> None:
        position = (self.row - self._draw(-0.42, 0.42) * _SCORED_ROWS) / self._draw_log(2, 50)
        position = torch.where(position > 0, position * torch.exp(0.2 + 0.5 * self._draw_normal()), position)
        course = torch.exp(-(position.abs() ** (1.5 + 8 * self._draw(0, 1) ** 2)).clamp(max=30))
        course = course * self._draw_mask(0.7) * ~_any_row(crops.is_episode & (course > 0.05))
        crops.rhythm[..., HEART_RATE] += 35 * self._draw(0, 1) ** 2 * course
        self._graft(crops, course, self._draw_log(40, 540))

    def _add_long_shift(self, crops: Crops) -> None:
        """A plateau that is excluded from the reference, as `find_long_shifts` does in the product."""
        onset = self._draw(-1.3, 0.3) * _SCORED_ROWS
        offset = onset + self._draw_log(120, 2400)
        ramp = self._draw_log(1, 18)
        course = ((self.row - onset) / ramp).clamp(0, 1) * ((offset - self.row) / ramp).clamp(0, 1)
        course = course * self._draw_mask(0.15) * ~_any_row(crops.is_episode & (course > 0))
        course = course * _any_row((course == 0) & crops.is_eligible[..., None] & (self.row < onset - 60))
        crops.is_eligible &= ~(course > 0).any(2)
        self._graft(crops, course, self._draw_log(110, 400))

    def _graft(self, crops: Crops, course: Tensor, size_uv: Tensor) -> None:
        added_uv = course * size_uv * self._draw_normal().sign()
        shape = self._choose(self.change_shapes)
        shape[..., :_SAMPLES_BEFORE_J] *= self._draw(0, 1)[..., None] ** 2
        crops.beats_uv += added_uv[..., None] * shape
        crops.deviation_uv += added_uv
        total_uv = torch.where(crops.deviation_uv.isnan(), added_uv, crops.deviation_uv).abs()
        peak_uv = (total_uv * (course > 0.5)).flatten(1).topk(4).values[:, -1, None, None]
        is_inside = course > 0.1
        crops.is_episode |= (
            is_inside & (total_uv > EPISODE_EDGE_UV) & (peak_uv > EPISODE_PEAK_UV + _PEAK_MARGIN_UV)
        )
        crops.is_labelled &= ~(is_inside & ((peak_uv - EPISODE_PEAK_UV).abs() <= _PEAK_MARGIN_UV))

    def _add_posture_step(self, crops: Crops) -> None:
        """QRS and ST step together, and the reference must follow. Some steps are electrode changes."""
        onset = self._draw(-0.5, 0.33) * _SCORED_ROWS
        is_held = (self.row > onset) & (self.row < onset + self._draw_log(15, 500)) & self._draw_mask(0.35)
        is_held &= ~_any_row(is_held & crops.is_episode)
        time_s, beat_uv = (
            self.window.sample_time_s,
            crops.beats_uv[:, CONTEXT_MINUTES // 2, None].mean(2, True),
        )
        gain = (self._draw_normal().sign() * self._draw(0.12, 0.42))[..., None]
        posture_uv = (
            beat_uv * gain * torch.where(time_s > 0.07, self._draw(0, 1)[..., None], 1.0)
            + self._choose(self.beat_pool_uv) * 0.12 * self._draw_normal()[..., None]
            + self._choose(self.change_shapes) * (time_s > 0.05) * 70 * self._draw_normal()[..., None]
        )
        rescaled_uv = beat_uv * (self._draw_log(0.4, 2.5) - 1)[..., None]
        crops.beats_uv += is_held[..., None] * torch.where(
            self._draw_mask(0.15)[..., None], rescaled_uv, posture_uv
        )

    def _add_noise(self, crops: Crops) -> None:
        """The slow error that noise leaves in a mean beat. It is zero at the isoelectric point."""
        bursts = torch.exp(0.5 * torch.randn(self.crop_count, CONTEXT_MINUTES, 1))
        error_uv = self._draw_log(4, 30) * self._draw_mask(0.5) * bursts
        time_s = self.window.sample_time_s - ISOELECTRIC_S
        shapes = torch.stack([1.3 * torch.tanh(time_s / 0.15), 0.8 * torch.sin(14 * time_s)])
        white = torch.randn(self.crop_count, CONTEXT_MINUTES * ROWS_PER_MINUTE + 1, len(shapes))
        correlated = (0.9 * white[:, 1:] + 0.45 * white[:, :-1]).unflatten(1, (CONTEXT_MINUTES, -1))
        crops.beats_uv += error_uv[..., None] * correlated @ shapes
        crops.rhythm[..., NOISE] = torch.hypot(crops.rhythm[..., NOISE], error_uv)

    def _vary_gain(self, crops: Crops) -> None:
        """The QRS varies more than the rest, as it does with a recorder's bandwidth."""
        gain = torch.exp(0.06 * self._draw_normal()) * self._draw_normal().sign()
        qrs_gain = torch.exp(0.15 * self._draw_normal())[..., None]
        crops.beats_uv *= gain[..., None] * torch.where(self.window.sample_time_s.abs() < 0.07, qrs_gain, 1.0)
        crops.deviation_uv *= gain
        crops.rhythm[..., HEART_RATE] *= torch.exp(0.07 * self._draw_normal())

    def _shorten(self, crops: Crops) -> None:
        """Imitates a recording of a few minutes, in which an episode can outweigh the baseline around it."""
        index = torch.arange(CONTEXT_MINUTES)
        has_episode = crops.is_episode.any(2)
        is_scored = (index - CONTEXT_MINUTES // 2).abs() < SCORED_MINUTES // 2 - 5
        centre = torch.multinomial((has_episode + 0.01) * is_scored, 1)
        first, last = (centre + sign * self._draw_log(2, 14)[:, 0].long() for sign in (-1, 1))
        is_inside = (index >= first) & (index <= last) & crops.is_eligible
        is_short = self._draw_mask(0.3)[:, 0] & ((is_inside & ~has_episode).sum(1, keepdim=True) >= 2)
        source = torch.where(is_short, index.clamp(first, last), index)
        for field in fields(crops):
            setattr(
                crops, field.name, getattr(crops, field.name)[torch.arange(self.crop_count)[:, None], source]
            )
        crops.is_eligible &= source == index
        crops.is_labelled &= (source == index)[..., None]

    def _choose(self, beats: Tensor) -> Tensor:
        return beats[torch.randint(len(beats), (self.crop_count, 1, 1))]

    def _draw(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self.crop_count, 1, 1)

    def _draw_log(self, low: float, high: float) -> Tensor:
        return self._draw(math.log(low), math.log(high)).exp()

    def _draw_normal(self) -> Tensor:
        return torch.randn(self.crop_count, 1, 1)

    def _draw_mask(self, probability: float) -> Tensor:
        return self._draw(0, 1) < probability


def _any_row(mask: Tensor) -> Tensor:
    return mask.flatten(1).any(1)[:, None, None]
