"""The beat graph's inputs: each beat's shape against the patient's own templates, and its timing."""

from typing import NamedTuple

import numpy as np

from isoline.common.arrays import Array, pad_constant, sum_squares, view_windows
from isoline.common.rolling_statistics import compute_masked_median, compute_median
from isoline.signal.beats import BeatTable
from isoline.signal.measurements import BEAT_FIDUCIAL_SAMPLE, BEAT_SAMPLES, Floats

EPSILON = np.float32(1e-6)
MIN_SCALE_UV = 20.0
_REFERENCE_ROWS = 10
"""The reference beat is chosen among a row's template and those of this many rows before it."""
_MIN_REFERENCE_SIMILARITY = 0.8
PREVIOUS_BEATS, _NEXT_BEATS = 21, 2
_MIN_RECURRENCE_SIMILARITY = 0.8
_DEFAULT_RR_S, _RR_LIMITS_S = 0.8, (0.2, 2.5)
_FEATURE_LIMIT = 5.0
_POOL_STRIDE = -3
"""A third of a pool, from its last beat, gives the usual error. An odd stride samples bigeminy evenly."""
_QRS_SAMPLES, _MAX_LAG_SAMPLES = slice(BEAT_FIDUCIAL_SAMPLE - 9, BEAT_FIDUCIAL_SAMPLE + 11), 6
_MAX_PLAIN_ERROR, _MAX_PLAIN_RR_CHANGE, _MIN_PLAIN_RR_S = 0.15, 0.12, 0.45
_MIN_PLAIN_ENERGY_FRACTION = 0.25


class GraphInputs(NamedTuple):
    lead_features: Floats
    """[example, lead, feature]. The last feature is 1 for a usable lead, else 0."""
    shared_features: Floats
    """[example, feature]."""


def _design_shape_basis() -> Floats:
    """Maps a beat to its QRS at 100 Hz, its QRS slopes, its ST and T at 25 Hz, and its P wave's slopes."""
    identity = np.eye(BEAT_SAMPLES, dtype=np.float32)
    qrs = identity[:, _QRS_SAMPLES]
    pooled = identity[:, 2:-6].reshape(BEAT_SAMPLES, -1, 4).mean(axis=-1)
    outline = pooled[:, 3:15] - pooled[:, 3:15].mean(axis=1, keepdims=True)
    p_wave = np.diff(identity[:, 1:22].reshape(BEAT_SAMPLES, -1, 3).mean(axis=-1))
    return np.hstack([qrs - qrs.mean(axis=1, keepdims=True), outline, p_wave, qrs[:, 2:] - qrs[:, :-2]])


_SHAPE_BASIS = _design_shape_basis()
_QRS, _OUTLINE, _P_WAVE, _SLOPES = slice(0, 20), slice(20, 32), slice(32, 38), slice(38, 56)
_WAVE = slice(0, 32)
WAVE_FEATURE_COUNT = 2 * _WAVE.stop
"""The lead features start with the samples of the beat and of the reference."""
_PART_MATRIX = np.repeat(
    np.eye(4, dtype=np.float32),
    [part.stop - part.start for part in (_QRS, _OUTLINE, _P_WAVE, _SLOPES)],
    axis=0,
)
_AFTER_QRS = slice(BEAT_FIDUCIAL_SAMPLE + 10, BEAT_FIDUCIAL_SAMPLE + 26)


class BeatInputs(NamedTuple):
    inputs: GraphInputs
    beat: Array
    """The beats that `inputs` describes. The others are on time and match the reference, so are normal."""
    similarity: Floats
    """Every beat's correlation with its neighbours, laid out as by `view_neighbours`."""


class _Reference(NamedTuple):
    """Per row: the patient's conducted beat."""

    shape: Floats
    rr_s: Array
    width_s: Array


