"""The findings above the episode list: sustained shifts, rhythm events, the resting pattern, limits."""

from collections import Counter
from dataclasses import dataclass
from operator import itemgetter

from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from isoline.analysis.finding_types import Finding, FindingKind, FindingSubtype
from isoline.analysis.findings.morphology import describe_unlikely_pattern
from isoline.analysis.findings.severity import (
    DECIDABLE_NAMES,
    Rank,
    Urgency,
    classify_finding,
    classify_ischemia,
    find_worst_episode,
    rank_finding,
    rank_ischemia,
)
from isoline.analysis.findings.signal_limits import format_readable_time
from isoline.analysis.results import Analysis, EpisodeKind
from isoline.analysis.rhythm.summary import format_summary_rows, get_validation_text
from isoline.common.formatting import (
    format_clock_time,
    format_count,
    format_duration,
    format_microvolts,
)
from isoline.review.holter.finding_marks import get_finding
from isoline.review.holter.unmeasured_st import add_forced_st_spans, describe_unmeasured_st
from isoline.review.marks import Mark, Verdict
from isoline_app.rendering.theme import get_theme
from isoline_app.rendering.twelve_leads import is_resting_ecg
from isoline_app.window.command_table import ActionRegistry, format_shortcuts
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.table_view import Index
from isoline_app.window.widgets import format_tooltip, make_column, make_label

MAX_LINES_PER_SUBTYPE = {Urgency.URGENT: 3, Urgency.ABNORMAL: 2, Urgency.ROUTINE: 1}
"""The last of them also stands for all less severe findings of its subtype and urgency."""
MAX_HEIGHT_FRACTION = 0.36
VERDICT_SYMBOLS = {Verdict.CONFIRMED: "✓ ", Verdict.REJECTED: "✕ ", Verdict.UNCERTAIN: "? "}


@dataclass(frozen=True)
class FindingLine:
    text: str
    marks: tuple[Mark, ...] = ()
    is_urgent: bool = False
    tooltip_text: str = ""
    time_s: float | None = None
    """Of a limit on reading, which has no mark."""
    measures_st: bool = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(map(get_finding, self.marks))


class _WrappingDelegate(QStyledItemDelegate):
    """Qt's own delegate measures and paints at different widths, and then elides the last line."""

    def __init__(self, view: QListWidget) -> None:
        super().__init__(view)
        self._view = view

    def _measure_text(self, index: Index) -> QRect:
        # The width allows for a scroll bar, so that its appearance does not change the wrapping.
        width = self._view.width() - self._view.verticalScrollBar().sizeHint().width() - 6
        size = (
            self._view.fontMetrics()
            .boundingRect(0, 0, width, 0, Qt.TextFlag.TextWordWrap, index.data())
            .size()
        )
        return QRect(3, 1, width, size.height())

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._measure_text(index).size() + QSize(0, 2)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        item = self._view.item(index.row())
        painter.fillRect(option.rect, item.background())
        painter.setPen(item.foreground().color())
        painter.drawText(
            self._measure_text(index).translated(option.rect.topLeft()), Qt.TextFlag.TextWordWrap, item.text()
        )


