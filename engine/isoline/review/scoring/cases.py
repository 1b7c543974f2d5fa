"""A recording's settled labels together with one model's analysis of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.cache import analyze_cached
from isoline.analysis.episodes import find_episodes
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.results import Analysis, RecordingMeasurements
from isoline.analysis.trend import compute_trend
from isoline.common.intervals import TimeSet, get_episode_times
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.review.labels import SettledLabels
from isoline.review.scoring.episode_scores import EpisodeScorer
from isoline.signal.measurements import ROW_S


@dataclass(frozen=True)
class ReviewedCase:
    labels: SettledLabels
    recording: Recording
    analysis: Analysis

    @property
    def measured(self) -> RecordingMeasurements:
        return RecordingMeasurements(self.analysis.beats, self.analysis.rows, self.analysis.windows)

    @cached_property
    def row_labels(self) -> NDArray[np.float32]:
        """For each row of the analysis: 1 ischemic, 0 not, NaN unlabelled."""
        labels = self.labels.compute_row_labels()[: len(self.analysis.time_s)]
        # The file may have grown since it was reviewed.
        return np.pad(labels, (0, len(self.analysis.time_s) - len(labels)), constant_values=np.nan)

    @cached_property
    def scorer(self) -> EpisodeScorer:
        """Only settled time is scored. An episode is scored also where the model finds no lead readable."""
        labels, middle_s = self.labels, np.arange(len(self.row_labels) * int(ROW_S)) + 0.5
        settled = (TimeSet.from_episodes(labels.episodes) & labels.recording.signal) | labels.negative
        return EpisodeScorer(get_episode_times(labels.episodes), settled.contains(middle_s))


def select_available_labels(
    labels: Sequence[SettledLabels], log: Callable[[str], object]
) -> list[SettledLabels]:
    """Returns the labels of the recordings that can be opened, and logs why each other one cannot."""
    available = []
    for item in labels:
        try:
            item.recording.open()
        except IsolineError as error:
            log(f"Left out: {error}")
        else:
            available.append(item)
    return available


def load_case(
    labels: SettledLabels, model: Path, progress: Callable[[float], object] | None = None
) -> ReviewedCase:
    recording = labels.recording.open()
    settings = replace(labels.recording.settings, reference_time_s=None)
    analysis = analyze_cached(recording, model=model, settings=settings, progress=progress)
    return ReviewedCase(labels, recording, analysis)


def apply_detector(analysis: Analysis, bundle: Bundle) -> Analysis:
    """Replaces the trend and the episodes by those of `bundle`, which must have the same lower levels."""
    measured = RecordingMeasurements(analysis.beats, analysis.rows, analysis.windows)
    analysis = replace(analysis, trend=compute_trend(measured, bundle))
    return replace(analysis, episodes=find_episodes(analysis, bundle.info.thresholds["episode"]))
