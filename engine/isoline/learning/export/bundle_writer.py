"""Writes a trained network as a bundle that runs without torch."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from isoline.analysis.detection.detector import EpisodeInputs
from isoline.analysis.detection.lead_minutes import RHYTHM_COLUMNS, SAMPLE_TIME_S
from isoline.analysis.detection.reference_attention import DETECTOR_COLUMNS, VALUE_COLUMNS, ReferenceInputs
from isoline.analysis.model.bundle import TEXT_VECTORS_FILE, WEIGHTS_FILE
from isoline.analysis.model.forecast_inputs import PROPENSITY_FEATURES, TRIGGER_FEATURES, ForecastInputs
from isoline.analysis.model.manifest import Manifest, write_manifest
from isoline.analysis.model.window_inputs import RHYTHM_FEATURES, WindowInputs
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.learning.export.onnx_graphs import export_graph
from isoline.learning.network.episode_detector import DetectorOutput
from isoline.learning.network.hierarchy import Network
from isoline.learning.network.reference_attention import HEAD_COUNT, ReferenceOutput
from isoline.learning.network.window_level import PatternOutput, WindowOutput
from isoline.signal.measurements import BEAT_SAMPLES, BEATS_PER_WINDOW

NOT_EVALUATED = "This model has not been evaluated."


def export_window_levels(network: Network, directory: Path) -> None:
    shapes = ((BEATS_PER_WINDOW, BEAT_SAMPLES), (), (BEATS_PER_WINDOW, RHYTHM_FEATURES))
    window = {name: torch.rand(4, *shape) for name, shape in zip(WindowInputs._fields, shapes, strict=True)}
    export_graph(network.window, window, [0], WindowOutput._fields, directory / "window.onnx")
    pattern = {
        "mean_beat_uv": torch.rand(4, 3, BEAT_SAMPLES),
        "lead_ids": torch.zeros(4, 3, dtype=torch.int64),
        "embedding": torch.rand(4, 3, network.config.embedding_dim),
    }
    export_graph(network.pattern, pattern, [0, 1], PatternOutput._fields, directory / "pattern.onnx")


def export_episode_model(network: Network, directory: Path) -> None:
    beats_uv = torch.rand(1, 50, ROWS_PER_MINUTE, len(SAMPLE_TIME_S))
    rhythm, per_minute = torch.rand(1, 50, ROWS_PER_MINUTE, RHYTHM_COLUMNS), torch.rand(1, 50)
    reference = (
        beats_uv,
        rhythm,
        per_minute,
        torch.ones(1, 50),
        torch.rand(1, 50, VALUE_COLUMNS),
        torch.arange(9)[None],
    )
    episode = (beats_uv, rhythm, torch.rand(1, 50, HEAD_COUNT + 1, DETECTOR_COLUMNS.stop), per_minute)
    for name, module, input_names, inputs, output_names in (
        ("reference", network.reference, ReferenceInputs._fields, reference, ReferenceOutput._fields),
        ("episode", network.episode, EpisodeInputs._fields, episode, DetectorOutput._fields),
    ):
        export_graph(
            module, dict(zip(input_names, inputs, strict=True)), [1], output_names, directory / f"{name}.onnx"
        )


def export_forecast_head(network: Network, directory: Path) -> None:
    widths = (TRIGGER_FEATURES, PROPENSITY_FEATURES)
    export_graph(
        network.forecast,
        _create_example_rows(ForecastInputs._fields, widths),
        [1],
        ("logits",),
        directory / "forecast.onnx",
    )


def export_descriptions(network: Network, embeddings: Tensor, directory: Path) -> None:
    """The descriptions' BERT embeddings, projected into the space that they share with the ECG."""
    with torch.no_grad():
        save_file(
            {"descriptions": network.pattern.alignment.cpu().project_english(embeddings)},
            directory / TEXT_VECTORS_FILE,
        )


def create_manifest(network: Network, name: str) -> Manifest:
    """Returns the manifest of a model that has not been evaluated."""
    return Manifest(
        name=name,
        architecture=network.architecture,
        receptive_field_rows=network.receptive_field_rows,
        config=network.config.to_json(),
        validation=dict.fromkeys(("episodes", "forecast", "pattern"), NOT_EVALUATED),
    )


def finalize_bundle(network: Network, directory: Path, manifest: Manifest) -> None:
    """Writes the weights, then the manifest with the hash of every file in `directory`."""
    network.save(directory / WEIGHTS_FILE)
    write_manifest(directory, manifest)


def _create_example_rows(names: Sequence[str], widths: Sequence[int]) -> dict[str, Tensor]:
    return {name: torch.rand(1, 500, width) for name, width in zip(names, widths, strict=True)}
