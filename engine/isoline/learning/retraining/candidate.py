"""`isoline retrain`: writes a candidate into the workspace. It never activates it."""

from dataclasses import replace
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

from isoline.analysis.model.bundle import Bundle, get_episode_bundle
from isoline.analysis.model.manifest import Manifest, RetrainingResult, write_manifest
from isoline.analysis.model.registry import ModelEntry, create_model_directory, list_models, load_model
from isoline.learning.retraining.comparison import assess_model, build_comparison_rows, recommend_candidate
from isoline.learning.retraining.patient_folds import (
    InsufficientDataError,
    LabelCounts,
    Log,
    assign_folds,
    describe_labels,
    find_retrained_patients,
    load_real_labels,
)
from isoline.learning.retraining.site_trainer import SiteTrainer, copy_bundle_files
from isoline.learning.risk.site_adaptation import has_enough_outcomes, retrain_risk
from isoline.review.reperfusion import load_recorded_outcomes
from isoline.review.scoring.training_overlap import get_trained_pseudonyms
from isoline.review.store.store import Store
from isoline.risk import model as risk_model

FINE_TUNING_STEPS = 200
MIN_PATIENTS_FOR_FINE_TUNING = 20
"""With ischemia. On about five, fine-tuning the network adds nothing to the input gain and the kind."""
_NOTABLE_GAIN_RATIO = 1.4


def retrain_model(
    store: Store, model: Path | None = None, *, steps: int | None = None, log: Log = print
) -> ModelEntry:
    """Retrains `model`, by default the active one. Raises InsufficientDataError with too few labels.

    The network is fine-tuned for `steps`, which by default depends on the number of patients.
    """
    current = load_model(model)
    if (base := get_episode_bundle(current)) is not current:
        log(f"{current.info.name} comes from Isoline 0.1.0, so retraining starts from the bundled model.")
    base.verify()
    labels = load_real_labels(store, log)
    try:
        folds = assign_folds(labels, find_retrained_patients(store, base, labels, log))
    except InsufficientDataError as error:
        if not has_enough_outcomes(
            [outcome.died for outcome in load_recorded_outcomes(store) if not outcome.recording.simulated]
        ):
            raise
        log(f"{error} Only the risk model is adjusted.")
        labels, folds = [], []

    created = datetime.now().replace(microsecond=0)
    name = _find_unused_name(f"retrained-{created:%Y-%m-%d}")
    result = RetrainingResult(
        created=created,
        base_model_name=base.info.name,
        trained_pseudonyms=get_trained_pseudonyms(base) | {item.recording.pseudonym for item in labels},
    )
    with create_model_directory(name) as directory:
        if folds:
            if steps is None:
                has_many = LabelCounts.from_labels(labels).ischemic_patients >= MIN_PATIENTS_FOR_FINE_TUNING
                steps = FINE_TUNING_STEPS if has_many else 0
            parts = "input gain, kind model and network" if steps else "input gain and kind model"
            log(f"Learning the {parts} from {describe_labels(labels)}.")
            manifest, result = _retrain_episodes(
                SiteTrainer(base, labels, steps), folds, directory, result, log
            )
        else:
            copy_bundle_files(base, directory)
            manifest = base.manifest
        result = _retrain_risk(store, current, directory, result)
        write_manifest(directory, replace(manifest, name=name, retraining=result))
    return next(entry for entry in list_models() if entry.name == name)


def _retrain_episodes(
    trainer: SiteTrainer, folds: list[set[int]], directory: Path, result: RetrainingResult, log: Log
) -> tuple[Manifest, RetrainingResult]:
    """Writes the candidate into `directory`. Returns its manifest, and `result` with the verdict."""
    candidate = trainer.train(directory)
    log(f"Comparing by cross-validation, in {len(folds)} folds of patients.")
    base_scores, adapted_scores = trainer.cross_validate(folds)
    before = assess_model(trainer.base, base_scores, trainer.base)
    after = assess_model(candidate, adapted_scores, trainer.base)
    recommended, verdict = recommend_candidate(before, after)
    manifest = candidate.manifest
    verdict += f" The detector reads voltages at {manifest.input_gain:.2f} times their recorded size."
    if max(manifest.input_gain, 1 / manifest.input_gain) >= _NOTABLE_GAIN_RATIO:
        verdict += " That suits only recorders like these. Measurements in µV and their limits are unchanged."
    manifest = replace(
        manifest,
        validation=manifest.validation | {"episodes": f"Retrained here. {verdict}"},
        # The episode metrics were measured on the base model.
        metrics={output: values for output, values in manifest.metrics.items() if output != "episodes"},
    )
    comparison = tuple(build_comparison_rows(before, after))
    return manifest, replace(result, recommended=recommended, verdict=verdict, comparison=comparison)


def _retrain_risk(
    store: Store, current: Bundle, directory: Path, result: RetrainingResult
) -> RetrainingResult:
    # A cross-validation model has no risk head.
    if not (directory / risk_model.WEIGHTS_FILE).exists():
        return result
    if site_metrics := retrain_risk(store, directory, get_episode_bundle(current).directory):
        return _add_risk_comparison(result, site_metrics)
    if "site" in risk_model.RiskModel.load(current.directory).metrics:
        notice = "It lacks the current model’s site risk weights, since this store has too few outcomes."
        return replace(result, verdict=f"{result.verdict} {notice}")
    return result


def _add_risk_comparison(result: RetrainingResult, site_metrics: dict[str, Any]) -> RetrainingResult:
    before = site_metrics["unadjusted"]
    is_better = bool(site_metrics["brier_score"] < before["brier_score"])
    metric_labels = {
        "c_index": "C-index",
        "calibration_error": "calibration error",
        "brier_score": "Brier score",
    }
    rows = [
        (f"Risk {label}", round(before[key], 4), round(site_metrics[key], 4))
        for key, label in metric_labels.items()
    ]
    verdict = (
        f"The risk model was adjusted to {site_metrics['patients']:,} patients, and in cross-validation "
        f"it is {'better' if is_better else 'no better'} than the unadjusted one."
    )
    if not result.verdict:
        result = replace(
            result, recommended=is_better, verdict="Recommended." if is_better else "Not recommended."
        )
    return replace(result, verdict=f"{result.verdict} {verdict}", comparison=(*result.comparison, *rows))


def _find_unused_name(stem: str) -> str:
    existing_names = {entry.name for entry in list_models()}
    return next(
        name
        for name in chain([stem], (f"{stem}-{number}" for number in count(2)))
        if name not in existing_names
    )
