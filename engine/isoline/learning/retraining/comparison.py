"""Compares two models on the same reviewed patients, and decides whether to recommend a candidate."""

import math
from dataclasses import astuple, dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from isoline.analysis.model.bundle import Bundle, load_bundle
from isoline.analysis.model.manifest import ComparisonRow
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import Analysis
from isoline.common.intervals import Times
from isoline.learning.retraining.patient_folds import (
    InsufficientDataError,
    Log,
    describe_labels,
    find_retrained_patients,
    load_real_labels,
)
from isoline.recordings.simulation import StChange, simulate
from isoline.review.scoring.bootstrap import Estimate, Weights, bootstrap_metrics, sum_by_subject
from isoline.review.scoring.cases import apply_detector
from isoline.review.scoring.episode_scores import (
    EpisodeCounts,
    EpisodeScorer,
    divide_counts,
    get_ischemic_times,
)
from isoline.review.scoring.model_scores import ModelScores, score_labels
from isoline.review.store.store import Store

F1_MARGIN = 0.02
AUROC_MARGIN = 0.01
BRIER_MARGIN = 0.1
MIN_AUROC = 0.75
"""Below this, the labels or the model are only weakly related to the ECG."""
_PROBE_UV = (-150, 150, -200, 250, -300, 400)
_PROBE_RATE_RISES_BPM = (0, 20)
_PROBE_INTERVAL_S, _PROBE_DURATION_S = 1800, 300
_PROBE_RECORDING_S = (len(_PROBE_UV) * len(_PROBE_RATE_RISES_BPM) + 1) * _PROBE_INTERVAL_S


@dataclass(frozen=True)
class Assessment:
    scores: ModelScores
    detected_probe_count: int
    input_gain: float


def assess_model(bundle: Bundle, scores: ModelScores, base: Bundle) -> Assessment:
    """`base` is `bundle` itself, or the model that it was retrained from, whose measurements are reused."""
    detections = get_ischemic_times(apply_detector(_analyze_probes(base), bundle).episodes)
    return Assessment(scores, _count_detected_probes(detections), bundle.manifest.input_gain)


def compare_models(store: Store, first: Path, second: Path, log: Log) -> list[ComparisonRow]:
    """On the settled decisions of the patients that neither model was retrained on, if there are any."""
    bundles, labels = (load_bundle(first), load_bundle(second)), load_real_labels(store, log)
    if not labels:
        raise InsufficientDataError("There are no settled decisions to compare the models on.")
    retrained_ids = set().union(*(find_retrained_patients(store, bundle, labels, log) for bundle in bundles))
    if not (unseen := [item for item in labels if item.recording.patient.id not in retrained_ids]):
        log(
            "Warning: every patient here was used in retraining, so a retrained model scores too well. "
            "The cross-validated verdict in `isoline models` is the fair comparison."
        )
    labels = unseen or labels
    log(f"Comparing on {describe_labels(labels)}.")
    return build_comparison_rows(
        *(assess_model(bundle, score_labels(bundle, labels), bundle) for bundle in bundles)
    )


def build_comparison_rows(current: Assessment, candidate: Assessment) -> list[ComparisonRow]:
    def collect_metrics(assessment: Assessment) -> dict[str, float]:
        scores = assessment.scores
        return {
            "Episode sensitivity": scores.total.sensitivity,
            "Episode predictivity": scores.total.predictivity,
            "Episode F1": scores.total.f1,
            "Window AUROC": scores.auroc,
            "Brier score (lower is better)": scores.brier,
            "Episodes in unreviewed time": scores.unscored_detection_count,
            f"Simulated check: found of {len(_create_probes())}": assessment.detected_probe_count,
            "Input gain": assessment.input_gain,
        }

    def round_or_none(value: float) -> float | None:
        return round(value, 4) if math.isfinite(value) else None

    after = collect_metrics(candidate)
    return [
        (name, round_or_none(value), round_or_none(after[name]))
        for name, value in collect_metrics(current).items()
    ]