def build_beat_inputs(table: BeatTable) -> BeatInputs:
    """The result does not depend on any lead's polarity."""
    pools, row = table.pools, table.pools.row_of_beat
    shape: Floats = table.waves_uv @ _SHAPE_BASIS
    matches = table.morphology.matches_template
    template = average_pooled(shape, pools.beat_index, matches)
    row_rr_s = np.nan_to_num(
        compute_masked_median(table.rr_s[pools.beat_index], matches), nan=_DEFAULT_RR_S
    ).clip(*_RR_LIMITS_S)
    reference = _select_reference(template, row_rr_s, table)
    slopes = _combine_leads(shape[..., _SLOPES], table.lead_scale[:, row])
    padded_slopes = pad_constant(slopes.T, PREVIOUS_BEATS, _NEXT_BEATS, 0)
    neighbours = view_windows(padded_slopes, PREVIOUS_BEATS + 1 + _NEXT_BEATS).transpose(1, 2, 0)
    similarity = (neighbours @ slopes[..., None])[..., 0]

    beat = np.flatnonzero(~_is_plain(table, shape, row_rr_s, reference))
    recurrence = np.maximum(similarity[beat] - _MIN_RECURRENCE_SIMILARITY, 0)
    recurrence /= 1 - _MIN_RECURRENCE_SIMILARITY
    inputs = GraphInputs(
        _build_lead_features(table, beat, shape, template, reference.shape, recurrence),
        _build_shared_features(table, beat, similarity, recurrence, row_rr_s, reference),
    )
    return BeatInputs(inputs, beat, similarity)


def _is_plain(table: BeatTable, shape: Floats, row_rr_s: Array, reference: _Reference) -> Array:
    """Per beat: whether it is on time, and matches the reference in every clear lead."""
    row, reference_slopes = table.pools.row_of_beat, reference.shape[..., _SLOPES]
    energy = sum_squares(reference_slopes)
    # A lead at right angles to the QRS vector changes with every breath.
    energy = np.maximum(energy, _MIN_PLAIN_ENERGY_FRACTION * energy.max(axis=0)) + EPSILON
    error = sum_squares(shape[..., _SLOPES] - reference_slopes[:, row]) * (table.lead_weight / energy)[:, row]
    rr_change = np.abs(table.rr_s / np.stack([reference.rr_s, row_rr_s])[:, row] - 1).max(axis=0)
    is_on_time = (rr_change < _MAX_PLAIN_RR_CHANGE) & (table.rr_s >= _MIN_PLAIN_RR_S)
    return is_on_time & (error.max(axis=0) < _MAX_PLAIN_ERROR)


def _build_lead_features(
    table: BeatTable, beat: Array, shape: Floats, template: Floats, reference: Floats, recurrence: Floats
) -> Floats:
    """Compares `beat`, and the mean of its look-alike neighbours, with the template and the reference."""
    pools, row = table.pools, table.pools.row_of_beat[beat]
    used_row, row_index = np.unique(row, return_inverse=True)
    sample, is_filled = pools.beat_index[used_row, ::_POOL_STRIDE], pools.is_filled[used_row, ::_POOL_STRIDE]
    usual_error = compute_masked_median(
        _measure_part_errors(shape[:, sample], template[:, used_row, None]), is_filled
    )
    neighbour = (beat[:, None] + np.arange(-PREVIOUS_BEATS, _NEXT_BEATS + 1)).clip(0, shape.shape[1] - 1)
    weight = recurrence**2 / (sum_squares(recurrence)[:, None] + EPSILON)
    mean_shape = (weight[:, None] @ np.take(shape, neighbour, axis=1))[:, :, 0]
    shape, template, reference = shape[:, beat], template[:, row], reference[:, row]

    energy, mean_energy, reference_energy = (
        _sum_parts(beats * beats) + EPSILON for beats in (shape, mean_shape, reference)
    )
    scale_uv = np.sqrt(reference_energy[0] / 4) + MIN_SCALE_UV
    waves_uv = table.waves_uv[:, beat]
    roughness_uv = np.abs(np.diff(waves_uv[..., _AFTER_QRS], 2)).mean(axis=-1)
    logged = [
        1.01 - _sum_parts(shape * reference) / np.sqrt(energy * reference_energy),
        1.01 - _sum_parts(mean_shape * reference) / np.sqrt(mean_energy * reference_energy),
        _measure_part_errors(shape, template) + 0.01,
        usual_error[..., row_index] + 0.01,
        _measure_aligned_errors(waves_uv, reference[..., _SLOPES], table.lead_weight[:, row]) + 0.01,
    ]
    columns = [
        *(np.log(np.concatenate(logged)) / 2 + 1),
        *(np.log(np.concatenate([energy, mean_energy]) / np.tile(reference_energy, (2, 1, 1))) / 2),
        *(np.log(reference_energy / scale_uv**2) / 2),
        np.log((roughness_uv + 1) / scale_uv) + 3,
        np.log(scale_uv / 500),
        table.lead_weight[:, row],
        table.is_complete[:, beat],
    ]
    gain = (compute_polarity(reference[..., _QRS]) / scale_uv)[..., None]
    parts = [shape[..., _WAVE] * gain, reference[..., _WAVE] * gain, stack_features(columns)]
    return np.concatenate(parts, axis=-1).transpose(1, 0, 2)


