"""The rhythm events that a reviewer must see first. `Analysis.events` holds all of them."""

from collections import defaultdict

from isoline import clinical
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.rhythm.event_types import EventKind, RhythmEvent
from isoline.analysis.rhythm.events import find_events
from isoline.analysis.rhythm.pauses import find_pauses
from isoline.signal.measurements import Beats, Rows

_MAX_LISTED_COUNT = 10
_SUBTYPES = {
    EventKind.VENTRICULAR_FIBRILLATION: FindingSubtype.VENTRICULAR_FIBRILLATION,
    EventKind.VENTRICULAR_RUN: FindingSubtype.WIDE_COMPLEX_RUN,
    EventKind.PAUSE: FindingSubtype.PAUSE,
    EventKind.ATRIAL_FIBRILLATION: FindingSubtype.ATRIAL_FIBRILLATION_EPISODE,
    EventKind.SUPRAVENTRICULAR_RUN: FindingSubtype.SUPRAVENTRICULAR_RUN,
    EventKind.BRADYCARDIA: FindingSubtype.SLOW_RATE,
    EventKind.TACHYCARDIA: FindingSubtype.FAST_RATE,
    EventKind.PACING: FindingSubtype.PACED_RHYTHM,
}
_EVENT_KINDS = {subtype: kind for kind, subtype in _SUBTYPES.items()}


def describe_event(event: RhythmEvent) -> Finding:
    return Finding(
        FindingSubtype.ASYSTOLE_OR_CONTACT_LOSS if event.may_be_lost_contact else _SUBTYPES[event.kind],
        event.onset_s,
        event.offset_s,
        heart_rate_bpm=event.rate_bpm,
        beat_count=event.beat_count,
        duration_s=event.duration_s,
    )


def create_event(finding: Finding) -> RhythmEvent | None:
    """The inverse of `describe_event`. None if `finding` is not a rhythm event."""
    may_be_lost_contact = finding.subtype == FindingSubtype.ASYSTOLE_OR_CONTACT_LOSS
    kind = EventKind.PAUSE if may_be_lost_contact else _EVENT_KINDS.get(finding.subtype)
    if kind is None or finding.onset_s is None or finding.offset_s is None:
        return None
    return RhythmEvent(
        kind,
        finding.onset_s,
        finding.offset_s,
        finding.heart_rate_bpm,
        finding.beat_count,
        may_be_lost_contact,
    )


def rank_event(event: RhythmEvent) -> float:
    """Higher is more severe, among events of one kind."""
    rate_bpm = event.rate_bpm or 0.0
    if event.kind in (EventKind.BRADYCARDIA, EventKind.TACHYCARDIA):
        return rate_bpm if event.kind == EventKind.TACHYCARDIA else -rate_bpm
    if event.kind not in (EventKind.VENTRICULAR_RUN, EventKind.SUPRAVENTRICULAR_RUN):
        return event.duration_s
    return event.beat_count or event.duration_s * (rate_bpm / 60 or 1)


def find_rhythm_findings(beats: Beats, rows: Rows, duration_s: float) -> list[Finding]:
    """Of each subtype, the most severe in time order, and one finding that counts the others."""
    by_subtype = defaultdict(list)
    for event in sorted(
        filter(_needs_review, find_events(beats, rows, duration_s)), key=rank_event, reverse=True
    ):
        finding = describe_event(event)
        by_subtype[finding.subtype].append(finding)
    by_subtype[FindingSubtype.CONTACT_LOSS] = [
        Finding(FindingSubtype.CONTACT_LOSS, onset_s, offset_s, duration_s=offset_s - onset_s)
        for onset_s, offset_s in sorted(
            find_pauses(beats, rows, duration_s)[1], key=lambda span: span[0] - span[1]
        )
    ]
    findings = []
    for subtype, ranked in by_subtype.items():
        findings += sorted(ranked[:_MAX_LISTED_COUNT], key=lambda finding: finding.onset_s or 0.0)
        if len(ranked) > _MAX_LISTED_COUNT:
            findings.append(Finding(subtype, unlisted_count=len(ranked) - _MAX_LISTED_COUNT))
    return findings


def _needs_review(event: RhythmEvent) -> bool:
    if event.kind in (EventKind.BRADYCARDIA, EventKind.TACHYCARDIA):
        return not clinical.EXTREME_SLOW_BPM < (event.rate_bpm or 0.0) < clinical.EXTREME_FAST_BPM
    return event.kind != EventKind.SUPRAVENTRICULAR_RUN
