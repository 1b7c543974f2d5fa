"""What a reviewer enters about a reperfusion."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from isoline.errors import IsolineError
from isoline.risk.covariates import Covariates

MAX_ELEVATION_UV = 3000.0


class Treatment(StrEnum):
    ANGIOPLASTY = "angioplasty"
    THROMBOLYSIS = "thrombolysis"


@dataclass(frozen=True)
class Reperfusion:
    time_s: float
    """From the recording's start; negative when treatment came first."""
    treatment: Treatment
    covariates: Covariates = field(default_factory=Covariates)
    earlier_st_uv: dict[str, float] = field(default_factory=dict)
    """ST elevation before treatment by lead, read from an earlier ECG. It replaces the recording's own."""

    def __post_init__(self) -> None:
        if not math.isfinite(self.time_s):
            raise IsolineError("The time of reperfusion must be a number of seconds.")
        if self.treatment not in list(Treatment):
            raise IsolineError(f"treatment is {self.treatment!r}, but must be {' or '.join(Treatment)}")
        object.__setattr__(self, "treatment", Treatment(self.treatment))
        for lead, level_uv in self.earlier_st_uv.items():
            if not 0 <= level_uv <= MAX_ELEVATION_UV:
                raise IsolineError(
                    f"The earlier ST elevation in {lead} is {level_uv / 1000:g} mV, "
                    f"but must be from 0 to {MAX_ELEVATION_UV / 1000:g} mV."
                )

    def to_json(self) -> dict[str, Any]:
        return {
            "time_s": self.time_s,
            "treatment": self.treatment,
            "covariates": self.covariates.to_json(),
            "earlier_st_uv": dict(self.earlier_st_uv),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Reperfusion":
        return cls(
            time_s=stored["time_s"],
            treatment=stored["treatment"],
            covariates=Covariates.from_json(stored["covariates"]),
            earlier_st_uv=stored["earlier_st_uv"],
        )
