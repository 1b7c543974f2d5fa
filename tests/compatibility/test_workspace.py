"""A workspace that release 0.1.0 wrote opens whole. Never change the expected values to make a test pass."""

import csv
import json
import math
from datetime import UTC, date, datetime
from hashlib import sha256

import numpy as np
import pytest
from click.testing import CliRunner
from PySide6.QtWidgets import QSplitter

import isoline
from isoline.analysis.model.registry import list_models, roll_back_activation
from isoline.review.reperfusion import load_outcome, load_reperfusion, save_outcome, save_reperfusion
from isoline.review.store.backups import list_backups
from isoline.review.store.entries import Topic
from isoline.risk.model import RiskModel
from isoline_app.cli import main
from isoline_app.rendering.theme import DARK, get_theme
from isoline_app.window.dialogs.screen_scale import get_screen_px_per_mm
from isoline_app.window.style import apply_style
from tests.support.release import load_expected_values
from tests.support.windows import WindowDriver

EXPECTED = load_expected_values("workspace.json")
HOLTER = EXPECTED["recordings"]["holter.edf"]
HOLTER_ID = HOLTER["stored"]["id"]
for_each_recording = pytest.mark.parametrize(
    "expected", EXPECTED["recordings"].values(), ids=list(EXPECTED["recordings"])
)


def convert_to_json(value):
    if isinstance(value, dict):
        return {key: convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json(item) for item in value]
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    return None if isinstance(value, float) and math.isnan(value) else value


def describe_episode(episode):
    return {
        "onset_s": episode.onset_s,
        "extremum_s": episode.extremum_s,
        "offset_s": episode.offset_s,
        "kind": episode.kind,
        "leads": episode.leads,
        "peak_uv": episode.peak_uv,
        "probability": episode.probability,
        "heart_rate_bpm": episode.heart_rate_bpm,
        "meets_1x1x1": episode.meets_1x1x1,
    }


def describe_mark(mark):
    return describe_episode(mark) | {
        "key": mark.key,
        "verdict": mark.verdict,
        "reason": mark.reason,
        "comment": mark.comment,
        "source": mark.source,
        "replaces": mark.replaces,
        "own_extremum": mark.own_extremum,
        "adjudicates": mark.adjudicates,
    }


def describe_history(store, recording_id):
    return [
        convert_to_json(
            {
                "id": decision.id,
                "step": decision.step,
                "reviewer": decision.reviewer,
                "made_at": decision.made_at,
                "action": decision.action,
                "mark": describe_mark(decision.mark),
                "removed": decision.removed,
                "blind": decision.blind,
                "model": decision.model,
            }
        )
        for decision in store.decisions.list_history(recording_id)
    ]


def describe_session(session):
    return convert_to_json(
        {
            "blind": session.visibility.is_blind,
            "episodes": [describe_mark(mark) for mark in session.episodes],
            "clear_spans": session.clear_spans,
            "undo_action": session.undo_action,
            "redo_action": session.redo_action,
        }
    )


def describe_reports(store, recording_id):
    return [
        {
            "version": report.version,
            "reviewer": report.reviewer,
            "signed_at": convert_to_json(report.signed_at),
            "amendment_reason": report.amendment_reason,
            "content": report.content,
            "pdf_sha256": report.pdf_sha256,
            "outdated": report.outdated,
        }
        for report in store.reports.list_versions(recording_id)
    ]


def open_session(store, reviewer, recording_id=HOLTER_ID):
    return isoline.ReviewSession(store, store.recordings.get(recording_id), reviewer)


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


def parse_table(lines):
    """`decided_at` is written in the local time zone, so it is compared as an instant."""
    return [
        {
            column: datetime.fromisoformat(cell) if column == "decided_at" else cell
            for column, cell in row.items()
        }
        for row in csv.DictReader(lines)
    ]


@pytest.mark.parametrize("name", EXPECTED["recordings"])
def test_open_recording_moved_file_keeps_read_options_and_review(released_store, recording_directory, name):
    expected = EXPECTED["recordings"][name]
    recording = isoline.open_recording(recording_directory / name)
    assert recording.options_key == expected["options_key"]
    assert recording.start.isoformat() == expected["stored"]["start"]
    assert list(recording.lead_names) == expected["stored"]["lead_names"]
    assert released_store.recordings.find(recording).id == expected["stored"]["id"]


