"""Times Isoline and comparable tools on long recordings built from real ECG, and writes a Markdown table.

    python -m tests.benchmarks [ROW]... [--out FILE.md] [--scale 0.02]

Needs Linux or macOS, the `benchmark` and `train` extras, ISOLINE_DATA, 7 GB of scratch space and a quiet
machine. The window's rows need a display; without one, put `xvfb-run -a -s "-screen 0 1920x1080x24"` first.
"""

import os
import platform
import tempfile
import time
from pathlib import Path

import click

from tests.benchmarks.harness import BenchmarkContext
from tests.benchmarks.rows import ROWS


@click.command(help=__doc__)
@click.argument("row_names", metavar="[ROW]...", nargs=-1, type=click.Choice(list(ROWS)))
@click.option(
    "--data",
    "data_directory",
    envvar="ISOLINE_DATA",
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--out", "output_path", type=click.Path(dir_okay=False, path_type=Path), help="Also write the table here."
)
@click.option(
    "--scale",
    default=1.0,
    type=click.FloatRange(0.001, 1),
    help="Scales the size of every input, for a quick run.",
)
def main(row_names, data_directory, output_path, scale):
    lines, failed_names = [], []
    with tempfile.TemporaryDirectory(prefix="isoline-benchmark-") as scratch_directory:
        os.environ["ISOLINE_WORKSPACE"] = str(Path(scratch_directory) / "workspace")
        context = BenchmarkContext(data_directory.resolve(), Path(scratch_directory), scale)
        for name in row_names or ROWS:
            start_time = time.perf_counter()
            try:
                row_lines = list(ROWS[name](context))
            except Exception as error:  # A failed row must not discard the results of the others.
                failed_names.append(name)
                row_lines = [(name, "", f"failed: {' '.join(str(error).split())[-300:]}", "")]
            lines += [f"| {' | '.join(cells)} |" for cells in row_lines]
            click.echo(
                "\n".join([f"{name}: {time.perf_counter() - start_time:.0f} s", *lines[-len(row_lines) :]]),
                err=True,
            )
    table = "\n".join(
        [
            _describe_conditions(scale),
            "",
            "| Work | Target | Isoline | Beside it |",
            "|---|---|---|---|",
            *lines,
        ]
    )
    click.echo(table)
    if output_path:
        output_path.write_text(table + "\n", encoding="utf-8")
    if failed_names:
        raise click.ClickException(f"These rows failed: {', '.join(failed_names)}.")


def _describe_conditions(scale):
    cpuinfo_path = Path("/proc/cpuinfo")
    cpuinfo_lines = cpuinfo_path.read_text(encoding="utf-8").splitlines() if cpuinfo_path.exists() else []
    name = next(
        (line.split(":")[1].strip() for line in cpuinfo_lines if "model name" in line), platform.processor()
    )
    text = (
        f"{name}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, "
        f"Qt platform {os.environ.get('QT_QPA_PLATFORM', 'native')}. Times are wall-clock unless marked."
    )
    return text if scale == 1 else f"{text} **Scaled run: every input is {scale:g} of its stated size.**"


if __name__ == "__main__":
    main()
