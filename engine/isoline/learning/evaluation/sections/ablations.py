"""The effect of each part of the episode model: edited out of the trained graphs, or left out in training."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from isoline.analysis.detection.detector import detect_deviations
from isoline.analysis.detection.episode_kind import KindModel
from isoline.analysis.episodes import find_episodes
from isoline.analysis.model.bundle import Bundle, GraphRunner, load_bundle
from isoline.analysis.model.manifest import write_manifest
from isoline.analysis.trend import build_trend
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import ScoredRecord, Study, collect_row_scores, measure_analysable_s
from isoline.learning.evaluation.tables import Cell, format_metric_table
from isoline.learning.export.network_runner import NetworkRunner
from isoline.learning.export.onnx_graphs import replace_weights
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.hierarchy import Network, load_network
from isoline.learning.training.config import TrainingConfig
from isoline.learning.training.episodes.decisions import fit_episode_decisions
from isoline.learning.training.episodes.networks import train_episode_model
from isoline.learning.training.episodes.sequences import EpisodeRecord
from isoline.review.scoring.bootstrap import estimate_episode_metrics
from isoline.review.scoring.episode_scores import get_ischemic_times
from isoline.review.scoring.ranking import RankingScorer

EPISODE_STEPS = 150
_COLUMNS = {"f1": ("Ischemic F1", 3), "either_f1": ("Either kind, F1", 3), "auroc": ("Window AUROC", 3)}
_LARGE_LOG = 30.0

FoldModel = tuple[GraphRunner, KindModel, float]
"""The graphs, the kind model and the threshold."""


def make_reference_attention_uniform(network: Network) -> None:
    _zero_parameters(network.reference.scores)
    nn.init.constant_(network.reference.log_span, _LARGE_LOG)
    nn.init.constant_(network.reference.log_qrs_weight, -_LARGE_LOG)
    nn.init.constant_(network.reference.log_barrier_weight, -_LARGE_LOG)


def make_sample_attention_uniform(network: Network) -> None:
    _zero_parameters(network.episode.sample_attention.scores)
    nn.init.constant_(network.episode.sample_attention.log_width, _LARGE_LOG)


def _zero_parameters(module: nn.Module) -> None:
    for weights in module.parameters():
        nn.init.zeros_(weights)


_EDITS: dict[str, Callable[[Network], None]] = {
    "None": lambda network: None,
    "Uniform attention over minutes": make_reference_attention_uniform,
    "Uniform attention over samples": make_sample_attention_uniform,
    "Beat encoder's output zeroed": lambda network: _zero_parameters(network.episode.sample_attention.scores),
    "Row convolutions zeroed": lambda network: _zero_parameters(network.episode.row_convolutions),
    "Minute convolutions zeroed": lambda network: _zero_parameters(network.episode.minute_convolutions),
}
_VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "Full model": ({}, {}),
    "Full model, another seed": ({}, {"seed": 1}),
    "Without the beat encoder": ({"use_beat": False}, {}),
    "Without the inter-beat level": ({"use_inter_beat": False}, {}),
    "Without the trend level": ({"use_trend": False}, {}),
    "Focal loss as published": ({}, {"focal_alpha": 0.05, "episode_focal_gamma": 2.0}),
}


def evaluate_section(study: Study) -> Section:
    records = study.long_records
    bundles = {
        item.record.fold: load_bundle(study.get_fold_model_directory(item.record.fold)) for item in records
    }
    edited = {}
    for name, edit in _EDITS.items():
        with TemporaryDirectory() as directory:
            models = {
                fold: edit_graphs(bundle, edit, Path(directory, str(fold)))
                for fold, bundle in bundles.items()
            }
            edited[name] = _score_models(records, models)

    config = NetworkConfig.from_json(load_bundle(study.model).manifest.config)
    training_config = TrainingConfig(episode_steps=EPISODE_STEPS)
    retrained = {}
    for name, (network_changes, training_changes) in _VARIANTS.items():
        changed = replace(config, **network_changes), replace(training_config, **training_changes)
        retrained[name] = _score_models(
            records, {fold: _train_fold(records, fold, *changed) for fold in bundles}
        )
    blocks = [
        "First, weights are edited in the five fold models' ONNX graphs, and nothing is retrained. This "
        "shows what the trained model relies on.",
        format_metric_table("Edit", _COLUMNS, edited),
        f"Second, each variant is trained anew for {EPISODE_STEPS} of the usual "
        f"{TrainingConfig().episode_steps} steps, with no noisy copies and no healthy subjects. These rows "
        "compare only with each other, and the second seed shows how much is chance. Without the beat "
        "encoder, the attention over samples keeps its learned positions but does not depend on the beat. "
        "The published focal loss has gamma 2, and the prevalence (0.05) as alpha.",
        format_metric_table("Variant", _COLUMNS, retrained),
    ]
    return Section(blocks)


def edit_graphs(bundle: Bundle, edit: Callable[[Network], None], directory: Path) -> FoldModel:
    """Copies `bundle` to `directory`, with `edit` applied to the weights in its graphs."""
    network = load_network(bundle)
    edit(network)
    shutil.copytree(bundle.directory, directory)
    replace_weights(network.reference, directory / "reference.onnx")
    replace_weights(network.episode, directory / "episode.onnx")
    write_manifest(directory, bundle.manifest)
    kind_model = KindModel.from_json(bundle.manifest.calibration["kind"])
    return load_bundle(directory), kind_model, bundle.info.thresholds["episode"]


def _train_fold(
    records: Sequence[ScoredRecord], fold: int, config: NetworkConfig, training_config: TrainingConfig
) -> FoldModel:
    training = [
        EpisodeRecord(item.record.subject, item.measured, item.labels, item.record.load_reference_marks())
        for item in records
        if item.record.fold != fold
    ]
    torch.manual_seed(training_config.seed)
    network = Network(config)
    train_episode_model(network, training, training_config)
    kind_model, threshold = fit_episode_decisions(network, training)
    return NetworkRunner(network), kind_model, threshold


def _score_models(records: Sequence[ScoredRecord], models: Mapping[int, FoldModel]) -> dict[str, Cell]:
    ischemic, either, probabilities = [], [], []
    for item in records:
        runner, kind_model, threshold = models[item.record.fold]
        trend = build_trend(item.measured, detect_deviations(item.measured, runner), kind_model)
        episodes = find_episodes(replace(item.analysis, trend=trend), threshold)
        ischemic.append(item.labels.scorer.score(get_ischemic_times(episodes)))
        either.append(item.labels.score_either_kind(episodes))
        probabilities.append(trend.ischemia_probability)
    readable_s = [measure_analysable_s(item.rows.quality, item.labels) for item in records]
    subjects = [item.record.subject for item in records]
    return {
        "f1": estimate_episode_metrics(ischemic, readable_s, subjects)["f1"],
        "either_f1": estimate_episode_metrics(either, readable_s, subjects)["f1"],
        "auroc": RankingScorer(collect_row_scores(records, probabilities)).estimate_metrics()["auroc"],
    }
