"""The `isoline` command. Each subcommand lives in `commands/` and loads only when it runs."""

import io
import os
import sys
from importlib import import_module

import click

from isoline import __version__
from isoline.clinical import DISCLAIMER
from isoline.errors import IsolineError
from isoline_app.commands.study_access import check_command_access

COMMANDS = {
    "open": "Open the window (the default when given a recording or nothing).",
    "demo": "Open or write a simulated day of ECG.",
    "info": "Describe a recording.",
    "analyze": "Find the episodes in recordings, or in folders of them.",
    "explain": "Show why the model flagged a time.",
    "report": "Write the clinical report as PDF, DICOM or HL7.",
    "risk": "Estimate risk after reperfusion for a table of patients.",
    "import": "Import episode labels into the store.",
    "export": "Export reviewed episodes, de-identified.",
    "export-key": "Show the names of an export's reviewers.",
    "study": "Create and manage studies with blind readers.",
    "agreement": "Measure the agreement between readers.",
    "reviewer": "Show or change the current reviewer.",
    "patient": "Confirm whose recording a file is.",
    "backup": "Write a complete backup of the reviews.",
    "restore": "List the automatic backups of the reviews, or restore one.",
    "merge": "Copy another store's reviews into the one in use.",
    "audit": "Show or export who did what.",
    "accounts": "Bind reviewers to operating-system accounts.",
    "erase": "Erase one patient.",
    "data": "Fetch the public data sets.",
    "train": "Train a model on the public data sets.",
    "evaluate": "Measure a model and write the model card's tables.",
    "score": "Measure a model against the settled labels.",
    "retrain": "Fine-tune a candidate model on reviewers' decisions.",
    "models": "List, compare, activate and roll back models.",
    "self-test": "Check that Isoline works on this machine.",
}
# The modules that only an extra installs.
MODULES_BY_EXTRA = {
    "train": ("torch", "captum", "transformers", "onnx", "onnxscript", "sklearn", "matplotlib", "rdata"),
    "cluster": ("dask", "distributed"),
}


class UnexpectedError(click.ClickException):
    exit_code = 70


def convert_to_click_error(error: Exception) -> click.ClickException:
    """Returns the error to show in place of a traceback."""
    if isinstance(error, OSError) and error.strerror:
        return click.ClickException(
            f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        )
    if isinstance(error, ModuleNotFoundError):
        for extra, modules in MODULES_BY_EXTRA.items():
            if (error.name or "").partition(".")[0] in modules:
                return click.ClickException(
                    f"This needs Isoline's `{extra}` extra, which is not installed and is not part of the "
                    f'installers. In a copy of the source, run: pip install ".[{extra}]"'
                )
    from isoline_app.crash import log_unexpected_error

    return UnexpectedError(log_unexpected_error(error))


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"isoline_app.commands.{cmd_name.replace('-', '_')}_command").run_command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Redirected output on Windows uses a legacy code page, which cannot encode every name.
            sys.stdout.reconfigure(errors="backslashreplace")
        if not args or args[0] not in (*COMMANDS, *ctx.help_option_names, "--version"):
            args = ["open", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except IsolineError as error:
            raise click.ClickException(str(error)) from error
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("ISOLINE_DEBUG"):
                raise
            raise convert_to_click_error(error) from error


@click.group(cls=LazyCommands, epilog=DISCLAIMER, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="Isoline")
@click.pass_context
def main(context: click.Context) -> None:
    """Find and review myocardial ischemia in long ECG recordings."""
    check_command_access(context.invoked_subcommand)
