"""The shared training loop: AdamW, warm-up, cosine decay and early stopping."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

WARM_UP_FRACTION = 0.08
VALIDATION_COUNT = 10
MAX_VALIDATIONS_WITHOUT_GAIN = 4


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float = 0.05

    def compute_rate_factor(self, step: int) -> float:
        warm_up = min(1.0, (step + 1) / (WARM_UP_FRACTION * self.steps))
        return warm_up * 0.5 * (1 + math.cos(math.pi * step / self.steps))


def select_training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def optimize_module(
    module: nn.Module,
    compute_batch_loss: Callable[[], Tensor],
    schedule: Schedule,
    compute_validation_score: Callable[[], float] | None = None,
) -> None:
    """Trains `module` in place. With a validation score (higher is better), keeps the best weights."""
    parameters = list(module.parameters())
    groups: list[dict[str, Any]] = [
        {"params": [weights for weights in parameters if weights.ndim > 1]},
        {"params": [weights for weights in parameters if weights.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(
        groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule.compute_rate_factor)
    best_score, best_state, validations_without_gain = -math.inf, None, 0
    module.train()
    for step in range(1, schedule.steps + 1):
        optimizer.zero_grad()
        compute_batch_loss().backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.step()
        scheduler.step()
        if compute_validation_score is None or (schedule.steps - step) % math.ceil(
            schedule.steps / VALIDATION_COUNT
        ):
            continue
        module.eval()
        with torch.no_grad():
            score = compute_validation_score()
        module.train()
        validations_without_gain += 1
        if score > best_score:
            best_score, best_state, validations_without_gain = score, copy.deepcopy(module.state_dict()), 0
        if validations_without_gain >= MAX_VALIDATIONS_WITHOUT_GAIN:
            break
    if best_state is not None:
        module.load_state_dict(best_state)
    module.eval()
