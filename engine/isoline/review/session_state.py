"""What one reviewer sees of a recording, and how their changes are saved and undone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from isoline.analysis.results import Analysis, Episode, Settings
from isoline.argument_types import check_argument_types
from isoline.common.intervals import Span, TimeSet
from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name
from isoline.review.episode_list import build_episode_list, create_candidates
from isoline.review.holter import finding_marks
from isoline.review.holter.finding_marks import ReviewedAnalysis, apply_marks
from isoline.review.mark_measurement import complete_measurements
from isoline.review.marks import (
    Action,
    Change,
    Decision,
    Mark,
    Verdict,
    format_model_label,
)
from isoline.review.store.decisions import ReviewProgress
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.store.studies.exposures import Subject
from isoline.review.undo_history import UndoHistory, apply_changes
from isoline.review.visibility import Visibility


class SessionState:
    """The base of `ReviewSession`, which adds the edits."""

    @check_argument_types
    def __init__(self, store: Store, recording: StoredRecording, reviewer: str) -> None:
        self.store = store
        self.recording = recording
        self.reviewer = reviewer
        self.visibility = Visibility(has_blind_mode=True)
        self.episodes: tuple[Mark, ...] = ()
        """The reviewer's marks and the candidates still open, by onset."""
        self.check_absorption: Callable[[Sequence[Mark]], None] = lambda marks: None
        """Called with the marks that an edit is about to remove. It may raise to prevent that."""
        self.analysis: Analysis | None = None
        """In blind mode it has none of the model's output."""
        self._full_analysis: Analysis | None = None
        self._analysis_finished = False
        self._reviewed: tuple[Analysis, tuple[list[Mark], Visibility], ReviewedAnalysis] | None = None
        self._candidates: list[Mark] = []
        self._completed_marks: dict[Mark, Mark] = {}
        self._undo_history = UndoHistory()
        self._deferred_changes: dict[str, Change] | None = None
        self._has_recorded_exposure = False
        self.refresh()

    @check_argument_types
    def set_analysis(self, analysis: Analysis, *, finished: bool = True) -> None:
        """Its episodes become the candidates, and unmeasured marks are measured. No decision changes."""
        self._full_analysis, self._analysis_finished = analysis, finished
        self._redact_analysis()
        self.set_candidates(analysis.episodes)
        self._record_model_exposure()
        if finished:
            if not self.has_private_settings:
                self.store.analyses.record(self.recording.id, analysis)
            if self._undo_history.last_id and (
                progress := self._count_progress(self.episodes, self.findings)
            ):
                self.store.decisions.save_progress(self.recording.id, self.reviewer, progress)

    def set_candidates(self, episodes: Iterable[Episode]) -> None:
        """Replaces the candidates, as after a change of sensitivity."""
        self._candidates = create_candidates(episodes)
        self.episodes = self._build_episode_list(self._undo_history.marks)

    def set_blind(self, blind: bool) -> None:
        """Leaving blind mode shows the model, so this reviewer's later marks here are never blind."""
        self._record_model_exposure()
        if not blind and (visibility := self._load_visibility()).is_locked:
            raise IsolineError(f"{self.reviewer} cannot leave blind mode. {visibility.describe()}")
        self.store.reviewers.set_blind(self.reviewer, blind)
        self.refresh()

    def refresh(self) -> None:
        """Loads what this reviewer has saved elsewhere: in an import, or in another instance."""
        if (visibility := self._load_visibility()) != self.visibility:
            self.visibility = visibility
            self._redact_analysis()
        self._record_model_exposure()
        self._undo_history.replay(self._load_new_decisions())
        self.episodes = self._build_episode_list(self._undo_history.marks)

    @property
    def settings(self) -> Settings:
        """The measurement points and the reference beat with which to analyse for this reviewer."""
        if not self.visibility.has_own_settings:
            return self.recording.settings
        changes = (mark.settings_change for mark in reversed(self._undo_history.marks.values()))
        return next((change.settings for change in changes if change), Settings())

    @property
    def has_private_settings(self) -> bool:
        """If True, this reviewer's analysis must not be stored as the recording's."""
        return self.settings != self.recording.settings

    @property
    def saved_marks(self) -> list[Mark]:
        """In the order in which they were first made."""
        return list(self._undo_history.marks.values())

    @property
    def reviewed_analysis(self) -> ReviewedAnalysis | None:
        """The analysis with this reviewer's beat labels and decisions on findings."""
        return self._apply_marks(self._undo_history.marks)

    @property
    def findings(self) -> tuple[Mark, ...]:
        """The sustained shifts and rhythm events, the most severe first. They are decided like episodes."""
        return self._list_findings(self._undo_history.marks)

    def get(self, key: str) -> Mark:
        for mark in chain(self.episodes, self.findings):
            if mark.key == key:
                return mark
        raise IsolineError("That episode is no longer in the list.")

    @property
    def clear_spans(self) -> tuple[Span, ...]:
        return tuple(TimeSet.from_episodes(self._list_clear_marks()))

    def list_history(self, key: str) -> list[Decision]:
        """Returns every decision on marks at this episode's time; in blind mode, only the reviewer's own."""
        reviewer_filter = None if self.visibility.shows_other_reviewers else self.reviewer
        mark = self.get(key)
        history = self.store.decisions.list_history_at(self.recording.id, mark.span, reviewer_filter)
        history = [
            decision
            for decision in history
            if (decision.mark.is_episode if mark.is_episode else decision.mark.finding)
        ]
        if any(normalize_name(decision.reviewer) != normalize_name(self.reviewer) for decision in history):
            self.store.exposures.record(self.reviewer, Subject.REVIEWERS, [self.recording.id])
        aliases = self.store.studies.get_aliases(self.reviewer, self.recording.id)
        return [
            replace(
                decision,
                reviewer=aliases.get(decision.reviewer, decision.reviewer),
                mark=self.visibility.redact_mark(decision.mark),
            )
            for decision in history
        ]

    @property
    def undo_action(self) -> Action | None:
        """The action that `undo` would revert. The history persists across restarts."""
        return self._undo_history.undo_stack[-1].action if self._undo_history.undo_stack else None

    @property
    def redo_action(self) -> Action | None:
        return self._undo_history.redo_stack[-1].action if self._undo_history.redo_stack else None

    def undo(self) -> Mark | None:
        """Returns the affected mark."""
        self._undo_history.replay(self._load_new_decisions())
        stack = self._undo_history.undo_stack
        return self._save_reversal(Action.UNDO, stack[-1].reverse_changes if stack else [])

    def redo(self) -> Mark | None:
        self._undo_history.replay(self._load_new_decisions())
        stack = self._undo_history.redo_stack
        return self._save_reversal(Action.REDO, stack[-1].changes if stack else [])

    def save(self, action: Action, changes: Sequence[Change]) -> None:
        """Saves `changes` as one step of the history."""
        if self._deferred_changes is not None:
            self._deferred_changes |= {change.mark.key: change for change in changes}
            return
        if not changes:
            return
        marks = dict(self._undo_history.marks)
        apply_changes(marks, changes)
        episodes = self._build_episode_list(marks)
        findings = self._list_findings(marks)
        if absorbed := self._list_absorbed_marks(action, changes, (*episodes, *findings)):
            self.check_absorption(absorbed)
        self._record_model_exposure()
        self.store.decisions.append(
            self.recording.id,
            self.reviewer,
            action,
            changes,
            blind=self.visibility.is_blind,
            model=format_model_label(self.analysis.model) if self.analysis else "",
            review_progress=self._count_progress(episodes, findings),
        )
        if any(change.mark.settings_change for change in changes):
            self.recording = self.store.recordings.get(self.recording.id)
        new_decisions = self._load_new_decisions()
        self._undo_history.replay(new_decisions)
        self.episodes = (
            episodes
            if len(new_decisions) == len(changes)
            else self._build_episode_list(self._undo_history.marks)
        )

    def _load_visibility(self) -> Visibility:
        return self.store.studies.get_visibility(self.reviewer, self.recording.id)

    def _redact_analysis(self) -> None:
        self._completed_marks.clear()
        self.analysis = self._full_analysis and self.visibility.redact_analysis(self._full_analysis)

    def _record_model_exposure(self) -> None:
        if (
            self.visibility.shows_model
            and (self.analysis or self._candidates)
            and not self._has_recorded_exposure
        ):
            self.store.exposures.record(self.reviewer, Subject.MODEL, [self.recording.id])
            self._has_recorded_exposure = True

    def _list_absorbed_marks(
        self, action: Action, changes: Sequence[Change], episodes: Sequence[Mark]
    ) -> list[Mark]:
        """A new episode replaces the candidates that it covers, so those count only for a move."""
        if action == Action.WITHDRAW:
            remaining = {(mark.span, mark.comment) for mark in episodes}
            return [
                change.mark for change in changes if (change.mark.span, change.mark.comment) not in remaining
            ]
        if action not in (Action.ADD, Action.CONFIRM, Action.DECIDE_MANY, Action.MOVE, Action.MERGE):
            return []
        kept_keys = {mark.key for mark in episodes}
        if action == Action.MERGE:
            kept_keys |= {change.mark.key for change in changes[:2]}
        return [
            mark
            for mark in self.episodes
            if mark.key not in kept_keys and (action == Action.MOVE or mark.key in self._undo_history.marks)
        ]

    def _save_reversal(self, action: Action, changes: Sequence[Change]) -> Mark | None:
        self.save(action, changes)
        return changes[0].mark if changes else None

    def _get_unredacted(self, key: str) -> Mark:
        """Includes the probability that blind mode redacts, so that an edit does not lose it."""
        saved = self._undo_history.marks.get(key)
        return self._complete_measurements(saved) if saved and saved.is_episode else self.get(key)

    def _complete_measurements(self, mark: Mark) -> Mark:
        if mark.is_measured or self.analysis is None or not self._analysis_finished:
            return mark
        if mark not in self._completed_marks:
            self._completed_marks[mark] = complete_measurements(mark, self.analysis)
        return self._completed_marks[mark]

    def _load_new_decisions(self) -> list[Decision]:
        return self.store.decisions.list_history(self.recording.id, self.reviewer, self._undo_history.last_id)

    def _build_episode_list(self, marks: dict[str, Mark]) -> tuple[Mark, ...]:
        # Measuring may move an extremum, which must not change which candidates count as covered.
        episodes = (mark for mark in marks.values() if mark.is_episode)
        listed = build_episode_list(episodes, self.visibility.filter_candidates(self._candidates))
        return tuple(self.visibility.redact_mark(self._complete_measurements(mark)) for mark in listed)

    def _apply_marks(self, marks: dict[str, Mark]) -> ReviewedAnalysis | None:
        """The last result is cached, since a decision on an episode does not change it."""
        if (analysis := self.analysis) is None:
            return None
        relevant = [mark for mark in marks.values() if mark.finding or mark.beat_label]
        cached = self._reviewed
        if cached is None or cached[0] is not analysis or cached[1] != (relevant, self.visibility):
            reviewed = apply_marks(analysis, relevant, self.visibility)
            self._reviewed = cached = analysis, (relevant, self.visibility), reviewed
        return cached[2]

    def _list_findings(self, marks: dict[str, Mark]) -> tuple[Mark, ...]:
        return reviewed.finding_marks if (reviewed := self._apply_marks(marks)) else ()

    def _require_analysis(self) -> Analysis:
        if self.analysis is None or not self._analysis_finished:
            raise IsolineError("Findings and beats can be changed once the analysis has finished.")
        return self.analysis

    def _count_progress(self, episodes: Sequence[Mark], findings: Sequence[Mark]) -> ReviewProgress | None:
        if not self.visibility.shows_model or not self._analysis_finished:
            return None
        required = [*episodes, *takewhile(finding_marks.is_urgent_finding, findings)]
        return ReviewProgress(sum(mark.verdict != Verdict.UNDECIDED for mark in required), len(required))

    def _list_clear_marks(self) -> list[Mark]:
        return [mark for mark in self._undo_history.marks.values() if mark.verdict == Verdict.CLEAR]
