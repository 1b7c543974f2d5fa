"""The page for one recording. It only lays out and connects the panels."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, Qt, QTimer, Signal
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from isoline.recordings.recording import Recording
from isoline_app.rendering.trend_lanes import MAX_ST_LANE_COUNT
from isoline_app.rendering.twelve_leads import is_resting_ecg
from isoline_app.window.actions.measurement_actions import MeasurementActions
from isoline_app.window.actions.navigation_actions import NavigationActions
from isoline_app.window.actions.review_actions import ReviewActions
from isoline_app.window.command_table import ActionRegistry, Requirement
from isoline_app.window.panels.burden import BurdenPanel
from isoline_app.window.panels.detail import DetailPanel, make_scroll_area
from isoline_app.window.panels.episodes import EpisodeList
from isoline_app.window.panels.findings import FindingsPanel
from isoline_app.window.panels.header import HeaderPanel
from isoline_app.window.panels.strip import StripPanel
from isoline_app.window.panels.worklist import Worklist
from isoline_app.window.state.application_state import ApplicationState
from isoline_app.window.state.explanation_loader import ExplanationLoader
from isoline_app.window.state.jobs import run_in_background
from isoline_app.window.state.preferences import Preferences
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.study.beat_level_view import BeatLevelView
from isoline_app.window.views.overview import Overview
from isoline_app.window.views.trend_view import TrendView
from isoline_app.window.widgets import make_card, make_column, make_label

if TYPE_CHECKING:
    from isoline_app.window.panels.risk import RiskPanel

BURDEN_TAB, RISK_TAB = 1, 2
WORKLIST_ROWS = 3
RISK_LOAD_DELAY_MS = 700


class ReviewPage(QWidget):
    requirements_changed = Signal()
    open_requested = Signal(Path)

    def __init__(
        self,
        recording: Recording,
        app_state: ApplicationState,
        actions: ActionRegistry,
        preferences: Preferences,
    ) -> None:
        super().__init__()
        self._preferences = preferences
        self.state = state = RecordingState(recording, app_state, self)
        explanation_loader = ExplanationLoader(state)
        self.header = HeaderPanel(state, actions)
        self.worklist = Worklist(app_state, recording.path)
        self.findings, self.episodes = FindingsPanel(state, actions), EpisodeList(state, actions)
        self.overview, self.trend_view = Overview(state), TrendView(state)
        self.beat_levels = BeatLevelView(state, actions)
        self.strip_panel = StripPanel(state, actions, preferences)
        self.strip = self.strip_panel.strip
        self.detail, self.burden = DetailPanel(state, actions, explanation_loader), BurdenPanel(state)
        self.risk: RiskPanel | None = None
        self._is_risk_requested = False
        self._lay_out_widgets()

        review_actions = ReviewActions(state, actions, self.episodes.get_listed_marks, self)
        NavigationActions(state, actions, self.episodes.get_listed_marks, self)
        MeasurementActions(state, actions, self.detail.beat)
        self.trend_view.ends_dragged.connect(review_actions.move_ends)
        self.trend_view.span_drawn.connect(review_actions.add_episode)
        self.worklist.open_requested.connect(self.open_requested)
        app_state.worklist_changed.connect(self._show_worklist)
        app_state.reviewer_changed.connect(self._clear_calipers)
        for signal in (state.selection_changed, state.review_changed, state.analysis_changed):
            signal.connect(self.requirements_changed)
        state.analysis_changed.connect(self._show_tabs)
        state.analysis_changed.connect(
            lambda: QTimer.singleShot(RISK_LOAD_DELAY_MS, self, self._load_risk_modules)
        )
        actions["tall_strip"].setChecked(is_resting_ecg(recording))
        actions["forecast"].setChecked(False)
        actions.bind_handlers(
            self,
            explain=explanation_loader.explain_cursor,
            escape=lambda: self.strip.set_calipers(None) if self.strip.calipers else state.select_mark(None),
            forecast=lambda: self.trend_view.set_forecast_visible(actions["forecast"].isChecked()),
            tall_strip=lambda: self._trend_card.setHidden(actions["tall_strip"].isChecked()),
            next_tab=lambda: self.tabs.setCurrentIndex(
                (self.tabs.currentIndex() + 1) % (self.tabs.count() if state.visibility.shows_model else 1)
            ),
            reperfusion=self._edit_reperfusion,
            reset_layout=self._reset_layout,
        )
        self._show_tabs()
        self._show_worklist()

    @property
    def satisfied_requirements(self) -> Requirement:
        state, satisfied = self.state, Requirement.RECORDING
        if state.session is not None:
            satisfied |= Requirement.REVIEW | (Requirement.EPISODE if state.selected else Requirement.NONE)
        return satisfied | (Requirement.ANALYSIS if state.is_analysed else Requirement.NONE)

    def _lay_out_widgets(self) -> None:
        self._worklist_card = make_card(
            make_column(make_label("WORKLIST", "heading"), self.worklist, spacing=3, margin=6)
        )
        self._worklist_card.hide()
        self.tabs = QTabWidget()
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.addTab(self.detail, "Episode")
        self.tabs.addTab(make_scroll_area(self.burden), "Burden")
        self._trend_card = make_card(make_column(self.trend_view, self.beat_levels, spacing=0, margin=1))
        list_column = QWidget()
        findings = make_card(make_column(self.findings, margin=6))
        episodes = make_card(make_column(self.episodes, margin=6))
        stack = make_column(self._worklist_card, findings, episodes, spacing=5)
        stack.setStretchFactor(episodes, 1)
        list_column.setLayout(stack)
        charts = _make_splitter(
            Qt.Orientation.Vertical, self._trend_card, make_card(make_column(self.strip_panel, margin=2))
        )
        centre = QWidget()
        overview_card = make_card(make_column(self.overview, margin=1))
        centre.setLayout(make_column(overview_card, charts, spacing=4))
        centre.setMinimumWidth(420)
        tabs_card = make_card(make_column(self.tabs, margin=1))
        columns = _make_splitter(Qt.Orientation.Horizontal, list_column, centre)
        if is_resting := is_resting_ecg(self.state.recording):
            # The ECG needs the width of the right column, and there are neither trends nor episodes.
            stack.addWidget(tabs_card, 1)
            for card in (overview_card, self._trend_card, episodes):
                card.hide()
        else:
            columns.addWidget(tabs_card)
        columns.setStretchFactor(1, 1)
        self._splitters = {
            "charts_many_leads" if self._has_many_leads else "charts": charts,
            "resting_columns" if is_resting else "columns": columns,
        }
        layout = make_column(self.header, columns, spacing=5)
        layout.setContentsMargins(6, 2, 6, 0)
        layout.setStretchFactor(columns, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.strip)
        self._apply_default_sizes()
        self._save_timer = QTimer(self, singleShot=True, interval=300)
        self._save_timer.timeout.connect(self._save_layout)
        for name, splitter in self._splitters.items():
            splitter.restoreState(self._preferences.get_value(f"layout/{name}", QByteArray()))
            splitter.splitterMoved.connect(lambda: self._save_timer.start())

    @property
    def _has_many_leads(self) -> bool:
        return len(self.state.recording.leads) > MAX_ST_LANE_COUNT

    def _apply_default_sizes(self) -> None:
        charts, columns = self._splitters.values()
        charts.setSizes([570, 1430] if len(self.state.recording.leads) <= 3 else [540, 1460])
        right_width = self.fontMetrics().horizontalAdvance("0" * 38)
        left_width = self.episodes.table.compute_preferred_width(" ✕ Conduction ") + 24
        columns.setSizes([right_width, 420] if columns.count() == 2 else [left_width, 420, right_width])

    def _reset_layout(self) -> None:
        self._apply_default_sizes()
        self._save_layout()

    def _save_layout(self) -> None:
        for name, splitter in self._splitters.items():
            self._preferences.set_value(f"layout/{name}", splitter.saveState())

    def _clear_calipers(self) -> None:
        self.strip.set_calipers(None)

    def _show_worklist(self) -> None:
        row_count = min(len(self.state.app_state.worklist), WORKLIST_ROWS)
        self.worklist.setFixedHeight(row_count * self.worklist.verticalHeader().defaultSectionSize())
        self._worklist_card.setVisible(row_count > 1)

    def _load_risk_modules(self) -> None:
        """Imports them in the background, after the episodes and the first explanation are shown."""
        if self.state.is_analysed and self.state.session is not None and not self._is_risk_requested:
            self._is_risk_requested = True
            load = partial(import_module, "isoline.risk.assessment")
            run_in_background(
                self, load, self._add_risk_panel, lambda error: self.state.show_status(str(error))
            )

    def _add_risk_panel(self, _: object) -> None:
        from isoline_app.window.panels.risk import RiskPanel

        self.risk = RiskPanel(self.state)
        self.risk.lanes_changed.connect(self.trend_view.set_extra_lanes)
        self.tabs.addTab(make_scroll_area(self.risk), "Risk")
        self._show_tabs()

    def _show_tabs(self) -> None:
        if not self.state.visibility.shows_model:
            self.tabs.setCurrentIndex(0)
        for index in range(BURDEN_TAB, self.tabs.count()):
            self.tabs.setTabVisible(index, self.state.visibility.shows_model)

    def _edit_reperfusion(self) -> None:
        if self.risk is not None:
            self.tabs.setCurrentIndex(RISK_TAB)
            self.risk.edit_reperfusion()


def _make_splitter(orientation: Qt.Orientation, *parts: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, handleWidth=5, childrenCollapsible=False)
    for part in parts:
        splitter.addWidget(part)
    return splitter