class FindingsPanel(QWidget):
    def __init__(self, state: RecordingState, actions: ActionRegistry) -> None:
        super().__init__()
        self._state = state
        self.lines: list[FindingLine] = []
        self._current_key = ""
        self._list = QListWidget()
        self._list.setAccessibleName("Findings")
        self._list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._list.setItemDelegate(_WrappingDelegate(self._list))
        self._list.setWordWrap(True)
        self._list.setSpacing(1)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self._list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self._list.setTextElideMode(Qt.TextElideMode.ElideNone)
        self._list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.setLayout(make_column(make_label("FINDINGS", "heading"), self._list, spacing=3))
        self._list.clicked.connect(lambda index: self._open_line(self.lines[index.row()]))
        actions.bind_handlers(
            self,
            next_finding=lambda: self._select_next_finding(state.finding_marks),
            measure_st=self._measure_st,
        )
        state.analysis_changed.connect(self._refresh)
        state.review_changed.connect(self._refresh)
        state.selection_changed.connect(self._show_selection)
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def _fit_height(self) -> None:
        """Fits the height to the lines, so that none is hidden, up to MAX_HEIGHT_FRACTION of the window."""
        self._list.doItemsLayout()
        last_rect = self._list.visualItemRect(self._list.item(self._list.count() - 1))
        content_height = last_rect.bottom() + self._list.verticalScrollBar().value() + 4
        self._list.setFixedHeight(min(content_height, int(self.window().height() * MAX_HEIGHT_FRACTION)))

    def _refresh(self) -> None:
        self.lines = _build_lines(self._state)
        scroll_position = self._list.verticalScrollBar().value()
        self._list.clear()
        for line in self.lines:
            item = QListWidgetItem(f"▲ {line.text}" if line.is_urgent else line.text, self._list)
            item.setToolTip(
                format_tooltip(line.tooltip_text or ("Click to select it." if line.marks else ""))
            )
            is_rejected = line.marks and all(mark.verdict == Verdict.REJECTED for mark in line.marks)
            item.setForeground(QColor(get_theme().muted if is_rejected else get_theme().text))
        self._fit_height()
        self._list.verticalScrollBar().setValue(scroll_position)
        self._show_selection()

    def _show_selection(self) -> None:
        selected, colours = self._state.selected, get_theme()
        key = selected.key if selected and selected.finding else None
        for index, line in enumerate(self.lines):
            item = self._list.item(index)
            if key and any(mark.key == key for mark in line.marks):
                self._current_key = key
                item.setBackground(QColor(colours.selection))
                self._list.scrollToItem(item)
            else:
                item.setBackground(QColor(colours.warning_background if line.is_urgent else colours.surface))

    def _open_line(self, line: FindingLine) -> None:
        if line.marks:
            self._select_next_finding(line.marks)
        elif line.measures_st:
            self._measure_st()
        elif line.time_s is not None:
            self._state.select_mark(None)
            self._state.viewport.centre_on(line.time_s)

    def _measure_st(self) -> None:
        state = self._state
        if state.reviewed_analysis is None or not (spans := state.reviewed_analysis.unmeasured_st):
            state.show_status("No rejected finding or relabelled beat keeps ST from being measured.")
        else:
            state.change_settings(add_forced_st_spans(state.settings, spans))

    def _select_next_finding(self, marks: tuple[Mark, ...]) -> None:
        if not marks:
            self._state.show_status("There is no finding with a time to go to.")
            return
        keys = [mark.key for mark in marks]
        index = (keys.index(self._current_key) + 1) % len(keys) if self._current_key in keys else 0
        self._state.select_mark(marks[index])
        self._state.show_status(f"{index + 1} of {len(marks):,}: {get_finding(marks[index]).text}")


def _build_lines(state: RecordingState) -> list[FindingLine]:
    """In the engine's order of severity. Ischemic episodes have one line, at the rank of the worst."""
    analysis, lines = state.reviewed_analysis, []
    if analysis is not None:
        ranked = _build_finding_lines(state)
        episodes = [
            mark
            for mark in state.marks
            if mark.kind == EpisodeKind.ISCHEMIC and mark.verdict != Verdict.REJECTED
        ]
        if episodes and state.visibility.shows_model:
            worst = find_worst_episode(analysis, episodes)
            text = format_count(len(episodes), "ischemic episode")
            text += f"{', the worst' if episodes[1:] else ' of'} {format_microvolts(worst.peak_uv)}"
            is_urgent = classify_ischemia(analysis, worst) == Urgency.URGENT
            ranked.append(
                (rank_ischemia(analysis, worst), FindingLine(text, (), is_urgent, time_s=worst.extremum_s))
            )
        lines = [line for _, line in sorted(ranked, key=itemgetter(0))]
        if spans := analysis.unmeasured_st:
            text = f"{describe_unmeasured_st(spans)} {format_shortcuts('measure_st')} measures it."
            lines.insert(0, FindingLine(text, is_urgent=True, measures_st=True))
        lines += _build_limit_lines(state, analysis)
    if analysis is not None and state.is_analysed:
        lines += [_build_rhythm_line(analysis), _build_readable_line(analysis)]
    else:
        lines.append(FindingLine("Not complete until the analysis has finished."))
    existing_texts = {line.text for line in lines}
    return lines + [FindingLine(note) for note in state.recording.notes if note not in existing_texts]


