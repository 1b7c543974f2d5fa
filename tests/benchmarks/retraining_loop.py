"""Retraining at a simulated site, with the site's labels and with shuffled ones. Prints a Markdown table.

    python -m tests.benchmarks.retraining_loop FOLDS_DIRECTORY [--site SITE] [--fold N]...

FOLDS_DIRECTORY is `folds` in the work directory of `isoline train`. Each fold's Long-Term ST subjects form
one site, which retrains the fold's model; that model never saw them. Progress goes to standard error.
"""

import os
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from isoline.learning.datasets import ltstdb
from isoline.learning.retraining.candidate import retrain_model
from isoline.learning.retraining.patient_folds import InsufficientDataError
from isoline.review.store.store import Store
from isoline_app.commands.options import DIRECTORY_PATH, data_directory_option
from tests.support import retraining

SITES = ("half-gain", "100-uv", "unchanged")
COLUMNS = (
    "Fold", "Input gain", "Sensitivity", "Predictivity", "F1", "Change in F1", "Verdict",
    "Shuffled labels: AUROC", "Verdict",
)  # fmt: skip


def retrain_site(records, edit_labels, model, store_directory):
    log = partial(click.echo, err=True)
    with Store(store_directory) as store:
        retraining.import_records(store, records, edit_labels)
        candidate = retrain_model(store, model, log=log)
    log(candidate.verdict)
    return candidate


def run_fold(records, model, site):
    """Returns the candidates from the site's labels and from shuffled ones. Both use one analysis cache."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["ISOLINE_WORKSPACE"] = str(directory / "workspace")
        if site == "half-gain":
            records = [retraining.copy_with_half_gain(record, directory) for record in records]
        apply_protocol = retraining.drop_shallow_episodes if site == "100-uv" else lambda labels: labels
        return (
            retrain_site(records, apply_protocol, model, directory / "workspace"),
            retrain_site(records, retraining.shuffle_episodes, model, directory / "shuffled"),
        )


def format_cells(candidate, shuffled):
    metrics, shuffled_metrics = (
        {name: values for name, *values in item.comparison} for item in (candidate, shuffled)
    )
    changes = [metrics[f"Episode {name}"] for name in ("sensitivity", "predictivity", "F1")]
    return [
        f"{metrics['Input gain'][1]:.2f}",
        *(" to ".join("–" if value is None else f"{value:.2f}" for value in pair) for pair in changes),
        f"{changes[-1][1] - changes[-1][0]:+.2f}",
        format_verdict(candidate),
        f"{shuffled_metrics['Window AUROC'][1]:.2f}",
        format_verdict(shuffled),
    ]


def format_verdict(candidate):
    return "Recommended" if candidate.recommended else re.split("[,.:]", candidate.verdict)[0]


def echo_row(cells):
    click.echo(f"| {' | '.join(cells)} |")


@click.command()
@click.argument("folds_directory", type=DIRECTORY_PATH)
@click.option("--site", type=click.Choice(SITES), default="half-gain", show_default=True)
@click.option("--fold", "folds", type=click.IntRange(0, ltstdb.FOLD_COUNT - 1), multiple=True)
@data_directory_option
def main(folds_directory, site, folds, data_directory):
    os.environ.pop("ISOLINE_STORE", None)
    records = ltstdb.list_records(data_directory)
    echo_row(COLUMNS)
    echo_row(["---"] * len(COLUMNS))
    for fold in folds or range(ltstdb.FOLD_COUNT):
        fold_records = [record for record in records if record.fold == fold]
        try:
            cells = format_cells(*run_fold(fold_records, folds_directory / str(fold), site))
        except InsufficientDataError:
            cells = ["Too few labels", *[""] * (len(COLUMNS) - 2)]
        echo_row([str(fold), *cells])


if __name__ == "__main__":
    main()
