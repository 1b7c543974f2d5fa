"""Calibration pulses, held samples and short gaps are not ECG, and real ECG is not mistaken for them."""

import numpy as np
import pytest
from scipy import signal

import isoline
from isoline.analysis.finding_types import FindingSubtype
from isoline.signal.conditioning.held_samples import find_held_runs
from isoline.signal.measurements import Quality
from isoline.signal.traces import FS_HZ, read_traces
from tests.support.signals import create_recording

TIME_S = np.arange(40 * 250) / 250


def create_pulses(frequency_hz, duty):
    return (signal.square(2 * np.pi * frequency_hz * (TIME_S - 0.301), duty) + 1) / 2


def apply_filter(samples, cutoff_hz, kind):
    return signal.lfilter(*signal.butter(1, cutoff_hz, kind, fs=250), samples)


CALIBRATION_SHAPES = {
    "square": create_pulses(2, 0.5) - 0.5,
    "fast square": create_pulses(5, 0.5),
    "slow square": create_pulses(0.5, 0.5),
    "200 ms": create_pulses(1, 0.2),
    "100 ms, negative": -create_pulses(1, 0.1),
    "80 ms at 1.25 Hz": create_pulses(1.25, 0.1),
    "40 ms": create_pulses(1, 0.04),
    "half size": create_pulses(1, 0.3) / 2,
    "double size": create_pulses(1.1, 0.3) * 2,
    "droop": apply_filter(create_pulses(1, 0.5), 0.5, "high"),
    "rounded": apply_filter(create_pulses(1, 0.2), 25, "low"),
    "triangle": (1 - np.abs(TIME_S % 1 - 0.5) / 0.05).clip(0),
    "sine": np.sin(2 * np.pi * 10 * TIME_S) / 2,
}


@pytest.fixture(scope="module")
def ecg_mv(data):
    """Five minutes of steady ST. The five before them hold a real rise of 80 uV."""
    return isoline.open_recording(data / "edb/e0103").read("MLIII", 300, 600)


def read_faults(recording):
    return read_traces(recording, 0, int(recording.duration_s)).fault


@pytest.mark.parametrize("noise_mv", [0, 0.015])
@pytest.mark.parametrize("shape", CALIBRATION_SHAPES)
def test_analyze_calibration_before_ecg_gives_no_beats_or_findings(ecg_mv, shape, noise_mv):
    pulses_mv = CALIBRATION_SHAPES[shape] + np.random.default_rng(0).normal(0, noise_mv, len(TIME_S))
    analysis = isoline.analyze(create_recording([np.r_[pulses_mv, ecg_mv]], 250))
    assert (analysis.rows.quality[:4] == Quality.CALIBRATION).all()
    assert 39.9 < analysis.beats.time_s[0] < 42.5
    assert analysis.analysable_s == pytest.approx(295, abs=5)
    assert not analysis.episodes and not analysis.findings


def test_read_traces_real_calibration_is_masked_until_ecg_starts(data):
    fault = read_traces(isoline.open_recording(data / "nsrdb/19090"), 0, 60).fault
    assert (fault[:, : 31 * FS_HZ] == Quality.CALIBRATION).all() and not fault[:, 33 * FS_HZ :].any()


def test_read_traces_flutter_and_bundle_branch_block_are_not_calibration(data):
    recordings = [
        create_recording([np.sin(2 * np.pi * 4.5 * TIME_S)], 250),
        isoline.open_recording(data / "afpdb/n13c"),
        isoline.open_recording(data / "cudb/cu02"),
    ]
    assert not any((read_faults(recording) == Quality.CALIBRATION).any() for recording in recordings)


@pytest.mark.parametrize(("fill", "length_s"), [("nan", 5), ("nan", 2.5), ("held", 5), ("held", 2.5)])
def test_analyze_half_of_samples_lost_counts_half_as_analysable(ecg_mv, fill, length_s):
    blocks_mv = ecg_mv.copy().reshape(-1, 2, round(length_s * 250))
    blocks_mv[:, 1] = np.nan if fill == "nan" else blocks_mv[:, 0, -1:]
    analysis = isoline.analyze(create_recording([blocks_mv.ravel()], 250))
    assert 100 < analysis.analysable_s <= 151
    subtypes = {finding.subtype for finding in analysis.findings}
    assert FindingSubtype.UNREADABLE_TIME in subtypes
    assert not subtypes & {FindingSubtype.PAUSE, FindingSubtype.SLOW_RATE}


@pytest.mark.parametrize(("step_mv", "decimation"), [(0.005, 1), (0.02, 5), (0.04, 2)])
def test_find_held_runs_quantized_ecg_with_asystole_finds_none(ecg_mv, step_mv, decimation):
    samples_mv = ecg_mv - np.median(ecg_mv)
    start = 250 * 100 + np.argmin(np.abs(samples_mv[250 * 100 :][:250]))
    asystole_mv = 0.03 * np.sin(2 * np.pi * 0.25 * TIME_S[:2000])
    asystole_mv += np.random.default_rng(0).normal(0, 0.003, 2000)
    samples_mv = np.insert(samples_mv, start, asystole_mv)[::decimation]
    assert not len(find_held_runs(np.round(samples_mv / step_mv) * step_mv, 250 / decimation))
