"""The parameters of a simulation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from isoline.common.intervals import Span

Times = NDArray[np.float64]
Profile = float | Sequence[tuple[float, float]]
"""A constant, or (time_s, value) points that are interpolated linearly and held constant beyond the ends."""


def evaluate_profile(profile: Profile, time_s: Times) -> Times:
    if isinstance(profile, int | float):
        return np.full(np.shape(time_s), float(profile))
    times, values = zip(*profile, strict=True)
    return np.interp(time_s, times, values)


def compute_smooth_step(fraction: Times) -> Times:
    """From 0 at 0 to 1 at 1, flat at both ends."""
    return 0.5 - 0.5 * np.cos(np.pi * np.clip(fraction, 0.0, 1.0))


@dataclass(frozen=True)
class StChange:
    """A transient change that ramps up, holds `peak_uv` from 40% to 60% of its span, and ramps down."""

    onset_s: float
    offset_s: float
    peak_uv: Mapping[str, float]
    rate_rise_bpm: float = 25.0
    rate_related: bool = False
    """Upsloping and synchronous with the rate. Otherwise ischemic: flat or downsloping, with a T change."""

    def compute_envelope(self, time_s: Times, lead_time_s: float = 0.0) -> Times:
        ramp_s = 0.4 * (self.offset_s - self.onset_s)
        return compute_smooth_step(
            np.minimum(time_s - self.onset_s + lead_time_s, self.offset_s - time_s) / ramp_s
        )

    def compute_rate_rise_bpm(self, time_s: Times) -> Times:
        # In demand ischemia the rate rises before the ST level changes.
        return self.rate_rise_bpm * self.compute_envelope(
            time_s, lead_time_s=0.0 if self.rate_related else 90.0
        )


@dataclass(frozen=True)
class PostureShift:
    """The QRS amplitude and the ST level step together, within a few beats."""

    onset_s: float
    offset_s: float
    st_uv: Mapping[str, float]
    qrs_gain: float = 0.7

    def compute_envelope(self, time_s: Times) -> Times:
        return compute_smooth_step(np.minimum(time_s - self.onset_s, self.offset_s - time_s) / 6.0)


@dataclass(frozen=True)
class NoiseBurst:
    """Muscle noise and electrode motion."""

    onset_s: float
    offset_s: float
    rms_uv: float = 600.0
    leads: tuple[str, ...] | None = None
    """None is every lead."""


@dataclass(frozen=True)
class Scenario:
    duration_s: float = 600.0
    leads: tuple[str, ...] = ("II", "V5")
    """A name outside the standard twelve gets the shape of a chest patch."""
    fs_hz: float = 250.0
    seed: int = 0
    start: datetime = datetime(2024, 3, 4, 9, 0)
    heart_rate_bpm: Profile | None = None
    """None follows the time of day."""
    variability_ms: Profile = 25.0
    """Amplitude of the respiratory and Mayer-wave modulation of the RR interval at 60 beats/min."""
    ventricular_fraction: Profile = 0.002
    supraventricular_fraction: Profile = 0.001
    ventricular_runs: Sequence[tuple[float, int]] = ()
    """(time_s, beats)."""
    st_uv: Mapping[str, Profile] = field(default_factory=dict)
    """The level at J+80 ms (J+60 ms above 120 beats/min), before changes and shifts. Default 0."""
    st_changes: Sequence[StChange] = ()
    posture_shifts: Sequence[PostureShift] = ()
    noise_uv: float = 10.0
    wander_uv: float = 60.0
    noise_bursts: Sequence[NoiseBurst] = ()
    gaps_s: Sequence[Span] = ()
    button_presses_s: Sequence[float] = ()
