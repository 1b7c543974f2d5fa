"""Every rhythm event of a recording, from its beats and rows alone."""

from itertools import compress

import numpy as np

from isoline import clinical
from isoline.analysis.rhythm.event_types import EventKind, RhythmEvent
from isoline.analysis.rhythm.pauses import find_pauses
from isoline.analysis.rhythm.ventricular import find_beat_runs, find_ventricular_events
from isoline.common.arrays import Array, divide_or_nan, pad_constant, view_windows
from isoline.common.intervals import find_true_runs, intersects_any, merge_spans
from isoline.signal.measurements import ROW_S, Beats, Quality, Rows

BRADYCARDIA_BPM, SUSTAINED_TACHYCARDIA_BPM = 45.0, 120.0
MIN_EPISODE_S = 30.0
"""The conventional minimum for atrial fibrillation. It also applies to rates that are not extreme."""
_MAX_RATE_GAP_ROWS = 6
_MAX_REGULAR_SDNN_MS = 40
_ATRIAL_SMOOTHING_ROWS = 3
_MIN_ATRIAL_PROBABILITY, _MIN_ATRIAL_PEAK_PROBABILITY = 0.5, 0.8
_MAX_ATRIAL_GAP_ROWS, _MAX_ATRIAL_UNREADABLE_ROWS = 3, 30
_ONSET_BEATS, _MAX_ONSET_RR_RATIO = 4, 0.78
_MAX_PACING_GAP_S = 30.0


def find_events(beats: Beats, rows: Rows, duration_s: float) -> tuple[RhythmEvent, ...]:
    """In the order of onset, with no limit on their number."""
    ventricular = find_ventricular_events(beats, rows, duration_s)
    atrial = _find_atrial_fibrillation(beats, rows, duration_s)
    # The finest stretches of ventricular fibrillation look like a pause.
    pauses = _drop_within(find_pauses(beats, rows, duration_s)[0], ventricular)
    runs = [
        run
        for run in find_beat_runs(beats, "S", EventKind.SUPRAVENTRICULAR_RUN)
        if (run.rate_bpm or 0) > clinical.TACHYCARDIA_BPM and _starts_abruptly(run, beats)
    ]
    row_middle_s = (np.arange(len(rows.quality)) + 0.5) * ROW_S
    rate_bpm = np.where(_is_within(row_middle_s, ventricular), np.nan, rows.heart_rate_bpm)
    events = [
        *ventricular,
        *pauses,
        *atrial,
        *_drop_within(runs, atrial),
        *_find_rate_events(rate_bpm, rows, duration_s),
        *_find_pacing(beats, rows),
    ]
    return tuple(sorted(events, key=lambda event: event.onset_s))


def _starts_abruptly(run: RhythmEvent, beats: Beats) -> bool:
    """A sinus rhythm accelerates over several beats, whereas an ectopic one starts with a premature beat."""
    first = int(np.searchsorted(beats.time_s, run.onset_s))
    rr_s = np.diff(beats.time_s[max(first - _ONSET_BEATS, 0) : first + 2])
    return len(rr_s) < 2 or bool((rr_s[1:] / rr_s[:-1]).min() < _MAX_ONSET_RR_RATIO)


def _is_within(time_s: Array, events: list[RhythmEvent]) -> Array:
    if not events:
        return np.zeros(len(time_s), bool)
    spans_s = np.array([(event.onset_s, event.offset_s) for event in events]).reshape(-1, 2)
    return intersects_any(merge_spans(spans_s), time_s, time_s)


def _drop_within(events: list[RhythmEvent], others: list[RhythmEvent]) -> list[RhythmEvent]:
    """Returns the `events` whose middle lies in none of `others`."""
    middle_s = np.array([event.onset_s + event.duration_s / 2 for event in events])
    return list(compress(events, ~_is_within(middle_s, others)))


