"""The one order of severity, and the urgency, for findings, episodes and whole recordings."""

import math
from collections.abc import Iterable
from enum import StrEnum
from functools import partial
from typing import TypeVar

import numpy as np

from isoline import clinical
from isoline.analysis.finding_types import Finding, FindingKind
from isoline.analysis.finding_types import FindingSubtype as Subtype
from isoline.analysis.findings.rhythm_findings import create_event, describe_event, rank_event
from isoline.analysis.results import Analysis, Episode


class Urgency(StrEnum):
    """From the most to the least pressing."""

    URGENT = "urgent"
    ABNORMAL = "abnormal"
    UNREADABLE = "unreadable"
    ROUTINE = "routine"

    @property
    def rank(self) -> int:
        return _URGENCY_RANKS[self]


_URGENCY_RANKS = {urgency: rank for rank, urgency in enumerate(Urgency)}


EpisodeT = TypeVar("EpisodeT", bound=Episode)
Rank = tuple[int, int, float]
"""Lower is more severe: the urgency, the position of the subtype, and the negated size."""

SUBTYPE_NAMES = {
    Subtype.VENTRICULAR_FIBRILLATION: "Ventricular fibrillation",
    Subtype.WIDE_COMPLEX_RUN: "Ventricular run",
    Subtype.PAUSE: "Pause",
    Subtype.ASYSTOLE_OR_CONTACT_LOSS: "Asystole or lost contact",
    Subtype.ST_ELEVATION: "Sustained ST elevation",
    Subtype.ST_DEPRESSION: "Sustained ST depression",
    Subtype.ATRIAL_FIBRILLATION_EPISODE: "Atrial fibrillation or flutter",
    Subtype.SLOW_RATE: "Slow heart rate",
    Subtype.FAST_RATE: "Fast heart rate",
    Subtype.SUPRAVENTRICULAR_RUN: "Supraventricular run",
    Subtype.PACED_RHYTHM: "Pacing",
    Subtype.CONDUCTION_BLOCK: "Bundle branch block",
    Subtype.RESTING_PATTERN: "Resting pattern of ischemia or infarction",
}
"""The findings that a reviewer can add. Urgent ones rank in this order."""
DECIDABLE_NAMES = SUBTYPE_NAMES | {
    Subtype.BUNDLE_BRANCH_BLOCK: "Possible bundle branch block",
    Subtype.PACING: "Possible pacing",
}
ST_SUBTYPES = (Subtype.ST_ELEVATION, Subtype.ST_DEPRESSION)
_URGENT_ORDER = tuple(SUBTYPE_NAMES)
# Below the urgent level, ischemia and atrial fibrillation matter more than a short run or pause.
_OTHER_ORDER = tuple(
    dict.fromkeys([*ST_SUBTYPES, Subtype.ATRIAL_FIBRILLATION_EPISODE, *DECIDABLE_NAMES, *Subtype])
)

MIN_DURATION_FOR_EPISODES_S = 120.0
"""An episode is a deviation from the patient's own level, which a shorter signal cannot establish."""
SUSTAINED_RHYTHM_S = 30.0
FAST_RUN_S, FAST_RUN_BPM = 10.0, 150.0
LONG_RUN_S = 120.0
MAX_MINOR_EPISODE_UV = 150.0
URGENT_PAUSE_S = 6.0
URGENT_SLOW_BPM, URGENT_FAST_BPM = 30.0, 180.0
URGENT_ELEVATION_UV, URGENT_DEPRESSION_UV = 200.0, 400.0
URGENT_ELEVATION_S = 20 * 60.0
PROLONGED_PACING_S = 10 * 60.0
FREQUENT_ECTOPY_RANK = (Urgency.ABNORMAL.rank, _OTHER_ORDER.index(Subtype.WIDE_COMPLEX_RUN), -math.inf)
LOWEST_ABNORMAL_RANK = (Urgency.ABNORMAL.rank, len(_OTHER_ORDER), 0.0)


