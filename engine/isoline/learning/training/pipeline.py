"""`isoline train`: from the public data sets to a bundle. Each finished stage is a checkpoint."""

import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from isoline.analysis.model.bundle import WEIGHTS_FILE, Bundle, load_bundle
from isoline.analysis.model.manifest import MANIFEST_FILE, write_manifest
from isoline.analysis.pipeline import PIPELINE_VERSION
from isoline.learning.datasets import ltstdb, rhythm_records, staffiii
from isoline.learning.export import bundle_writer
from isoline.learning.export.bundle_output import (
    check_bundle_directory,
    check_checkpoint_directories,
    copy_bundle,
)
from isoline.learning.export.gradient_graphs import export_gradients
from isoline.learning.export.network_runner import NetworkRunner
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.hierarchy import Network
from isoline.learning.risk.training import train_risk
from isoline.learning.training.config import TrainingConfig
from isoline.learning.training.episodes.decisions import fit_episode_decisions
from isoline.learning.training.episodes.lead_combination import fit_lead_combination
from isoline.learning.training.episodes.networks import train_episode_model
from isoline.learning.training.forecast import train_forecast_head
from isoline.learning.training.rhythm import training as rhythm_training
from isoline.learning.training.training_set import TrainingSet, load_training_set
from isoline.learning.training.window_levels import train_window_levels


def train_model(
    data_directory: Path,
    work_directory: Path,
    output_directory: Path,
    *,
    name: str,
    config: NetworkConfig,
    training_config: TrainingConfig,
    cross_validate: bool = True,
    log: Callable[[str], object] = print,
) -> None:
    """Writes the bundle to `output_directory`, and one bundle per fold to `work_directory`/folds."""
    check_bundle_directory(output_directory)
    check_checkpoint_directories(*(work_directory / name for name in ("window", "rhythm", "folds", "final")))
    # Missing data fails here, before the slow stages.
    ltstdb.list_records(data_directory)
    rhythm_record_list = rhythm_records.list_records(data_directory)
    if not staffiii.has_tables(data_directory):
        log("Without the STAFF III tables, the combination of leads keeps its default exponents.")
    log("Beat and inter-beat levels, on PTB-XL")
    lower_bundle = train_lower_levels(
        data_directory, work_directory, work_directory / "window", config, training_config
    )
    load_rhythm_set = cache(lambda: rhythm_training.load_training_set(data_directory))

    def add_rhythm(stage: str, excluded_subjects: Collection[str]) -> Bundle:
        directory = work_directory / "rhythm" / stage
        return add_rhythm_graphs(lower_bundle, load_rhythm_set, excluded_subjects, training_config, directory)

    log("Rhythm, on all subjects and without each fold")
    measuring_bundle = add_rhythm("final", ())
    fold_bundles = [
        add_rhythm(str(fold), _list_rhythm_subjects(rhythm_record_list, fold))
        for fold in range(ltstdb.FOLD_COUNT if cross_validate else 0)
    ]
    load_rhythm_set.cache_clear()
    get_training_set = cache(lambda: load_training_set(data_directory, measuring_bundle))

    for fold, fold_bundle in enumerate(fold_bundles):
        log(f"Episode model and forecast without fold {fold}")
        directory = work_directory / "folds" / str(fold)
        if not _is_checkpoint_valid(directory, _build_provenance(config, training_config, fold_bundle)):
            held_out = {
                subject for subject in get_training_set().subjects if ltstdb.get_fold(subject) == fold
            }
            train_upper_levels(
                fold_bundle,
                get_training_set().exclude_subjects(held_out),
                config,
                training_config,
                directory,
                f"{name}, fold {fold}",
            )

    log("Episode model and forecast on all subjects, then risk")
    directory = work_directory / "final"
    network = train_upper_levels(
        measuring_bundle,
        get_training_set().exclude_subjects(ltstdb.EXCLUDED_SUBJECTS),
        config,
        training_config,
        directory,
        name,
    )
    export_gradients(network, directory)
    train_risk(data_directory, directory, network.risk_head)
    bundle_writer.finalize_bundle(network, directory, load_bundle(directory).manifest)
    copy_bundle(directory, output_directory)