def _find_atrial_fibrillation(beats: Beats, rows: Rows, duration_s: float) -> list[RhythmEvent]:
    probability, span = rows.atrial_fibrillation_probability, _ATRIAL_SMOOTHING_ROWS
    if not (probability > _MIN_ATRIAL_PROBABILITY).any():
        return []
    is_known = np.isfinite(probability)
    total, count = (
        view_windows(pad_constant(values, span, span, 0), 2 * span + 1).sum(axis=1)
        for values in (np.nan_to_num(probability), is_known.astype(np.float32))
    )
    smoothed = divide_or_nan(total, count)
    is_positive = (smoothed > _MIN_ATRIAL_PROBABILITY) & (probability > _MIN_ATRIAL_PROBABILITY)
    # A short unreadable stretch between two rows of fibrillation does not end the episode.
    is_bridged = is_positive.copy()
    for start, stop in find_true_runs(~is_known).tolist():
        if start > 0 and stop < len(is_known) and stop - start <= _MAX_ATRIAL_UNREADABLE_ROWS:
            is_bridged[start:stop] = min(smoothed[start - 1], smoothed[stop]) > _MIN_ATRIAL_PROBABILITY
    events = []
    for start, stop in find_true_runs(is_bridged, _MAX_ATRIAL_GAP_ROWS).tolist():
        is_long = is_positive[start:stop].sum() >= min(MIN_EPISODE_S / ROW_S, round(duration_s / ROW_S))
        if is_long and np.fmax.reduce(smoothed[start:stop]) > _MIN_ATRIAL_PEAK_PROBABILITY:
            onset_s, offset_s = start * ROW_S, min(stop * ROW_S, duration_s)
            rates_bpm = rows.heart_rate_bpm[start:stop]
            rate_bpm = (
                float(rates_bpm[np.isfinite(rates_bpm)].mean()) if np.isfinite(rates_bpm).any() else None
            )
            beat_count = int(np.diff(np.searchsorted(beats.time_s, [onset_s, offset_s]))[0])
            events.append(RhythmEvent(EventKind.ATRIAL_FIBRILLATION, onset_s, offset_s, rate_bpm, beat_count))
    return events


def _find_rate_events(rate_bpm: Array, rows: Rows, duration_s: float) -> list[RhythmEvent]:
    events = []
    for kind, sign, limit_bpm, extreme_bpm in (
        (EventKind.TACHYCARDIA, 1, SUSTAINED_TACHYCARDIA_BPM, clinical.EXTREME_FAST_BPM),
        (EventKind.BRADYCARDIA, -1, BRADYCARDIA_BPM, clinical.EXTREME_SLOW_BPM),
    ):
        is_beyond = sign * (rate_bpm - limit_bpm) >= 0
        for start, stop in find_true_runs(is_beyond, _MAX_RATE_GAP_ROWS).tolist():
            signed_bpm = np.sort(sign * rate_bpm[start:stop][is_beyond[start:stop]])
            onset_s, offset_s = start * ROW_S, min(stop * ROW_S, duration_s)
            # A single row may hold a pause or an artefact, unless it is fast with regular RR intervals.
            peak_row = start + int(np.nanargmax(sign * rate_bpm[start:stop]))
            is_trusted = len(rate_bpm) == 1 or (sign > 0 and rows.sdnn_ms[peak_row] < _MAX_REGULAR_SDNN_MS)
            if len(signed_bpm) == 1 and not is_trusted:
                continue
            peak_bpm = float(signed_bpm[-1 if is_trusted else -2])
            if peak_bpm >= sign * extreme_bpm or len(signed_bpm) * ROW_S >= min(MIN_EPISODE_S, duration_s):
                events.append(RhythmEvent(kind, onset_s, offset_s, sign * peak_bpm))
    return events


def _find_pacing(beats: Beats, rows: Rows) -> list[RhythmEvent]:
    """Artefacts can resemble spikes, so half of the paced beats must lie in rows with a clear ECG."""
    time_s = beats.time_s[beats.label == "P"]
    is_clear = rows.has_clear_beats | np.isin(rows.quality, (Quality.PACED, Quality.BUNDLE_BRANCH_BLOCK))
    events = []
    for run_s in np.split(time_s, np.flatnonzero(np.diff(time_s) > _MAX_PACING_GAP_S) + 1):
        clear_count = is_clear[(run_s // ROW_S).astype(np.intp)].any(axis=1).sum()
        if len(run_s) >= clinical.RUN_BEATS and 2 * clear_count >= len(run_s):
            rate_bpm = 60 / float(np.median(np.diff(run_s)))
            events.append(
                RhythmEvent(EventKind.PACING, float(run_s[0]), float(run_s[-1]), rate_bpm, len(run_s))
            )
    return events
