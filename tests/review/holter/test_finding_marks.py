"""Decisions on findings and beats, and what follows from them."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.findings.morphology import find_morphology_findings
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import Settings
from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import PatientHeader
from isoline.recordings.simulation import simulate
from isoline.review.holter.comparison import sort_worklist
from isoline.review.holter.hourly_table import format_hourly_rows
from isoline.review.holter.unmeasured_st import add_forced_st_spans
from isoline.review.labels import load_marks_by_reviewer
from isoline.review.marks import Verdict
from isoline.review.report_content import build_report_content, update_summary
from isoline.review.signing import sign_report
from isoline.review.strip_plan import find_strip_start_s, plan_strips
from tests.support.courses import build_measured_analysis
from tests.support.reviews import create_candidate, open_session

ELEVATION = Finding(FindingSubtype.ST_ELEVATION, 0.0, 300.0, ("V5",), st_uv=560)


@pytest.fixture(scope="module")
def recording():
    return simulate(300, gaps_s=[(120, 180)]).recording


@pytest.fixture(scope="module")
def analysis(recording):
    return build_measured_analysis(recording, findings=[ELEVATION])


@pytest.fixture
def session(store, recording, analysis):
    session = open_session(store, recording=recording)
    session.set_analysis(analysis)
    return session


def sign(session, recording, analysis):
    return sign_report(session, recording, analysis, "Normal study", render_pdf=lambda content: b"pdf")


def test_sign_report_with_undecided_urgent_finding_raises_until_rejected(store, session, recording, analysis):
    with pytest.raises(IsolineError, match="Review 1 urgent finding"):
        sign(session, recording, analysis)
    session.reject(session.findings[0].key, "artifact")
    content = sign(session, recording, analysis).content
    assert (content["urgency"], "elevation" in content["summary"]) == ("routine", False)
    assert load_marks_by_reviewer(store, session.recording.id) == {}


def test_sign_report_with_unnamed_patient_raises(store, recording, analysis):
    unnamed = replace(recording, simulated=False, patient=PatientHeader())
    with pytest.raises(IsolineError, match="Name the patient"):
        sign(open_session(store, recording=unnamed), unnamed, replace(analysis, findings=()))


def test_finding_decisions_after_restart_persist_and_share_undo_with_episodes(
    store, session, recording, analysis
):
    key = session.add_finding(FindingSubtype.PAUSE, 20, 24).key
    session.add(30, 90)
    session.change_finding(key, FindingSubtype.ATRIAL_FIBRILLATION_EPISODE)
    reopened = open_session(store, recording=recording)
    reopened.set_analysis(analysis)
    assert [event.kind for event in reopened.reviewed_analysis.events] == ["atrial_fibrillation"]
    assert [decision.action for decision in reopened.list_history(key)] == ["add", "change finding"]
    reopened.undo()
    assert reopened.reviewed_analysis.rhythm.longest_pause_s == 4
    reopened.undo()
    assert (reopened.episodes, reopened.get(key).verdict) == ((), Verdict.CONFIRMED)


def test_relabel_beats_changes_counts_and_events_until_undone(session, analysis):
    session.relabel_beats(np.isin(np.arange(len(analysis.beats.time_s)), [10, 11, 12, 13, 30]), "V")
    assert session.reviewed_analysis.rhythm.ventricular_beats == 5
    run = session.findings[1]
    assert run.finding.text.startswith("Ventricular run of 4 beats")
    session.reject(run.key, "artifact")
    assert session.reviewed_analysis.rhythm.ventricular_beats == 1
    session.undo()
    session.undo()
    assert (session.reviewed_analysis.rhythm.ventricular_beats, len(session.findings)) == (0, 1)


@pytest.mark.parametrize(("decide", "expected"), [("confirm", "abnormal"), ("reject", "routine")])
def test_resting_pattern_decision_sets_urgency_and_summary(
    store, session, recording, analysis, decide, expected
):
    findings = tuple(find_morphology_findings(analysis.rows, 300.0, [], 0.9))
    session.set_analysis(analysis := replace(analysis, findings=findings))
    getattr(session, decide)(session.findings[0].key)
    content = build_report_content(store, recording, analysis)
    assert content.automatic_conclusion.urgency == expected
    assert ("90% likely" in content.summary) == (decide == "confirm")
    session.undo()
    session.set_blind(True)
    assert session.findings == session.reviewed_analysis.findings == ()


@pytest.mark.parametrize(("name", "subtype"), [("102", "paced_rhythm"), ("118", "conduction_block")])
def test_rejected_rhythm_with_forced_spans_gets_st_measured(store, data, name, subtype):
    recording = replace(open_recording(data / "mitdb" / f"{name}.hea"), duration_s=60.0)
    session = open_session(store, recording=recording)
    session.set_analysis(analysis := analyze(recording))
    assert (analysis.analysable_s, len(session.reviewed_analysis.unmeasured_st)) == (0, 0)
    session.reject(next(mark.key for mark in session.findings if mark.finding.subtype == subtype))
    settings = add_forced_st_spans(Settings(), session.reviewed_analysis.unmeasured_st)
    assert Settings.from_json(settings.to_json()) == settings
    session.set_analysis(analysis := analyze(recording, settings=settings))
    assert analysis.analysable_s >= 50 and not session.reviewed_analysis.unmeasured_st
    assert subtype not in [finding.subtype for finding in session.reviewed_analysis.findings]


def test_plan_strips_with_gap_in_middle_of_finding_avoids_gap(store, session, recording, analysis):
    strips = plan_strips(build_report_content(store, recording, analysis))
    times_s = [strip.time_s for strip in strips]
    assert (len(strips), times_s) == (2, sorted(times_s))
    assert not any(120 <= time_s < 180 for time_s in times_s)


@pytest.mark.parametrize(("centre_s", "expected_s"), [(60, 57), (125, 114), (175, 180), (1, 0), (299, 294)])
def test_find_strip_start_near_gap_or_edge_keeps_strip_in_signal(recording, centre_s, expected_s):
    assert find_strip_start_s(recording, centre_s, 6) == expected_s


def test_update_summary_orders_worklist_and_allows_comparison(store, recording, analysis):
    patient, normal = PatientHeader("H-1", "Holter One", date(1950, 2, 3)), replace(analysis, findings=())
    earlier = replace(recording, patient=patient, start=datetime(2023, 1, 1))
    later = replace(simulate(300, heart_rate_bpm=80).recording, patient=patient)
    other = simulate(200).recording
    analyses = (replace(normal, episodes=(create_candidate(10, 100),)), normal, analysis)
    ids = [store.recordings.register(item).id for item in (earlier, later, other)]
    for recording_id, item_analysis in zip(ids, analyses, strict=True):
        update_summary(store, recording_id, item_analysis)
    store.recordings.register(later)
    items = sort_worklist(store.recordings.list_worklist("Reader A"), store.summaries.get_headlines())
    assert [item.recording.id for item in items] == [ids[2], ids[0], ids[1]]
    comparison = build_report_content(store, later, normal).comparison
    assert ("Ischemic episodes", "1", "0") in comparison.format_rows()
    assert [lead for lead, *_ in comparison.list_beats_uv()] == ["II", "V5"]


def test_format_hourly_rows_without_signal_gives_no_counts():
    analysis = build_measured_analysis(simulate(3720, leads=("V5",), fs_hz=100, gaps_s=[(0, 3610)]).recording)
    (_, unread), (_, read) = format_hourly_rows(analysis, (), None)
    assert set(unread[2:]) == {"–"}
    assert read[2] == str(len(analysis.beats.time_s))
