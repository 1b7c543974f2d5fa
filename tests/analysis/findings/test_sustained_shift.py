from dataclasses import replace

import numpy as np
import pytest

from isoline.analysis.confirmed_patient import apply_patient
from isoline.analysis.finding_types import FindingKind, FindingSubtype
from isoline.analysis.findings.severity import classify_ischemia
from isoline.analysis.findings.st_criteria import get_j_elevation_limit_uv
from isoline.analysis.findings.sustained_shift import find_sustained_shifts
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import Episode, EpisodeKind
from isoline.learning.datasets.perturbations import change_electrodes
from isoline.learning.datasets.st_grafts import GraftHost, add_st_shift, loop_recording
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import PatientHeader
from isoline.recordings.simulation import TWELVE_LEADS, NoiseBurst, StChange, simulate
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import Rows
from tests.support.findings import detect_findings
from tests.support.signals import create_recording, measure_all_rows

HOUR_S = 3600


@pytest.mark.parametrize("lead", ["V5", "V2", "Patch"])
@pytest.mark.parametrize("duration_s", [10, 600])
def test_sustained_shift_from_first_sample_is_listed_first(lead, duration_s):
    recording = simulate(duration_s, leads=(lead,), st_uv={lead: 200}, ventricular_runs=[(100, 6)]).recording
    first = detect_findings(recording)[0]
    assert (first.kind, first.onset_s, first.offset_s) == (FindingKind.SUSTAINED_ST_SHIFT, 0, duration_s)
    assert first.leads == (lead,) and "elevation" in first.text


@pytest.mark.parametrize(("level_uv", "direction"), [(200, "elevation"), (-200, "depression")])
def test_sustained_shift_ramp_held_four_hours_is_listed(level_uv, direction):
    ramp = [(0.5 * HOUR_S, 0), (1.5 * HOUR_S, level_uv)]
    recording = simulate(5.5 * HOUR_S, fs_hz=100, st_uv={"V5": ramp}, gaps_s=[(9000, 11000)]).recording
    (finding,) = detect_findings(recording, FindingKind.SUSTAINED_ST_SHIFT)
    assert direction in finding.text and finding.leads == ("V5",)
    assert finding.onset_s < 1.5 * HOUR_S and finding.offset_s == 5.5 * HOUR_S


@pytest.mark.parametrize(("sex", "is_listed"), [("male", False), ("female", True)])
def test_sustained_shift_in_v2_and_v3_uses_limits_by_sex(sex, is_listed):
    recording = simulate(60, leads=TWELVE_LEADS, st_uv={"V2": 215, "V3": 215}).recording
    assert bool(detect_findings(replace(recording, patient=PatientHeader(sex=sex)))) == is_listed


def test_sustained_shift_transient_episode_or_noise_is_not_listed():
    scenario = {"st_changes": [StChange(1000, 1400, {"V5": -250})], "noise_bursts": [NoiseBurst(2000, 2200)]}
    assert detect_findings(simulate(HOUR_S, **scenario).recording) == []


def get_subtypes(recording):
    return [finding.subtype for finding in detect_findings(recording) if finding.st_uv is not None]


@pytest.fixture(scope="module")
def early_repolarisation(data):
    """An hour looped from a healthy adult with 2.5 mm at the ST point of an unnamed lead."""
    recording = open_recording(data / "nsrdb" / "16795.hea")
    host = GraftHost.from_beats(recording, measure_chunk(recording, 0, 60).beats)
    return loop_recording(host, 0, 590, HOUR_S)


def test_sustained_shift_stable_early_repolarisation_is_only_mentioned(early_repolarisation):
    (finding,) = detect_findings(early_repolarisation.recording)
    assert finding.kind != FindingKind.SUSTAINED_ST_SHIFT and finding.leads[0] == "ECG2"
    assert "early repolarisation" in finding.text


@pytest.fixture(scope="module")
def marked_early_repolarisation(data):
    """A man of 26 with 2.8 mm at the J point of an unnamed lead."""
    recording = open_recording(data / "nsrdb" / "16773.hea")
    return recording, analyze(recording)


@pytest.mark.parametrize(
    ("row_count", "age_years", "expected"),
    [(780, 26, FindingSubtype.EARLY_REPOLARISATION), (780, 65, "st_elevation"), (180, 26, "st_elevation")],
)
def test_sustained_shift_marked_early_repolarisation_needs_youth_and_stable_hour(
    marked_early_repolarisation, row_count, age_years, expected
):
    recording, analysis = marked_early_repolarisation
    rows = Rows(**{name: values[-row_count:] for name, values in vars(analysis.rows).items()})
    recording = replace(recording, patient=PatientHeader(stated_age_years=age_years))
    assert find_sustained_shifts(recording, rows)[0].subtype == expected


