"""The signal stage: from a chunk of a recording to its beats, rows and windows."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from isoline.clinical import FAST_HEART_RATE_BPM, FAST_ST_POINT_AFTER_J_S, ST_POINT_AFTER_J_S
from isoline.common.arrays import Array, pad_constant, view_windows
from isoline.recordings.recording import Recording
from isoline.signal.averaging import (
    BeatAverages,
    average_beats,
    measure_st_slope_uv_per_s,
    measure_t_amplitude_uv,
    select_window_beats,
)
from isoline.signal.baseline import measure_level_uv, remove_wander
from isoline.signal.beats import BOUNDARY_SMOOTHING_ROWS, MARGIN_S, BeatTable, find_beats
from isoline.signal.conditioning.high_pass import mark_filtered_leads
from isoline.signal.measurements import (
    QRS_SAMPLES,
    ROW_S,
    WAVEFORM_STEPS_PER_ROW,
    Beats,
    Chunk,
    Floats,
    MeasurementPoints,
    Quality,
    Rows,
    Windows,
)
from isoline.signal.motion import measure_motion
from isoline.signal.quality import classify_quality, has_distinct_qrs, has_regular_beats
from isoline.signal.rhythm import measure_activity, measure_rhythm
from isoline.signal.traces import FS_HZ, Traces, measure_missing_s, read_traces

_ECG_HISTORY_ROWS = 2
_ROWS_BEFORE = BOUNDARY_SMOOTHING_ROWS + _ECG_HISTORY_ROWS + 9
"""The summed look-back of detection, boundary smoothing and quality classification."""
_ROWS_AFTER = 2
_ISOELECTRIC_BEFORE_ONSET_S = 0.02
_MIN_DELINEATION_FS_HZ = 100.0
_EARLIEST_LOW_RATE_ISOELECTRIC_S = -0.058
_RATE_BLEND_BPM = 4.0
"""The ST point is interpolated over this range, so that ST is continuous at the rate limit."""
_MIN_RR_RATIO = 0.7
"""After an RR interval below this fraction of the median, the PR segment overlaps the T wave."""
_AUTOMATIC_POINTS = MeasurementPoints()


@dataclass(frozen=True)
class RhythmClassification:
    label: Array
    is_beat: Array
    """Per detection: false for the waves of ventricular fibrillation."""
    quality: Array
    """Per row: READABLE, or the rhythm that makes ST unfit to read."""
    has_conducted_beats: Array
    """Per row: whether it holds an ECG, even if a noisy and irregular one."""
    waveform: Array
    waveform_rate_bpm: Array
    atrial_fibrillation_probability: Array


def _classify_by_template(traces: Traces, table: BeatTable) -> RhythmClassification:
    row_count = len(table.row_onset_s)
    return RhythmClassification(
        label=table.label,
        is_beat=np.ones(len(table.label), bool),
        quality=np.zeros(row_count, np.uint8),
        has_conducted_beats=np.zeros(row_count, bool),
        waveform=np.zeros((row_count, WAVEFORM_STEPS_PER_ROW), np.uint8),
        waveform_rate_bpm=np.full(row_count, np.nan),
        atrial_fibrillation_probability=np.full(row_count, np.nan),
    )


def measure_chunk(
    recording: Recording,
    first_row: int,
    stop_row: int,
    points: MeasurementPoints = _AUTOMATIC_POINTS,
    require_precise_st: bool = True,
    classify_rhythm: Callable[[Traces, BeatTable], RhythmClassification] = _classify_by_template,
) -> Chunk:
    """Measures rows `first_row` up to `stop_row`, and reads the margins that they need. Thread-safe.

    `classify_rhythm` sets the beats' labels and excludes rows from ST. It never changes an averaged beat.
    """
    origin_row = max(first_row - _ROWS_BEFORE, 0)
    end_row = max(min(stop_row + _ROWS_AFTER, ceil(recording.duration_s / ROW_S)), stop_row)
    traces = read_traces(recording, round(origin_row * ROW_S) - MARGIN_S, round(end_row * ROW_S) + MARGIN_S)
    table = find_beats(traces)
    pools, morphology = table.pools, table.morphology
    rhythm = classify_rhythm(traces, table)

    isoelectric_s = _apply_override(points.isoelectric_s, _locate_isoelectric_s(recording, table))
    j_point_s = _apply_override(points.j_point_s, table.row_j_point_s)
    st_point_s = _apply_override(points.st_point_s, j_point_s + _compute_st_delay_s(morphology.median_rr_s))
    is_normal = table.label == "N" if require_precise_st else morphology.is_dominant & table.has_qrs_signal
    averages, step_uv = _remove_wander_and_average(table, is_normal, isoelectric_s, st_point_s)

    motion_g, posture_change_deg = measure_motion(recording, origin_row, end_row)
    fault = traces.fault[:, MARGIN_S * FS_HZ : -MARGIN_S * FS_HZ]
    quality = classify_quality(fault, averages, pools, morphology, step_uv, motion_g)
    if not require_precise_st:
        is_imprecise = np.isin(quality, (Quality.NOISE, Quality.WANDER, Quality.TOO_FEW_BEATS))
        quality[is_imprecise & has_distinct_qrs(averages, pools, morphology)] = Quality.READABLE
    has_rhythm = (quality == Quality.READABLE).any(axis=0) | has_regular_beats(pools, morphology)
    has_rhythm |= rhythm.has_conducted_beats
    has_rhythm &= np.bincount(pools.row_of_beat[~rhythm.is_beat], minlength=len(has_rhythm)) == 0
    label = _unclassify_noise(rhythm, has_rhythm, pools.row_of_beat)
    quality = _apply_rhythm_quality(quality, rhythm)
    readable = quality == Quality.READABLE
    qrs_uv = _mask_invalid(readable.T, averages.qrs_uv.T)
    quality = mark_filtered_leads(quality, recording.leads)
    readable = quality == Quality.READABLE

    per_row = {
        **measure_rhythm(rhythm.label, table.rr_s, pools.row_of_beat, end_row - origin_row),
        "atrial_fibrillation_probability": rhythm.atrial_fibrillation_probability,
        "isoelectric_s": isoelectric_s,
        "qrs_onset_s": table.row_onset_s,
        "j_point_s": j_point_s,
        "st_point_s": st_point_s,
    }
    per_lead = {
        "noise_uv": averages.st_error_uv,
        "st_uv": averages.st_uv,
        "j_point_uv": measure_level_uv(averages.beat_uv, j_point_s),
        "st_slope_uv_per_s": measure_st_slope_uv_per_s(averages.beat_uv, st_point_s),
        "t_uv": measure_t_amplitude_uv(averages.beat_uv, st_point_s, morphology.median_rr_s),
    }
    output_rows = slice(first_row - origin_row, stop_row - origin_row)
    rows = Rows(
        quality=np.ascontiguousarray(quality[:, output_rows].T),
        qrs_uv=qrs_uv[output_rows],
        missing_s=measure_missing_s(fault, recording.duration_s - origin_row * ROW_S)[output_rows],
        activity=measure_activity(traces, table.detections, MARGIN_S)[output_rows],
        waveform=rhythm.waveform[output_rows],
        waveform_rate_bpm=_to_float32(rhythm.waveform_rate_bpm[output_rows]),
        motion_g=motion_g[output_rows],
        posture_change_deg=posture_change_deg[output_rows],
        **{name: _mask_invalid(has_rhythm, values)[output_rows] for name, values in per_row.items()},
        **{name: _mask_invalid(readable.T, values.T)[output_rows] for name, values in per_lead.items()},
    )
    window_beat_index = select_window_beats(averages.is_averaged, pools)[:, output_rows].transpose(1, 0, 2)
    is_output = rhythm.is_beat & (table.time_s >= first_row * ROW_S) & (table.time_s < stop_row * ROW_S)
    return Chunk(
        first_row,
        _select_beats(table, label, is_output, points),
        rows,
        _build_windows(table, window_beat_index, readable.T[output_rows]),
        table.waves_uv[..., QRS_SAMPLES].transpose(1, 0, 2)[is_output],
    )


def _unclassify_noise(rhythm: RhythmClassification, has_rhythm: Array, row_of_beat: Array) -> Array:
    """Returns the labels, with Q where the last rows showed no ECG: noise resembles ventricular beats."""
    has_ecg = pad_constant(has_rhythm | rhythm.waveform.any(axis=1), _ECG_HISTORY_ROWS, 0, False)
    has_recent_ecg = view_windows(has_ecg, _ECG_HISTORY_ROWS + 1).max(axis=1)
    return np.where(has_recent_ecg[row_of_beat], rhythm.label, "Q")


def _apply_rhythm_quality(quality: Array, rhythm: RhythmClassification) -> Array:
    """The rhythm explains a readable row. A ventricular waveform also explains one that seemed noise."""
    has_signal = ~np.isin(quality, (Quality.GAP, Quality.FLAT))
    is_explained = (quality == Quality.READABLE) | (has_signal & rhythm.waveform.any(axis=1))
    return np.where(is_explained & (rhythm.quality != Quality.READABLE), rhythm.quality, quality)


def _locate_isoelectric_s(recording: Recording, table: BeatTable) -> Array:
    """At a low sampling rate the QRS onset is found too early, which would put the point on the P wave."""
    isoelectric_s = table.row_onset_s - _ISOELECTRIC_BEFORE_ONSET_S
    if max(lead.fs_hz for lead in recording.leads) >= _MIN_DELINEATION_FS_HZ:
        return isoelectric_s
    return np.maximum(isoelectric_s, np.minimum(_EARLIEST_LOW_RATE_ISOELECTRIC_S, -table.row_j_point_s))


def _remove_wander_and_average(
    table: BeatTable, is_normal: Array, isoelectric_s: Array, st_point_s: Array
) -> tuple[BeatAverages, Floats]:
    """Corrects `table.waves_uv` in place. Also returns the baseline change after each beat."""
    pools, row = table.pools, table.pools.row_of_beat
    is_knot = table.is_complete & is_normal
    step_uv, has_next_knot = remove_wander(table.waves_uv, table.time_s, isoelectric_s[row], is_knot)
    padded_normal = pad_constant(is_normal, 1, 1, True)
    is_early = table.rr_s < _MIN_RR_RATIO * table.morphology.median_rr_s[row]
    preferred = has_next_knot & padded_normal[:-2] & padded_normal[2:] & ~is_early
    allowed = is_knot[:, pools.beat_index] & table.morphology.matches_template
    return average_beats(table.waves_uv, pools, allowed, preferred, st_point_s), step_uv


def _apply_override(override_s: float | None, automatic_s: Array) -> Array:
    return automatic_s if override_s is None else np.full(len(automatic_s), override_s)


def _compute_st_delay_s(rr_s: Array) -> Array:
    rates_bpm = [FAST_HEART_RATE_BPM, FAST_HEART_RATE_BPM + _RATE_BLEND_BPM]
    return np.interp(np.nan_to_num(60 / rr_s), rates_bpm, [ST_POINT_AFTER_J_S, FAST_ST_POINT_AFTER_J_S])


def _select_beats(table: BeatTable, label: Array, in_chunk: Array, points: MeasurementPoints) -> Beats:
    j_point_s = np.where(
        table.morphology.is_dominant, _apply_override(points.j_point_s, table.j_point_s), table.j_point_s
    )
    return Beats(
        table.time_s[in_chunk],
        label[in_chunk],
        _to_float32(table.onset_s[in_chunk]),
        _to_float32(j_point_s[in_chunk]),
        np.zeros(np.count_nonzero(in_chunk), np.int16),
    )


def _build_windows(table: BeatTable, beat: Array, readable: Array) -> Windows:
    """`beat` holds beat indices, [row, lead, position in the window]."""
    rr_s = np.where(np.isnan(table.rr_s), table.morphology.median_rr_s[table.pools.row_of_beat], table.rr_s)
    beats_uv = table.waves_uv[np.arange(len(table.waves_uv))[:, None], beat]
    parts = (beats_uv, table.time_s[beat], _to_float32(rr_s[beat]))
    for part in parts:
        part[~readable] = np.nan
    return Windows(*parts)


def _mask_invalid(is_valid: Array, values: Array) -> Floats:
    return _to_float32(np.where(is_valid, values, np.nan))


def _to_float32(values: Array) -> Floats:
    return np.ascontiguousarray(values, np.float32)
