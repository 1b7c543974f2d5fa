import csv
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy.stats import binomtest

import isoline
from isoline.analysis.model.bundle import load_bundle
from isoline.errors import IsolineError
from isoline.recordings.simulation import StChange, simulate, write_edf
from isoline.review.scoring.score_report import estimate_proportion
from isoline.review.scoring.store_scoring import load_errors
from isoline.review.scoring.training_overlap import find_training_sources
from isoline_resources import BUNDLED_MODEL
from tests.support.commands import run_command, run_successfully, write_labels

FOUND_S, FALSE_S, MISSED_S = (400, 700), (1500, 1800), (1000, 1200)


@pytest.fixture(scope="module")
def holter_path(tmp_path_factory):
    changes = [StChange(*span, {"V5": -250}) for span in (FOUND_S, FALSE_S)]
    simulation = simulate(2400, leads=("V5",), fs_hz=125, st_changes=changes)
    return write_edf(simulation, tmp_path_factory.mktemp("holter") / "holter.edf")


@pytest.fixture
def store():
    with isoline.Store() as store:
        yield store


def import_spans(store, path, directory, complete=True):
    labels = write_labels(directory / "labels.csv", FOUND_S, MISSED_S)
    isoline.import_labels(store, isoline.open_recording(path), labels, "Reader A", complete=complete)


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_score_command_without_torch_lists_miss_and_false_detection(store, holter_path, tmp_path):
    import_spans(store, holter_path, tmp_path)
    program = "import sys; sys.modules['torch'] = None; from isoline_app.cli import main; main()"
    out = tmp_path / "scores"
    arguments = [sys.executable, "-c", program, "score", "--out", out, "--model", "bundled"]
    result = subprocess.run(arguments, capture_output=True, encoding="utf-8", check=True)
    assert "found: 1 of 2. False detections: 1 of 2." in result.stdout and "F1 0.50." in result.stdout
    assert "simulated" in result.stderr and "training set" not in result.stderr
    miss, false_detection = read_rows(out / "errors.csv")
    assert (miss["error"], float(miss["onset_s"]), float(miss["offset_s"])) == ("miss", *MISSED_S)
    assert false_detection["error"] == "false_detection"
    assert FALSE_S[0] < float(false_detection["extremum_s"]) < FALSE_S[1]
    assert float(false_detection["peak_uv"]) == pytest.approx(-250, abs=30)
    assert not any("holter" in path.read_text(encoding="utf-8") for path in out.iterdir())
    assert [event.recording for event in store.audit.list_events(action="score")] == [miss["recording"]]
    assert [error.onset_s for error in load_errors(store, out / "errors.csv")] == [
        float(row["onset_s"]) for row in (miss, false_detection)
    ]

    run_successfully("score", "--out", out, "--identified")
    assert read_rows(out / "errors.csv")[0]["file"] == str(holter_path)
    (out / "errors.csv").write_text("recording,error,onset_s,extremum_s,offset_s\nR0,miss,1,2,3\n")
    assert "has been changed" in run_command("score", "--out", out).output
    with pytest.raises(IsolineError, match="line 2: recording 'R0' is not in this store"):
        load_errors(store, out / "errors.csv")


def test_score_model_unread_time_is_not_scored(store, holter_path, tmp_path):
    import_spans(store, holter_path, tmp_path, complete=False)
    report = isoline.score_model(store)
    (row,) = report.to_frames()["recordings"].to_dict("records")
    assert (row["found"], row["missed"], row["false_detections"], row["unscored_detections"]) == (1, 1, 0, 1)
    assert row["scored_s"] == 500 and any("Only 21% of the signal" in text for text in report.warnings)


def test_score_model_training_subject_warns_and_scores_unseen_patients(store, data, holter_path, tmp_path):
    import_spans(store, holter_path, tmp_path)
    for header in (data / "edb" / "e1304.hea", data / "ltstdb" / "s20541.hea"):
        labels = header.with_suffix(".sta" if header.parent.name == "ltstdb" else ".atr")
        isoline.import_labels(store, isoline.open_recording(header), labels, "Experts", complete=True)
    report = isoline.score_model(store)
    frames = report.to_frames()
    assert frames["recordings"]["in_training_set"].fillna("").tolist() == ["", "ltstdb s2054"]
    assert "includes 1 of the 2 patients" in report.warnings[0] and "is simulated" in report.left_out[0]
    summary = frames["summary"].set_index(["patients", "metric"])
    assert summary.loc[("unseen", "sensitivity"), "value"] == frames["recordings"]["sensitivity"][0]
    low, value, high = summary.loc[("all", "window_auroc"), ["low", "value", "high"]]
    assert low <= value <= high


@pytest.mark.parametrize(
    ("file_name", "number", "expected"),
    [
        ("s20021.hea", None, "ltstdb s2002"),
        ("S20272_copy.EDF", None, "ltstdb s2027"),
        ("renamed.edf", "s2002", "ltstdb s2002"),
        ("e0104.hea", None, "ltstdb s2029"),
        ("sele0126.hea", None, "ltstdb s2030"),
        ("16265.hea", None, "nsrdb 16265"),
        ("e0103.hea", None, None),
        ("e1304.hea", None, None),
        ("holter-2016265.edf", "4711", None),
    ],
)
def test_find_training_sources_public_name_gives_subject(file_name, number, expected):
    recording = SimpleNamespace(
        path=Path(file_name), pseudonym="R1", patient=SimpleNamespace(id=1, number=number)
    )
    assert find_training_sources(load_bundle(BUNDLED_MODEL), [recording]).get(1) == expected


def test_score_command_blind_reviewer_writes_nothing(store, holter_path, tmp_path):
    import_spans(store, holter_path, tmp_path)
    store.reviewers.set_current("Reader A")
    store.reviewers.set_blind("Reader A", True)
    result = run_command("score", "--out", tmp_path / "scores")
    assert result.exit_code == 1 and "blind" in result.output and not (tmp_path / "scores").exists()


def test_score_model_missing_file_names_cause(store, holter_path, tmp_path):
    with pytest.raises(IsolineError, match="no settled labels"):
        isoline.score_model(store)
    (copy := tmp_path / "copy.edf").write_bytes(holter_path.read_bytes())
    import_spans(store, copy, tmp_path)
    copy.unlink()
    with pytest.raises(IsolineError, match=r"copy\.edf is no longer there"):
        isoline.score_model(store)


@pytest.mark.parametrize("successes", [0, 3, 7])
def test_estimate_proportion_matches_scipy(successes):
    estimate = estimate_proportion(successes, 7)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(binomtest(successes, 7).proportion_ci()))
