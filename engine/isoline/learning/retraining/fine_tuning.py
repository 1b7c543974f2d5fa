"""Fine-tunes the episode detector. The reference attention and all other outputs are frozen.

Crops are sampled uniformly from the labelled time, so the detector stays calibrated. To prevent forgetting,
every row also has a distillation loss towards the current model, which is an unlabelled row's only loss.
"""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from isoline.analysis.detection.detector import EpisodeInputs, build_episode_inputs
from isoline.analysis.detection.electrode_changes import iterate_tracks
from isoline.analysis.detection.reference_attention import build_segment, compute_references
from isoline.clinical import EPISODE_EDGE_UV
from isoline.common.arrays import Array
from isoline.common.intervals import find_true_runs
from isoline.learning.datasets.st_labels import NO_EPISODE
from isoline.learning.export.network_runner import NetworkRunner
from isoline.learning.network.hierarchy import Network
from isoline.learning.retraining.site_parameters import build_row_kinds
from isoline.learning.training.episodes.batches import is_in_episode
from isoline.learning.training.optimization import Schedule, optimize_module, select_training_device
from isoline.review.scoring.cases import ReviewedCase

LEARNING_RATE = 1e-3
BATCH_SIZE, CROP_MINUTES = 8, 64
DISTILLATION_WEIGHT = 0.5
"""Relative to the label loss."""


class _LabelledSegment(NamedTuple):
    inputs: EpisodeInputs
    is_episode: NDArray[np.bool_]
    weight: Array


def _build_lead_labels(case: ReviewedCase) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """The kind, and whether it is known, per [row, lead].

    Reviewers label time, not leads. An episode labels its most deviated lead and any other that deviates as
    an episode does; in the rest it is unknown.
    """
    kind = build_row_kinds(case)
    magnitude_uv = np.nan_to_num(np.abs(case.analysis.trend.st_deviation_uv))
    is_labelled = np.repeat(np.isfinite(case.row_labels)[:, None], magnitude_uv.shape[1], axis=1)
    for first, stop in find_true_runs(kind != NO_EPISODE):
        mean_uv = magnitude_uv[first:stop].mean(axis=0)
        is_labelled[first:stop] &= mean_uv >= min(EPISODE_EDGE_UV, mean_uv.max())
    return np.repeat(kind[:, None], magnitude_uv.shape[1], axis=1), is_labelled


def fine_tune(network: Network, cases: Iterable[ReviewedCase], steps: int) -> None:
    """Changes `network.episode` in place. It learns at the input gain of each case's trend."""
    runner = NetworkRunner(network)
    _fit_detector(
        network.episode, [segment for case in cases for segment in _build_segments(runner, case)], steps
    )


def _build_segments(runner: NetworkRunner, case: ReviewedCase) -> Iterator[_LabelledSegment]:
    kind, is_labelled = _build_lead_labels(case)
    # Negative time may hold unmarked rate-related episodes, so it counts as far as one there looks ischemic.
    trend = case.analysis.trend
    ischemic_fraction = np.nan_to_num(
        trend.ischemia_probability / np.maximum(trend.episode_probability, 1e-9), nan=1
    )
    weight = is_labelled * np.where(kind == NO_EPISODE, ischemic_fraction[:, None], 1)
    for track in iterate_tracks(trend.track, trend.track_factor):
        segment = build_segment(case.measured.rows, case.measured.windows, track, trend.is_long_shift)
        minutes = segment.minutes
        inputs = build_episode_inputs(
            minutes, compute_references(runner, segment), np.arange(len(minutes.row))
        )
        yield _LabelledSegment(
            inputs,
            is_in_episode(kind[minutes.row, minutes.lead]),
            weight[minutes.row, minutes.lead] * minutes.is_measured,
        )


def _fit_detector(detector: nn.Module, segments: Sequence[_LabelledSegment], steps: int) -> None:
    torch.manual_seed(0)
    device = select_training_device()
    columns = zip(
        *((*segment.inputs, segment.is_episode, segment.weight) for segment in segments), strict=True
    )
    tensors = [torch.from_numpy(np.concatenate(column)).float() for column in columns]
    lengths = [len(segment.weight) for segment in segments]
    stop = torch.tensor(np.repeat(np.cumsum(lengths), lengths))
    start = stop - torch.tensor(np.repeat(lengths, lengths))
    centres = tensors[-1].sum(1).nonzero()[:, 0]
    teacher = copy.deepcopy(detector.to(device)).eval().requires_grad_(False)

    def compute_batch_loss() -> Tensor:
        # Dropout would shift the calibration, which is not refitted.
        detector.eval()
        centre = centres[torch.randint(len(centres), (BATCH_SIZE, 1))]
        position = centre + torch.arange(CROP_MINUTES) - CROP_MINUTES // 2
        index = position.clamp(start[centre], stop[centre] - 1)
        *inputs, is_episode, weight = (values[index].to(device) for values in tensors)
        logits, weight = detector(*inputs).logits, weight * (index == position)[..., None].to(device)
        distillation_loss = binary_cross_entropy_with_logits(logits, teacher(*inputs).logits.sigmoid())
        return (
            binary_cross_entropy_with_logits(logits, is_episode, weight)
            + DISTILLATION_WEIGHT * distillation_loss
        )

    optimize_module(detector, compute_batch_loss, Schedule(steps, LEARNING_RATE, weight_decay=0.0))
    detector.cpu()
