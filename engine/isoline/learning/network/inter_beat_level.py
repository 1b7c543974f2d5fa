"""The inter-beat level (equations 4 to 6): one lead's window of ten beats."""

import torch
from torch import Tensor, nn

from isoline.analysis.model.window_inputs import RHYTHM_FEATURES
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.layers import EncoderLayer


class InterBeatEncoder(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * config.beat_dim + RHYTHM_FEATURES, config.inter_beat_dim)
        self.layers = nn.ModuleList(
            EncoderLayer(config.inter_beat_dim, config.attention_heads, config.feed_forward_ratio)
            for _ in range(config.inter_beat_layers)
        )

    def forward(self, beats: Tensor, rhythm: Tensor) -> Tensor:
        """H_beat [window, beat, dim] to H_window [window, dim]."""
        difference = beats - torch.cat([beats[:, :1], beats[:, :-1]], 1)
        tokens = self.embed(torch.cat([beats, difference, rhythm], -1))  # equation 4
        for layer in self.layers:
            tokens = layer(tokens)  # equation 5
        return tokens.mean(1) + tokens.amax(1)  # equation 6
