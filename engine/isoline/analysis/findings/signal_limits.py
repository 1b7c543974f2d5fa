"""Unreadable time, unreadable leads, and recorder filters that distort ST."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.common.formatting import format_duration
from isoline.recordings.recording import Recording
from isoline.signal.measurements import ROW_S, Quality, Rows
from isoline.signal.quality import MIN_SIGNAL_S

# These qualify every statement about ST, so the conclusion quotes them.
RECORDER_SUBTYPES = (
    FindingSubtype.IMPLAUSIBLE_QRS_AMPLITUDE,
    FindingSubtype.IMPLAUSIBLE_QRS_WIDTH,
    FindingSubtype.HIGH_PASS_FILTER,
    FindingSubtype.HIGH_PASS_UNKNOWN,
    FindingSubtype.HIGH_PASS_REVERSED,
)
_MIN_READABLE_FRACTION = 0.8
_MAX_UNREADABLE_LEAD_FRACTION = 0.5


def find_unreadable_signal(recording: Recording, rows: Rows) -> list[Finding]:
    if not rows.has_clear_beats.any():
        return [_explain_not_analysable(recording, rows)]
    findings = []
    if not (rows.quality == Quality.READABLE).any():
        findings.append(
            Finding(FindingSubtype.NO_READABLE_LEAD, leads=recording.lead_names, quality=Quality.FILTERED)
        )
    # A last row of under half its length is ignored.
    row_count = max(round(recording.duration_s / ROW_S), 1)
    # A filter has its own finding, so here it does not make a row unreadable.
    quality = np.where(rows.has_clear_beats, Quality.READABLE, rows.quality)[:row_count]
    is_unreadable = (quality != Quality.READABLE).all(axis=1)
    unreadable_s = np.where(quality == Quality.READABLE, rows.missing_s[:row_count], ROW_S).min(axis=1)
    if (fraction := float(unreadable_s.mean() / ROW_S)) > 1 - _MIN_READABLE_FRACTION:
        is_mostly_short_gaps = unreadable_s[~is_unreadable].sum() > unreadable_s[is_unreadable].sum()
        fault = Quality.GAP if is_mostly_short_gaps else _find_main_fault(quality[is_unreadable])
        findings.append(Finding(FindingSubtype.UNREADABLE_TIME, time_fraction=fraction, quality=fault))
    for lead, lead_quality in zip(recording.leads, quality[~is_unreadable].T, strict=True):
        fraction = float(np.mean(lead_quality != Quality.READABLE)) if len(lead_quality) else 0.0
        if fraction > _MAX_UNREADABLE_LEAD_FRACTION:
            subtype = (
                FindingSubtype.UNREADABLE_LEAD
                if lead.is_amplitude_plausible
                else FindingSubtype.IMPOSSIBLE_AMPLITUDE
            )
            fault = _find_main_fault(lead_quality)
            findings.append(Finding(subtype, leads=(lead.name,), time_fraction=fraction, quality=fault))
    return findings


def find_high_pass_limits(recording: Recording) -> list[Finding]:
    lead_names = defaultdict(list)
    for lead in recording.leads:
        if lead.high_pass.is_reversed:
            lead_names[FindingSubtype.HIGH_PASS_REVERSED, lead.high_pass_hz].append(lead.name)
        elif lead.high_pass.distorts_st:
            subtype = (
                FindingSubtype.HIGH_PASS_FILTER if lead.high_pass_hz else FindingSubtype.HIGH_PASS_UNKNOWN
            )
            lead_names[subtype, lead.high_pass_hz].append(lead.name)
    return [
        Finding(subtype, leads=tuple(names), high_pass_hz=cutoff_hz)
        for (subtype, cutoff_hz), names in lead_names.items()
    ]


def _explain_not_analysable(recording: Recording, rows: Rows) -> Finding:
    leads = recording.lead_names
    if recording.duration_s >= MIN_SIGNAL_S:
        return Finding(FindingSubtype.NO_READABLE_LEAD, leads=leads, quality=_find_main_fault(rows.quality))
    return Finding(
        FindingSubtype.TOO_SHORT,
        leads=leads,
        duration_s=recording.duration_s,
        required_duration_s=MIN_SIGNAL_S,
    )


def _find_main_fault(quality: NDArray[np.integer]) -> Quality:
    return Quality(int(np.bincount(quality[quality != Quality.READABLE]).argmax()))


def format_readable_time(readable_s: float, duration_s: float) -> str:
    """The percentage is rounded down, so that 100% means the whole recording."""
    return f"{format_duration(readable_s)} ({int(100 * readable_s / duration_s + 1e-6)}%)"