def _measure_aligned_errors(waves_uv: Floats, reference_slopes: Floats, lead_weight: Floats) -> Floats:
    """[2, lead, beat]: the slopes' error and decorrelation at the lag that suits all leads best.

    The fiducial of a notched or biphasic QRS can jump between its deflections.
    """
    span_uv = waves_uv[..., _QRS_SAMPLES.start - _MAX_LAG_SAMPLES : _QRS_SAMPLES.stop + _MAX_LAG_SAMPLES]
    lagged = view_windows(span_uv[..., 2:] - span_uv[..., :-2], reference_slopes.shape[-1])
    product = np.einsum("lbsf,lbf->lbs", lagged, reference_slopes)
    energy, reference_energy = (
        sum_squares(lagged) + EPSILON,
        sum_squares(reference_slopes)[..., None] + EPSILON,
    )
    similarity = np.stack(
        [2 * product / (energy + reference_energy), product / np.sqrt(energy * reference_energy)]
    )
    lag = np.einsum("lbs,lb->bs", similarity[0], lead_weight).argmax(axis=1)
    return 1 - similarity[:, :, np.arange(len(lag)), lag]


def _sum_parts(values: Array) -> Array:
    """[..., feature] to [part, ...]: the sums over the QRS, the outline, the P wave and the slopes."""
    return (_PART_MATRIX.T @ values.reshape(-1, values.shape[-1]).T).reshape(-1, *values.shape[:-1])


def _measure_part_errors(first: Floats, second: Floats) -> Array:
    energy = _sum_parts(first * first) + _sum_parts(second * second)
    return 1 - 2 * _sum_parts(first * second) / (energy + EPSILON)


def view_neighbours(values: Array, fill_value: float) -> Array:
    """[beat] to [beat, neighbour]. The beat itself has the index PREVIOUS_BEATS."""
    padded = pad_constant(values, PREVIOUS_BEATS, _NEXT_BEATS, fill_value)
    return view_windows(padded, PREVIOUS_BEATS + 1 + _NEXT_BEATS)


