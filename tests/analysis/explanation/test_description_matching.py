from dataclasses import replace

import numpy as np
import pytest

from isoline.analysis.episodes import measure_span
from isoline.analysis.explanation import description_matching
from isoline.analysis.explanation.attribution import explain
from isoline.analysis.explanation.description_conditions import evaluate_conditions
from isoline.analysis.explanation.description_matching import (
    compute_similarity_limit,
    find_closest_descriptions,
)
from isoline.analysis.explanation.descriptions import load_descriptions
from isoline.analysis.explanation.sentence import describe_measurements
from isoline.analysis.model.registry import load_model
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import EpisodeKind
from isoline.recordings.loader import open_recording
from isoline.signal.chunks import measure_chunk

ROW = 100


@pytest.fixture(scope="module")
def healthy(data):
    """Early repolarisation of about 200 uV in the second lead, with no episode listed."""
    return replace(analyze(open_recording(data / "nsrdb" / "16795.hea")), episodes=())


@pytest.fixture
def list_consistent(data, monkeypatch):
    """Treats every description as close, so that the result does not depend on the model's weights."""
    monkeypatch.setattr(description_matching, "compute_similarity_limit", lambda *_: -1.0)
    monkeypatch.setattr(description_matching, "DESCRIPTION_COUNT", None)
    chunk = measure_chunk(open_recording(data / "nsrdb" / "16795.hea"), ROW, ROW + 1)
    return lambda analysis: " ".join(
        text for text, _ in find_closest_descriptions(load_model(), analysis, chunk, ROW, 1)
    )


def add_episode(analysis, deviation_uv, level_uv):
    shape = analysis.rows.st_uv.shape
    analysis = replace(
        analysis,
        rows=replace(analysis.rows, st_uv=np.full(shape, level_uv, np.float32)),
        trend=replace(analysis.trend, st_deviation_uv=np.full(shape, deviation_uv, np.float32)),
    )
    return replace(analysis, episodes=(measure_span(analysis, 900, 1100, EpisodeKind.ISCHEMIC),))


def test_descriptions_healthy_unnamed_leads_omit_unmeasured_conditions(healthy, list_consistent):
    text = list_consistent(healthy)
    assert "A stable ST segment" in text and "ST elevation of no specific cause" in text
    for word in ("aneurysm", "hypertrophy", "Q waves", "nverted", "depression", "Transient", "fast"):
        assert word not in text


@pytest.mark.parametrize(
    ("sign", "expected", "opposite"), [(1, "elevation", "depression"), (-1, "depression", "elevation")]
)
def test_descriptions_episode_have_measured_direction(healthy, list_consistent, sign, expected, opposite):
    text = list_consistent(add_episode(healthy, sign * 150, sign * 200))
    assert expected in text and opposite not in text and "Normal" not in text and "Slight" not in text


def test_descriptions_rise_of_depressed_segment_are_omitted_and_sentence_gives_level(
    healthy, list_consistent
):
    analysis = add_episode(healthy, 150, -228)
    assert list_consistent(analysis) == ""
    assert "above the patient's reference, but still 228 µV below" in describe_measurements(analysis, ROW, 1)


@pytest.mark.parametrize(("similarity", "close_count"), [([0.05, 0.02, -0.3], 0), ([0.9, 0.7, 0.3], 2)])
def test_compute_similarity_limit_excludes_chance_and_distant_values(similarity, close_count):
    similarity = np.array(similarity)
    assert (similarity >= compute_similarity_limit(similarity, 48)).sum() == close_count


def test_evaluate_conditions_keys_equal_those_that_descriptions_require(healthy):
    required = {name for description in load_descriptions() for name in description.requires}
    assert required == set(evaluate_conditions(healthy, ROW, 0, 0.5))


@pytest.mark.parametrize("name", ["nsrdb/16265", "edb/e1304", "edb/e0103"])
def test_explain_at_extremum_names_lead_and_direction_of_episode(data, name):
    recording = open_recording(data / f"{name}.hea")
    analysis = analyze(recording)
    episodes = analysis.episodes[:2] or (measure_span(analysis, 800, 900, EpisodeKind.ISCHEMIC),)
    for episode in episodes:
        explanation = explain(recording, replace(analysis, episodes=episodes), episode.extremum_s)
        assert explanation.leads[0].lead == episode.leads[0]
        assert explanation.sentence.startswith(f"In {episode.leads[0]}, ")
        assert f"{'below' if episode.peak_uv > 0 else 'above'} the patient's" not in explanation.sentence
