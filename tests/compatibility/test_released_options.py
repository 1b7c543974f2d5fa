"""The options of release 0.1.0 for the commands that take too long to run here."""

import pytest

from isoline_app.commands import evaluate_command, train_command

SECTIONS = "episodes forecast pattern recorders noise attributions ablations beats risk cost"


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        (train_command, "--out model --work work --preset paper --name site --budget 0.5 --no-folds"),
        (train_command, "--out model --preset compact --folds"),
        (evaluate_command, f"{SECTIONS} --work work --model model --out docs --stamp"),
    ],
)
def test_command_released_options_are_accepted(module, arguments):
    context = module.run_command.make_context("isoline", ["--data", "data", *arguments.split()])
    assert context.params["out"].name in ("model", "docs")
