from dataclasses import replace

import numpy as np
import pytest

from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import TWELVE_LEADS, NoiseBurst, simulate
from isoline.risk.assessment import assess_risk
from isoline.risk.covariates import Covariates
from isoline.risk.presentation import suggest_covariates
from isoline.risk.reperfusion_entry import Reperfusion
from tests.support.courses import TREATMENT_S, build_measured_analysis, simulate_infarct

YOUNG = Covariates(age_years=45, systolic_bp_mmhg=130, heart_rate_bpm=70, killip_class=1)
TREATED = Reperfusion(TREATMENT_S, "angioplasty", YOUNG)
COURSES = {
    "complete": [(3, 1.2), (30, 0.2), (90, 0.05)],
    "partial": [(60, 0.55), (180, 0.4)],
    "failed": [(60, 0.9), (180, 0.85)],
    "re-occlusion": [(25, 0.2), (70, 0.15), (74, 0.95), (120, 0.95), (130, 0.2)],
}


def assess_simulation(simulation, reperfusion=TREATED):
    return assess_risk(build_measured_analysis(simulation.recording), reperfusion)


def compute_true_percent(simulation, time_s):
    now_uv, before_uv = sum(
        simulation.compute_true_st_uv(lead, [time_s, TREATMENT_S]) for lead in simulation.scenario.leads
    )
    return 100 * (1 - now_uv / before_uv)


@pytest.mark.parametrize(
    ("name", "classes", "strata", "half_minutes"),
    [
        ("complete", ["complete"] * 4, ["low"], 21.9),
        ("partial", ["none", "partial", "partial", "partial"], ["low"], 100),
        ("failed", ["none"] * 4, ["low", "intermediate"], None),
        ("re-occlusion", ["complete", "complete", "none", "complete"], ["low", "high", "high"], 15.6),
    ],
)
def test_resolution_simulated_course_is_within_five_points(name, classes, strata, half_minutes):
    simulation = simulate_infarct(COURSES[name], noise_uv=25, wander_uv=150, ventricular_fraction=0.03)
    assessment = assess_simulation(simulation)
    course = assessment.course
    for reading in course.readings:
        assert reading.resolution_percent == pytest.approx(
            compute_true_percent(simulation, reading.time_s), abs=5
        )
    assert [reading.resolution_class for reading in course.readings] == classes
    assert [step.stratum for step in assessment.steps] == strata
    half_s = course.resolution.half_resolution_after_s
    assert half_s == (half_minutes and pytest.approx(60 * half_minutes, rel=0.12))
    renewals_s = [renewed.onset_s - TREATMENT_S for renewed in course.resolution.renewed]
    assert renewals_s == ([pytest.approx(71 * 60, abs=60)] if name == "re-occlusion" else [])
    assert assessment.steps[0].time_s == assessment.reperfusion.time_s


def test_resolution_lost_lead_or_gap_is_not_counted():
    at_30, at_60, at_90 = (TREATMENT_S + 60 * minutes for minutes in (30, 60, 90))
    noise = [
        NoiseBurst(at_30 - 300, at_30 + 300, leads=("V5",)),
        NoiseBurst(at_60 - 300, at_60 + 300, leads=("V2",)),
    ]
    assessment = assess_simulation(
        simulate_infarct([], 100, noise_bursts=noise, gaps_s=[(at_90 - 300, at_90 + 300)])
    )
    first, *unread = (reading.resolution_percent for reading in assessment.course.readings)
    assert first == pytest.approx(0, abs=5)
    assert np.isnan(unread).all()
    assert assessment.course.resolution.half_resolution_after_s is None


def test_resolution_recording_after_treatment_requires_entered_elevation():
    analysis = build_measured_analysis(
        simulate(2400, leads=("V2", "V5"), st_uv={"V2": 120, "V5": 60}).recording
    )
    late = replace(TREATED, time_s=-2400.0)
    assert "no earlier elevation" in assess_risk(analysis, late).course.resolution.limit

    course = assess_risk(analysis, replace(late, earlier_st_uv={"V2": 500, "V5": 220})).course
    assert np.isnan(course.readings[0].resolution_percent)
    assert course.readings[1].resolution_percent == pytest.approx(75, abs=3)
    assert course.resolution.half_resolution_is_bound
    with pytest.raises(IsolineError, match="V3"):
        assess_risk(analysis, replace(late, earlier_st_uv={"V3": 500}))


def test_resolution_normally_elevated_lead_is_excluded():
    st_uv = {"III": [(TREATMENT_S, 300), (TREATMENT_S + 1200, 30)], "V2": 130}
    course = assess_simulation(simulate(TREATMENT_S + 2000, leads=("III", "V2"), st_uv=st_uv)).course
    assert course.readings[0].resolution_percent == pytest.approx(90, abs=3)


def test_resolution_without_elevation_keeps_stratum():
    assessment = assess_simulation(simulate(TREATMENT_S + 3800))
    assert "less than 1 mm" in assessment.course.resolution.limit
    assert len(assessment.steps) == 1


def test_course_recovering_rhythm_measures_rate_and_runs():
    course = assess_simulation(
        simulate_infarct(
            COURSES["complete"],
            65,
            heart_rate_bpm=[(TREATMENT_S, 100), (TREATMENT_S + 3000, 70)],
            ventricular_fraction=[
                (TREATMENT_S, 0),
                (TREATMENT_S + 1, 0.05),
                (TREATMENT_S + 1700, 0.05),
                (TREATMENT_S + 1701, 0),
            ],
            ventricular_runs=[(TREATMENT_S + 2000, 6)],
        )
    ).course
    before, at_30, at_60 = course.rhythm_before, course.readings[0].rhythm, course.readings[1].rhythm
    assert (before.heart_rate_bpm, at_60.heart_rate_bpm) == pytest.approx((100, 70), abs=1)
    assert at_60.rmssd_ms > 1.4 * before.rmssd_ms
    assert (before.ventricular_per_hour, at_30.ventricular_per_hour) == pytest.approx((0, 245), abs=50)
    assert [run.beat_count for run in course.runs] == [6]
    assert at_60.run_count == 1
    assert np.isnan(course.readings[3].rhythm.run_count)


def test_suggest_covariates_requires_twelve_leads_before_treatment():
    st_uv = {"II": 250, "III": 300, "aVF": 280, "V2": 120, "aVL": -150}
    analysis = build_measured_analysis(
        simulate(120, leads=TWELVE_LEADS, heart_rate_bpm=88, st_uv=st_uv).recording
    )
    assert suggest_covariates(analysis, 100) == Covariates(
        heart_rate_bpm=88, st_elevation_leads=3, infarct_location="inferior"
    )
    assert suggest_covariates(analysis, -60) is None
    assert suggest_covariates(build_measured_analysis(simulate(120, st_uv=st_uv).recording), 100) is None


@pytest.mark.parametrize(
    ("record", "peak_s", "peak_uv", "last_percent"), [("325", 570, 285, 100), ("327", 720, 345, 52)]
)
def test_resolution_real_transient_elevation_has_no_renewal(data, record, peak_s, peak_uv, last_percent):
    """Record 327 returns to a resting level of 150 uV, which is why only half resolves."""
    analysis = build_measured_analysis(open_recording(data / "stdb" / f"{record}.hea"))
    resolution = assess_risk(analysis, Reperfusion(peak_s, "angioplasty")).course.resolution
    assert resolution.baseline_uv["ECG 1"] == pytest.approx(peak_uv, abs=30)
    assert resolution.compute_percent_at(peak_s + 420) == pytest.approx(last_percent, abs=8)
    assert not resolution.renewed
