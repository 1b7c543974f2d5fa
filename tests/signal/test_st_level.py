import numpy as np
import pytest

from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import StChange, simulate
from isoline.signal.filtering import read_for_display
from isoline.signal.measurements import Quality
from tests.support.signals import create_recording, measure_all_rows


@pytest.mark.parametrize("rate_bpm", [45, 60, 90, 118, 150])
@pytest.mark.parametrize("shift_uv", [-300, 0, 200])
def test_st_level_real_wander_is_within_20_uv(data, rate_bpm, shift_uv):
    simulation = simulate(
        300, leads=("V5",), fs_hz=360, heart_rate_bpm=rate_bpm, st_uv={"V5": shift_uv}, wander_uv=0
    )
    wander_mv = open_recording(data / "nstdb/bw.hea").read(0, 900, 1200)
    assert np.ptp(wander_mv) > 1
    error_uv = (
        measure_all_rows(create_recording([simulation.recording.read(0) + wander_mv], 360)).rows.st_uv
        - shift_uv
    )
    assert abs(error_uv.mean()) < 15
    assert np.sqrt(np.mean(error_uv**2)) < 20


@pytest.mark.parametrize(("fs_hz", "peak_uv"), [(50, -600), (50, 400), (250, 1200)])
def test_st_level_large_shift_keeps_labels_quality_and_points(fs_hz, peak_uv):
    change = StChange(100, 500, {"V5": peak_uv})
    simulation = simulate(600, leads=("V5",), fs_hz=fs_hz, st_changes=[change], ventricular_fraction=0)
    chunk = measure_all_rows(simulation.recording)
    assert (chunk.rows.quality == Quality.READABLE).all()
    assert np.mean(chunk.beats.label == "N") > 0.98
    assert np.abs(np.diff(chunk.rows.j_point_s)).max() < 0.005
    assert np.abs(np.diff(chunk.rows.isoelectric_s)).max() < 0.005
    # At 50 Hz the blurred QRS ends later, so ST is read further up the T wave.
    assert chunk.rows.st_uv[30, 0] == pytest.approx(peak_uv, rel=0.2 if fs_hz == 50 else 0.1)


def test_st_level_ectopic_beats_are_excluded():
    simulation = simulate(300, leads=("V5",), st_uv={"V5": -150}, ventricular_fraction=0.4)
    chunk = measure_all_rows(simulation.recording)
    np.testing.assert_allclose(chunk.rows.st_uv, -150, atol=20)
    assert not np.isin(chunk.windows.beat_time_s, chunk.beats.time_s[chunk.beats.label != "N"]).any()
    assert np.nanmean(chunk.rows.ectopic_share) > 0.15


def test_st_level_long_ventricular_run_is_nan():
    chunk = measure_all_rows(simulate(240, leads=("V5",), ventricular_runs=[(150, 80)]).recording)
    assert np.isnan(chunk.rows.st_uv[16]).all()
    assert chunk.rows.heart_rate_bpm[16] > 130


@pytest.mark.parametrize(
    ("name", "fraction"),
    [("102", 0.97), ("109", 0.99), ("118", 0.99), ("119", 0.99), ("203", 0.7)],
    ids=["paced", "left bundle branch block", "right bundle branch block", "bigeminy", "noisy fibrillation"],
)
def test_windows_abnormal_rhythm_are_mostly_finite(data, name, fraction):
    windows = measure_all_rows(open_recording(data / f"mitdb/{name}.hea")).windows
    assert np.isfinite(windows.beats_uv).all(axis=(2, 3)).any(axis=1).mean() >= fraction


def test_read_for_display_offset_and_mains_are_removed_and_st_is_kept():
    simulation = simulate(
        60, leads=("V5",), heart_rate_bpm=45, st_uv={"V5": 300}, wander_uv=0, gaps_s=[(40, 42)]
    )
    clean_mv = simulation.recording.read(0)
    time_s = np.arange(len(clean_mv)) / 250
    recording = create_recording([clean_mv + 20 + 0.1 * time_s + 0.3 * np.sin(2 * np.pi * 50 * time_s)], 250)
    display_mv = read_for_display(recording, 0, 0, 60)
    np.testing.assert_array_equal(np.isnan(display_mv), np.isnan(clean_mv))
    assert abs(np.nanmedian(display_mv)) < 0.1
    assert np.nanmedian(measure_all_rows(create_recording([display_mv], 250)).rows.st_uv) == pytest.approx(
        300, abs=20
    )
    np.testing.assert_allclose(read_for_display(recording, 0, 21.3, 30), display_mv[5325:7500], atol=1e-3)
