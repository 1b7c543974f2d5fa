"""Operations that the reference attention and the episode detector share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from isoline.analysis.detection.lead_minutes import SAMPLE_TIME_S, ST_SMOOTHING_S
from isoline.learning.network.layers import shift_rows

ISOELECTRIC_S = -0.055
"""A time in the PR segment, relative to the fiducial."""
QRS_FLOOR_UV = 200.0
"""Added in quadrature to the QRS size, so that ratios stay bounded in a lead of low amplitude."""
_DROPOUT = 0.05


def compute_soft_magnitude(values: Tensor) -> Tensor:
    """The absolute value, smoothed at zero so that integrated gradients converge."""
    return torch.sqrt(values * values + 0.04)


class SampleWindow(nn.Module):
    """Gaussian windows over the samples of a beat."""

    sample_time_s: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("sample_time_s", torch.tensor(SAMPLE_TIME_S).float(), persistent=False)

    def forward(self, centre_s: Tensor, width_s: Tensor | float) -> Tensor:
        """Returns logits, [..., sample]."""
        distance = ((self.sample_time_s - centre_s[..., None]) / width_s).clamp(-7.0, 7.0)
        return -0.5 * distance * distance

    def sample(self, beats_uv: Tensor, centre_s: Tensor, width_s: float = ST_SMOOTHING_S) -> Tensor:
        return (beats_uv * self(centre_s, width_s).softmax(-1)).sum(-1)


class DilatedConvolutions(nn.Module):
    """Equation 7: residual, centred convolutions of width 3 whose dilation doubles with each layer."""

    def __init__(self, dim: int, layer_count: int) -> None:
        super().__init__()
        self.kernels = nn.ModuleList(nn.Linear(3 * dim, dim) for _ in range(layer_count))

    def forward(self, features: Tensor) -> Tensor:
        for index, kernel in enumerate(self.kernels):
            active = features.relu()
            update = kernel(
                torch.cat([shift_rows(active, 2**index), active, shift_rows(active, -(2**index))], -1)
            )
            if self.training:
                # Whole channels are dropped, since neighbouring steps are strongly correlated.
                update = update * functional.dropout(torch.ones_like(update[:, :1]), _DROPOUT)
            features = features + update
        return features
