"""Reviewers' marks on a recording, and the records of their history."""

import math
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

from isoline.analysis.finding_types import Finding
from isoline.analysis.results import Episode, EpisodeKind, ModelInfo, Settings
from isoline.common.intervals import Span


class Verdict(StrEnum):
    UNDECIDED = "undecided"
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    UNCERTAIN = "uncertain"
    CLEAR = "clear"
    """Not an episode: a span that was read and holds no ischemia."""


class Reason(StrEnum):
    RATE = "rate"
    POSTURE = "posture"
    ARTIFACT = "artifact"
    CONDUCTION = "conduction"


MIMIC_KIND_BY_REASON = {Reason.RATE: EpisodeKind.RATE_RELATED, Reason.POSTURE: EpisodeKind.AXIS_SHIFT}


class Source(StrEnum):
    MODEL = "model"
    REVIEWER = "reviewer"
    IMPORT = "import"


class Action(StrEnum):
    CONFIRM = "confirm"
    REJECT = "reject"
    MARK_UNCERTAIN = "mark uncertain"
    DECIDE_MANY = "decide many"
    CHANGE_FINDING = "change finding"
    RELABEL = "relabel beats"
    MOVE = "move"
    ADD = "add"
    SPLIT = "split"
    MERGE = "merge"
    COMMENT = "comment"
    WITHDRAW = "withdraw"
    MARK_CLEAR = "mark clear"
    UNMARK_CLEAR = "unmark clear"
    IMPORT = "import"
    ADJUDICATE = "adjudicate"
    CHANGE_SETTINGS = "change measurement settings"
    UNDO = "undo"
    REDO = "redo"


@dataclass(frozen=True)
class SettingsChange:
    settings: Settings
    previous_shared: Settings | None
    """The recording's shared settings that it replaces. None in a study, where it is the reviewer's own."""


@dataclass(frozen=True)
class Mark(Episode):
    """An episode, with the measurements that the reviewer saw and their verdict."""

    key: str
    """Stays the same while the episode is decided, moved or commented on."""
    verdict: Verdict = Verdict.UNDECIDED
    reason: Reason | None = None
    comment: str = ""
    source: Source = Source.MODEL
    replaces: tuple[Span, ...] = ()
    """Further spans that this mark decides, such as a candidate's span before a move."""
    own_extremum: bool = False
    """The extremum was set manually, so remeasuring keeps it."""
    adjudicates: bool = False
    finding: Finding | None = None
    """Set for a mark on a sustained shift or a rhythm event. `kind` then has no meaning."""
    beat_label: str | None = None
    """Set for a mark that gives this label to the beats within `replaces`."""
    settings_change: SettingsChange | None = None
    """Set for a mark that changes the measurement points or the reference beat. It has no length."""

    @classmethod
    def from_episode(cls, episode: Episode, **overrides: Any) -> "Mark":
        measurements = {name: getattr(episode, name) for name in _EPISODE_FIELDS}
        return cls(**measurements | overrides)

    @classmethod
    def create_clear(cls, onset_s: float, offset_s: float, source: Source = Source.REVIEWER) -> "Mark":
        episode = create_unmeasured_episode(onset_s, offset_s, EpisodeKind.ISCHEMIC)
        return cls.from_episode(episode, key=generate_key(), verdict=Verdict.CLEAR, source=source)

    @property
    def span(self) -> Span:
        return self.onset_s, self.offset_s

    @property
    def is_episode(self) -> bool:
        return self.finding is None and self.beat_label is None and self.settings_change is None

    @property
    def is_confirmed_ischemia(self) -> bool:
        """A confirmed rate-related episode or axis shift is not ischemia."""
        return self.verdict == Verdict.CONFIRMED and self.kind == EpisodeKind.ISCHEMIC and self.is_episode

    @property
    def decided_kind(self) -> EpisodeKind | None:
        """The kind that the verdict assigns. A rejection for rate or posture assigns that mimic."""
        if self.verdict == Verdict.CONFIRMED:
            return self.kind
        return MIMIC_KIND_BY_REASON.get(self.reason) if self.reason else None

    @property
    def mimic_reason(self) -> Reason | None:
        """The reason for rejection that means the same as the mark's kind; None if it is ischemic."""
        return next((reason for reason, kind in MIMIC_KIND_BY_REASON.items() if kind == self.kind), None)

    @property
    def is_measured(self) -> bool:
        """Label files seldom give a heart rate or the Holter rule; measuring a readable span does."""
        return self.meets_1x1x1 or math.isfinite(self.heart_rate_bpm)

    def overlaps(self, onset_s: float, offset_s: float) -> bool:
        return self.onset_s < offset_s and onset_s < self.offset_s


_EPISODE_FIELDS = tuple(field.name for field in fields(Episode))


@dataclass(frozen=True)
class Change:
    """The whole new state of one mark, or its removal."""

    mark: Mark
    removed: bool = False
    blind: bool | None = None
    """Set for a mark that was made earlier, as an imported one was. Otherwise the store decides."""


@dataclass(frozen=True)
class Decision:
    """One row of the append-only history."""

    id: int
    step: int
    """Shared by the rows that one action wrote."""
    reviewer: str
    made_at: datetime
    action: Action
    mark: Mark
    removed: bool
    blind: bool
    model: str
    """The model whose analysis was open; empty without one."""


def set_span(mark: Mark, onset_s: float, offset_s: float) -> Mark:
    """Keeps the measurements, and the extremum inside the span."""
    extremum_s = min(max(mark.extremum_s, onset_s), offset_s)
    return replace(mark, onset_s=onset_s, extremum_s=extremum_s, offset_s=offset_s)


def format_model_label(model: ModelInfo) -> str:
    return f"{model.name} {model.digest[:12]}"


def generate_key() -> str:
    return uuid4().hex


def create_unmeasured_episode(onset_s: float, offset_s: float, kind: EpisodeKind) -> Episode:
    return Episode(onset_s, (onset_s + offset_s) / 2, offset_s, kind, (), math.nan, math.nan, math.nan, False)