def _build_finding_lines(state: RecordingState) -> list[tuple[Rank, FindingLine]]:
    groups: dict[tuple[FindingSubtype, Urgency], list[Mark]] = {}
    for mark in state.finding_marks:
        finding = get_finding(mark)
        groups.setdefault((finding.subtype, classify_finding(finding)), []).append(mark)
    ranked = []
    for (_, urgency), marks in groups.items():
        last_index = MAX_LINES_PER_SUBTYPE[urgency] - 1
        for members in filter(None, [*([mark] for mark in marks[:last_index]), marks[last_index:]]):
            ranked.append(
                (rank_finding(get_finding(members[0])), _build_finding_line(state, members, urgency))
            )
    return ranked


def _build_finding_line(state: RecordingState, marks: list[Mark], urgency: Urgency) -> FindingLine:
    finding, verdicts = get_finding(marks[0]), {mark.verdict for mark in marks}
    text = VERDICT_SYMBOLS.get(marks[0].verdict, "") if len(verdicts) == 1 else ""
    if not finding.is_morphology and not is_resting_ecg(state.recording):
        text += f"{format_clock_time(state.recording.clock_start, marks[0].onset_s, seconds=False)}  "
    text += finding.text + (f" And {len(marks) - 1:,} less severe." if marks[1:] else "")
    is_urgent = urgency == Urgency.URGENT and verdicts != {Verdict.REJECTED}
    return FindingLine(text, tuple(marks), is_urgent, "Click to step through them." if marks[1:] else "")


def _build_limit_lines(state: RecordingState, analysis: Analysis) -> list[FindingLine]:
    lines, counts = [], Counter[FindingSubtype]()
    for finding in analysis.findings:
        counts[finding.subtype] += 1
        if finding.subtype not in DECIDABLE_NAMES and (
            finding.onset_s is None or counts[finding.subtype] <= 2
        ):
            lines.append(
                FindingLine(
                    finding.text, (), finding.kind == FindingKind.NOT_ANALYSABLE, time_s=finding.onset_s
                )
            )
    if state.visibility.shows_model and (text := describe_unlikely_pattern(analysis.pattern_probability)):
        lines.append(FindingLine(text, tooltip_text=analysis.model.describe_validation("pattern")))
    return lines


def _build_readable_line(analysis: Analysis) -> FindingLine:
    by_lead = "\n".join(f"{name}: {format_duration(s)}" for name, s in analysis.analysable_s_by_lead.items())
    return FindingLine(
        f"ST readable for {format_readable_time(analysis.analysable_s, analysis.duration_s)}",
        tooltip_text=by_lead,
    )


def _build_rhythm_line(analysis: Analysis) -> FindingLine:
    summary, text = analysis.rhythm, "The rhythm could not be read."
    if summary.rhythm_readable_s:
        counts = {
            "ventricular": summary.ventricular_beats,
            "supraventricular": summary.supraventricular_beats,
        }
        counts |= {"paced": summary.paced_beats} if summary.paced_beats else {}
        text = f"{summary.beats:,} beats: " + ", ".join(
            f"{count:,} {name}" + (f" ({count / summary.beats:.0%})" if 100 * count > summary.beats else "")
            for name, count in counts.items()
        )
    details = [f"{heading}: {value}" for heading, value in format_summary_rows(summary)]
    return FindingLine(
        text, tooltip_text="\n".join([*details, "", get_validation_text(analysis.model.validation)])
    )
