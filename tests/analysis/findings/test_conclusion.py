from dataclasses import replace

import pytest

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.findings.conclusion import Conclusion
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import EpisodeKind
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Event
from isoline.recordings.simulation import NoiseBurst, simulate
from isoline.review.holter.finding_marks import apply_marks
from isoline.review.report_content import ReportContent
from isoline.signal.measurements import Quality
from tests.support.courses import build_measured_analysis
from tests.support.reviews import create_candidate

PAUSE = Finding(FindingSubtype.PAUSE, 50, 54, duration_s=4)
ELEVATION = Finding(FindingSubtype.ST_ELEVATION, 0, 180, ("V5",), st_uv=250)
RUN = Finding(FindingSubtype.WIDE_COMPLEX_RUN, 100, 140, heart_rate_bpm=180, beat_count=120, duration_s=40)
NO_EPISODE = "No ischemic episode found in 3 min analysable of 3 min (II, V5)."


def build_conclusion(recording=None, events=(), **results):
    """Returns the conclusion of summary.json, and asserts that an unreviewed report has the same one."""
    recording = recording or simulate(180).recording
    analysis = build_measured_analysis(recording, **results)
    conclusion = Conclusion.from_analysis(analysis, events)
    if not analysis.episodes and not events:
        content = ReportContent(recording, apply_marks(analysis, ()), (), recording.patient)
        assert content.summary.splitlines() == conclusion.paragraphs
    return conclusion


@pytest.mark.parametrize(
    ("findings", "expected_text", "expected_urgency"),
    [
        ([], f"{NO_EPISODE} No atrial fibrillation", "routine"),
        ([PAUSE], f"{PAUSE.text} {NO_EPISODE}", "abnormal"),
        ([PAUSE, ELEVATION, RUN], f"{RUN.text} {ELEVATION.text} {PAUSE.text} {NO_EPISODE}", "urgent"),
        (
            [PAUSE, replace(PAUSE, onset_s=90, offset_s=97, duration_s=7)],
            "Pause of 7.0 s (the most severe of 2).",
            "urgent",
        ),
    ],
)
def test_conclusion_with_findings_states_most_severe_first(findings, expected_text, expected_urgency):
    conclusion = build_conclusion(findings=findings)
    assert conclusion.text.startswith(expected_text)
    assert conclusion.urgency == expected_urgency


def test_conclusion_with_mimic_states_ischemia_and_counts_mimic_separately():
    text = build_conclusion(
        episodes=[create_candidate(10, 60), create_candidate(90, 150, EpisodeKind.RATE_RELATED)]
    ).text
    assert text.startswith(
        "Transient ST depression of 1.8 mm in V5: 1 ischemic episode of 50 s. Heart rate at"
    )
    assert "Rate-related ST depression of 1.8 mm in V5: 1 episode, not counted as ischemia." in text


def test_conclusion_with_symptom_and_ventricular_run_relates_them_to_episodes():
    recording = simulate(1200).recording
    analysis = build_measured_analysis(
        recording, [create_candidate(10, 60), create_candidate(900, 960)], [RUN]
    )
    symptoms = [Event(30, "chest pain", is_button_press=True), Event(480, "dizzy", is_button_press=True)]
    text = Conclusion.from_analysis(apply_marks(analysis, ()), symptoms).text
    assert "1 symptomatic (chest pain), 1 silent. 1 symptom without an ischemic episode." in text
    assert "Ventricular arrhythmia began during an ischemic episode or within 5 min after one" in text


def test_conclusion_with_one_analysable_minute_of_ten_is_unreadable():
    conclusion = build_conclusion(simulate(600, gaps_s=[(60, 600)]).recording)
    assert (conclusion.can_judge_episodes, conclusion.urgency) == (False, "unreadable")
    assert conclusion.text.startswith("Too short to judge episodes")
    assert "ST could not be read in most of the recording." in conclusion.text


def test_conclusion_without_analysable_time_keeps_safety_findings_and_reason():
    noise = simulate(120, noise_bursts=[NoiseBurst(0, 120, rms_uv=3000)]).recording
    unreadable = Finding(FindingSubtype.NO_READABLE_LEAD, quality=Quality.NOISE)
    text = build_conclusion(noise, findings=[unreadable, PAUSE]).text
    assert f"{PAUSE.text} {unreadable.text} Ischemia cannot be excluded." in text


@pytest.mark.parametrize(
    ("name", "expected_urgency", "expected_start"),
    [
        ("cudb/cu04.hea", "urgent", "Ventricular fibrillation"),
        ("ptb-xl/records100/02000/02993_lr.hea", "urgent", "ST elevation"),
        ("mitdb/102.hea", "abnormal", "Pacing"),
    ],
)
def test_conclusion_of_real_recording_starts_with_main_finding(data, name, expected_urgency, expected_start):
    conclusion = Conclusion.from_analysis(analyze(open_recording(data / name)))
    assert conclusion.urgency == expected_urgency
    assert conclusion.text.startswith(expected_start)


def test_conclusion_with_shallow_episode_short_of_holter_rule_is_routine_until_accepted():
    episode = replace(create_candidate(10, 60), peak_uv=-80.0, meets_1x1x1=False)
    conclusion = build_conclusion(episodes=[episode])
    assert conclusion.urgency == "routine"
    assert conclusion.headline == "Minor transient ST depression of 0.8 mm in V5"
    assert replace(conclusion, has_accepted_ischemia=True).urgency == "abnormal"
