"""The selected episode: its measurements, its beat, why it was flagged, and the decision."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QScrollArea, QToolButton, QWidget

from isoline.analysis.findings.ischemia_statement import list_episode_symptoms
from isoline.analysis.findings.severity import classify_finding
from isoline.analysis.territory import find_episode_territory
from isoline.common.formatting import (
    format_clock_time,
    format_duration,
    format_heart_rate,
    format_microvolts,
    format_percent,
)
from isoline.review.marks import Mark, Reason
from isoline_app.rendering.mark_styles import format_verdict, get_mark_style
from isoline_app.rendering.twelve_leads import is_resting_ecg
from isoline_app.window.command_table import ActionRegistry, format_shortcuts
from isoline_app.window.panels.beat import BeatView
from isoline_app.window.panels.explanation import ExplanationPanel
from isoline_app.window.state.explanation_loader import ExplanationLoader
from isoline_app.window.state.recording_state import RecordingState
from isoline_app.window.widgets import make_column, make_label, make_row

REJECTIONS = {"rate": "Rate", "posture": "Posture", "artifact": "Artifact", "conduction": "Conduction"}


def make_scroll_area(content: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    return area


class DetailPanel(QWidget):
    def __init__(
        self, state: RecordingState, actions: ActionRegistry, explanation_loader: ExplanationLoader
    ) -> None:
        super().__init__()
        self._state = state
        self._position_label = make_label(role="heading")
        self._peak_label = make_label(role="figure", wrap=False)
        self._probability = make_label(role="muted", wrap=False)
        self._summary_label, self._comment = make_label(), make_label(role="warning")
        self.beat, self.explanation_panel = BeatView(state), ExplanationPanel(state, explanation_loader)
        content = QWidget()
        summary = make_column(
            self._position_label,
            make_row(self._peak_label, None, self._probability),
            self._summary_label,
            spacing=1,
        )
        content.setLayout(
            make_column(summary, self._comment, self.beat, self.explanation_panel, None, spacing=7, margin=8)
        )

        def make_action_button(name: str, text: str) -> QToolButton:
            return actions.create_button(
                name, f"{text}  {format_shortcuts(name)}", wide=True, primary=name == "confirm"
            )

        self.rejection_buttons = {
            name: make_action_button(f"reject_{name}", f"✕ {text}") for name, text in REJECTIONS.items()
        }
        rejections = list(self.rejection_buttons.values())
        self.confirm_button = make_action_button("confirm", "✓ Confirm")
        self._ischemic_button = make_action_button("confirm_ischemic", "✓ Ischemic")
        self._group_button = make_action_button("decide_group", "")
        uncertain_button = make_action_button("uncertain", "? Uncertain")
        self._change_button = make_action_button("confirm_ischemic", "It is another finding…")
        decisions = make_column(
            self._group_button,
            self._change_button,
            make_row(self.confirm_button, self._ischemic_button, uncertain_button, spacing=4),
            make_row(*rejections[:2], spacing=4),
            make_row(*rejections[2:], spacing=4),
            spacing=4,
            margin=7,
        )
        self.setLayout(make_column(make_scroll_area(content), decisions, spacing=0))
        for signal in (state.selection_changed, state.review_changed, state.analysis_changed):
            signal.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The beat view takes the height that the text does not need."""
        line_height = self.fontMetrics().height()
        self.beat.setFixedHeight(
            min(max(self.height() - 33 * line_height, 11 * line_height), 20 * line_height)
        )

    def _refresh(self) -> None:
        state, mark = self._state, self._state.selected
        self.explanation_panel.setHidden(not state.visibility.shows_model or bool(mark and mark.finding))
        self._comment.setVisible(bool(mark and mark.comment))
        for label in (self._peak_label, self._probability):
            label.setVisible(mark is not None and mark.is_episode)
        self._update_buttons(mark)
        self._probability.setText(
            f"model {format_percent(mark.probability)}"
            if mark and mark.is_episode and state.visibility.shows_model
            else ""
        )
        if mark is None:
            self._position_label.setText("NO EPISODE SELECTED")
            select, begin = format_shortcuts("next_episode"), format_shortcuts("new_episode")
            self._summary_label.setText(f"{select} selects the next episode; {begin} begins a new one.")
            return
        self._comment.setText(mark.comment)
        if mark.finding:
            self._position_label.setText(f"{classify_finding(mark.finding).upper()} FINDING")
            onset_text = format_clock_time(state.recording.clock_start, mark.onset_s)
            verdict_text = f"{get_mark_style(mark).symbol} {format_verdict(mark)}"
            has_onset = not mark.finding.is_morphology and not is_resting_ecg(state.recording)
            lines = [mark.finding.text, *([f"From {onset_text}"] if has_onset else []), verdict_text]
            self._summary_label.setText("\n".join(lines))
            return
        self._position_label.setText(f"EPISODE {state.bars.get_ordinal(mark):,} OF {len(state.marks):,}")
        self._peak_label.setText(
            f"{mark.leads[0]}  {format_microvolts(mark.peak_uv)}" if mark.leads else "Not measured"
        )
        self._summary_label.setText("\n".join(self._format_summary_lines(mark)))

    def _update_buttons(self, mark: Mark | None) -> None:
        """Confirming a mimic is the same decision as rejecting it for that reason, so they share a button."""
        mimic_reason = mark and mark.mimic_reason
        self.confirm_button.setHidden(bool(mimic_reason))
        is_finding = bool(mark and mark.finding)
        self._ischemic_button.setVisible(bool(mimic_reason))
        has_no_st = bool(mark and mark.finding and not mark.leads)
        self._change_button.setVisible(is_finding)
        for name, button in self.rejection_buttons.items():
            alternative = f" or {format_shortcuts('confirm')}" if name == mimic_reason else ""
            button.setHidden(has_no_st and name in (Reason.RATE, Reason.POSTURE))
            button.setText(f"✕ {REJECTIONS[name]}  {format_shortcuts(f'reject_{name}')}{alternative}")
        member_count = len(self._state.list_similar_marks(mark)) if mark else 0
        self._group_button.setVisible(member_count > 1)
        self._group_button.setText(
            f"Decide {member_count:,} that look alike  {format_shortcuts('decide_group')}"
        )

    def _format_summary_lines(self, mark: Mark) -> list[str]:
        onset_text = format_clock_time(self._state.recording.clock_start, mark.onset_s)
        lines = [f"{onset_text} for {format_duration(mark.offset_s - mark.onset_s)}"]
        if mark.leads:
            rule = "meets 1×1×1" if mark.meets_1x1x1 else "short of 1×1×1"
            other_leads_text = f", also in {', '.join(mark.leads[1:])}" if mark.leads[1:] else ""
            lines.append(f"{format_heart_rate(mark.heart_rate_bpm)}, {rule}{other_leads_text}")
        if self._state.analysis and (territory := find_episode_territory(self._state.analysis, mark)):
            lines.append(f"Likely territory: {territory}")
        presses = [event for event in self._state.events if event.is_button_press]
        if symptoms := list_episode_symptoms(mark, presses):
            lines.append(f"Symptomatic: {'; '.join(dict.fromkeys(event.text for event in symptoms))}")
        return [*lines, f"{get_mark_style(mark).symbol} {format_verdict(mark)}"]
