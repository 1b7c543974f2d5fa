"""Death within 30 days after reperfusion."""

from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_metric_table
from isoline.learning.risk.scores import evaluate_risk, plot_calibration
from isoline.review.scoring.bootstrap import Estimate
from isoline.risk.model import RiskModel

_COHORTS = {
    "held_out": "GUSTO-I outside the US",
    "age_sex_heart_rate": "The same, knowing only age, sex and heart rate",
    "mi_complications": "MI complications (death in hospital)",
    "mi_complications_thrombolysis": "Those of them given thrombolysis",
}
_COLUMNS = {
    "patients": ("Patients", 0),
    "deaths": ("Deaths", 0),
    "c_index": ("C-index", 3),
    "calibration_error": ("Calibration error", 3),
    "discrimination_slope": ("Discrimination slope", 3),
    "brier_score": ("Brier score", 3),
}


def evaluate_section(study: Study) -> Section:
    metrics = evaluate_risk(study.data_directory, RiskModel.load(study.model))
    rows: dict[str, dict[str, Cell]] = {}
    for key, name in _COHORTS.items():
        cohort = metrics[key]
        rows[name] = cohort | {
            score: Estimate(cohort[score], *interval) for score, interval in cohort["intervals"].items()
        }
    rows["TIMI score less its delay item, outside the US"] = {"c_index": metrics["held_out"]["timi_c_index"]}
    plot_calibration(metrics, study.image_directory / "risk-calibration.png")
    blocks = [
        "The [risk model](risk.md) is fitted on GUSTO-I's US regions and scored on other patients. Its "
        "calibration error is the mean gap between predicted and observed deaths over tenths of predicted "
        "risk.",
        format_metric_table("Scored on", _COLUMNS, rows),
        "![Observed against predicted deaths in three cohorts](images/risk-calibration.png)",
    ]
    return Section(blocks)
