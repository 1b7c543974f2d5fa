"""Replays one reviewer's history into the current marks and the undo and redo stacks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from isoline.review.marks import Action, Change, Decision, Mark


@dataclass(frozen=True)
class UndoStep:
    action: Action
    changes: list[Change]
    reverse_changes: list[Change]
    made_at: datetime


class UndoHistory:
    def __init__(self) -> None:
        self.marks: dict[str, Mark] = {}
        self.undo_stack: list[UndoStep] = []
        self.redo_stack: list[UndoStep] = []
        self.last_id = 0
        self._blind_by_key: dict[str, bool] = {}

    @classmethod
    def from_decisions(cls, decisions: Iterable[Decision]) -> "UndoHistory":
        history = cls()
        history.replay(decisions)
        return history

    def replay(self, decisions: Iterable[Decision]) -> None:
        for _, group in groupby(decisions, key=lambda decision: decision.step):
            step_decisions = list(group)
            action = step_decisions[0].action
            changes = [Change(decision.mark, decision.removed) for decision in step_decisions]
            reverse_changes = [
                Change(self.marks.get(decision.mark.key, decision.mark), decision.mark.key not in self.marks)
                for decision in step_decisions
            ]
            blind_by_key = {decision.mark.key: decision.blind for decision in step_decisions}
            if action == Action.IMPORT:
                changes = _keep_blind_flags(changes, blind_by_key)
                reverse_changes = _keep_blind_flags(reverse_changes, self._blind_by_key)
            self._blind_by_key |= blind_by_key
            apply_changes(self.marks, changes)
            self.last_id = step_decisions[-1].id
            if action == Action.UNDO and self.undo_stack:
                self.redo_stack.append(self.undo_stack.pop())
            elif action == Action.REDO and self.redo_stack:
                self.undo_stack.append(self.redo_stack.pop())
            else:
                self.undo_stack.append(UndoStep(action, changes, reverse_changes, step_decisions[0].made_at))
                self.redo_stack.clear()


def _keep_blind_flags(changes: Iterable[Change], blind_by_key: dict[str, bool]) -> list[Change]:
    """Undoing or redoing an import is no new reading, so each mark is restored with its own flag."""
    return [replace(change, blind=blind_by_key.get(change.mark.key)) for change in changes]


def apply_changes(marks: dict[str, Mark], changes: Iterable[Change]) -> None:
    for change in changes:
        if change.removed:
            marks.pop(change.mark.key, None)
        else:
            marks[change.mark.key] = change.mark
