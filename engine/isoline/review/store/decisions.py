"""The history of decisions. Database triggers make it append-only."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Select, func, select, tuple_

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.results import EpisodeKind, Settings
from isoline.common.intervals import Span, TimeSet
from isoline.recordings.patient_fields import normalize_name
from isoline.review.marks import Action, Change, Decision, Mark, Reason, SettingsChange, Source, Verdict
from isoline.review.store.analyses import deserialize_episode_fields, serialize_episode
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.database import Repository, update_row, upsert_row
from isoline.review.store.reviewers import get_or_create_reviewer_id, select_reviewer_id
from isoline.review.store.schema import decisions, progress, recordings, reviewers
from isoline.review.store.studies.exposures import Subject, list_exposures

# The column `kind` holds an episode's kind, or a prefix and a finding's subtype or a beat label.
_FINDING_PREFIX, _BEATS_PREFIX = "finding", "beats"
_SETTINGS_KIND = "measurement settings"
_EPISODE_KINDS = [kind.value for kind in EpisodeKind]


@dataclass(frozen=True)
class ReviewProgress:
    decided_count: int
    episode_count: int


class DecisionRepository(Repository):
    def list_history(
        self, recording_id: int, reviewer: str | None = None, after_id: int = 0
    ) -> list[Decision]:
        """Oldest first; everyone's unless a reviewer is named. See `begin_write` on the cursor `after_id`."""
        return self._fetch_decisions(
            _select_decisions(recording_id, reviewer)
            .where(decisions.c.id > after_id)
            .order_by(decisions.c.id)
        )

    def list_history_at(self, recording_id: int, span: Span, reviewer: str | None = None) -> list[Decision]:
        """The whole history of each mark that has ever overlapped the span."""
        onset_s, offset_s = span
        selection = _select_decisions(recording_id, reviewer)
        mark_columns = decisions.c.reviewer_id, decisions.c.key
        related = selection.with_only_columns(*mark_columns).where(
            decisions.c.onset_s < offset_s, decisions.c.offset_s > onset_s
        )
        return self._fetch_decisions(
            selection.where(tuple_(*mark_columns).in_(related.correlate(None))).order_by(decisions.c.id)
        )

    def get_current_decisions(
        self, recording_id: int, reviewer: str | None = None
    ) -> dict[str, list[Decision]]:
        """By reviewer, the latest decision on each ST episode or read span that is not removed, by onset."""
        selection = _select_decisions(recording_id, reviewer).where(decisions.c.kind.in_(_EPISODE_KINDS))
        latest_ids = selection.with_only_columns(func.max(decisions.c.id)).group_by(
            decisions.c.reviewer_id, decisions.c.key
        )
        query = selection.where(decisions.c.id.in_(latest_ids.correlate(None)), ~decisions.c.removed)
        by_reviewer: dict[str, list[Decision]] = {}
        for decision in self._fetch_decisions(query.order_by(decisions.c.onset_s, decisions.c.offset_s)):
            by_reviewer.setdefault(decision.reviewer, []).append(decision)
        return by_reviewer

    def get_read_times(self, reviewer: str, recording_ids: Collection[int]) -> dict[int, TimeSet]:
        """By recording id, the time on which `reviewer` has a verdict."""
        columns = decisions.c
        latest_ids = (
            select(func.max(columns.id))
            .where(
                columns.reviewer_id == select_reviewer_id(reviewer),
                columns.recording_id.in_(list(recording_ids)),
            )
            .group_by(columns.recording_id, columns.key)
        )
        query = select(columns.recording_id, columns.onset_s, columns.offset_s).where(
            columns.id.in_(latest_ids.correlate(None)),
            columns.kind.in_(_EPISODE_KINDS),
            columns.verdict != Verdict.UNDECIDED,
            ~columns.removed,
        )
        spans: dict[int, list[Span]] = {}
        for row in self._database.fetch_rows(query):
            spans.setdefault(row.recording_id, []).append((row.onset_s, row.offset_s))
        return {recording_id: TimeSet(read_spans) for recording_id, read_spans in spans.items()}

    def _fetch_decisions(self, query: Select[Any]) -> list[Decision]:
        with self._database.begin_read() as connection:
            result = connection.execute(query)
            column_names, rows = list(result.keys()), result.all()
        # Plain dictionaries are several times quicker to read than rows.
        return [_deserialize_decision(dict(zip(column_names, row, strict=True))) for row in rows]

    def append(
        self,
        recording_id: int,
        reviewer: str,
        action: Action,
        changes: Sequence[Change],
        *,
        blind: bool = False,
        model: str = "",
        review_progress: ReviewProgress | None = None,
        made_at: datetime | None = None,
    ) -> None:
        """Appends one action's changes in one transaction.

        `blind` is stored only if `reviewer` has had no exposure to the recording. For an adjudication, only
        exposure to the model counts.
        """
        last_step = select(func.max(decisions.c.step)).where(decisions.c.recording_id == recording_id)
        with self._database.begin_write(recording_id) as connection:
            common_columns = {
                "recording_id": recording_id,
                "reviewer_id": get_or_create_reviewer_id(connection, reviewer),
                "step": (connection.scalar(last_step) or 0) + 1,
                "made_at": made_at or datetime.now(UTC),
                "action": action,
                "model": model,
            }
            exposures = list_exposures(connection, recording_id, reviewer) if blind else set(Subject)
            rows = [
                {
                    **_serialize_mark(change.mark),
                    "removed": change.removed,
                    "blind": Subject.MODEL not in exposures if change.mark.adjudicates else not exposures,
                    **({} if change.blind is None else {"blind": change.blind}),
                    **common_columns,
                }
                for change in changes
            ]
            connection.execute(decisions.insert(), rows)
            for change in changes:
                _update_shared_settings(connection, recording_id, change)
            audit_action = AuditAction.IMPORT if action == Action.IMPORT else AuditAction.DECIDE
            append_audit_event(connection, audit_action, recording_id, reviewer, action)
            if review_progress:
                _save_progress(connection, recording_id, reviewer, review_progress)

    def save_progress(self, recording_id: int, reviewer: str, review_progress: ReviewProgress) -> None:
        with self._database.begin_write(recording_id) as connection:
            _save_progress(connection, recording_id, reviewer, review_progress)


