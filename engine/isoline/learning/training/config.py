"""The training hyperparameters. The defaults produced the bundled model."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class TrainingConfig:
    seed: int = 0
    beat_steps: int = 14000
    beat_learning_rate: float = 3e-3
    inter_beat_steps: int = 1200
    episode_steps: int = 900
    episode_learning_rate: float = 5e-3
    episode_focal_gamma: float = 0.0
    focal_alpha: float = 0.5
    align_text: bool = True
    rhythm_budget: float = 1.0
    """Multiplies the step counts of the rhythm graphs."""

    def scale_steps(self, budget: float) -> "TrainingConfig":
        """Returns a copy whose step counts are multiplied by `budget`."""
        steps = {name: value for name, value in vars(self).items() if name.endswith("_steps")}
        scaled_steps: dict[str, Any] = {name: max(2, round(budget * value)) for name, value in steps.items()}
        return replace(self, rhythm_budget=budget * self.rhythm_budget, **scaled_steps)

    def to_json(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "beat_steps": self.beat_steps,
            "beat_learning_rate": self.beat_learning_rate,
            "inter_beat_steps": self.inter_beat_steps,
            "episode_steps": self.episode_steps,
            "episode_learning_rate": self.episode_learning_rate,
            "episode_focal_gamma": self.episode_focal_gamma,
            "focal_alpha": self.focal_alpha,
            "align_text": self.align_text,
            "rhythm_budget": self.rhythm_budget,
        }

    def to_lower_level_json(self) -> dict[str, Any]:
        return {
            key: value for key, value in self.to_json().items() if not key.startswith(("episode", "rhythm"))
        }
