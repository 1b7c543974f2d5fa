"""Experts' ST annotations as labels on the 10 s rows of an analysis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.results import Episode, EpisodeKind
from isoline.clinical import FORECAST_HORIZON_S
from isoline.common.intervals import get_episode_times
from isoline.recordings.recording import Recording
from isoline.review.exchange.st_notation import LabelledEpisode, StAnnotations, merge_leads
from isoline.review.scoring.episode_scores import EpisodeCounts, EpisodeScorer, get_ischemic_times
from isoline.signal.measurements import ROW_S

LEARNING_PERIOD_S = 5 * 60
"""EC57 leaves a record's first minutes unscored."""
RECOVERY_S = 5 * 60.0
"""The forecast is not scored this soon after an episode."""
NO_EPISODE = -1
KINDS = tuple(EpisodeKind)
"""A row's label is an index into this, or NO_EPISODE."""
_READ_BLOCK_S = 3600

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class RowLabels:
    annotations: StAnnotations
    episodes: tuple[LabelledEpisode, ...]
    """Leads merged. They may lie in gaps or past the signal's end."""
    lead_scored_seconds: Mask
    """[second, lead]: there is signal, the experts could read it, and the learning period is over."""
    kind: NDArray[np.int8]
    lead_kind: NDArray[np.int8]
    """[row, lead]."""
    lead_scored: Mask
    """[row, lead]."""
    to_onset_s: NDArray[np.float64]
    """From the row's start to the next ischemic onset; infinite if there is none."""
    forecast_scored: Mask

    @property
    def scored(self) -> Mask:
        return np.asarray(self.lead_scored.any(axis=1))

    @property
    def ischemic(self) -> Mask:
        return self.kind == KINDS.index(EpisodeKind.ISCHEMIC)

    @property
    def lead_ischemic(self) -> Mask:
        return self.lead_kind == KINDS.index(EpisodeKind.ISCHEMIC)

    @property
    def forecast(self) -> Mask:
        return self.to_onset_s <= FORECAST_HORIZON_S

    @cached_property
    def scorer(self) -> EpisodeScorer:
        return EpisodeScorer(
            get_ischemic_times(self.episodes), np.asarray(self.lead_scored_seconds.any(axis=1))
        )

    def score_either_kind(self, detected: Iterable[Episode], min_peak_uv: float = 0.0) -> EpisodeCounts:
        """Ischemic and rate-related episodes together. `min_peak_uv` selects the episodes that are counted on
        each side; they may match one of any size on the other."""
        scored_seconds = np.asarray(self.lead_scored_seconds.any(axis=1))
        sides: list[list[Episode | LabelledEpisode]] = [
            [episode for episode in side if episode.kind != EpisodeKind.AXIS_SHIFT]
            for side in (self.episodes, detected)
        ]
        all_reference, all_detected = (get_episode_times(side) for side in sides)
        deep_reference, deep_detected = (
            get_episode_times(episode for episode in side if not abs(episode.peak_uv) < min_peak_uv)
            for side in sides
        )
        found = EpisodeScorer(deep_reference, scored_seconds).score(all_detected)
        right = EpisodeScorer(all_reference, scored_seconds).score(deep_detected)
        return replace(right, reference=found.reference, matched_reference=found.matched_reference)


def label_rows(recording: Recording, annotations: StAnnotations) -> RowLabels:
    """Annotations of leads that the recording lacks are left out."""
    leads = range(len(recording.leads))
    time_s = np.arange(math.ceil(recording.duration_s / ROW_S)) * ROW_S
    seconds = np.column_stack([_find_seconds_with_signal(recording, lead, len(time_s)) for lead in leads])
    seconds[:LEARNING_PERIOD_S] = False
    for span in annotations.unreadable:
        if span.lead in leads:
            seconds[int(span.onset_s) : math.ceil(span.offset_s), span.lead] = False
    lead_scored = seconds.reshape(len(time_s), int(ROW_S), len(leads)).mean(axis=1) >= 0.5

    present = [episode for episode in annotations.episodes if episode.lead in leads]
    episodes = merge_leads(present)
    ischemic = [episode for episode in episodes if episode.kind == EpisodeKind.ISCHEMIC]
    onsets_s = np.array([*(episode.onset_s for episode in ischemic if episode.has_onset), np.inf])
    forecast_scored = np.asarray(lead_scored.any(axis=1))
    for episode in ischemic:
        forecast_scored[slice(*np.searchsorted(time_s, [episode.onset_s, episode.offset_s + RECOVERY_S]))] = 0
    return RowLabels(
        annotations=annotations,
        episodes=episodes,
        lead_scored_seconds=seconds,
        kind=label_row_kinds(episodes, len(time_s)),
        lead_kind=np.column_stack(
            [
                label_row_kinds([episode for episode in present if episode.lead == lead], len(time_s))
                for lead in leads
            ]
        ),
        lead_scored=lead_scored,
        to_onset_s=onsets_s[np.searchsorted(onsets_s, time_s, side="right")] - time_s,
        forecast_scored=forecast_scored,
    )


def label_row_kinds(episodes: Iterable[LabelledEpisode], row_count: int) -> NDArray[np.int8]:
    """A row has the kind of the episode at its midpoint. Ischemia takes precedence over a mimic."""
    middle_s = (np.arange(row_count) + 0.5) * ROW_S
    kinds = np.full(row_count, NO_EPISODE, np.int8)
    for episode in sorted(episodes, key=lambda episode: -KINDS.index(episode.kind)):
        rows = slice(*np.searchsorted(middle_s, [episode.onset_s, episode.offset_s]))
        kinds[rows] = KINDS.index(episode.kind)
    return kinds


def _find_seconds_with_signal(recording: Recording, lead: int, row_count: int) -> Mask:
    """Based on the samples, not on the product's quality: time that it marks unreadable is still scored."""
    total_s = row_count * int(ROW_S)
    present = np.zeros(total_s, bool)
    for start_s in range(0, total_s, _READ_BLOCK_S):
        count = min(_READ_BLOCK_S, total_s - start_s)
        finite = np.isfinite(recording.read(lead, start_s, start_s + count))
        edges = np.linspace(0, len(finite), count + 1).astype(int)
        present[start_s : start_s + count] = 2 * np.add.reduceat(finite, edges[:-1], dtype=int) >= np.diff(
            edges
        )
    return present
