"""`isoline export-key`: who an export's reviewers are."""

from pathlib import Path

import click

from isoline.review.exchange.exporting.export_key import read_export_key
from isoline.review.store.store import Store
from isoline_app.commands.options import DIRECTORY_PATH


@click.command("export-key")
@click.argument("directory", metavar="DIR", type=DIRECTORY_PATH)
def run_command(directory: Path) -> None:
    """Show the names behind reviewer1, reviewer2 and so on, for the export in DIR."""
    with Store() as store:
        for pseudonym, name in read_export_key(store, directory).items():
            click.echo(f"{pseudonym}\t{name}")
