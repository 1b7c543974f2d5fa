"""`isoline.analyze`, `isoline.explain` and `isoline.analyze_cohort`."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from isoline.analysis import pipeline
from isoline.analysis.explanation.results import Explanation
from isoline.analysis.results import Analysis, Settings
from isoline.errors import IsolineError
from isoline.recordings.audited_opening import ensure_recording
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording

if TYPE_CHECKING:
    from pandas import DataFrame

_DEFAULT_SETTINGS = Settings()


def analyze(
    recording: Recording | str | PathLike[str],
    *,
    model: str | Path | None = None,
    settings: Settings = _DEFAULT_SETTINGS,
    progress: Callable[[float], object] | None = None,
    partial: Callable[[Analysis], object] | None = None,
    threads: int | None = None,
) -> Analysis:
    """Analyses a recording, or the file at a path.

    `model` is a listed name or a bundle's directory, by default the active model. `progress` receives the
    completed fraction, and `partial` the analysis of the rows measured so far.
    """
    recording = ensure_recording(recording)
    return pipeline.analyze(
        recording, model=model, settings=settings, progress=progress, partial=partial, threads=threads
    )


def explain(
    recording: Recording | str | PathLike[str],
    analysis: Analysis,
    at_s: float,
    *,
    model: str | Path | None = None,
) -> Explanation:
    """Explains the probability at `at_s`. `model` is needed only for a bundle outside the workspace."""
    from isoline.analysis.explanation import attribution

    recording = ensure_recording(recording)
    analysis.check_recording(recording)
    return attribution.explain(recording, analysis, at_s, model=model)


def analyze_cohort(
    paths: Iterable[str | PathLike[str]] | str | PathLike[str],
    output_directory: str | PathLike[str],
    *,
    options: ReadOptions | None = None,
    model: str | Path | None = None,
    beats: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    join: bool = False,
    progress: Callable[[float], object] | None = None,
) -> "DataFrame":
    """Writes what `isoline analyze` writes, and returns `recordings.csv`.

    A recording that fails raises nothing: its `status` is "failed", and its `message` gives the cause.
    """
    from isoline.analysis.batch.cohort import build_cohort
    from isoline.analysis.batch.cohort_run import run_cohort
    from isoline.analysis.batch.index import build_index_columns
    from isoline.common.csv_tables import convert_to_frame

    options, directory = options or ReadOptions(), Path(output_directory)
    paths = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not paths:
        raise IsolineError("analyze_cohort: `paths` is empty.")
    if jobs is not None and jobs < 1:
        raise IsolineError(f"analyze_cohort: `jobs` must be at least 1, not {jobs}.")
    cohort = build_cohort(map(Path, paths), directory, options, join)
    if options.start and len(cohort.directories) > 1:
        raise IsolineError("analyze_cohort: `options.start` applies to one recording, but there are several.")
    outcomes = run_cohort(
        cohort,
        directory,
        options,
        model=model,
        beats=beats,
        cores=jobs,
        scheduler=scheduler,
        progress=progress or (lambda _: None),
    )
    return convert_to_frame(build_index_columns(outcomes))
