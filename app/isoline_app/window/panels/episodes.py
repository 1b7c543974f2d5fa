"""The episode list, with its filter and the sensitivity control."""

import math
from collections.abc import Callable
from operator import attrgetter

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtWidgets import QComboBox, QSlider, QWidget

from isoline.analysis.finding_types import FindingKind
from isoline.analysis.findings.severity import MIN_DURATION_FOR_EPISODES_S
from isoline.analysis.results import EpisodeKind
from isoline.common.formatting import (
    UNKNOWN,
    format_clock_time,
    format_duration,
    format_percent,
    format_signed,
)
from isoline.review.marks import Mark, Verdict
from isoline_app.rendering.mark_styles import KIND_TEXTS, format_verdict, get_mark_style
from isoline_app.window.command_table import ActionRegistry, format_shortcuts
from isoline_app.window.state.recording_state import THRESHOLD_FACTORS, RecordingState
from isoline_app.window.table_view import Column, ObjectTable
from isoline_app.window.widgets import make_column, make_label, make_row

FILTERS: dict[str, Callable[[Mark], bool]] = {
    "All": lambda mark: True,
    "Undecided": lambda mark: mark.verdict == Verdict.UNDECIDED,
    "Ischemic": lambda mark: mark.kind == EpisodeKind.ISCHEMIC and mark.verdict != Verdict.REJECTED,
    "Mimics": lambda mark: mark.kind != EpisodeKind.ISCHEMIC,
    "Meets 1×1×1": attrgetter("meets_1x1x1"),
    "Elevation": lambda mark: mark.peak_uv > 0,
    "Confirmed": lambda mark: mark.verdict == Verdict.CONFIRMED,
    "Rejected": lambda mark: mark.verdict == Verdict.REJECTED,
    "Uncertain": lambda mark: mark.verdict == Verdict.UNCERTAIN,
    "Commented": lambda mark: bool(mark.comment),
}
PROBABILITY_COLUMN = 4
SHORT_KINDS = {
    EpisodeKind.ISCHEMIC: "Ischemic",
    EpisodeKind.RATE_RELATED: "Rate",
    EpisodeKind.AXIS_SHIFT: "Axis",
}


class EpisodeList(QWidget):
    def __init__(self, state: RecordingState, actions: ActionRegistry) -> None:
        super().__init__()
        self._state = state
        self._row_by_key: dict[str, int] = {}
        self._heading, self._empty_label = make_label(role="heading", wrap=False), make_label(role="muted")
        self._empty_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.filter = QComboBox()
        self.filter.setAccessibleName("Filter")
        self.filter.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.filter.addItems(list(FILTERS))
        self.table = ObjectTable(
            "Episodes", _make_columns(state), lambda mark: f"{format_verdict(mark)}\n{mark.comment}".strip()
        )
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setMinimumHeight(110)
        self.sensitivity = QSlider(Qt.Orientation.Horizontal)
        self.sensitivity.setMaximum(len(THRESHOLD_FACTORS) - 1)
        self.sensitivity.setPageStep(1)
        self.sensitivity.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.sensitivity.setAccessibleName("Sensitivity")
        self._sensitivity_row = QWidget()
        self._sensitivity_row.setToolTip(
            f"Brings up weaker candidates without a new analysis ({format_shortcuts('more_candidates')}).\n"
            "The model’s accuracy was measured at the default."
        )
        self._step_label = make_label(role="small", wrap=False)
        self._step_label.setMinimumWidth(self._step_label.fontMetrics().horizontalAdvance("Default "))
        self._sensitivity_row.setLayout(
            make_row(
                make_label("Sensitivity", "small", wrap=False), self.sensitivity, self._step_label, margin=2
            )
        )
        layout = make_column(
            make_row(self._heading, None, self.filter),
            self.table,
            self._empty_label,
            self._sensitivity_row,
            spacing=3,
        )
        layout.setStretchFactor(self.table, 1)
        layout.setStretchFactor(self._empty_label, 1)
        self.setLayout(layout)

        self.filter.currentIndexChanged.connect(self._refresh)
        self.table.pressed.connect(self._select_row)
        self.table.horizontalHeader().sortIndicatorChanged.connect(self._refresh)
        self.sensitivity.valueChanged.connect(state.set_sensitivity)
        state.review_changed.connect(self._refresh)
        state.analysis_changed.connect(self._update_labels)
        state.selection_changed.connect(self._show_selection)
        actions.bind_handlers(
            self,
            more_candidates=lambda: self.sensitivity.setValue(self.sensitivity.value() + 1),
            fewer_candidates=lambda: self.sensitivity.setValue(self.sensitivity.value() - 1),
            next_filter=lambda: self.filter.setCurrentIndex((self.filter.currentIndex() + 1) % len(FILTERS)),
            next_sort=self._cycle_sort_column,
        )
        self._refresh()

    def get_listed_marks(self) -> list[Mark]:
        return self.table.rows

    def _cycle_sort_column(self) -> None:
        header = self.table.horizontalHeader()
        section = (max(header.sortIndicatorSection(), 0) + 1) % header.count()
        is_descending = self.table.row_model.columns[section].is_right_aligned
        header.setSortIndicator(
            section, Qt.SortOrder.DescendingOrder if is_descending else Qt.SortOrder.AscendingOrder
        )

    def _refresh(self) -> None:
        self.table.set_rows(list(filter(FILTERS[self.filter.currentText()], self._state.marks)))
        self._row_by_key = {mark.key: index for index, mark in enumerate(self.table.rows)}
        self._show_selection()
        self._update_labels()

    def _update_labels(self) -> None:
        state = self._state
        decided_count = sum(mark.verdict != Verdict.UNDECIDED for mark in state.marks)
        self._heading.setText(
            f"EPISODES   {decided_count:,} of {len(state.marks):,} reviewed" if state.marks else "EPISODES"
        )
        self._step_label.setText(f"+{state.sensitivity}" if state.sensitivity else "Default")
        self._sensitivity_row.setHidden(not state.visibility.shows_model)
        self._sensitivity_row.setEnabled(state.is_analysed)
        self.table.setColumnHidden(PROBABILITY_COLUMN, not state.visibility.shows_model)
        self.table.setVisible(bool(self.table.rows))
        self._empty_label.setHidden(bool(self.table.rows))
        if not self.table.rows:
            self._empty_label.setText(_describe_empty_list(state))

    def _select_row(self, index: QModelIndex) -> None:
        self._state.select_mark(self.table.rows[index.row()])

    def _show_selection(self) -> None:
        mark = self._state.selected
        self.table.select_row(self._row_by_key.get(mark.key) if mark else None)


