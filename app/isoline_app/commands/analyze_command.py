"""`isoline analyze`: episodes, trends and a summary for each recording, without the window."""

import sys
from collections import Counter
from pathlib import Path

import click

from isoline.analysis.batch.cohort import Cohort, build_cohort
from isoline.analysis.batch.cohort_run import run_cohort
from isoline.analysis.batch.index import FAILED, INDEX_FILE_NAME, Outcome
from isoline.clinical import DISCLAIMER
from isoline.common.formatting import format_count
from isoline.recordings.read_options import ReadOptions
from isoline_app.commands.options import ANY_PATH, DIRECTORY_PATH, add_read_options
from isoline_app.commands.progress import show_progress_bar

MAX_LISTED_CONCLUSIONS = 20
MAX_LISTED_TABLES = 5


@click.command("analyze")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@click.option(
    "--out",
    "output_directory",
    required=True,
    type=DIRECTORY_PATH,
    help="The output folder. It gets one subfolder per recording.",
)
@click.option("--beats", is_flag=True, help="Also write beats.csv.")
@click.option("--model", metavar="MODEL", help="A listed name or a folder, instead of the active model.")
@click.option("--jobs", metavar="N", type=click.IntRange(min=1), help="Cores to use. [default: all]")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, which must see the same files."
)
@click.option("--join", is_flag=True, help="Each folder given is one recording, stored in several files.")
@add_read_options
def run_command(
    paths: tuple[Path, ...],
    output_directory: Path,
    beats: bool,
    model: str | None,
    jobs: int | None,
    scheduler: str | None,
    join: bool,
    options: ReadOptions,
) -> None:
    """Find the episodes in recordings, or in folders of them.

    Run it again to resume: results that are complete and up to date are kept.
    """
    cohort = build_cohort(paths, output_directory, options, join)
    recording_count = len(cohort.directories)
    if recording_count > 1 and options.start:
        raise click.UsageError(f"--start applies to one recording, but there are {recording_count}.")
    with show_progress_bar(f"Analysing {format_count(recording_count, 'recording')}") as update_progress:
        outcomes = run_cohort(
            cohort,
            output_directory,
            options,
            model=model,
            beats=beats,
            cores=jobs,
            scheduler=scheduler,
            progress=lambda fraction: update_progress(fraction * recording_count, recording_count),
            on_outcome=_print_failure,
        )
    _print_summary(cohort, outcomes, output_directory)
    if any(outcome.status == FAILED for outcome in outcomes):
        raise SystemExit(1)


def _print_failure(outcome: Outcome) -> None:
    if outcome.status == FAILED:
        click.echo(f"Error: {outcome.message}", file=sys.stderr)


def _print_summary(cohort: Cohort, outcomes: list[Outcome], output_directory: Path) -> None:
    if len(outcomes) <= MAX_LISTED_CONCLUSIONS:
        for outcome in outcomes:
            if outcome.status != FAILED:
                click.echo(f"{outcome.directory.name}: {outcome.message}")
    if tables := cohort.other_tables:
        names = ", ".join(path.name for path in tables[:MAX_LISTED_TABLES])
        more_text = (
            f" and {len(tables) - MAX_LISTED_TABLES:,} more" if len(tables) > MAX_LISTED_TABLES else ""
        )
        click.echo(f"Skipped as not ECG: {names}{more_text}. Name such a file to have it read.")
    counts = [
        f"{count:,} {status}" for status, count in Counter(outcome.status for outcome in outcomes).items()
    ]
    reused_count = sum(outcome.reused for outcome in outcomes)
    reused_text = f" ({reused_count:,} kept from an earlier run)" if reused_count else ""
    click.echo(f"{', '.join(counts)}{reused_text}. See {output_directory / INDEX_FILE_NAME}.\n{DISCLAIMER}")
