"""Writes workspace.tar.xz, a workspace with its recordings, and workspace.json, what the release reads in it.

This script runs against release 0.1.0 only, so keep its imports and names out of any refactoring:

    git worktree add /tmp/release 7e45064
    export PYTHONPATH=/tmp/release:/tmp/release/engine:/tmp/release/app:/tmp/release/resources
    python tests/compatibility/release_0_1_0/generate_workspace.py

All ECG and outcomes are simulated, so the figures of the retrained model say nothing about accuracy. Its
graphs and network weights are left out: they equal the release's bundled ones, as its manifest's hashes show.
"""

import json
import math
import os
import shutil
import time
from dataclasses import asdict, replace
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from click.testing import CliRunner
from generator_support import OUTPUT_DIRECTORY, check_release, write_archive, write_json
from isoline.review.backups import list_backups
from isoline.review.entries import Topic
from isoline_app.report.signing import sign_report

import isoline
from isoline.analysis import models
from isoline.analysis.results import Settings
from isoline.learning.retraining.candidate import retrain
from isoline.recordings.recording import SIMULATION_MARK, PatientHeader
from isoline.recordings.simulation import StChange, simulate
from isoline.review.agreement import adjudicate, adjudication_queue
from isoline.review.reperfusion import load_outcome, load_reperfusion, save_outcome, save_reperfusion
from isoline.risk.model import RiskModel
from isoline.signal.measurements import MeasurementPoints
from isoline_app.commands import analyze_command, explain_command, info_command, risk_command
from isoline_app.window.dialogs.screen_scale import ScreenScaleDialog
from tests.support.windows import Driver
from tests.support.writers import edf_leads, text_rows, write_edf, write_lines, write_wfdb

# The store records each recording's path, so this one is fixed.
RECORDINGS = Path("/tmp/recordings")
REVIEWERS = ("Reader A", "Reader B", "Reader C")
FS_HZ = 100
STEP_MV = 0.02
MODEL_FILES = ("manifest.json", "risk.json", "risk.safetensors")
COVARIATES = isoline.Covariates(
    age_years=71,
    sex="female",
    systolic_bp_mmhg=118,
    heart_rate_bpm=84.5,
    killip_class=2,
    infarct_location="anterior",
    st_elevation_leads=4,
    weight_kg=66,
    prior_infarction=True,
    diabetes=False,
    hypertension=True,
    prior_angina=None,
    prior_stroke=False,
    prior_bypass=None,
    left_bundle_branch_block=False,
    treatment_delay_h=3.5,
)


def read_counts(recording):
    samples_mv = np.column_stack([recording.read(lead) for lead in recording.lead_names])
    return np.rint(samples_mv / STEP_MV).astype(int)


def write_recordings():
    """Coarse steps, a steady rate and no noise keep the archive small."""
    changes = [
        StChange(onset_s, onset_s + 180, {"II": 0.6 * peak_uv, "V5": peak_uv}, rate_rise_bpm=0)
        for onset_s, peak_uv in ((240, -300), (720, -240), (1200, -360))
    ]
    steady = {"heart_rate_bpm": 60, "variability_ms": 0, "noise_uv": 0, "wander_uv": 0}
    simulation = simulate(1800, fs_hz=FS_HZ, st_changes=changes, ventricular_runs=[(1600, 6)], **steady)
    counts = read_counts(simulation.recording)
    write_edf(
        RECORDINGS / "holter.edf",
        edf_leads(
            np.delete(counts, slice(1700 * FS_HZ, 1720 * FS_HZ), 0), samples=FS_HZ, low=-655.36, high=655.34
        ),
        onsets_s=[*range(1700), *range(1720, 1800)],
        variant="EDF+D",
        recording=f"Startdate X X X {SIMULATION_MARK}",
    )
    write_lines(RECORDINGS / "patch.csv", "a,b", *text_rows(counts[: 30 * FS_HZ], scale=1000 * STEP_MV))
    write_lines(
        RECORDINGS / "labels.csv",
        "onset_s,offset_s,kind,decision,comment",
        "5,15,axis_shift,confirmed,Imported label",
    )
    holter_options = isoline.ReadOptions(start=datetime(2024, 3, 4, 9, 0))
    patch_options = isoline.ReadOptions("uV", FS_HZ, datetime(2024, 3, 5, 8, 30, tzinfo=UTC), ("2",))
    return (
        isoline.open_recording(RECORDINGS / "holter.edf", holter_options),
        isoline.open_recording(RECORDINGS / "patch.csv", patch_options),
    )


def write_preferences(recording):
    """Returns the saved state of each splitter, in hexadecimal."""
    driver = Driver(recording.path).wait_for_analysis()
    window = driver.window
    window.commands["dark"].trigger()
    window.preferences.put("speed", 50.0)
    window.preferences.put("gain", 20.0)
    dialog = ScreenScaleDialog(window.preferences, window)
    dialog.length_px.setValue(450)
    dialog.take_answer()
    charts, columns = driver.reading._splitters.values()
    charts.setSizes([800, 1200])
    columns.setSizes([400, 500, 300])
    driver.reading._save_layout()
    splitter_states = [splitter.saveState().toHex().toStdString() for splitter in (charts, columns)]
    driver.close()
    return splitter_states