@for_each_recording
def test_recording_released_row_keeps_patient_and_settings(released_store, expected):
    stored = released_store.recordings.get(expected["stored"]["id"])
    patient, points = stored.patient, stored.settings.points
    actual = {
        "id": stored.id,
        "fingerprint": stored.fingerprint,
        "path": stored.path.as_posix(),
        "patient": {
            "number": patient.number,
            "name": patient.name,
            "birth_date": patient.birth_date,
            "sex": patient.sex,
            "id": patient.id,
            "pseudonym": patient.pseudonym,
        },
        "patient_confirmed": stored.patient_confirmed,
        "start": stored.start,
        "duration_s": stored.duration_s,
        "gaps_s": stored.gaps_s,
        "lead_names": stored.lead_names,
        "simulated": stored.simulated,
        "settings": {
            "points": {
                "isoelectric_s": points.isoelectric_s,
                "j_point_s": points.j_point_s,
                "st_point_s": points.st_point_s,
            },
            "reference_time_s": stored.settings.reference_time_s,
        },
        "opened_at": stored.opened_at,
    }
    assert convert_to_json(actual) == expected["stored"]
    assert stored.pseudonym == expected["pseudonym"]


def test_reviewers_released_store_keeps_names_and_worklists(released_store):
    assert released_store.reviewers.list_names() == EXPECTED["reviewers"]
    assert released_store.reviewers.get_current() == "Reader A"
    assert released_store.reviewers.get_pseudonyms() == EXPECTED["reviewer_pseudonyms"]
    for reviewer, expected in EXPECTED["worklists"].items():
        assert [
            [item.recording.id, item.status, item.decided_count, item.episode_count, item.error_message]
            for item in released_store.recordings.list_worklist(reviewer)
        ] == expected


def test_analysis_released_row_keeps_episodes(released_store):
    analysis = released_store.analyses.get_latest(HOLTER_ID)
    actual = {
        "made_at": analysis.made_at,
        "model_name": analysis.model_name,
        "model_digest": analysis.model_digest,
        "episodes": [describe_episode(episode) for episode in analysis.episodes],
        "readable": list(analysis.readable),
    }
    assert convert_to_json(actual) == HOLTER["analysis"]


@for_each_recording
def test_decisions_released_history_is_complete(released_store, expected):
    assert describe_history(released_store, expected["stored"]["id"]) == expected["history"]


@for_each_recording
def test_session_released_history_gives_same_marks(released_store, expected):
    for reviewer, expected_session in expected["sessions"].items():
        session = open_session(released_store, reviewer, expected["stored"]["id"])
        assert describe_session(session) == expected_session


def test_session_stored_candidates_stay_decided(released_store):
    session = open_session(released_store, "Reader A")
    session.set_candidates(released_store.analyses.get_latest(HOLTER_ID).episodes)
    assert describe_session(session) == HOLTER["sessions"]["Reader A"]


@pytest.mark.parametrize(("reviewer", "step_count"), [("Reader A", 13), ("Reader B", 4), ("Reader C", 1)])
def test_undo_whole_released_history_then_redo_restores_marks(released_store, reviewer, step_count):
    session = open_session(released_store, reviewer)
    for _ in range(step_count):
        assert session.undo() is not None
    assert (session.episodes, session.clear_spans, session.undo_action) == ((), (), None)
    for _ in range(step_count):
        session.redo()
    assert describe_session(open_session(released_store, reviewer)) == HOLTER["sessions"][reviewer]


def test_redo_steps_undone_in_release_restores_mark(released_store):
    session = open_session(released_store, "Reader B")
    session.redo()
    session.redo()
    expected = [
        row for row in HOLTER["history"] if row["reviewer"] == "Reader B" and row["action"] == "comment"
    ]
    assert [convert_to_json(describe_mark(session.episodes[-1]))] == [row["mark"] for row in expected]
    assert session.redo_action is None


@for_each_recording
def test_entries_released_store_keeps_reperfusion_and_outcome(released_store, expected):
    recording_id = expected["stored"]["id"]
    for topic, payload in expected["entries"].items():
        assert released_store.entries.get(recording_id, Topic(topic)) == payload
    fields = expected["reperfusion"]
    assert load_reperfusion(released_store, recording_id) == isoline.Reperfusion(
        fields["time_s"],
        fields["treatment"],
        isoline.Covariates(**fields["covariates"]),
        fields["earlier_st_uv"],
    )
    assert load_outcome(released_store, recording_id) is expected["died"]


def test_reports_released_store_keeps_both_versions(released_store):
    assert describe_reports(released_store, HOLTER_ID) == HOLTER["reports"]


@pytest.mark.parametrize(("options", "index"), [(["--version", 1], 0), (["--version", 2], 1), ([], 1)])
def test_report_command_signed_version_writes_same_bytes(recording_directory, tmp_path, options, index):
    path = tmp_path / "report.pdf"
    run_command("report", recording_directory / "holter.edf", "--out", path, *options)
    assert sha256(path.read_bytes()).hexdigest() == HOLTER["reports"][index]["pdf_sha256"]


