from dataclasses import replace

import numpy as np
import pytest

from isoline.errors import IsolineError
from isoline.risk.covariates import MODEL_FACTORS, Covariates
from isoline.risk.model import RiskModel, Stratum
from isoline.risk.reperfusion_entry import Reperfusion
from isoline.risk.timi import TimiScore, compute_timi_score
from tests.support.courses import LOW_RISK_COVARIATES


@pytest.fixture
def model():
    return RiskModel.load()


@pytest.mark.parametrize("factor", MODEL_FACTORS, ids=lambda factor: factor.name)
def test_estimate_missing_factor_widens_range(model, factor):
    name = factor.name
    complete, unknown = model.estimate_each(
        [LOW_RISK_COVARIATES, replace(LOW_RISK_COVARIATES, **{name: None})]
    )
    assert unknown.high - unknown.low > complete.high - complete.low
    if factor.choices:
        assert unknown.probability > complete.probability
    assert unknown.low < unknown.probability < unknown.high
    assert name not in unknown.odds_ratios


def test_estimate_all_factors_missing_equals_cohort_mortality(model):
    cohort = model.metrics["fitted_on"]
    assert model.estimate(Covariates()).probability == pytest.approx(
        cohort["deaths"] / cohort["patients"], abs=0.006
    )


def test_odds_ratios_two_patients_multiply_to_total_odds_ratio(model):
    low_risk, high_risk = model.estimate_each(
        [LOW_RISK_COVARIATES, replace(LOW_RISK_COVARIATES, age_years=82, killip_class=3, diabetes=True)]
    )
    odds_ratio = (
        high_risk.probability
        / (1 - high_risk.probability)
        * (1 - low_risk.probability)
        / low_risk.probability
    )
    assert np.prod(
        [high_risk.odds_ratios[name] / ratio for name, ratio in low_risk.odds_ratios.items()]
    ) == pytest.approx(odds_ratio)
    assert (low_risk.stratum, high_risk.stratum) == ("low", "high")


def test_stratum_at_three_and_ten_percent_increases():
    assert [Stratum.from_probability(p) for p in (0.0299, 0.03, 0.0999, 0.1)] == [
        "low",
        "intermediate",
        "intermediate",
        "high",
    ]


@pytest.mark.parametrize(
    "values",
    [
        {"age_years": 240, "killip_class": 5},
        {"systolic_bp_mmhg": 0},
        {"weight_kg": float("nan")},
        {"st_elevation_leads": 2.5},
        {"heart_rate_bpm": "80"},
        {"diabetes": "no"},
    ],
)
def test_covariates_invalid_values_raise_error_naming_fields(values):
    with pytest.raises(IsolineError, match=".*".join(values)):
        Covariates(**values)


def test_timi_score_limits_and_unknown_items_give_expected_range():
    low_risk = replace(LOW_RISK_COVARIATES, left_bundle_branch_block=False, treatment_delay_h=4)
    assert compute_timi_score(low_risk) == TimiScore(0, 0)
    at_limits = {"age_years": 65, "systolic_bp_mmhg": 100, "heart_rate_bpm": 100, "weight_kg": 67}
    assert compute_timi_score(replace(low_risk, **at_limits)) == TimiScore(2, 2)
    past_limits = {"age_years": 75, "systolic_bp_mmhg": 99, "heart_rate_bpm": 101, "weight_kg": 66}
    high_risk = replace(
        LOW_RISK_COVARIATES,
        **past_limits,
        killip_class=2,
        diabetes=True,
        hypertension=None,
        infarct_location="anterior",
    )
    assert compute_timi_score(high_risk) == TimiScore(13, 14)
    assert compute_timi_score(Covariates()).mortality == (0.008, 0.359)


def test_reperfusion_json_round_trips():
    reperfusion = Reperfusion(-600.0, "thrombolysis", LOW_RISK_COVARIATES, {"V2": 300.0})
    assert Reperfusion.from_json(reperfusion.to_json()) == reperfusion


def test_risk_model_load_missing_weights_raises_error(tmp_path):
    with pytest.raises(IsolineError, match="no usable risk model"):
        RiskModel.load(tmp_path)
