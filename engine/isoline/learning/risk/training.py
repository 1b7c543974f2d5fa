"""Fits the risk head's covariate weights on GUSTO-I, and writes them into a model bundle."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from isoline.common.arrays import apply_sigmoid
from isoline.learning.network.risk_head import RiskHead
from isoline.learning.risk.cohorts import Cohort, load_gusto
from isoline.learning.risk.scores import evaluate_risk
from isoline.risk.covariates import MODEL_FACTORS, compute_covariate_terms
from isoline.risk.imputation import Doubles, Population
from isoline.risk.model import NO_SITE, CohortWeights, RiskModel

COVARIATE_PENALTY = 0.1
PATIENT_TYPES = 16
EXAMPLES_PER_TYPE = 128
EM_ITERATIONS = 80
# Finer in the tails, where risk changes fastest.
LEVEL_QUANTILES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)


def train_risk(data_directory: Path, bundle: Path, head: RiskHead | None = None) -> RiskModel:
    """Fits on the US regions only, so that the metrics from the other regions describe the shipped weights.

    The fitted covariate weights are also copied into `head`, if given.
    """
    cohort, _ = load_gusto(data_directory)
    model = RiskModel(_fit_weights(cohort), _fit_population(cohort.encoded), NO_SITE, {})
    fitted_on = {"patients": len(cohort.died), "deaths": int(cohort.died.sum())}
    model = replace(model, metrics={"fitted_on": fitted_on, **evaluate_risk(data_directory, model)})
    model.save(bundle)
    if head is not None:
        with torch.no_grad():
            head.covariate_weights.copy_(torch.from_numpy(model.cohort.weights))
            head.intercept.copy_(torch.from_numpy(model.cohort.intercept))
    return model


def _fit_weights(cohort: Cohort) -> CohortWeights:
    terms = compute_covariate_terms(cohort.encoded)
    mean_terms = terms.mean(axis=0)
    head = RiskHead(shared_dim=0).double()
    head.fit(
        torch.zeros(len(terms), 0, dtype=torch.float64),
        torch.from_numpy(terms - mean_terms),
        torch.from_numpy(cohort.died).double(),
        ecg_penalty=0.0,
        covariate_penalty=COVARIATE_PENALTY,
    )
    weights = head.covariate_weights.numpy(force=True)
    intercept = head.intercept.numpy(force=True) - mean_terms @ weights

    # Laplace's approximation: the covariance is the inverse Hessian of the loss.
    inputs = np.column_stack([np.ones(len(terms)), terms])
    probability = apply_sigmoid(intercept + terms @ weights)
    hessian = (inputs.T * probability * (1 - probability)) @ inputs
    covariance = np.linalg.inv(hessian + COVARIATE_PENALTY * np.eye(len(hessian)))
    return CohortWeights(intercept, weights, covariance, mean_terms)


def _fit_population(encoded: Doubles) -> Population:
    """A mixture of independent factors, by expectation-maximisation."""
    rng = np.random.default_rng(0)
    level_count = len(LEVEL_QUANTILES) + 1
    edges = np.full((len(MODEL_FACTORS), level_count - 1), np.inf)
    for row, factor, values in zip(edges, MODEL_FACTORS, encoded.T, strict=True):
        bin_edges = np.unique(
            values if factor.choices else np.quantile(values, LEVEL_QUANTILES, method="lower")
        )
        bin_edges = bin_edges[bin_edges < values.max()]
        row[: len(bin_edges)] = bin_edges
    # [factor, level, patient]
    one_hot = np.array(
        [
            np.eye(level_count)[np.searchsorted(row, values)].T
            for row, values in zip(edges, encoded.T, strict=True)
        ]
    )
    counts = one_hot.sum(axis=2)

    responsibilities = rng.dirichlet(np.ones(PATIENT_TYPES), size=len(encoded))
    for _ in range(EM_ITERATIONS):
        # Pseudo-counts from the cohort's marginal distribution keep every probability positive.
        likelihood = one_hot @ responsibilities + 5.0 * counts[..., None] / len(encoded) + 1e-9
        likelihood /= likelihood.sum(axis=1, keepdims=True)
        population = Population(responsibilities.mean(axis=0), edges, likelihood, np.empty(0))
        responsibilities = population.compute_type_probability(encoded)

    level_value = np.einsum("flp,pf->fl", one_hot, encoded) / np.maximum(counts, 1)
    quantiles = (np.arange(EXAMPLES_PER_TYPE) + 0.5) / EXAMPLES_PER_TYPE
    examples = [
        [rng.permutation(values[np.searchsorted(np.cumsum(by_level), quantiles)]) for by_level in by_type.T]
        for values, by_type in zip(level_value, likelihood, strict=True)
    ]
    return replace(population, examples=np.array(examples).transpose(1, 2, 0))
