"""Marks on findings and beats, and the analysis as a reviewer's marks leave it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.findings.rhythm_findings import create_event, describe_event
from isoline.analysis.findings.severity import (
    DECIDABLE_NAMES,
    ST_SUBTYPES,
    SUBTYPE_NAMES,
    Urgency,
    classify_finding,
    list_ranked_findings,
    rank_finding,
)
from isoline.analysis.results import Analysis, EpisodeKind
from isoline.analysis.rhythm.clusters import BEAT_LABELS
from isoline.analysis.rhythm.event_types import RhythmEvent
from isoline.common.arrays import Array
from isoline.common.intervals import TimeSet, find_true_runs
from isoline.common.rolling_statistics import compute_median
from isoline.errors import IsolineError
from isoline.review.episode_list import get_reviewed_time
from isoline.review.holter.unmeasured_st import find_unmeasured_st
from isoline.review.marks import Mark, Source, Verdict, create_unmeasured_episode, generate_key
from isoline.review.visibility import Visibility
from isoline.signal.measurements import ROW_S, Beats, Quality

BEAT_TOLERANCE_S = 0.08
"""A relabelled span extends this far beyond its beats, so that it still holds them after a new analysis."""
_RUN_SUBTYPES = (FindingSubtype.WIDE_COMPLEX_RUN, FindingSubtype.SUPRAVENTRICULAR_RUN)
_RATE_SUBTYPES = (FindingSubtype.SLOW_RATE, FindingSubtype.FAST_RATE)
_EVENT_BEAT_LABELS = {
    "V": (FindingSubtype.WIDE_COMPLEX_RUN, FindingSubtype.VENTRICULAR_FIBRILLATION),
    "S": (FindingSubtype.SUPRAVENTRICULAR_RUN,),
    "P": (FindingSubtype.PACED_RHYTHM,),
}
_MAX_VIEW_DELAY_S = 2.5


@dataclass(frozen=True, repr=False)
class ReviewedAnalysis(Analysis):
    """Its beats, findings and events follow one reviewer's marks. Its episodes are still the model's."""

    finding_marks: tuple[Mark, ...]
    """Every finding that a reviewer can decide, rejected ones included, the most severe first."""
    unmeasured_st: TimeSet
    """Where ST was not measured because of a rhythm that the marks overrule."""

    @cached_property
    def events(self) -> tuple[RhythmEvent, ...]:
        events = filter(None, map(create_event, self.findings))
        return tuple(sorted(events, key=lambda event: event.onset_s))


def apply_marks(
    analysis: Analysis, marks: Iterable[Mark], visibility: Visibility | None = None
) -> ReviewedAnalysis:
    """`marks` are in the order in which they were made. Those on ST episodes are ignored."""
    marks, automatic_beats = list(marks), analysis.beats
    limits = [finding for finding in analysis.findings if finding.subtype not in DECIDABLE_NAMES]
    if relabellings := [mark for mark in marks if mark.beat_label]:
        # Events are found again from the new labels, so the findings that repeat the old events are dropped.
        outdated = set(map(describe_event, analysis.events))
        findings = tuple(finding for finding in analysis.findings if finding not in outdated)
        analysis = replace(analysis, beats=_relabel_beats(analysis.beats, relabellings), findings=findings)
    detected = (visibility or Visibility()).filter_findings(list_ranked_findings(analysis))
    finding_marks = _merge_finding_marks(analysis, detected, [mark for mark in marks if mark.finding])
    accepted = [mark.finding for mark in finding_marks if mark.finding and mark.verdict != Verdict.REJECTED]
    values: dict[str, Any] = {field.name: getattr(analysis, field.name) for field in fields(Analysis)}
    rejected = [mark.finding for mark in finding_marks if mark.finding and mark.verdict == Verdict.REJECTED]
    beats = _unclassify_rejected_events(analysis.beats, rejected)
    values |= {"findings": (*accepted, *limits), "beats": beats}
    unmeasured_st = find_unmeasured_st(analysis.rows, automatic_beats, beats, rejected)
    return ReviewedAnalysis(**values, finding_marks=finding_marks, unmeasured_st=unmeasured_st)


def _relabel_beats(beats: Beats, marks: Sequence[Mark]) -> Beats:
    label = beats.label.copy()
    for mark in marks:
        label[TimeSet(mark.replaces).contains(beats.time_s)] = mark.beat_label or "Q"
    return replace(beats, label=label)


def _unclassify_rejected_events(beats: Beats, rejected: Sequence[Finding]) -> Beats:
    """The beats of a rejected run or stretch of pacing are no longer counted under its label."""
    for label, subtypes in _EVENT_BEAT_LABELS.items():
        if spans := TimeSet(
            (event.onset_s - BEAT_TOLERANCE_S, event.offset_s + BEAT_TOLERANCE_S)
            for finding in rejected
            if finding.subtype in subtypes and (event := create_event(finding))
        ):
            is_rejected = spans.contains(beats.time_s) & (beats.label == label)
            beats = replace(beats, label=np.where(is_rejected, "Q", beats.label))
    return beats


def _merge_finding_marks(
    analysis: Analysis, detected: Sequence[Finding], decided: Sequence[Mark]
) -> tuple[Mark, ...]:
    """A mark covers the candidate with its key, and those of its subtype of which it spans half."""
    candidates = {mark.key: mark for mark in map(_create_candidate, detected)}
    marks = [_restore_details(analysis, mark, candidates.pop(mark.key, None)) for mark in decided]
    by_subtype: dict[FindingSubtype, tuple[list[Mark], list[Mark]]] = defaultdict(lambda: ([], []))
    for is_candidate, group in enumerate((marks, candidates.values())):
        for mark in group:
            by_subtype[get_finding(mark).subtype][is_candidate].append(mark)
    for subtype_marks, subtype_candidates in by_subtype.values():
        is_covered = get_reviewed_time(subtype_marks).covers_half(subtype_candidates).tolist()
        marks += [mark for mark, covered in zip(subtype_candidates, is_covered, strict=True) if not covered]
    return tuple(sorted(marks, key=lambda mark: (rank_finding(get_finding(mark)), mark.onset_s)))


def _create_candidate(finding: Finding) -> Mark:
    span = (finding.onset_s or 0.0, finding.offset_s or 0.0)
    mark = Mark.from_episode(
        create_unmeasured_episode(*span, EpisodeKind.ISCHEMIC),
        key=f"{finding.subtype} {span[0]:.3f} {span[1]:.3f}",
        replaces=(span,),
    )
    return attach_finding(mark, finding)


def _restore_details(analysis: Analysis, mark: Mark, candidate: Mark | None) -> Mark:
    """The store keeps neither the number of beats nor the notes on a sustained shift."""
    finding = get_finding(mark)
    if candidate and (get_finding(candidate).subtype, candidate.span) == (finding.subtype, mark.span):
        return attach_finding(mark, get_finding(candidate))
    if finding.subtype in _RUN_SUBTYPES:
        return replace(
            mark, finding=replace(finding, beat_count=len(_select_beats_s(analysis, *mark.span)) or None)
        )
    return mark


def get_finding(mark: Mark) -> Finding:
    if mark.finding is None:
        raise IsolineError("Select a finding first.")
    return mark.finding


def attach_finding(mark: Mark, finding: Finding) -> Mark:
    onset_s, offset_s = finding.onset_s or 0.0, finding.offset_s or 0.0
    return replace(
        mark,
        finding=finding,
        onset_s=onset_s,
        extremum_s=(onset_s + offset_s) / 2,
        offset_s=offset_s,
        leads=finding.leads,
        peak_uv=math.nan if finding.st_uv is None else finding.st_uv,
        heart_rate_bpm=finding.heart_rate_bpm or math.nan,
    )


def measure_finding(analysis: Analysis, subtype: FindingSubtype, onset_s: float, offset_s: float) -> Finding:
    """For a finding that a reviewer adds, moves or changes to `subtype`."""
    if subtype not in SUBTYPE_NAMES:
        raise IsolineError(f"The subtype {subtype!r} is not one of {', '.join(SUBTYPE_NAMES)}.")
    if subtype in ST_SUBTYPES:
        rows = slice(analysis.rows.get_index(onset_s), analysis.rows.get_index(offset_s) + 1)
        level_uv = compute_median(np.where(analysis.readable[rows], analysis.rows.st_uv[rows], np.nan).T)
        signed_uv = np.nan_to_num(level_uv if subtype == FindingSubtype.ST_ELEVATION else -level_uv)
        if signed_uv.max() <= 0:
            raise IsolineError(f"{SUBTYPE_NAMES[subtype]} cannot be measured in any lead in this span.")
        lead = int(signed_uv.argmax())
        return Finding(subtype, onset_s, offset_s, (analysis.lead_names[lead],), st_uv=float(level_uv[lead]))
    beats_s = _select_beats_s(analysis, onset_s, offset_s)
    rate_bpm = 60 / float(np.diff(beats_s).mean()) if len(beats_s) > 1 else None
    if rate_bpm is None and subtype in _RATE_SUBTYPES:
        raise IsolineError("A heart rate needs at least two beats in the span.")
    beat_count = len(beats_s) or None if subtype in _RUN_SUBTYPES else None
    return Finding(
        subtype,
        onset_s,
        offset_s,
        heart_rate_bpm=rate_bpm,
        beat_count=beat_count,
        duration_s=offset_s - onset_s,
    )


def _select_beats_s(analysis: Analysis, onset_s: float, offset_s: float) -> Array:
    first, stop = np.searchsorted(
        analysis.beats.time_s, (onset_s - BEAT_TOLERANCE_S, offset_s + BEAT_TOLERANCE_S)
    )
    return analysis.beats.time_s[first:stop]


def create_added_mark(finding: Finding) -> Mark:
    return replace(
        _create_candidate(finding),
        key=generate_key(),
        verdict=Verdict.CONFIRMED,
        source=Source.REVIEWER,
        replaces=(),
    )


def create_beat_mark(beats: Beats, is_selected: Array, label: str) -> Mark:
    """It refers to the times of the beats, since cluster numbers belong to one analysis."""
    if label not in BEAT_LABELS:
        raise IsolineError(f"The beat label {label!r} is not one of {', '.join(BEAT_LABELS)}.")
    if not len(runs := find_true_runs(is_selected)):
        raise IsolineError("There is no beat to relabel.")
    spans_s = (beats.time_s[runs - (0, 1)] + (-BEAT_TOLERANCE_S, BEAT_TOLERANCE_S)).round(2).tolist()
    return Mark.from_episode(
        create_unmeasured_episode(spans_s[0][0], spans_s[-1][1], EpisodeKind.ISCHEMIC),
        key=generate_key(),
        verdict=Verdict.CONFIRMED,
        source=Source.REVIEWER,
        replaces=tuple(map(tuple, spans_s)),
        beat_label=label,
    )


def is_urgent_finding(mark: Mark) -> bool:
    return classify_finding(get_finding(mark)) == Urgency.URGENT


def find_view_time_s(analysis: Analysis, finding: Finding) -> float:
    """The centre of a strip that shows `finding`. It lies where there is signal, also within a long span."""
    onset_s, offset_s = finding.onset_s or 0.0, finding.offset_s or 0.0
    rows = np.arange(analysis.rows.get_index(onset_s), analysis.rows.get_index(offset_s) + 1)
    if finding.subtype in ST_SUBTYPES and finding.leads[0] in analysis.lead_names:
        lead = analysis.lead_names.index(finding.leads[0])
        cost = np.abs(analysis.rows.st_uv[rows, lead] - finding.st_uv) + analysis.rows.noise_uv[rows, lead]
        cost[~analysis.readable[rows, lead]] = np.nan
    elif finding.subtype in _RATE_SUBTYPES:
        cost = np.abs(analysis.rows.heart_rate_bpm[rows] - (finding.heart_rate_bpm or math.nan))
    elif finding.subtype == FindingSubtype.ATRIAL_FIBRILLATION_EPISODE:
        cost = -analysis.rows.atrial_fibrillation_probability[rows]
    elif finding.is_morphology:
        expected = Quality.READABLE if finding.is_model_output else Quality.BUNDLE_BRANCH_BLOCK
        cost = (analysis.rows.quality[rows] != expected).mean(axis=1)
    else:
        cost = np.full(1, np.nan)
    if np.isnan(cost).all():
        return onset_s + min((offset_s - onset_s) / 2, _MAX_VIEW_DELAY_S)
    return float(np.clip((rows[np.nanargmin(cost)] + 0.5) * ROW_S, onset_s, offset_s))
