"""Trains the four rhythm graphs, and writes them into a bundle's directory."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from isoline.analysis.rhythm.beat_features import WAVE_FEATURE_COUNT
from isoline.analysis.rhythm.classifier import ATRIAL_GRAPH, BEAT_GRAPH, CONDUCTION_GRAPH, BeatClass
from isoline.analysis.rhythm.waveform import (
    WAVEFORM_GRAPH,
    WINDOW_SAMPLES,
    WindowClass,
    build_waveform_inputs,
    decimate_traces,
)
from isoline.common.arrays import Array
from isoline.learning.datasets import ptbxl
from isoline.learning.datasets.rhythm_records import get_excluded_subjects, list_records
from isoline.learning.export.onnx_graphs import export_graph
from isoline.learning.training.optimization import Schedule, optimize_module
from isoline.learning.training.rhythm.augmentation import load_training_noise
from isoline.learning.training.rhythm.examples import (
    UNKNOWN,
    Examples,
    build_holter_examples,
    build_noise_examples,
    build_ptbxl_examples,
    hash_subject,
    select_ptbxl_records,
)
from isoline.learning.training.rhythm.networks import MEMBER_COUNT, LeadPoolingNetwork, WaveformNetwork
from isoline.learning.training.rhythm.waveform_examples import (
    WaveformExamples,
    augment_windows,
    build_waveform_examples,
)
from isoline.signal.measurements import Floats

RHYTHM_WEIGHTS_FILE = "rhythm.safetensors"
_BEAT_SCHEDULE = Schedule(steps=2500, learning_rate=0.006, weight_decay=0.15)
_ROW_SCHEDULE = Schedule(steps=1000, learning_rate=0.006, weight_decay=0.2)
_WAVEFORM_SCHEDULE = Schedule(steps=1200, learning_rate=0.006, weight_decay=0.05)
_BATCH_SIZE, _WAVEFORM_BATCH_SIZE = 256, 128
_SINGLE_LEAD_FRACTION = 0.35
_FEATURE_NOISE, _SHARED_FEATURE_NOISE = 0.15, 0.1
_WAVE_DROPOUT = 0.4
"""The fraction of beats whose samples are hidden, so that the network cannot rely on memorized shapes."""
_SATURATION_COUNTS = {BEAT_GRAPH: 150, CONDUCTION_GRAPH: 2, ATRIAL_GRAPH: 4, WAVEFORM_GRAPH: 20}
"""Past this many examples of one class, a subject's total weight grows only with their square root."""
_WAVEFORM_CLASS_SHARES = {
    WindowClass.ORGANIZED: 0.64,
    WindowClass.NOISE: 0.01,
    WindowClass.TACHYCARDIA: 0.13,
    WindowClass.FIBRILLATION: 0.22,
}


@dataclass(frozen=True)
class RhythmTrainingSet:
    examples: dict[str, Examples]
    """By graph."""
    waveforms: WaveformExamples
    noise: Floats


