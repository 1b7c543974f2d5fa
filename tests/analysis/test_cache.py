import shutil

import numpy as np
import pytest

import isoline
from isoline.analysis.cache import analyze_cached, load_cached
from isoline.analysis.results import Settings
from isoline.recordings.simulation import StChange, simulate
from isoline.signal.measurements import MeasurementPoints
from isoline_resources import BUNDLED_MODEL


@pytest.fixture
def recording():
    return simulate(1800, st_changes=[StChange(700, 1100, {"V5": -250})]).recording


def test_load_cached_after_analysis_returns_equal_results(recording):
    assert load_cached(recording) is None
    first, cached = analyze_cached(recording), load_cached(recording)
    assert first.episodes and cached.episodes == first.episodes
    assert (cached.findings, cached.pattern_probability) == (first.findings, first.pattern_probability)
    np.testing.assert_array_equal(cached.trend.st_deviation_uv, first.trend.st_deviation_uv)


def test_load_cached_with_findings_restores_their_typed_fields():
    recording = simulate(600, st_uv={"V5": 300}, gaps_s=[(300, 600)]).recording
    findings = analyze_cached(recording).findings
    assert {"st_elevation", "unreadable_time"} <= {finding.subtype for finding in findings}
    assert repr(load_cached(recording).findings) == repr(findings)


def test_load_cached_other_points_misses_and_other_reference_hits(recording):
    analyze_cached(recording)
    assert load_cached(recording, settings=Settings(MeasurementPoints(st_point_s=0.1))) is None
    assert load_cached(recording, settings=Settings(reference_time_s=900)).trend.st_deviation_uv[10, 1] > 200


@pytest.mark.parametrize("name", ["index", "rows.st_uv.npy", "windows.embedding.npy"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-3] + b"7" + b[-2:], lambda b: b""]
)
def test_analyze_cached_corrupt_entry_recomputes_it(recording, workspace, name, damage):
    first = analyze_cached(recording)
    (path,) = workspace.rglob(name)
    path.write_bytes(damage(path.read_bytes()))
    assert load_cached(recording) is None
    assert analyze_cached(recording).episodes == first.episodes
    assert load_cached(recording) is not None


def test_analyze_corrupt_model_raises_naming_file(recording, tmp_path):
    model = shutil.copytree(BUNDLED_MODEL, tmp_path / "model")
    (model / "episode.onnx").write_bytes(b"not a graph")
    with pytest.raises(isoline.IsolineError, match=r"episode\.onnx.*damaged"):
        isoline.analyze(recording, model=model)
    with pytest.raises(isoline.IsolineError, match="not a model bundle"):
        isoline.analyze(recording, model=tmp_path)
