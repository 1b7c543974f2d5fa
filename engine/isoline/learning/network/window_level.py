"""The two lower levels together, and the two ways in which they are run."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from isoline.learning.network.alignment import TextAlignment
from isoline.learning.network.bandwidth import BandwidthLimiter
from isoline.learning.network.beat_level import BeatEncoder
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.inter_beat_level import InterBeatEncoder
from isoline.learning.network.pattern_head import ConvolutionalClassifier, PatternHead


class WindowOutput(NamedTuple):
    embedding: Tensor
    """[H_beat; H_window]."""


class PatternOutput(NamedTuple):
    logits: Tensor
    """One for each of PATTERN_OUTPUTS."""
    text_vector: Tensor
    """A unit vector in the embedding space shared with text."""


class WindowEncoder(nn.Module):
    """Encodes one lead's window of beats, invariant to lead, polarity and bandwidth."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.limit_bandwidth = BandwidthLimiter()
        self.beat = BeatEncoder(config)
        self.inter_beat = InterBeatEncoder(config)

    def encode_beats(self, beats_uv: Tensor, polarity: Tensor) -> Tensor:
        """H_beat [window, beat, dim]."""
        upright_uv = self.limit_bandwidth(beats_uv * polarity[:, None, None])
        return self.beat(upright_uv.flatten(0, 1)[:, None])[:, 0].unflatten(0, (-1, beats_uv.shape[1]))

    def forward(self, beats_uv: Tensor, polarity: Tensor, rhythm: Tensor) -> WindowOutput:
        """The arguments are the fields of `WindowInputs`."""
        encoded = self.encode_beats(beats_uv, polarity)
        return WindowOutput(torch.cat([encoded.mean(1), self.inter_beat(encoded, rhythm)], -1))


class PatternClassifier(nn.Module):
    """All leads of one window together, at full bandwidth and true polarity."""

    def __init__(self, config: NetworkConfig, beat: BeatEncoder) -> None:
        super().__init__()
        self.config = config
        self.beat = beat
        self.head = PatternHead(config)
        self.alignment = TextAlignment(self.head.dim, config.text_dim)
        convolution_dim = config.pattern_convolution_dim
        self.convolutional = ConvolutionalClassifier(convolution_dim) if convolution_dim else None

    def run_transformer(self, mean_beat_uv: Tensor, lead_ids: Tensor) -> PatternOutput:
        pooled = self.head.pool(self.beat(mean_beat_uv, lead_ids))
        return PatternOutput(self.head.from_beats(pooled), self.alignment.project_ecg(pooled))

    def classify_beats(self, mean_beat_uv: Tensor, lead_ids: Tensor) -> PatternOutput:
        logits, text_vector = self.run_transformer(mean_beat_uv, lead_ids)
        if self.convolutional is not None:
            logits = (logits + self.convolutional(mean_beat_uv, lead_ids)) / 2
        return PatternOutput(logits, text_vector)

    def forward(self, mean_beat_uv: Tensor, lead_ids: Tensor, embedding: Tensor) -> PatternOutput:
        """The arguments are [window, lead, ...]."""
        from_beats, text_vector = self.classify_beats(mean_beat_uv, lead_ids)
        from_inter_beat = self.head.from_inter_beat(embedding[..., self.config.beat_dim :].mean(1))
        logits = from_beats * self.config.use_beat + from_inter_beat * self.config.use_inter_beat
        return PatternOutput(logits, text_vector)
