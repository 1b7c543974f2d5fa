"""A model bundle's manifest: what the model is, how it was trained and validated, and its file hashes."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from isoline.common.atomic_write import write_atomically
from isoline.common.hashing import hash_file
from isoline.common.output_ownership import add_checksum
from isoline.errors import IsolineError

MANIFEST_FILE = "manifest.json"
MANIFEST_FORMAT = 2
ARCHITECTURE = "reference-attention"
FIXED_REFERENCE_ARCHITECTURE = "hierarchical"
SUPPORTED_ARCHITECTURES = (ARCHITECTURE, FIXED_REFERENCE_ARCHITECTURE)
"""An architecture's name fixes the graphs of a bundle, and the meaning of their inputs and outputs."""

ComparisonRow = tuple[str, float | None, float | None]
"""A metric's name, its value for the base model, and its value for the retrained model."""


@dataclass(frozen=True, kw_only=True)
class RetrainingResult:
    """What `isoline retrain` did, and how the candidate compared with its base model."""

    created: datetime
    base_model_name: str
    recommended: bool = False
    verdict: str = ""
    comparison: tuple[ComparisonRow, ...] = ()
    trained_pseudonyms: frozenset[str] = frozenset()
    """The recordings that this model or any of its ancestors was retrained on."""

    def to_json(self) -> dict[str, Any]:
        return {
            "created": self.created.isoformat(),
            "from": self.base_model_name,
            "recommended": self.recommended,
            "verdict": self.verdict,
            "comparison": [list(row) for row in self.comparison],
            "trained_on": sorted(self.trained_pseudonyms),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "RetrainingResult":
        return cls(
            created=datetime.fromisoformat(stored["created"]),
            base_model_name=stored["from"],
            recommended=stored["recommended"],
            verdict=stored["verdict"],
            comparison=tuple((name, before, after) for name, before, after in stored["comparison"]),
            trained_pseudonyms=frozenset(stored["trained_on"]),
        )


@dataclass(frozen=True, kw_only=True)
class Manifest:
    name: str
    architecture: str
    receptive_field_rows: int
    """The rows of context that the episode graph is given on each side of a row."""
    config: dict[str, Any]
    """The architecture's layer sizes."""
    validation: dict[str, str]
    """For each output, one sentence on how well it was validated."""
    thresholds: dict[str, Any] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    """The training data."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """The training settings."""
    metrics: dict[str, dict[str, float]] = field(default_factory=dict)
    file_hashes: dict[str, str] = field(default_factory=dict)
    retraining: RetrainingResult | None = None

    @property
    def digest(self) -> str:
        """Identifies the model in the store and the cache, so the hashed text must never change."""
        text = json.dumps([self.file_hashes, self.thresholds, self.calibration])
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def input_gain(self) -> float:
        """The episode detector reads voltages times this factor, which only retraining sets."""
        return float(self.calibration.get("input_gain", 1.0))

    def to_json(self) -> dict[str, Any]:
        return {
            "format": MANIFEST_FORMAT,
            "name": self.name,
            "architecture": self.architecture,
            "receptive_field_rows": self.receptive_field_rows,
            "config": self.config,
            "validation": self.validation,
            "thresholds": self.thresholds,
            "calibration": self.calibration,
            "training": self.training,
            "provenance": self.provenance,
            "figures": self.metrics,
            "files": self.file_hashes,
            "retraining": self.retraining.to_json() if self.retraining else None,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Manifest":
        if stored["format"] == 1:
            stored = _migrate_format_1(stored)
        receptive_field_rows = stored["receptive_field_rows"]
        if not isinstance(receptive_field_rows, int) or receptive_field_rows < 0:
            raise ValueError(f"receptive_field_rows is {receptive_field_rows!r}, not a row count")
        return cls(
            name=stored["name"],
            architecture=stored["architecture"],
            receptive_field_rows=receptive_field_rows,
            config=stored["config"],
            validation=stored["validation"],
            thresholds=stored["thresholds"],
            calibration=stored["calibration"],
            training=stored["training"],
            provenance=stored["provenance"],
            metrics=stored["figures"],
            file_hashes=stored["files"],
            retraining=RetrainingResult.from_json(stored["retraining"]) if stored["retraining"] else None,
        )


def _migrate_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one architecture and one receptive field, and omitted keys that had no value."""
    defaults: dict[str, Any] = {"training": {}, "provenance": {}, "figures": {}, "retraining": None}
    return {**defaults, **stored, "architecture": FIXED_REFERENCE_ARCHITECTURE, "receptive_field_rows": 260}


def read_manifest(directory: Path) -> Manifest:
    """Raises IsolineError unless `directory` holds a manifest that this release can run."""
    try:
        stored = json.loads((directory / MANIFEST_FILE).read_text(encoding="utf-8"))
        if stored["format"] > MANIFEST_FORMAT:
            raise IsolineError(f"{directory}: this model was made by a newer release of Isoline.")
        manifest = Manifest.from_json(stored)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise IsolineError(
            f"{directory}: not a model bundle; its {MANIFEST_FILE} is missing or damaged."
        ) from error
    if manifest.architecture not in SUPPORTED_ARCHITECTURES:
        raise IsolineError(
            f"{directory}: this release of Isoline cannot run the architecture {manifest.architecture!r}."
        )
    return manifest


def write_manifest(directory: Path, manifest: Manifest) -> None:
    """Hashes the files in `directory`, so it must follow the last change to any of them."""
    hashes = {
        path.name: hash_file(path) for path in sorted(directory.iterdir()) if path.name != MANIFEST_FILE
    }
    text = json.dumps(add_checksum(replace(manifest, file_hashes=hashes).to_json()), indent=1)
    with write_atomically(directory / MANIFEST_FILE) as temporary_path:
        temporary_path.write_text(text + "\n", encoding="utf-8")
