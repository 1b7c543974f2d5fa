"""`isoline export`: reviewed episodes for research."""

from typing import Any

import click

from isoline.analysis.results import EpisodeKind
from isoline.errors import IsolineError
from isoline.review.exchange.exporting.export import DECIDED_VERDICTS, export_reviews
from isoline.review.exchange.exporting.export_waveforms import ExportFormat
from isoline.review.store.store import Store
from isoline_app.commands.options import DIRECTORY_PATH


@click.command("export")
@click.option("--out", required=True, type=DIRECTORY_PATH, help="The folder to write.")
@click.option(
    "--format",
    type=click.Choice([member.value for member in ExportFormat], case_sensitive=False),
    default=ExportFormat.CSV.value,
    show_default=True,
    help="wfdb and edf add annotated waveform clips to the tables.",
)
@click.option(
    "--recording",
    "recordings",
    multiple=True,
    metavar="FILE",
    help="Only this recording, by file or pseudonym.",
)
@click.option("--reviewer", "reviewers", multiple=True, metavar="NAME", help="Only this reviewer.")
@click.option(
    "--decision",
    "decisions",
    multiple=True,
    type=click.Choice([member.value for member in DECIDED_VERDICTS], case_sensitive=False),
    help="Only episodes with this decision.",
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice([member.value for member in EpisodeKind], case_sensitive=False),
    help="Only episodes of this kind.",
)
@click.option("--whole-recordings", is_flag=True, help="Write each recording whole instead of clips.")
@click.option(
    "--negative-clips",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Add up to N clips per recording that are settled as free of ischemia.",
)
@click.option(
    "--identified", is_flag=True, help="Add names, numbers, dates, file names and comments to the tables."
)
def run_command(recordings: tuple[str, ...], **export_options: Any) -> None:
    """Export reviewed episodes, de-identified. Each filter may be given several times."""
    with Store() as store:
        summary = export_reviews(store, recordings=recordings or None, **export_options)
    click.echo(summary)
    if summary.error_messages:
        raise IsolineError(
            "\n".join(["Some waveforms are missing from the export.", *summary.error_messages])
        )
