"""Runs the rhythm graphs on one chunk: beat labels, and the rows whose rhythm makes ST unfit to read."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from isoline.analysis.rhythm.beat_features import (
    PREVIOUS_BEATS,
    GraphInputs,
    build_beat_inputs,
    view_neighbours,
)
from isoline.analysis.rhythm.row_features import build_row_inputs
from isoline.analysis.rhythm.waveform import RunGraph, detect_ventricular_waveform
from isoline.clinical import WIDE_QRS_S
from isoline.common.arrays import (
    Array,
    apply_sigmoid,
    apply_softmax,
    divide_or_nan,
    pad_constant,
    view_windows,
)
from isoline.common.intervals import TimeSet
from isoline.common.rolling_statistics import compute_masked_median
from isoline.signal.beats import MARGIN_S, BeatTable
from isoline.signal.chunks import RhythmClassification
from isoline.signal.measurements import QRS_SAMPLES, ROW_S, WAVEFORM_STEP_S, Floats, Quality, Waveform
from isoline.signal.morphology import MAX_REGULAR_IRREGULARITY, match_earlier_templates
from isoline.signal.traces import FS_HZ, Traces

BEAT_GRAPH = "rhythm_beat"
CONDUCTION_GRAPH = "rhythm_conduction"
ATRIAL_GRAPH = "rhythm_atrial"

_BATCH_SIZE = 1024
_PLAIN_BEAT_LOGITS = np.array([7, 0, 0, 0], np.float32)
_MIN_VOTING_SIMILARITY, _NEIGHBOUR_WEIGHT = 0.9, 0.5
_MIN_VENTRICULAR_PROBABILITY, _MIN_IN_RUN_PROBABILITY = 0.5, 0.1
_MIN_SUPRAVENTRICULAR_PROBABILITY = 0.5
_MIN_ARTEFACT_PROBABILITY = 0.5
_CONDUCTION_HISTORY_ROWS = 8
_MIN_PACED_PROBABILITY, _MIN_BLOCK_PROBABILITY = 0.75, 0.7
_MIN_PACED_QRS_S = 0.15
_MIN_BLOCK_QRS_S = 0.11
"""A little under the 120 ms of the definition, since one or two leads show only part of the QRS."""
_ATRIAL_HISTORY_ROWS = 2
_SPIKE_WINDOW_S = (-0.16, 0.04)
"""Around the beat's fiducial. An atrial spike comes earlier, and leaves the QRS and ST as they are."""
_SPIKE_NEIGHBOURS, _MIN_SPIKED_BEATS = (8, 2), 4
"""A lone spike is an artefact: so many of the beats this far before and after must have one."""
_MIN_PACED_SHARE = 0.4
_MIN_CONDUCTED_BEATS, _MIN_CONDUCTED_SHARE, _MAX_ARTEFACT_SHARE = 8, 0.5, 0.12
_MIN_PACED_RR_RATIO = 0.9
_MIN_STEPS, _MIN_STEPS_WITH_BEATS = 3, 2
"""Consecutive steps of a ventricular waveform: alone, and where the beats are ventricular too."""
_MIN_GRADUAL_SIMILARITY, _MAX_GRADUAL_RR_CHANGE, _MIN_GRADUAL_RR_S = 0.8, 0.13, 0.38
_GRADUAL_ANCHOR_BEATS, _GRADUAL_HISTORY_BEATS = 3, 80
_MIN_RUN_QRS_UV = 280.0
_MIN_STEADY_SHARE, _MIN_STEADY_RR_S = 0.85, 0.55


class BeatClass(IntEnum):
    """The beat graph's outputs."""

    NORMAL = 0
    SUPRAVENTRICULAR = 1
    VENTRICULAR = 2
    ARTEFACT = 3


