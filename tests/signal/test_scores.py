"""Agreement with cardiologists may improve, but never worsen. Lower a limit when it does."""

import pytest

from isoline.analysis.model.bundle import load_bundle
from isoline.learning.evaluation.metrics.signal_scores import (
    score_beat_detection,
    score_ludb_boundaries,
    score_qtdb_boundaries,
)
from isoline_resources import BUNDLED_MODEL


@pytest.mark.parametrize(("first_lead_only", "max_errors"), [(True, 330), (False, 300)])
def test_beat_detection_mitdb_errors_stay_within_limit(data, first_lead_only, max_errors):
    scores = score_beat_detection(data, load_bundle(BUNDLED_MODEL), first_lead_only=first_lead_only)
    assert scores["beats"] > 50_000
    assert scores["errors"] / scores["beats"] <= max_errors / 53_474
    assert scores["ventricular_set_aside"] / scores["ventricular"] > 0.97


@pytest.mark.parametrize(
    ("score", "max_sd_ms"), [(score_ludb_boundaries, 6.3), (score_qtdb_boundaries, 13.3)]
)
def test_delineation_annotated_beats_errors_stay_within_limit(data, score, max_sd_ms):
    scores = score(data, load_bundle(BUNDLED_MODEL))
    assert scores["beats"] >= 900
    assert scores["j_point_sd_ms"] <= max_sd_ms
    assert abs(scores["j_point_mean_ms"]) < 3
    assert scores["qrs_onset_sd_ms"] < 10.1
