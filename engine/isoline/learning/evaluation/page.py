"""`isoline evaluate`: runs the requested sections that are outdated, and renders all available results."""

import copy
import hashlib
import json
import time
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import isoline
from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.manifest import MANIFEST_FILE, write_manifest
from isoline.common.atomic_write import write_atomically
from isoline.learning.evaluation.page_output import check_page, write_page
from isoline.learning.evaluation.sections import SECTIONS
from isoline.learning.evaluation.study import Study
from isoline.review.scoring.bootstrap import RESAMPLE_COUNT
from isoline.review.scoring.ranking import CALIBRATION_BINS


def evaluate_model(
    study: Study,
    names: Collection[str],
    output_directory: Path,
    *,
    stamp: bool = False,
    log: Callable[[str], object] = print,
) -> Path:
    """Each section is cached as JSON in the work directory until a model, the data or the code changes.

    `stamp` writes the results into the model's manifest, which the window and the reports quote.
    """
    check_page(output_directory)
    key = {"subject": _hash_inputs(study), "code": _hash_source_code()}
    study.image_directory.mkdir(parents=True, exist_ok=True)
    results = {}
    for name, title in SECTIONS.items():
        path = study.image_directory.with_name(f"{name}.json")
        result = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        if name in names and not key.items() <= result.items():
            log(title)
            started_s = time.process_time()
            section = import_module(f"{__package__}.sections.{name}").evaluate_section(study)
            result = key | {
                "blocks": section.blocks,
                "validation": section.validation,
                "figures": section.metrics,
                "thresholds": section.thresholds,
                "processor_s": time.process_time() - started_s,
            }
            with write_atomically(path) as temporary_path:
                temporary_path.write_text(json.dumps(result, indent=1), encoding="utf-8")
        if result.get("subject") == key["subject"]:
            results[name] = result
    if stamp:
        _write_results_to_manifest(study.model, results)
    return write_page(output_directory, _render_page(study, results), study.image_directory)


def _write_results_to_manifest(model: Path, results: dict[str, dict[str, Any]]) -> None:
    bundle = load_bundle(model)
    bundle.verify()
    manifest = copy.deepcopy(bundle.manifest)
    for name, result in results.items():
        if result["validation"]:
            manifest.validation[name] = result["validation"]
            manifest.metrics[name] = result["figures"]
            manifest.thresholds.update(result["thresholds"])
    write_manifest(model, manifest)


def _render_page(study: Study, results: dict[str, dict[str, Any]]) -> str:
    model = load_bundle(study.model).info
    minutes = sum(result["processor_s"] for result in results.values()) / 60
    blocks = [
        "# Evaluation",
        f"`isoline evaluate` wrote this page for the model `{model.name}` (`{model.digest}`), in "
        f"{minutes:.0f} processor minutes. The [model card](model.md) gives the command, and says what the "
        "figures mean for use.",
        "Scores come from the product's own path, from the file on, with no reference beats. Brackets hold "
        f"95% intervals from {RESAMPLE_COUNT:,} resamples of the subjects. Calibration error is the mean gap "
        f"between probability and observed frequency over {CALIBRATION_BINS} bins of equal width.",
    ]
    for name, title in SECTIONS.items():
        blocks += [
            f"## {title}",
            *(results[name]["blocks"] if name in results else ["Not measured for this model."]),
        ]
    return "\n\n".join(blocks) + "\n"


def _hash_inputs(study: Study) -> str:
    """Hashes the models and the data."""
    folds = sorted(manifest.parent for manifest in study.work_directory.glob(f"folds/*/{MANIFEST_FILE}"))
    manifests = [load_bundle(directory).manifest for directory in (study.model, *folds)]
    # The bundle's digest is unsuitable, because `stamp` may change the forecast threshold that it covers.
    models = [
        (manifest.file_hashes, manifest.calibration, manifest.thresholds | {"forecast_alert": None})
        for manifest in manifests
    ]
    data = sorted(
        (path.name, path.stat().st_size) for path in study.data_directory.glob("*/*") if path.is_file()
    )
    return hashlib.sha256(json.dumps([models, data]).encode()).hexdigest()


def _hash_source_code() -> str:
    sources = sorted(Path(isoline.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
