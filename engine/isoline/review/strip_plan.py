"""Chooses the report's strips: their times, leads and captions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from isoline.analysis.finding_types import FindingSubtype
from isoline.analysis.findings.severity import Urgency, classify_finding, rank_ischemia
from isoline.analysis.results import Analysis
from isoline.common.formatting import format_duration, format_microvolts
from isoline.common.intervals import TimeSet
from isoline.recordings.recording import Recording
from isoline.review.holter.finding_marks import find_view_time_s, get_finding
from isoline.review.marks import Mark, Verdict
from isoline.review.report_content import VERDICT_LABELS, ReportContent
from isoline.signal.measurements import ROW_S, Quality

MAX_EPISODE_STRIPS, MAX_FINDING_STRIPS, MAX_SYMPTOM_STRIPS = 12, 8, 8
MAX_STRIPS_PER_SUBTYPE = 3
LEADS_PER_STRIP = 3
_SETTLING_ROWS = 30
_MAX_SHIFT_S, _SHIFT_STEP_S = 15.0, 0.25


@dataclass(frozen=True)
class PlannedStrip:
    key: str
    time_s: float
    """The centre of the strip."""
    caption: str
    leads: tuple[int, ...]
    """The most telling lead comes first."""
    episode: Mark | None = None


def plan_strips(content: ReportContent) -> list[PlannedStrip]:
    """The strips from which the reviewer chooses, in time order. Each has signal in each of its leads."""
    analysis = content.analysis
    episodes = sorted(
        content.automatic_conclusion.ischemic_episodes,
        key=lambda episode: (
            getattr(episode, "verdict", None) != Verdict.CONFIRMED,
            rank_ischemia(analysis, episode),
        ),
    )
    by_subtype: dict[FindingSubtype, list[Mark]] = {}
    for mark in analysis.finding_marks:
        is_abnormal = classify_finding(finding := get_finding(mark)) != Urgency.ROUTINE
        is_stated = mark.verdict == Verdict.CONFIRMED or (is_abnormal and mark.verdict != Verdict.REJECTED)
        # The sample of every lead already shows the general shape of the beats.
        if is_stated and not finding.is_morphology:
            by_subtype.setdefault(finding.subtype, []).append(mark)
    # The most severe of every subtype precedes the second of any.
    findings = filter(
        None, chain(*zip_longest(*(marks[:MAX_STRIPS_PER_SUBTYPE] for marks in by_subtype.values())))
    )
    strips = [
        _plan_sample(analysis),
        *(
            _plan_episode(content, episode)
            for episode in episodes[:MAX_EPISODE_STRIPS]
            if isinstance(episode, Mark)
        ),
        *(_plan_finding(analysis, mark) for mark in list(findings)[:MAX_FINDING_STRIPS]),
        *(
            PlannedStrip(
                f"symptom {symptom.time_s:.0f}",
                symptom.time_s,
                f"Symptom: {symptom.text}",
                _select_leads(analysis, (), symptom.time_s)[:2],
            )
            for symptom in content.symptoms[:MAX_SYMPTOM_STRIPS]
        ),
    ]
    return sorted((strip for strip in strips if strip.leads), key=lambda strip: strip.time_s)


def plan_main_strip(content: ReportContent) -> PlannedStrip:
    """For the first page: the most severe finding or episode, or else a sample of the ECG."""
    analysis = content.analysis
    for subject in (statement.subject for statement in content.automatic_conclusion.statements):
        if isinstance(subject, Mark):
            strip = _plan_episode(content, subject)
        elif mark := next((mark for mark in analysis.finding_marks if mark.finding == subject), None):
            strip = _plan_finding(analysis, mark)
        else:
            continue
        if strip.leads:
            return strip
    return _plan_sample(analysis)


def find_strip_start_s(recording: Recording, centre_s: float, length_s: float) -> float:
    """Moves a strip out of a gap by the least distance. A readable row may lie mostly in one."""
    shifts_s = np.array(sorted(np.arange(-_MAX_SHIFT_S, _MAX_SHIFT_S, _SHIFT_STEP_S), key=abs))
    starts_s = np.clip(centre_s - length_s / 2 + shifts_s, 0.0, max(recording.duration_s - length_s, 0.0))
    missing = TimeSet(recording.gaps_s).measure_fraction(starts_s, starts_s + length_s)
    return float(starts_s[missing.round(2).argmin()])


def _plan_episode(content: ReportContent, mark: Mark) -> PlannedStrip:
    number = next(number for number, other in enumerate(content.marks, start=1) if other.key == mark.key)
    lead_text = f" in {mark.leads[0]}" if mark.leads else ""
    caption = (
        f"Episode {number}: {format_duration(mark.offset_s - mark.onset_s)}, "
        f"{format_microvolts(mark.peak_uv)}{lead_text} ({VERDICT_LABELS[mark.verdict]})"
    )
    leads = _select_leads(content.analysis, mark.leads, mark.extremum_s)[:LEADS_PER_STRIP]
    return PlannedStrip(mark.key, mark.extremum_s, caption, leads, mark)


def _plan_finding(analysis: Analysis, mark: Mark) -> PlannedStrip:
    finding = get_finding(mark)
    time_s = find_view_time_s(analysis, finding)
    caption = f"{finding.text.removesuffix('.')} ({VERDICT_LABELS[mark.verdict]})"
    return PlannedStrip(
        mark.key, time_s, caption, _select_leads(analysis, finding.leads, time_s)[:LEADS_PER_STRIP]
    )


def _plan_sample(analysis: Analysis) -> PlannedStrip:
    """The first row with the most readable leads, after the first five minutes if the duration allows."""
    has_signal = analysis.rows.quality != Quality.GAP
    score = analysis.readable.sum(axis=1) + np.isfinite(analysis.rows.heart_rate_bpm) + has_signal.sum(axis=1)
    order = np.roll(np.arange(len(score)), -min(len(score) // 2, _SETTLING_ROWS))
    row = int(order[score[order].argmax()])
    time_s = min((row + 0.5) * ROW_S, analysis.duration_s - min(analysis.duration_s, ROW_S) / 2)
    return PlannedStrip("sample", time_s, "A sample of every lead", _select_leads(analysis, (), time_s))


def _select_leads(analysis: Analysis, preferred_names: Sequence[str], time_s: float) -> tuple[int, ...]:
    """The leads with signal at `time_s`: `preferred_names` first, then the usual monitoring leads."""
    names, quality = analysis.lead_names, analysis.rows.quality[analysis.rows.get_index(time_s)]
    ordered: Iterable[str] = dict.fromkeys([*preferred_names, "II", "V5", *names])
    indices = (names.index(name) for name in ordered if name in names)
    return tuple(index for index in indices if quality[index] != Quality.GAP)
