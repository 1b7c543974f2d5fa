"""The resting pattern and the limits on reading, on PTB-XL's held-out fold."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from isoline.analysis.measurement import measure_recording
from isoline.analysis.model.bundle import Bundle, load_bundle
from isoline.analysis.model.pattern import LIMIT_SUBTYPES, sample_probabilities
from isoline.analysis.model.window_inputs import PATTERN_OUTPUTS, STANDARD_LEADS
from isoline.learning.datasets import ptbxl
from isoline.learning.datasets.perturbations import select_leads
from isoline.learning.evaluation.baselines.pattern import TRANSFORMER_STEPS, predict_with_baselines
from isoline.learning.evaluation.plots import plot_discrimination
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.sections.episodes import RANKING_COLUMNS
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_metric_table, format_table
from isoline.review.scoring.bootstrap import get_finite_values
from isoline.review.scoring.ranking import LabelledScores, RankingScorer
from isoline.signal.measurements import Floats

_TWELVE_LEADS, _LEAD_II = "12 leads", "Lead II"
LEAD_SETS: dict[str, Sequence[str]] = {
    _TWELVE_LEADS: STANDARD_LEADS,
    "II, V2 and V5": ("II", "V2", "V5"),
    _LEAD_II: ("II",),
}
_PLOTTED_METHODS = ("Isoline", "Boosted trees")
_SUBGROUPS: dict[str, Callable[[ptbxl.Record], bool]] = {
    "Under 50": lambda record: record.age_years < 50,
    "50 to 64": lambda record: 50 <= record.age_years < 65,
    "65 to 79": lambda record: 65 <= record.age_years < 80,
    "80 and over": lambda record: record.age_years >= 80,
    "Women": lambda record: record.sex == "female",
    "Men": lambda record: record.sex == "male",
}
_AGAINST_ALL_COLUMNS = {
    "auroc": ("Infarction or `ISC`, AUROC", 3),
    "calibration_error": ("Its calibration error", 3),
    "isc": ("`ISC`, AUROC", 3),
}


def evaluate_section(study: Study) -> Section:
    records = study.ptbxl_test_records
    probabilities = np.array(
        study.map_in_threads(partial(_predict_lead_sets, load_bundle(study.model)), records)
    )
    methods = {f"Isoline, {name}": probabilities[:, index] for index, name in enumerate(LEAD_SETS)}
    model_scores = {name: methods[f"Isoline, {name}"] for name in (_TWELVE_LEADS, _LEAD_II)}
    methods |= _predict_with_baselines(study)
    in_task = np.array([record.in_paper_task for record in records])
    task = {
        name: collect_pattern_scores(records, scores, "pattern").select(in_task)
        for name, scores in methods.items()
    }
    is_readable = {name: scores[:, 0] > 0 for name, scores in model_scores.items()}
    lead_ii_cases = task[f"Isoline, {_LEAD_II}"]
    readable_only = {
        f"Isoline, {_LEAD_II}, declined records left out": lead_ii_cases.select(lead_ii_cases.score > 0)
    }
    metrics = {
        name: RankingScorer(cases).estimate_metrics() | RankingScorer(cases).estimate_at_threshold(0.5)
        for name, cases in (task | readable_only).items()
    }
    against_all = {
        name: RankingScorer(collect_pattern_scores(records, scores, "pattern")).estimate_metrics()
        | {"isc": RankingScorer(collect_pattern_scores(records, scores, "isc")).estimate_metrics()["auroc"]}
        for name, scores in methods.items()
    }
    blocks = [
        f"PTB-XL fold {records[0].fold}: {len(records):,} ten-second records at 100 Hz, each read from its "
        "file. Folds 1 to 7 train, and fold 8 stops training and calibrates. A record with no distinct "
        f"QRS ({(~is_readable[_TWELVE_LEADS]).sum()} with 12 leads, {(~is_readable[_LEAD_II]).sum()} "
        "with lead II alone) is declined and counts as negative.",
        "The baselines read each lead's mean beat, cut with the help of all 12 leads, so their lead II is "
        "almost always readable. They train on the same folds with the same class weights, once for each "
        "set of leads, and are not calibrated. PatchTST and the Medformer-style network have two layers "
        f"of width 32 and train for {TRANSFORMER_STEPS:,} steps, far fewer than the model, with no tuning.",
        "The paper's task sets any infarction or `ISC` statement against records whose only class is NORM "
        f"({in_task.sum():,} records). F1 is at a probability of 0.5. Probabilities are calibrated on all "
        "records, so they read low in this enriched subset.",
        format_metric_table("Paper's task", RANKING_COLUMNS | {"f1": ("F1", 3)}, metrics),
        plot_discrimination(
            {name: cases for name, cases in task.items() if name.startswith(_PLOTTED_METHODS)},
            study.image_directory / "evaluation-pattern.png",
        ),
        "Hypertrophy and bundle branch block are easily confused with it, so the next table keeps every "
        "record. `ISC` has an output of its own.",
        format_metric_table(
            "Against all others",
            _AGAINST_ALL_COLUMNS,
            against_all,
        ),
        "### By age and sex",
        _format_subgroup_table(records, model_scores),
        "### Limits on reading ST",
        "Each at the threshold that the product uses, on one 10 s window.",
        _format_limit_table(load_bundle(study.model), records, model_scores),
    ]
    return Section(blocks, *_summarize_for_manifest(metrics, int(in_task.sum())))


def _summarize_for_manifest(
    metrics: Mapping[str, Mapping[str, Cell]], count: int
) -> tuple[str, dict[str, float]]:
    auroc_12_leads, auroc_lead_ii = (
        get_finite_values(metrics[f"Isoline, {name}"])["auroc"] for name in (_TWELVE_LEADS, _LEAD_II)
    )
    sentence = (
        f"On {count:,} resting ECGs that it had not seen, it told ischemia or infarction from normal with "
        f"an AUROC of {auroc_12_leads:.2f} in 12 leads and {auroc_lead_ii:.2f} in lead II. Hypertrophy "
        "and bundle branch block confuse it, and it is untested on patches and for acute infarction."
    )
    return sentence, {"auroc_12_leads": auroc_12_leads, "auroc_lead_ii": auroc_lead_ii}


def collect_pattern_scores(records: Sequence[ptbxl.Record], scores: Floats, output: str) -> LabelledScores:
    """`scores` is [record, PATTERN_OUTPUTS]."""
    column = PATTERN_OUTPUTS.index(output)
    positive = np.array([record.labels[column] for record in records])
    return LabelledScores(scores[:, column], positive, np.array([record.patient for record in records]))


def _predict_lead_sets(bundle: Bundle, record: ptbxl.Record) -> Floats:
    """[lead set, PATTERN_OUTPUTS], by the two steps that give an analysis its pattern and its limits."""
    all_leads = record.open()
    recordings = [select_leads(all_leads, names) for names in LEAD_SETS.values()]
    outputs = [
        sample_probabilities(bundle, measure_recording(recording, bundle, threads=1), recording)
        for recording in recordings
    ]
    return np.array([probabilities.max(axis=0, initial=0) for probabilities in outputs])


def _predict_with_baselines(study: Study) -> dict[str, Floats]:
    """A test record with no readable lead has a score of zero."""
    test, lead_sets = study.ptbxl_test, {name: LEAD_SETS[name] for name in (_TWELVE_LEADS, _LEAD_II)}
    is_measured = np.isin(
        [record.ecg_id for record in study.ptbxl_test_records], [record.ecg_id for record in test.records]
    )
    methods = {}
    for name, scores in predict_with_baselines(
        study.ptbxl_development, test, lead_sets, study.work_directory
    ).items():
        methods[name] = np.zeros((len(is_measured), len(PATTERN_OUTPUTS)), np.float32)
        methods[name][is_measured] = scores
    return methods


def _format_subgroup_table(records: Sequence[ptbxl.Record], model_scores: dict[str, Floats]) -> str:
    rows: list[list[Cell]] = []
    for name, is_member in _SUBGROUPS.items():
        members = np.array([is_member(record) and record.in_paper_task for record in records])
        cases = [
            collect_pattern_scores(records, scores, "pattern").select(members)
            for scores in model_scores.values()
        ]
        aurocs = [RankingScorer(lead_cases).estimate_metrics()["auroc"] for lead_cases in cases]
        rows.append([name, int(members.sum()), int(cases[0].positive.sum()), *aurocs])
    return format_table(
        ["Paper's task", "Records", "Positive", *(f"AUROC, {name}" for name in model_scores)], rows
    )


def _format_limit_table(
    bundle: Bundle, records: Sequence[ptbxl.Record], model_scores: dict[str, Floats]
) -> str:
    rows: dict[str, dict[str, Cell]] = {}
    for output in LIMIT_SUBTYPES:
        for name, scores in model_scores.items():
            cases = collect_pattern_scores(records, scores, output)
            metrics = RankingScorer(cases).estimate_at_threshold(bundle.info.thresholds[output])
            rows[f"{output.replace('_', ' ').capitalize()}, {name}"] = {
                "positive": int(cases.positive.sum()),
                **metrics,
            }
    columns = {
        "positive": ("Positive", 0),
        "sensitivity": ("Sensitivity", 2),
        "specificity": ("Specificity", 3),
    }
    return format_metric_table("Limit", columns, rows)
