"""One reviewer's session on one recording, used by the window, the report and scripts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from isoline.analysis.finding_types import FindingSubtype
from isoline.analysis.results import EpisodeKind, Settings
from isoline.common.arrays import Array
from isoline.common.intervals import Span, TimeSet
from isoline.errors import IsolineError
from isoline.review.episode_list import get_reviewed_time
from isoline.review.holter import finding_marks
from isoline.review.mark_measurement import remeasure_mark
from isoline.review.marks import (
    Action,
    Change,
    Mark,
    Reason,
    SettingsChange,
    Source,
    Verdict,
    create_unmeasured_episode,
    generate_key,
)
from isoline.review.session_state import SessionState
from isoline.signal.measurements import ROW_S

MIN_EPISODE_DURATION_S = 1.0
MIN_FINDING_DURATION_S = 0.3
_SAME_BEAT_TOLERANCE_S = 0.1


class ReviewSession(SessionState):
    """Each action is on disk when it returns. If it raises, neither the disk nor `episodes` has changed."""

    def confirm(self, key: str, kind: EpisodeKind | None = None) -> Mark:
        """Confirms the episode as `kind`, by default its current kind."""
        mark = self._get_unredacted(key)
        confirmed = replace(mark, verdict=Verdict.CONFIRMED, reason=None, kind=EpisodeKind(kind or mark.kind))
        return self._save_mark(Action.CONFIRM, confirmed)

    def reject(self, key: str, reason: Reason | None = None) -> Mark:
        rejected = replace(
            self._get_unredacted(key), verdict=Verdict.REJECTED, reason=Reason(reason) if reason else None
        )
        return self._save_mark(Action.REJECT, rejected)

    def mark_uncertain(self, key: str) -> Mark:
        return self._save_mark(
            Action.MARK_UNCERTAIN, replace(self._get_unredacted(key), verdict=Verdict.UNCERTAIN, reason=None)
        )

    def accept_proposal(self, key: str) -> Mark:
        """Confirms an ischemic episode, and rejects a mimic for the reason that its kind names."""
        reason = self.get(key).mimic_reason
        return self.reject(key, reason) if reason else self.confirm(key)

    def decide_all(self, keys: Iterable[str], decide: Callable[["ReviewSession", str], Mark]) -> None:
        """Calls `decide` for each of `keys`, and saves all of the results as one step of the history."""
        changes: dict[str, Change] = {}
        self._deferred_changes = changes
        try:
            for key in keys:
                decide(self, key)
        finally:
            self._deferred_changes = None
        self.save(Action.DECIDE_MANY, list(changes.values()))

    def comment(self, key: str, text: str) -> Mark:
        return self._save_mark(Action.COMMENT, replace(self._get_unredacted(key), comment=text.strip()))

    def move(
        self,
        key: str,
        *,
        onset_s: float | None = None,
        extremum_s: float | None = None,
        offset_s: float | None = None,
    ) -> Mark:
        mark = self._get_unredacted(key)
        onset_s = mark.onset_s if onset_s is None else onset_s
        offset_s = mark.offset_s if offset_s is None else offset_s
        if extremum_s is not None:
            if not onset_s <= extremum_s <= offset_s:
                raise IsolineError("The extremum must lie between the episode's onset and its end.")
            mark = replace(mark, extremum_s=extremum_s, own_extremum=True)
        return self._save_mark(Action.MOVE, self._remeasure(mark, onset_s, offset_s))

    def find_beat_time_s(self, time_s: float, beat_offset: int = 0) -> float:
        """The beat nearest to `time_s`, or `beat_offset` beats from it; whole seconds without beats."""
        beats_s = self.analysis.beats.time_s if self.analysis else np.empty(0)
        next_index = int(np.searchsorted(beats_s, time_s + np.sign(beat_offset) * _SAME_BEAT_TOLERANCE_S))
        indices = (
            (next_index - 1, next_index)
            if beat_offset == 0
            else (next_index + beat_offset - (beat_offset > 0),)
        )
        max_distance_s = ROW_S * max(abs(beat_offset), 1)
        candidates_s = [float(beats_s[index]) for index in indices if 0 <= index < len(beats_s)]
        nearby_s = [beat_s for beat_s in candidates_s if abs(beat_s - time_s) <= max_distance_s]
        return min(nearby_s, key=lambda beat_s: abs(beat_s - time_s), default=time_s + beat_offset)

    def add(self, onset_s: float, offset_s: float, kind: EpisodeKind = EpisodeKind.ISCHEMIC) -> Mark:
        """Adds an episode, which counts as confirmed."""
        episode = create_unmeasured_episode(onset_s, offset_s, EpisodeKind(kind))
        mark = Mark.from_episode(
            episode, key=generate_key(), verdict=Verdict.CONFIRMED, source=Source.REVIEWER
        )
        return self._save_mark(Action.ADD, self._remeasure(mark, onset_s, offset_s))

    def add_finding(self, subtype: FindingSubtype, onset_s: float, offset_s: float) -> Mark:
        """Adds a sustained shift or a rhythm event, which counts as confirmed."""
        span = self._clip_to_recording(onset_s, offset_s, MIN_FINDING_DURATION_S)
        finding = finding_marks.measure_finding(self._require_analysis(), FindingSubtype(subtype), *span)
        return self._save_mark(Action.ADD, finding_marks.create_added_mark(finding))

    def change_finding(self, key: str, subtype: FindingSubtype) -> Mark:
        """Confirms the finding as `subtype`."""
        mark = replace(self.get(key), verdict=Verdict.CONFIRMED, reason=None)
        if finding_marks.get_finding(mark).subtype != subtype:
            finding = finding_marks.measure_finding(
                self._require_analysis(), FindingSubtype(subtype), *mark.span
            )
            mark = finding_marks.attach_finding(mark, finding)
        return self._save_mark(Action.CHANGE_FINDING, mark)

    def relabel_beats(self, is_selected: Array, label: str) -> None:
        """`is_selected` has a value for each beat of the analysis. Counts and events follow the new label."""
        mark = finding_marks.create_beat_mark(self._require_analysis().beats, is_selected, label)
        self.save(Action.RELABEL, [Change(mark)])

    def split(self, key: str, at_s: float) -> tuple[Mark, Mark]:
        mark = self._get_unredacted(key)
        if not mark.onset_s < at_s < mark.offset_s:
            raise IsolineError("Choose a time inside the episode to split it at.")
        first = self._remeasure(mark, mark.onset_s, at_s)
        second = self._remeasure(replace(mark, key=generate_key()), at_s, mark.offset_s)
        self.save(Action.SPLIT, [Change(first), Change(second)])
        return first, second

    def merge(self, keys: Iterable[str]) -> Mark:
        """One episode from the first onset to the last end. It is undecided unless all were decided alike."""
        marks = sorted(map(self.get, set(keys)), key=lambda mark: mark.span)
        if len(marks) < 2 or not all(mark.is_episode for mark in marks):
            raise IsolineError("Select at least two episodes to merge.")
        merged = self._merge_marks(marks)
        if len({(mark.verdict, mark.kind) for mark in marks}) > 1:
            kind = min((mark.kind for mark in marks), key=list(EpisodeKind).index)
            merged = replace(merged, verdict=Verdict.UNDECIDED, reason=None, kind=kind)
        return self._save_mark(Action.MERGE, merged, absorbed=marks[1:])

    def withdraw(self, key: str) -> None:
        """Removes a mark: an added episode is deleted, and a candidate becomes undecided."""
        if key in self._undo_history.marks:
            self.save(Action.WITHDRAW, [Change(self._undo_history.marks[key], removed=True)])

    def mark_clear(self, onset_s: float, offset_s: float) -> None:
        """Marks the span as read and free of ischemia, except for the reviewer's own episodes in it."""
        self.save(Action.MARK_CLEAR, [Change(Mark.create_clear(*self._clip_to_recording(onset_s, offset_s)))])

    def unmark_clear(self, onset_s: float, offset_s: float) -> None:
        overlapping = [mark for mark in self._list_clear_marks() if mark.overlaps(onset_s, offset_s)]
        remainders = [
            Change(Mark.create_clear(*span))
            for span in TimeSet.from_episodes(overlapping) - TimeSet([(onset_s, offset_s)])
        ]
        self.save(Action.UNMARK_CLEAR, [Change(mark, removed=True) for mark in overlapping] + remainders)

    def change_settings(self, settings: Settings) -> None:
        """A step of the history. Outside a study it also sets the recording's shared settings."""
        shared = None if self.visibility.lock else self.store.recordings.get(self.recording.id).settings
        mark = Mark.from_episode(
            create_unmeasured_episode(0.0, 0.0, EpisodeKind.ISCHEMIC),
            key=generate_key(),
            source=Source.REVIEWER,
            settings_change=SettingsChange(settings, shared),
        )
        self.save(Action.CHANGE_SETTINGS, [Change(mark)])

    def _save_mark(self, action: Action, mark: Mark, absorbed: Sequence[Mark] = ()) -> Mark:
        """Merges overlapping confirmed episodes of one kind, so that no time is counted twice."""
        removed_marks = {other.key: other for other in absorbed}
        if mark.verdict == Verdict.CONFIRMED and mark.is_episode:
            overlapping = [
                other
                for other in self._undo_history.marks.values()
                if other.overlaps(mark.onset_s, mark.offset_s)
                and other.is_episode
                and other.key != mark.key
                and other.key not in removed_marks
                and (other.verdict, other.kind) == (mark.verdict, mark.kind)
            ]
            if overlapping:
                mark = self._merge_marks([mark, *overlapping])
                removed_marks |= {other.key: other for other in overlapping}
        if removed_marks or mark != self._undo_history.marks.get(mark.key):
            self.save(
                action, [Change(mark), *(Change(other, removed=True) for other in removed_marks.values())]
            )
        return mark

    def _merge_marks(self, marks: Sequence[Mark]) -> Mark:
        comment = "\n".join(dict.fromkeys(mark.comment for mark in marks if mark.comment))
        merged = replace(
            marks[0], comment=comment, replaces=tuple(get_reviewed_time(marks)), own_extremum=False
        )
        onset_s, offset_s = min(mark.onset_s for mark in marks), max(mark.offset_s for mark in marks)
        return self._remeasure(merged, onset_s, offset_s)

    def _clip_to_recording(
        self, onset_s: float, offset_s: float, min_duration_s: float = MIN_EPISODE_DURATION_S
    ) -> Span:
        onset_s, offset_s = max(float(onset_s), 0.0), min(float(offset_s), self.recording.duration_s)
        if not offset_s - onset_s >= min_duration_s:
            distance = "a second" if min_duration_s == 1 else f"{min_duration_s:g} s"
            raise IsolineError(f"The end must lie at least {distance} after the onset, inside the recording.")
        return onset_s, offset_s

    def _remeasure(self, mark: Mark, onset_s: float, offset_s: float) -> Mark:
        if mark.finding:
            span = self._clip_to_recording(onset_s, offset_s, MIN_FINDING_DURATION_S)
            finding = finding_marks.measure_finding(self._require_analysis(), mark.finding.subtype, *span)
            return finding_marks.attach_finding(mark, finding)
        onset_s, offset_s = self._clip_to_recording(onset_s, offset_s)
        mark = remeasure_mark(replace(mark, onset_s=onset_s, offset_s=offset_s), self.analysis)
        return self.visibility.redact_mark(mark)
