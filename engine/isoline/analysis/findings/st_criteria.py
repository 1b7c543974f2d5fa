"""Whether the absolute ST level of each minute is abnormal, by lead, sex, age and the shape of the beat."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, permutations

import numpy as np

from isoline import clinical
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import compute_masked_median, compute_minute_medians
from isoline.signal.measurements import Rows

_CHEST_LEADS = ("V4R", "V3R", *(f"V{number}" for number in range(1, 10)))
_CONTIGUOUS_LEADS = (("II", "III", "aVF"), ("I", "aVL"), *pairwise(_CHEST_LEADS))
_STANDARD_LEADS = {"aVR"}.union(*_CONTIGUOUS_LEADS)
_STEEP_LEADS = {"V1", "V2", "V3", "V4"}
"""In these leads the normal ST slope is so steep that only the J point can be judged."""
_SINGLE_LEAD_FACTOR = 1.5
"""A single lead suffices at this multiple of its threshold, even if its contiguous leads are normal."""
_LATE_ELEVATION_UV, _LATE_ELEVATION_J_UV = 150.0, 50.0
"""A high ST point counts with a lower J point, except in the steep leads."""
_S_WAVE_MARGIN_S = 0.01
_INITIAL_MINUTES = 20
_DRIFT_UV = 150.0
"""A change this large from the initial level counts in any lead, whatever its threshold."""
_DRIFT_J_UV = 100.0
"""Early repolarisation varies with the heart rate, so with that shape the J point must also rise this far."""

# Early repolarisation rises from a low J point into a tall T wave. Each ratio includes 80 to 95% of the
# normal PTB-XL leads that have 1 mm of elevation.
_MAX_J_TO_ST_RATIO, _MAX_J_TO_T_RATIO, _MAX_ST_TO_T_RATIO = 0.75, 1 / 3, 0.6
_MAX_BENIGN_J_UV = max(clinical.J_ELEVATION_V2_V3_UV.values())
# An acute occlusion evolves within an hour, so a lead whose J point stays constant gets wider limits.
_MIN_STABLE_MINUTES, _MIN_STABLE_FRACTION = 60, 0.8
_MAX_STABLE_J_UV, _MAX_STABLE_AGE_YEARS = 400.0, 50
"""Early repolarisation reaches 4 mm in the chest leads of young adults, and fades with age."""
_MAX_SLIGHT_J_UV = min(clinical.J_ELEVATION_V2_V3_UV.values())
_MAX_SLIGHT_ST_TO_QRS_RATIO = 0.1
_DEPRESSION_TO_QRS_RATIO = 0.05
"""A bipolar Holter lead can be twice as large as a standard lead, and its normal ST level scales with it."""


@dataclass(frozen=True)
class MinuteLevels:
    """Medians as [lead, minute], for the minutes in which any lead is readable."""

    minute: Array
    """The index of each of those minutes in the recording."""
    measured_j_uv: Array
    extrapolated_j_uv: Array
    """The ST segment, extended back along its slope."""
    st_uv: Array
    t_uv: Array
    qrs_uv: Array

    @classmethod
    def from_rows(cls, rows: Rows) -> "MinuteLevels":
        after_j_s = rows.st_point_s - rows.j_point_s - _S_WAVE_MARGIN_S
        extrapolated_uv = rows.st_uv - rows.st_slope_uv_per_s * after_j_s[:, None]
        columns = rows.j_point_uv, extrapolated_uv, rows.st_uv, rows.t_uv, rows.qrs_uv
        medians = [compute_minute_medians(uv).T for uv in columns]
        minute = np.flatnonzero(np.isfinite(medians[2]).any(axis=0))
        return cls(minute, *(values[:, minute] for values in medians))

    @property
    def j_point_uv(self) -> Array:
        """A deep S wave lowers the measured level, so the extrapolated one counts if it is higher."""
        return np.fmax(self.measured_j_uv, self.extrapolated_j_uv)


@dataclass(frozen=True)
class MinuteShifts:
    """[lead, minute] of MinuteLevels."""

    is_elevated: Array
    is_depressed: Array
    is_early_repolarisation: Array
    """Above the limit, but a stable normal variant. Such a minute is not `is_elevated`."""


def classify_minutes(
    levels: MinuteLevels, lead_names: tuple[str, ...], age_years: float | None, sex: str | None
) -> MinuteShifts:
    names = tuple(clinical.MODIFIED_LIMB_LEADS.get(name, name) for name in lead_names)
    j_point_uv, st_uv = levels.j_point_uv, levels.st_uv
    limit_uv = np.array([[get_j_elevation_limit_uv(name, age_years, sex)] for name in names])
    elevation = np.minimum(j_point_uv, st_uv) / limit_uv
    late_elevation = np.minimum(st_uv / _LATE_ELEVATION_UV, j_point_uv / _LATE_ELEVATION_J_UV)
    elevation = np.where(_select_leads(names, _STEEP_LEADS), elevation, np.maximum(elevation, late_elevation))
    has_risen = (_measure_drift_uv(st_uv) >= _DRIFT_UV) & (st_uv >= clinical.UV_PER_MM)
    exceeds_limit = _apply_contiguous_lead_rule(elevation, names) | has_risen

    is_depressed = _detect_depression(levels, names)
    # The limits of a standard lead already allow for early repolarisation. Reciprocal depression excludes it.
    j_drift_uv = _measure_drift_uv(j_point_uv)
    is_benign = (
        ~_select_leads(names, _STANDARD_LEADS)
        & _has_normal_variant_shape(levels, _detect_stability(j_drift_uv), age_years)
        & ~(has_risen & (j_drift_uv >= _DRIFT_J_UV))
        & ~is_depressed.any(axis=0)
    )
    return MinuteShifts(exceeds_limit & ~is_benign, is_depressed, exceeds_limit & is_benign)


def get_j_elevation_limit_uv(lead: str, age_years: float | None, sex: str | None) -> float:
    """The Fourth Universal Definition's limits; the lowest where age or sex is unknown."""

    def is_man_under(limit_years: float) -> bool:
        return sex == "male" and age_years is not None and age_years < limit_years

    if lead.upper() in ("V2", "V3"):
        if is_man_under(clinical.YOUNG_MAN_UNDER_YEARS):
            return clinical.J_ELEVATION_V2_V3_UV["young man"]
        return clinical.J_ELEVATION_V2_V3_UV["man" if sex == "male" else "woman"]
    young_under_years = clinical.SUPPLEMENTAL_YOUNG_MAN_UNDER_YEARS.get(lead.upper())
    if young_under_years is None or is_man_under(young_under_years):
        return clinical.J_ELEVATION_UV
    return clinical.J_ELEVATION_SUPPLEMENTAL_UV


