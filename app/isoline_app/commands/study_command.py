"""`isoline study`: creates, shows and changes studies."""

from pathlib import Path

import click

from isoline.common.value_parsing import parse_number
from isoline.errors import IsolineError
from isoline.recordings.discovery import find_recordings
from isoline.recordings.loader import open_recording
from isoline.review.recording_lookup import find_archived_recording
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.repository import DEFAULT_TOLERANCE_S, Study
from isoline.review.study.progress import describe_study, measure_progress
from isoline.review.visibility import Role
from isoline_app.commands.options import ANY_PATH, create_parser_callback

reader_option = click.option("--reader", "readers", metavar="NAME", multiple=True, help="May be repeated.")
adjudicator_option = click.option(
    "--adjudicator", "adjudicators", metavar="NAME", multiple=True, help="May be repeated."
)


@click.group("study", invoke_without_command=True)
@click.pass_context
def run_command(context: click.Context) -> None:
    """List, create or change studies: named readers, assigned recordings and locked blinding."""
    if context.invoked_subcommand is None:
        lines = [
            f"{study.name}: {'closed' if study.closed_at else 'open'}" for study in Store().studies.list_all()
        ]
        click.echo("\n".join(lines) or "There is no study. `isoline study create` creates one.")


@run_command.command("create")
@click.argument("name")
@click.argument("paths", metavar="[RECORDINGS]...", nargs=-1, type=ANY_PATH)
@reader_option
@adjudicator_option
@click.option(
    "--tolerance",
    "tolerance_s",
    metavar="SECONDS",
    default=f"{DEFAULT_TOLERANCE_S:g}",
    show_default=True,
    callback=create_parser_callback("tolerance", parse_number),
    help="Onsets or ends that differ by more go to an adjudicator.",
)
@click.option("--adjudicator-sees-model", is_flag=True, help="By default, adjudicators are blind to it.")
@click.option(
    "--adjudicator-sees-names", is_flag=True, help="By default, they are blind to the readers' names."
)
def create_study(
    name: str,
    paths: tuple[Path, ...],
    readers: tuple[str, ...],
    adjudicators: tuple[str, ...],
    tolerance_s: float,
    adjudicator_sees_model: bool,
    adjudicator_sees_names: bool,
) -> None:
    """Create a study, and assign RECORDINGS (files or folders) to all of its readers."""
    with Store() as store:
        study = store.studies.create(
            name,
            readers,
            adjudicators,
            _register_recordings(store, paths),
            tolerance_s=tolerance_s,
            adjudicator_sees_model=adjudicator_sees_model,
            adjudicator_sees_names=adjudicator_sees_names,
        )
        _print_study(store, study)


@run_command.command("show")
@click.argument("name")
def show_study(name: str) -> None:
    """Show the protocol, each reader's progress and blindness, and the disagreements to settle."""
    store = Store()
    _print_study(store, store.studies.get(name))


@run_command.command("add")
@click.argument("name")
@reader_option
@adjudicator_option
def add_members(name: str, readers: tuple[str, ...], adjudicators: tuple[str, ...]) -> None:
    """Add readers or adjudicators. A new reader has no recordings until you assign some."""
    if not (readers or adjudicators):
        raise click.UsageError("Give --reader or --adjudicator.")
    with Store() as store:
        for role, names in ((Role.READER, readers), (Role.ADJUDICATOR, adjudicators)):
            for member in names:
                store.studies.add_member(store.studies.get(name), member, role)
        _print_study(store, store.studies.get(name))


@run_command.command("assign")
@click.argument("name")
@click.argument("paths", metavar="RECORDINGS...", nargs=-1, required=True, type=ANY_PATH)
@reader_option
def assign_recordings(name: str, paths: tuple[Path, ...], readers: tuple[str, ...]) -> None:
    """Assign RECORDINGS (files or folders) to the named readers, by default to all."""
    with Store() as store:
        study = store.studies.get(name)
        store.studies.assign(study, _register_recordings(store, paths), readers)
        _print_study(store, study)


@run_command.command("unassign")
@click.argument("name")
@click.argument("paths", metavar="RECORDINGS...", nargs=-1, required=True, type=ANY_PATH)
@reader_option
def unassign_recordings(name: str, paths: tuple[Path, ...], readers: tuple[str, ...]) -> None:
    """Take RECORDINGS from the named readers, by default from all. Their marks are kept."""
    with Store() as store:
        study = store.studies.get(name)
        store.studies.unassign(study, _register_recordings(store, paths), readers)
        _print_study(store, study)


@run_command.command("close")
@click.argument("name")
@click.confirmation_option(
    prompt="This ends the blinding of all its members, and cannot be undone. Close it?"
)
def close_study(name: str) -> None:
    """End the locked blinding. The study's settled labels stay as they are."""
    with Store() as store:
        store.studies.close(store.studies.get(name))
        _print_study(store, store.studies.get(name))


def _register_recordings(store: Store, paths: tuple[Path, ...]) -> list[StoredRecording]:
    recordings = []
    for path in paths:
        file_paths = find_recordings(path).recordings if path.is_dir() else [path]
        if not file_paths:
            raise IsolineError(f"{path} holds no recording that Isoline can read.")
        recordings += [
            find_archived_recording(store, file_path) or store.recordings.register(open_recording(file_path))
            for file_path in file_paths
        ]
    return recordings


def _print_study(store: Store, study: Study) -> None:
    click.echo(describe_study(study))
    for row in measure_progress(store, study, store.reviewers.get_current() or ""):
        notes = [*map(str, row.assignments), *[f"to settle: {row.dispute_count}"] * bool(row.dispute_count)]
        click.echo(f"{row.recording.pseudonym}  {row.recording.path.name}  {'; '.join(notes)}")
