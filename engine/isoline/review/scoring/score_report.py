"""The result of `isoline score`: its tables, its warnings and its text."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scipy.special import betaincinv

from isoline.analysis.results import ModelInfo
from isoline.common.clock import compute_clock_time
from isoline.common.formatting import UNKNOWN, format_count, format_duration
from isoline.review.scoring.bootstrap import Estimate
from isoline.review.scoring.model_scores import EpisodeError, ModelScores, RecordingScore
from isoline.review.store.stored_recording import StoredRecording

if TYPE_CHECKING:
    import pandas as pd

MIN_PATIENTS_FOR_INTERVALS = 10
"""With fewer, a bootstrap over patients understates the uncertainty."""
MIN_SETTLED_FRACTION = 0.5
ALL_PATIENTS, UNSEEN_PATIENTS = "all", "unseen"
_HEADLINE_LABELS = {
    "sensitivity": "Sensitivity",
    "predictivity": "Predictivity",
    "f1": "F1",
    "false_per_day": "False detections per day",
}
_COLUMNS = {
    "summary": ("patients", "metric", "value", "low", "high"),
    "recordings": (
        "recording", "patient", "in_training_set", "simulated", "signal_s", "scored_s", "episodes", "found",
        "missed", "detections", "false_detections", "unscored_detections", "sensitivity", "sensitivity_low",
        "sensitivity_high", "predictivity", "predictivity_low", "predictivity_high", "f1",
    ),
    "errors": (
        "recording", "patient", "error", "onset_s", "extremum_s", "offset_s", "peak_uv", "probability",
        "mimic_kind",
    ),
}  # fmt: skip
_IDENTIFYING_COLUMNS = {
    "summary": (),
    "recordings": ("patient_number", "file"),
    "errors": ("patient_number", "file", "onset_time"),
}

Table = tuple[tuple[str, ...], list[list[Any]]]
"""The column names and the rows."""


@dataclass(frozen=True, repr=False)
class ScoreReport:
    model: ModelInfo
    scores: ModelScores
    training_sources: Mapping[int, str]
    """By patient id, for the scored patients who are in the model's training set."""
    left_out: tuple[str, ...]
    """Why each recording with settled labels that is not in `scores` was left out. They name files."""

    @property
    def errors(self) -> list[EpisodeError]:
        return [error for score in self.scores.recordings for error in score.errors]

    @cached_property
    def metrics(self) -> dict[str, dict[str, Estimate]]:
        """For ALL_PATIENTS, and for UNSEEN_PATIENTS if only some patients are in the training set."""
        metrics = {ALL_PATIENTS: self.scores.estimate_metrics()}
        unseen = [s for s in self.scores.recordings if s.recording.patient.id not in self.training_sources]
        if unseen and self.training_sources:
            metrics[UNSEEN_PATIENTS] = ModelScores(unseen).estimate_metrics()
        return metrics

    @property
    def warnings(self) -> tuple[str, ...]:
        """They name no patient and no file."""
        scores, warnings = self.scores, []
        patient_count = len(set(scores.patients))
        if self.training_sources:
            warnings.append(
                f"The model’s training set includes {len(self.training_sources):,} of the "
                f"{format_count(patient_count, 'patient')} scored, so it scores better on them than it would "
                "on new patients."
            )
        if scores.recordings[0].recording.simulated:
            warnings.append("The recordings are simulated, so these figures say nothing about accuracy.")
        if scores.total.scored_s < MIN_SETTLED_FRACTION * self._signal_s:
            warnings.append(
                f"Only {scores.total.scored_s / self._signal_s:.0%} of the signal has settled labels. An "
                "episode in the rest cannot count as a miss, so the sensitivity is too high if the reviewers "
                "read only the model’s candidates."
            )
        if count := scores.unscored_detection_count:
            warnings.append(f"Detections in time without settled labels are not scored: {count:,}.")
        if patient_count < MIN_PATIENTS_FOR_INTERVALS:
            warnings.append(
                "One patient gives no interval over patients."
                if patient_count == 1
                else f"With only {patient_count} patients, the intervals understate the uncertainty."
            )
        if self.left_out:
            warnings.append(f"Recordings with settled labels that were left out: {len(self.left_out):,}.")
        return tuple(warnings)

    @property
    def _signal_s(self) -> float:
        return sum(score.recording.signal.duration_s for score in self.scores.recordings)

    def describe_metrics(self) -> str:
        total = self.scores.total
        lines = [
            f"The model {self.model.name}, on {format_count(len(self.scores.recordings), 'recording')} of "
            f"{format_count(len(set(self.scores.patients)), 'patient')}, with "
            f"{format_duration(total.scored_s)} of settled labels.",
            f"Ischemic episodes found: {total.matched_reference:,} of {total.reference:,}. "
            f"False detections: {total.false_detected:,} of {total.detected:,}.",
        ]
        for patients, metrics in self.metrics.items():
            texts = (f"{label} {_format_estimate(metrics[key])}." for key, label in _HEADLINE_LABELS.items())
            prefix = "Without the patients of the training set: " if patients == UNSEEN_PATIENTS else ""
            lines.append(prefix + " ".join(texts))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return "\n".join([self.describe_metrics(), *(f"Warning: {text}" for text in self.warnings)])

    def build_tables(self, *, identified: bool = False) -> dict[str, Table]:
        rows_by_table: dict[str, list[dict[str, Any]]] = {
            "summary": [
                {"patients": patients, "metric": name, **_build_estimate_cells(estimate)}
                for patients, metrics in self.metrics.items()
                for name, estimate in metrics.items()
            ],
            "recordings": [self._build_recording_row(score) for score in self.scores.recordings],
            "errors": [_build_error_row(error) for error in self.errors],
        }
        tables = {}
        for name, rows in rows_by_table.items():
            columns = _COLUMNS[name] + (_IDENTIFYING_COLUMNS[name] if identified else ())
            tables[name] = columns, [[_round_cell(row[column]) for column in columns] for row in rows]
        return tables

    def to_frames(self, *, identified: bool = False) -> "dict[str, pd.DataFrame]":
        """The tables "summary", "recordings" and "errors". `identified` adds patient numbers and files."""
        import pandas as pd

        tables = self.build_tables(identified=identified)
        return {name: pd.DataFrame(rows, columns=list(columns)) for name, (columns, rows) in tables.items()}

    def _build_recording_row(self, score: RecordingScore) -> dict[str, Any]:
        counts, recording = score.counts, score.recording
        row = _build_key_cells(recording) | {
            "in_training_set": self.training_sources.get(recording.patient.id),
            "simulated": recording.simulated,
            "signal_s": recording.signal.duration_s,
            "scored_s": counts.scored_s,
            "episodes": counts.reference,
            "found": counts.matched_reference,
            "missed": counts.reference - counts.matched_reference,
            "detections": counts.detected,
            "false_detections": counts.false_detected,
            "unscored_detections": score.unscored_detection_count,
            "f1": counts.f1,
        }
        for name, estimate in (
            ("sensitivity", estimate_proportion(counts.matched_reference, counts.reference)),
            ("predictivity", estimate_proportion(counts.matched_detected, counts.detected)),
        ):
            row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        return row


