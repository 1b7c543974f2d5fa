"""The measurements of the recording after reperfusion."""

from dataclasses import dataclass

import numpy as np

from isoline.analysis.results import Analysis
from isoline.analysis.rhythm.event_types import VENTRICULAR_KINDS, RhythmEvent
from isoline.risk.imputation import Doubles
from isoline.risk.reperfusion_entry import Reperfusion
from isoline.risk.rhythm import RhythmSummary, summarize_rhythm
from isoline.risk.row_statistics import select_rows_between
from isoline.risk.st_resolution import ResolutionClass, StResolution, measure_resolution
from isoline.signal.measurements import ROW_S

READING_MINUTES = (30, 60, 90, 180)
PRE_TREATMENT_S = 30 * 60.0
ECG_SPAN_S = 60.0 * READING_MINUTES[-1]
MIN_ECG_S = 30 * 60.0
MEASUREMENT_COUNT = len(READING_MINUTES) + 5


@dataclass(frozen=True)
class CourseReading:
    minutes: int
    time_s: float
    resolution_percent: float
    """NaN when it could not be read."""
    rhythm: RhythmSummary
    """Since the reading before."""

    @property
    def resolution_class(self) -> ResolutionClass | None:
        return ResolutionClass.from_percent(self.resolution_percent)


@dataclass(frozen=True)
class Course:
    resolution: StResolution
    readings: tuple[CourseReading, ...]
    rhythm_before: RhythmSummary
    runs: tuple[RhythmEvent, ...]
    """After treatment."""


def measure_course(analysis: Analysis, reperfusion: Reperfusion) -> Course:
    treatment_s = reperfusion.time_s
    resolution = measure_resolution(analysis, reperfusion)
    runs = [event for event in analysis.events if event.kind in VENTRICULAR_KINDS]
    times_s = [treatment_s + 60.0 * minutes for minutes in (0, *READING_MINUTES)]
    readings = tuple(
        CourseReading(
            minutes,
            time_s,
            resolution.compute_percent_at(time_s),
            summarize_rhythm(analysis, runs, since_s, time_s),
        )
        for minutes, since_s, time_s in zip(READING_MINUTES, times_s[:-1], times_s[1:], strict=True)
    )
    before = summarize_rhythm(analysis, runs, treatment_s - PRE_TREATMENT_S, treatment_s)
    return Course(resolution, readings, before, tuple(run for run in runs if run.onset_s >= treatment_s))


def compute_ecg_features(analysis: Analysis, reperfusion: Reperfusion, course: Course) -> Doubles | None:
    """The risk head's ECG input, from the three hours after treatment; None if too little is readable.

    MEASUREMENT_COUNT measurements come first (NaN where unknown), then the network's mean embedding.
    """
    stop_s = reperfusion.time_s + ECG_SPAN_S
    rows = select_rows_between(reperfusion.time_s, stop_s)
    readable = analysis.readable[rows]
    has_embedding = analysis.windows.has_embedding[rows]
    if readable.any(axis=1).sum() * ROW_S < MIN_ECG_S or not has_embedding.any():
        return None
    rhythms = [reading.rhythm for reading in course.readings]
    measurements = [
        *(np.clip(reading.resolution_percent, -50.0, 100.0) for reading in course.readings),
        any(elevation.onset_s < stop_s for elevation in course.resolution.renewed),
        _average_finite([rhythm.heart_rate_bpm for rhythm in rhythms]),
        np.log1p(_average_finite([rhythm.rmssd_ms for rhythm in rhythms])),
        np.log1p(_average_finite([rhythm.ventricular_per_hour for rhythm in rhythms])),
        np.log1p(sum(run.onset_s < stop_s for run in course.runs)),
    ]
    return np.concatenate(
        [measurements, analysis.windows.embedding[rows][has_embedding].mean(axis=0, dtype=float)]
    )


def _average_finite(values: list[float]) -> float:
    finite = [value for value in values if np.isfinite(value)]
    return float(np.mean(finite)) if finite else np.nan
