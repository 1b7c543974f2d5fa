"""Explains the probability at one time, using only ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import RESAMPLING
from isoline.analysis.detection.reference_attention import compute_attention
from isoline.analysis.explanation.description_matching import find_closest_descriptions
from isoline.analysis.explanation.integrated_gradients import (
    EXPLAINED_HALF_SPAN_ROWS,
    Attribution,
    LeadIntegrationPath,
)
from isoline.analysis.explanation.lead_selection import rank_leads
from isoline.analysis.explanation.results import Explanation, LeadExplanation
from isoline.analysis.explanation.sentence import describe_measurements
from isoline.analysis.measurement import measure_signal
from isoline.analysis.model.bundle import Bundle, GraphRunner
from isoline.analysis.model.registry import list_models, load_model
from isoline.analysis.results import Analysis
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.signal.measurements import (
    BEAT_SAMPLES,
    BEAT_TIME_S,
    BEATS_PER_WINDOW,
    ROW_S,
    Chunk,
    Floats,
    Quality,
)

EXPLAINED_LEADS = 3
"""This many leads are explained. The cost is linear in their number."""
COMPLETENESS_TOLERANCE = 0.015
MIN_STEPS, MAX_STEPS = 10, 160
# The edges of P and T are conventional, not delineated. Those of T scale with the square root of RR.
_P_WAVE_BEFORE_QRS_S = (0.20, 0.04)
_T_ONSET_AFTER_J_AT_60_BPM_S = 0.12
_QT_AT_60_BPM_S = 0.46
_NO_PROBABILITY_REASONS = {
    Quality.READABLE: "the readable signal is too short to hold a reference to deviate from",
    Quality.GAP: "there is no signal",
    Quality.FLAT: "the signal is flat",
    Quality.CLIPPED: "the signal is clipped",
    Quality.NOISE: "the signal is too noisy to read ST",
    Quality.WANDER: "the baseline wanders too much to read ST",
    Quality.TOO_FEW_BEATS: "there are too few normal beats to read ST",
    Quality.PACED: "the rhythm is paced",
    Quality.BUNDLE_BRANCH_BLOCK: "the beats show bundle branch block",
    Quality.VENTRICULAR_RHYTHM: "the rhythm is ventricular",
    Quality.CALIBRATION: "the signal is the recorder's calibration pulses",
    Quality.FILTERED: "the recorder's high-pass filter distorts ST",
}


def explain(
    recording: Recording, analysis: Analysis, at_s: float, *, model: str | Path | None = None
) -> Explanation:
    """Raises IsolineError if the model gave no probability at `at_s`.

    `model` is the directory of the bundle that made `analysis`, needed only if it is not in the workspace.
    """
    bundle = _load_matching_bundle(analysis, model)
    paths = build_lead_paths(bundle, analysis, at_s)
    attributions = integrate_paths(paths)
    row, primary_path = int(at_s // ROW_S), paths[0]
    stop_row = min(row + EXPLAINED_HALF_SPAN_ROWS + 1, len(analysis.time_s))
    first_row = max(row - EXPLAINED_HALF_SPAN_ROWS, 0)
    chunk = measure_signal(
        recording, bundle, analysis.settings.points, first_row, stop_row, analysis.settings.forced_st_spans_s
    )
    leads = tuple(_explain_lead(analysis, chunk, *pair) for pair in zip(paths, attributions, strict=True))
    reference_rows, reference_weights = _compute_reference_weights(primary_path)
    return Explanation(
        at_s=at_s,
        probability=float(analysis.trend.ischemia_probability[row]),
        leads=leads,
        temporal_time_s=analysis.time_s[reference_rows],
        temporal_attention=reference_weights / reference_weights.max(),
        segment_shares=_compute_segment_fractions(analysis, row, leads),
        scale_shares=_compute_scale_fractions(paths, attributions),
        completeness_error=compute_completeness_error(attributions),
        descriptions=find_closest_descriptions(bundle, analysis, chunk, row, primary_path.lead),
        sentence=describe_measurements(analysis, row, primary_path.lead),
    )


def _load_matching_bundle(analysis: Analysis, model: str | Path | None) -> Bundle:
    candidates = (entry.directory for entry in list_models() if entry.digest == analysis.model.digest)
    bundle = load_model(model or next(candidates, None))
    if bundle.info.digest != analysis.model.digest:
        raise IsolineError(
            f"The model that made this analysis ({analysis.model.name}) is not available to explain it."
        )
    return bundle


def build_lead_paths(runner: GraphRunner, analysis: Analysis, at_s: float) -> list[LeadIntegrationPath]:
    """Returns one integration path per explained lead, in the order of `rank_leads`."""
    if not 0 <= at_s < analysis.duration_s:
        raise IsolineError(
            f"Nothing to explain at {at_s:g} s: the analysis covers 0 to {analysis.duration_s:g} s."
        )
    row = int(at_s // ROW_S)
    probability = analysis.trend.lead_probability[row]
    scored_leads = np.flatnonzero(np.isfinite(probability))
    if not len(scored_leads):
        quality = Quality(analysis.rows.quality[row].min())
        raise IsolineError(f"Nothing to explain here: {_NO_PROBABILITY_REASONS[quality]}.")
    leads = rank_leads(analysis, row)[:EXPLAINED_LEADS]
    return [LeadIntegrationPath(runner, analysis, lead, row) for lead in leads.tolist()]


def integrate_paths(paths: Sequence[LeadIntegrationPath]) -> list[Attribution]:
    """Doubles the steps of the lead with the largest error until COMPLETENESS_TOLERANCE is met."""
    attributions = [path.integrate(MIN_STEPS) for path in paths]
    while compute_completeness_error(attributions) > COMPLETENESS_TOLERANCE:
        index = int(np.argmax([attribution.shortfall for attribution in attributions]))
        if attributions[index].steps >= MAX_STEPS:
            break
        attributions[index] = paths[index].integrate(2 * attributions[index].steps)
    return attributions


def compute_completeness_error(attributions: Sequence[Attribution]) -> float:
    return sum(attribution.shortfall for attribution in attributions) / max(
        sum(abs(attribution.change) for attribution in attributions), 1e-6
    )


def _compute_reference_weights(path: LeadIntegrationPath) -> tuple[NDArray[np.intp], Floats]:
    """Returns the rows that the reference attention read, and the weight of each in the reference beat."""
    keys, attention = compute_attention(path.runner, path.segment, path.minute_index)
    source_row = path.segment.minutes.row[keys]
    rows, position = np.unique(source_row.ravel(), return_inverse=True)
    return rows, np.bincount(position, attention.repeat(source_row.shape[1])).astype(np.float32)


def _explain_lead(
    analysis: Analysis, chunk: Chunk, path: LeadIntegrationPath, attribution: Attribution
) -> LeadExplanation:
    """The graph reads a linear function of each row's beats, so its attributions map exactly onto them."""
    rows, first_slot, position = np.unique(path.source_row[path.is_explained], True, True)
    row_gradients = np.zeros((len(rows), BEAT_SAMPLES), np.float32)
    np.add.at(row_gradients, position, attribution.mean_gradients.beats_uv[path.is_explained] @ RESAMPLING)
    beats_uv = chunk.windows.beats_uv[rows - chunk.first_row, path.lead]
    scale = path.scale / BEATS_PER_WINDOW
    values = scale * row_gradients[:, None] * (beats_uv - path.reference_uv)
    # A window with fewer than ten clean beats repeats some. The attributions of the repeats are summed.
    time_s, first, beat = np.unique(
        chunk.windows.beat_time_s[rows - chunk.first_row, path.lead].ravel(), True, True
    )
    gradients = np.zeros((len(time_s), BEAT_SAMPLES), np.float32)
    np.add.at(gradients, beat, values.reshape(-1, BEAT_SAMPLES))
    (sample_attention,) = path.runner.run("episode", path.build_feed(path.end))["sample_attention"]
    attention = sample_attention[np.nonzero(path.is_explained)[0][first_slot]] @ RESAMPLING
    return LeadExplanation(
        lead=analysis.lead_names[path.lead],
        probability=float(analysis.trend.lead_probability[path.row, path.lead]),
        beat_time_s=time_s,
        beats_uv=beats_uv.reshape(-1, BEAT_SAMPLES)[first],
        reference_uv=path.reference_uv,
        attention=attention[first // BEATS_PER_WINDOW] / attention.max(),
        gradients=gradients,
    )


def _compute_segment_fractions(
    analysis: Analysis, row: int, leads: Sequence[LeadExplanation]
) -> dict[str, float]:
    # Summing over the beats before taking the magnitude cancels uncorrelated noise.
    weight: Floats = np.sum([np.abs(lead.gradients.sum(axis=0)) for lead in leads], axis=0)
    onset_s, j_point_s = analysis.rows.qrs_onset_s[row], analysis.rows.j_point_s[row]
    rr_scale = np.sqrt(60 / np.nan_to_num(analysis.rows.heart_rate_bpm[row], nan=60.0))
    t_onset_s = max(j_point_s + _T_ONSET_AFTER_J_AT_60_BPM_S * rr_scale, analysis.rows.st_point_s[row] + 0.02)
    edges_s = {
        "p": (onset_s - _P_WAVE_BEFORE_QRS_S[0], onset_s - _P_WAVE_BEFORE_QRS_S[1]),
        "qrs": (onset_s, j_point_s),
        "st": (j_point_s, t_onset_s),
        "t": (t_onset_s, max(onset_s + _QT_AT_60_BPM_S * rr_scale, t_onset_s + 0.1)),
    }
    segment_masks = {
        name: (first <= BEAT_TIME_S) & (stop > BEAT_TIME_S) for name, (first, stop) in edges_s.items()
    }
    segment_masks["other"] = ~np.any(list(segment_masks.values()), axis=0)
    return _normalize_magnitudes(
        {name: float(weight[samples].sum()) for name, samples in segment_masks.items()}
    )


def _compute_scale_fractions(
    paths: Sequence[LeadIntegrationPath], attributions: Sequence[Attribution]
) -> dict[str, float]:
    """The explained beats' shape; the heart rate; and the shape of the beats before and after."""
    magnitudes = np.zeros(3)
    for path, attribution in zip(paths, attributions, strict=True):
        beats, rhythm = attribution.values
        magnitudes += np.abs([beats[path.is_explained].sum(), rhythm.sum(), beats[~path.is_explained].sum()])
    return _normalize_magnitudes(dict(zip(("beat", "inter_beat", "trend"), magnitudes.tolist(), strict=True)))


def _normalize_magnitudes(magnitudes: dict[str, float]) -> dict[str, float]:
    total = sum(magnitudes.values())
    return {
        name: magnitude / total if total else 1 / len(magnitudes) for name, magnitude in magnitudes.items()
    }
