"""`isoline score`: a model against the settled labels."""

from pathlib import Path

import click

from isoline_app.commands.options import DIRECTORY_PATH
from isoline_app.commands.progress import show_progress_bar


@click.command("score")
@click.option("--out", required=True, type=DIRECTORY_PATH, help="The folder to write.")
@click.option("--model", metavar="BUNDLE", help="A model's name or folder. By default, the active one.")
@click.option("--identified", is_flag=True, help="Add patient numbers, file names and clock times.")
def run_command(out: Path, model: str | None, identified: bool) -> None:
    """Measure a model's ischemic episodes against the store's settled labels.

    Writes summary.csv, recordings.csv and errors.csv, the list of misses and false detections.
    """
    from isoline.review.scoring.store_scoring import score_model
    from isoline.review.store.store import Store

    with Store() as store, show_progress_bar("Scoring") as update_progress:
        report = score_model(
            store, model, out, identified=identified, progress=lambda fraction: update_progress(fraction, 1.0)
        )
    click.echo(report.describe_metrics())
    for message in (*(f"Warning: {text}" for text in report.warnings), *report.left_out):
        click.echo(message, err=True)
    click.echo(f"Wrote {out}. In the window, Measure > Score a model opens its errors.csv.")
