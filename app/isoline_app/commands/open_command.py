"""`isoline [RECORDING]...`"""

from collections.abc import Sequence
from pathlib import Path

import click


@click.command("open")
@click.argument("recordings", nargs=-1, type=click.Path(path_type=Path))
@click.option("--reviewer", metavar="NAME", help="Who is reviewing. Without it, the window asks first.")
@click.option("--blind", is_flag=True, help="Start in blind mode, which hides the model and other reviewers.")
def run_command(recordings: tuple[Path, ...], reviewer: str | None, blind: bool) -> None:
    """Open the window on the first of RECORDINGS, and queue the others for analysis."""
    for path in recordings:
        # A WFDB record is often named without its suffix.
        if not path.exists() and not path.with_name(f"{path.name}.hea").exists():
            raise click.UsageError(f"{path} is neither a file nor a command. See `isoline --help`.")
    if reviewer is not None and not reviewer.strip():
        raise click.UsageError("--reviewer needs a name.")
    open_window(recordings, reviewer, blind)


def open_window(paths: Sequence[Path], reviewer: str | None = None, blind: bool = False) -> None:
    from isoline_app.window.system_libraries import check_window_can_open

    check_window_can_open()
    from isoline_app.window.application import run_window

    run_window(paths, reviewer, blind)