def write_reviews(store, holter, patch):
    """Every action occurs. Reader B ends with two steps undone, and Reader A with a current amendment."""
    stored = store.recordings.register(holter)
    patient = PatientHeader("TEST-1", "Test Patient A", date(1953, 1, 2), "female")
    store.patients.confirm(stored.id, patient, "Reader A")
    settings = Settings(MeasurementPoints(-0.07, 0.05, 0.12), reference_time_s=60.0)
    store.recordings.save_settings(stored.id, settings)
    stored = store.recordings.get(stored.id)
    analysis = isoline.analyze(holter, settings=settings)

    session = isoline.ReviewSession(store, stored, "Reader A")
    session.set_analysis(analysis)
    first, second, third = (mark.key for mark in session.episodes)
    session.confirm(first)
    session.comment(first, "Downsloping, −300 µV\nSecond line")
    session.move(first, onset_s=255.5, extremum_s=333.0)
    session.confirm(second)
    session.mark_uncertain(third)
    session.undo()
    session.redo()
    session.merge(mark.key for mark in session.split(session.add(1000, 1100, "rate_related").key, 1050))
    session.withdraw(session.add(1500, 1530).key)
    session.mark_clear(0, 1800)
    session.unmark_clear(1580, 1640)

    blind_session = isoline.ReviewSession(store, stored, "Reader B")
    blind_session.set_blind(True)
    blind_session.set_analysis(analysis)
    blind_session.add(260, 400)
    blind_session.reject(blind_session.add(730, 890).key, "posture")
    blind_session.mark_clear(0, 1000)
    blind_session.comment(blind_session.add(1220, 1360).key, "Undone comment")
    blind_session.undo()
    blind_session.undo()

    ((_, dispute),) = adjudication_queue(store)
    adjudicate(store, stored, dispute, "Reader C", ischemic=False, reason="artifact", comment="Ruling")
    isoline.import_labels(store, patch, RECORDINGS / "labels.csv", "Reader C", complete=True)
    patch_id = store.recordings.find(patch).id
    store.recordings.note_problem(patch_id, "Test problem")
    save_reperfusion(store, patch_id, isoline.Reperfusion(-900, "thrombolysis"), "Reader C")
    save_outcome(store, patch_id, True, "Reader C")

    sign_report(session, holter, analysis, "Original conclusion.")
    reperfusion = isoline.Reperfusion(30.0, "angioplasty", COVARIATES, {"V5": 350.0, "II": 150.0})
    save_reperfusion(store, stored.id, reperfusion, "Reader A")
    save_outcome(store, stored.id, False, "Reader A")
    session.reject(third, "rate")
    sign_report(session, holter, analysis, "Amended conclusion.", "Reperfusion entered")
    store.reviewers.choose("Reader A")


def retrain_model(directory):
    """In a workspace of its own, on 120 patients whose outcome follows their ST resolution."""
    os.environ["ISOLINE_WORKSPACE"] = str(directory / "workspace")
    random = np.random.default_rng(0)
    with isoline.Store() as store:
        for index in range(120):
            remaining = random.uniform(0.05, 1.0)
            st_uv = {"V2": [(600, 400.0), (1800, 400.0 * remaining)]}
            simulation = simulate(2700, leads=("V2",), fs_hz=FS_HZ, seed=index, st_uv=st_uv)
            path = write_wfdb(
                directory / f"patient{index}.hea",
                read_counts(simulation.recording),
                labels=["V2"],
                fs_hz=FS_HZ,
                calibration=f"{1 / STEP_MV}/mV",
            )
            stored = store.recordings.register(isoline.open_recording(path))
            covariates = replace(COVARIATES, age_years=int(random.integers(55, 90)))
            save_reperfusion(
                store, stored.id, isoline.Reperfusion(600, "angioplasty", covariates), "Reader A"
            )
            save_outcome(store, stored.id, bool(random.uniform() < remaining**3), "Reader A")
        return retrain(store).folder


