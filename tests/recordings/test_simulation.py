import numpy as np
import pyedflib
import pytest
from click.testing import CliRunner

from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import (
    TWELVE_LEADS,
    PostureShift,
    Simulation,
    StChange,
    simulate,
    write_edf,
)
from isoline.recordings.simulation.demo import DEMO_DAY
from isoline.recordings.simulation.waveforms import J_POINT_S
from isoline_app.cli import main


@pytest.mark.parametrize(("rate_bpm", "after_j_s"), [(50, 0.08), (90, 0.08), (150, 0.06)])
def test_simulate_any_rate_samples_match_true_st_level(rate_bpm, after_j_s):
    simulation = simulate(
        120,
        leads=TWELVE_LEADS,
        fs_hz=1000,
        heart_rate_bpm=rate_bpm,
        st_uv={"V2": [(0, 400), (120, 100)]},
        st_changes=[StChange(10, 100, {"V5": -200}, rate_rise_bpm=0)],
        posture_shifts=[PostureShift(40, 80, {"II": 70})],
        ventricular_fraction=0,
        supraventricular_fraction=0,
        noise_uv=0,
        wander_uv=0,
    )
    beats_s = simulation.beat_time_s[1:-1]
    for lead in TWELVE_LEADS:
        samples_uv = simulation.recording.read(lead) * 1000
        st_point_uv, baseline_uv = (
            samples_uv[np.rint((beats_s + offset_s) * 1000).astype(int)]
            for offset_s in (J_POINT_S + after_j_s, -0.06)
        )
        assert st_point_uv - baseline_uv == pytest.approx(simulation.compute_true_st_uv(lead, beats_s), abs=2)
    assert simulation.compute_true_st_uv("V5", 55) == -200
    assert len(simulation.beat_time_s) == pytest.approx(2 * rate_bpm, abs=1)


def test_read_any_window_returns_same_samples():
    expected = simulate(400, seed=3, gaps_s=[(130, 140)]).recording.read("V5")
    window = simulate(400, seed=3, gaps_s=[(130, 140)]).recording.read("V5", 120, 410)
    np.testing.assert_array_equal(window[: 280 * 250], expected[120 * 250 :])
    assert np.isnan(window).sum() == 20 * 250


def test_write_edf_read_by_pyedflib_keeps_signal_and_simulated_name(tmp_path):
    simulation = simulate(60, fs_hz=512.5, button_presses_s=[12.5], ventricular_runs=[(30, 5)])
    with pyedflib.EdfReader(str(write_edf(simulation, tmp_path / "a.edf"))) as reader:
        assert reader.readSignal(1) == pytest.approx(simulation.recording.read("V5") * 1000, abs=0.51)
        assert "Simulated" in reader.getPatientName()
        assert reader.readAnnotations()[0].tolist() == [12.5]
    assert "VVVVV" in "".join(simulation.beat_label)


def test_demo_command_written_file_opens_as_simulated(tmp_path):
    assert CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "day.edf")]).exit_code == 0
    recording = open_recording(tmp_path / "day.edf")
    assert (recording.simulated, recording.patient.name) == (True, "Simulated patient")
    assert (recording.lead_names, recording.duration_s) == (DEMO_DAY.leads, DEMO_DAY.duration_s)
    assert recording.gaps_s == DEMO_DAY.gaps_s
    presses_s = [event.time_s for event in recording.events if event.is_button_press]
    assert presses_s == pytest.approx(DEMO_DAY.button_presses_s)
    expected_mv = Simulation(DEMO_DAY).recording.read("V5", 80_000, 80_010)
    assert recording.read("V5", 80_000, 80_010) == pytest.approx(expected_mv, abs=0.001)
