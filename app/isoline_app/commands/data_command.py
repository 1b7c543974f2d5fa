"""`isoline data`: the public data sets on which models are trained and evaluated."""

from pathlib import Path

import click

from isoline.learning.datasets.catalog import DATA_SETS, PHYSIONET_CREDIT, Database
from isoline_app.commands.options import data_directory_option


@click.group("data")
def run_command() -> None:
    """Fetch the public data sets."""


@run_command.command("list")
@data_directory_option
def list_data_sets(data_directory: Path) -> None:
    """Show the data sets, and which of them have a folder here."""
    for name, data_set in DATA_SETS.items():
        click.echo(
            f"{name:<18}{'present' if (data_directory / name).is_dir() else 'absent':<9}{data_set.title}"
        )


@run_command.command("fetch")
@click.argument(
    "names", nargs=-1, required=True, type=click.Choice([*DATA_SETS, "all"], case_sensitive=False)
)
@data_directory_option
@click.option("--mirror", metavar="URL", envvar="ISOLINE_MIRROR", help="Replaces the publisher's URL.")
def fetch_data_sets(names: tuple[str, ...], data_directory: Path, mirror: str | None) -> None:
    """Download data sets. An interrupted download resumes when the command is run again."""
    from isoline.learning.datasets import download
    from isoline_app.commands.progress import show_progress_bar

    for name in DATA_SETS if "all" in names else names:
        data_set = DATA_SETS[name]
        with show_progress_bar(name) as update_progress:
            directory = download.fetch_data_set(name, data_directory, mirror, update_progress)
        credit = (
            f"{data_set.credit}; {PHYSIONET_CREDIT}" if isinstance(data_set, Database) else data_set.credit
        )
        click.echo(f"{data_set.title} is in {directory}. Its publisher's terms apply. Cite: {credit}.")
