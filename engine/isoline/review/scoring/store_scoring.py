"""`isoline score`: any model against the store's settled labels."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from os import PathLike
from pathlib import Path

from isoline.analysis.model.registry import find_model, load_model
from isoline.errors import IsolineError
from isoline.review.labels import SettledLabels, all_settled_labels
from isoline.review.scoring.cases import select_available_labels
from isoline.review.scoring.model_scores import EpisodeError, score_labels
from isoline.review.scoring.score_files import read_errors, stage_score_directory, write_score_files
from isoline.review.scoring.score_report import ScoreReport
from isoline.review.scoring.training_overlap import find_training_sources
from isoline.review.store.audit import AuditAction
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.exposures import Subject


def score_model(
    store: Store,
    model: str | PathLike[str] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    identified: bool = False,
    progress: Callable[[float], object] | None = None,
) -> ScoreReport:
    """Scores `model`, a listed name or a bundle directory, by default the active one.

    `out` is a directory for the tables, to which `identified` adds patient numbers, files and clock times.
    `progress` receives the completed fraction, and may raise `CancelledError`.
    """
    _check_not_blind(store)
    bundle = load_model(find_model(Path(model)) if model else None)
    labels, left_out = _select_labels(store)
    with stage_score_directory(Path(out)) if out else nullcontext() as staging_directory:
        scores = score_labels(bundle, labels, progress)
        sources = find_training_sources(bundle, store.recordings.list_all())
        patient_ids = sources.keys() & {item.recording.patient.id for item in labels}
        report = ScoreReport(bundle.info, scores, {key: sources[key] for key in patient_ids}, left_out)
        detail = f"model {bundle.info.digest}"
        if staging_directory:
            write_score_files(report, staging_directory, identified=identified)
            detail += ", written identified" if identified else ", written de-identified"
        _record_access(store, [item.recording for item in labels], detail)
    return report


def load_errors(store: Store, path: Path) -> list[EpisodeError]:
    """Reads the `errors.csv` of an earlier run, for showing it to this workstation's reviewer."""
    _check_not_blind(store)
    errors = read_errors(store, path)
    _record_access(store, [error.recording for error in errors], "saved list")
    return errors


def _check_not_blind(store: Store) -> None:
    store.studies.check_access("Scoring")
    if store.reviewers.is_blind(store.reviewers.get_current() or ""):
        raise IsolineError("The scores show the model’s findings. Leave blind mode to see them.")


def _record_access(store: Store, recordings: Sequence[StoredRecording], detail: str) -> None:
    """The scores show both the model's episodes and the reviewers', so later marks are not blind."""
    if reviewer := store.reviewers.get_current():
        for subject in Subject:
            store.exposures.record(reviewer, subject, [recording.id for recording in recordings])
    store.audit.record(AuditAction.SCORE, *sorted({item.pseudonym for item in recordings}), detail=detail)


def _select_labels(store: Store) -> tuple[list[SettledLabels], tuple[str, ...]]:
    """Returns the labels to score, and why the others are left out. Simulated ones never join real ones."""
    left_out: list[str] = []
    labels = all_settled_labels(store)
    if real := [item for item in labels if not item.recording.simulated]:
        simulated = (item.recording.path for item in labels if item.recording.simulated)
        left_out += [f"Left out: {path} is simulated." for path in simulated]
    if available := select_available_labels(real or labels, left_out.append):
        return available, tuple(left_out)
    advice = (
        "Confirm or reject episodes and mark the time that was read as clear, or import labels with "
        "`isoline import --complete`."
    )
    raise IsolineError("\n".join(["There are no settled labels to score against.", *(left_out or [advice])]))
