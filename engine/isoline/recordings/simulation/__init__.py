"""Seeded ECG with known ground truth, for the demo and for tests. It never yields an accuracy figure."""

from isoline.recordings.simulation.edf_writer import write_edf
from isoline.recordings.simulation.scenario import NoiseBurst, PostureShift, Scenario, StChange
from isoline.recordings.simulation.simulator import Simulation, simulate
from isoline.recordings.simulation.waveforms import TWELVE_LEADS

__all__ = [
    "TWELVE_LEADS",
    "NoiseBurst",
    "PostureShift",
    "Scenario",
    "Simulation",
    "StChange",
    "simulate",
    "write_edf",
]
