"""The two small architectures of the rhythm graphs."""

import torch
from torch import Tensor, nn

from isoline.analysis.rhythm.waveform import SPECTRUM_HZ, WindowClass

MEMBER_COUNT = 3
_UNUSABLE_LEAD_PENALTY = 20.0


class _EnsembleLinear(nn.Module):
    """One linear layer for each member: [member, example, input] to [member, example, output]."""

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        weight = torch.empty(MEMBER_COUNT, input_width, output_width).uniform_(-1, 1) / input_width**0.5
        self.weight = nn.Parameter(weight)
        # A flat bias is exempt from weight decay.
        self.bias = nn.Parameter(torch.zeros(MEMBER_COUNT * output_width))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight + self.bias.view(MEMBER_COUNT, 1, -1)


class LeadPoolingNetwork(nn.Module):
    """An ensemble. Each member encodes every lead alike, and pools any number by attention and by maximum."""

    def __init__(self, lead_width: int, shared_width: int, output_count: int, width: int = 48) -> None:
        super().__init__()
        self.lead_width, self.shared_width, self.pooled_width = lead_width, shared_width, width // 2
        self.encoder = nn.Sequential(
            _EnsembleLinear(lead_width, width), nn.ReLU(), _EnsembleLinear(width, self.pooled_width + 1)
        )
        self.head = nn.Sequential(
            _EnsembleLinear(2 * self.pooled_width + shared_width, width),
            nn.ReLU(),
            _EnsembleLinear(width, width // 2),
            nn.ReLU(),
            _EnsembleLinear(width // 2, output_count),
        )

    def forward(self, lead_features: Tensor, shared_features: Tensor) -> Tensor:
        return self.compute_member_logits(lead_features, shared_features).mean(dim=0)

    def compute_member_logits(self, lead_features: Tensor, shared_features: Tensor) -> Tensor:
        """Returns [member, example, output]."""
        by_lead = lead_features.transpose(0, 1)
        encoded = self.encoder(by_lead.reshape(1, -1, self.lead_width)).unflatten(1, by_lead.shape[:2])
        values, scores = encoded.split([self.pooled_width, 1], dim=-1)
        is_usable = by_lead[..., -1:]
        attention = (scores + _UNUSABLE_LEAD_PENALTY * is_usable).softmax(dim=1)
        pooled = [(attention * values).sum(dim=1), (values * is_usable).amax(dim=1)]
        return self.head(torch.cat([*pooled, shared_features.expand(MEMBER_COUNT, -1, -1)], dim=-1))


class WaveformNetwork(nn.Module):
    """Strided convolutions over one lead's window, beside its spectrum and amplitude."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(
            nn.Conv1d(1, 16, 8, 2),
            nn.ReLU(),
            nn.Conv1d(16, 16, 5, 2),
            nn.ReLU(),
            nn.Conv1d(16, 32, 5, 2),
            nn.ReLU(),
            nn.Conv1d(32, 32, 4, 2),
            nn.ReLU(),
        )
        self.head = nn.Sequential(
            nn.Linear(2 * 32 + len(SPECTRUM_HZ) + 1, 48), nn.ReLU(), nn.Linear(48, len(WindowClass))
        )

    def forward(self, wave: Tensor, spectrum: Tensor, log_amplitude: Tensor) -> Tensor:
        maps = self.convolutions(wave[:, None])
        return self.head(torch.cat([maps.mean(dim=2), maps.amax(dim=2), spectrum, log_amplitude], dim=1))
