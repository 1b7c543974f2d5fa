"""`isoline import`: imports external labels as a reviewer's decisions."""

from pathlib import Path
from typing import Any

import click

from isoline.review.exchange.import_undo import undo_import
from isoline.review.exchange.label_import import import_labels
from isoline.review.exchange.label_tables.times import TimeBase
from isoline.review.store.store import Store
from isoline_app.commands.options import ANY_PATH, add_read_options


@click.command("import")
@click.argument("paths", metavar="[RECORDING]... LABELS", nargs=-1, type=ANY_PATH)
@click.option("--reviewer", required=True, metavar="NAME", help="Whose decisions these become.")
@click.option("--complete", is_flag=True, help="All other readable time is clear.")
@click.option(
    "--patient",
    "patient_number",
    metavar="NUMBER",
    help="The patient's number, which keeps their recordings together.",
)
@click.option(
    "--from-reviewer", metavar="NAME", help="Whose labels to import from a file that holds several."
)
@click.option(
    "--times",
    type=click.Choice([member.value for member in TimeBase], case_sensitive=False),
    help="What a time such as 14:32:10 means, where the table does not show it.",
)
@click.option("--dry-run", is_flag=True, help="Show what would change, and save nothing.")
@click.option("--undo", is_flag=True, help="Take back the reviewer's latest import. Give no files.")
@add_read_options
def run_command(
    paths: tuple[Path, ...], reviewer: str, dry_run: bool, undo: bool, **import_options: Any
) -> None:
    """Import episode labels into the store.

    LABELS is a CSV with the columns Start and End (or onset_s and offset_s), and optionally Type (or kind);
    a WFDB annotation file in either ST database's notation; or an EDF+ file that Isoline exported.

    If the table has a recording column, give several recordings, their folder, or none.
    """
    if undo == bool(paths):
        raise click.UsageError("Give either LABELS, or --undo without any file.")
    with Store() as store:
        if undo:
            click.echo(undo_import(store, reviewer, dry_run=dry_run))
        else:
            summary = import_labels(store, paths[:-1], paths[-1], reviewer, dry_run=dry_run, **import_options)
            if dry_run:
                for line in summary.describe_changes():
                    click.echo(line)
            click.echo(summary)
    if store.backup_error_message:
        click.echo(store.backup_error_message, err=True)
