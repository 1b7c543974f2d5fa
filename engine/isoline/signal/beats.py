"""Detects, aligns, classifies and delineates the beats in `Traces`."""

from dataclasses import dataclass

import numpy as np

from isoline.common.arrays import Array, pad_constant, view_windows
from isoline.common.rolling_statistics import compute_masked_median
from isoline.signal.beat_detection import Detections, detect_beats
from isoline.signal.beat_pools import BeatPools, gather_pools
from isoline.signal.delineation import find_boundaries
from isoline.signal.filtering import extract_segments
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES, ROW_S, Floats
from isoline.signal.morphology import Morphology, align_beats, compare_beats, match_earlier_templates
from isoline.signal.rhythm import compute_rr_intervals_s, label_beats
from isoline.signal.traces import FS_HZ, Traces

MARGIN_S = 1
"""Traces extend this far beyond their rows, so that every beat's segment is complete."""
BOUNDARY_SMOOTHING_ROWS = 6
"""A row's boundaries are the median over it and the rows with a similar template among this many before."""
_QRS_SPAN_S = (-0.06, 0.06)
_MEASURED_SPAN_S = (-0.14, 0.3)
_PLACEHOLDER_BEFORE_END_S = 0.8 * MARGIN_S
_LEVEL_OFFSET_UV = 20
"""Limits the gain of a lead with a very small QRS."""
_MIN_TEMPLATE_BEATS = 3


@dataclass(frozen=True)
class BeatTable:
    time_s: Array
    rr_s: Array
    label: Array
    """From the row's template alone. It selects the beats that are averaged."""
    onset_s: Array
    j_point_s: Array
    waves_uv: Floats
    """[lead, beat, sample], before baseline correction."""
    is_complete: Array
    """[lead, beat]: no sample is missing from the PR segment to the T wave."""
    has_qrs_signal: Array
    """Per beat: no sample of the QRS is missing in some lead."""
    pools: BeatPools
    morphology: Morphology
    row_onset_s: Array
    row_j_point_s: Array
    detections: Detections
    lead_weight: Floats
    lead_scale: Floats
    """[lead, row]: each lead's weight from 0 to 1, and the gain that scales its QRS to that weight."""


def find_beats(traces: Traces) -> BeatTable:
    length = traces.uv.shape[1]
    row_count = round((length / FS_HZ - 2 * MARGIN_S) / ROW_S)
    detections = detect_beats(traces)
    position = detections.position
    position = position[(position >= MARGIN_S * FS_HZ) & (position < length - MARGIN_S * FS_HZ)]
    if len(position) == 0:
        # A placeholder beat outside every row keeps the arrays non-empty.
        position = np.array([length - _PLACEHOLDER_BEFORE_END_S * FS_HZ])
    lead_weight, lead_scale = _compute_lead_weights(detections)
    pools = gather_pools(position / FS_HZ - MARGIN_S, row_count)
    position = align_beats(traces.uv, position, compute_rr_intervals_s(traces, position), pools, lead_scale)

    pools = gather_pools(position / FS_HZ - MARGIN_S, row_count)
    row = pools.row_of_beat
    rr_s = compute_rr_intervals_s(traces, position)
    waves_uv = extract_segments(traces.uv, position - BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES)
    morphology = compare_beats(waves_uv, rr_s, pools, lead_scale)
    row_onset_s, row_j_point_s = _find_row_boundaries(waves_uv, pools, morphology, lead_weight)
    onset_s, j_point_s = row_onset_s[row], row_j_point_s[row]
    is_non_dominant = ~morphology.is_dominant
    onset_s[is_non_dominant], j_point_s[is_non_dominant] = find_boundaries(
        waves_uv[:, is_non_dominant], lead_weight[:, row[is_non_dominant]]
    )

    def has_signal(span_s: tuple[float, float]) -> Array:
        return ~traces.has_fault_between(position + span_s[0] * FS_HZ, position + span_s[1] * FS_HZ)

    label = label_beats(morphology, row, waves_uv, j_point_s - onset_s, row_j_point_s - row_onset_s)
    has_qrs_signal = has_signal(_QRS_SPAN_S).any(axis=0)
    label[~has_qrs_signal] = "Q"
    return BeatTable(
        time_s=position / FS_HZ + traces.start_s,
        rr_s=rr_s,
        label=label,
        onset_s=onset_s,
        j_point_s=j_point_s,
        waves_uv=waves_uv,
        is_complete=has_signal(_MEASURED_SPAN_S),
        has_qrs_signal=np.asarray(has_qrs_signal),
        pools=pools,
        morphology=morphology,
        row_onset_s=row_onset_s,
        row_j_point_s=row_j_point_s,
        detections=detections,
        lead_weight=lead_weight,
        lead_scale=lead_scale,
    )


def _compute_lead_weights(detections: Detections) -> tuple[Floats, Floats]:
    """Returns [lead, row]: each lead's weight, and the gain that scales its QRS envelope to that weight."""
    shape = (len(detections.lead_weight), -1, round(ROW_S))
    weight = detections.lead_weight[:, MARGIN_S:-MARGIN_S].reshape(shape).mean(axis=-1)
    weight /= np.maximum(weight.max(axis=0), 1e-12)
    level_uv = detections.lead_level_uv[:, MARGIN_S:-MARGIN_S].reshape(shape).max(axis=-1)
    return weight, weight / (level_uv + _LEVEL_OFFSET_UV)


def _find_row_boundaries(
    waves_uv: Floats, pools: BeatPools, morphology: Morphology, lead_weight: Floats
) -> tuple[Array, Array]:
    count = np.count_nonzero(morphology.matches_template, axis=1)
    weight = (morphology.matches_template / np.maximum(count, 1)[:, None]).astype(np.float32)
    templates_uv = (weight[:, None] @ np.take(waves_uv, pools.beat_index, axis=1))[:, :, 0]
    boundaries_s = np.stack(find_boundaries(templates_uv, lead_weight))
    recent_s = pad_constant(
        np.where(count >= _MIN_TEMPLATE_BEATS, boundaries_s, np.nan), BOUNDARY_SMOOTHING_ROWS, 0, np.nan
    )
    is_similar = match_earlier_templates(morphology.template, BOUNDARY_SMOOTHING_ROWS)
    smoothed_s = compute_masked_median(view_windows(recent_s, BOUNDARY_SMOOTHING_ROWS + 1), is_similar)
    onset_s, j_point_s = np.where(np.isnan(smoothed_s), boundaries_s, smoothed_s)
    return onset_s, j_point_s