def load_training_set(data_directory: Path) -> RhythmTrainingSet:
    noise, records = load_training_noise(data_directory), list_records(data_directory)
    holter = [parts for record in records for parts in build_holter_examples(record, noise)]
    resting = [
        build_ptbxl_examples(record, noise)
        for record in select_ptbxl_records(ptbxl.list_records(data_directory))
    ]
    examples = {
        BEAT_GRAPH: Examples.concatenate([*(parts[0] for parts in holter), *build_noise_examples(noise)]),
        CONDUCTION_GRAPH: Examples.concatenate([parts[-2] for parts in (*holter, *resting)]),
        ATRIAL_GRAPH: Examples.concatenate([parts[-1] for parts in (*holter, *resting)]),
    }
    waveforms = WaveformExamples.concatenate(
        [part for record in records for part in build_waveform_examples(record)]
    )
    return RhythmTrainingSet(examples, waveforms, decimate_traces(noise[:, : noise.shape[1] // 2 * 2]))


def train_networks(
    training_set: RhythmTrainingSet, excluded_subjects: Collection[str], budget: float = 1.0
) -> nn.ModuleDict:
    """Returns the networks by graph name. A subject is named like `mitdb/119`. `budget` scales the steps."""
    excluded = [hash_subject(subject) for subject in (*excluded_subjects, *get_excluded_subjects())]
    networks = nn.ModuleDict({WAVEFORM_GRAPH: _train_waveform_network(training_set, excluded, budget)})
    for graph, examples in training_set.examples.items():
        networks[graph] = _train_lead_pooling_network(graph, examples, excluded, budget)
    return networks


def export_networks(networks: nn.ModuleDict, directory: Path) -> None:
    for graph, network in networks.items():
        if isinstance(network, LeadPoolingNetwork):
            inputs = {
                "lead_features": torch.rand(4, 3, network.lead_width),
                "shared_features": torch.rand(4, network.shared_width),
            }
            axes = {"lead_features": [0, 1], "shared_features": [0]}
        else:
            inputs = _to_tensors(build_waveform_inputs(np.zeros((4, WINDOW_SAMPLES), np.float32)))
            axes = {name: [0] for name in inputs}
        export_graph(network, inputs, axes, ["logits"], directory / f"{graph}.onnx")
    save_file(networks.state_dict(), directory / RHYTHM_WEIGHTS_FILE)


def _train_lead_pooling_network(
    graph: str, examples: Examples, excluded: list[int], budget: float
) -> nn.Module:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    is_multiclass = examples.target.ndim == 1
    schedule = _scale_schedule(_BEAT_SCHEDULE if is_multiclass else _ROW_SCHEDULE, budget)
    lead_count = 2 if is_multiclass else 3
    network = LeadPoolingNetwork(
        examples.lead_features.shape[1],
        examples.shared_features.shape[1],
        len(BeatClass) if is_multiclass else examples.target.shape[1],
    )
    classes = examples.target if is_multiclass else (examples.target == 1).any(axis=1)
    weight = _balance_subjects(
        examples.subject, classes, examples.weight, _SATURATION_COUNTS[graph], excluded
    )
    batches = iter(rng.choice(len(weight), (schedule.steps, _BATCH_SIZE), p=weight / weight.sum()))
    first_lead = examples.first_lead
    jitter = _FEATURE_NOISE * torch.randn(16 * _BATCH_SIZE, 1, examples.lead_features.shape[1])
    jitter[..., -1] = 0
    shared_jitter = _SHARED_FEATURE_NOISE * torch.randn(len(jitter), examples.shared_features.shape[1])

    def compute_batch_loss() -> Tensor:
        batch = next(batches)
        # Repeating a lead changes nothing in the pooling, so every example has `lead_count`.
        stride = np.where(rng.random((len(batch), 1)) < _SINGLE_LEAD_FRACTION, 0, rng.choice([1, 5, 7]))
        lead: Array = rng.integers(12, size=(len(batch), 1)) + stride * np.arange(lead_count)
        lead_features = examples.lead_features[
            first_lead[batch, None] + lead % examples.lead_count[batch, None]
        ]
        offset = rng.integers(len(jitter) - len(batch))
        noisy_features = torch.from_numpy(lead_features) + jitter[offset : offset + len(batch)]
        if is_multiclass:
            noisy_features[: round(_WAVE_DROPOUT * len(batch)), :, :WAVE_FEATURE_COUNT] = 0
        logits = network.compute_member_logits(
            noisy_features,
            torch.from_numpy(examples.shared_features[batch]) + shared_jitter[offset : offset + len(batch)],
        ).flatten(0, 1)
        target = torch.cat(MEMBER_COUNT * [torch.from_numpy(examples.target[batch])])
        if is_multiclass:
            return functional.cross_entropy(logits, target)
        return functional.binary_cross_entropy_with_logits(
            logits, target.clamp(min=0).float(), target != UNKNOWN
        )

    optimize_module(network, compute_batch_loss, schedule)
    return network


def _train_waveform_network(training_set: RhythmTrainingSet, excluded: list[int], budget: float) -> nn.Module:
    torch.manual_seed(0)
    rng, examples, network = np.random.default_rng(0), training_set.waveforms, WaveformNetwork()
    weight = _balance_subjects(
        examples.subject,
        examples.target,
        np.ones(len(examples.target)),
        _SATURATION_COUNTS[WAVEFORM_GRAPH],
        excluded,
    )
    for window_class, share in _WAVEFORM_CLASS_SHARES.items():
        in_class = examples.target == window_class
        weight[in_class] *= share / max(weight[in_class].sum(), 1)
    schedule = _scale_schedule(_WAVEFORM_SCHEDULE, budget)
    batches = iter(rng.choice(len(weight), (schedule.steps, _WAVEFORM_BATCH_SIZE), p=weight / weight.sum()))

    def compute_batch_loss() -> Tensor:
        batch = next(batches)
        windows_uv, target = augment_windows(
            examples.samples_uv[batch], examples.target[batch], training_set.noise, rng
        )
        logits = network(**_to_tensors(build_waveform_inputs(windows_uv)))
        return functional.cross_entropy(logits, torch.from_numpy(target))

    optimize_module(network, compute_batch_loss, schedule)
    return network


def _scale_schedule(schedule: Schedule, budget: float) -> Schedule:
    return replace(schedule, steps=max(round(budget * schedule.steps), 1))


def _balance_subjects(
    subject: Array, classes: Array, weight: Array, saturation_count: float, excluded: list[int]
) -> Array:
    """Returns each example's sampling weight, which is 0 for the `excluded` subjects."""
    group = np.unique(subject * len(BeatClass) + classes, return_inverse=True)[1]
    factor = np.minimum(1, np.sqrt(saturation_count / np.bincount(group, weight)))
    return weight * factor[group] * ~np.isin(subject, excluded)


def _to_tensors(arrays: dict[str, Floats]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(values) for name, values in arrays.items()}
