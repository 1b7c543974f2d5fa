from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logit

from isoline.common.arrays import apply_sigmoid
from isoline.errors import IsolineError
from isoline.learning.network.risk_head import RiskHead
from isoline.learning.risk.site_adaptation import SitePatient, fit_site, retrain_risk
from isoline.learning.risk.training import train_risk
from isoline.review.reperfusion import DIED_COLUMN
from isoline.review.store.entries import Topic
from isoline.review.store.store import Store
from isoline.risk.assessment import assess_risk
from isoline.risk.course import compute_ecg_features, measure_course
from isoline.risk.covariates import Covariates, compute_covariate_terms
from isoline.risk.model import RiskModel
from isoline.risk.reperfusion_entry import Reperfusion
from tests.support.courses import LOW_RISK_COVARIATES, TREATMENT_S, build_measured_analysis, simulate_infarct
from tests.support.reviews import create_blank_recording

TREATED = Reperfusion(TREATMENT_S, "angioplasty", replace(LOW_RISK_COVARIATES, age_years=75))
REMAINING_FRACTIONS = np.linspace(0.05, 1.0, 8)


def test_train_risk_gusto_reproduces_bundled_model_and_meets_targets(data, tmp_path):
    head = RiskHead(shared_dim=4)
    train_risk(data, tmp_path, head)
    model = RiskModel.load(tmp_path)
    held_out = model.metrics["held_out"]
    assert held_out["c_index"] >= 0.826
    assert held_out["calibration_error"] < 0.01
    assert held_out["timi_c_index"] == pytest.approx(0.796, abs=0.001)

    probability = model.estimate(LOW_RISK_COVARIATES).probability
    assert RiskModel.load().estimate(LOW_RISK_COVARIATES).probability == pytest.approx(probability, rel=0.01)
    terms = torch.from_numpy(
        compute_covariate_terms(np.array([LOW_RISK_COVARIATES.encode()], dtype=float))
    ).float()
    assert head(torch.ones(1, 4), terms).sigmoid().item() == pytest.approx(probability, rel=1e-4)


@pytest.fixture(scope="module")
def analyses():
    """From complete to failed reperfusion."""
    return [
        build_measured_analysis(simulate_infarct([(20, fraction)], 35, {"V2": 400.0}, seed=seed).recording)
        for seed, fraction in enumerate(REMAINING_FRACTIONS)
    ]


def simulate_cohort(analyses, ecg_effect, size=800):
    """The site's odds of death are twice the model's, and depend on the elevation left by `ecg_effect`."""
    rng = np.random.default_rng(1)
    features = [
        compute_ecg_features(analysis, TREATED, measure_course(analysis, TREATED)) for analysis in analyses
    ]
    courses = rng.integers(len(analyses), size=size)
    patients = [Covariates(age_years=age, killip_class=1) for age in rng.uniform(55, 90, size)]
    log_odds = logit([estimate.probability for estimate in RiskModel.load().estimate_each(patients)])
    died = rng.uniform(size=size) < apply_sigmoid(
        log_odds + np.log(2) + ecg_effect * (REMAINING_FRACTIONS[courses] - 0.5)
    )
    return [
        SitePatient(patient, features[course], bool(dead))
        for patient, course, dead in zip(patients, courses, died, strict=True)
    ]


def test_fit_site_ecg_dependent_outcome_learns_ecg_weights(analyses, tmp_path):
    assert assess_risk(analyses[0], TREATED).estimate.ecg_odds_ratio is None
    fit_site(RiskModel.load(), simulate_cohort(analyses, ecg_effect=3.0)).save(tmp_path)
    model = RiskModel.load(tmp_path)
    site = model.metrics["site"]
    assert site["c_index"] > site["without_ecg"]["c_index"] + 0.04
    complete, failed = (assess_risk(analyses[index], TREATED, model).estimate for index in (0, -1))
    assert np.log(failed.ecg_odds_ratio / complete.ecg_odds_ratio) == pytest.approx(3.0 * 0.95, abs=0.8)
    assert "weights for the ECG" in model.validation


def test_fit_site_ecg_independent_outcome_only_recalibrates(analyses):
    model = fit_site(RiskModel.load(), simulate_cohort(analyses, ecg_effect=0.0))
    site = model.metrics["site"]
    assert not site["uses_ecg"]
    assert site["calibration_error"] < site["unadjusted"]["calibration_error"] / 2
    assert assess_risk(analyses[0], TREATED, model).estimate.ecg_odds_ratio is None


def test_fit_site_too_few_outcomes_raises_error(analyses):
    with pytest.raises(IsolineError, match="There are 60"):
        fit_site(RiskModel.load(), simulate_cohort(analyses, 3.0, size=60))


def test_retrain_risk_from_store_ignores_simulated_patients(tmp_path):
    RiskModel.load().save(tmp_path)
    before = RiskModel.load(tmp_path).estimate(TREATED.covariates).probability
    with Store() as store:

        def save_outcomes(simulated):
            recordings = (create_blank_recording(f"{simulated}{n}", simulated=simulated) for n in range(100))
            ids = [store.recordings.register(recording).id for recording in recordings]
            store.entries.save_many(Topic.REPERFUSION, dict.fromkeys(ids, TREATED.to_json()), "A")
            store.entries.save_many(
                Topic.OUTCOME,
                {recording_id: {DIED_COLUMN: recording_id % 4 == 0} for recording_id in ids},
                "A",
            )

        save_outcomes(simulated=True)
        assert retrain_risk(store, tmp_path) is None
        save_outcomes(simulated=False)
        site = retrain_risk(store, tmp_path)
    assert (site["patients"], site["deaths"], site["patients_with_ecg"]) == (100, 25, 0)
    assert before < 0.05
    assert RiskModel.load(tmp_path).estimate(TREATED.covariates).probability == pytest.approx(0.25, abs=0.005)