def _detect_depression(levels: MinuteLevels, names: tuple[str, ...]) -> Array:
    depth_uv = -levels.st_uv
    scaled_limit_uv = np.clip(_DEPRESSION_TO_QRS_RATIO * levels.qrs_uv, clinical.HOLTER_RULE_UV, _DRIFT_UV)
    has_fallen = _measure_drift_uv(depth_uv) >= clinical.HOLTER_RULE_UV
    limit_uv = np.where(
        _select_leads(names, _STANDARD_LEADS) | has_fallen, clinical.HOLTER_RULE_UV, scaled_limit_uv
    )
    meets_holter_rule = _apply_contiguous_lead_rule(depth_uv / limit_uv, names)
    if {"I", "II"} <= set(names):
        # aVR is minus the mean of I and II, so its depression only repeats their elevation.
        meets_holter_rule &= ~_select_leads(names, {"aVR"})
    # A segment that is this deep at both J and the ST point has not sloped up out of the depression.
    is_level = np.minimum(depth_uv, -levels.j_point_uv) >= clinical.CONTIGUOUS_DEPRESSION_UV
    return meets_holter_rule | (is_level & (_build_contiguity_matrix(names) @ is_level))


def _detect_stability(j_drift_uv: Array) -> Array:
    """The minutes at the initial J level, in leads that keep that level for most of an hour or longer."""
    is_steady = np.abs(j_drift_uv) < _DRIFT_J_UV
    minute_count = np.isfinite(j_drift_uv).sum(axis=1, keepdims=True)
    required_count = _MIN_STABLE_FRACTION * np.maximum(minute_count, _MIN_STABLE_MINUTES)
    return is_steady & (is_steady.sum(axis=1, keepdims=True) >= required_count)


def _has_normal_variant_shape(levels: MinuteLevels, is_stable: Array, age_years: float | None) -> Array:
    """A T wave that exceeds the QRS may be hyperacute, so it does not qualify."""
    j_point_uv, st_uv, t_uv = levels.j_point_uv, levels.st_uv, levels.t_uv
    may_be_marked = is_stable & (age_years is None or age_years <= _MAX_STABLE_AGE_YEARS)
    is_early_repolarisation = (
        (j_point_uv < np.where(may_be_marked, _MAX_STABLE_J_UV, _MAX_BENIGN_J_UV))
        & (j_point_uv <= _MAX_J_TO_ST_RATIO * st_uv)
        & (j_point_uv <= _MAX_J_TO_T_RATIO * t_uv)
        & (st_uv <= _MAX_ST_TO_T_RATIO * t_uv)
    )
    # The lead may lie over V2, where this much is normal even with a low T wave.
    is_slight = (j_point_uv < _MAX_SLIGHT_J_UV) & (st_uv <= _MAX_SLIGHT_ST_TO_QRS_RATIO * levels.qrs_uv)
    return (is_early_repolarisation | (is_stable & is_slight & (t_uv > 0))) & (t_uv <= levels.qrs_uv)


def _measure_initial_level_uv(level_uv: Array) -> Array:
    """[lead, minute] to [lead, 1]: each lead's median over its first readable minutes."""
    is_initial = np.cumsum(np.isfinite(level_uv), axis=1) <= _INITIAL_MINUTES
    return compute_masked_median(level_uv, is_initial)[:, None]


def _measure_drift_uv(level_uv: Array) -> Array:
    return level_uv - _measure_initial_level_uv(level_uv)


def _select_leads(names: tuple[str, ...], selected: set[str]) -> Array:
    """Returns a [lead, 1] mask."""
    return np.array([[name in selected] for name in names])


@lru_cache(maxsize=16)
def _build_contiguity_matrix(lead_names: tuple[str, ...]) -> Array:
    pairs = {pair for group in _CONTIGUOUS_LEADS for pair in permutations(group, 2)}
    return np.array([[(first, second) in pairs for second in lead_names] for first in lead_names])


def _apply_contiguous_lead_rule(limit_ratio: Array, lead_names: tuple[str, ...]) -> Array:
    """`limit_ratio` is 1 at the threshold. A contiguous lead must agree only if one is readable."""
    contiguity = _build_contiguity_matrix(lead_names)
    exceeds_limit = limit_ratio >= 1
    is_supported = contiguity @ exceeds_limit
    is_isolated = ~(contiguity @ np.isfinite(limit_ratio))
    return exceeds_limit & (is_supported | is_isolated | (limit_ratio >= _SINGLE_LEAD_FACTOR))
