"""The conclusion's sentences on ischemic episodes, and on the symptoms and arrhythmia that go with them."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from isoline.analysis.findings.severity import rank_ischemia
from isoline.analysis.results import Analysis, Episode, EpisodeKind
from isoline.analysis.rhythm.event_types import VENTRICULAR_KINDS, EventKind
from isoline.analysis.territory import find_episode_territory
from isoline.clinical import UV_PER_MM
from isoline.common.formatting import format_count, format_duration
from isoline.common.intervals import TimeSet
from isoline.recordings.recording import Event

SYMPTOM_WINDOW_S = 300.0
"""A symptom this close to an episode belongs to it."""
REPERFUSION_WINDOW_S = 300.0
_MAX_NAMED_LEADS = _MAX_NAMED_SYMPTOMS = 3


def describe_ischemia(
    analysis: Analysis,
    episodes: Sequence[Episode],
    symptoms: Sequence[Event],
    review_text: str,
    is_minor: bool,
) -> str:
    """`is_minor` says that every episode is routine, which the wording must not contradict."""
    worst_by_direction: dict[bool, Episode] = {}
    for episode in sorted(episodes, key=partial(rank_ischemia, analysis)):
        if episode.leads and math.isfinite(episode.peak_uv):
            is_elevation = episode.peak_uv > 0
            worst = worst_by_direction.setdefault(is_elevation, episode)
            worst_by_direction[is_elevation] = max(worst, episode, key=lambda other: abs(other.peak_uv))
    is_single = len(episodes) == 1
    shifts = ", and ".join(
        _describe_shift(analysis, episode, is_single) for episode in worst_by_direction.values()
    )
    longest = format_duration(max(episode.offset_s - episode.onset_s for episode in episodes))
    total = format_duration(TimeSet.from_episodes(episodes).duration_s)
    extent = f" of {longest}" if is_single else f", the longest {longest}, {total} in all"
    review = f" ({review_text})" if review_text else ""
    count = format_count(len(episodes), "possible ischemic episode" if is_minor else "ischemic episode")
    name = "Minor transient ST" if is_minor else "Transient ST"
    sentences = [
        f"{name} {shifts or 'change, not measured'}: {count}{extent}{review}.",
        "Changes like this also occur in healthy people." if is_minor else "",
        _describe_onset_rate(analysis, episodes),
        describe_symptoms(analysis, episodes, symptoms),
        _describe_ventricular_events(analysis, episodes),
    ]
    return " ".join(filter(None, sentences))


def describe_mimics(mimics: Sequence[Episode]) -> str:
    sentences = []
    for kind, name in ((EpisodeKind.RATE_RELATED, "Rate-related"), (EpisodeKind.AXIS_SHIFT, "Positional")):
        if episodes := [episode for episode in mimics if episode.kind == kind]:
            measured = (episode for episode in episodes if episode.leads and math.isfinite(episode.peak_uv))
            largest = max(measured, key=lambda episode: abs(episode.peak_uv), default=None)
            shift = (
                f"{_format_size(largest, len(episodes) == 1)} in {largest.leads[0]}" if largest else "change"
            )
            sentences.append(
                f"{name} ST {shift}: {format_count(len(episodes), 'episode')}, not counted as ischemia."
            )
    return " ".join(sentences)


def _format_size(episode: Episode, is_single: bool) -> str:
    direction = "elevation" if episode.peak_uv > 0 else "depression"
    return f"{direction} of {'' if is_single else 'up to '}{abs(episode.peak_uv) / UV_PER_MM:.1f} mm"


def _describe_shift(analysis: Analysis, episode: Episode, is_single: bool) -> str:
    # The other leads of an episode may show the reciprocal change.
    deviation_uv = analysis.trend.st_deviation_uv[analysis.rows.get_index(episode.extremum_s)]
    by_lead = dict(zip(analysis.lead_names, deviation_uv.tolist(), strict=True))
    others = [name for name in episode.leads[1:] if by_lead.get(name, 0.0) * episode.peak_uv > 0]
    leads = ", ".join([episode.leads[0], *others][:_MAX_NAMED_LEADS])
    territory = find_episode_territory(analysis, episode)
    return f"{_format_size(episode, is_single)} in {leads}" + (f" (likely {territory})" if territory else "")


def _describe_onset_rate(analysis: Analysis, episodes: Sequence[Episode]) -> str:
    rates_bpm = analysis.rows.heart_rate_bpm[
        [analysis.rows.get_index(episode.onset_s) for episode in episodes]
    ]
    if not len(rates_bpm := rates_bpm[np.isfinite(rates_bpm)]):
        return ""
    limits = dict.fromkeys(f"{rate_bpm:.0f}" for rate_bpm in (rates_bpm.min(), rates_bpm.max()))
    return f"Heart rate at onset {' to '.join(limits)}/min."


def list_episode_symptoms(episode: Episode, symptoms: Sequence[Event]) -> list[Event]:
    return [
        symptom
        for symptom in symptoms
        if episode.onset_s - SYMPTOM_WINDOW_S <= symptom.time_s <= episode.offset_s + SYMPTOM_WINDOW_S
    ]


def describe_symptoms(analysis: Analysis, episodes: Sequence[Episode], symptoms: Sequence[Event]) -> str:
    """Ischemia is called silent only if the patient recorded some symptom, and so is known to report them."""
    if not symptoms:
        return "No symptoms were recorded." if episodes else ""
    by_episode = [list_episode_symptoms(episode, symptoms) for episode in episodes]
    related = dict.fromkeys(symptom for matches in by_episode for symptom in matches)
    sentences = []
    if symptomatic_count := sum(map(bool, by_episode)):
        names = "; ".join(list(dict.fromkeys(symptom.text for symptom in related))[:_MAX_NAMED_SYMPTOMS])
        sentences.append(
            f"{symptomatic_count:,} symptomatic ({names}), {len(episodes) - symptomatic_count:,} silent."
        )
    elif episodes:
        sentences.append("The ischemia was silent.")
    is_readable = [
        bool(analysis.readable[analysis.rows.get_index(symptom.time_s)].any())
        for symptom in symptoms
        if symptom not in related
    ]
    if readable_count := sum(is_readable):
        sentences.append(f"{format_count(readable_count, 'symptom')} without an ischemic episode.")
    if unreadable_count := len(is_readable) - readable_count:
        sentences.append(f"{format_count(unreadable_count, 'symptom')} where ST could not be read.")
    return " ".join(sentences)


def _describe_ventricular_events(analysis: Analysis, episodes: Sequence[Episode]) -> str:
    spans = TimeSet((episode.onset_s, episode.offset_s + REPERFUSION_WINDOW_S) for episode in episodes)
    events = [event for event in analysis.events if event.kind in VENTRICULAR_KINDS]
    if not (related := list(compress(events, spans.contains([event.onset_s for event in events])))):
        return ""
    name = "Ventricular arrhythmia"
    if fibrillation := [event for event in related if event.kind == EventKind.VENTRICULAR_FIBRILLATION]:
        name, related = "Ventricular fibrillation", fibrillation
    return (
        f"{name} began during an ischemic episode or within {format_duration(REPERFUSION_WINDOW_S)} after "
        f"one ({format_count(len(related), 'event')})."
    )
