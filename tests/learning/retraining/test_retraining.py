from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from isoline.analysis.explanation.attribution import explain
from isoline.analysis.model.bundle import load_bundle
from isoline.analysis.model.registry import (
    activate_model,
    get_active_model_directory,
    list_models,
    load_model,
)
from isoline.analysis.pipeline import analyze
from isoline.common.intervals import TimeSet
from isoline.learning.datasets import ltstdb
from isoline.learning.retraining.candidate import retrain_model
from isoline.learning.retraining.comparison import Assessment, compare_models, recommend_candidate
from isoline.learning.retraining.patient_folds import InsufficientDataError, assign_folds
from isoline.learning.retraining.site_parameters import find_best_gain, replace_calibration
from isoline.learning.retraining.site_trainer import copy_bundle_files
from isoline.review.labels import all_settled_labels
from isoline.review.reperfusion import DIED_COLUMN
from isoline.review.scoring.episode_scores import EpisodeCounts
from isoline.review.scoring.model_scores import ModelScores, RecordingScore
from isoline.review.scoring.store_scoring import score_model
from isoline.review.scoring.training_overlap import get_trained_pseudonyms
from isoline.review.store.entries import Topic
from isoline.review.store.store import Store
from isoline.risk.model import RiskModel
from isoline.risk.reperfusion_entry import Reperfusion
from isoline_app.cli import main
from isoline_resources import BUNDLED_MODEL
from tests.support.commands import run_successfully
from tests.support.courses import LOW_RISK_COVARIATES, TREATMENT_S
from tests.support.retraining import copy_with_half_gain, import_records, shuffle_episodes
from tests.support.reviews import create_blank_recording

RECORD_NAMES = {"s20121", "s20411", "s20461", "s20581"}
TREATED = Reperfusion(TREATMENT_S, "angioplasty", LOW_RISK_COVARIATES)


@pytest.fixture
def half_gain_records(data, tmp_path):
    return [
        copy_with_half_gain(item, tmp_path) for item in ltstdb.list_records(data) if item.name in RECORD_NAMES
    ]


def test_retrain_half_gain_site_restores_episodes_and_shuffled_labels_do_not(half_gain_records, tmp_path):
    with Store() as store:
        import_records(store, half_gain_records)
        episodes_before = repr([labels.episodes for labels in all_settled_labels(store)])
        output = run_successfully("retrain").output
        assert repr([labels.episodes for labels in all_settled_labels(store)]) == episodes_before
    assert "each held out in turn" in output and "trained on the public records" in output
    assert get_active_model_directory() == BUNDLED_MODEL
    candidate = list_models()[1]
    bundle, metrics = (
        load_bundle(candidate.directory),
        {name: values for name, *values in candidate.comparison},
    )
    assert metrics["Episode F1"][1] > metrics["Episode F1"][0] + 0.05
    assert 1.4 < bundle.manifest.input_gain < 2.8
    assert len(get_trained_pseudonyms(bundle)) == len(RECORD_NAMES)
    assert not any(name[:5] in str(bundle.manifest.retraining) for name in RECORD_NAMES)
    with Store(tmp_path / "one") as store:
        import_records(store, half_gain_records[-1:])
        messages = []
        rows = compare_models(store, BUNDLED_MODEL, candidate.directory, messages.append)
        assert rows[-1] == ("Input gain", 1.0, bundle.manifest.input_gain)
        assert any("every patient here was used" in text for text in messages)
        assert list(score_model(store, candidate.name).training_sources.values()) == ["retraining"]

    with Store(tmp_path / "shuffled") as store:
        import_records(store, half_gain_records, shuffle_episodes)
        shuffled = retrain_model(store, steps=5)
    assert shuffled.recommended is False and "barely follow the ECG" in shuffled.verdict
    assert load_bundle(shuffled.directory).read_file("episode.onnx") != bundle.read_file("episode.onnx")

    # Completeness holds only if the gradient graph has the new weights too.
    activate_model(shuffled.name)
    recording = half_gain_records[-1].open()
    analysis = analyze(recording)
    assert analysis.model.name == shuffled.name and shuffled.verdict in analysis.model.validation["episodes"]
    at_s = float(analysis.time_s[np.nanargmax(analysis.trend.episode_probability)])
    assert explain(recording, analysis, at_s).completeness_error < 0.02