def estimate_proportion(successes: float, total: float) -> Estimate:
    """With the exact (Clopper-Pearson) 95% interval. All NaN if `total` is 0."""
    if not total:
        return Estimate(math.nan, math.nan, math.nan)
    failures = total - successes
    return Estimate(
        successes / total,
        float(betaincinv(successes, failures + 1, 0.025)) if successes else 0.0,
        float(betaincinv(successes + 1, failures, 0.975)) if failures else 1.0,
    )


def _build_key_cells(recording: StoredRecording) -> dict[str, Any]:
    return {
        "recording": recording.pseudonym,
        "patient": recording.patient.pseudonym,
        "patient_number": recording.patient.number,
        "file": str(recording.path),
    }


def _build_estimate_cells(estimate: Estimate) -> dict[str, float]:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _build_error_row(error: EpisodeError) -> dict[str, Any]:
    start = error.recording.start
    return _build_key_cells(error.recording) | {
        "error": error.type.value,
        "onset_s": error.onset_s,
        "extremum_s": error.extremum_s,
        "offset_s": error.offset_s,
        "peak_uv": round(error.peak_uv, 0),
        "probability": error.probability,
        "mimic_kind": error.mimic_kind and error.mimic_kind.value,
        "onset_time": start and compute_clock_time(start, round(error.onset_s)),
    }


def _round_cell(value: Any) -> Any:
    return round(float(value), 4) if isinstance(value, float) else value


def _format_estimate(estimate: Estimate) -> str:
    if not math.isfinite(estimate.value):
        return UNKNOWN
    interval = f" ({estimate.low:.2f} to {estimate.high:.2f})" if math.isfinite(estimate.low) else ""
    return f"{estimate.value:.2f}{interval}"
