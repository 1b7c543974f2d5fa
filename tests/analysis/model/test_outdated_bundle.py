import shutil
from dataclasses import replace

import onnx

import isoline
from isoline.analysis.model.bundle import OUTDATED_NOTICE
from isoline.analysis.model.manifest import FIXED_REFERENCE_ARCHITECTURE, read_manifest, write_manifest
from isoline.analysis.model.registry import activate_model, list_models
from isoline.recordings.simulation import StChange, simulate
from isoline_resources import BUNDLED_MODEL


def test_analyze_outdated_bundle_uses_bundled_episode_graphs_and_says_so(tmp_path):
    recording = simulate(1200, st_changes=[StChange(500, 800, {"V5": -200})]).recording
    expected = isoline.analyze(recording)
    directory, manifest = tmp_path / "outdated", read_manifest(BUNDLED_MODEL)
    shutil.copytree(BUNDLED_MODEL, directory)
    (directory / "reference.onnx").unlink()
    for name in ("episode.onnx", "episode_gradient.onnx", "forecast.onnx"):
        (directory / name).write_bytes(b"a graph of another architecture")
    window = onnx.load(directory / "window.onnx")
    window.graph.input.append(
        onnx.helper.make_tensor_value_info("timing_s", onnx.TensorProto.FLOAT, [None, 2])
    )
    onnx.save(window, directory / "window.onnx")
    outdated = replace(
        manifest,
        architecture=FIXED_REFERENCE_ARCHITECTURE,
        thresholds=manifest.thresholds | {"episode": 0.99},
        calibration={"pattern": manifest.calibration["pattern"]},
    )
    write_manifest(directory, outdated)

    activate_model(directory)
    analysis = isoline.analyze(recording)
    assert len(analysis.episodes) == 1 and analysis.episodes == expected.episodes
    assert OUTDATED_NOTICE in analysis.model.validation["episodes"]
    assert [entry.notice for entry in list_models()] == ["", OUTDATED_NOTICE]
    assert isoline.explain(recording, analysis, 650).probability > 0.5
