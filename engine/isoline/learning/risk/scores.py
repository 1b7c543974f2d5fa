"""How well the risk model ranks and calibrates, on patients that it was not fitted on."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, rankdata

from isoline.clinical import RISK_STRATUM_EDGES
from isoline.common.arrays import apply_sigmoid
from isoline.learning.risk.cohorts import Cohort, load_gusto, load_mi_complications
from isoline.risk.covariates import MODEL_FACTORS, Covariates
from isoline.risk.imputation import Doubles
from isoline.risk.model import RiskModel, Stratum
from isoline.risk.timi import compute_timi_score

RESAMPLE_COUNT = 200
CALIBRATION_GROUPS = 10


def compute_c_index(score: Doubles, died: NDArray[np.bool_]) -> float:
    deaths = int(died.sum())
    return float((rankdata(score)[died].sum() - deaths * (deaths + 1) / 2) / (deaths * (len(died) - deaths)))


def compute_calibration_groups(probability: Doubles, died: NDArray[np.bool_]) -> list[tuple[float, int, int]]:
    """Deciles of predicted risk: (mean prediction, death count, patient count)."""
    groups = np.array_split(np.argsort(probability, kind="stable"), CALIBRATION_GROUPS)
    return [(float(probability[group].mean()), int(died[group].sum()), len(group)) for group in groups]


def compute_risk_metrics(probability: Doubles, died: NDArray[np.bool_]) -> dict[str, float]:
    errors = [
        abs(mean * count - deaths) for mean, deaths, count in compute_calibration_groups(probability, died)
    ]
    return {
        "c_index": compute_c_index(probability, died),
        "calibration_error": sum(errors) / len(died),
        "discrimination_slope": float(probability[died].mean() - probability[~died].mean()),
        "brier_score": float(np.mean((probability - died) ** 2)),
    }


def bootstrap_risk_metrics(probability: Doubles, died: NDArray[np.bool_]) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(died), size=len(died)) for _ in range(RESAMPLE_COUNT))
    resampled = [
        compute_risk_metrics(probability[drawn], died[drawn]) for drawn in draws if died[drawn].any()
    ]
    scores = compute_risk_metrics(probability, died)
    return {
        "patients": len(died),
        "deaths": int(died.sum()),
        "mean_probability": float(probability.mean()),
        **scores,
        "intervals": {
            name: np.percentile([draw[name] for draw in resampled], [2.5, 97.5]).tolist() for name in scores
        },
        "calibration": compute_calibration_groups(probability, died),
    }


def evaluate_risk(data_directory: Path, model: RiskModel) -> dict[str, Any]:
    """JSON-serializable metrics by cohort, with 95% intervals. Any adjustment to a site is ignored."""
    _, held_out = load_gusto(data_directory)
    sparse = held_out.keep_only_factors("age_years", "sex", "heart_rate_bpm")
    external, had_thrombolysis = load_mi_complications(data_directory)
    cohorts = {
        "held_out": held_out,
        "age_sex_heart_rate": sparse,
        "mi_complications": external,
        "mi_complications_thrombolysis": external.select(had_thrombolysis),
    }
    predicted = {
        name: apply_sigmoid(model.compute_cohort_log_odds(cohort.encoded)).T
        for name, cohort in cohorts.items()
    }
    metrics = {
        name: bootstrap_risk_metrics(predicted[name][0], cohort.died) for name, cohort in cohorts.items()
    }

    full, (_, low, high) = predicted["held_out"][0], predicted["age_sex_heart_rate"]
    metrics["age_sex_heart_rate"]["range_holds_full_estimate"] = float(
        np.mean((low <= full) & (full <= high))
    )
    metrics["held_out"]["timi_c_index"] = compute_c_index(_compute_timi_points(held_out), held_out.died)
    stratum = np.searchsorted(RISK_STRATUM_EDGES, full, side="right")
    metrics["held_out"]["strata"] = {
        name.value: {
            "patients": int((stratum == rank).sum()),
            "deaths": int(held_out.died[stratum == rank].sum()),
        }
        for rank, name in enumerate(Stratum)
    }
    return metrics


def _compute_timi_points(cohort: Cohort) -> Doubles:
    def decode_patient(encoded: list[float]) -> Covariates:
        values: dict[str, Any] = {
            # The trial admitted a few patients in arrest, with no pulse or pressure.
            factor.name: factor.choices[int(value)] if factor.choices else max(value, factor.limits[0])
            for factor, value in zip(MODEL_FACTORS, encoded, strict=True)
        }
        return Covariates(**values)

    return np.array(
        [compute_timi_score(decode_patient(encoded)).min_points for encoded in cohort.encoded.tolist()],
        dtype=float,
    )


def plot_calibration(metrics: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = {
        "held_out": "GUSTO-I outside the US\nall 14 factors",
        "age_sex_heart_rate": "GUSTO-I outside the US\nage, sex and heart rate only",
        "mi_complications": "MI complications (death in hospital)\n5 or more factors unknown",
    }
    figure = Figure(figsize=(10.5, 3.9), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        groups = metrics[name]["calibration"]
        mean, deaths, count = np.array(groups).T
        intervals = np.array([binomtest(k, n).proportion_ci(method="wilson") for _, k, n in groups]).T
        observed, axis_limit = deaths / count, 105 * max(intervals.max(), mean.max())
        axes.plot([0, axis_limit], [0, axis_limit], "--", color="0.6", label="Perfect calibration")
        axes.errorbar(
            100 * mean,
            100 * observed,
            100 * np.abs(intervals - observed),
            fmt="o",
            markersize=4,
            color="#0067a5",
            label="Tenths, 95% interval",
        )
        axes.set(title=title, xlabel="Predicted deaths, %", ylabel="Observed deaths, %")
        axes.set(xlim=(0, axis_limit), ylim=(0, axis_limit))
    figure.axes[0].legend(loc="lower right", frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)
