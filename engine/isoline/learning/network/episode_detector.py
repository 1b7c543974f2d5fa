"""The paper's three levels on the change from the reference beat: is there an ST episode now?"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from isoline.analysis.detection.lead_minutes import HEART_RATE, NOISE, QRS_SAMPLES, SAMPLE_TIME_S, ST_POINT
from isoline.analysis.detection.reference_attention import BEAT_COLUMNS, RATE_COLUMN
from isoline.analysis.model.beat_voltages import T_ORIGIN_S
from isoline.common.rolling_statistics import ROWS_PER_MINUTE
from isoline.learning.network.config import NetworkConfig
from isoline.learning.network.episode_layers import (
    ISOELECTRIC_S,
    QRS_FLOOR_UV,
    DilatedConvolutions,
    SampleWindow,
    compute_soft_magnitude,
)
from isoline.learning.network.layers import Calibration, EncoderLayer, compress, shift_rows
from isoline.learning.network.reference_attention import HEAD_COUNT

_PATCH_COUNT, _PATCH_DIM = 8, 12
_PATCH_SAMPLES = len(SAMPLE_TIME_S) // _PATCH_COUNT
_BASELINE_TIMES_S = (ISOELECTRIC_S, -0.095, -0.15)
"""A change before the QRS shows that the baseline has moved rather than ST."""
_INITIAL_WIDTHS_S = (0.014, 0.014, 0.025, 0.035, *[0.012] * len(_BASELINE_TIMES_S))
"""Of the heads that start on the ST point, the J point, the early and the late T wave, and the baseline."""
_SAMPLE_HEAD_COUNT = len(_INITIAL_WIDTHS_S)
_BEAT_FEATURES = _SAMPLE_HEAD_COUNT + 2 * HEAD_COUNT + 6
_ROW_LAYERS = 3
_TEMPORAL_HALF_SPAN_ROWS = 2
_RATE_DROPOUT = 0.4
"""The rate is hidden in this fraction of training sequences, since many episodes have no rise in rate."""


class DetectorOutput(NamedTuple):
    logits: Tensor
    """[batch, minute, row]."""
    sample_attention: Tensor
    """[batch, minute, sample]: the mean of the heads."""


class SampleAttention(nn.Module):
    """Equations 2 and 3: an encoder reads the beat's patches, and decides only where each head attends."""

    def __init__(self, use_encoder: bool) -> None:
        super().__init__()
        self.use_encoder = use_encoder
        self.window = SampleWindow()
        self.embed = nn.Linear(2 * _PATCH_SAMPLES, _PATCH_DIM)
        self.position = nn.Parameter(0.5 * torch.randn(_PATCH_COUNT, _PATCH_DIM))
        self.phase_mask = nn.Parameter(torch.zeros(_PATCH_COUNT, _PATCH_COUNT))
        self.encoder = EncoderLayer(_PATCH_DIM, 1, 1)
        self.scores = nn.Linear(_PATCH_DIM, _SAMPLE_HEAD_COUNT * _PATCH_SAMPLES)
        self.scores.weight.data *= 0.1
        self.centre = nn.Parameter(torch.zeros(_SAMPLE_HEAD_COUNT))
        self.log_width = nn.Parameter(torch.tensor(_INITIAL_WIDTHS_S).log())

    def forward(self, change_uv: Tensor, reference_uv: Tensor, rhythm: Tensor) -> Tensor:
        """[beat, head, sample], from one mean change, reference and rhythm per minute."""
        st_point_s, rr_scale = rhythm[:, ST_POINT], (60 / rhythm[:, HEART_RATE]).sqrt()
        centres_s = (
            st_point_s,
            st_point_s - 0.045,
            T_ORIGIN_S + 0.17 * rr_scale,
            T_ORIGIN_S + 0.25 * rr_scale,
            *(torch.full_like(st_point_s, time_s) for time_s in _BASELINE_TIMES_S),
        )
        logits = self.window(torch.stack(centres_s, -1) + 0.05 * self.centre, self.log_width.exp()[:, None])
        if self.use_encoder:
            patches = [
                compress(x).unflatten(-1, (_PATCH_COUNT, -1)) for x in (change_uv / 100, reference_uv / 300)
            ]
            tokens = self.encoder(self.embed(torch.cat(patches, -1)) + self.position, self.phase_mask)
            logits = logits + self.scores(tokens).unflatten(-1, (_SAMPLE_HEAD_COUNT, -1)).transpose(
                1, 2
            ).flatten(2)
        return logits.softmax(-1)