def test_report_same_values_saved_again_stays_current(released_store, recording_directory):
    """Any difference between today's serialization and the release's would outdate the signed report."""
    stored = released_store.recordings.register(isoline.open_recording(recording_directory / "holter.edf"))
    released_store.recordings.save_settings(stored.id, stored.settings)
    released_store.patients.confirm(stored.id, stored.patient, "Reader A")
    save_reperfusion(released_store, stored.id, load_reperfusion(released_store, stored.id), "Reader A")
    save_outcome(released_store, stored.id, HOLTER["died"], "Reader A")
    assert describe_reports(released_store, HOLTER_ID) == HOLTER["reports"]
    assert released_store.entries.get(stored.id, Topic.OUTCOME) == HOLTER["entries"]["outcome"]


def test_restore_released_backup_recovers_history_and_reports(recording_directory, workspace):
    store_path = workspace / "store.sqlite"
    backups = [[backup.path.name, backup.describe()] for backup in list_backups(store_path)]
    assert backups == EXPECTED["backups"]
    for path in [store_path, *workspace.glob("reports/*.pdf")]:
        path.unlink()
    run_command("restore", "--yes")
    with isoline.Store() as store:
        assert describe_history(store, HOLTER_ID) == HOLTER["history"]
        digests = [
            sha256(store.reports.read_pdf(report)).hexdigest()
            for report in store.reports.list_versions(HOLTER_ID)
        ]
    assert digests == [report["pdf_sha256"] for report in HOLTER["reports"]]


def test_export_released_store_gives_same_tables(released_store, tmp_path):
    expected, output_directory = EXPECTED["export"], tmp_path / "export"
    isoline.export_reviews(released_store, output_directory, identified=True)
    for name, expected_lines in expected["tables"].items():
        lines = (output_directory / name).read_text(encoding="utf-8").splitlines()
        assert f"{lines[0]},".startswith(f"{expected_lines[0]},")
        for row, expected_row in zip(parse_table(lines), parse_table(expected_lines), strict=True):
            assert {column: row[column] for column in expected_row} == expected_row
    manifest = json.loads((output_directory / "manifest.json").read_text())
    assert manifest["recordings"] == expected["recordings"]
    assert set(manifest) >= set(expected["keys"])


def test_list_models_retrained_bundle_stays_active(recording_directory):
    bundled, entry = list_models()
    actual = {
        "name": entry.name,
        "folder": entry.directory.name,
        "active": entry.active,
        "digest": entry.digest,
        "created": entry.created,
        "recommended": entry.recommended,
        "verdict": entry.verdict,
        "comparison": entry.comparison,
    }
    assert convert_to_json(actual) == EXPECTED["model"]["entry"]
    assert roll_back_activation() == bundled.name


def test_estimate_risk_retrained_bundle_uses_site_weights(recording_directory):
    expected, model = EXPECTED["model"], RiskModel.load()
    site = {
        "calibration": model.site.calibration.tolist(),
        "ecg_calibration": model.site.ecg_calibration.tolist(),
        "ecg_mean": model.site.ecg_mean.tolist(),
        "ecg_weights": model.site.ecg_weights.tolist(),
    }
    assert site == expected["site_weights"]
    assert model.validation == expected["validation"]
    covariates = isoline.Covariates(**HOLTER["reperfusion"]["covariates"])
    estimates = {
        "estimate": isoline.estimate_risk(covariates),
        "estimate_with_ecg": model.estimate(covariates, np.array(expected["ecg_features"])),
    }
    for key, estimate in estimates.items():
        assert [estimate.probability, estimate.low, estimate.high, estimate.ecg_odds_ratio] == pytest.approx(
            [expected[key][name] for name in ("probability", "low", "high", "ecg_odds_ratio")]
        )
        assert estimate.odds_ratios == pytest.approx(expected[key]["odds_ratios"])


@pytest.fixture
def driver(qtbot, recording_directory):
    # The archive has no graphs for the retrained model.
    roll_back_activation()
    driver = WindowDriver(recording_directory / "holter.edf")
    yield driver.wait_for_analysis()
    driver.close()
    apply_style(dark=False)


def test_window_released_workspace_applies_preferences_and_review(driver):
    window, scale = driver.window, driver.review_page.strip.options.scale
    assert get_theme() == DARK
    assert (scale.speed_mm_per_s, scale.gain_mm_per_mv) == (50, 20)
    # Stored for the screen of the offscreen platform.
    assert get_screen_px_per_mm(window, window.preferences) == 4.5
    assert {splitter.saveState().toHex().toStdString() for splitter in window.findChildren(QSplitter)} >= set(
        EXPECTED["splitter_states"]
    )
    assert window.preferences.list_recent_paths()[-1].as_posix() == HOLTER["stored"]["path"]
    assert {mark.key for mark in driver.state.session.episodes} >= {
        mark["key"] for mark in HOLTER["sessions"]["Reader A"]["episodes"]
    }