def average_pooled(values: Floats, beat_index: Array, mask: Array) -> Floats:
    """[lead, beat, feature] to [lead, row, feature]: the mean over the slots of each pool in `mask`."""
    first_slot = mask.any(axis=0).argmax()
    beat_index, mask = beat_index[:, first_slot:], mask[:, first_slot:]
    weight = (mask / np.maximum(mask.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    return (weight[:, None] @ np.take(values, beat_index, axis=1))[:, :, 0]


def compute_polarity(qrs: Floats) -> Floats:
    """The sign of the third moment along the last axis."""
    return np.where(_multiply(qrs * qrs, qrs) < 0, np.float32(-1), np.float32(1))


def stack_features(columns: list[Array]) -> Floats:
    """Stacks along a new last axis. NaN becomes 0."""
    stacked = np.array(columns, np.float32)
    stacked[np.isnan(stacked)] = 0
    return np.moveaxis(stacked.clip(-_FEATURE_LIMIT, _FEATURE_LIMIT), 0, -1)


def _multiply(first: Floats, second: Floats) -> Floats:
    return np.einsum("...f,...f->...", first, second)


def _combine_leads(slopes: Floats, lead_scale: Floats) -> Floats:
    """[lead, example, feature] to unit vectors over all leads, [example, feature]."""
    combined = (slopes * lead_scale[..., None]).transpose(1, 0, 2).reshape(slopes.shape[1], -1)
    return combined / np.sqrt(sum_squares(combined) + EPSILON**2)[:, None]


def _select_reference(template: Floats, rr_s: Array, table: BeatTable) -> _Reference:
    """Each row's reference is the recent template that is most likely sinus.

    Votes favour narrow and slow beats, so that a ventricular or paced rhythm loses to the conducted one.
    """
    row, lead_scale = np.arange(len(rr_s)), table.lead_scale
    beat_count = table.morphology.matches_template.sum(axis=1)
    recent = np.maximum(row[:, None] + np.arange(-_REFERENCE_ROWS, 1), 0)
    slopes = _combine_leads(template[..., _SLOPES], lead_scale)[recent]
    is_similar = slopes @ slopes.transpose(0, 2, 1) > _MIN_REFERENCE_SIMILARITY
    slope_energy, qrs_energy = (
        (sum_squares(template[..., part]) * lead_scale**2).sum(axis=0) for part in (_SLOPES, _QRS)
    )
    weight = (beat_count * rr_s**2 * (slope_energy / (qrs_energy + EPSILON)) ** 2)[recent]
    members = is_similar[row, (is_similar * weight[:, None]).sum(axis=-1).argmax(axis=1)]
    members[:, -1] |= ~members.any(axis=1)
    mean_rr_s, width_s = (
        (values[recent] * members).sum(axis=1) / members.sum(axis=1)
        for values in (rr_s, table.row_j_point_s - table.row_onset_s)
    )
    return _Reference(average_pooled(template, recent, members), mean_rr_s, width_s)


def _build_shared_features(
    table: BeatTable,
    beat: Array,
    similarity: Floats,
    recurrence: Floats,
    row_rr_s: Array,
    reference: _Reference,
) -> Floats:
    row, morphology = table.pools.row_of_beat[beat], table.morphology
    all_log_rr = np.log(table.rr_s.clip(*_RR_LIMITS_S)).astype(np.float32)
    around_log_rr = view_neighbours(all_log_rr, np.nan)[beat]
    near_log_rr = around_log_rr[:, PREVIOUS_BEATS - 3 :].T
    previous_log_rr, log_rr, next_log_rr = near_log_rr[2:5]
    local_log_rr = compute_median(around_log_rr[:, PREVIOUS_BEATS - 8 :])
    cycle_log_rr = np.logaddexp(np.nan_to_num(log_rr), np.nan_to_num(next_log_rr)) - np.log(2)
    reference_log_rr = np.log(reference.rr_s)[row]
    recurrence_count = recurrence.sum(axis=1) + EPSILON

    def average_look_alikes(values: Array) -> Array:
        return _multiply(recurrence, np.nan_to_num(values)) / recurrence_count

    dominant = view_neighbours(morphology.is_dominant, True)[beat]
    width_s = view_neighbours(table.j_point_s - table.onset_s, 0)[beat]
    near = [PREVIOUS_BEATS + offset for offset in (-2, -1, 1, 2)]
    return stack_features(
        [
            *(3 * (near_log_rr - local_log_rr)),
            4 * (log_rr - previous_log_rr),
            4 * (next_log_rr - log_rr),
            4 * (cycle_log_rr - local_log_rr),
            2 * log_rr,
            2 * local_log_rr,
            3 * (log_rr - np.log(row_rr_s)[row]),
            3 * (log_rr - reference_log_rr),
            3 * (local_log_rr - reference_log_rr),
            np.log(morphology.rr_irregularity[row] + 0.01) + 3,
            *similarity[beat][:, near].T,
            *dominant[:, [*near, PREVIOUS_BEATS]].T,
            4 * dominant.mean(axis=1) - 3,
            np.log(recurrence_count) - 1,
            4 * average_look_alikes(around_log_rr - local_log_rr[:, None]),
            4 * average_look_alikes(np.diff(around_log_rr, append=np.nan)),
            20 * (table.onset_s[beat] - table.row_onset_s[row]),
            20 * (table.j_point_s[beat] - table.row_j_point_s[row]),
            20 * width_s[:, PREVIOUS_BEATS] - 2,
            20 * (average_look_alikes(width_s) - reference.width_s[row]),
            20 * reference.width_s[row] - 2,
        ]
    )
