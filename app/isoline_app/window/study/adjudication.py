"""The queue of disputes, which a third reviewer adjudicates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QComboBox, QFrame, QLineEdit, QPushButton, QScrollArea, QWidget

from isoline.analysis import cache
from isoline.common.formatting import format_clock_time, format_count, format_duration
from isoline.common.intervals import Span
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.review.labels import Dispute
from isoline.review.marks import Mark, Reason, Verdict
from isoline.review.session import ReviewSession
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.study.adjudication import (
    QueueItem,
    adjudicate,
    build_adjudication_queue,
    check_may_adjudicate,
    propose_spans,
)
from isoline_app.rendering.mark_styles import format_verdict
from isoline_app.window.dialogs.store_dialog import JobDialog, TextTable, format_recording_name
from isoline_app.window.state.jobs import LatestJob
from isoline_app.window.study.dispute_view import DisputeData, DisputeView
from isoline_app.window.widgets import make_button, make_combo_box, make_label, make_row


@dataclass(frozen=True)
class _AnalysedRecording:
    recording: Recording
    session: ReviewSession


class AdjudicationDialog(JobDialog):
    open_requested = Signal(object, float)
    """The recording's path, and the time to show in it."""

    def __init__(self, store: Store, reviewer: str, parent: QWidget | None = None) -> None:
        super().__init__("Settle disagreements", (1280, 690), parent)
        self._store, self._reviewer = store, reviewer
        self._queue: list[QueueItem] = []
        self._analysed: _AnalysedRecording | None = None
        self._may_adjudicate = False
        self._title = make_label("", "title", wrap=False)
        self._blinding_label = make_label("", "muted", wrap=False)
        self.table = TextTable(
            "Disagreements", "Recording", "Onset", "Length", "Difference", "What the readers said"
        )
        self.table.setFixedHeight(120)
        self.table.itemSelectionChanged.connect(self._on_selection_changed)
        self.view = view = DisputeView()
        scroll_area = QScrollArea(widgetResizable=True)
        scroll_area.setFrameShape(QFrame.Shape.NoFrame)
        scroll_area.setWidget(view)
        self._load_job = LatestJob(self, self._show_dispute, self.show_error)

        self.times = make_combo_box("Onset and end", ())
        self.times.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.times.currentIndexChanged.connect(lambda: self._set_spans(self.times.currentData() or []))
        self._times_label = make_label(wrap=False)
        self._view_buttons = [
            self._make_key_button("Onset", "1", partial(view.show_edge, is_onset=True)),
            self._make_key_button("Whole", "2", view.show_whole),
            self._make_key_button("End", "3", partial(view.show_edge, is_onset=False)),
            self._make_key_button("Earlier beat", ",", partial(self._step_cursor, -1)),
            self._make_key_button("Later beat", ".", partial(self._step_cursor, 1)),
            self._make_key_button("Onset here", "I", partial(self._move_edge, is_onset=True)),
            self._make_key_button("End here", "O", partial(self._move_edge, is_onset=False)),
        ]
        self.comment = QLineEdit(placeholderText="Comment (optional)")
        reasons = [("No reason given", None), *((reason.capitalize(), reason) for reason in Reason)]
        self.reason = make_combo_box("Why it is not ischemic", reasons)
        self.ischemic_button = make_button("&Ischemic", partial(self._adjudicate_selected, ischemic=True))
        self.not_ischemic_button = make_button(
            "&Not ischemic", partial(self._adjudicate_selected, ischemic=False)
        )
        self.open_button = make_button("&Show in the recording", self._open_selected)
        layout = self.lay_out(
            make_row(self._title, None, self._blinding_label),
            self.table,
            scroll_area,
            self.message,
            make_row(*self._view_buttons, None, self._times_label, self.times),
            make_row(
                self.open_button,
                self.comment,
                self.ischemic_button,
                self.not_ischemic_button,
                self.reason,
                self.close_button,
            ),
        )
        layout.setStretchFactor(scroll_area, 1)
        self.run_job(
            "Looking for disagreements…", partial(build_adjudication_queue, store, reviewer), self._show_queue
        )

    def _make_key_button(self, text: str, key: str, on_click: Callable[[], object]) -> QPushButton:
        button = make_button(f"{text}   {key}", on_click)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        QShortcut(QKeySequence(key), self, button.click)
        return button

    def update_buttons(self) -> None:
        """A dispute can be adjudicated only while its ECG is shown."""
        self.open_button.setEnabled(self._get_selected_item() is not None)
        is_shown = self.view.data is not None
        for widget in (*self._view_buttons, self.times):
            widget.setEnabled(is_shown)
        for widget in (self.ischemic_button, self.not_ischemic_button, self.reason, self.comment):
            widget.setEnabled(is_shown and self._may_adjudicate)

    def _get_selected_item(self) -> QueueItem | None:
        return self._queue[self.table.currentRow()] if self.table.selectedItems() else None

    def _show_queue(self, queue: list[QueueItem], selected: int = 0) -> None:
        self.table.clearSelection()
        self._queue = queue
        self._title.setText(
            f"{format_count(len(queue), 'disagreement')} to settle" if queue else "Nothing to settle"
        )
        self.table.set_rows(map(_format_row, queue), selected)
        self.table.setFocus()
        if not queue:
            self.show_message(
                "An episode comes here when one reader confirms it and another reads it and does not, or "
                "when their onsets or ends differ by more than the tolerance."
            )

    def _on_selection_changed(self) -> None:
        item = self._get_selected_item()
        self.comment.clear()
        self.reason.setCurrentIndex(0)
        self.view.show_dispute(None)
        self.times.clear()
        self.show_message("Analysing…" if item and not self._is_analysed(item[0]) else "")
        self.update_buttons()
        self._load_job.request(item and partial(self._analyse_recording, item[0]))

    def _is_analysed(self, stored: StoredRecording) -> bool:
        return self._analysed is not None and self._analysed.session.recording.id == stored.id

    def _analyse_recording(self, stored: StoredRecording) -> _AnalysedRecording | None:
        if self._is_analysed(stored):
            return self._analysed
        recording, session = stored.open(), ReviewSession(self._store, stored, self._reviewer)
        self._store.recordings.audit_opening(recording)
        session.set_analysis(cache.analyze_cached(recording, settings=session.settings))
        return _AnalysedRecording(recording, session)

    def _show_dispute(self, analysed: _AnalysedRecording) -> None:
        if (item := self._get_selected_item()) is None or (analysis := analysed.session.analysis) is None:
            return
        self._analysed, dispute = analysed, item[1]
        self._blinding_label.setText(analysed.session.visibility.describe())
        self.view.show_dispute(DisputeData(analysed.recording, analysis, dispute))
        confirmed = {name: [mark.span for mark in marks] for name, marks in dispute.episodes.items() if marks}
        if len(confirmed) > 1:
            has_median = len(set(map(len, confirmed.values()))) == 1
            self.times.addItem(
                "Median of the readers" if has_median else "All as one episode", propose_spans(dispute)
            )
        for name, spans in confirmed.items():
            self.times.addItem(f"As {name}", spans)
        self.show_message("")
        self._may_adjudicate = self._try_call(
            partial(check_may_adjudicate, self._store, *item, self._reviewer)
        )
        self.update_buttons()

    def _try_call(self, function: Callable[[], object]) -> bool:
        try:
            function()
        except IsolineError as error:
            self.show_error(error)
            return False
        return True

    def _set_spans(self, spans: list[Span]) -> None:
        spans = [(onset_s, offset_s) for onset_s, offset_s in spans]
        self.view.set_spans(spans)
        start = self._analysed.recording.clock_start if self._analysed else None
        texts = [
            " to ".join(format_clock_time(start, time_s, day=False) for time_s in span) for span in spans
        ]
        self._times_label.setText(
            texts[0] if len(texts) == 1 else format_count(len(texts), "episode") if texts else ""
        )

    def _step_cursor(self, beat_offset: int) -> None:
        if self._analysed is not None:
            self.view.move_cursor(self._analysed.session.find_beat_time_s(self.view.cursor_s, beat_offset))

    def _move_edge(self, *, is_onset: bool) -> None:
        """Moves the nearest onset, or the nearest end, to the beat at the cursor."""
        self._step_cursor(0)
        spans, time_s = list(self.view.spans), self.view.cursor_s
        index = min(range(len(spans)), key=lambda index: abs(spans[index][not is_onset] - time_s))
        spans[index] = (time_s, spans[index][1]) if is_onset else (spans[index][0], time_s)
        if spans[index][0] < spans[index][1]:
            self._set_spans(spans)

    def _adjudicate_selected(self, *, ischemic: bool) -> None:
        if (item := self._get_selected_item()) is None:
            return
        if self._try_call(
            lambda: adjudicate(
                self._store,
                *item,
                self._reviewer,
                ischemic=ischemic,
                spans=self.view.spans,
                reason=self.reason.currentData(),
                comment=self.comment.text(),
            )
        ):
            self._show_queue([other for other in self._queue if other is not item], self.table.currentRow())

    def _open_selected(self) -> None:
        if item := self._get_selected_item():
            self.accept()
            self.open_requested.emit(
                item[0].path, self.view.cursor_s if self.view.data else item[1].most_deviated.extremum_s
            )


def _format_row(item: QueueItem) -> list[str]:
    recording, dispute = item
    return [
        format_recording_name(recording),
        format_clock_time(recording.start, dispute.onset_s),
        format_duration(dispute.offset_s - dispute.onset_s),
        _format_difference(dispute),
        ";\n".join(f"{name} – {_format_verdicts(marks)}" for name, marks in dispute.marks.items()),
    ]


def _format_difference(dispute: Dispute) -> str:
    episodes = list(dispute.episodes.values())
    if not all(episodes):
        return "Ischemic or not"
    if len(set(map(len, episodes))) > 1:
        return "Number of episodes"
    onset_s, offset_s = dispute.measure_differences_s()
    return f"Onset {format_duration(onset_s)}, end {format_duration(offset_s)}"


def _format_verdicts(marks: tuple[Mark, ...]) -> str:
    texts = (
        format_verdict(mark) + (f" (“{mark.comment}”)" if mark.comment else "")
        for mark in marks
        if mark.verdict != Verdict.CLEAR
    )
    return ", ".join(dict.fromkeys(texts)) or "Read, no ischemia"
