"""The risk head's weights, evaluated with NumPy: the probability of death within 30 days."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy.special import logit

from isoline.analysis.model.registry import get_active_model_directory
from isoline.clinical import RISK_STRATUM_EDGES
from isoline.common.arrays import apply_sigmoid
from isoline.errors import IsolineError
from isoline.risk.covariates import MODEL_FACTORS, TERM_FACTOR, Covariates, compute_covariate_terms
from isoline.risk.imputation import Doubles, Population

WEIGHTS_FILE = "risk.safetensors"
METRICS_FILE = "risk.json"
COHORT_NOTE = (
    "The model was fitted on GUSTO-I, whose patients had thrombolysis in the early 1990s, before routine "
    "angioplasty, so it may not match today's care."
)
Z_95 = 1.96
PATIENT_BATCH_SIZE = 1024


class Stratum(StrEnum):
    LOW = "low"
    INTERMEDIATE = "intermediate"
    HIGH = "high"

    @classmethod
    def from_probability(cls, probability: float) -> "Stratum":
        return list(cls)[sum(probability >= edge for edge in RISK_STRATUM_EDGES)]


@dataclass(frozen=True)
class RiskEstimate:
    probability: float
    low: float
    high: float
    """The 95% range, from the uncertainty of the weights and of the missing values."""
    odds_ratios: dict[str, float]
    """Each known factor's contribution: how it multiplies the odds of the cohort's average patient."""
    ecg_odds_ratio: float | None = None
    """None unless ECG weights learned at this site were applied."""

    @property
    def stratum(self) -> Stratum:
        return Stratum.from_probability(self.probability)


@dataclass(frozen=True)
class CohortWeights:
    intercept: Doubles
    weights: Doubles
    """[term]."""
    covariance: Doubles
    """Of the intercept and the weights."""
    mean_terms: Doubles


@dataclass(frozen=True)
class SiteWeights:
    """Each calibration is an (intercept, slope) on the cohort's log-odds."""

    calibration: Doubles
    """For a patient without a usable recording."""
    ecg_calibration: Doubles
    ecg_mean: Doubles
    ecg_weights: Doubles
    """Empty unless a site's outcomes show that the ECG improves the estimate."""

    def compute_ecg_log_odds(self, features: Doubles) -> Doubles:
        """A NaN feature contributes zero."""
        return np.nan_to_num(features - self.ecg_mean) @ self.ecg_weights


NO_SITE = SiteWeights(np.array([0.0, 1.0]), np.array([0.0, 1.0]), np.empty(0), np.empty(0))


