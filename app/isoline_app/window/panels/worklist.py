"""Patients and their recordings, with the progress of each analysis and review."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QModelIndex, QPoint, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu

from isoline.analysis.findings.severity import Urgency
from isoline.common.formatting import UNKNOWN, format_count, format_duration
from isoline_app.rendering.theme import get_theme
from isoline_app.window.dialogs.signed_report import save_signed_report
from isoline_app.window.panels.header import format_patient_name
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.table_view import Column, ObjectTable
from isoline_app.window.widgets import run_dialog

if TYPE_CHECKING:
    from isoline.review.store.summaries.worklist import WorklistItem

MAX_MEASURED_ROW_COUNT = 200
COLUMN_GAP_PX = 12
WIDEST_PROGRESS_TEXT = "Analysing 100%"


class Worklist(ObjectTable):
    open_requested = Signal(Path)

    def __init__(self, app_state: ApplicationState, open_path: Path | None = None) -> None:
        """With `open_path`, the table is compact and selects that recording."""
        is_compact = open_path is not None
        super().__init__("Worklist", _make_columns(app_state, is_compact), self._format_tooltip)
        self._app_state, self._has_jobs = app_state, False
        self._search_text = ""
        self._open_path = open_path and open_path.resolve()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        (self.clicked if is_compact else self.activated).connect(self._open_row)
        if is_compact:
            self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.horizontalHeader().hide()
        else:
            self.set_line_count(2)
        app_state.worklist_changed.connect(self._refresh)
        app_state.queue.changed.connect(self._show_queue)
        self._refresh()

    def _format_tooltip(self, item: "WorklistItem") -> str:
        summary = self._app_state.summaries.get(item.recording.id)
        return f"{_format_details(item)}\n{summary.headline if summary else ''}".strip()

    def set_search_text(self, text: str) -> None:
        self._search_text = text.casefold().strip()
        self._refresh()

    def open_selected(self) -> None:
        if indexes := self.selectedIndexes():
            self._open_row(indexes[0])

    def erase_patient(self, item: "WorklistItem") -> None:
        from isoline_app.window.dialogs.erasure import ErasureDialog

        if store := self._app_state.store:
            run_dialog(ErasureDialog(self._app_state, store, item.recording, self.window()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Delete:
            self._remove_selected()
        else:
            super().keyPressEvent(event)

    def _refresh(self) -> None:
        selected = [self.rows[index.row()].recording.path for index in self.selectedIndexes()]
        current_path = self._open_path or next(iter(selected), None)
        self.set_rows(
            [
                item
                for item in self._app_state.worklist
                if not self._search_text or self._search_text in _format_details(item).casefold()
            ]
        )
        self._fit_columns()
        row = next((row for row, item in enumerate(self.rows) if item.recording.path == current_path), None)
        self.select_row(0 if row is None and self.rows and not self._open_path else row)

    def _show_queue(self) -> None:
        if self._has_jobs != bool(self._app_state.queue.jobs):
            self._fit_columns()
        self.viewport().update()

    def _fit_columns(self) -> None:
        """Each fixed column is as wide as its texts, up to its `widest_text`. An empty one is hidden."""
        self._has_jobs, measure = bool(self._app_state.queue.jobs), self.fontMetrics().horizontalAdvance
        for index, column in enumerate(self.row_model.columns):
            if not column.widest_text:
                continue
            texts = set(map(column.format_value, self.rows[:MAX_MEASURED_ROW_COUNT])) - {"", UNKNOWN}
            if column.title == "Status" and self._has_jobs:
                texts.add(WIDEST_PROGRESS_TEXT)
            is_complete = len(self.rows) <= MAX_MEASURED_ROW_COUNT
            self.setColumnHidden(index, is_complete and not texts)
            title = "" if self._open_path else f"{column.title}  "
            width = min(max(map(measure, [title, *texts])), measure(column.widest_text))
            self.setColumnWidth(
                index, (width if is_complete else measure(column.widest_text)) + COLUMN_GAP_PX
            )

    def _open_row(self, index: QModelIndex) -> None:
        self.open_requested.emit(self.rows[index.row()].recording.path)

    def _show_menu(self, position: QPoint) -> None:
        if self.indexAt(position).isValid():
            item = self.rows[self.indexAt(position).row()]
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Open", self.open_selected)
            for other in _list_patient_items(self._app_state, item):
                if other is not item:
                    text = f"Open this patient’s {other.recording.path.name}".replace("&", "&&")
                    menu.addAction(text, partial(self.open_requested.emit, other.recording.path))
            menu.addAction(
                "Analyse in the background", lambda: self._app_state.enqueue([item.recording.path])
            )
            menu.addAction(
                "Save the signed report…", lambda: save_signed_report(self._app_state, item.recording, self)
            )
            menu.addAction("Remove from the worklist (the review is kept)", self._remove_selected)
            if self._open_path is None:
                menu.addAction("Erase the patient…", lambda: self.erase_patient(item))
            menu.popup(self.viewport().mapToGlobal(position))

    def _remove_selected(self) -> None:
        if (store := self._app_state.store) and (indexes := self.selectedIndexes()):
            stored_id = self.rows[indexes[0].row()].recording.id
            for job in [
                job
                for job in self._app_state.queue.jobs
                if job.stored_id == stored_id and job.fraction is None
            ]:
                self._app_state.queue.cancel(job)
            self._app_state.try_write(lambda: store.recordings.remove_from_worklist(stored_id))
            self._app_state.reload_worklist()


def _list_patient_items(app_state: ApplicationState, item: "WorklistItem") -> list["WorklistItem"]:
    """The listed recordings of the same patient, the earliest first."""
    from isoline.review.holter.comparison import get_start_key

    related = (
        other for other in app_state.worklist if other.recording.patient.id == item.recording.patient.id
    )
    return sorted(related, key=lambda other: get_start_key(other.recording))


def _format_patient(item: "WorklistItem") -> str:
    stored = item.recording
    if stored.simulated:
        return "Simulated patient"
    return (
        format_patient_name(stored.patient)
        if stored.patient.name or stored.patient.number
        else stored.path.name
    )


def _format_details(item: "WorklistItem") -> str:
    return "\n".join(
        filter(
            None,
            (
                _format_patient(item),
                item.recording.patient.number,
                str(item.recording.path),
                item.error_message,
            ),
        )
    )


def _format_progress(item: "WorklistItem") -> str:
    """Urgent findings join the total with the first decision, so until then it names what it counts."""
    if not item.episode_count:
        return ""
    if not item.decided_count:
        return format_count(item.episode_count, "episode")
    return f"{item.decided_count:,} of {item.episode_count:,}"


def _format_other_reviewers(item: "WorklistItem") -> str:
    """Those who have the recording open come first."""
    notes = {name: ["open now"] for name in item.open_by}
    for name, progress in item.other_progress:
        text = f"{progress.decided_count:,} of {progress.episode_count:,}" if progress else "started"
        notes.setdefault(name, []).append(text)
    return ", ".join(f"{name} ({', '.join(texts)})" for name, texts in notes.items())


def _make_columns(app_state: ApplicationState, is_compact: bool) -> list[Column]:
    def format_status(item: "WorklistItem") -> str:
        job = next((job for job in app_state.queue.jobs if job.stored_id == item.recording.id), None)
        if job is None:
            return app_state.assignment_texts.get(item.recording.id) or str(item.status)
        return "Waiting" if job.fraction is None else f"Analysing {job.fraction:.0%}"

    def format_start(item: "WorklistItem") -> str:
        return f"{item.recording.start:%Y-%m-%d %H:%M}" if item.recording.start else UNKNOWN

    def format_number(item: "WorklistItem") -> str:
        return item.recording.patient.number or UNKNOWN

    def format_file_name(item: "WorklistItem") -> str:
        return item.recording.path.name

    def format_urgency(item: "WorklistItem") -> str:
        summary = app_state.summaries.get(item.recording.id)
        return (
            f"{'▲ ' if summary.urgency == Urgency.URGENT else ''}{summary.urgency.capitalize()}"
            if summary
            else ""
        )

    def rank_urgency(item: "WorklistItem") -> int:
        return (
            summary.urgency.rank if (summary := app_state.summaries.get(item.recording.id)) else len(Urgency)
        )

    def format_headline(item: "WorklistItem") -> str:
        return summary.headline if (summary := app_state.summaries.get(item.recording.id)) else ""

    def format_position(item: "WorklistItem") -> str:
        related = _list_patient_items(app_state, item)
        return f"{related.index(item) + 1} of {len(related)}" if len(related) > 1 and item in related else ""

    urgency_column = Column(
        "Urgency",
        "Unreadable  ",
        format_urgency,
        rank_urgency,
        lambda item: get_theme().confirmed if rank_urgency(item) == Urgency.URGENT.rank else get_theme().text,
    )
    patient_column = Column("Patient", "", _format_patient, _format_patient)
    progress_column = Column(
        "Progress",
        "0,000 episodes",
        _format_progress,
        lambda item: item.episode_count or 0,
        is_right_aligned=True,
    )
    status_column = Column("Status", "Changed since signing", format_status, format_status)
    if is_compact:
        return [
            patient_column,
            urgency_column,
            status_column,
        ]
    return [
        urgency_column,
        replace(patient_column, widest_text="0" * 18),
        Column("Recording", "Recording ", format_position, format_position),
        Column("Main finding", "", format_headline, format_headline),
        Column("Number", "0000000000", format_number, format_number),
        Column("Start", "0000-00-00 00:00 ", format_start, format_start),
        Column(
            "Length",
            "00 h 00 min ",
            lambda item: format_duration(item.recording.duration_s),
            lambda item: item.recording.duration_s,
        ),
        Column("File", "0" * 17, format_file_name, format_file_name),
        status_column,
        progress_column,
        Column("Other reviewers", "Reader A (00 of 00)", _format_other_reviewers, _format_other_reviewers),
    ]
