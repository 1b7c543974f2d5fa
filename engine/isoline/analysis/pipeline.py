"""The only path from a recording to its analysis, shared by the window, the command line and evaluation."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from isoline.analysis.confirmed_patient import load_patient
from isoline.analysis.episodes import find_episodes
from isoline.analysis.findings import safety_findings
from isoline.analysis.findings.morphology import find_morphology_findings
from isoline.analysis.findings.severity import sort_findings
from isoline.analysis.findings.sustained_shift import get_sex_and_age
from isoline.analysis.measurement import measure_incrementally
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.pattern import (
    compute_pattern_probability,
    find_reading_limits,
    sample_probabilities,
)
from isoline.analysis.model.registry import load_model
from isoline.analysis.results import Analysis, RecordingMeasurements, Settings
from isoline.analysis.trend import apply_fixed_reference, compute_trend
from isoline.recordings.recording import Recording
from isoline.signal.measurements import ROW_S

PIPELINE_VERSION = 6
"""Part of every cache key: increment it when the same file would give another result."""
DEFAULT_SETTINGS = Settings()
_FIRST_PARTIAL_S = 0.5
_PARTIAL_COST_RATIO = 6.0
"""The interval between partial results is at least this multiple of the time that one takes."""


def analyze(
    recording: Recording,
    *,
    model: str | Path | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    progress: Callable[[float], object] | None = None,
    partial: Callable[[Analysis], object] | None = None,
    threads: int | None = None,
) -> Analysis:
    """Analyses the recording with the bundle in the directory `model`, by default the active one.

    `progress` receives the completed fraction, and may raise `CancelledError`. `partial` periodically
    receives the analysis of the rows measured so far.
    """
    bundle = load_model(model)
    recording = replace(recording, patient=load_patient(recording))
    next_partial_s = time.monotonic() + _FIRST_PARTIAL_S
    chunks = measure_incrementally(
        recording, bundle, settings.points, threads, None, settings.forced_st_spans_s
    )
    with closing(chunks):
        for state in chunks:
            if progress:
                progress(0.95 * state.fraction)
            if partial and state.fraction < 1 and (started_s := time.monotonic()) >= next_partial_s:
                measured_part = replace(recording, duration_s=state.completed_rows * ROW_S)
                partial(interpret_measurements(measured_part, state.get_measurements(), bundle, settings))
                next_partial_s = started_s + max(_PARTIAL_COST_RATIO * (time.monotonic() - started_s), 1.0)
    analysis = interpret_measurements(recording, state.get_measurements(), bundle, settings)
    if progress:
        progress(1.0)
    return analysis


def interpret_measurements(
    recording: Recording,
    measured: RecordingMeasurements,
    bundle: Bundle,
    settings: Settings = DEFAULT_SETTINGS,
) -> Analysis:
    """The second half of the pipeline: from measurements to probabilities, episodes and findings."""
    patterns = sample_probabilities(bundle, measured, recording)
    pattern_probability, limits = compute_pattern_probability(patterns), find_reading_limits(bundle, patterns)
    findings = [
        *safety_findings(recording, measured.beats, measured.rows, measured.windows),
        *find_morphology_findings(measured.rows, recording.duration_s, limits, pattern_probability),
    ]
    analysis = Analysis(
        lead_names=recording.lead_names,
        duration_s=recording.duration_s,
        start=recording.start,
        settings=replace(settings, reference_time_s=None),
        model=bundle.info,
        beats=measured.beats,
        rows=measured.rows,
        windows=measured.windows,
        trend=compute_trend(measured, bundle),
        episodes=(),
        findings=sort_findings(findings),
        pattern_probability=pattern_probability,
        sex_and_age=get_sex_and_age(recording),
    )
    analysis = replace(analysis, episodes=find_episodes(analysis, bundle.info.thresholds["episode"]))
    return apply_reference_time(analysis, settings.reference_time_s)


def apply_reference_time(analysis: Analysis, time_s: float | None) -> Analysis:
    """Replaces the moving reference of `analysis` by the beat at `time_s`, if that is given."""
    if time_s is None:
        return analysis
    analysis = replace(
        analysis,
        settings=replace(analysis.settings, reference_time_s=time_s),
        trend=apply_fixed_reference(analysis.trend, analysis.rows.st_uv, time_s),
    )
    return replace(analysis, episodes=find_episodes(analysis, analysis.model.thresholds["episode"]))
