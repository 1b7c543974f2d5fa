import subprocess
import sys

import numpy as np
import pytest

import isoline
from isoline.analysis.detection import detector
from isoline.analysis.episodes import find_episodes
from isoline.analysis.finding_types import FindingKind
from isoline.analysis.measurement import measure_incrementally
from isoline.analysis.model.registry import load_model
from isoline.analysis.pipeline import interpret_measurements
from isoline.analysis.reference import compute_reference_beat, get_mean_beat
from isoline.analysis.results import EpisodeKind, Settings
from isoline.errors import CancelledError
from isoline.recordings.simulation import PostureShift, StChange, simulate
from isoline.review.exchange.st_notation import merge_leads, read_st_annotations
from isoline.review.scoring.episode_scores import EpisodeScorer, get_ischemic_times
from isoline.signal.measurements import BEAT_TIME_S, MeasurementPoints
from tests.support.signals import create_recording, read_all_leads, truncate_recording


@pytest.fixture(scope="module")
def e0103(data):
    return isoline.open_recording(data / "edb" / "e0103.hea")


@pytest.fixture(scope="module")
def analysis(e0103):
    return isoline.analyze(e0103, model=load_model().directory)


def select_ischemic(episodes):
    return [episode for episode in episodes if episode.kind == EpisodeKind.ISCHEMIC]


@pytest.mark.parametrize("name", ["e0103", "e1304"])
def test_analyze_annotated_record_finds_exactly_reference_episodes(data, name):
    recording = isoline.open_recording(data / "edb" / f"{name}.hea")
    reference = merge_leads(read_st_annotations(data / "edb" / f"{name}.atr", recording.duration_s).episodes)
    scorer = EpisodeScorer(get_ischemic_times(reference), np.ones(round(recording.duration_s), bool))
    counts = scorer.score(get_ischemic_times(isoline.analyze(recording).episodes))
    assert counts.reference > 0
    assert (counts.sensitivity, counts.predictivity) == (1, 1)


def test_analyze_other_chunk_and_block_sizes_gives_same_result(e0103, analysis, monkeypatch):
    monkeypatch.setattr(detector, "BLOCK_MINUTES", 7)
    *_, last = measure_incrementally(e0103, load_model(), MeasurementPoints(), threads=2, chunk_rows=37)
    other = interpret_measurements(e0103, last.get_measurements(), load_model())
    np.testing.assert_allclose(other.beats.time_s, analysis.beats.time_s, rtol=0, atol=1e-9)
    for name, values in vars(analysis.trend).items():
        np.testing.assert_allclose(getattr(other.trend, name), values, atol=1e-3, err_msg=name)
    assert get_ischemic_times(other.episodes).tolist() == get_ischemic_times(analysis.episodes).tolist()


def test_trend_small_blocks_equals_large_blocks(data, monkeypatch):
    recording = isoline.open_recording(data / "ltstdb" / "s20181.hea")
    expected = isoline.analyze(recording).trend
    monkeypatch.setattr(detector, "BLOCK_MINUTES", 30)
    actual = isoline.analyze(recording).trend
    np.testing.assert_allclose(actual.ischemia_probability, expected.ischemia_probability, atol=1e-5)


@pytest.mark.parametrize("cut_s", [45.0, 900.0, 1777.7, 3000.0])
def test_forecast_truncated_recording_keeps_earlier_values(e0103, analysis, cut_s):
    short = isoline.analyze(truncate_recording(e0103, cut_s)).trend.forecast_probability
    assert np.isfinite(short[-1])
    np.testing.assert_allclose(short, analysis.trend.forecast_probability[: len(short)], atol=1e-5)


def test_analyze_inverted_leads_gives_same_probabilities(e0103, analysis):
    inverted = isoline.analyze(
        create_recording([-lead for lead in read_all_leads(e0103)], 250, e0103.lead_names)
    )
    np.testing.assert_allclose(
        inverted.trend.ischemia_probability, analysis.trend.ischemia_probability, atol=1e-3
    )
    assert [episode.peak_uv for episode in inverted.episodes] == pytest.approx(
        [-episode.peak_uv for episode in analysis.episodes]
    )


