"""A patient's values at presentation. An unknown value is None, and is never assumed to be normal."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.errors import IsolineError

NO_YES = (False, True)


@dataclass(frozen=True)
class Factor:
    name: str
    """The field of `Covariates`, the column of a patient table and the key in the store."""
    label: str
    unit: str = ""
    choices: tuple[object, ...] = ()
    """Empty for a measurement."""
    limits: tuple[float, float] = (0.0, 0.0)
    """The physiological range for an adult. Tables use a zero pressure or pulse for a missing value."""
    is_integer: bool = False
    knots: tuple[float, ...] = ()
    """The log-odds are piecewise linear between the knots, and constant outside them."""

    def check(self, value: object, display_name: str = "") -> None:
        display_name = display_name or self.name
        if self.choices:
            if value not in self.choices:
                allowed = "yes or no" if self.choices == NO_YES else ", ".join(map(str, self.choices))
                raise IsolineError(f"{display_name} is {value!r}, but must be {allowed}")
            return
        low, high = self.limits
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
        if not low <= number <= high or (self.is_integer and not number.is_integer()):
            value_text = repr(value) if np.isnan(number) else f"{number:g}"
            kind = "a whole number" if self.is_integer else "a number"
            raise IsolineError(f"{display_name} is {value_text}, but must be {kind} from {low:g} to {high:g}")

    def format_value(self, value: object) -> str:
        if value is None:
            return "unknown"
        if self.choices == NO_YES:
            return "yes" if value else "no"
        return str(value) if self.choices else f"{value:g} {self.unit}".strip().replace(" /", "/")


MODEL_FACTORS = (
    Factor("age_years", "Age", "years", limits=(18, 115), knots=(30, 55, 95)),
    Factor("sex", "Sex", choices=("female", "male")),
    Factor("systolic_bp_mmhg", "Systolic pressure", "mmHg", limits=(20, 320), knots=(50, 100, 130, 200)),
    Factor("heart_rate_bpm", "Heart rate", "/min", limits=(10, 300), knots=(30, 55, 110, 160)),
    Factor("killip_class", "Killip class", choices=(1, 2, 3, 4)),
    Factor("infarct_location", "Infarct location", choices=("inferior", "anterior", "other")),
    Factor(
        "st_elevation_leads", "Leads with ST elevation", limits=(0, 12), is_integer=True, knots=(0, 4, 11)
    ),
    Factor("weight_kg", "Weight", "kg", limits=(25, 350), knots=(40, 80, 130)),
    Factor("prior_infarction", "Prior infarction", choices=NO_YES),
    Factor("diabetes", "Diabetes", choices=NO_YES),
    Factor("hypertension", "Hypertension", choices=NO_YES),
    Factor("prior_angina", "Prior angina", choices=NO_YES),
    Factor("prior_stroke", "Prior stroke", choices=NO_YES),
    Factor("prior_bypass", "Prior bypass", choices=NO_YES),
)
FACTORS = (
    *MODEL_FACTORS,
    Factor("left_bundle_branch_block", "Left bundle branch block", choices=NO_YES),
    Factor("treatment_delay_h", "Time to treatment", "h", limits=(0, 168)),
)


@dataclass(frozen=True, kw_only=True)
class Covariates:
    """Raises IsolineError, naming every impossible value."""

    age_years: float | None = None
    sex: str | None = None
    systolic_bp_mmhg: float | None = None
    heart_rate_bpm: float | None = None
    killip_class: int | None = None
    infarct_location: str | None = None
    st_elevation_leads: int | None = None
    weight_kg: float | None = None
    prior_infarction: bool | None = None
    diabetes: bool | None = None
    hypertension: bool | None = None
    prior_angina: bool | None = None
    prior_stroke: bool | None = None
    prior_bypass: bool | None = None
    left_bundle_branch_block: bool | None = None
    treatment_delay_h: float | None = None
    """These two count in the TIMI score alone."""

    def __post_init__(self) -> None:
        error_messages = []
        for factor in FACTORS:
            if (value := getattr(self, factor.name)) is not None:
                try:
                    factor.check(value)
                except IsolineError as error:
                    error_messages.append(str(error))
        if error_messages:
            raise IsolineError("; ".join(error_messages))

    def to_json(self) -> dict[str, Any]:
        return {factor.name: getattr(self, factor.name) for factor in FACTORS}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Covariates":
        return cls(**{factor.name: stored.get(factor.name) for factor in FACTORS})

    @property
    def missing(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in MODEL_FACTORS if getattr(self, factor.name) is None)

    def encode(self) -> list[float]:
        """A number for each of MODEL_FACTORS: the measurement, the index of the choice, or NaN."""
        values = ((factor, getattr(self, factor.name)) for factor in MODEL_FACTORS)
        return [
            np.nan if value is None else factor.choices.index(value) if factor.choices else value
            for factor, value in values
        ]


TERM_FACTOR = np.repeat(
    np.arange(len(MODEL_FACTORS)), [len(factor.choices or factor.knots) - 1 for factor in MODEL_FACTORS]
)
"""The factor that each term belongs to."""


def compute_covariate_terms(encoded: NDArray[np.float64]) -> NDArray[np.float64]:
    """[patient, factor] to the head's input [patient, term], each from 0 to 1; NaN where unknown."""
    terms = []
    for factor, values in zip(MODEL_FACTORS, encoded.T, strict=True):
        if factor.choices:
            terms.append(values[:, None] == np.arange(1, len(factor.choices)))
        else:
            terms.append(np.clip((values[:, None] - factor.knots[:-1]) / np.diff(factor.knots), 0.0, 1.0))
    return np.where(np.isnan(encoded)[:, TERM_FACTOR], np.nan, np.hstack(terms))
