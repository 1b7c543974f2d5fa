from pathlib import Path

import click


@click.command("demo")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only write the day to this EDF+ file, without opening the window.",
)
def run_command(out: Path | None) -> None:
    """Open a simulated day of ECG: five ischemic episodes, two mimics, noise, a gap and button presses."""
    from isoline.recordings.simulation.demo import write_demo

    path = write_demo(out)
    if out:
        click.echo(f"Wrote a simulated day to {path}")
        return

    from isoline_app.commands.open_command import open_window

    open_window([path])
