"""Renders any window of a scenario on demand, so memory use stays small for 14 days."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoline.recordings.recording import Event, Lead, PatientHeader, Recording
from isoline.recordings.simulation import waveforms
from isoline.recordings.simulation.rhythm import compute_respiration, generate_rhythm
from isoline.recordings.simulation.scenario import Scenario, Times, evaluate_profile
from isoline.recordings.simulation.waveforms import TABLE_HZ, TABLE_RATES_BPM, TABLE_START_S, TABLE_TIME_S

BLOCK_SAMPLES = 2**15
"""Noise is seeded per block, so a sample does not depend on how it is read."""
SIMULATED_PATIENT = PatientHeader(number="SIMULATED", name="Simulated patient")
BUTTON_TEXT = "Patient button"

Samples = NDArray[np.float32]


@dataclass(frozen=True)
class _Timing:
    """The waveform table indices of each sample in a block, shared by all leads."""

    beats: slice
    samples_per_beat: NDArray[np.intp]
    table_index: NDArray[np.intp]
    p_index: NDArray[np.intp]


class Simulation:
    """A scenario's recording and its ground truth."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._rhythm = generate_rhythm(scenario)
        self._get_timing = lru_cache(maxsize=32)(self._compute_timing)
        self._get_block = lru_cache(maxsize=32)(self._render_block)
        is_recorded = (self._rhythm.time_s >= 0) & (self._rhythm.time_s < scenario.duration_s)
        for start_s, stop_s in scenario.gaps_s:
            is_recorded &= (self._rhythm.time_s < start_s) | (self._rhythm.time_s >= stop_s)
        self.beat_time_s = self._rhythm.time_s[is_recorded]
        self.beat_label = self._rhythm.label[is_recorded]

    @cached_property
    def recording(self) -> Recording:
        scenario = self.scenario
        return Recording(
            path=Path("simulated.edf"),
            leads=tuple(Lead(name, scenario.fs_hz) for name in scenario.leads),
            duration_s=float(scenario.duration_s),
            fingerprint=sha256(repr(scenario).encode()).hexdigest(),
            read_samples=self._read_samples,
            start=scenario.start,
            gaps_s=tuple(scenario.gaps_s),
            patient=SIMULATED_PATIENT,
            events=tuple(
                Event(time_s, BUTTON_TEXT, is_button_press=True) for time_s in scenario.button_presses_s
            ),
            simulated=True,
        )

    def compute_true_st_uv(self, lead: str, time_s: Any) -> Times:
        """The ST level at J+80 ms, or J+60 ms above 120 beats/min, of a normal beat at each time."""
        level_uv, *_ = self._compute_morphology(lead, np.asarray(time_s, dtype=float))
        return level_uv

    def _compute_morphology(self, lead: str, time_s: Times) -> tuple[Times, Times, Times, Times]:
        """ST level, ST rise over 80 ms and change of the T wave, in microvolts, and the gain of QRS and T."""
        level_uv = evaluate_profile(self.scenario.st_uv.get(lead, 0.0), time_s)
        slope_uv = 0.1 * np.maximum(level_uv, 0.0)
        t_uv = 0.3 * level_uv
        gain = 1.0 + 0.04 * compute_respiration(time_s)
        first_s, last_s = np.min(time_s, initial=np.inf), np.max(time_s, initial=-np.inf)
        for change in self.scenario.st_changes:
            if change.onset_s < last_s and change.offset_s > first_s:
                change_uv = change.peak_uv.get(lead, 0.0) * change.compute_envelope(time_s)
                level_uv = level_uv + change_uv
                slope_uv = slope_uv + (-0.9 if change.rate_related else 0.22) * change_uv
                t_uv = t_uv + (0.0 if change.rate_related else 0.5) * change_uv
        for shift in self.scenario.posture_shifts:
            envelope = shift.compute_envelope(time_s)
            level_uv = level_uv + shift.st_uv.get(lead, 0.0) * envelope
            gain = gain * (1.0 + (shift.qrs_gain - 1.0) * envelope)
        return level_uv, slope_uv, t_uv, gain

    def _read_samples(self, lead: int, first: int, stop: int) -> Samples:
        scenario = self.scenario
        samples = np.full(max(stop - first, 0), np.nan, dtype=np.float32)
        low, high = max(first, 0), min(stop, round(scenario.duration_s * scenario.fs_hz))
        while low < high:
            block, offset = divmod(low, BLOCK_SAMPLES)
            block_samples = self._get_block(lead, block)[offset : offset + high - low]
            samples[low - first : low - first + len(block_samples)] = block_samples
            low += len(block_samples)
        for gap_s in scenario.gaps_s:
            start, end = (max(round(edge_s * scenario.fs_hz) - first, 0) for edge_s in gap_s)
            samples[start:end] = np.nan
        return samples

    def _compute_block_time_s(self, block: int) -> Times:
        stop = min((block + 1) * BLOCK_SAMPLES, round(self.scenario.duration_s * self.scenario.fs_hz))
        return np.arange(block * BLOCK_SAMPLES, stop) / self.scenario.fs_hz

    def _compute_timing(self, block: int) -> _Timing:
        rhythm, time_s = self._rhythm, self._compute_block_time_s(block) - TABLE_START_S
        first, stop = np.searchsorted(rhythm.time_s, time_s[[0, -1]], side="right")
        beats = slice(max(first - 1, 0), max(stop, 1))
        beat_s, ventricular = rhythm.time_s[beats], rhythm.label[beats] == "V"
        counts = np.diff(np.searchsorted(time_s, beat_s[1:]), prepend=0, append=len(time_s))
        row = np.searchsorted(TABLE_RATES_BPM[:-1], rhythm.rate_bpm[beats])
        row[ventricular] = waveforms.VENTRICULAR_ROW
        column = ((time_s - np.repeat(beat_s, counts)) * TABLE_HZ + 0.5).astype(np.intp)
        table_index = np.repeat(row * len(TABLE_TIME_S), counts) + column.clip(0, len(TABLE_TIME_S) - 1)

        following = np.minimum(np.arange(beats.start, beats.stop) + 1, len(rhythm.time_s) - 1)
        # A ventricular beat has no P wave: a 10 s offset indexes the zero end of the table.
        next_s = rhythm.time_s[following] + 10.0 * (rhythm.label[following] == "V")
        return _Timing(
            beats, counts, table_index, ((np.repeat(next_s, counts) - time_s) * TABLE_HZ).astype(np.intp)
        )

    def _render_block(self, lead: int, block: int) -> Samples:
        name, timing = self.scenario.leads[lead], self._get_timing(block)
        shapes = waveforms.build_repolarisation_shapes()
        level_uv, slope_uv, t_uv, gain = self._compute_morphology(name, self._rhythm.time_s[timing.beats])
        samples = waveforms.build_p_wave_mv(name).take(timing.p_index, mode="clip")
        for table, scale in (
            (waveforms.build_resting_beats_mv(name), gain),
            (shapes.level, level_uv / 1000),
            (shapes.slope, slope_uv / 1000),
            (shapes.t, t_uv / 1000),
        ):
            if scale.any():
                samples += table.take(timing.table_index) * scale.astype(np.float32).repeat(
                    timing.samples_per_beat
                )
        return samples + self._generate_interference_mv(lead, block)

    def _generate_interference_mv(self, lead: int, block: int) -> Samples:
        scenario, time_s = self.scenario, self._compute_block_time_s(block)
        rng = np.random.default_rng([scenario.seed, 1, lead, block])
        # Two uniform draws summed are close to Gaussian, slightly band-limited, and much faster to generate.
        uniform = rng.random(len(time_s) + 1, dtype=np.float32) - np.float32(0.5)
        white_noise = (uniform[1:] + uniform[:-1]) * np.float32(np.sqrt(6.0))
        total_uv = white_noise * np.float32(scenario.noise_uv)

        decimation_factor = max(int(scenario.fs_hz / 50), 1)
        decimated_s = time_s[::decimation_factor] + 7.0 * lead
        wander = (
            0.5 * compute_respiration(decimated_s)
            + 0.6 * np.sin(0.37 * decimated_s)
            + 0.8 * np.sin(0.083 * decimated_s)
        )
        total_uv += (scenario.wander_uv * wander).astype(np.float32).repeat(decimation_factor)[: len(time_s)]

        for burst in scenario.noise_bursts:
            burst_slice = slice(*np.searchsorted(time_s, [burst.onset_s, burst.offset_s]))
            if burst_slice.start < burst_slice.stop and (
                burst.leads is None or scenario.leads[lead] in burst.leads
            ):
                knots_s = np.arange(time_s[0], time_s[-1] + 0.12, 0.12)
                motion = np.interp(time_s[burst_slice], knots_s, rng.normal(size=len(knots_s)))
                total_uv[burst_slice] += burst.rms_uv * (0.5 * white_noise[burst_slice] + 1.06 * motion)
        return total_uv / np.float32(1000)


def simulate(duration_s: float = 600.0, **scenario: Any) -> Simulation:
    """Takes the fields of `Scenario` as keywords."""
    return Simulation(Scenario(duration_s, **scenario))
