"""Attention over minutes that chooses the reference. Its values are the minutes' own beats in microvolts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from isoline.analysis.detection.lead_minutes import HEART_RATE, NOISE, QRS_SAMPLES, ST_POINT
from isoline.analysis.model.beat_voltages import T_ORIGIN_S
from isoline.learning.network.episode_layers import (
    QRS_FLOOR_UV,
    DilatedConvolutions,
    SampleWindow,
    compute_soft_magnitude,
)
from isoline.learning.network.layers import compress, shift_rows

INITIAL_SPANS_MINUTES = (5.0, 20.0, 80.0, 300.0)
HEAD_COUNT = len(INITIAL_SPANS_MINUTES)
_PLAIN_SPANS_MINUTES = (6.0, 25.0, 100.0)
_FEATURE_COUNT = 30
_LAYER_COUNT = 5
_ST_SCALE_UV = 40.0
_MAX_QRS_DISTANCE = 0.3
"""Severe ischemia also changes the QRS, so the distance saturates and cannot confine attention to it."""
_MASKED = 1e4


class ReferenceOutput(NamedTuple):
    references: Tensor
    """[batch, query, 1 + head, column]: the mixture of the heads, then each head."""
    attention: Tensor
    """[batch, query, minute], of the mixture."""
    st_spread_uv: Tensor


class ReferenceAttention(nn.Module):
    """The logit from minute i to j is a learned quietness of j, less their distance in time, their distance
    in QRS shape, and learned barriers between them, which form at posture changes."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.window = SampleWindow()
        self.embed = nn.Linear(_FEATURE_COUNT, dim)
        self.convolutions = DilatedConvolutions(dim, _LAYER_COUNT)
        self.scores = nn.Linear(dim, 2 * HEAD_COUNT + 1)
        self.scores.weight.data *= 0.1
        nn.init.zeros_(self.scores.bias)
        self.log_span = nn.Parameter(torch.tensor(INITIAL_SPANS_MINUTES).log())
        self.log_qrs_weight = nn.Parameter(torch.zeros(HEAD_COUNT))
        self.log_barrier_weight = nn.Parameter(torch.zeros(HEAD_COUNT))

    def forward(
        self,
        beats_uv: Tensor,
        rhythm: Tensor,
        minute: Tensor,
        is_eligible: Tensor,
        values: Tensor,
        query_index: Tensor,
    ) -> ReferenceOutput:
        query = query_index[0]
        mask = (is_eligible[:, None] - 1) * _MASKED
        elapsed = (minute[:, :, None] - minute[:, None]).abs()
        qrs_uv = beats_uv[..., QRS_SAMPLES].mean(2)
        qrs_size_uv = (qrs_uv.square().sum(-1, keepdim=True) + QRS_FLOOR_UV**2).sqrt()
        features, st_spread_uv = self._compute_features(beats_uv, rhythm, qrs_uv, qrs_size_uv, elapsed - mask)
        scores = self.scores(self.convolutions(self.embed(features)).relu())

        shape = torch.cat([qrs_uv / qrs_size_uv, qrs_size_uv.log()], -1)
        shape = shape - shape.mean(1, keepdim=True)
        norm = shape.square().sum(-1)
        squared = norm[:, query, None] + norm[:, None] - 2 * shape[:, query] @ shape.transpose(1, 2)
        qrs_distance = _MAX_QRS_DISTANCE * torch.tanh(
            (squared.clamp(min=0) + 1e-3).sqrt() / _MAX_QRS_DISTANCE
        )
        barrier = functional.softplus(4 * scores[..., -1] - 4).cumsum(1)
        distances = (elapsed[:, query], 8 * qrs_distance, (barrier[:, query, None] - barrier[:, None]).abs())
        logits = (3 * scores[..., :HEAD_COUNT].transpose(1, 2) + mask)[:, :, None]
        for distance, log_weight in zip(
            distances, (-self.log_span, self.log_qrs_weight, self.log_barrier_weight), strict=True
        ):
            logits = logits - distance[:, None] * log_weight.exp()[:, None, None]
        # The lower bound avoids denormal numbers, which are slow.
        attention = (logits - logits.amax(-1, keepdim=True).detach()).clamp(min=-30.0).softmax(-1)

        mixture = scores[:, query, HEAD_COUNT:-1].softmax(-1)[..., None]
        heads = (attention @ values[:, None]).transpose(1, 2)
        return ReferenceOutput(
            torch.cat([(heads * mixture).sum(2, keepdim=True), heads], 2),
            (attention * mixture.transpose(1, 2)).sum(1),
            st_spread_uv[:, query],
        )

    def _compute_features(
        self, beats_uv: Tensor, rhythm: Tensor, qrs_uv: Tensor, qrs_size_uv: Tensor, elapsed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Deviations of ST, T, rate and QRS size from five plain references; and the local ST spread."""
        mean_rhythm = rhythm.mean(2)
        rate_bpm = mean_rhythm[..., HEART_RATE]
        row_st_uv = self.window.sample(beats_uv, mean_rhythm[..., ST_POINT, None])
        st_uv = row_st_uv.mean(2)
        t_uv = self.window.sample(beats_uv.mean(2), T_ORIGIN_S + 0.22 * (60 / rate_bpm).sqrt(), 0.03)
        levels = torch.stack(
            [st_uv / _ST_SCALE_UV, t_uv / 80, rate_bpm / 10, 10 * qrs_size_uv[..., 0].log()], -1
        )

        def compute_deviation(kernel: Tensor, weight: Tensor) -> Tensor:
            sums = kernel @ torch.cat([weight * levels, weight], -1)
            return levels - sums[..., :-1] / sums[..., -1:]

        elapsed = elapsed - elapsed.amin(-1, keepdim=True)
        kernels = [(elapsed * (-1 / span)).clamp(min=-30.0).exp() for span in _PLAIN_SPANS_MINUTES]
        deviations = []
        for kernel in kernels:
            deviation = compute_deviation(kernel, torch.ones_like(levels[..., :1]))
            for _ in range(2):
                deviation = compute_deviation(kernel, 1 / (1 + 2 * deviation[..., :1] ** 2))
            deviations.append(deviation)
        slow_rate_weight = torch.exp(-1.5 * deviations[-1][..., 2:3].clamp(-3.0, 3.0))
        deviations += [compute_deviation(kernel, slow_rate_weight) for kernel in kernels[1:]]

        plain_reference_uv = st_uv - _ST_SCALE_UV * deviations[1][..., 0]
        log_spread = ((row_st_uv - plain_reference_uv[..., None]).abs().mean(2, keepdim=True) + 5).log()
        st_spread_uv = ((kernels[1] @ log_spread)[..., 0] / kernels[1].sum(-1)).exp()
        qrs_step = (shift_rows(qrs_uv, -1) - shift_rows(qrs_uv, 1)).square().sum(-1).sqrt() / qrs_size_uv[
            ..., 0
        ]
        own_features = (
            st_uv / 150,
            (row_st_uv - st_uv[..., None]).square().mean(2).sqrt() / 14,
            mean_rhythm[..., NOISE] / 12,
            (rate_bpm - 80) / 20,
            (10 * qrs_step).clamp(max=4.0),
        )
        magnitudes = [compute_soft_magnitude(deviation[..., :1]) for deviation in deviations]
        return compress(
            torch.cat([*deviations, *magnitudes, torch.stack(own_features, -1)], -1)
        ), st_spread_uv
