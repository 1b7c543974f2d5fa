from dataclasses import replace

import numpy as np
import pytest

from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import simulate
from isoline.signal.measurements import Quality
from tests.support.signals import create_recording, measure_all_rows, read_all_leads

FS_HZ = 250


@pytest.fixture(scope="module")
def clean_mv():
    return np.array(read_all_leads(simulate(120, heart_rate_bpm=60, ventricular_fraction=0).recording))


@pytest.mark.parametrize("name", ["bw", "em", "ma"])
def test_quality_recorded_noise_is_unreadable(data, name):
    rows = measure_all_rows(open_recording(data / f"nstdb/{name}.hea")).rows
    assert (rows.quality != Quality.READABLE).all()


@pytest.mark.parametrize(
    ("value_mv", "reason"), [(np.nan, Quality.GAP), (0.2, Quality.FLAT), (5.0, Quality.CLIPPED)]
)
def test_quality_faulty_lead_has_reason_and_other_lead_is_readable(clean_mv, value_mv, reason):
    damaged_mv = clean_mv.copy()
    damaged_mv[0, 40 * FS_HZ : 80 * FS_HZ] = value_mv
    chunk = measure_all_rows(create_recording(damaged_mv, FS_HZ, rails_mv=(-5, 5)))
    assert chunk.rows.quality[:, 0].tolist() == [0] * 4 + [reason] * 4 + [0] * 4
    assert (chunk.rows.quality[:, 1] == Quality.READABLE).all()
    np.testing.assert_allclose(chunk.rows.heart_rate_bpm, 60, atol=3)


def test_quality_noisy_lead_keeps_beats_and_other_lead(clean_mv):
    noise_mv = np.random.default_rng(0).normal(0, 1.5, clean_mv.shape[1])
    clean = measure_all_rows(create_recording(clean_mv[1:], FS_HZ))
    chunk = measure_all_rows(create_recording([clean_mv[0] + noise_mv, clean_mv[1]], FS_HZ))
    assert np.isnan(chunk.rows.st_uv[:, 0]).all()
    np.testing.assert_allclose(chunk.beats.time_s, clean.beats.time_s, atol=0.005)
    np.testing.assert_allclose(chunk.rows.st_uv[:, 1:], clean.rows.st_uv, atol=10)


def test_quality_short_gap_drops_only_its_beats(clean_mv):
    damaged_mv = clean_mv.copy()
    damaged_mv[:, 53 * FS_HZ : 56 * FS_HZ] = np.nan
    chunk, clean = (
        measure_all_rows(create_recording(damaged_mv, FS_HZ)),
        measure_all_rows(create_recording(clean_mv, FS_HZ)),
    )
    assert not ((chunk.beats.time_s > 53.1) & (chunk.beats.time_s < 55.9)).any()
    np.testing.assert_allclose(chunk.rows.st_uv, clean.rows.st_uv, atol=10)
    np.testing.assert_allclose(chunk.rows.heart_rate_bpm, 60, atol=3)


def test_quality_impossible_amplitude_is_unreadable(clean_mv):
    recording = create_recording(clean_mv, FS_HZ)
    leads = (replace(recording.leads[0], is_amplitude_plausible=False), recording.leads[1])
    readable = measure_all_rows(replace(recording, leads=leads)).rows.quality == Quality.READABLE
    assert readable.mean(axis=0).tolist() == [0, 1]


def test_measure_motion_accelerometer_gives_motion_and_posture(clean_mv):
    def read_acceleration(start_s, stop_s):
        time_s = np.arange(start_s, stop_s, 0.04)
        lying = time_s >= 60
        steps_g = 0.5 * np.sin(2 * np.pi * 2 * time_s) * (time_s < 20)
        return np.stack([lying, 0 * time_s, ~lying + steps_g], axis=1).astype(np.float32)

    rows = measure_all_rows(create_recording(clean_mv, FS_HZ, read_acceleration=read_acceleration)).rows
    np.testing.assert_allclose(rows.motion_g, [0.354] * 2 + [0] * 10, atol=0.01)
    np.testing.assert_allclose(rows.posture_change_deg[2:], [0, 0, 0, 0, 90, 90, 0, 0, 0, 0], atol=1)
    assert np.isnan(measure_all_rows(create_recording(clean_mv, FS_HZ)).rows.motion_g).all()


def test_quality_single_ten_second_lead_accepts_ecg_and_rejects_noise(data):
    def is_readable(recording, lead, start_s=0):
        excerpt = create_recording([recording.read(lead, start_s, start_s + 10)], recording.leads[lead].fs_hz)
        return measure_all_rows(excerpt).rows.quality[0, 0] == Quality.READABLE

    headers = sorted((data / "ptb-xl" / "records100" / "00000").glob("*.hea"))[:400]
    assert np.mean([is_readable(open_recording(header), 1) for header in headers]) >= 0.97
    motion = open_recording(data / "nstdb" / "em.hea")
    assert not any(is_readable(motion, 0, start_s) for start_s in range(0, 900, 10))