def train_lower_levels(
    data_directory: Path,
    work_directory: Path,
    directory: Path,
    config: NetworkConfig,
    training_config: TrainingConfig,
) -> Bundle:
    """Returns a partial bundle in `directory`, with the window and pattern graphs. A valid one is reused."""
    provenance = {
        "recipe": training_config.to_lower_level_json(),
        "config": config.to_lower_level_json(),
        "pipeline": PIPELINE_VERSION,
    }
    if not _is_checkpoint_valid(directory, provenance):
        torch.manual_seed(training_config.seed)
        network = Network(config)
        manifest = train_window_levels(
            network, training_config, data_directory, work_directory, _recreate_directory(directory)
        )
        bundle_writer.finalize_bundle(network, directory, replace(manifest, provenance=provenance))
    return load_bundle(directory)


def add_rhythm_graphs(
    lower_bundle: Bundle,
    load_rhythm_set: Callable[[], rhythm_training.RhythmTrainingSet],
    excluded_subjects: Collection[str],
    training_config: TrainingConfig,
    directory: Path,
) -> Bundle:
    """Returns a copy of `lower_bundle` in `directory`, with rhythm graphs. A valid one is reused."""
    provenance = lower_bundle.manifest.provenance | {
        "lower_levels": lower_bundle.info.digest,
        "rhythm_budget": training_config.rhythm_budget,
    }
    if not _is_checkpoint_valid(directory, provenance):
        networks = rhythm_training.train_networks(
            load_rhythm_set(), excluded_subjects, training_config.rhythm_budget
        )
        _copy_graphs(lower_bundle, directory)
        rhythm_training.export_networks(networks, directory)
        write_manifest(directory, replace(lower_bundle.manifest, provenance=provenance))
    return load_bundle(directory)


def _list_rhythm_subjects(records: Iterable[rhythm_records.RhythmRecord], fold: int) -> set[str]:
    """The subjects that a fold's episode model is scored on, whose beats it must not have seen either."""
    return {
        record.subject
        for record in records
        if record.database in ("ltstdb", "nsrdb") and ltstdb.get_fold(record.header.stem[:5]) == fold
    }


def train_upper_levels(
    lower_bundle: Bundle,
    training_set: TrainingSet,
    config: NetworkConfig,
    training_config: TrainingConfig,
    directory: Path,
    name: str,
) -> Network:
    """Trains the episode and forecast heads on frozen lower levels, and writes their bundle."""
    torch.manual_seed(training_config.seed)
    network = Network(config)
    network.restore(lower_bundle.read_file(WEIGHTS_FILE), "window", "pattern")
    train_episode_model(network, training_set.episodes, training_config)
    kind_model, threshold = fit_episode_decisions(network, training_set.episodes)
    combination = fit_lead_combination(NetworkRunner(network), training_set.grafted)
    train_forecast_head(network.forecast, training_set.forecasts)

    _copy_graphs(lower_bundle, directory)
    bundle_writer.export_episode_model(network, directory)
    bundle_writer.export_forecast_head(network, directory)
    manifest = replace(
        bundle_writer.create_manifest(network, name),
        thresholds=lower_bundle.manifest.thresholds | {"episode": threshold, "forecast_alert": None},
        calibration=lower_bundle.manifest.calibration
        | {"kind": kind_model.to_json(), "leads": combination.to_json()},
        training=lower_bundle.manifest.training | training_set.to_json(),
        provenance=_build_provenance(config, training_config, lower_bundle),
    )
    bundle_writer.finalize_bundle(network, directory, manifest)
    return network


def _build_provenance(
    config: NetworkConfig, training_config: TrainingConfig, lower_bundle: Bundle
) -> dict[str, Any]:
    return lower_bundle.manifest.provenance | {
        "recipe": training_config.to_json(),
        "config": config.to_json(),
    }


def _copy_graphs(bundle: Bundle, directory: Path) -> None:
    """Omits the manifest, so that an interrupted stage is not taken for a checkpoint."""
    shutil.copytree(
        bundle.directory,
        _recreate_directory(directory),
        ignore=shutil.ignore_patterns(MANIFEST_FILE),
        dirs_exist_ok=True,
    )


def _is_checkpoint_valid(directory: Path, provenance: dict[str, Any]) -> bool:
    return (directory / MANIFEST_FILE).exists() and load_bundle(directory).manifest.provenance == provenance


def _recreate_directory(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory
