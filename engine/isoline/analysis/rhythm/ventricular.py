"""Ventricular fibrillation from the waveform detector, and ventricular runs from it and the beats."""

import numpy as np

from isoline.analysis.rhythm.event_types import EventKind, RhythmEvent
from isoline.clinical import RUN_BEATS
from isoline.common.arrays import Array, pad_constant
from isoline.common.intervals import Times, find_true_runs, intersects_any, measure_overlap, merge_spans
from isoline.signal.measurements import ROW_S, WAVEFORM_STEP_S, WAVEFORM_STEPS_PER_ROW, Beats, Rows, Waveform

_MAX_RUN_RR_S = 1.5
"""Runs count at any rate above 40/min, since those after reperfusion are often slow."""
_MIN_COMPENSATORY_PAUSE_S = 0.9
_MIN_CONSECUTIVE_STEPS = 2
_MAX_GAP_STEPS, _MAX_UNREADABLE_GAP_STEPS = 2, 15
_MIN_FIBRILLATION_SHARE = 0.3
_MAX_RUN_GAP_S, _MAX_EDGE_S = 1.0, 5.0


def find_beat_runs(beats: Beats, label: str, kind: EventKind) -> list[RhythmEvent]:
    """Runs of `RUN_BEATS` or more consecutive beats with `label`."""
    return [_describe_run(kind, beats, *span_s) for span_s in _find_run_spans_s(beats, label).tolist()]


def find_ventricular_events(beats: Beats, rows: Rows, duration_s: float) -> list[RhythmEvent]:
    waveform, beat_runs_s = rows.waveform.ravel(), _find_run_spans_s(beats, "V")
    if not waveform.any() and not len(beat_runs_s):
        return []
    has_no_rhythm = np.repeat(np.isnan(rows.heart_rate_bpm), WAVEFORM_STEPS_PER_ROW)
    ventricular = _find_step_spans(waveform != Waveform.OTHER, has_no_rhythm)
    is_fibrillation = waveform == Waveform.VENTRICULAR_FIBRILLATION
    fibrillation = np.array(
        [
            (start, stop)
            for start, stop in _find_step_spans(is_fibrillation, has_no_rhythm).tolist()
            if is_fibrillation[start:stop].sum()
            >= _MIN_FIBRILLATION_SHARE * np.count_nonzero(waveform[start:stop])
        ]
    ).reshape(-1, 2)
    fibrillation_s, waveform_s = (
        np.minimum(spans * float(WAVEFORM_STEP_S), duration_s) for spans in (fibrillation, ventricular)
    )
    runs_s = merge_spans(np.concatenate([beat_runs_s, waveform_s]), _MAX_RUN_GAP_S)
    runs_s = _subtract_spans(runs_s, fibrillation_s)
    # The few beats that start or end a fibrillation belong to it.
    is_edge = intersects_any(fibrillation_s, *(runs_s + _MAX_RUN_GAP_S * np.array([-1, 1])).T)
    is_edge &= np.diff(runs_s)[:, 0] < _MAX_EDGE_S
    events = [
        RhythmEvent(
            EventKind.VENTRICULAR_FIBRILLATION,
            onset_s,
            offset_s,
            _measure_waveform_rate_bpm(rows, onset_s, offset_s),
        )
        for onset_s, offset_s in merge_spans(
            np.concatenate([fibrillation_s, runs_s[is_edge]]), _MAX_RUN_GAP_S
        ).tolist()
    ]
    for onset_s, offset_s in runs_s[~is_edge].tolist():
        if measure_overlap(beat_runs_s, onset_s, offset_s) >= (offset_s - onset_s) / 2:
            run = _describe_run(EventKind.VENTRICULAR_RUN, beats, onset_s, offset_s)
            events += [run] if (run.beat_count or 0) >= RUN_BEATS else []
        elif offset_s - onset_s >= _MIN_CONSECUTIVE_STEPS * WAVEFORM_STEP_S:
            rate_bpm = _measure_waveform_rate_bpm(rows, onset_s, offset_s)
            events.append(RhythmEvent(EventKind.VENTRICULAR_RUN, onset_s, offset_s, rate_bpm))
    return events


def _find_run_spans_s(beats: Beats, label: str) -> Times:
    has_label = beats.label == label
    if np.count_nonzero(has_label) < RUN_BEATS:
        return np.empty((0, 2))
    rr_s = pad_constant(np.diff(beats.time_s), 1, 1, np.inf)
    # A compensatory pause between ectopic beats does not join them into a run.
    limit_s = np.clip(2 * np.minimum(rr_s[:-2], rr_s[2:]), _MIN_COMPENSATORY_PAUSE_S, _MAX_RUN_RR_S)
    runs = find_true_runs(has_label[:-1] & has_label[1:] & (rr_s[1:-1] < limit_s))
    return beats.time_s[runs[runs[:, 1] - runs[:, 0] + 1 >= RUN_BEATS]]


def _describe_run(kind: EventKind, beats: Beats, onset_s: float, offset_s: float) -> RhythmEvent:
    time_s = beats.time_s[
        np.searchsorted(beats.time_s, onset_s) : np.searchsorted(beats.time_s, offset_s, "right")
    ]
    rate_bpm = 60 * (len(time_s) - 1) / float(time_s[-1] - time_s[0]) if len(time_s) > 1 else None
    return RhythmEvent(kind, onset_s, offset_s, rate_bpm, len(time_s))


def _find_step_spans(is_positive: Array, has_no_rhythm: Array) -> Array:
    """Joins positive steps across short gaps, and across longer ones in which no rhythm could be read."""
    is_bridged = is_positive.copy()
    for start, stop in find_true_runs(is_positive, _MAX_UNREADABLE_GAP_STEPS).tolist():
        is_bridged[start:stop] |= has_no_rhythm[start:stop]
    spans = []
    for start, stop in find_true_runs(is_bridged, _MAX_GAP_STEPS).tolist():
        runs = find_true_runs(is_positive[start:stop]) + start
        if len(runs) and np.diff(runs).max() >= _MIN_CONSECUTIVE_STEPS:
            spans.append((runs[0, 0], runs[-1, 1]))
    return np.array(spans, np.intp).reshape(-1, 2)


def _subtract_spans(spans_s: Times, removed_s: Times) -> Times:
    """Both are sorted and disjoint."""
    edges_s = np.unique(np.concatenate([spans_s.ravel(), removed_s.ravel()]))
    starts_s, stops_s = edges_s[:-1], edges_s[1:]
    overlap_s = measure_overlap(spans_s, starts_s, stops_s) - measure_overlap(removed_s, starts_s, stops_s)
    return np.column_stack([starts_s, stops_s])[overlap_s > (stops_s - starts_s) / 2]


def _measure_waveform_rate_bpm(rows: Rows, onset_s: float, offset_s: float) -> float | None:
    rates_bpm = rows.waveform_rate_bpm[int(onset_s // ROW_S) : int(offset_s // ROW_S) + 1]
    rates_bpm = rates_bpm[np.isfinite(rates_bpm)]
    return float(np.median(rates_bpm)) if len(rates_bpm) else None