@pytest.mark.parametrize(("peak_uv", "expected"), [(-200, "routine"), (120, "routine"), (220, "urgent")])
def test_classify_ischemia_in_early_repolarisation_allows_its_variation(
    marked_early_repolarisation, peak_uv, expected
):
    _, analysis = marked_early_repolarisation
    episode = Episode(3000, 3100, 3200, EpisodeKind.ISCHEMIC, ("ECG2",), peak_uv, 0.9, 80, True)
    assert classify_ischemia(analysis, episode) == expected
    assert classify_ischemia(replace(analysis, findings=()), episode) != "routine"


@pytest.mark.parametrize("onset_s", [-60, 1800])
def test_sustained_shift_added_to_early_repolarisation_is_listed(early_repolarisation, onset_s):
    recording = add_st_shift(early_repolarisation, onset_s, 2 * HOUR_S, 170)
    (finding,) = detect_findings(recording)
    assert finding.subtype == FindingSubtype.ST_ELEVATION and finding.onset_s == max(onset_s, 0)


@pytest.mark.parametrize(("name", "peak_s"), [("edb/e0103", 2415), ("qtdb/sele0112", None)])
def test_sustained_shift_real_acute_elevation_from_start_in_unnamed_lead_is_listed(data, name, peak_s):
    source = open_recording(data / f"{name}.hea")
    peak_s = peak_s or 10 * np.nanmax(measure_all_rows(source).rows.st_uv, axis=1, initial=0).argmax()
    signals_mv = [source.read(lead, peak_s - 15, peak_s + 15) for lead in range(2)]
    assert get_subtypes(create_recording(signals_mv, 250))[0] == FindingSubtype.ST_ELEVATION


def test_sustained_shift_first_lead_unreadable_keeps_level_of_second():
    signal_mv = simulate(610, leads=("V5",), st_uv={"V5": 200}).recording.read(0)
    signal_mv[100 * 250 : 120 * 250] = np.nan
    alone, paired = (
        detect_findings(create_recording(signals, 250, names), FindingKind.SUSTAINED_ST_SHIFT)[0]
        for signals, names in (([signal_mv], ["V5"]), ([0 * signal_mv, signal_mv], ["II", "V5"]))
    )
    assert paired.leads == ("V5",) and paired.st_uv == pytest.approx(alone.st_uv, abs=0.5)


@pytest.mark.parametrize(
    ("st_uv", "expected"),
    [
        ({"V7": 80, "V8": 80}, [FindingSubtype.ST_ELEVATION]),
        ({"V3R": 80, "V4R": 80}, [FindingSubtype.ST_ELEVATION]),
        ({"V5": 80, "V6": 80}, []),
        ({"V2": -80, "V3": -80}, [FindingSubtype.ST_DEPRESSION]),
        ({"V2": -80, "V3": 0}, []),
    ],
)
def test_sustained_shift_under_one_millimetre_follows_universal_definition(st_uv, expected):
    assert get_subtypes(simulate(60, leads=tuple(st_uv), st_uv=st_uv).recording) == expected


@pytest.mark.parametrize(
    ("lead", "age_years", "sex", "expected_uv"),
    [
        ("V2", 39, "male", 250),
        ("V3", 40, "male", 200),
        ("V2", 25, None, 150),
        ("V4R", 29, "male", 100),
        ("V4R", 30, "male", 50),
        ("V8", 39, "male", 100),
        ("V8", 25, "female", 50),
        ("aVF", 25, "male", 100),
    ],
)
def test_get_j_elevation_limit_by_lead_age_and_sex_follows_definition(lead, age_years, sex, expected_uv):
    assert get_j_elevation_limit_uv(lead, age_years, sex) == expected_uv


@pytest.mark.parametrize("mixing", [-np.eye(2), 2 * np.eye(2), np.eye(2)[::-1]])
@pytest.mark.parametrize("shift_uv", [0, 250])
def test_sustained_shift_after_electrode_change_needs_st_shift(early_repolarisation, mixing, shift_uv):
    shifted = add_st_shift(early_repolarisation, 1800, 2 * HOUR_S, shift_uv)
    changed = change_electrodes(shifted, 1500, mixing)
    findings = apply_patient(analyze(changed), changed, PatientHeader(sex="female")).findings
    onsets_s = [finding.onset_s for finding in findings if finding.kind == FindingKind.SUSTAINED_ST_SHIFT]
    assert onsets_s == ([1800] if shift_uv else [])
