"""Adjusts the risk head to a site's own outcomes, and learns its ECG weights from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import StratifiedKFold

from isoline.analysis.cache import analyze_cached
from isoline.common.arrays import apply_sigmoid
from isoline.errors import IsolineError
from isoline.learning.network.risk_head import RiskHead
from isoline.learning.risk.scores import compute_risk_metrics
from isoline.review.reperfusion import RecordedOutcome, load_recorded_outcomes
from isoline.review.store.store import Store
from isoline.risk.course import MEASUREMENT_COUNT, compute_ecg_features, measure_course
from isoline.risk.covariates import Covariates
from isoline.risk.imputation import Doubles
from isoline.risk.model import NO_SITE, RiskModel, SiteWeights

MIN_PATIENTS = 100
MIN_PER_OUTCOME = 20
FOLD_COUNT = 5
ECG_PENALTY = 10.0
"""A prior of about 0.3 log-odds per standard deviation of a measurement. It is fixed, not tuned, so that a
search does not bias the cross-validated metrics."""
SLOPE_PENALTY = 10.0
MIN_Z_SCORE = 2.0
"""Standard errors by which the ECG must improve the held-out log-likelihood."""


@dataclass(frozen=True)
class SitePatient:
    """One for each patient, however many recordings they have."""

    covariates: Covariates
    ecg_features: Doubles | None
    died: bool


def has_enough_outcomes(died: Sequence[bool]) -> bool:
    return len(died) >= MIN_PATIENTS and min(sum(died), len(died) - sum(died)) >= MIN_PER_OUTCOME


def retrain_risk(store: Store, bundle: Path, network: Path | None = None) -> dict[str, Any] | None:
    """Rewrites the risk files in `bundle`, and returns the site's metrics; None with too few outcomes.

    `network` is the bundle that analyses the recordings, if `bundle` cannot be loaded yet. It must hold the
    same network, since ECG weights are specific to its embedding.
    """
    model = RiskModel.load(bundle)
    outcomes = [outcome for outcome in load_recorded_outcomes(store) if not outcome.recording.simulated]
    if has_enough_outcomes([outcome.died for outcome in outcomes]):
        model = fit_site(model, [_load_site_patient(outcome, network or bundle) for outcome in outcomes])
    else:
        cohort_metrics = {name: value for name, value in model.metrics.items() if name != "site"}
        model = replace(model, site=NO_SITE, metrics=cohort_metrics)
    model.save(bundle)
    return model.metrics.get("site")


def _load_site_patient(outcome: RecordedOutcome, network: Path) -> SitePatient:
    reperfusion, stored = outcome.reperfusion, outcome.recording
    try:
        analysis = analyze_cached(stored.open(), model=network, settings=stored.settings)
        features = compute_ecg_features(analysis, reperfusion, measure_course(analysis, reperfusion))
    except IsolineError:
        # The outcome of a missing recording still contributes to the calibration.
        features = None
    return SitePatient(reperfusion.covariates, features, outcome.died)


def fit_site(model: RiskModel, patients: Sequence[SitePatient]) -> RiskModel:
    """Starts from the cohort's weights. The ECG's stay at zero unless they help on held-out patients."""
    died = np.array([patient.died for patient in patients], dtype=bool)
    if not has_enough_outcomes(died.tolist()):
        raise IsolineError(
            f"Adjusting the risk model needs outcomes for {MIN_PATIENTS} patients, with at least "
            f"{MIN_PER_OUTCOME} deaths and as many survivors. "
            f"There are {len(died)}, with {died.sum()} deaths."
        )
    log_odds = model.compute_cohort_log_odds(np.array([patient.covariates.encode() for patient in patients]))[
        :, 0
    ]
    no_ecg = np.empty((len(died), 0))
    calibration = _fit_site_weights(log_odds, no_ecg, died).ecg_calibration
    site = replace(NO_SITE, calibration=calibration)
    held_out = _cross_validate(log_odds, no_ecg, died)
    metrics: dict[str, Any] = {
        "patients": len(died),
        "deaths": int(died.sum()),
        "unadjusted": compute_risk_metrics(apply_sigmoid(log_odds), died),
        "without_ecg": compute_risk_metrics(apply_sigmoid(held_out), died),
    }

    has_ecg = np.array([patient.ecg_features is not None for patient in patients])
    if has_enough_outcomes(died[has_ecg].tolist()):
        ecg = np.array([patient.ecg_features for patient in patients if patient.ecg_features is not None])
        with_ecg = _cross_validate(log_odds[has_ecg], ecg, died[has_ecg])
        sign = np.where(died[has_ecg], -1.0, 1.0)
        gain = np.logaddexp(0, sign * held_out[has_ecg]) - np.logaddexp(0, sign * with_ecg)
        if gain.mean() > MIN_Z_SCORE * gain.std() / np.sqrt(len(gain)):
            site = replace(_fit_site_weights(log_odds[has_ecg], ecg, died[has_ecg]), calibration=calibration)
            held_out[has_ecg] = with_ecg
    metrics |= {
        "patients_with_ecg": int(has_ecg.sum()),
        "uses_ecg": bool(len(site.ecg_weights)),
        **compute_risk_metrics(apply_sigmoid(held_out), died),
    }
    return replace(model, site=site, metrics={**model.metrics, "site": metrics})


def _cross_validate(log_odds: Doubles, ecg: Doubles, died: np.ndarray) -> Doubles:
    held_out = np.empty(len(died))
    for training, test in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(log_odds, died):
        site = _fit_site_weights(log_odds[training], ecg[training], died[training])
        intercept, slope = site.ecg_calibration
        held_out[test] = intercept + slope * log_odds[test] + site.compute_ecg_log_odds(ecg[test])
    return held_out


def _fit_site_weights(log_odds: Doubles, ecg: Doubles, died: np.ndarray) -> SiteWeights:
    masked = np.ma.masked_invalid(ecg)
    mean, std = np.ma.filled(masked.mean(axis=0), 0.0), np.ma.filled(masked.std(axis=0), 0.0)
    scale = np.where(std > 1e-6, std, np.inf)
    # The embedding's dimensions together get the prior variance of the measurements, so they do not dominate.
    scale[MEASUREMENT_COUNT:] *= np.sqrt(max(len(scale) / MEASUREMENT_COUNT - 1, 1.0))
    head = RiskHead(shared_dim=ecg.shape[1], covariate_dim=1).double()
    head.fit(
        torch.from_numpy(np.nan_to_num(ecg - mean) / scale),
        torch.from_numpy(log_odds[:, None]),
        torch.from_numpy(died).double(),
        ecg_penalty=ECG_PENALTY,
        covariate_penalty=SLOPE_PENALTY,
        covariate_prior=1.0,
    )
    # A negative slope would reverse the ranking, and swap the bounds of the range.
    calibration = np.array([head.intercept.item(), max(head.covariate_weights.item(), 0.0)])
    return SiteWeights(calibration, calibration, mean, head.ecg_weights.numpy(force=True) / scale)