def convert_to_json(value):
    """NaN becomes null, and an instant is given in UTC."""
    if isinstance(value, dict):
        return {key: convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [convert_to_json(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Path):
        return value.as_posix()
    return None if isinstance(value, float) and math.isnan(value) else value


def describe_session(store, stored, reviewer):
    session = isoline.ReviewSession(store, stored, reviewer)
    return {
        "blind": session.blind,
        "episodes": list(map(asdict, session.episodes)),
        "clear_spans": session.clear_spans,
        "undo_action": session.undo_action,
        "redo_action": session.redo_action,
    }


def describe_recording(store, stored):
    analysis = store.analyses.latest(stored.id)
    return {
        "options_key": stored.open().options_key,
        "pseudonym": stored.pseudonym,
        "stored": asdict(stored),
        "analysis": analysis and asdict(analysis) | {"readable": list(analysis.readable)},
        "history": list(map(asdict, store.decisions.history(stored.id))),
        "sessions": {
            name: describe_session(store, stored, name) for name in store.reviewers.of_recording(stored.id)
        },
        "entries": {topic: store.entries.get(stored.id, topic) for topic in Topic},
        "reperfusion": asdict(load_reperfusion(store, stored.id)),
        "died": load_outcome(store, stored.id),
        "reports": list(map(asdict, store.reports.versions(stored.id))),
    }


def describe_model():
    entry, model = models.describe_model(models.active_model()), RiskModel.load()
    features = model.site.ecg_mean + np.linspace(-0.1, 0.1, len(model.site.ecg_mean))
    return {
        "entry": asdict(entry) | {"folder": entry.folder.name},
        "validation": model.validation,
        "site_weights": asdict(model.site),
        "ecg_features": features,
        "estimate": asdict(model.estimate(COVARIATES)),
        "estimate_with_ecg": asdict(model.estimate(COVARIATES, features)),
    }


def describe_export(store, directory):
    isoline.export_reviews(store, directory, identified=True)
    tables = {path.name: path.read_text(encoding="utf-8").splitlines() for path in directory.glob("*.csv")}
    manifest = json.loads((directory / "manifest.json").read_text())
    return {
        "tables": dict(sorted(tables.items())),
        "recordings": manifest["recordings"],
        "keys": list(manifest),
    }


def describe_workspace(store, directory):
    return {
        "reviewers": store.reviewers.names(),
        "reviewer_pseudonyms": store.reviewers.pseudonyms(),
        "worklists": {
            name: [
                [item.recording.id, item.status, item.decided_count, item.episode_count, item.problem]
                for item in store.recordings.worklist(name)
            ]
            for name in REVIEWERS
        },
        "recordings": {
            stored.path.name: describe_recording(store, stored) for stored in store.recordings.all()
        },
        "backups": [[backup.path.name, backup.describe()] for backup in list_backups(store.path)],
        "model": describe_model(),
        "export": describe_export(store, directory / "export"),
    }


def list_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in list_key_paths(item, prefix)}
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in list_key_paths(item, f"{prefix}/{key}")} | {
            f"{prefix}/{key}" for key in value
        }
    return set()


def describe_outputs(holter, directory):
    """The columns and keys that the commands write. Their values depend on the model."""

    def run_command(module, *arguments):
        result = CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    directory.mkdir()
    run_command(analyze_command, holter.path, "--out", directory, "--beats")
    run_command(explain_command, holter.path, "--at", 330, "--out", directory / "explanation.json")
    (directory / "info.json").write_text(run_command(info_command, holter.path, "--json"))
    run_command(risk_command, RECORDINGS / "patients.csv", "--out", directory / "risk.csv")
    return {
        path.relative_to(directory).as_posix(): path.read_text().splitlines()[0].split(",")
        if path.suffix == ".csv"
        else sorted(list_key_paths(json.loads(path.read_text())))
        for path in sorted(directory.rglob("*.*"))
    }


def main():
    check_release()
    os.environ.update(TZ="UTC", QT_QPA_PLATFORM="offscreen")
    time.tzset()
    RECORDINGS.mkdir()
    try:
        with TemporaryDirectory() as temporary:
            generate_workspace(Path(temporary))
    finally:
        shutil.rmtree(RECORDINGS)


def generate_workspace(directory):
    workspace = directory / "archive/workspace"
    os.environ["ISOLINE_WORKSPACE"] = str(workspace)
    holter, patch = write_recordings()
    covariates = asdict(COVARIATES)
    cells = ("" if value is None else str(value) for value in covariates.values())
    write_lines(RECORDINGS / "patients.csv", ",".join(covariates), ",".join(cells))
    splitter_states = write_preferences(holter)
    with isoline.Store() as store:
        write_reviews(store, holter, patch)
    outputs = describe_outputs(holter, directory / "outputs")

    candidate = retrain_model(directory / "site")
    os.environ["ISOLINE_WORKSPACE"] = str(workspace)
    model_directory = shutil.copytree(candidate, workspace / "models" / candidate.name)
    models.activate(candidate.name)
    for path in model_directory.iterdir():
        if path.name not in MODEL_FILES:
            path.unlink()
    shutil.rmtree(workspace / "cache")

    with isoline.Store() as store:
        expected = describe_workspace(store, directory) | {
            "outputs": outputs,
            "splitter_states": splitter_states,
        }
    shutil.copytree(RECORDINGS, directory / "archive/recordings")
    write_archive(directory / "archive", OUTPUT_DIRECTORY / "workspace.tar.xz")
    write_json(convert_to_json(expected), OUTPUT_DIRECTORY / "workspace.json")


if __name__ == "__main__":
    main()