@dataclass(frozen=True)
class RhythmClassifier:
    run_graph: RunGraph
    fs_hz: float
    """The recording's highest sampling rate. Below FS_HZ every QRS is blurred, and its width means little."""
    forced_st_time: TimeSet
    """Where a reviewer has overruled the rhythm, so that it does not exclude ST."""

    def __call__(self, traces: Traces, table: BeatTable) -> RhythmClassification:
        pools, row = table.pools, table.pools.row_of_beat
        conduction_inputs, atrial_inputs = build_row_inputs(table)
        is_paced_row, is_block_row = self._classify_conduction(conduction_inputs, table)
        atrial_probability = apply_sigmoid(self._compute_logits(ATRIAL_GRAPH, atrial_inputs)[:, 0])
        beat_inputs, beat, similarity = build_beat_inputs(table)
        logits = np.tile(_PLAIN_BEAT_LOGITS, (len(row), 1))
        if len(beat):
            logits[beat] = self._compute_logits(BEAT_GRAPH, beat_inputs)
        label = _select_labels(logits, similarity)
        label[_find_gradual_changes(label, similarity, table.rr_s)] = "N"
        label[_find_low_voltage_runs(label, table)] = "Q"
        # No beat is premature in atrial fibrillation.
        is_fibrillating = _view_history(atrial_probability, _ATRIAL_HISTORY_ROWS).mean(axis=1) > 0.5
        label[(label == "S") & is_fibrillating[row]] = "N"
        label[~table.has_qrs_signal] = "Q"

        waveform, rate_bpm = detect_ventricular_waveform(traces, self.run_graph)
        step = ((table.time_s - traces.start_s - MARGIN_S) // WAVEFORM_STEP_S).astype(np.intp)
        step = step.clip(0, waveform.size - 1)
        waveform = _confirm_waveform(waveform, step, label, table)
        beat_waveform = waveform.ravel()[step]
        paced_label = _label_paced_beats(label, traces.spike_s, is_paced_row, table)
        label = np.where(beat_waveform == Waveform.OTHER, paced_label, label)

        is_averaged, pool_label = table.morphology.matches_template & pools.in_row, label[pools.beat_index]
        quality = np.zeros(len(waveform), np.uint8)
        quality[is_block_row] = Quality.BUNDLE_BRANCH_BLOCK
        quality[_compute_share(pool_label == "V", is_averaged) > 0.5] = Quality.VENTRICULAR_RHYTHM
        for is_counted in (pools.in_row, is_averaged):
            quality[_compute_share(pool_label == "P", is_counted) > _MIN_PACED_SHARE] = Quality.PACED
        quality[np.count_nonzero(waveform, axis=1) > 1] = Quality.VENTRICULAR_RHYTHM
        row_middle_s = traces.start_s + MARGIN_S + (np.arange(len(quality)) + 0.5) * ROW_S
        quality[self.forced_st_time.contains(row_middle_s)] = Quality.READABLE
        is_beat = beat_waveform != Waveform.VENTRICULAR_FIBRILLATION
        rate_bpm = compute_masked_median(rate_bpm, waveform != Waveform.OTHER)
        has_conducted_beats = _has_conducted_beats(pool_label, pools.in_row)
        return RhythmClassification(
            label, is_beat, quality, has_conducted_beats, waveform, rate_bpm, atrial_probability
        )

    def _compute_logits(self, graph: str, inputs: GraphInputs) -> Floats:
        batches = (
            {name: values[first : first + _BATCH_SIZE] for name, values in inputs._asdict().items()}
            for first in range(0, len(inputs.shared_features), _BATCH_SIZE)
        )
        return np.concatenate([self.run_graph(graph, batch)["logits"] for batch in batches])

    def _classify_conduction(self, inputs: GraphInputs, table: BeatTable) -> tuple[Array, Array]:
        """Per row: whether its template is paced, and whether it shows bundle branch block."""
        if self.fs_hz < FS_HZ:
            return np.zeros(len(table.row_onset_s), bool), np.zeros(len(table.row_onset_s), bool)
        probability = apply_sigmoid(self._compute_logits(CONDUCTION_GRAPH, inputs)).T
        is_similar = match_earlier_templates(table.morphology.template, _CONDUCTION_HISTORY_ROWS)
        paced, block = _compute_share(_view_history(probability, _CONDUCTION_HISTORY_ROWS), is_similar)
        width_s = table.row_j_point_s - table.row_onset_s
        return (
            (width_s >= _MIN_PACED_QRS_S) & (paced > _MIN_PACED_PROBABILITY),
            (width_s >= _MIN_BLOCK_QRS_S) & (paced + block > _MIN_BLOCK_PROBABILITY),
        )


def _select_labels(logits: Floats, similarity: Floats) -> Array:
    """Each beat's odds of being ventricular are first pulled towards those of its look-alike neighbours."""
    log_odds = logits[:, BeatClass.VENTRICULAR] - np.logaddexp(*logits[:, : BeatClass.VENTRICULAR].T)
    weight = np.maximum(similarity - _MIN_VOTING_SIMILARITY, 0) / (1 - _MIN_VOTING_SIMILARITY)
    weight[:, PREVIOUS_BEATS] = 0
    total = weight.sum(axis=1)
    pull = np.einsum("bn,bn->b", weight, view_neighbours(log_odds, 0)) - total * log_odds
    logits[:, BeatClass.VENTRICULAR] += _NEIGHBOUR_WEIGHT * pull / (total + 1)
    probability = apply_softmax(logits)
    label = np.full(len(probability), "N")
    label[probability[:, BeatClass.SUPRAVENTRICULAR] > _MIN_SUPRAVENTRICULAR_PROBABILITY] = "S"
    label[probability[:, BeatClass.VENTRICULAR :].sum(axis=1) > _MIN_ARTEFACT_PROBABILITY] = "Q"
    is_ventricular = pad_constant(
        probability[:, BeatClass.VENTRICULAR] > _MIN_VENTRICULAR_PROBABILITY, 1, 1, False
    )
    # A complex of another shape within a polymorphic run resembles an artefact.
    in_run = (label == "Q") & is_ventricular[:-2] & is_ventricular[2:]
    in_run &= probability[:, BeatClass.VENTRICULAR] > _MIN_IN_RUN_PROBABILITY
    label[is_ventricular[1:-1] | in_run] = "V"
    return label


def _find_gradual_changes(label: Array, similarity: Floats, rr_s: Array) -> Array:
    """Marks V beats that grew out of normal ones with no step in shape or rate, as in severe ischemia.

    A ventricular rhythm starts abruptly. Calling an ischemic one ventricular would hide its ST shift.
    """
    previous_rr_s = pad_constant(rr_s, 1, 0, np.nan)[:-1]
    is_link = (similarity[:, PREVIOUS_BEATS - 1] > _MIN_GRADUAL_SIMILARITY) & (rr_s > _MIN_GRADUAL_RR_S)
    is_link &= np.abs(rr_s - previous_rr_s) < _MAX_GRADUAL_RR_CHANGE * rr_s
    index = np.arange(len(label))
    chain_start = np.maximum(
        np.maximum.accumulate(np.where(is_link, 0, index)), index - _GRADUAL_HISTORY_BEATS
    )
    normal_count = pad_constant(np.cumsum(label == "N"), 1, 0, 0)
    return (label == "V") & (normal_count[index] - normal_count[chain_start] >= _GRADUAL_ANCHOR_BEATS)


def _find_low_voltage_runs(label: Array, table: BeatTable) -> Array:
    """Returns the indices of V beats with a V or Q neighbour that are as small as noise in every lead."""
    is_abnormal = pad_constant((label == "V") | (label == "Q"), 1, 1, False)
    beat = np.flatnonzero((label == "V") & (is_abnormal[:-2] | is_abnormal[2:]))
    return beat[np.ptp(table.waves_uv[:, beat, QRS_SAMPLES], axis=-1).max(axis=0) < _MIN_RUN_QRS_UV]


def _confirm_waveform(waveform: Array, step: Array, label: Array, table: BeatTable) -> Array:
    """Clears steps that are too brief, or that lie in a steady rhythm of normal beats."""
    pools, morphology = table.pools, table.morphology
    is_steady = _compute_share((label == "N")[pools.beat_index], pools.is_filled) > _MIN_STEADY_SHARE
    is_steady &= (morphology.rr_irregularity < MAX_REGULAR_IRREGULARITY) & (
        morphology.median_rr_s > _MIN_STEADY_RR_S
    )
    is_positive = ((waveform != Waveform.OTHER) & ~is_steady[:, None]).ravel()
    is_ventricular = np.bincount(step, np.where(label == "V", 1, -1), waveform.size) > 0
    is_confirmed = _keep_long_runs(is_positive, _MIN_STEPS)
    is_confirmed |= _keep_long_runs(is_positive & is_ventricular, _MIN_STEPS_WITH_BEATS)
    return waveform * is_confirmed.reshape(waveform.shape)


def _has_conducted_beats(pool_label: Array, in_row: Array) -> Array:
    """Per row. The beat graph labels almost no detection in noise as N or S."""
    is_conducted = (pool_label == "N") | (pool_label == "S")
    has_enough = np.count_nonzero(is_conducted & in_row, axis=1) >= _MIN_CONDUCTED_BEATS
    has_enough &= _compute_share(is_conducted, in_row) >= _MIN_CONDUCTED_SHARE
    return has_enough & (_compute_share(pool_label == "Q", in_row) <= _MAX_ARTEFACT_SHARE)


def _keep_long_runs(mask: Array, length: int) -> Array:
    is_full = view_windows(pad_constant(mask, length - 1, length - 1, False), length).min(axis=1)
    return view_windows(is_full, length).max(axis=1)


def _label_paced_beats(label: Array, spike_s: Array, is_paced_row: Array, table: BeatTable) -> Array:
    pools, row = table.pools, table.pools.row_of_beat
    # Without a spike, a ventricular escape rhythm looks paced too, and must not be hidden.
    is_paced = _has_spike(spike_s, table) | (
        is_paced_row[row] & table.morphology.is_dominant & (label != "V")
    )
    is_pacing = _compute_share(is_paced[pools.beat_index], pools.is_filled) > _MIN_PACED_SHARE
    # Among paced beats, a beat of another shape is conducted if narrow, and a fusion beat if on time.
    is_unlike = is_pacing[row] & (label == "V")
    is_narrow = table.j_point_s - table.onset_s < WIDE_QRS_S
    is_on_time = table.rr_s > _MIN_PACED_RR_RATIO * table.morphology.median_rr_s[row]
    is_paced |= is_unlike & ~is_narrow & is_on_time
    return np.where(is_paced, "P", np.where(is_unlike & is_narrow, "N", label))


def _has_spike(spike_s: Array, table: BeatTable) -> Array:
    first, stop = (np.searchsorted(spike_s, table.time_s + offset_s) for offset_s in _SPIKE_WINDOW_S)
    neighbours = view_windows(
        pad_constant(stop > first, *_SPIKE_NEIGHBOURS, False), sum(_SPIKE_NEIGHBOURS) + 1
    )
    return (stop > first) & (np.count_nonzero(neighbours, axis=1) >= _MIN_SPIKED_BEATS)


def _view_history(values: Array, rows_before: int) -> Array:
    """[..., row] to [..., row, rows_before + 1]: each row and those before it, with 0 before the first."""
    return view_windows(pad_constant(values, rows_before, 0, 0), rows_before + 1)


def _compute_share(values: Array, mask: Array) -> Array:
    """The mean along the last axis of the values where `mask` is true."""
    return divide_or_nan((values * mask).sum(axis=-1), mask.sum(axis=-1))
