"""A model bundle: a directory of ONNX graphs and weights, and a manifest that holds their hashes."""

import hashlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from isoline.analysis.model.manifest import (
    FIXED_REFERENCE_ARCHITECTURE,
    MANIFEST_FILE,
    Manifest,
    read_manifest,
)
from isoline.analysis.results import ModelInfo
from isoline.common.arrays import Array
from isoline.common.hashing import hash_file
from isoline.errors import IsolineError
from isoline_resources import BUNDLED_MODEL

WEIGHTS_FILE = "weights.safetensors"
TEXT_VECTORS_FILE = "descriptions.safetensors"
OUTDATED_NOTICE = (
    "This model comes from Isoline 0.1.0, whose episode detector no longer runs. The bundled model finds the "
    "episodes instead, and this model's risk weights stay in use. Retrain to learn from your decisions again."
)


class GraphRunner(Protocol):
    """What inference needs of a model: a bundle, or a network in memory during training."""

    receptive_field_rows: int

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]: ...


class Bundle:
    """Graphs load when first run, and are safe to run from several threads."""

    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory, self.manifest = directory, manifest
        self.info = ModelInfo(manifest.name, manifest.digest, manifest.validation, manifest.thresholds)
        self.receptive_field_rows = manifest.receptive_field_rows
        self._sessions: dict[str, Any] = {}
        self._lock = threading.Lock()

    def read_file(self, name: str) -> bytes:
        """Returns the content of the file `name`. Raises IsolineError if its hash does not match."""
        path = self.directory / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.file_hashes.get(name):
            raise IsolineError(f"{path}: this model file is missing or damaged.")
        return content

    def verify(self) -> None:
        for name in self.manifest.file_hashes:
            self.read_file(name)

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Returns the outputs of `graph` by name, given its inputs by name."""
        session = self._get_session(graph)
        feeds = {
            name: np.ascontiguousarray(values, np.int64 if values.dtype.kind == "i" else np.float32)
            for name, values in inputs.items()
        }
        names = [port.name for port in session.get_outputs()]
        return dict(zip(names, session.run(names, feeds), strict=True))

    def _get_session(self, graph: str) -> Any:
        import onnxruntime

        with self._lock:
            if graph not in self._sessions:
                options = onnxruntime.SessionOptions()
                # The pipeline parallelizes over chunks.
                options.intra_op_num_threads = options.inter_op_num_threads = 1
                options.log_severity_level = 3
                self._sessions[graph] = onnxruntime.InferenceSession(
                    self.read_file(f"{graph}.onnx"),
                    options,
                    providers=["CPUExecutionProvider"],
                    # At these small token dimensions, the fused operator is slower than the separate ones.
                    disabled_optimizers=["SkipLayerNormFusion"],
                )
            return self._sessions[graph]


class OutdatedBundle(Bundle):
    """A bundle of release 0.1.0. Its own window graph still runs, since its site risk weights read that
    graph's embedding; the graphs above the pattern come from the bundled model."""

    _REPLACED_FILES = ("episode.onnx", "episode_gradient.onnx", "forecast.onnx")

    def __init__(self, directory: Path, own: Manifest) -> None:
        super().__init__(directory, own)
        self._bundled = load_bundle(BUNDLED_MODEL)
        bundled = self._bundled.manifest
        episode_thresholds = {key: bundled.thresholds[key] for key in ("episode", "forecast_alert")}
        thresholds = bundled.thresholds | own.thresholds | episode_thresholds
        validation = bundled.validation | {
            "pattern": own.validation["pattern"],
            "episodes": f"{OUTDATED_NOTICE} {bundled.validation['episodes']}",
        }
        self.manifest = replace(own, thresholds=thresholds, calibration=bundled.calibration | own.calibration)
        self.info = replace(self.info, thresholds=thresholds, validation=validation)
        self.receptive_field_rows = bundled.receptive_field_rows

    def run(self, graph: str, inputs: Mapping[str, Array]) -> dict[str, Array]:
        if graph == "window":
            # That graph requires an input which does not affect its embedding.
            inputs = {**inputs, "timing_s": np.ones((len(inputs["polarity"]), 2))}
        return super().run(graph, inputs)

    def read_file(self, name: str) -> bytes:
        is_own = name in self.manifest.file_hashes and name not in self._REPLACED_FILES
        return super().read_file(name) if is_own else self._bundled.read_file(name)


def load_bundle(directory: str | Path) -> Bundle:
    """Returns the bundle in `directory`, which is cached until its manifest changes."""
    directory = Path(directory).resolve()
    manifest_path = directory / MANIFEST_FILE
    return _load_cached_bundle(directory, hash_file(manifest_path) if manifest_path.is_file() else "")


@lru_cache(maxsize=8)
def _load_cached_bundle(directory: Path, manifest_hash: str) -> Bundle:
    manifest = read_manifest(directory)
    is_outdated = manifest.architecture == FIXED_REFERENCE_ARCHITECTURE
    return (OutdatedBundle if is_outdated else Bundle)(directory, manifest)


def get_episode_bundle(bundle: Bundle) -> Bundle:
    """The bundle whose detector finds the episodes when `bundle` is in use."""
    return load_bundle(BUNDLED_MODEL) if isinstance(bundle, OutdatedBundle) else bundle
