"""The automatic conclusion and urgency, for summary.json, the worklist and the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from isoline.analysis.finding_types import Finding, FindingKind, FindingSubtype
from isoline.analysis.findings import ischemia_statement
from isoline.analysis.findings.morphology import describe_unlikely_pattern
from isoline.analysis.findings.severity import (
    FREQUENT_ECTOPY_RANK,
    LOWEST_ABNORMAL_RANK,
    MIN_DURATION_FOR_EPISODES_S,
    ST_SUBTYPES,
    Rank,
    Urgency,
    classify_finding,
    classify_ischemia,
    find_worst_episode,
    get_highest_urgency,
    list_ranked_findings,
    rank_finding,
    rank_ischemia,
)
from isoline.analysis.findings.signal_limits import RECORDER_SUBTYPES
from isoline.analysis.results import Analysis, Episode, EpisodeKind
from isoline.analysis.territory import classify_territory
from isoline.common.formatting import format_duration
from isoline.common.intervals import TimeSet
from isoline.common.rolling_statistics import compute_median
from isoline.recordings.recording import Event
from isoline.signal.measurements import ROW_S

_MIN_ANALYSABLE_FRACTION = 0.5
_FREQUENT_ECTOPY_FRACTION = 0.05
_MIN_FREQUENT_BEAT_COUNT = 10
_MIN_UNCHANGING_S, _MAX_UNCHANGING_FRACTION = 7200.0, 0.2
_MAX_NAMED_LEADS = 6
_SUMMED_SUBTYPES = (FindingSubtype.ATRIAL_FIBRILLATION_EPISODE, FindingSubtype.PACED_RHYTHM)


@dataclass(frozen=True)
class Statement:
    rank: Rank
    urgency: Urgency
    text: str
    subject: Finding | Episode | None = None
    """The most severe of the findings or episodes that `text` describes."""


@dataclass(frozen=True)
class Conclusion:
    analysis: Analysis
    ischemic_episodes: Sequence[Episode]
    mimics: Sequence[Episode]
    """The rate-related episodes and axis shifts."""
    symptoms: Sequence[Event] = ()
    review_text: str = ""
    """The review status of the ischemic episodes, such as "1 confirmed, 2 not reviewed"."""
    risk_text: str = ""
    has_accepted_ischemia: bool = False
    """A reviewer has confirmed an episode or is uncertain of it, which is abnormal whatever its depth."""
    confirmed_findings: frozenset[Finding] = frozenset()
    """They are stated even if they are routine."""

    @classmethod
    def from_analysis(cls, analysis: Analysis, events: Sequence[Event] = ()) -> "Conclusion":
        ischemic = [episode for episode in analysis.episodes if episode.kind == EpisodeKind.ISCHEMIC]
        symptoms = [event for event in events if event.is_button_press]
        mimics = [episode for episode in analysis.episodes if episode.kind != EpisodeKind.ISCHEMIC]
        return cls(analysis, ischemic, mimics, symptoms)

    @property
    def ischemic_count(self) -> int:
        return len(self.ischemic_episodes)

    @property
    def can_judge_episodes(self) -> bool:
        return self.analysis.analysable_s >= MIN_DURATION_FOR_EPISODES_S or self.ischemic_count > 0

    @property
    def urgency(self) -> Urgency:
        """A recording whose ST could not be judged is never routine."""
        analysis = self.analysis
        required_s = min(MIN_DURATION_FOR_EPISODES_S, _MIN_ANALYSABLE_FRACTION * analysis.duration_s)
        default = Urgency.ROUTINE if analysis.analysable_s >= required_s else Urgency.UNREADABLE
        return get_highest_urgency([default, *(statement.urgency for statement in self.statements)])

    @cached_property
    def statements(self) -> list[Statement]:
        """One for each kind of abnormality, the most severe first."""
        by_subtype: dict[FindingSubtype, list[Finding]] = {}
        for finding in list_ranked_findings(self.analysis):
            is_stated = classify_finding(finding) != Urgency.ROUTINE or finding in self.confirmed_findings
            if is_stated and not self._is_redundant(finding):
                by_subtype.setdefault(finding.subtype, []).append(finding)
        statements = [
            Statement(
                rank_finding(findings[0]),
                # A pattern or block is routine only while it is the model's suspicion.
                Urgency.ABNORMAL if findings[0].is_morphology else classify_finding(findings[0]),
                _describe_findings(self.analysis, findings),
                findings[0],
            )
            for findings in by_subtype.values()
        ]
        if episodes := self.ischemic_episodes:
            worst = find_worst_episode(self.analysis, episodes)
            floor = Urgency.ABNORMAL if self.has_accepted_ischemia else Urgency.ROUTINE
            urgency = get_highest_urgency([classify_ischemia(self.analysis, worst), floor])
            text = ischemia_statement.describe_ischemia(
                self.analysis, episodes, self.symptoms, self.review_text, urgency == Urgency.ROUTINE
            )
            statements.append(Statement(rank_ischemia(self.analysis, worst), urgency, text, worst))
        statements += [
            Statement(rank, Urgency.ABNORMAL, text) for rank, text in self._describe_frequent_ectopy()
        ]
        return sorted(statements, key=lambda statement: statement.rank)

    @property
    def headline(self) -> str:
        """The first clause of `text`, without its parentheses."""
        return re.split(r"\.(?: |$)|: ", re.sub(r" \([^)]*\)", "", self.paragraphs[0]), maxsplit=1)[0]

    @property
    def episode_text(self) -> str:
        """Always states the analysable time and leads, and never reports "none found" without enough."""
        analysis = self.analysis
        if not analysis.analysable_s:
            reasons = [finding.text for finding in self._get_findings(FindingKind.NOT_ANALYSABLE)]
            return " ".join([*reasons, "Ischemia cannot be excluded."])
        names = [name for name, seconds in analysis.analysable_s_by_lead.items() if seconds]
        analysable, total = format_duration(analysis.analysable_s), format_duration(analysis.duration_s)
        leads = ", ".join(names) if len(names) <= _MAX_NAMED_LEADS else f"{len(names)} leads"
        scope = f"{analysable} analysable of {total} ({leads})"
        if self.ischemic_count:
            text = f"ST was judged in {scope}."
        elif self.can_judge_episodes:
            text = f"No ischemic episode found in {scope}."
        else:
            text = f"Too short to judge episodes: {scope}."
        if analysis.analysable_s < _MIN_ANALYSABLE_FRACTION * analysis.duration_s:
            text += " ST could not be read in most of the recording."
        return text

    @property
    def text(self) -> str:
        return " ".join(self.paragraphs)

    @cached_property
    def paragraphs(self) -> list[str]:
        """Abnormalities come first, so that "none found" is never read first or alone."""
        analysis = self.analysis
        texts = [statement.text for statement in self.statements]
        texts += [self.risk_text, self.episode_text]
        # Many rate-related episodes describe a recording better than a few minor ones of the other kind.
        is_main = len(self.mimics) > self.ischemic_count > 0 and self.urgency == Urgency.ROUTINE
        texts.insert(0 if is_main else len(texts), ischemia_statement.describe_mimics(self.mimics))
        texts.append(self._describe_unremarkable_rhythm())
        if not self.ischemic_episodes:
            texts.append(ischemia_statement.describe_symptoms(analysis, (), self.symptoms))
        texts += [
            finding.text
            for finding in analysis.findings
            if finding.subtype in (*RECORDER_SUBTYPES, FindingSubtype.EARLY_REPOLARISATION)
        ]
        if analysis.duration_s < MIN_DURATION_FOR_EPISODES_S and not self.statements:
            texts.append(describe_unlikely_pattern(analysis.pattern_probability))
        return list(filter(None, texts))

    def _is_redundant(self, finding: Finding) -> bool:
        """A resting pattern, which may be old, would only weaken the statement of an ST elevation."""
        if finding.subtype == FindingSubtype.RESTING_PATTERN and finding not in self.confirmed_findings:
            return any(other.subtype == FindingSubtype.ST_ELEVATION for other in self.analysis.findings)
        return self._is_part_of_episodes(finding)

    def _is_part_of_episodes(self, finding: Finding) -> bool:
        """Whether a sustained shift only repeats ischemic episodes that are at least as severe."""
        if finding.subtype not in ST_SUBTYPES or finding.onset_s is None or finding.offset_s is None:
            return False
        if finding.leads[0] not in self.analysis.lead_names:
            return False
        st_uv = finding.st_uv or 0.0
        episodes = [
            episode
            for episode in self.ischemic_episodes
            if episode.peak_uv * st_uv > 0
            and episode.onset_s < finding.offset_s
            and finding.onset_s < episode.offset_s
        ]
        urgency = get_highest_urgency(classify_ischemia(self.analysis, episode) for episode in episodes)
        if not episodes or urgency.rank > classify_finding(finding).rank:
            return False
        rows = self.analysis.rows
        span = slice(rows.get_index(finding.onset_s), rows.get_index(finding.offset_s) + 1)
        level_uv = rows.st_uv[span, self.analysis.lead_names.index(finding.leads[0])]
        shifted_s = self.analysis.time_s[span][level_uv / st_uv >= 0.5] + ROW_S / 2
        return 2 * int(TimeSet.from_episodes(episodes).contains(shifted_s).sum()) >= len(shifted_s)

    def _describe_frequent_ectopy(self) -> list[tuple[Rank, str]]:
        rhythm, texts = self.analysis.rhythm, []
        for name, count, rank in (
            ("ventricular", rhythm.ventricular_beats, FREQUENT_ECTOPY_RANK),
            ("supraventricular", rhythm.supraventricular_beats, LOWEST_ABNORMAL_RANK),
        ):
            if count >= max(_FREQUENT_ECTOPY_FRACTION * rhythm.beats, _MIN_FREQUENT_BEAT_COUNT):
                texts.append((rank, f"Frequent {name} ectopy: {count:,} beats ({count / rhythm.beats:.0%})."))
        return texts

    def _describe_unremarkable_rhythm(self) -> str:
        subjects = [statement.subject for statement in self.statements]
        if any(isinstance(subject, Finding) and subject.is_rhythm_event for subject in subjects):
            return ""
        rhythm = self.analysis.rhythm
        if not rhythm.rhythm_readable_s:
            return "The rhythm could not be read."
        rate_text = f"mean heart rate {rhythm.mean_rate_bpm:.0f}/min"
        return f"No atrial fibrillation, ventricular run or pause found; {rate_text}."

    def _get_findings(self, kind: FindingKind) -> list[Finding]:
        return [finding for finding in self.analysis.findings if finding.kind == kind]


def _describe_findings(analysis: Analysis, findings: Sequence[Finding]) -> str:
    """`findings` are of one subtype, the most severe first."""
    worst, notes = findings[0], []
    if worst.subtype == FindingSubtype.ST_ELEVATION and (territory := _find_territory(analysis, worst)):
        notes.append(f"likely {territory}")
    if worst.subtype == FindingSubtype.ST_ELEVATION and _is_unchanging(analysis, worst):
        notes.append("unchanged throughout, which also fits a normal variant or an old infarct")
    if worst.subtype == FindingSubtype.ST_DEPRESSION and _has_simultaneous_elevation(analysis, worst):
        notes.append("may be reciprocal")
    if len(findings) > 1 and worst.subtype in _SUMMED_SUBTYPES:
        total = format_duration(sum(finding.duration_s or 0.0 for finding in findings))
        notes.append(f"one of {len(findings):,} stretches, {total} in all")
    elif len(findings) > 1:
        notes.append(f"the most severe of {len(findings):,}")
    first_sentence, separator, remainder = worst.text.removesuffix(".").partition(". ")
    return f"{first_sentence} ({'; '.join(notes)}){separator}{remainder}." if notes else worst.text


def _has_simultaneous_elevation(analysis: Analysis, shift: Finding) -> bool:
    middle_s = ((shift.onset_s or 0.0) + (shift.offset_s or 0.0)) / 2
    return any(
        other.subtype == FindingSubtype.ST_ELEVATION
        and (other.onset_s or 0.0) <= middle_s < (other.offset_s or 0.0)
        and shift.leads[0] not in other.leads
        for other in analysis.findings
    )


def _is_unchanging(analysis: Analysis, shift: Finding) -> bool:
    """Whether each quarter of a recording of hours has the level of `shift`, with no episode."""
    if shift.leads[0] not in analysis.lead_names:
        return False
    lead = analysis.lead_names.index(shift.leads[0])
    level_uv = analysis.rows.st_uv[analysis.readable[:, lead], lead]
    if analysis.episodes or not shift.st_uv or len(level_uv) * ROW_S < _MIN_UNCHANGING_S:
        return False
    ratios = np.array([np.median(quarter) for quarter in np.array_split(level_uv, 4)]) / shift.st_uv
    return bool((np.abs(ratios - 1) <= _MAX_UNCHANGING_FRACTION).all())


def _find_territory(analysis: Analysis, shift: Finding) -> str | None:
    rows = slice(
        analysis.rows.get_index(shift.onset_s or 0.0), analysis.rows.get_index(shift.offset_s or 0.0) + 1
    )
    level_uv = compute_median(np.where(analysis.readable[rows], analysis.rows.st_uv[rows], np.nan).T)
    # Normal elevation in a lead that does not meet its own limit must not decide the wall.
    is_listed = np.isin(analysis.lead_names, shift.leads)
    return classify_territory(np.where(is_listed, level_uv, np.minimum(level_uv, 0.0)), analysis.lead_names)
