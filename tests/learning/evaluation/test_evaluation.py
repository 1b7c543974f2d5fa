import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.manifest import write_manifest
from isoline.learning.datasets import ltstdb, perturbations
from isoline.learning.evaluation.baselines import row_networks, trends
from isoline.learning.evaluation.baselines.detectors import find_episodes_above_threshold
from isoline.learning.evaluation.sections import ablations, noise
from isoline.recordings.simulation import simulate
from isoline.review.scoring import bootstrap
from isoline.signal.chunks import measure_chunk
from isoline_app.cli import main
from isoline_resources import BUNDLED_MODEL


def copy_model(directory, **changes):
    shutil.copytree(BUNDLED_MODEL, directory, dirs_exist_ok=True)
    write_manifest(directory, replace(load_bundle(BUNDLED_MODEL).manifest, **changes))


@pytest.fixture
def evaluate(data, tmp_path, monkeypatch):
    """One record per fold. The fold models are copies of the bundled model, so the metrics are not valid."""
    monkeypatch.setattr(row_networks, "STEPS", 5)
    monkeypatch.setattr(bootstrap, "RESAMPLE_COUNT", 20)
    monkeypatch.setattr(noise, "SNR_DB", (6,))
    (tmp_path / "data" / "ltstdb").mkdir(parents=True)
    for name in ("nstdb", "edb"):
        (tmp_path / "data" / name).symlink_to(data / name)
    with_episodes = {
        "s2010",
        "s2012",
        "s2017",
        "s2025",
        "s2030",
        "s2033",
        "s2041",
        "s2046",
        "s2057",
        "s2058",
        "s3079",
        "s2034",
        "s2045",
    }
    for fold in range(ltstdb.FOLD_COUNT):
        subject = min(with_episodes.intersection(ltstdb.FOLD_SUBJECTS[fold].split()))
        for path in (data / "ltstdb").glob(f"{subject}1.*"):
            (tmp_path / "data" / "ltstdb" / path.name).symlink_to(path)
        copy_model(tmp_path / "work" / "folds" / str(fold), training={"ltstdb_subjects": []})
    copy_model(tmp_path / "model", validation={"episodes": "", "forecast": "", "pattern": "Untouched"})
    options = [f"--{name}={tmp_path / name}" for name in ("data", "work", "model", "out")]
    return lambda *arguments: CliRunner().invoke(
        main, ["evaluate", *arguments, *options], catch_exceptions=False
    )


def test_evaluate_with_stamp_writes_page_and_manifest_then_uses_cache(evaluate, tmp_path):
    assert evaluate("episodes", "forecast", "noise", "--stamp").exit_code == 0
    page = (tmp_path / "out" / "evaluation.md").read_text(encoding="utf-8")
    for row in (
        "| Boosted trees | 0.",
        "| CNN-LSTM |",
        "| PatchTST |",
        "| Medformer-style |",
        "| Time to the next gap | 0.",
        "| Random | 0.",
        "| 6 dB | 0.",
    ):
        assert row in page
    assert (tmp_path / "out" / "images" / "evaluation-episodes.png").stat().st_size > 5000
    manifest = load_bundle(tmp_path / "model").manifest
    assert f"| {manifest.metrics['episodes']['sensitivity']:.2f} (" in page
    assert "on 5 patients" in manifest.validation["episodes"]
    assert manifest.validation["pattern"] == "Untouched"
    assert evaluate("episodes").output.startswith("Wrote")


def test_evaluate_ablations_fills_table(evaluate, tmp_path, monkeypatch):
    monkeypatch.setattr(ablations, "EPISODE_STEPS", 2)
    monkeypatch.setattr(ablations, "_EDITS", dict(list(ablations._EDITS.items())[1:2]))
    monkeypatch.setattr(ablations, "_VARIANTS", dict(list(ablations._VARIANTS.items())[3:4]))
    evaluate("ablations")
    assert "| Without the inter-beat level | 0." in (tmp_path / "out" / "evaluation.md").read_text(
        encoding="utf-8"
    )


def test_evaluate_recorders_perturbations_keep_episodes(evaluate, tmp_path):
    evaluate("recorders")
    assert (tmp_path / "out" / "evaluation.md").read_text(encoding="utf-8").count("| yes, ends within") == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [({"provenance": {}}, "not trained as"), ({"training": {"ltstdb_subjects": ["s2002"]}}, "its own fold")],
)
def test_evaluate_invalid_fold_model_is_refused(evaluate, tmp_path, change, message):
    copy_model(tmp_path / "work" / "folds" / str(ltstdb.get_fold("s2002")), **change)
    assert message in evaluate("episodes").output


def test_add_noise_given_snr_has_that_power():
    recording = simulate(60, leads=("V5",)).recording
    unit_noise = np.random.default_rng(0).normal(size=100_000)
    added_mv = perturbations.add_noise(recording, unit_noise, 12, [2000]).read(0) - recording.read(0)
    assert 10 * np.log10(2**2 / 8 / added_mv.var()) == pytest.approx(12, abs=0.2)


def test_threshold_episodes_sustained_peak_merges_short_gaps():
    score = np.array([0, 60, 80, 80, 0, 0, 0, 60, 80, 90, 80, 0, 0, 60, 0, 0, 0, 60], float)
    assert find_episodes_above_threshold(score, 50, 75).tolist() == [[70, 95, 140]]


def test_trend_features_trailing_are_causal():
    recording = simulate(1200, leads=("V5",), st_uv={"V5": [(0, 0), (600, 0), (900, 300)]}).recording
    expected, truncated = (
        trends.compute_trend_features(measure_chunk(recording, 0, rows).rows, 0, trailing=True)
        for rows in (120, 70)
    )
    np.testing.assert_allclose(expected[: len(truncated)], truncated, atol=1e-3)
