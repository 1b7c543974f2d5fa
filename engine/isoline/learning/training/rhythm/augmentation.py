"""Random changes to training traces: recorded noise, speed, lead vectors, ST shift and ventricular runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from isoline.common.arrays import Array, apply_sigmoid
from isoline.common.rolling_statistics import compute_rolling_median
from isoline.learning.datasets.perturbations import NOISE_RECORDS
from isoline.learning.datasets.rhythm_records import Annotations
from isoline.recordings.loader import open_recording
from isoline.signal.beats import MARGIN_S
from isoline.signal.filtering import INTERPOLATION_TAPS, extract_segments
from isoline.signal.measurements import ROW_S, Floats
from isoline.signal.traces import FS_HZ, Traces

_WHITE_NOISE_RMS = 0.5
_NOISE_BLOCK_S = 10
_SNR_RANGE_DB = (-4.0, 32.0)
_ST_SHIFT_BLOCK_S = 40
_MAX_ST_SHIFT_RATIO = 1.3
"""Of the QRS amplitude."""
_RUN_PERIOD_S, _RUN_DURATION_RANGE_S, _RUN_RR_RANGE_S = 110, (3.0, 40.0), (0.3, 1.25)
_COPIED_SAMPLES = np.arange(-11, 50)
_BLOCK_FRACTION = 0.4
_MIN_COMPENSATORY_PAUSE_S = 0.7


def load_training_noise(data_directory: Path) -> Floats:
    """[kind, sample] at FS_HZ: the first half of each `nstdb` record at unit power, and white noise."""
    kinds = []
    for name in NOISE_RECORDS:
        recording = open_recording(data_directory / "nstdb" / f"{name}.hea")
        halves = [recording.read(lead, 0, recording.duration_s / 2) for lead in range(2)]
        noise = np.concatenate(
            [resample_poly(half - half.mean(), FS_HZ, round(recording.leads[0].fs_hz)) for half in halves]
        )
        kinds.append(noise / noise.std())
    kinds.append(np.random.default_rng(0).normal(0, _WHITE_NOISE_RMS, len(kinds[0])))
    return np.array(kinds, np.float32)


def add_recorded_noise(traces: Traces, noise: Floats, rng: np.random.Generator) -> Traces:
    """The mixture of the kinds of noise, and its level, change every `_NOISE_BLOCK_S`."""
    length, uv = traces.uv.shape[1], traces.uv.copy()
    knots = np.arange(0, length + _NOISE_BLOCK_S * FS_HZ, _NOISE_BLOCK_S * FS_HZ)
    for lead_uv in uv:
        gains = rng.dirichlet(np.ones(len(noise)), len(knots)).T ** 0.5
        gains *= _measure_qrs_uv(lead_uv) / np.sqrt(8) * 10 ** (-rng.uniform(*_SNR_RANGE_DB, len(knots)) / 20)
        for kind, gain in zip(noise, gains, strict=True):
            samples = kind.take(np.arange(length) + rng.integers(len(kind)), mode="wrap")
            lead_uv += samples * np.interp(np.arange(length), knots, gain)
    return replace(traces, uv=uv)


def add_st_shift(traces: Traces, beat_time_s: Array, rng: np.random.Generator) -> Traces:
    """Adds a varying ST shift, up to a monophasic beat, which must not be classified as ventricular."""
    length, uv = traces.uv.shape[1], traces.uv.copy()
    time_s = traces.start_s + np.arange(length) / FS_HZ
    beat = np.maximum(np.searchsorted(beat_time_s, time_s + 0.06) - 1, 0)
    rr_s = compute_rolling_median(np.diff(beat_time_s, prepend=beat_time_s[0] - 1), 4, 4).clip(0.3, 1.5)
    elapsed_s, end_s = time_s - beat_time_s[beat], rng.uniform(0.27, 0.36) * np.sqrt(rr_s)[beat]
    knots = np.arange(0, length + _ST_SHIFT_BLOCK_S * FS_HZ, _ST_SHIFT_BLOCK_S * FS_HZ)
    for lead_uv in uv:
        rise = apply_sigmoid((elapsed_s - rng.uniform(0, 0.04)) / rng.uniform(0.008, 0.025))
        pulse = rise * apply_sigmoid((end_s - elapsed_s) / rng.uniform(0.02, 0.04))
        ratio = rng.choice([-1, 1]) * _MAX_ST_SHIFT_RATIO * rng.uniform(-0.5, 1, len(knots)).clip(0)
        lead_uv += _measure_qrs_uv(lead_uv) * pulse * np.interp(np.arange(length), knots, ratio)
    return replace(traces, uv=uv)


def add_wide_complex_runs(
    traces: Traces, annotations: Annotations, rng: np.random.Generator
) -> tuple[Traces, Annotations]:
    """Repeats the patient's own ventricular beats, since long runs and intermittent block are rare.

    A stretch becomes either a ventricular run at its own rate, or a block that keeps its P waves and timing.
    """
    time_s, symbol, uv = annotations.beat_time_s, annotations.beat_symbol, traces.uv.copy()
    stop_s = traces.start_s + uv.shape[1] / FS_HZ
    is_source = (symbol[:-1] == "V") & (np.diff(time_s) > _MIN_COMPENSATORY_PAUSE_S)
    sources_s = time_s[:-1][is_source & (time_s[:-1] > traces.start_s + 1) & (time_s[:-1] < stop_s - 1)]
    if not len(sources_s):
        return traces, annotations

    def to_sample(at_s: float) -> int:
        return round((at_s - traces.start_s) * FS_HZ)

    def erase(start_s: float, end_s: float) -> None:
        low, high = to_sample(start_s), to_sample(end_s)
        uv[:, low:high] = np.linspace(uv[:, low], uv[:, high], high - low, axis=1)
        uv[:, low:high] += rng.normal(0, rng.uniform(3, 20), (len(uv), high - low))

    for onset_s in np.arange(traces.start_s + _RUN_PERIOD_S, stop_s - _RUN_PERIOD_S, _RUN_PERIOD_S):
        wave_uv = traces.uv[:, to_sample(rng.choice(sources_s)) + _COPIED_SAMPLES]
        wave_uv -= np.linspace(wave_uv[:, 0], wave_uv[:, -1], len(_COPIED_SAMPLES), axis=1)
        rr_s, duration_s = np.exp(
            [rng.uniform(*np.log(span)) for span in (_RUN_RR_RANGE_S, _RUN_DURATION_RANGE_S)]
        )
        first, stop = np.searchsorted(time_s, [onset_s, onset_s + duration_s])
        if not 0 < first < stop - 2 < len(time_s) - 2:
            continue
        if rng.random() < _BLOCK_FRACTION:
            run_s = time_s[first:stop][symbol[first:stop] != "V"] + 0.02
            for beat_s in run_s:
                erase(beat_s - 0.08, beat_s + 0.36)
        else:
            run_s = np.arange(time_s[first - 1] + max(rr_s, 0.45), time_s[stop] - 0.75, rr_s)
            run_s += rng.normal(0, 0.015 * rr_s, len(run_s))
            erase(time_s[first - 1] + 0.4, time_s[stop] - 0.25)
            time_s = np.concatenate([time_s[:first], run_s, time_s[stop:]])
            symbol = np.concatenate([symbol[:first], np.full(len(run_s), "V"), symbol[stop:]])
        for beat_s in run_s:
            uv[:, to_sample(beat_s) + _COPIED_SAMPLES] += rng.normal(1, 0.06) * wave_uv
    return replace(traces, uv=uv), replace(annotations, beat_time_s=time_s, beat_symbol=symbol)


def _measure_qrs_uv(lead_uv: Floats) -> float:
    return float(np.median(np.ptp(lead_uv.reshape(-1, 2 * FS_HZ), axis=1)))


def mix_leads(traces: Traces, lead_count: int, rng: np.random.Generator) -> Traces:
    """Returns `lead_count` random projections of the leads, at random gains."""
    weights = rng.normal(size=(lead_count, len(traces.uv)))
    weights *= rng.uniform(0.5, 1.4, (lead_count, 1)) / np.linalg.norm(weights, axis=1, keepdims=True)
    fault = np.repeat(traces.fault.max(axis=0, keepdims=True), lead_count, axis=0)
    return replace(traces, uv=weights.astype(np.float32) @ traces.uv, fault=fault)


def change_speed(traces: Traces, speed: float) -> Traces:
    """Use `restore_time_s` for the time that a sample of the result had in `traces`."""
    row_count = int(((traces.uv.shape[1] - 2 * INTERPOLATION_TAPS) / speed / FS_HZ - 2 * MARGIN_S) // ROW_S)
    position = np.arange(round((row_count * ROW_S + 2 * MARGIN_S) * FS_HZ)) * speed
    uv = extract_segments(traces.uv, np.maximum(position, INTERPOLATION_TAPS), 1)[..., 0]
    fault = np.ascontiguousarray(traces.fault[:, position.astype(np.intp)])
    return replace(traces, uv=np.ascontiguousarray(uv), fault=fault)


def restore_time_s(time_s: Array, start_s: float, speed: float) -> Array:
    return start_s + (time_s - start_s) * speed
