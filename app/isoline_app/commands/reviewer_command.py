"""`isoline reviewer`: shows or changes this workstation's current reviewer."""

import click

from isoline.review.store.store import Store


@click.command("reviewer")
@click.argument("name", required=False)
def run_command(name: str | None) -> None:
    """Show or change the current reviewer: the one last named in the window, in whose name commands run."""
    with Store() as store:
        if name is not None:
            store.reviewers.set_current(name)
        if (current := store.reviewers.get_current()) is None:
            click.echo("No reviewer has been named on this workstation.")
        else:
            blinding = store.studies.get_visibility(current).describe()
            click.echo(f"The current reviewer is {current}. {blinding}".strip())