def _describe_empty_list(state: RecordingState) -> str:
    if state.marks:
        return "No episode passes this filter."
    if not state.visibility.shows_model:
        onset, end = (format_shortcuts(name, first_only=True) for name in ("set_onset", "set_end"))
        return f"Blind mode. Press {onset} at an onset and {end} at its end."
    if state.analysis is None or not state.is_analysed:
        return "Episodes appear here as the analysis finds them." if state.job else "Not analysed."
    if not state.analysis.analysable_s:
        return "Not analysable: ST could not be read, so ischemia is neither shown nor ruled out."
    readable = format_duration(state.analysis.analysable_s)
    if state.analysis.analysable_s < MIN_DURATION_FOR_EPISODES_S:
        return f"Too short to judge episodes: ST could be read for {readable}."
    leads = ", ".join(name for name, seconds in state.analysis.analysable_s_by_lead.items() if seconds)
    if any(finding.kind == FindingKind.SUSTAINED_ST_SHIFT for finding in state.safety_findings):
        caution = "But there is a sustained ST shift: see the findings above."
    else:
        caution = "Ischemia that these leads do not face would be missed."
    return f"No transient episodes found in {readable} of readable ECG ({leads}). {caution}"


def _format_status(mark: Mark) -> str:
    if mark.verdict == Verdict.REJECTED:
        status = (mark.reason or mark.verdict).capitalize()
    elif mark.verdict == Verdict.UNCERTAIN:
        status = "Uncertain"
    else:
        status = SHORT_KINDS[mark.kind] + ("?" if mark.verdict == Verdict.UNDECIDED else "")
    return f" {get_mark_style(mark).symbol} {status}"


def _get_magnitude(value: float) -> float:
    return abs(value) if math.isfinite(value) else -1.0


def _make_columns(state: RecordingState) -> list[Column]:
    start = state.recording.clock_start
    return [
        Column(
            "Onset",
            "Wed 28 00:00" if start else "+000:00",
            lambda mark: format_clock_time(start, mark.onset_s, seconds=False),
            attrgetter("onset_s"),
        ),
        Column(
            "Min",
            "000 ",
            lambda mark: f"{(minutes := (mark.offset_s - mark.onset_s) / 60):.{int(minutes < 9.95)}f}",
            lambda mark: mark.offset_s - mark.onset_s,
            is_right_aligned=True,
        ),
        Column(
            " Lead",
            " " + max(("Lead", *state.recording.lead_names), key=len)[:12] + " ",
            lambda mark: f" {mark.leads[0] if mark.leads else UNKNOWN}",
            attrgetter("leads"),
        ),
        Column(
            "µV",
            "+0000",
            lambda mark: format_signed(mark.peak_uv),
            lambda mark: _get_magnitude(mark.peak_uv),
            is_right_aligned=True,
        ),
        Column(
            "Prob.",
            ">99%",
            lambda mark: format_percent(mark.probability),
            lambda mark: _get_magnitude(mark.probability),
            is_right_aligned=True,
        ),
        Column(
            " Status",
            "",
            _format_status,
            lambda mark: (mark.verdict, KIND_TEXTS[mark.kind]),
            get_colour=lambda mark: get_mark_style(mark).text_colour,
        ),
    ]
