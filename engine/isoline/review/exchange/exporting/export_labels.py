"""Selects one recording's labels for an export, and measures those that lack measurements."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product

from isoline.analysis.results import Analysis, EpisodeKind
from isoline.common.intervals import TimeSet
from isoline.recordings.recording import Recording
from isoline.review.labels import compute_settled_labels, load_readings
from isoline.review.mark_measurement import complete_measurements
from isoline.review.marks import MIMIC_KIND_BY_REASON, Decision, Mark, Verdict, format_model_label
from isoline.review.store.store import Store
from isoline.review.store.stored_recording import StoredRecording
from isoline.review.visibility import Visibility


@dataclass(frozen=True)
class LabelFilter:
    reviewers: Collection[str]
    verdicts: Collection[Verdict]
    kinds: Collection[EpisodeKind]


@dataclass(frozen=True)
class ClearTime:
    reviewer: str
    blind: bool
    adjudicates: bool
    spans: TimeSet


@dataclass(frozen=True)
class ExportLabels:
    recording: StoredRecording
    episodes: Sequence[Decision]
    """By onset."""
    clear: Sequence[ClearTime]
    settled: Sequence[Mark]
    """By onset. Only the filter on kinds applies: the final labels do not depend on who is exported."""
    negative: TimeSet
    """Settled as free of ischemia."""
    marked: TimeSet
    """The episodes of every reviewer, whatever the filter."""

    @property
    def reviewers(self) -> set[str]:
        return {decision.reviewer for decision in self.episodes} | {clear.reviewer for clear in self.clear}

    def count_unmeasured(self) -> int:
        return sum(not _has_measurements(decision.mark, self.recording) for decision in self.episodes)


def select_labels(store: Store, recording: StoredRecording, label_filter: LabelFilter) -> ExportLabels:
    current = store.decisions.get_current_decisions(recording.id)
    selected = {name: current[name] for name in current if name in label_filter.reviewers}
    episodes = [
        decision
        for decision in chain(*selected.values())
        if decision.mark.verdict in label_filter.verdicts and decision.mark.kind in label_filter.kinds
    ]
    marks = [decision.mark for decision in chain(*current.values()) if decision.mark.verdict != Verdict.CLEAR]
    labels = compute_settled_labels(store, recording)
    settled = list(labels.episodes)
    if any(mark.verdict == Verdict.CONFIRMED and mark.mimic_reason for mark in marks):
        settled += _list_settled_mimics(store, recording, TimeSet.from_episodes(settled))
    return ExportLabels(
        recording,
        sorted(episodes, key=lambda decision: decision.mark.span),
        [clear for name, decisions in selected.items() for clear in _compute_clear_time(name, decisions)],
        sorted((mark for mark in settled if mark.kind in label_filter.kinds), key=lambda mark: mark.span),
        labels.negative,
        TimeSet.from_episodes(marks),
    )


def lacks_measurements(labels: ExportLabels) -> bool:
    marks = [*(decision.mark for decision in labels.episodes), *labels.settled]
    return not all(mark.is_measured and _has_measurements(mark, labels.recording) for mark in marks)


def measure_labels(
    labels: ExportLabels, recording: Recording, check_cancelled: Callable[[], None]
) -> ExportLabels:
    """Adds what the window would show, from the cached analysis or a new one. Given measurements stay."""
    from isoline.analysis.cache import analyze_cached

    settings = labels.recording.settings
    analysis = analyze_cached(recording, settings=settings, progress=lambda _: check_cancelled())

    def complete_decision(decision: Decision) -> Decision:
        if (mark := _complete_mark(decision.mark, analysis, labels.recording)) is decision.mark:
            return decision
        mark = Visibility(decision.blind).redact_mark(mark)
        return replace(decision, mark=mark, model=format_model_label(analysis.model))

    return replace(
        labels,
        episodes=list(map(complete_decision, labels.episodes)),
        settled=[_complete_mark(mark, analysis, labels.recording) for mark in labels.settled],
    )


def _has_measurements(mark: Mark, recording: StoredRecording) -> bool:
    """Those that an annotation needs: a lead of the recording, and a signed deviation."""
    return math.isfinite(mark.peak_uv) and not set(mark.leads).isdisjoint(recording.lead_names)


def _complete_mark(mark: Mark, analysis: Analysis, recording: StoredRecording) -> Mark:
    if mark.is_measured and _has_measurements(mark, recording):
        return mark
    leads = tuple(name for name in mark.leads if name in recording.lead_names)
    unmeasured = replace(mark, leads=leads, heart_rate_bpm=math.nan, meets_1x1x1=False)
    if (measured := complete_measurements(unmeasured, analysis)) is unmeasured:
        return mark
    if math.isfinite(mark.heart_rate_bpm):
        measured = replace(measured, heart_rate_bpm=mark.heart_rate_bpm)
    return replace(measured, meets_1x1x1=True) if mark.meets_1x1x1 else measured


def _list_settled_mimics(store: Store, recording: StoredRecording, ischemic: TimeSet) -> list[Mark]:
    """Episodes that were confirmed as rate-related or an axis shift, by the rule that settles ischemia."""
    readings = load_readings(store, recording.id)
    mimics = []
    for kind in MIMIC_KIND_BY_REASON.values():
        swapped_kinds = {kind: EpisodeKind.ISCHEMIC, EpisodeKind.ISCHEMIC: kind}
        marks = {
            name: [replace(mark, kind=swapped_kinds.get(mark.kind, mark.kind)) for mark in reader_marks]
            for name, reader_marks in readings.marks.items()
        }
        mimics += [replace(mark, kind=kind) for mark in replace(readings, marks=marks).compare()[0]]
    mimics += [m for m in readings.adjudications if m.verdict == Verdict.CONFIRMED and m.mimic_reason]
    is_excluded = ischemic.covers_half(mimics) | ~recording.signal.covers_half(mimics)
    return [mark for mark, excluded in zip(mimics, is_excluded, strict=True) if not excluded]


def _compute_clear_time(reviewer: str, decisions: Sequence[Decision]) -> list[ClearTime]:
    """Without the reviewer's own episodes, so that the table is correct under any filter on episodes."""
    marks = [decision.mark for decision in decisions]
    excluded = TimeSet.from_episodes(
        mark for mark in marks if mark.is_confirmed_ischemia or mark.verdict == Verdict.UNCERTAIN
    )
    clear_times = []
    for adjudicates, blind in product((True, False), repeat=2):
        read = TimeSet.from_episodes(
            decision.mark
            for decision in decisions
            if (decision.mark.verdict, decision.mark.adjudicates, decision.blind)
            == (Verdict.CLEAR, adjudicates, blind)
        )
        if spans := read - excluded:
            clear_times.append(ClearTime(reviewer, blind, adjudicates, spans))
            excluded |= spans
    return clear_times