def list_other_progress(
    connection: Connection, reviewer: str
) -> dict[int, list[tuple[str, ReviewProgress | None]]]:
    """By recording id, each other reviewer with decisions. Blind and imported ones have no counts."""
    pairs = select(decisions.c.recording_id, decisions.c.reviewer_id).distinct().subquery()
    is_same_pair = (progress.c.recording_id == pairs.c.recording_id) & (
        progress.c.reviewer_id == pairs.c.reviewer_id
    )
    query = (
        select(pairs.c.recording_id, reviewers.c.name, progress.c.decided_count, progress.c.episode_count)
        .select_from(
            pairs.join(reviewers, reviewers.c.id == pairs.c.reviewer_id).outerjoin(progress, is_same_pair)
        )
        .where(reviewers.c.folded_name != normalize_name(reviewer))
        .order_by(reviewers.c.id)
    )
    others: dict[int, list[tuple[str, ReviewProgress | None]]] = {}
    for recording_id, name, decided_count, episode_count in connection.execute(query).all():
        counts = None if episode_count is None else ReviewProgress(decided_count, episode_count)
        others.setdefault(recording_id, []).append((name, counts))
    return others


def _update_shared_settings(connection: Connection, recording_id: int, change: Change) -> None:
    if (settings_change := change.mark.settings_change) and settings_change.previous_shared:
        settings = settings_change.previous_shared if change.removed else settings_change.settings
        update_row(connection, recordings, recording_id, settings=settings.to_json())


def _save_progress(
    connection: Connection, recording_id: int, reviewer: str, review_progress: ReviewProgress
) -> None:
    row = {
        "recording_id": recording_id,
        "reviewer_id": get_or_create_reviewer_id(connection, reviewer),
        "decided_count": review_progress.decided_count,
        "episode_count": review_progress.episode_count,
    }
    upsert_row(connection, progress, row)


def _select_decisions(recording_id: int, reviewer: str | None) -> Select[Any]:
    query = (
        select(decisions, reviewers.c.name).join(reviewers).where(decisions.c.recording_id == recording_id)
    )
    return query if reviewer is None else query.where(reviewers.c.folded_name == normalize_name(reviewer))


def _serialize_mark(mark: Mark) -> dict[str, Any]:
    return serialize_episode(mark) | {
        "kind": _serialize_kind(mark),
        "key": mark.key,
        "verdict": mark.verdict,
        "reason": mark.reason,
        "comment": mark.comment,
        "source": mark.source,
        "replaces": mark.replaces,
        "own_extremum": mark.own_extremum,
        "adjudicates": mark.adjudicates,
        "settings_change": mark.settings_change and _serialize_settings_change(mark.settings_change),
    }


def _serialize_settings_change(change: SettingsChange) -> dict[str, Any]:
    previous_shared = change.previous_shared and change.previous_shared.to_json()
    return {"settings": change.settings.to_json(), "previous_shared": previous_shared}


def _deserialize_settings_change(stored: dict[str, Any]) -> SettingsChange:
    previous_shared = stored["previous_shared"] and Settings.from_json(stored["previous_shared"])
    return SettingsChange(Settings.from_json(stored["settings"]), previous_shared)


def _serialize_kind(mark: Mark) -> str:
    if mark.settings_change:
        return _SETTINGS_KIND
    if mark.finding:
        return f"{_FINDING_PREFIX} {mark.finding.subtype}"
    return f"{_BEATS_PREFIX} {mark.beat_label}" if mark.beat_label else mark.kind


def _deserialize_finding(subtype: str, row: dict[str, Any]) -> Finding:
    return Finding(
        FindingSubtype(subtype),
        row["onset_s"],
        row["offset_s"],
        tuple(row["leads"]),
        st_uv=row["peak_uv"] if row["leads"] else None,
        heart_rate_bpm=None if row["heart_rate_bpm"] != row["heart_rate_bpm"] else row["heart_rate_bpm"],
        duration_s=None if row["leads"] else row["offset_s"] - row["onset_s"],
    )


def _deserialize_mark(row: dict[str, Any]) -> Mark:
    prefix, _, name = row["kind"].rpartition(" ")
    return Mark(
        **deserialize_episode_fields(row | {"kind": EpisodeKind.ISCHEMIC} if prefix else row),
        finding=_deserialize_finding(name, row) if prefix == _FINDING_PREFIX else None,
        beat_label=name if prefix == _BEATS_PREFIX else None,
        key=row["key"],
        verdict=Verdict(row["verdict"]),
        reason=Reason(row["reason"]) if row["reason"] else None,
        comment=row["comment"],
        source=Source(row["source"]),
        replaces=tuple((onset_s, offset_s) for onset_s, offset_s in row["replaces"]),
        own_extremum=row["own_extremum"],
        adjudicates=row["adjudicates"],
        settings_change=row["settings_change"] and _deserialize_settings_change(row["settings_change"]),
    )


def _deserialize_decision(row: dict[str, Any]) -> Decision:
    return Decision(
        row["id"],
        row["step"],
        row["name"],
        row["made_at"],
        Action(row["action"]),
        _deserialize_mark(row),
        row["removed"],
        row["blind"],
        row["model"],
    )
