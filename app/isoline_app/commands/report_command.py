"""`isoline report`: the clinical report as PDF, DICOM or HL7."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from isoline.errors import IsolineError
from isoline.recordings.read_options import ReadOptions
from isoline_app.commands.options import ANY_PATH, FILE_PATH, add_read_options

if TYPE_CHECKING:
    from isoline.review.store.store import Store
    from isoline.review.store.stored_recording import StoredRecording


@click.command("report")
@click.argument("path", metavar="RECORDING", type=ANY_PATH)
@click.option("--out", required=True, type=FILE_PATH, help="The .pdf, .dcm or .hl7 file to write.")
@click.option("--reviewer", help="Whose review to show. By default, that of whoever worked on it last.")
@click.option("--version", type=click.IntRange(min=1), help="A signed version: 1 is the original.")
@click.option("--draft", is_flag=True, help="Write the current state, even if the report is signed.")
@click.option("--settled", is_flag=True, help="A draft with the readers' agreed and adjudicated episodes.")
@add_read_options
def run_command(
    path: Path,
    out: Path,
    reviewer: str | None,
    version: int | None,
    draft: bool,
    settled: bool,
    options: ReadOptions,
) -> None:
    """Write the clinical report.

    A signed report that is up to date is written exactly as it was signed. Otherwise the result is a draft,
    in which unreviewed findings are marked so. Reports are signed in the window. A signed report needs no
    file: RECORDING may be the last path of a recording that has been archived, or its pseudonym.
    """
    if out.suffix.casefold() not in (".pdf", ".dcm", ".hl7"):
        raise click.UsageError(f"--out must name a .pdf, .dcm or .hl7 file, not {out.name}.")
    draft = draft or settled
    if version and (draft or reviewer):
        raise click.UsageError("A signed --version cannot be combined with --draft, --settled or --reviewer.")
    from isoline_app.window.system_libraries import check_libraries

    check_libraries()
    from isoline.analysis.cache import analyze_cached
    from isoline.analysis.results import Settings
    from isoline.review.exchange.record_systems.report_files import save_signed_report
    from isoline.review.recording_lookup import find_archived_recording, open_with_review
    from isoline.review.report_content import build_report_content
    from isoline.review.store.store import Store
    from isoline.review.visibility import Visibility
    from isoline_app.report.pdf import write_report

    with Store() as store:
        Visibility(
            store.reviewers.is_blind(reviewer or store.reviewers.get_current() or "")
        ).check_report_access()
        archived = find_archived_recording(store, path)
        recording, stored = (None, archived) if archived else open_with_review(store, path, options)
        store.studies.check_access("The report", [stored.id] if stored else [])
        if stored and stored.signal_note:
            click.echo(stored.signal_note, err=True)
        versions = store.reports.list_versions(stored.id) if stored else []
        if version and version > len(versions):
            raise IsolineError(f"{path} has no signed version {version}; it has {len(versions)}.")
        if stored and (version or (versions and not (versions[-1].outdated or draft or reviewer))):
            signed = versions[version - 1 if version else -1]
            save_signed_report(store, stored, signed, out)
            click.echo(f"Wrote signed version {signed.version} of {len(versions)} to {out}")
            return
        hint = f"--version {len(versions)} writes the report as it was last signed." if versions else ""
        if recording is None:
            raise IsolineError(f"{path} is not a file, and a draft needs the recording. {hint}".strip())
        reviewer = reviewer and _resolve_reviewer_name(store, stored, reviewer, path)
        analysis = analyze_cached(recording, settings=stored.settings if stored else Settings())
        write_report(build_report_content(store, recording, analysis, reviewer, settled=settled), out)
    click.echo(f"Wrote a draft report to {out}\n{hint}".strip())


def _resolve_reviewer_name(store: "Store", stored: "StoredRecording | None", name: str, path: Path) -> str:
    from isoline.recordings.patient_fields import normalize_name

    names = store.reviewers.list_for_recording(stored.id) if stored else []
    for reviewer_name in names:
        if normalize_name(reviewer_name) == normalize_name(name):
            return reviewer_name
    raise IsolineError(f"{name} has not reviewed {path}. Its reviewers: {', '.join(names) or 'none'}.")