@pytest.mark.parametrize(
    "millivolts",
    [np.zeros(250 * 120), np.random.default_rng(0).normal(0, 0.3, 250 * 120), None],
    ids=["flat", "noise", "three seconds"],
)
def test_analyze_unreadable_recording_reports_not_analysable(millivolts):
    recording = simulate(3.0).recording if millivolts is None else create_recording([millivolts], 250)
    result = isoline.analyze(recording)
    assert [finding.kind for finding in result.findings] == [FindingKind.NOT_ANALYSABLE]
    assert (result.analysable_s, result.episodes, result.pattern_probability) == (0, (), None)
    assert np.isnan(result.trend.ischemia_probability).all()


@pytest.fixture(scope="module")
def simulated():
    recording = simulate(
        3 * 3600,
        st_changes=[StChange(3000, 3500, {"V5": -220, "II": -120})],
        posture_shifts=[PostureShift(7000, 7600, {"V5": -130})],
        gaps_s=[(9000, 9300)],
    ).recording
    return recording, isoline.analyze(recording)


def test_analyze_simulation_measures_episode_and_ignores_posture_shift(simulated):
    result = simulated[1]
    (episode,) = select_ischemic(result.episodes)
    assert episode.leads == ("V5", "II")
    assert episode.peak_uv == pytest.approx(-220, abs=30)
    assert (episode.onset_s, episode.offset_s) == pytest.approx((3065, 3435), abs=40)
    assert episode.meets_1x1x1
    assert {episode.kind for episode in result.episodes if episode.onset_s > 6900} <= {EpisodeKind.AXIS_SHIFT}
    assert np.isnan(result.trend.ischemia_probability[901:929]).all()


def test_reference_beat_during_episode_keeps_baseline_level(simulated):
    result = simulated[1]
    st = np.abs(BEAT_TIME_S - 0.11) < 0.02
    baseline_uv = get_mean_beat(result, "V5", 1500)[st].mean()
    assert compute_reference_beat(result, "V5", 3250)[st].mean() == pytest.approx(baseline_uv, abs=25)


def test_analyze_fixed_reference_changes_deviation_but_not_episodes(simulated):
    result = isoline.analyze(simulated[0], settings=Settings(reference_time_s=3250))
    assert result.trend.st_deviation_uv[150, 1] == pytest.approx(220, abs=35)
    assert (
        get_ischemic_times(result.episodes)[:, ::2].tolist()
        == get_ischemic_times(simulated[1].episodes)[:, ::2].tolist()
    )


def test_find_episodes_lower_threshold_keeps_every_episode(analysis):
    weaker = select_ischemic(find_episodes(analysis, 0.05))
    for episode in select_ischemic(analysis.episodes):
        assert any(other.onset_s <= episode.extremum_s <= other.offset_s for other in weaker)


def test_analyze_progress_raises_cancelled_stops_early(simulated):
    fractions = []

    def cancel(fraction):
        fractions.append(fraction)
        raise CancelledError

    with pytest.raises(CancelledError):
        isoline.analyze(simulated[0], progress=cancel)
    assert len(fractions) == 1 and fractions[0] < 0.5


def test_analyze_in_new_process_does_not_import_torch():
    program = (
        "import sys, isoline; from isoline.recordings.simulation import simulate;"
        "isoline.analyze(simulate(60).recording); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_analyze_seven_minute_excerpt_gives_peak_of_whole_recording(e0103, analysis):
    excerpt = create_recording([lead[660 * 250 : 1080 * 250] for lead in read_all_leads(e0103)], 250)
    (episode,) = select_ischemic(isoline.analyze(excerpt).episodes)
    assert episode.peak_uv == pytest.approx(analysis.episodes[0].peak_uv, rel=0.15)
