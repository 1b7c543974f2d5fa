import numpy as np
import pytest

import isoline
from isoline.learning.datasets.perturbations import select_leads
from tests.support.signals import create_recording


def analyze_lead(data, ecg_id, lead):
    header = data / "ptb-xl" / "records100" / f"{ecg_id // 1000 * 1000:05}" / f"{ecg_id:05}_lr.hea"
    return isoline.analyze(select_leads(isoline.open_recording(header), [lead]))


@pytest.mark.parametrize(
    ("ecg_id", "lead", "beat_count"), [(3978, "II", 23), (4400, "II", 13), (6396, "I", 17)]
)
def test_detection_low_wide_qrs_in_one_lead_gives_beats(data, ecg_id, lead, beat_count):
    assert len(analyze_lead(data, ecg_id, lead).beats.time_s) == pytest.approx(beat_count, abs=2)


@pytest.mark.parametrize(
    ("ecg_id", "lead"),
    [(8329, "I"), (19519, "I"), (19471, "II")],
    ids=["baseline wander", "fast and wide", "paced"],
)
def test_distinct_qrs_imprecise_st_gives_pattern(data, ecg_id, lead):
    assert 0 < analyze_lead(data, ecg_id, lead).pattern_probability < 1


@pytest.mark.parametrize("noise_mv", [0.005, 0.02, 0.05])
def test_detection_white_noise_gives_no_beats(noise_mv):
    samples = np.random.default_rng(0).normal(0, noise_mv, (1, 60 * 250))
    assert len(isoline.analyze(create_recording(samples, 250)).beats.time_s) == 0
