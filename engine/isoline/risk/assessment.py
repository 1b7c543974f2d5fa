"""One patient's risk after reperfusion: the model's estimate, the TIMI score and the recorded course."""

from dataclasses import dataclass

from isoline.analysis.results import Analysis
from isoline.risk.course import Course, compute_ecg_features, measure_course
from isoline.risk.covariates import Covariates
from isoline.risk.model import RiskEstimate, RiskModel, Stratum
from isoline.risk.reperfusion_entry import Reperfusion
from isoline.risk.stratification import StratumStep, compute_stratum_steps
from isoline.risk.timi import TimiScore, compute_timi_score


@dataclass(frozen=True)
class RiskAssessment:
    reperfusion: Reperfusion
    estimate: RiskEstimate
    validation: str
    timi: TimiScore
    course: Course
    steps: tuple[StratumStep, ...]

    @property
    def stratum(self) -> Stratum:
        """At the end of the recording."""
        return self.steps[-1].stratum


def estimate_risk(covariates: Covariates, model: RiskModel | None = None) -> RiskEstimate:
    """Death within 30 days of reperfusion, from the values at presentation alone."""
    return (model or RiskModel.load()).estimate(covariates)


def assess_risk(
    analysis: Analysis, reperfusion: Reperfusion, model: RiskModel | None = None
) -> RiskAssessment:
    model = model or RiskModel.load()
    course = measure_course(analysis, reperfusion)
    estimate = model.estimate(reperfusion.covariates, compute_ecg_features(analysis, reperfusion, course))
    return RiskAssessment(
        reperfusion,
        estimate,
        model.validation,
        compute_timi_score(reperfusion.covariates),
        course,
        compute_stratum_steps(estimate.stratum, reperfusion, course),
    )
