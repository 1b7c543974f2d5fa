from types import SimpleNamespace

import numpy as np
import torch

from isoline.analysis.model.beat_voltages import QRS, ST_LEVEL
from isoline.analysis.model.forecast_inputs import (
    PROPENSITY_FEATURES,
    TRIGGER_FEATURES,
    ForecastInputs,
    build_forecast_inputs,
)
from isoline.learning.network.forecast_head import ForecastHead
from isoline.learning.training.forecast import ForecastSequence, train_forecast_head


def build_inputs(rate_bpm, st_uv):
    morphology_uv = np.zeros((len(st_uv), QRS.stop), np.float32)
    morphology_uv[:, ST_LEVEL] = st_uv
    rows = SimpleNamespace(
        heart_rate_bpm=rate_bpm.astype(np.float32),
        corrected_sdnn_ms=np.full(len(st_uv), 30.0),
        ectopic_share=np.zeros(len(st_uv)),
    )
    return build_forecast_inputs(rows, morphology_uv, np.arange(len(st_uv)))


def test_forecast_inputs_earlier_onsets_at_current_rate_raise_trigger():
    rate_bpm = np.tile(np.repeat([60.0, 80, 60, 110], [200, 60, 200, 60]), 4)[:-300]
    is_steady = rate_bpm == np.roll(rate_bpm, 15)
    at_80_bpm, at_110_bpm = (
        build_inputs(rate_bpm, -150.0 * (is_steady & (rate_bpm == onset_bpm))) for onset_bpm in (80, 110)
    )
    assert rate_bpm[-1] == 80
    assert at_80_bpm.trigger[-1, -1] > at_110_bpm.trigger[-1, -1] + 0.5


def test_train_forecast_head_feature_constant_within_subjects_gets_no_trigger_weight():
    rng = np.random.default_rng(0)
    sequences = []
    for index, subject_offset in enumerate(np.linspace(-1, 1, 6)):
        trigger = rng.normal(size=(2000, TRIGGER_FEATURES))
        trigger[:, 1] = subject_offset
        propensity = subject_offset + rng.normal(size=(2000, PROPENSITY_FEATURES))
        onset_follows = trigger[:, 0] + subject_offset + rng.logistic(size=2000) > 2
        sequences.append(ForecastSequence(str(index), ForecastInputs(trigger, propensity), onset_follows))
    head = ForecastHead()
    train_forecast_head(head, sequences)
    assert head.from_trigger.weight[0, 0] > 0.8
    assert head.from_trigger.weight[0, 1].abs() < 1e-6
    probabilities = [
        head(*map(torch.Tensor, sequence.inputs)).sigmoid().mean().item() for sequence in sequences
    ]
    expected = [sequence.onset_follows.mean() for sequence in sequences]
    np.testing.assert_allclose(probabilities, expected, atol=0.04)
