"""The reperfusion risk head (equation 13): linear on [h_shared; covariates]."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from isoline.risk.covariates import TERM_FACTOR


class RiskHead(nn.Module):
    """Gives the log-odds of death within 30 days; their sigmoid is the paper's softmax over two classes.

    Every weight starts at zero. No open data pairs waveforms with outcomes after reperfusion, so the ECG
    weights stay there until a site's outcomes move them.
    """

    def __init__(self, shared_dim: int, covariate_dim: int = len(TERM_FACTOR)) -> None:
        super().__init__()
        self.ecg_weights = nn.Parameter(torch.zeros(shared_dim))
        self.covariate_weights = nn.Parameter(torch.zeros(covariate_dim))
        self.intercept = nn.Parameter(torch.zeros(1))

    def forward(self, shared: Tensor, covariates: Tensor) -> Tensor:
        return shared @ self.ecg_weights + covariates @ self.covariate_weights + self.intercept

    def fit(
        self,
        shared: Tensor,
        covariates: Tensor,
        died: Tensor,
        *,
        ecg_penalty: float,
        covariate_penalty: float,
        covariate_prior: float = 0.0,
    ) -> None:
        """Maximum likelihood with ridge penalties, which pull covariate weights toward `covariate_prior`."""
        optimizer = torch.optim.LBFGS(
            self.parameters(), max_iter=500, tolerance_grad=1e-7, line_search_fn="strong_wolfe"
        )

        def compute_loss() -> Tensor:
            optimizer.zero_grad()
            cross_entropy = binary_cross_entropy_with_logits(self(shared, covariates), died, reduction="sum")
            penalty = ecg_penalty * self.ecg_weights.square().sum()
            penalty = penalty + covariate_penalty * (self.covariate_weights - covariate_prior).square().sum()
            total = (cross_entropy + penalty / 2) / len(died)
            total.backward()
            return total

        optimizer.step(compute_loss)
