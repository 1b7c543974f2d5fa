"""`isoline retrain`: a candidate model from reviewers' decisions."""

import click

from isoline.analysis.model.registry import find_model
from isoline_app.commands.models_command import echo_comparison


@click.command("retrain")
@click.option(
    "--model", metavar="BUNDLE", help="The name or folder to start from. By default, the model in use."
)
@click.option(
    "--steps",
    type=click.IntRange(min=0),
    help="Steps that fine-tune the network. By default, none with few patients.",
)
def run_command(model: str | None, steps: int | None) -> None:
    """Adapt a candidate to the settled decisions, and compare it with the current model by cross-validation.

    The candidate is used only once someone activates it with `isoline models activate`.
    """
    from isoline.learning.retraining.candidate import retrain_model
    from isoline.review.store.store import Store

    model_directory = find_model(model) if model else None
    with Store() as store:
        candidate = retrain_model(store, model_directory, steps=steps, log=click.echo)
    echo_comparison(candidate.comparison, "Current", "Candidate")
    click.echo(candidate.verdict)
    next_step = f" To use it: isoline models activate {candidate.name}" if candidate.recommended else ""
    click.echo(f"Saved as {candidate.name}. The model in use has not changed.{next_step}")
