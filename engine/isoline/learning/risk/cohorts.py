"""The public cohorts with outcomes, encoded as the risk model's factors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.errors import IsolineError
from isoline.risk.covariates import MODEL_FACTORS
from isoline.risk.imputation import Doubles

US_REGIONS = (1, 7, 9, 10, 11, 12, 14, 15)


@dataclass(frozen=True)
class Cohort:
    encoded: Doubles
    """[patient, factor]; NaN is unknown."""
    died: NDArray[np.bool_]

    def select(self, mask: NDArray[np.bool_]) -> "Cohort":
        return Cohort(self.encoded[mask], self.died[mask])

    def keep_only_factors(self, *names: str) -> "Cohort":
        return Cohort(
            np.where([factor.name in names for factor in MODEL_FACTORS], self.encoded, np.nan), self.died
        )


def load_gusto(data_directory: Path) -> tuple[Cohort, Cohort]:
    """The US regions, for fitting, and the others, for scoring."""
    table = _read_columns(data_directory / "gusto" / "gusto.csv")

    def encode_choices(column: str, *choices: str) -> Doubles:
        return np.array([choices.index(value) for value in table[column]], dtype=float)

    columns = {
        "age_years": _parse_numbers(table["age"]),
        "sex": encode_choices("sex", "female", "male"),
        "systolic_bp_mmhg": _parse_numbers(table["sysbp"]),
        "heart_rate_bpm": _parse_numbers(table["pulse"]),
        "killip_class": encode_choices("Killip", "I", "II", "III", "IV"),
        "infarct_location": encode_choices("miloc", "Inferior", "Anterior", "Other"),
        "st_elevation_leads": _parse_numbers(table["ste"]),
        "weight_kg": _parse_numbers(table["weight"]),
        "prior_infarction": encode_choices("pmi", "no", "yes"),
        "diabetes": encode_choices("dia", "0", "1"),
        "hypertension": encode_choices("htn", "1", "2"),
        "prior_angina": encode_choices("pan", "1", "2"),
        "prior_stroke": encode_choices("prevcvd", "1", "2"),
        "prior_bypass": encode_choices("prevcabg", "1", "2"),
    }
    cohort = _build_cohort(columns, table["day30"] == "1")
    in_us = np.isin(_parse_numbers(table["regl"]), US_REGIONS)
    return cohort.select(in_us), cohort.select(~in_us)


def load_mi_complications(data_directory: Path) -> tuple[Cohort, NDArray[np.bool_]]:
    """Infarct patients with death in hospital as the outcome, and which of them had thrombolysis."""
    path = data_directory / "mi-complications" / "mi_complications.csv"
    table = {name: _parse_numbers(column) for name, column in _read_columns(path).items()}

    def binarize(column: str) -> Doubles:
        return np.sign(table[column])

    pressure = np.where(np.isnan(table["S_AD_ORIT"]), table["S_AD_KBRIG"], table["S_AD_ORIT"])
    sites = [table["ant_im"] > 0, table["inf_im"] > 0, table["ant_im"] + table["inf_im"] == 0]
    columns = {
        "age_years": table["AGE"],
        "sex": table["SEX"],
        "systolic_bp_mmhg": pressure,
        # The table records shock and pulmonary oedema, but cannot tell class 1 from class 2.
        "killip_class": np.select([table["K_SH_POST"] == 1, table["O_L_POST"] == 1], [3, 2], np.nan),
        "infarct_location": np.select(sites, [1, 0, 2], np.nan),
        "prior_infarction": binarize("INF_ANAM"),
        "diabetes": table["endocr_01"],
        "hypertension": np.maximum(binarize("GB"), table["SIM_GIPERT"]),
        "prior_angina": binarize("STENOK_AN"),
    }
    drugs = np.array([column for name, column in table.items() if name.startswith("fibr_ter")])
    return _build_cohort(columns, table["LET_IS"] > 0), (drugs == 1).any(axis=0)


def _build_cohort(columns: dict[str, Doubles], died: NDArray[np.bool_]) -> Cohort:
    unknown = np.full(len(died), np.nan)
    return Cohort(np.column_stack([columns.get(factor.name, unknown) for factor in MODEL_FACTORS]), died)


def _read_columns(path: Path) -> dict[str, NDArray[np.str_]]:
    if not path.is_file():
        raise IsolineError(f"{path} is missing. Get it with `isoline data fetch {path.parent.name}`.")
    cells = np.loadtxt(path, dtype=str, delimiter=",", quotechar='"', encoding="utf-8")
    return dict(zip(cells[0].tolist(), cells[1:].T, strict=True))


def _parse_numbers(column: NDArray[np.str_]) -> Doubles:
    return np.where(np.isin(column, ("", "?")), "nan", column).astype(float)
