"""What the widgets show of one open recording, and what is selected in it."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from operator import attrgetter
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from isoline.analysis.explanation.results import Explanation
from isoline.analysis.finding_types import Finding
from isoline.analysis.findings.severity import Urgency, classify_finding
from isoline.analysis.results import Analysis, Settings
from isoline.common.intervals import Span
from isoline.recordings.recording import Event, Recording
from isoline.review.episode_list import list_group_members
from isoline.review.holter.finding_marks import (
    ReviewedAnalysis,
    find_view_time_s,
    get_finding,
    is_urgent_finding,
)
from isoline.review.marks import Mark, Verdict
from isoline.review.visibility import Visibility
from isoline.signal.measurements import ROW_S
from isoline_app.rendering.mark_styles import MarkBars
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.jobs import run_in_background
from isoline_app.window.state.viewport import Viewport

if TYPE_CHECKING:
    from isoline.review.session import ReviewSession
    from isoline.review.store.store import Store

_get_time_s = attrgetter("time_s")


@dataclass(frozen=True)
class DraftSpan:
    """A span that is being marked. It ends at the cursor."""

    start_s: float
    is_clear: bool = False
    extremum_s: float | None = None


class DisplayState(QObject):
    """The base of `RecordingState`, which loads and updates it."""

    analysis_changed = Signal()
    review_changed = Signal()
    selection_changed = Signal()
    cursor_changed = Signal()
    lead_changed = Signal()
    explanation_changed = Signal()
    errors_changed = Signal()

    def __init__(self, recording: Recording, app_state: ApplicationState, parent: QObject) -> None:
        super().__init__(parent)
        self.recording = recording
        self.app_state = app_state
        self.viewport = Viewport(recording.duration_s, self)
        self.session: ReviewSession | None = None
        self.analysis: Analysis | None = None
        """In blind mode it has none of the model's output."""
        self.reviewed_analysis: ReviewedAnalysis | None = None
        self.is_analysed = False
        self.settings = Settings()
        self.events: tuple[Event, ...] = ()
        self.bars = MarkBars(())
        self.clear_spans: tuple[Span, ...] = ()
        self.selected: Mark | None = None
        self.draft: DraftSpan | None = None
        self.lead = 0
        self.explanation: Explanation | None = None
        self.errors: dict[str, str] = {}
        """The current error messages, by source."""
        self.viewport.cursor_changed.connect(self.cursor_changed)

    @property
    def store(self) -> "Store | None":
        return self.app_state.store

    @property
    def visibility(self) -> Visibility:
        return self.session.visibility if self.session else self.app_state.visibility

    @property
    def marks(self) -> tuple[Mark, ...]:
        return self.bars.marks

    @property
    def cursor_s(self) -> float:
        return self.viewport.cursor_s

    @property
    def analysed_s(self) -> float:
        return len(self.analysis.rows.quality) * ROW_S if self.analysis else 0.0

    def go_to(self, time_s: float) -> None:
        self.viewport.go_to(time_s)

    @property
    def finding_marks(self) -> tuple[Mark, ...]:
        """Sustained shifts and rhythm events, the most severe first."""
        return self.reviewed_analysis.finding_marks if self.reviewed_analysis else ()

    @property
    def safety_findings(self) -> list[Finding]:
        """Those that are neither rejected nor routine."""
        findings = (get_finding(mark) for mark in self.finding_marks if mark.verdict != Verdict.REJECTED)
        return [finding for finding in findings if classify_finding(finding) != Urgency.ROUTINE]

    def find_undecided_urgent_finding(self) -> Mark | None:
        urgent = takewhile(is_urgent_finding, self.finding_marks)
        return next((mark for mark in urgent if mark.verdict == Verdict.UNDECIDED), None)

    def list_similar_marks(self, selected: Mark) -> list[Mark]:
        """`selected` and the undecided marks of its group or, for a finding, of its subtype and urgency."""
        if (finding := selected.finding) is None:
            return list_group_members(self.marks, selected)
        return [
            mark
            for mark in self.finding_marks
            if (mark.key == selected.key or mark.verdict == Verdict.UNDECIDED)
            and get_finding(mark).subtype == finding.subtype
            and is_urgent_finding(mark) == is_urgent_finding(selected)
        ]

    def list_events_between(self, start_s: float, stop_s: float) -> tuple[Event, ...]:
        first, stop = (bisect_left(self.events, time_s, key=_get_time_s) for time_s in (start_s, stop_s))
        return self.events[first:stop]

    def find_beat_time_s(self, time_s: float, beat_offset: int = 0) -> float:
        """The time of the beat nearest to `time_s`, or `beat_offset` beats from it."""
        return self.session.find_beat_time_s(time_s, beat_offset) if self.session else time_s + beat_offset

    def select_mark(self, mark: Mark | None, *, scroll_into_view: bool = True) -> None:
        self.selected, self.draft = mark, None
        if mark is not None and scroll_into_view:
            self.select_first_lead(mark.leads)
            cursor_s = (
                find_view_time_s(self.analysis, mark.finding)
                if self.analysis and mark.finding
                else mark.extremum_s
            )
            # A readable row may lie mostly in a gap, where the strip would be empty.
            if any(start_s <= cursor_s < stop_s for start_s, stop_s in self.recording.gaps_s):
                cursor_s = self.find_beat_time_s(cursor_s)
            # A finding may last all day, and the lanes would stay zoomed out for the episodes after it.
            is_too_long = mark.finding and mark.offset_s - mark.onset_s > self.viewport.span_s
            onset_s, offset_s = (cursor_s, cursor_s) if is_too_long else mark.span
            self.viewport.show_span(onset_s, offset_s, cursor_s)
        self.selection_changed.emit()

    def begin_draft(self, draft: DraftSpan) -> None:
        self.selected, self.draft = None, draft
        self.selection_changed.emit()

    def select_lead(self, lead: int) -> None:
        if lead != self.lead:
            self.lead = lead
            self.lead_changed.emit()

    def select_first_lead(self, names: tuple[str, ...]) -> None:
        if names and names[0] in self.recording.lead_names:
            self.select_lead(self.recording.lead_names.index(names[0]))

    def show_status(self, text: str) -> None:
        self.app_state.status_reported.emit(text)

    def set_explanation(self, explanation: Explanation | None) -> None:
        if explanation is not self.explanation:
            self.explanation = explanation
            self.explanation_changed.emit()

    def set_error(self, source: str, text: str) -> None:
        """An empty `text` clears the error."""
        if text != self.errors.get(source, ""):
            self.errors[source] = text
            self.errors_changed.emit()

    def load_events(self) -> None:
        """The file's events, and the diary if the session is open."""
        session = self.session

        def read_events() -> tuple[Event, ...]:
            if session is None:
                return tuple(self.recording.events)
            from isoline.review.holter.diary import load_diary, merge_diary

            return merge_diary(self.recording.events, load_diary(session.store, session.recording.id))

        run_in_background(self, read_events, self._set_events, partial(self._report_error, "events"))

    def _set_events(self, events: tuple[Event, ...]) -> None:
        self.events = tuple(sorted(events, key=_get_time_s))
        self.review_changed.emit()

    def _report_error(self, source: str, error: Exception) -> None:
        self.set_error(source, str(error))