def classify_finding(finding: Finding) -> Urgency:
    duration_s, rate_bpm = finding.duration_s or 0.0, finding.heart_rate_bpm
    is_sustained, is_abnormal = duration_s >= SUSTAINED_RHYTHM_S, True
    match finding.subtype:
        case Subtype.VENTRICULAR_FIBRILLATION | Subtype.ST_ELEVATION:
            is_urgent = True
        case Subtype.ST_DEPRESSION:
            is_urgent = abs(finding.st_uv or 0.0) >= URGENT_DEPRESSION_UV
        case Subtype.WIDE_COMPLEX_RUN:
            # A run whose beats could not be counted is taken as fast.
            rate_bpm = rate_bpm or FAST_RUN_BPM
            is_urgent = (is_sustained and rate_bpm >= clinical.TACHYCARDIA_BPM) or (
                duration_s >= FAST_RUN_S and rate_bpm >= FAST_RUN_BPM
            )
        case Subtype.PAUSE | Subtype.ASYSTOLE_OR_CONTACT_LOSS:
            is_urgent = duration_s >= URGENT_PAUSE_S
        case Subtype.SLOW_RATE if rate_bpm:
            is_urgent, is_abnormal = (
                is_sustained and rate_bpm < URGENT_SLOW_BPM,
                rate_bpm <= clinical.EXTREME_SLOW_BPM,
            )
        case Subtype.FAST_RATE if rate_bpm:
            is_urgent, is_abnormal = (
                is_sustained and rate_bpm >= URGENT_FAST_BPM,
                rate_bpm >= clinical.EXTREME_FAST_BPM,
            )
        case Subtype.ATRIAL_FIBRILLATION_EPISODE | Subtype.SUPRAVENTRICULAR_RUN:
            is_urgent = is_sustained and (rate_bpm or 0.0) >= URGENT_FAST_BPM
            # A slower, shorter run is often sinus tachycardia whose beats were taken as premature.
            is_abnormal = (
                finding.subtype == Subtype.ATRIAL_FIBRILLATION_EPISODE
                or duration_s >= LONG_RUN_S
                or (is_sustained and (rate_bpm or 0.0) >= FAST_RUN_BPM)
            )
        case Subtype.RESTING_PATTERN:
            # It stands for the ST analysis only where the recording is too short for episodes.
            is_urgent, is_abnormal = False, (finding.offset_s or 0.0) < MIN_DURATION_FOR_EPISODES_S
        case _ if finding.kind == FindingKind.NOT_ANALYSABLE:
            return Urgency.UNREADABLE
        case _:
            is_urgent, is_abnormal = (
                False,
                finding.subtype in (Subtype.PACED_RHYTHM, Subtype.CONDUCTION_BLOCK),
            )
    return Urgency.URGENT if is_urgent else Urgency.ABNORMAL if is_abnormal else Urgency.ROUTINE


def classify_ischemia(analysis: Analysis, episode: Episode) -> Urgency:
    """A shallow episode that falls short of the Holter rule is common in healthy people, and so routine."""
    is_shallow = not episode.meets_1x1x1 and abs(episode.peak_uv) < MAX_MINOR_EPISODE_UV
    if is_shallow or _is_normal_variation(analysis, episode):
        return Urgency.ROUTINE
    is_long = episode.offset_s - episode.onset_s >= URGENT_ELEVATION_S
    limit_uv = clinical.HOLTER_RULE_UV if is_long else URGENT_ELEVATION_UV
    is_urgent = episode.peak_uv >= limit_uv or episode.peak_uv <= -URGENT_DEPRESSION_UV
    return Urgency.URGENT if is_urgent else Urgency.ABNORMAL


def _is_normal_variation(analysis: Analysis, episode: Episode) -> bool:
    """Early repolarisation varies with rate and posture. As in an exercise test, depression in such a lead
    is measured from the PR segment, not from the elevated baseline."""
    variants = (finding for finding in analysis.findings if finding.subtype == Subtype.EARLY_REPOLARISATION)
    names = next((finding.leads for finding in variants), ())
    if not episode.leads or episode.leads[0] not in names:
        return False
    if not -URGENT_DEPRESSION_UV < episode.peak_uv < MAX_MINOR_EPISODE_UV:
        return False
    row = analysis.rows.get_index(episode.extremum_s)
    is_deviated = np.abs(analysis.trend.st_deviation_uv[row]) >= clinical.HOLTER_RULE_UV
    is_explained = np.isin(analysis.lead_names, names) & (analysis.rows.st_uv[row] > -clinical.HOLTER_RULE_UV)
    return bool(is_explained[is_deviated].all())


def rank_finding(finding: Finding) -> Rank:
    event = create_event(finding)
    if finding.subtype == Subtype.PACED_RHYTHM and event and event.duration_s >= PROLONGED_PACING_S:
        # It decides how all else is read, so it precedes the other abnormal findings.
        return Urgency.ABNORMAL.rank, -1, -event.duration_s
    return _make_rank(
        classify_finding(finding), finding.subtype, rank_event(event) if event else abs(finding.st_uv or 0.0)
    )


def rank_ischemia(analysis: Analysis, episode: Episode) -> Rank:
    """An episode ranks with the sustained shifts of its direction, by depth."""
    subtype = Subtype.ST_ELEVATION if episode.peak_uv > 0 else Subtype.ST_DEPRESSION
    size_uv = abs(episode.peak_uv) if episode.leads else 0.0
    return _make_rank(classify_ischemia(analysis, episode), subtype, size_uv)


def _make_rank(urgency: Urgency, subtype: Subtype, size: float) -> Rank:
    order = _URGENT_ORDER if urgency == Urgency.URGENT else _OTHER_ORDER
    return urgency.rank, order.index(subtype), -size


def find_worst_episode(analysis: Analysis, episodes: Iterable[EpisodeT]) -> EpisodeT:
    return min(episodes, key=partial(rank_ischemia, analysis))


def sort_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=rank_finding))


def list_ranked_findings(analysis: Analysis) -> tuple[Finding, ...]:
    """Every finding and rhythm event that a reviewer can decide, the most severe first."""
    timed = (
        finding
        for finding in analysis.findings
        if finding.subtype in DECIDABLE_NAMES and finding.onset_s is not None
    )
    return sort_findings(dict.fromkeys([*timed, *map(describe_event, analysis.events)]))


def get_highest_urgency(urgencies: Iterable[Urgency]) -> Urgency:
    return min(urgencies, key=lambda urgency: urgency.rank, default=Urgency.ROUTINE)
