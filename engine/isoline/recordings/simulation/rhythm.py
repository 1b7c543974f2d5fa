"""Generates the beat times and labels of a simulation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from isoline.recordings.simulation.scenario import Scenario, Times, evaluate_profile

RESPIRATION_HZ = 0.25
MAYER_WAVE_HZ = 0.1
RUN_INTERVAL_S = 0.38
MARGIN_S = 4.0
"""Beats extend this far outside the recording, so that every sample lies between two."""


@dataclass(frozen=True)
class Rhythm:
    time_s: Times
    label: NDArray[np.str_]
    rate_bpm: Times
    """The underlying sinus rate, which sets the QT interval."""


def compute_respiration(time_s: Times) -> Times:
    return np.sin(2 * np.pi * RESPIRATION_HZ * time_s + 2.0 * np.sin(time_s / 17.0))


def generate_rhythm(scenario: Scenario) -> Rhythm:
    rng = np.random.default_rng([scenario.seed, 0])
    grid_s = np.arange(-MARGIN_S, scenario.duration_s + MARGIN_S + 1)
    grid_rate_bpm = _generate_sinus_rate_bpm(scenario, grid_s, rng)
    phase = np.cumsum(grid_rate_bpm / 60.0)
    time_s = np.interp(np.arange(phase[0] + rng.uniform(), phase[-1]), phase, grid_s)
    rate_bpm = np.interp(time_s, grid_s, grid_rate_bpm)

    # Variability decreases as the rate increases. Shifting beats, not intervals, keeps the mean rate.
    modulation_s = (
        evaluate_profile(scenario.variability_ms, time_s) / 1000 * np.minimum(60.0 / rate_bpm, 1.2) ** 2
    )
    mayer = np.sin(2 * np.pi * MAYER_WAVE_HZ * time_s + 3.0 * np.sin(time_s / 41.0))
    time_s = time_s + modulation_s * (
        0.7 * compute_respiration(time_s) + 1.5 * mayer + 0.15 * rng.normal(size=len(time_s))
    )

    label = np.full(len(time_s), "N")
    uniform = rng.uniform(size=len(time_s))
    label[uniform < evaluate_profile(scenario.ventricular_fraction, time_s)] = "V"
    label[1 - uniform < evaluate_profile(scenario.supraventricular_fraction, time_s)] = "S"
    label[1:][label[:-1] != "N"] = "N"
    premature = np.flatnonzero(label[1:] != "N") + 1
    interval_s = time_s[premature] - time_s[premature - 1]
    time_s[premature] = time_s[premature - 1] + np.maximum(
        0.64 * interval_s, np.minimum(0.36, 0.9 * interval_s)
    )

    for onset_s, beat_count in scenario.ventricular_runs:
        last_sinus_s = time_s[max(np.searchsorted(time_s, onset_s) - 1, 0)]
        run_s = last_sinus_s + 0.08 + RUN_INTERVAL_S * np.arange(1, beat_count + 1)
        first, stop = np.searchsorted(time_s, [last_sinus_s, run_s[-1] + 0.7], side="right")
        time_s = np.concatenate([time_s[:first], run_s, time_s[stop:]])
        label = np.concatenate([label[:first], np.full(beat_count, "V"), label[stop:]])
    return Rhythm(time_s, label, np.interp(time_s, grid_s, grid_rate_bpm))


def _generate_sinus_rate_bpm(scenario: Scenario, time_s: Times, rng: np.random.Generator) -> Times:
    if scenario.heart_rate_bpm is None:
        hour = scenario.start.hour + scenario.start.minute / 60 + time_s / 3600
        wakefulness = 0.5 + 0.5 * np.tanh(3.0 * (np.cos(2 * np.pi * (hour - 14.5) / 24) + 0.45))
        rate_bpm = 57.0 + 17.0 * wakefulness
        for period_s, amplitude_bpm in ((1500.0, 4.0), (240.0, 3.0), (45.0, 2.0)):
            knots_s = np.arange(time_s[0], time_s[-1] + period_s, period_s)
            activity = np.interp(time_s, knots_s, rng.normal(size=len(knots_s)))
            rate_bpm += amplitude_bpm * (0.4 + 0.6 * wakefulness) * activity
    else:
        rate_bpm = evaluate_profile(scenario.heart_rate_bpm, time_s)
    for change in scenario.st_changes:
        affected = slice(*np.searchsorted(time_s, [change.onset_s - 120.0, change.offset_s]))
        rate_bpm[affected] += change.compute_rate_rise_bpm(time_s[affected])
    return rate_bpm
