"""Draws augmented crops of labelled leads."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import SAMPLE_TIME_S
from isoline.analysis.results import EpisodeKind
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.learning.datasets.st_labels import KINDS, NO_EPISODE
from isoline.learning.training.episodes.augmentation import CONTEXT_MINUTES, SCORED_MINUTES, Augmenter, Crops
from isoline.learning.training.episodes.sequences import LeadSequence

CROP_COUNT = 16
ISCHEMIC, RATE_RELATED = KINDS.index(EpisodeKind.ISCHEMIC), KINDS.index(EpisodeKind.RATE_RELATED)
_NOISY_COPY_WEIGHT = 0.5
_SHAPES_PER_LEAD = 20


def is_in_episode(kind: NDArray[np.int8]) -> NDArray[np.bool_]:
    return np.isin(kind, (ISCHEMIC, RATE_RELATED))


class EpisodeBatches:
    """Half of the crops are centred near an episode. A subject's weight is the root of their duration."""

    def __init__(self, sequences: Sequence[LeadSequence]) -> None:
        def join_rows(parts: Sequence[Array]) -> torch.Tensor:
            return torch.as_tensor(np.concatenate(parts)).flatten(0, 1)

        self.beats_uv = join_rows([sequence.minutes.beats_uv for sequence in sequences])
        self.rhythm = join_rows([sequence.minutes.rhythm for sequence in sequences])
        self.is_episode = join_rows([is_in_episode(sequence.kind) for sequence in sequences])
        self.is_labelled = join_rows([sequence.is_labelled for sequence in sequences])
        self.deviation_uv = join_rows([sequence.deviation_uv for sequence in sequences])
        clock = np.concatenate([sequence.minutes.minute for sequence in sequences])[:, None]
        self.minute = join_rows([clock + np.arange(ROWS_PER_MINUTE) / ROWS_PER_MINUTE]).float()
        lengths = [len(sequence.kind) for sequence in sequences]
        self.stop_row = torch.as_tensor(np.repeat(np.cumsum(lengths), lengths) * ROWS_PER_MINUTE)
        self.first_row = self.stop_row - torch.as_tensor(np.repeat(lengths, lengths) * ROWS_PER_MINUTE)
        self.probability = torch.as_tensor(_compute_sampling_probability(sequences))
        self.augmenter = Augmenter(self.beats_uv, torch.as_tensor(_collect_change_shapes(sequences)))

    def draw(self) -> Crops:
        centre = torch.multinomial(self.probability, CROP_COUNT, replacement=True)[:, None, None]
        offset = torch.randint(-2 * SCORED_MINUTES, 2 * SCORED_MINUTES, (CROP_COUNT, 1, 1))
        speed = torch.exp(0.3 * torch.randn(CROP_COUNT, 1, 1))
        position = centre * ROWS_PER_MINUTE + ((self.augmenter.row + offset) * speed).round().long()
        row = position.clamp(self.first_row[centre], self.stop_row[centre] - 1)
        minute = self.minute[row].mean(2)
        time_scale = torch.exp(0.2 * torch.randn(CROP_COUNT, 1)) / speed[..., 0]
        crops = Crops(
            self.beats_uv[row],
            self.rhythm[row],
            (minute - minute[:, CONTEXT_MINUTES // 2, None]) * time_scale,
            (row == position).any(2),
            self.is_episode[row],
            self.is_labelled[row] & (row == position),
            self.deviation_uv[row],
        )
        return self.augmenter.apply(crops)


def _compute_sampling_probability(sequences: Sequence[LeadSequence]) -> Array:
    lengths = [len(sequence.kind) for sequence in sequences]
    subject = np.repeat(np.unique([s.record.subject for s in sequences], return_inverse=True)[1], lengths)
    weight = np.concatenate(
        [
            s.is_labelled.mean(axis=1) * (_NOISY_COPY_WEIGHT if s.record.is_noisy_copy else 1)
            for s in sequences
        ]
    )
    has_episode = np.concatenate([is_in_episode(sequence.kind).any(axis=1) for sequence in sequences])
    probability = np.zeros(len(weight))
    for part in (weight, weight * has_episode):
        balanced = part / np.sqrt(1 + np.bincount(subject, part)[subject])
        probability += balanced / max(balanced.sum(), 1e-9)
    return probability


def _collect_change_shapes(sequences: Sequence[LeadSequence]) -> Array:
    """Real ischemic changes of the beat per microvolt of ST deviation, and plain shifts of ST and T."""
    shapes, rng = [], np.random.default_rng(0)
    for sequence in sequences:
        is_deep = (sequence.kind == ISCHEMIC).all(axis=1) & (np.abs(sequence.deviation_uv).mean(axis=1) > 80)
        baseline = np.flatnonzero((sequence.kind == NO_EPISODE).all(axis=1))
        if sequence.record.is_noisy_copy or not is_deep.any() or not len(baseline):
            continue
        beats_uv, st_uv = sequence.minutes.beats_uv.mean(axis=1), sequence.minutes.st_uv.mean(axis=1)
        for index in rng.choice(np.flatnonzero(is_deep), _SHAPES_PER_LEAD):
            nearest = baseline[np.argsort(np.abs(baseline - index))[:12]]
            if abs(change_uv := st_uv[index] - st_uv[nearest].mean()) > 60:
                shapes.append((beats_uv[index] - beats_uv[nearest].mean(axis=0)) / change_uv)
    for _ in range(len(shapes) // 8 + 1):
        knots_s = np.cumsum(rng.uniform([0.0, 0.02, 0.1, 0.04], [0.03, 0.04, 0.22, 0.16]))
        shapes.append(np.interp(SAMPLE_TIME_S, knots_s, [0, 1, 1, 0]))
    return np.array(shapes, np.float32)
