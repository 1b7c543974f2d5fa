"""The TIMI risk score for STEMI (Morrow et al. 2000)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from isoline.clinical import TIMI_MORTALITY
from isoline.risk.covariates import Covariates


@dataclass(frozen=True)
class TimiScore:
    """The score lies from `min_points` to `max_points`; they differ by the items that are unknown."""

    min_points: int
    max_points: int

    @property
    def mortality(self) -> tuple[float, float]:
        last = len(TIMI_MORTALITY) - 1
        return TIMI_MORTALITY[min(self.min_points, last)], TIMI_MORTALITY[min(self.max_points, last)]


def _evaluate_unless_missing(value: object, predicate: Callable[[Any], bool]) -> bool | None:
    return None if value is None else predicate(value)


def compute_timi_score(patient: Covariates) -> TimiScore:
    anterior = _evaluate_unless_missing(patient.infarct_location, lambda location: location == "anterior")
    # Each item scores if any of its conditions holds.
    items: list[tuple[int, list[bool | None]]] = [
        (2, [_evaluate_unless_missing(patient.age_years, lambda years: years >= 65)]),
        (1, [_evaluate_unless_missing(patient.age_years, lambda years: years >= 75)]),
        (3, [_evaluate_unless_missing(patient.systolic_bp_mmhg, lambda mmhg: mmhg < 100)]),
        (2, [_evaluate_unless_missing(patient.heart_rate_bpm, lambda bpm: bpm > 100)]),
        (2, [_evaluate_unless_missing(patient.killip_class, lambda killip: killip > 1)]),
        (1, [patient.diabetes, patient.hypertension, patient.prior_angina]),
        (1, [_evaluate_unless_missing(patient.weight_kg, lambda kg: kg < 67)]),
        (1, [anterior, patient.left_bundle_branch_block]),
        (1, [_evaluate_unless_missing(patient.treatment_delay_h, lambda hours: hours > 4)]),
    ]
    return TimiScore(
        min_points=sum(points for points, conditions in items if any(conditions)),
        max_points=sum(points for points, conditions in items if any(conditions) or None in conditions),
    )
