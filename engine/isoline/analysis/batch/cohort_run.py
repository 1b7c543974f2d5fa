"""A whole run over a cohort, for `isoline analyze` and `isoline.analyze_cohort`."""

from collections.abc import Callable
from pathlib import Path

from isoline.analysis.batch.cohort import Cohort
from isoline.analysis.batch.index import Outcome, write_index
from isoline.analysis.batch.runner import analyze_cohort
from isoline.analysis.model.registry import find_model
from isoline.recordings.read_options import ReadOptions


def run_cohort(
    cohort: Cohort,
    output_directory: Path,
    options: ReadOptions,
    *,
    model: str | Path | None,
    beats: bool,
    cores: int | None,
    scheduler: str | None,
    progress: Callable[[float], object],
    on_outcome: Callable[[Outcome], object] = lambda _: None,
) -> list[Outcome]:
    """Writes the results and the index, and returns the outcomes in the cohort's order."""
    outcomes: dict[Path, Outcome] = {}

    def report_progress(current_fraction: float) -> None:
        progress((len(outcomes) + current_fraction) / len(cohort.directories))

    for outcome in analyze_cohort(
        cohort,
        options,
        model=find_model(model) if model else None,
        beats=beats,
        cores=cores,
        scheduler=scheduler,
        progress=report_progress,
    ):
        outcomes[outcome.path] = outcome
        report_progress(0.0)
        on_outcome(outcome)
    ordered = [outcomes[path] for path in cohort.directories]
    write_index(output_directory, ordered)
    return ordered
