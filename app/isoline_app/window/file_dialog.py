"""File dialogs without a history, since directory names may identify patients."""

from pathlib import Path

from PySide6.QtCore import QDir
from PySide6.QtWidgets import QFileDialog, QWidget

RECORDING_FILTER = (
    "Recordings (*.edf *.EDF *.bdf *.BDF *.hea *.ecg *.ECG *.dcm *.DCM *.xml *.XML "
    "*.csv *.CSV *.tsv *.txt *.TXT);;All files (*)"
)


class FileDialog(QFileDialog):
    """Qt saves a dialog's history in settings that all Qt programs share: on Windows, the registry."""

    def __init__(self, parent: QWidget, title: str, directory: str = "", name_filter: str = "") -> None:
        super().__init__(parent, title, directory, name_filter)
        self.selected_paths: list[Path] = []
        self.finished.connect(self._clear_history)

    def _clear_history(self, result: int) -> None:
        if result == QFileDialog.DialogCode.Accepted:
            self.selected_paths = [Path(name) for name in self.selectedFiles()]
        self.setDirectory(QDir.rootPath())
        self.setHistory([])


def choose_file(parent: QWidget, title: str, directory: str = "", name_filter: str = "") -> str:
    """Empty if the user cancels."""
    dialog = FileDialog(parent, title, directory, name_filter)
    return str(next(iter(_run_dialog(dialog, QFileDialog.FileMode.ExistingFile)), ""))


def choose_files(parent: QWidget, title: str, directory: str = "", name_filter: str = "") -> list[Path]:
    return _run_dialog(FileDialog(parent, title, directory, name_filter), QFileDialog.FileMode.ExistingFiles)


def choose_directory(parent: QWidget, title: str, directory: str = "") -> str:
    """Empty if the user cancels."""
    dialog = FileDialog(parent, title, directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    return str(next(iter(_run_dialog(dialog, QFileDialog.FileMode.Directory)), ""))


def _run_dialog(dialog: FileDialog, mode: QFileDialog.FileMode) -> list[Path]:
    dialog.setFileMode(mode)
    dialog.exec()
    dialog.deleteLater()
    return dialog.selected_paths
