"""The commands that change the review. Each shows its result only once it is on disk."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from isoline.analysis.findings.severity import SUBTYPE_NAMES
from isoline.common.arrays import Array
from isoline.common.formatting import format_clock_time, format_count, format_duration
from isoline.review.marks import Mark, Verdict
from isoline_app.rendering.mark_styles import format_verdict
from isoline_app.window.actions.base import RecordingActions
from isoline_app.window.actions.decisions import DECISIONS, Decide
from isoline_app.window.command_table import format_shortcuts
from isoline_app.window.dialogs.choice import BEAT_LABEL_NAMES, prompt_for_choice
from isoline_app.window.dialogs.comment import CommentDialog
from isoline_app.window.state.display_state import DraftSpan
from isoline_app.window.widgets import run_dialog

if TYPE_CHECKING:
    from isoline.review.session import ReviewSession


MAX_EDIT_DISTANCE_S = 300.0
"""Further than this before the selected episode, setting the onset begins a new one."""


class _UnconfirmedError(Exception):
    """Cancels an edit that the reviewer must request a second time."""


class ReviewActions(RecordingActions):
    _announced_keys: list[str] | None = None
    """The episodes that the last edit would have absorbed, had it been made."""

    def get_handlers(self) -> dict[str, Callable[[], object]]:
        state = self._state
        state.selection_changed.connect(self._forget_announced_edit)
        return {
            **{name: partial(self._decide_selected, decide) for name, decide in DECISIONS.items()},
            "confirm_ischemic": self._confirm_as_other_kind,
            "add_finding": self._add_finding,
            "relabel_beat": self._relabel_beat,
            "holter": self._show_holter_views,
            "decide_group": self._decide_group,
            "decide_visible": self._decide_visible,
            "comment": self._edit_comment,
            "withdraw": lambda: self._edit_selected(
                lambda session, key: session.withdraw(key), "Decision withdrawn"
            ),
            "undo": partial(self._undo_or_redo, is_undo=True),
            "redo": partial(self._undo_or_redo, is_undo=False),
            "new_episode": self._begin_episode,
            "set_onset": self._set_onset,
            "set_extremum": self._set_extremum,
            "set_end": self._set_end,
            "split": lambda: self._edit_selected(
                lambda session, key: session.split(key, self._snap_to_beat_s())[0], "Split"
            ),
            "merge": self._merge_with_next,
            "mark_clear": self._toggle_clear_draft,
            "clear_visible": lambda: self._mark_clear(
                state.viewport.span_start_s, state.viewport.span_stop_s
            ),
            "unmark_clear": self._unmark_clear,
        }

    def move_ends(self, onset_s: float, offset_s: float) -> None:
        mark = self._state.selected
        if mark is not None:
            onset_s, offset_s = (
                end if end in mark.span else self._snap_to_beat_s(end) for end in (onset_s, offset_s)
            )
            self._edit_selected(
                lambda session, key: session.move(key, onset_s=onset_s, offset_s=offset_s), "Moved"
            )

    def add_episode(self, onset_s: float, offset_s: float, extremum_s: float | None = None) -> None:
        def add_mark(session: "ReviewSession") -> Mark:
            mark = session.add(self._snap_to_beat_s(onset_s), self._snap_to_beat_s(offset_s))
            if extremum_s is not None and mark.onset_s <= extremum_s <= mark.offset_s:
                return session.move(mark.key, extremum_s=extremum_s)
            return mark

        self._save_change(add_mark, f"Episode of {format_duration(offset_s - onset_s)} added")

    def _save_change(self, change: Callable[["ReviewSession"], Mark | None], description: str) -> bool:
        state = self._state
        if state.session is None:
            return False
        session, results = state.session, []
        session.check_absorption = self._check_absorption
        try:
            is_saved = state.app_state.try_write(lambda: results.append(change(session)))
        except _UnconfirmedError:
            return False
        finally:
            session.check_absorption = lambda marks: None
        self._forget_announced_edit()
        state.refresh_marks()
        if is_saved:
            if results[0] is not None:
                state.select_mark(
                    next(
                        (mark for mark in (*state.marks, *state.finding_marks) if mark.key == results[0].key),
                        None,
                    ),
                    scroll_into_view=False,
                )
            state.set_error("backup", session.store.backup_error_message or "")
            state.update_worklist()
            self._state.show_status(f"{description}. Saved.")
        return is_saved

    def _forget_announced_edit(self) -> None:
        self._announced_keys = None

    def _check_absorption(self, marks: Sequence[Mark]) -> None:
        """The first request only announces what would be absorbed."""
        consequence = f"absorb {format_count(len(marks), 'other episode')}"
        if (selected := self._state.selected) and marks[0].key == selected.key:
            consequence = f"remove this mark{' and its comment' if selected.comment else ''}"
        self._require_repetition([mark.key for mark in marks], consequence, marks[0].onset_s)

    def _require_repetition(self, keys: list[str], consequence: str, onset_s: float) -> None:
        """Raises _UnconfirmedError, unless the previous edit announced the same `keys`."""
        if (keys := [*keys, consequence]) == self._announced_keys:
            return
        self._announced_keys = keys
        onset_text = format_clock_time(self._state.recording.clock_start, onset_s)
        self._state.show_status(
            f"Nothing was changed: this would {consequence}, from {onset_text}. Repeat it to go ahead."
        )
        raise _UnconfirmedError

    def _require_visible_selection(self, *, keep_cursor: bool = False) -> Mark | None:
        """The selected episode, if it is on screen. Otherwise it is brought into view, and None returned."""
        state, view = self._state, self._state.viewport
        if (mark := state.selected) is None:
            state.show_status(
                f"Select an episode first, or begin one with {format_shortcuts('new_episode')}."
            )
            return None
        # Without the lanes, an edit at the cursor cannot have both the cursor and the episode in the strip.
        if self._actions["tall_strip"].isChecked() and not keep_cursor:
            is_visible = mark.overlaps(view.page_start_s, view.page_start_s + view.page_s)
        else:
            is_visible = mark.overlaps(view.span_start_s, view.span_stop_s)
        if is_visible:
            return mark
        if keep_cursor:
            view.show_span(min(mark.onset_s, view.cursor_s), max(mark.offset_s, view.cursor_s), view.cursor_s)
        else:
            state.select_mark(mark)
        state.show_status("The selected episode was out of sight. Press the key again to change it.")
        return None

    def _edit_selected(
        self,
        change: Callable[["ReviewSession", str], Mark | None],
        description: str,
        *,
        at_cursor: bool = False,
    ) -> bool:
        mark = self._require_visible_selection(keep_cursor=at_cursor)
        return mark is not None and self._save_change(lambda session: change(session, mark.key), description)

    def _decide_selected(self, decide: Decide) -> None:
        """Saves the decision, and selects the next undecided urgent finding or episode."""
        state, keys = self._state, [mark.key for mark in self._list_marks_after_selection()]
        if not self._edit_selected(decide, "Decided") or (mark := state.selected) is None:
            return
        message = (
            f"{format_clock_time(state.recording.clock_start, mark.onset_s)}  {format_verdict(mark)}. Saved."
        )
        if (similar_count := len(state.list_similar_marks(mark)) - 1) > 1:
            message += (
                f" {similar_count:,} more look alike: {format_shortcuts('decide_group')} shows a group."
            )
        self._select_next_undecided(keys, message)

    def _select_next_undecided(self, keys: Sequence[str], message: str) -> None:
        state = self._state
        undecided = {other.key: other for other in state.marks if other.verdict == Verdict.UNDECIDED}
        next_mark = state.find_undecided_urgent_finding() or next(
            (undecided[key] for key in keys if key in undecided), None
        )
        if next_mark is not None:
            state.select_mark(next_mark)
        elif not undecided and state.is_analysed and state.visibility.shows_model:
            message += f" Every episode is reviewed: {format_shortcuts('report')} writes the report."
        state.show_status(message)

    def _confirm_as_other_kind(self) -> None:
        if (mark := self._state.selected) is None or mark.is_episode:
            self._decide_selected(DECISIONS["confirm_ischemic"])
        elif subtype := prompt_for_choice(self._widget, "Confirm this finding as", SUBTYPE_NAMES):
            self._decide_selected(lambda session, key: session.change_finding(key, subtype))

    def _add_finding(self) -> None:
        if (draft := self._state.draft) is None or draft.is_clear:
            self._state.show_status(f"Press {format_shortcuts('new_episode')} at the finding’s onset first.")
        elif subtype := prompt_for_choice(self._widget, "Add a finding", SUBTYPE_NAMES):
            span = sorted((draft.start_s, self._state.cursor_s))
            self._save_change(lambda session: session.add_finding(subtype, *span), "Finding added")

    def _relabel_beat(self) -> None:
        if (analysis := self._state.analysis) is None:
            return
        is_selected = analysis.beats.time_s == self._snap_to_beat_s()
        if not is_selected.any():
            self._state.show_status("There is no beat at the cursor.")
        elif label := prompt_for_choice(self._widget, "Label of the beat at the cursor", BEAT_LABEL_NAMES):
            self._state.viewport.move_cursor(self._snap_to_beat_s())
            self._relabel_beats(is_selected, label)

    def _relabel_beats(self, is_selected: Array, label: str) -> bool:
        description = f"{format_count(int(is_selected.sum()), 'beat')} labelled {label}"
        return self._save_change(lambda session: session.relabel_beats(is_selected, label), description)

    def _show_holter_views(self) -> None:
        from isoline_app.window.holter.dialog import HolterDialog

        run_dialog(HolterDialog(self._state, self._relabel_beats, self._widget))

    def _decide_group(self) -> None:
        if (mark := self._state.selected) is not None:
            self._decide_many(
                self._state.list_similar_marks(mark), "of one kind" if mark.finding else "that look alike"
            )

    def _decide_visible(self) -> None:
        view = self._state.viewport
        marks = [
            mark
            for mark in self._get_listed_marks()
            if mark.verdict == Verdict.UNDECIDED and mark.overlaps(view.span_start_s, view.span_stop_s)
        ]
        self._decide_many(marks, "in the range of the lanes")

    def _decide_many(self, marks: Sequence[Mark], scope_text: str) -> None:
        from isoline_app.window.dialogs.group import GroupDialog

        state, next_keys = self._state, [mark.key for mark in self._list_marks_after_selection()]
        if not marks or state.analysis is None:
            state.show_status(f"There is no undecided episode {scope_text}.")
            return
        dialog = GroupDialog(state.recording, state.analysis, marks, scope_text, self._widget)
        if run_dialog(dialog):
            keys, decide = dialog.list_included_keys(), DECISIONS[dialog.command_name]
            description = f"{format_count(len(keys), 'finding' if marks[0].finding else 'episode')} decided"
            if self._save_change(lambda session: session.decide_all(keys, decide), description):
                self._select_next_undecided(next_keys, f"{description}. Saved.")

    def _edit_comment(self) -> None:
        if (mark := self._require_visible_selection()) is not None:
            onset_text = format_clock_time(self._state.recording.clock_start, mark.onset_s)
            dialog = CommentDialog(mark.comment, f"Comment on the episode from {onset_text}", self._widget)
            # If saving fails, the dialog reopens with the typed text.
            while dialog.exec() and not self._edit_selected(
                lambda session, key: session.comment(key, dialog.text), "Comment"
            ):
                pass
            dialog.deleteLater()

    def _undo_or_redo(self, *, is_undo: bool) -> None:
        session = self._state.session
        action = session and (session.undo_action if is_undo else session.redo_action)
        if not action:
            self._state.show_status(f"There is nothing to {'undo' if is_undo else 'redo'}.")
            return
        affected_marks: list[Mark | None] = []
        description = f"{'Undone' if is_undo else 'Redone'}: {action}"
        is_saved = self._save_change(
            lambda session: affected_marks.append(session.undo() if is_undo else session.redo()), description
        )
        self._state.apply_session_settings()
        if not is_saved or (mark := affected_marks[0]) is None or mark.beat_label or mark.settings_change:
            return
        if mark.finding:
            self._state.select_mark(
                next((other for other in self._state.finding_marks if other.key == mark.key), None)
            )
        else:
            overlapping = (
                [] if mark.verdict == Verdict.CLEAR else self._state.bars.find_overlapping(*mark.span)
            )
            self._state.select_mark(min(overlapping, key=lambda other: other.key != mark.key, default=None))
            if not overlapping:
                self._state.go_to(mark.onset_s)

    def _snap_to_beat_s(self, time_s: float | None = None) -> float:
        """The time of the beat nearest to `time_s`, by default the cursor."""
        time_s = self._state.cursor_s if time_s is None else time_s
        return self._state.find_beat_time_s(time_s)

    def _begin_episode(self) -> None:
        self._state.begin_draft(DraftSpan(self._snap_to_beat_s()))
        extremum, end = format_shortcuts("set_extremum"), format_shortcuts("set_end", first_only=True)
        self._state.show_status(
            f"Onset set. Move on, then press {extremum} at the extremum and {end} at the end."
        )

    def _set_onset(self) -> None:
        mark, cursor_s = self._state.selected, self._state.cursor_s
        if (
            mark is None
            or not mark.onset_s - MAX_EDIT_DISTANCE_S <= cursor_s < mark.offset_s
            or any(cursor_s < other.onset_s < mark.onset_s for other in self._state.marks)
        ):
            self._begin_episode()
        else:
            self._edit_selected(
                lambda session, key: session.move(key, onset_s=self._snap_to_beat_s()),
                "Onset moved",
                at_cursor=True,
            )

    def _set_extremum(self) -> None:
        if (draft := self._state.draft) is not None and not draft.is_clear:
            self._state.begin_draft(replace(draft, extremum_s=self._snap_to_beat_s()))
        else:
            self._edit_selected(
                lambda session, key: session.move(key, extremum_s=self._snap_to_beat_s()),
                "Extremum moved",
                at_cursor=True,
            )

    def _set_end(self) -> None:
        draft = self._state.draft
        if draft is None:
            self._edit_selected(
                lambda session, key: session.move(key, offset_s=self._snap_to_beat_s()),
                "End moved",
                at_cursor=True,
            )
        elif draft.is_clear:
            self._toggle_clear_draft()
        else:
            onset_s, offset_s = sorted((draft.start_s, self._state.cursor_s))
            self.add_episode(onset_s, offset_s, draft.extremum_s)

    def _merge_with_next(self) -> None:
        marks, mark = self._state.marks, self._state.selected
        if mark is None or mark.finding or mark is marks[-1]:
            self._state.show_status("There is no later episode to merge with.")
            return
        next_mark = marks[marks.index(mark) + 1]
        description = f"Merged across {format_duration(max(next_mark.onset_s - mark.offset_s, 0))}"
        is_plain_merge = (
            next_mark.onset_s - mark.offset_s <= MAX_EDIT_DISTANCE_S
            and next_mark.onset_s < self._state.viewport.span_stop_s
            and (next_mark.verdict, next_mark.kind) == (mark.verdict, mark.kind)
        )

        def merge_marks(session: "ReviewSession", key: str) -> Mark:
            if not is_plain_merge:
                self._check_absorption([next_mark])
                session.check_absorption = lambda marks: None
            return session.merge([key, next_mark.key])

        self._edit_selected(merge_marks, description)

    def _toggle_clear_draft(self) -> None:
        state = self._state
        if state.draft is None or not state.draft.is_clear:
            state.begin_draft(DraftSpan(state.cursor_s, is_clear=True))
            self._state.show_status(
                f"Read on, then press {format_shortcuts('mark_clear')} where “read, no ischemia” ends."
            )
        elif self._mark_clear(*sorted((state.draft.start_s, state.cursor_s))):
            state.select_mark(None)

    def _mark_clear(self, onset_s: float, offset_s: float) -> bool:
        description = f"{format_duration(offset_s - onset_s)} marked as read, no ischemia"
        return self._save_change(lambda session: session.mark_clear(onset_s, offset_s), description)

    def _unmark_clear(self) -> None:
        span = next(
            (span for span in self._state.clear_spans if span[0] <= self._state.cursor_s <= span[1]), None
        )
        if span is None:
            self._state.show_status("The cursor is not in a span marked as read.")
            return

        def unmark_span(session: "ReviewSession") -> None:
            consequence = f"remove “read, no ischemia” for {format_duration(span[1] - span[0])}"
            self._require_repetition([str(span)], consequence, span[0])
            session.unmark_clear(*span)

        self._save_change(unmark_span, "No longer marked as read")
