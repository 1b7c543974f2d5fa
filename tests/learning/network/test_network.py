from dataclasses import replace

import numpy as np
import pytest
import torch

import isoline
from isoline.analysis.detection.detector import build_episode_inputs
from isoline.analysis.detection.electrode_changes import iterate_tracks
from isoline.analysis.detection.reference_attention import build_segment, compute_references
from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.forecast_inputs import build_forecast_inputs
from isoline.analysis.model.window_inputs import build_window_inputs, get_lead_ids
from isoline.learning.export import bundle_writer
from isoline.learning.network.beat_level import PHASES, BeatEncoder
from isoline.learning.network.config import PRESETS
from isoline.learning.network.hierarchy import Network, load_network
from isoline.learning.training.losses import compute_alignment_loss, compute_focal_loss, compute_total_loss
from isoline.recordings.simulation import StChange, simulate
from isoline.risk.covariates import TERM_FACTOR
from isoline.signal.chunks import measure_chunk
from isoline_resources import BUNDLED_MODEL


@pytest.fixture(scope="module")
def graph_inputs():
    recording = simulate(600, st_changes=[StChange(200, 450, {"V5": -200})]).recording
    analysis = isoline.analyze(recording, model=BUNDLED_MODEL)
    rows, windows = analysis.rows, analysis.windows
    forecast_inputs = build_forecast_inputs(rows, windows.morphology_uv[:, 1], np.arange(len(rows.quality)))
    _, track = iterate_tracks(analysis.trend.track, analysis.trend.track_factor)
    segment = build_segment(rows, windows, track, analysis.trend.is_long_shift)
    references = compute_references(load_bundle(BUNDLED_MODEL), segment)
    episode_inputs = build_episode_inputs(segment.minutes, references, np.arange(10))
    return {
        "reference": {name: x[None] for name, x in segment.build_block_inputs(0)[1]._asdict().items()},
        "window": build_window_inputs(
            measure_chunk(recording, 30, 33), np.arange(3), np.ones(3, int)
        )._asdict(),
        "pattern": {
            "embedding": windows.embedding[30:33],
            "lead_ids": np.tile(get_lead_ids(["II", "V5"]), (3, 1)),
            "mean_beat_uv": windows.mean_beat_uv[30:33],
        },
        "episode": {name: x[None] for name, x in episode_inputs._asdict().items()},
        "forecast": {name: x[None] for name, x in forecast_inputs._asdict().items()},
    }


def run_module(network, graph, inputs):
    tensors = {
        name: torch.tensor(x, dtype=None if x.dtype.kind == "i" else torch.float32)
        for name, x in inputs.items()
    }
    outputs = getattr(network, graph)(**tensors)
    return {"logits": outputs} if isinstance(outputs, torch.Tensor) else outputs._asdict()


def assert_outputs_match(network, bundle, graph, inputs):
    actual, expected = bundle.run(graph, inputs), run_module(network, graph, inputs)
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values.detach(), rtol=1e-4, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("graph", ["window", "pattern", "reference", "episode", "forecast"])
def test_onnx_graph_bundled_weights_matches_torch(graph_inputs, graph):
    bundle = load_bundle(BUNDLED_MODEL)
    assert_outputs_match(load_network(bundle), bundle, graph, graph_inputs[graph])


def test_bundled_model_files_match_hashes_and_contain_no_source_path():
    bundle = load_bundle(BUNDLED_MODEL)
    assert {path.name for path in BUNDLED_MODEL.iterdir()} == {*bundle.manifest.file_hashes, "manifest.json"}
    assert not [name for name in bundle.manifest.file_hashes if b"site-packages" in bundle.read_file(name)]
    assert "s2015" not in bundle.manifest.training["ltstdb_subjects"]


def test_paper_preset_one_step_lowers_loss_and_exports(graph_inputs, tmp_path):
    torch.manual_seed(0)
    network = Network(PRESETS["paper"]).eval()
    embedding = run_module(network, "window", graph_inputs["window"])["embedding"].detach()
    inputs = dict(graph_inputs)
    shape = (*inputs["pattern"]["embedding"].shape[:-1], embedding.shape[-1])
    inputs["pattern"] = inputs["pattern"] | {"embedding": np.resize(embedding, shape)}
    texts, covariates = torch.randn(3, 768), torch.randn(3, len(TERM_FACTOR))

    def compute_loss():
        outputs = {graph: run_module(network, graph, values) for graph, values in inputs.items()}
        logits = torch.cat(
            [outputs[graph]["logits"].flatten() for graph in ("pattern", "episode", "forecast")]
        )
        risk = network.risk_head(outputs["window"]["embedding"], covariates)
        return compute_total_loss(
            network.parameters(),
            compute_focal_loss(logits, torch.ones_like(logits), torch.ones_like(logits)),
            compute_focal_loss(risk, torch.ones(3), torch.ones(3)),
            compute_alignment_loss(
                outputs["pattern"]["text_vector"],
                network.pattern.alignment.project_english(texts),
                torch.eye(3),
            ),
        )

    before = compute_loss()
    before.backward()
    torch.optim.AdamW(network.parameters(), 1e-5).step()
    assert compute_loss() < before

    bundle_writer.export_window_levels(network, tmp_path)
    bundle_writer.export_episode_model(network, tmp_path)
    bundle_writer.export_forecast_head(network, tmp_path)
    bundle_writer.finalize_bundle(network, tmp_path, bundle_writer.create_manifest(network, "paper"))
    for graph, values in inputs.items():
        assert_outputs_match(network, load_bundle(tmp_path), graph, values)


def test_cardiac_mask_other_lead_favours_same_phase():
    mask = BeatEncoder(replace(PRESETS["compact"], attention_heads=1)).build_cardiac_mask(2)[0]
    assert mask[3, PHASES + 3] > mask[3, PHASES + 4]


def test_focal_loss_with_masked_labels_equals_equation_15():
    logits, targets = torch.tensor([0.0, 0.0, 9.0]), torch.tensor([1.0, 0.0, 0.0])
    actual = compute_focal_loss(logits, targets, torch.tensor([1.0, 0.0, 0.0]), alpha=0.2)
    assert actual.item() == pytest.approx(0.2 * 0.5**2 * np.log(2))
    assert compute_focal_loss(logits, targets, torch.zeros(3)).item() == 0
