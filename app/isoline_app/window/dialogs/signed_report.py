"""Saves a signed report from the worklist, which needs no recording file."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QWidget

from isoline.errors import IsolineError
from isoline_app.window.file_dialog import FileDialog
from isoline_app.window.state.application_state import ApplicationState

if TYPE_CHECKING:
    from isoline.review.store.stored_recording import StoredRecording


def create_report_file_dialog(parent: QWidget, stem: str, version: int) -> QFileDialog:
    """`version` is 0 for a draft. It does not offer to overwrite, since `save_document` decides that."""
    from isoline.review.exchange.record_systems.report_files import FORMAT_NAMES
    from isoline_app.report.sections import format_version

    suffixes = {f"{name} (*{suffix})": suffix for suffix, name in FORMAT_NAMES.items()}
    dialog = FileDialog(parent, "Save the report", name_filter=";;".join(suffixes))
    dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(suffixes[name_filter]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    dialog.setDefaultSuffix("pdf")
    name = format_version(version).lower().replace(" ", "-") if version else "draft"
    dialog.selectFile(f"{stem}-report-{name}.pdf")
    return dialog


def save_signed_report(app_state: ApplicationState, stored: "StoredRecording", parent: QWidget) -> None:
    """Asks for a path, and writes the last signed version to it."""
    from isoline.review.exchange.record_systems import report_files
    from isoline.review.store.studies.exposures import Subject

    store = app_state.store
    versions = store.reports.list_versions(stored.id) if store else []
    if store is None or not versions:
        app_state.status_reported.emit("This recording has no signed report.")
        return

    def save_to(name: str) -> None:
        try:
            store.studies.get_visibility(app_state.reviewer, stored.id).check_report_access()
            store.exposures.record(app_state.reviewer, Subject.MODEL, [stored.id])
            report_files.save_signed_report(store, stored, versions[-1], Path(name))
        except IsolineError as error:
            app_state.error_reported.emit("Not saved", str(error))
        else:
            caution = " The review has changed since it was signed." if versions[-1].outdated else ""
            app_state.status_reported.emit(f"Saved {name}.{caution}")

    dialog = create_report_file_dialog(parent, stored.path.stem, versions[-1].version)
    dialog.fileSelected.connect(save_to)
    dialog.open()