class EpisodeDetector(nn.Module):
    """The ST and T voltages reach the output only through the sample attention."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config, dim = config, config.trend_dim
        # The minute convolutions, and four more minutes for the steps that read neighbouring rows.
        self.receptive_field_rows = (2**config.trend_layers + 4) * ROWS_PER_MINUTE
        self.sample_attention = SampleAttention(config.use_beat)
        self.beat_projection = nn.Linear(_BEAT_FEATURES, dim)
        self.row_embedding = nn.Linear(2 * _BEAT_FEATURES + HEAD_COUNT + 6, dim)
        self.row_mask = nn.Parameter(torch.zeros(ROWS_PER_MINUTE, ROWS_PER_MINUTE))
        self.row_encoder = EncoderLayer(dim, 1, 1)
        self.row_convolutions = DilatedConvolutions(dim, _ROW_LAYERS)
        self.minute_convolutions = DilatedConvolutions(dim, config.trend_layers)
        self.fusion = nn.Linear(3 * dim, dim)
        self.temporal_score = nn.Sequential(nn.Linear(dim, 8), nn.Tanh(), nn.Linear(8, 1, bias=False))
        self.output = nn.Linear(dim, 1)
        self.calibration = Calibration(1)

    def forward(
        self, beats_uv: Tensor, rhythm: Tensor, references: Tensor, st_spread_uv: Tensor
    ) -> DetectorOutput:
        batch_size, minute_count = beats_uv.shape[:2]
        reference_uv = references[:, :, 0, BEAT_COLUMNS]
        change_uv = beats_uv - reference_uv[:, :, None]
        per_minute = (x.flatten(0, 1) for x in (change_uv.mean(2), reference_uv, rhythm.mean(2)))
        attention = self.sample_attention(*per_minute).unflatten(0, (batch_size, minute_count))
        beat = _compute_beat_features(beats_uv, change_uv, references, attention, st_spread_uv)

        rate_bpm = rhythm[..., HEART_RATE, None]
        rise = compress((rate_bpm - references[:, :, None, :, RATE_COLUMN]) / 12)
        rate = torch.cat([rise, (rate_bpm - 85) / 20], -1).flatten(1, 2)
        if self.training:
            rate = rate * (torch.rand_like(rate[:, :1, :1]) > _RATE_DROPOUT)
        noise = _compute_noise_features(rhythm[..., NOISE, None].flatten(1, 2), beat[..., :1])
        # Equations 4 to 6: tokens with their differences, an encoder, and mean plus max pooling.
        rows = self.row_embedding(torch.cat([beat, beat - shift_rows(beat, 1), rate, noise], -1))
        if self.config.use_inter_beat:
            tokens = rows.reshape(-1, ROWS_PER_MINUTE, rows.shape[-1])
            rows = self.row_convolutions(rows + self.row_encoder(tokens, self.row_mask).reshape(rows.shape))
        grouped = rows.unflatten(1, (minute_count, ROWS_PER_MINUTE))
        trend = torch.zeros_like(grouped)
        if self.config.use_trend:
            trend = trend + self.minute_convolutions(grouped.mean(2) + grouped.amax(2))[:, :, None]

        # Equations 11 and 12: fusion of the three scales, and temporal attention.
        scales = torch.cat([self.beat_projection(beat), rows, trend.flatten(1, 2)], -1)
        fused = self.fusion(scales.relu()).relu()
        weight = self.temporal_score(fused).exp()
        sums = _sum_neighbours(torch.cat([weight, weight * self.output(fused)], -1))
        logits = self.calibration(sums[..., 1:] / sums[..., :1])
        return DetectorOutput(logits.reshape(batch_size, minute_count, ROWS_PER_MINUTE), attention.mean(2))


def _compute_beat_features(
    beats_uv: Tensor, change_uv: Tensor, references: Tensor, attention: Tensor, st_spread_uv: Tensor
) -> Tensor:
    """[batch, row, feature]. Each is even in the sign of the change, as the definition of an episode is."""
    attended = (change_uv @ attention.transpose(-1, -2) / 50).flatten(1, 2)
    st_weights = attention[:, :, 0, :, None]
    head_st_uv = (references[:, :, 1:, BEAT_COLUMNS] @ st_weights).transpose(-1, -2)
    head_deviations = ((beats_uv @ st_weights - head_st_uv) / 50).flatten(1, 2)
    deviation = attended[..., :1]
    sign = torch.tanh(_sum_neighbours(deviation) / 3)

    qrs_uv, qrs_change_uv = references[:, :, :1, QRS_SAMPLES], change_uv[..., QRS_SAMPLES]
    qrs_power = qrs_uv.square().sum(-1, keepdim=True) + QRS_FLOOR_UV**2
    gain = (qrs_change_uv * qrs_uv).sum(-1, keepdim=True) / qrs_power
    residual = (((qrs_change_uv - gain * qrs_uv).square().sum(-1, keepdim=True) + 100) / qrs_power).sqrt()
    spread_uv = st_spread_uv[:, :, None, None].expand_as(gain).flatten(1, 2)
    resting_st_uv = (references[:, :, :1, BEAT_COLUMNS] @ st_weights).expand_as(gain).flatten(1, 2)
    features = (
        attended * sign,
        # A change of posture scales the resting ST level together with the QRS.
        resting_st_uv * gain.flatten(1, 2) * sign / 25,
        resting_st_uv * sign / 150,
        head_deviations * sign,
        compute_soft_magnitude(head_deviations),
        compute_soft_magnitude(8 * gain.flatten(1, 2)),
        8 * residual.flatten(1, 2),
        2 * (spread_uv / 20).log(),
        12 * compute_soft_magnitude(deviation) / spread_uv,
    )
    return compress(torch.cat(features, -1))


def _compute_noise_features(noise_uv: Tensor, deviation: Tensor) -> Tensor:
    """The standard error of ST in each row and around it, and the deviation beside that error."""
    log_noise = (noise_uv / 8 + 0.3).log()
    ratio = compress(15 * deviation / (noise_uv + 5))
    return torch.cat([compress(noise_uv / 12 - 1), log_noise, _sum_neighbours(log_noise) / 5, ratio], -1)


def _sum_neighbours(rows: Tensor) -> Tensor:
    lags = range(-_TEMPORAL_HALF_SPAN_ROWS, _TEMPORAL_HALF_SPAN_ROWS + 1)
    return torch.stack([shift_rows(rows, lag) for lag in lags]).sum(0)
