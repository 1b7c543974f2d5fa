"""Outputs of the pattern graph: the resting pattern, and conditions that make ST uninterpretable."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.window_inputs import PATTERN_OUTPUTS, build_window_inputs, get_lead_ids
from isoline.analysis.results import RecordingMeasurements
from isoline.common.arrays import Array, apply_sigmoid
from isoline.recordings.recording import Recording
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import Chunk, Floats, Quality

SAMPLED_ROWS = 200
MAX_SHORT_RECORDING_ROWS = 3
"""A longer recording with no readable row is taken for noise, and gets no pattern."""
MIN_LIMIT_FRACTION = 0.25
"""A condition is reported when it is detected in this fraction of the sampled rows."""
LIMIT_SUBTYPES = (FindingSubtype.BUNDLE_BRANCH_BLOCK, FindingSubtype.PACING)
"""Their values are names in PATTERN_OUTPUTS."""


def _classify_windows(
    bundle: Bundle, measured: RecordingMeasurements, lead_names: Sequence[str], row: NDArray[np.intp]
) -> Floats:
    """For rows with an embedding: calibrated probabilities of PATTERN_OUTPUTS."""
    ids, windows = get_lead_ids(lead_names), measured.windows
    lead_sets, lead_set_of_row = np.unique(
        measured.rows.quality[row] == Quality.READABLE, axis=0, return_inverse=True
    )
    probability = np.empty((len(row), len(PATTERN_OUTPUTS)), np.float32)
    for index, lead_set in enumerate(lead_sets):
        members, lead = np.flatnonzero(lead_set_of_row == index), np.flatnonzero(lead_set)
        window_index = row[members, None], lead
        probability[members], _ = _run_pattern_graph(
            bundle, windows.mean_beat_uv[window_index], ids[lead], windows.embedding[window_index]
        )
    return probability


def sample_probabilities(bundle: Bundle, measured: RecordingMeasurements, recording: Recording) -> Floats:
    """[sampled row, PATTERN_OUTPUTS], evenly over the readable part of the recording."""
    readable = np.flatnonzero(measured.windows.has_embedding.any(axis=1))
    if not len(readable) and len(measured.rows.quality) <= MAX_SHORT_RECORDING_ROWS:
        return _classify_unreadable_rows(bundle, recording, len(measured.rows.quality))
    index = np.linspace(0, len(readable) - 1, min(len(readable), SAMPLED_ROWS)).round().astype(int)
    return _classify_windows(bundle, measured, recording.lead_names, readable[index])


def _classify_unreadable_rows(bundle: Bundle, recording: Recording, row_count: int) -> Floats:
    """[row with a distinct QRS, PATTERN_OUTPUTS]. ST stays unreadable in the analysis.

    In a few seconds, ectopy, fibrillation or a small QRS leave too few clean beats to measure ST, and
    declining those ECGs would decline mostly abnormal ones.
    """
    chunk = measure_chunk(recording, 0, row_count, require_precise_st=False)
    has_qrs = chunk.rows.quality == Quality.READABLE
    probabilities = [np.empty((0, len(PATTERN_OUTPUTS)), np.float32)]
    for row in np.flatnonzero(has_qrs.any(axis=1)).tolist():
        probabilities.append(classify_chunk_row(bundle, chunk, recording.lead_names, row)[0])
    return np.concatenate(probabilities)


def classify_chunk_row(
    bundle: Bundle, chunk: Chunk, lead_names: Sequence[str], row: int
) -> tuple[Floats, Floats]:
    """[1, PATTERN_OUTPUTS] and [1, text dimension], for a `row` of the chunk that has a readable lead."""
    lead = np.flatnonzero(chunk.rows.quality[row] == Quality.READABLE)
    inputs = build_window_inputs(chunk, np.full_like(lead, row), lead)
    embedding = bundle.run("window", inputs._asdict())["embedding"]
    lead_ids = get_lead_ids(lead_names)[lead]
    return _run_pattern_graph(bundle, inputs.beats_uv.mean(axis=1)[None], lead_ids, embedding[None])


def _run_pattern_graph(
    bundle: Bundle, mean_beat_uv: Array, lead_ids: Array, embedding: Array
) -> tuple[Floats, Floats]:
    """`mean_beat_uv` and `embedding` are [window, lead, ...]. Returns probabilities and text vectors."""
    window_lead_ids = np.tile(lead_ids, (len(mean_beat_uv), 1))
    outputs = bundle.run(
        "pattern", {"mean_beat_uv": mean_beat_uv, "lead_ids": window_lead_ids, "embedding": embedding}
    )
    calibration = bundle.manifest.calibration["pattern"]
    nearest = min(calibration, key=lambda count: abs(np.log(int(count) / len(lead_ids))))
    slope, intercept = np.array(calibration[nearest], np.float32).T
    return apply_sigmoid(slope * outputs["logits"] + intercept), outputs["text_vector"]


def compute_pattern_probability(probabilities: Floats) -> float | None:
    return (
        float(np.median(probabilities[:, PATTERN_OUTPUTS.index("pattern")])) if len(probabilities) else None
    )


def find_reading_limits(bundle: Bundle, probabilities: Floats) -> list[Finding]:
    findings = []
    for subtype in LIMIT_SUBTYPES:
        is_detected = probabilities[:, PATTERN_OUTPUTS.index(subtype)] >= bundle.info.thresholds[subtype]
        if is_detected.any() and is_detected.mean() >= MIN_LIMIT_FRACTION:
            findings.append(
                Finding(subtype, time_fraction=float(is_detected.mean()) if len(is_detected) > 1 else None)
            )
    return findings
