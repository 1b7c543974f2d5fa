"""Limits beats to the bandwidth that every recorder has."""

import torch
from torch import Tensor, nn

from isoline.analysis.model.beat_voltages import BANDWIDTH_SMOOTHING_S, compute_gaussian_weights
from isoline.signal.measurements import BEAT_TIME_S


class BandwidthLimiter(nn.Module):
    weights: Tensor

    def __init__(self) -> None:
        super().__init__()
        weights = compute_gaussian_weights(BEAT_TIME_S, BEAT_TIME_S, BANDWIDTH_SMOOTHING_S)
        self.register_buffer("weights", torch.tensor(weights.T), persistent=False)

    def forward(self, beats_uv: Tensor) -> Tensor:
        return beats_uv @ self.weights
