"""`isoline models`: list, compare, activate and roll back."""

from collections.abc import Sequence

import click

from isoline.analysis.model import registry


@click.group("models", invoke_without_command=True)
@click.pass_context
def run_command(context: click.Context) -> None:
    """List, compare, activate and roll back models. Changing the model never alters a decision."""
    if context.invoked_subcommand is None:
        context.invoke(list_models)


@run_command.command("list")
def list_models() -> None:
    """Show every model, with what is known of its accuracy."""
    for entry in registry.list_models():
        notes = [f"{entry.created:%Y-%m-%d %H:%M}"] if entry.created else []
        notes += ["in use"] if entry.active else []
        click.echo(
            f"{'*' if entry.active else ' '} {entry.name}" + (f" ({', '.join(notes)})" if notes else "")
        )
        for text in filter(None, (entry.notice, entry.verdict)):
            click.echo(click.wrap_text(text, 100, initial_indent="    ", subsequent_indent="    "))


@run_command.command()
@click.argument("first", metavar="MODEL")
@click.argument("second", metavar="[OTHER]", required=False)
def compare(first: str, second: str | None) -> None:
    """Score two models on the settled decisions, of patients that neither was retrained on if there are any.

    Each is a name or a folder. One alone is compared with the model in use.
    """
    from isoline.learning.retraining.comparison import compare_models
    from isoline.review.store.store import Store

    if second is None:
        first, second = next(entry.name for entry in registry.list_models() if entry.active), first
    directories = registry.find_model(first), registry.find_model(second)
    with Store() as store:
        echo_comparison(compare_models(store, *directories, click.echo), first, second)


@run_command.command()
@click.argument("model")
@click.option("--force", is_flag=True, help="Activate a candidate that was not recommended.")
def activate(model: str, force: bool) -> None:
    """Use MODEL, a name or a bundle's folder, for analyses from now on."""
    entry = registry.describe_model(registry.find_model(model))
    if entry.recommended is False and not force:
        raise click.ClickException(f"{model}: {entry.verdict} --force activates it all the same.")
    click.echo(f"Now using {registry.activate_model(model)}. `isoline models rollback` undoes this.")
    _back_up_models()


@run_command.command("rollback")
def roll_back() -> None:
    """Return to the model that was in use before the last activation."""
    click.echo(f"Now using {registry.roll_back_activation()}.")
    _back_up_models()


def _back_up_models() -> None:
    from isoline.review.store.backups import back_up_models
    from isoline.review.store.files import get_store_path

    back_up_models(get_store_path())


def echo_comparison(rows: Sequence[tuple[str, float | None, float | None]], first: str, second: str) -> None:
    def format_value(value: float | None) -> str:
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"

    lines = [
        ("", first, second),
        *((name, format_value(before), format_value(after)) for name, before, after in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for name, before, after in lines:
        click.echo(f"{name:<{widths[0]}}  {before:>{widths[1]}}  {after:>{widths[2]}}")
