"""The beat level (equations 2 and 3): one encoder for every lead."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isoline.analysis.model.window_inputs import LEAD_ID_COUNT
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.layers import EncoderLayer, compress
from isoline.signal.measurements import BEAT_SAMPLES

PATCH_SAMPLES = 10
PHASES = BEAT_SAMPLES // PATCH_SAMPLES
INPUT_SCALE_UV = 150.0


class BeatEncoder(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        dim = config.beat_dim
        # Equation 2's convolution: each token reads its 100 ms patch and half of both neighbours.
        self.convolution = nn.Linear(2 * PATCH_SAMPLES, dim)
        self.position = nn.Parameter(0.5 * torch.randn(PHASES, dim))
        self.lead = nn.Parameter(0.3 * torch.randn(LEAD_ID_COUNT, dim))
        self.same_phase_bonus = nn.Parameter(torch.full((config.attention_heads, 1, 1), 1.0))
        self.same_lead_bonus = nn.Parameter(torch.full((config.attention_heads, 1, 1), 2.0))
        self.layers = nn.ModuleList(
            EncoderLayer(dim, config.attention_heads, config.feed_forward_ratio)
            for _ in range(config.beat_layers)
        )
        self.phase_score = nn.Linear(dim, 1)

    def build_cardiac_mask(self, lead_count: int) -> Tensor:
        """Equation 3's M: a token attends more to its own phase in other leads, and to its own lead."""
        token = torch.arange(lead_count * PHASES, device=self.position.device)
        phase, lead = token % PHASES, token // PHASES
        return self.same_phase_bonus * (phase[:, None] == phase) + self.same_lead_bonus * (
            lead[:, None] == lead
        )

    def forward(self, beats_uv: Tensor, lead_ids: Tensor | None = None) -> Tensor:
        """[batch, lead, sample] to H_beat [batch, lead, dim]."""
        lead_count = beats_uv.shape[1]
        padded = functional.pad(compress(beats_uv / INPUT_SCALE_UV), (PATCH_SAMPLES // 2,) * 2)
        halves = padded.unflatten(-1, (PHASES + 1, PATCH_SAMPLES))
        patches = torch.cat([halves[:, :, :-1], halves[:, :, 1:]], -1)
        lead = self.lead[0] if lead_ids is None else self.lead[lead_ids][:, :, None]
        tokens = (self.convolution(patches) + (self.position + lead)).flatten(1, 2)
        mask = self.build_cardiac_mask(lead_count)
        for layer in self.layers:
            tokens = layer(tokens, mask)
        tokens = tokens.unflatten(1, (lead_count, PHASES))
        attention = self.phase_score(tokens).squeeze(-1).softmax(-1)
        return (attention[:, :, None] @ tokens).squeeze(2)