def estimate_f1_change(current: ModelScores, candidate: ModelScores) -> Estimate:
    before, after = (
        sum_by_subject([astuple(score.counts) for score in scores.recordings], scores.patients)
        for scores in (current, candidate)
    )

    def compute_change(weights: Weights) -> dict[str, float]:
        return {"f1": EpisodeCounts(*(weights @ after)).f1 - EpisodeCounts(*(weights @ before)).f1}

    return bootstrap_metrics(compute_change, len(before))["f1"]


def recommend_candidate(current: Assessment, candidate: Assessment) -> tuple[bool, str]:
    """Whether the candidate is recommended, and why. Both are scored on the same recordings."""
    before, after = current.scores, candidate.scores
    change = estimate_f1_change(before, after)
    objection = _find_objection(current, candidate, change)
    return not objection, (
        f"{objection or 'Better, recommended'}. On {len(set(before.patients))} patients, each held out in "
        f"turn, episode F1 went from {before.total.f1:.2f} to {after.total.f1:.2f} (95% interval of the "
        f"change {change.low:+.2f} to {change.high:+.2f}), and window AUROC from {before.auroc:.3f} to "
        f"{after.auroc:.3f}."
    )


def _find_objection(current: Assessment, candidate: Assessment, f1_change: Estimate) -> str:
    """Empty if the candidate is better."""
    before, after = current.scores, candidate.scores
    if not max(before.auroc, after.auroc) >= MIN_AUROC:
        return "Not recommended: the labels barely follow the ECG, so check them"
    if (count := current.detected_probe_count - candidate.detected_probe_count) > 0:
        return f"Worse, not recommended: it misses {count} more of the plain simulated episodes"
    if after.brier > (1 + BRIER_MARGIN) * before.brier:
        return "Worse, not recommended: its probabilities fit the labels less well"
    has_higher_f1, has_lower_auroc = f1_change.value >= F1_MARGIN, after.auroc < before.auroc - AUROC_MARGIN
    if f1_change.value < -F1_MARGIN or (has_lower_auroc and not has_higher_f1):
        return "Worse, not recommended"
    if (recall_ratio := divide_counts(after.total.sensitivity, before.total.sensitivity)) < 0.9:
        return f"Not recommended: it finds {1 - recall_ratio:.0%} fewer of the confirmed episodes"
    if has_lower_auroc or not (has_higher_f1 and f1_change.low > -F1_MARGIN and after.brier < before.brier):
        return "No clear gain, not recommended"
    # A more sensitive model always looks better if only the other's detections have been read.
    added_count = max(after.unscored_detection_count - before.unscored_detection_count, 0)
    if replace(after.total, detected=after.total.detected + added_count).f1 < before.total.f1 + F1_MARGIN:
        return (
            f"Not recommended: the gain depends on {added_count} more detections in time that nobody has "
            "read, so read more of each recording"
        )
    return ""


def _create_probes() -> list[StChange]:
    kinds = [(size_uv, rise_bpm) for size_uv in _PROBE_UV for rise_bpm in _PROBE_RATE_RISES_BPM]
    return [
        StChange(
            number * _PROBE_INTERVAL_S,
            number * _PROBE_INTERVAL_S + _PROBE_DURATION_S,
            {"V5": size_uv},
            rate_rise_bpm=rise_bpm,
        )
        for number, (size_uv, rise_bpm) in enumerate(kinds, start=1)
    ]


@lru_cache(maxsize=1)
def _analyze_probes(bundle: Bundle) -> Analysis:
    simulation = simulate(_PROBE_RECORDING_S, leads=("V5",), fs_hz=125, st_changes=_create_probes())
    return analyze(simulation.recording, model=bundle.directory)


def _count_detected_probes(detections: Times) -> int:
    """Detects forgetting, as a site's labels may contain no elevation. Not an accuracy metric."""
    times = [
        (probe.onset_s, (probe.onset_s + probe.offset_s) / 2, probe.offset_s) for probe in _create_probes()
    ]
    return int(EpisodeScorer(times, np.ones(_PROBE_RECORDING_S, bool)).score(detections).matched_reference)