def test_input_gain_half_voltages_gives_same_episodes_at_recorded_size(data, tmp_path):
    record = next(item for item in ltstdb.list_records(data) if item.name == "s20581")
    original = analyze(record.open())
    (directory := tmp_path / "model").mkdir()
    copy_bundle_files(replace_calibration(load_bundle(BUNDLED_MODEL), input_gain=2.0), directory)
    halved = analyze(copy_with_half_gain(record, tmp_path).open(), model=directory)
    assert original.episodes
    for expected, actual in zip(original.episodes, halved.episodes, strict=True):
        assert (actual.onset_s, actual.offset_s) == pytest.approx(
            (expected.onset_s, expected.offset_s), abs=20
        )
        assert actual.peak_uv == pytest.approx(expected.peak_uv / 2, abs=5)
        assert actual.probability == pytest.approx(expected.probability, abs=0.05)


@pytest.mark.parametrize(
    ("best_gain", "expected"), [(1.0, 1.0), (2.2, 2.2), (0.7, 0.7), (9.0, 4.0), (0.1, 0.5)]
)
def test_find_best_gain_quadratic_loss_gives_minimum_within_limits(best_gain, expected):
    assert find_best_gain(lambda gain: np.log(gain / best_gain) ** 2) == expected


def test_retrain_empty_store_reports_insufficient_data():
    result = CliRunner().invoke(main, ["retrain"])
    assert result.exit_code == 1 and "too little data" in result.output
    assert len(list_models()) == 1


def test_retrain_only_outcomes_adjusts_only_risk_model():
    with Store() as store:
        ids = [store.recordings.register(create_blank_recording(str(number))).id for number in range(100)]
        store.entries.save_many(Topic.REPERFUSION, dict.fromkeys(ids, TREATED.to_json()), "A")
        store.entries.save_many(
            Topic.OUTCOME, {recording_id: {DIED_COLUMN: recording_id % 4 == 0} for recording_id in ids}, "A"
        )
        candidate = retrain_model(store)
    assert candidate.recommended and "adjusted to 100 patients" in candidate.verdict
    activate_model(candidate.name)
    assert RiskModel.load().estimate(TREATED.covariates).probability == pytest.approx(0.25, abs=0.01)
    assert load_model().read_file("episode.onnx") == load_bundle(BUNDLED_MODEL).read_file("episode.onnx")


def create_labels(patient, name, episodes=4):
    recording = SimpleNamespace(patient=SimpleNamespace(id=patient), fingerprint=name, pseudonym=name)
    return SimpleNamespace(recording=recording, episodes=[None] * episodes, negative=TimeSet([(0, 3600)]))


def test_assign_folds_holds_out_each_new_patient_once():
    labels = [
        create_labels(patient, f"{suffix}{patient}", patient) for patient in range(9) for suffix in "ab"
    ]
    assert assign_folds(labels, set()) == [{8, 5, 2}, {7, 4, 1}, {6, 3, 0}]
    assert assign_folds(labels, set(range(7))) == [{8}, {7}]


@pytest.mark.parametrize(
    ("patient_count", "retrained_ids", "message"),
    [
        (3, set(), "There are 300 confirmed ischemic episodes in 3 patients"),
        (5, {0, 1, 2, 3}, "from new patients"),
    ],
)
def test_assign_folds_few_patients_raises_error(patient_count, retrained_ids, message):
    with pytest.raises(InsufficientDataError, match=message):
        assign_folds(
            [create_labels(patient, str(patient), 100) for patient in range(patient_count)], retrained_ids
        )


def create_assessment(matched_count, false_count, error, probes=12, unscored_count=0):
    positive = np.arange(100) % 10 == 0
    probability = np.clip(np.abs(positive - error * np.random.default_rng(0).random(100)), 0, 1)
    counts = EpisodeCounts(10, matched_count, matched_count + false_count, matched_count)
    scores = [
        RecordingScore(
            create_labels(patient, "").recording, counts, (), unscored_count, 1000.0, probability, positive
        )
        for patient in range(4)
    ]
    return Assessment(ModelScores(scores), probes, 1.0)


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (create_assessment(9, 2, 0.4), "Better"),
        (create_assessment(8, 4, 0.5), "No clear gain"),
        (create_assessment(5, 4, 0.5), "Worse"),
        (create_assessment(9, 2, 0.55), "Worse, not recommended: its probabilities"),
        (create_assessment(9, 2, 0.4, probes=6), "Worse, not recommended: it misses 6"),
        (create_assessment(7, 0, 0.4), "Not recommended: it finds"),
        (create_assessment(9, 2, 0.4, unscored_count=5), "Not recommended: the gain depends on 20 more"),
    ],
)
def test_recommend_candidate_only_clear_gain_is_recommended(candidate, verdict):
    recommended, text = recommend_candidate(create_assessment(8, 4, 0.5), candidate)
    assert text.startswith(verdict) and recommended == (verdict == "Better")
