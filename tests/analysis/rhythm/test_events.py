"""Rhythm events through the whole pipeline. Accuracy on unseen subjects is measured by `isoline evaluate`."""

import numpy as np
import pytest

from isoline.analysis.finding_types import FindingKind
from isoline.analysis.findings.conclusion import Conclusion
from isoline.analysis.pipeline import analyze
from isoline.analysis.rhythm.event_types import VENTRICULAR_KINDS, EventKind
from isoline.learning.datasets.perturbations import add_noise, load_stress_noise, select_leads
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import simulate
from isoline.signal.measurements import Quality
from tests.support.findings import select_events
from tests.support.signals import create_recording, truncate_recording


def test_find_events_fibrillation_after_ischemia_is_one_event_and_not_noise(data):
    analysis = analyze(open_recording(data / "vfdb/426.hea"))
    first = select_events(analysis, EventKind.VENTRICULAR_FIBRILLATION)[0]
    assert (first.onset_s, first.offset_s) == pytest.approx((646, 1167), abs=15)
    assert np.mean(analysis.rows.quality[65:116] == Quality.VENTRICULAR_RHYTHM) > 0.85
    assert analysis.findings[0].kind == FindingKind.VENTRICULAR_FIBRILLATION
    assert Conclusion.from_analysis(analysis).text.startswith("Ventricular fibrillation")
    assert select_events(analysis, EventKind.PACING) == []


@pytest.mark.parametrize("name", ["bw", "em", "ma"])
def test_find_events_recorded_noise_gives_no_fibrillation(data, name):
    noise = open_recording(data / f"nstdb/{name}.hea")
    second_half = create_recording([noise.read(lead, 905) for lead in range(2)], 360)
    assert select_events(analyze(second_half), EventKind.VENTRICULAR_FIBRILLATION) == []


@pytest.mark.parametrize("leads", [("V4", "MLIII"), ("MLIII",)])
def test_find_events_polymorphic_run_has_its_beat_count_and_rate(data, leads):
    analysis = analyze(select_leads(open_recording(data / "reported/vt-two-leads.edf"), leads))
    (run,) = select_events(analysis, *VENTRICULAR_KINDS)
    assert (run.onset_s, run.beat_count) == (pytest.approx(152, abs=0.2), 6)
    assert run.rate_bpm == pytest.approx(135, abs=4)


@pytest.mark.parametrize(("name", "at_s"), [("205", 304), ("207", 1565), ("215", 179.5)])
def test_find_events_real_tachycardia_and_flutter_are_listed(data, name, at_s):
    events = select_events(analyze(open_recording(data / f"mitdb/{name}.hea")), *VENTRICULAR_KINDS)
    assert any(event.onset_s <= at_s <= event.offset_s for event in events)


@pytest.mark.parametrize("beat_count", [4, 7, 150])
def test_find_events_simulated_run_is_listed_with_its_length(beat_count):
    analysis = analyze(simulate(300, heart_rate_bpm=60, ventricular_runs=[(100, beat_count)]).recording)
    (run,) = select_events(analysis, EventKind.VENTRICULAR_RUN)
    assert run.onset_s == pytest.approx(100, abs=2)
    assert run.beat_count == pytest.approx(beat_count, rel=0.03)


def test_find_events_atrial_fibrillation_has_times_rate_and_burden(data):
    sinus, fibrillation = (open_recording(data / f"afpdb/{name}.hea") for name in ("p49c", "p50c"))
    leads_mv = [
        np.concatenate([part.read(lead) for part in (sinus, fibrillation, sinus)]) for lead in range(2)
    ]
    analysis = analyze(create_recording(leads_mv, 128))
    (episode,) = select_events(analysis, EventKind.ATRIAL_FIBRILLATION)
    assert (episode.onset_s, episode.offset_s) == pytest.approx((300, 600), abs=10)
    assert episode.rate_bpm == pytest.approx(90, abs=8)
    assert analysis.rhythm.atrial_fibrillation_burden == pytest.approx(1 / 3, abs=0.03)


def test_find_events_atrial_tachycardia_gives_supraventricular_runs(data):
    analysis = analyze(open_recording(data / "mitdb/209.hea"))
    assert len(select_events(analysis, EventKind.SUPRAVENTRICULAR_RUN)) >= 5
    assert select_events(analysis, *VENTRICULAR_KINDS) == []


@pytest.mark.parametrize(("rate_bpm", "kind"), [(28, EventKind.BRADYCARDIA), (200, EventKind.TACHYCARDIA)])
def test_find_events_extreme_rate_is_an_event_and_a_finding(rate_bpm, kind):
    rate_profile = [(100, 70), (105, rate_bpm), (200, rate_bpm), (205, 70)]
    analysis = analyze(simulate(300, heart_rate_bpm=rate_profile).recording)
    (event,) = select_events(analysis, kind)
    assert (event.onset_s, event.offset_s) == pytest.approx((105, 200), abs=10)
    assert event.rate_bpm == pytest.approx(rate_bpm, rel=0.08)
    assert FindingKind.EXTREME_RATE in [finding.kind for finding in analysis.findings]


def test_find_events_alternating_qrs_height_gives_no_event(data):
    analysis = analyze(open_recording(data / "reported/every-other-qrs-small.edf"))
    assert (analysis.rhythm.beats, analysis.events) == (304, ())
    assert analysis.rhythm.mean_rate_bpm == pytest.approx(61, abs=1)


def test_find_events_run_within_ischemic_hour_has_its_beat_count(data):
    runs = select_events(analyze(open_recording(data / "edb/e0103.hea")), *VENTRICULAR_KINDS)
    assert [run.beat_count for run in runs if abs(run.onset_s - 1892) < 1] == [6]


@pytest.mark.parametrize(("name", "start_s"), [("s20274", 69300), ("s20391", 6700), ("s20651", 73500)])
def test_find_events_gradual_change_of_shape_gives_no_ventricular_run(data, name, start_s):
    recording = open_recording(data / f"ltstdb/{name}.hea")
    excerpt = create_recording([recording.read(0, start_s, start_s + 300)], recording.leads[0].fs_hz)
    analysis = analyze(excerpt)
    assert analysis.rhythm.beats > 100 and select_events(analysis, *VENTRICULAR_KINDS) == []
    assert not np.any(analysis.rows.quality == Quality.VENTRICULAR_RHYTHM)


def test_find_events_atrial_fibrillation_under_noise_keeps_its_duration(data):
    recording = truncate_recording(open_recording(data / "mitdb/203.hea"), 600)
    noisy = add_noise(recording, load_stress_noise(data, 360), 6, [2000, 1000])
    assert analyze(noisy).rhythm.atrial_fibrillation_s > 500


def test_find_events_sinus_acceleration_gives_no_supraventricular_run():
    analysis = analyze(simulate(200, heart_rate_bpm=[(100, 60), (106, 115), (112, 115), (120, 60)]).recording)
    assert select_events(analysis, EventKind.SUPRAVENTRICULAR_RUN) == []