@dataclass(frozen=True)
class RiskModel:
    cohort: CohortWeights
    population: Population
    site: SiteWeights
    metrics: dict[str, Any]
    """The metrics recorded when the model was fitted."""

    @classmethod
    def load(cls, bundle: str | Path | None = None) -> "RiskModel":
        """Loads from the directory `bundle`, by default the active model's."""
        directory = Path(bundle or get_active_model_directory())
        try:
            arrays = load((directory / WEIGHTS_FILE).read_bytes())
            return cls(
                cohort=CohortWeights(
                    intercept=arrays["cohort.intercept"],
                    weights=arrays["cohort.weights"],
                    covariance=arrays["cohort.covariance"],
                    mean_terms=arrays["cohort.mean_terms"],
                ),
                population=Population(
                    type_prior=arrays["population.type_share"],
                    level_edges=arrays["population.level_edges"],
                    level_likelihood=arrays["population.level_share"],
                    examples=arrays["population.examples"],
                ),
                site=SiteWeights(
                    calibration=arrays["site.calibration"],
                    ecg_calibration=arrays["site.ecg_calibration"],
                    ecg_mean=arrays["site.ecg_mean"],
                    ecg_weights=arrays["site.ecg_weights"],
                ),
                metrics=json.loads((directory / METRICS_FILE).read_text(encoding="utf-8")),
            )
        except (OSError, KeyError, ValueError, SafetensorError) as error:
            raise IsolineError(f"{directory} holds no usable risk model: {error}") from error

    def save(self, bundle: Path) -> None:
        arrays = {
            "cohort.intercept": self.cohort.intercept,
            "cohort.weights": self.cohort.weights,
            "cohort.covariance": self.cohort.covariance,
            "cohort.mean_terms": self.cohort.mean_terms,
            "population.type_share": self.population.type_prior,
            "population.level_edges": self.population.level_edges,
            "population.level_share": self.population.level_likelihood,
            "population.examples": self.population.examples,
            "site.calibration": self.site.calibration,
            "site.ecg_calibration": self.site.ecg_calibration,
            "site.ecg_mean": self.site.ecg_mean,
            "site.ecg_weights": self.site.ecg_weights,
        }
        bundle.mkdir(parents=True, exist_ok=True)
        content = save({key: np.ascontiguousarray(array) for key, array in arrays.items()})
        (bundle / WEIGHTS_FILE).write_bytes(content)
        (bundle / METRICS_FILE).write_bytes(json.dumps(self.metrics, indent=1).encode() + b"\n")

    @property
    def validation(self) -> str:
        """How well the estimate was validated, in plain words."""
        held_out = self.metrics["held_out"]
        text = (
            f"On {held_out['patients']:,} patients from regions that it had not seen, its C-index was "
            f"{held_out['c_index']:.2f} and its calibration error {100 * held_out['calibration_error']:.1f} "
            "percentage points."
        )
        if site := self.metrics.get("site"):
            text += f" It was then adjusted to {site['patients']:,} patients of this site"
            text += ", with weights for the ECG" if len(self.site.ecg_weights) else ""
            text += f" (cross-validated C-index {site['c_index']:.2f})."
        return text

    def estimate(self, patient: Covariates, ecg_features: Doubles | None = None) -> RiskEstimate:
        """`ecg_features` count only if the site has learned weights for them."""
        site = self.site
        if ecg_features is None or not len(site.ecg_weights):
            return self.estimate_each([patient])[0]
        if len(ecg_features) != len(site.ecg_weights):
            raise IsolineError("The risk model's ECG weights belong to another network than this analysis.")
        return self._estimate_batch(
            [patient], site.ecg_calibration, float(site.compute_ecg_log_odds(ecg_features))
        )[0]

    def estimate_each(self, patients: Sequence[Covariates]) -> list[RiskEstimate]:
        return self._estimate_batch(patients, self.site.calibration, None) if patients else []

    def _estimate_batch(
        self, patients: Sequence[Covariates], calibration: Doubles, ecg_log_odds: float | None
    ) -> list[RiskEstimate]:
        encoded = np.array([patient.encode() for patient in patients], dtype=float)
        intercept, slope = calibration
        probabilities = apply_sigmoid(
            intercept + slope * self.compute_cohort_log_odds(encoded) + (ecg_log_odds or 0.0)
        )
        odds_ratios = np.exp(
            slope * self._sum_by_factor(compute_covariate_terms(encoded) - self.cohort.mean_terms)
        )
        ecg_odds_ratio = None if ecg_log_odds is None else float(np.exp(ecg_log_odds))
        return [
            RiskEstimate(
                probability,
                low,
                high,
                {
                    factor.name: ratio
                    for factor, ratio in zip(MODEL_FACTORS, ratios, strict=True)
                    if ratio > 0
                },
                ecg_odds_ratio,
            )
            for (probability, low, high), ratios in zip(
                probabilities.tolist(), odds_ratios.tolist(), strict=True
            )
        ]

    def compute_cohort_log_odds(self, encoded: Doubles) -> Doubles:
        """[patient, factor] to [patient, (estimate, low, high)], before any adjustment to a site."""
        batches = np.split(encoded, range(PATIENT_BATCH_SIZE, len(encoded), PATIENT_BATCH_SIZE))
        return np.vstack([self._compute_batch_log_odds(batch) for batch in batches])

    def _compute_batch_log_odds(self, encoded: Doubles) -> Doubles:
        cohort, terms = self.cohort, compute_covariate_terms(encoded)
        mean = cohort.intercept + np.nan_to_num(terms) @ cohort.weights
        estimate, variance = mean.copy(), np.zeros(len(encoded))

        if (is_incomplete := np.isnan(encoded).any(axis=1)).any():
            # Marginalize over the missing values, instead of imputing a single one.
            type_count, example_count, _ = self.population.examples.shape
            example_terms = compute_covariate_terms(
                self.population.examples.reshape(type_count * example_count, -1)
            )
            type_probability = self.population.compute_type_probability(encoded[is_incomplete])
            unknown = np.isnan(terms[is_incomplete])
            example_log_odds = mean[is_incomplete, None] + unknown @ (example_terms * cohort.weights).T
            weight = np.repeat(type_probability / example_count, example_count, axis=1)
            estimate[is_incomplete] = logit(np.vecdot(weight, apply_sigmoid(example_log_odds)))
            mean[is_incomplete] = np.vecdot(weight, example_log_odds)
            variance[is_incomplete] = np.vecdot(weight, (example_log_odds - mean[is_incomplete, None]) ** 2)
            expected_terms = type_probability @ example_terms.reshape(type_count, example_count, -1).mean(
                axis=1
            )
            terms[is_incomplete] = np.where(unknown, expected_terms, terms[is_incomplete])

        inputs = np.column_stack([np.ones(len(terms)), terms])
        half_width = Z_95 * np.sqrt(variance + np.vecdot(inputs @ cohort.covariance, inputs))
        return np.column_stack([estimate, mean - half_width, mean + half_width])

    def _sum_by_factor(self, terms: Doubles) -> Doubles:
        first_terms = np.flatnonzero(np.diff(TERM_FACTOR, prepend=-1))
        return np.add.reduceat(terms * self.cohort.weights, first_terms, axis=1)
