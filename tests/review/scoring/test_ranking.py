import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from isoline.review.scoring.ranking import LabelledScores, RankingScorer


def create_calibrated_scores(count, subject_count=20):
    rng = np.random.default_rng(1)
    probability = rng.beta(0.5, 3, count)
    return LabelledScores(
        probability, rng.random(count) < probability, rng.integers(subject_count, size=count)
    )


@pytest.mark.parametrize("count", [300, 50_000])
def test_ranking_metrics_random_scores_match_scikit_learn(count):
    cases = create_calibrated_scores(count)
    ranking = RankingScorer(cases)
    metrics = ranking.estimate_metrics()
    assert metrics["auroc"].value == pytest.approx(roc_auc_score(cases.positive, cases.score), abs=1e-4)
    assert metrics["auprc"].value == pytest.approx(
        average_precision_score(cases.positive, cases.score), abs=1e-3
    )
    assert metrics["auroc"].low < metrics["auroc"].value < metrics["auroc"].high
    assert ranking.estimate_at_threshold(0.3)["f1"].value == pytest.approx(
        f1_score(cases.positive, cases.score >= 0.3)
    )


def test_calibration_error_halved_probabilities_equals_their_bias():
    cases = create_calibrated_scores(50_000)
    halved = LabelledScores(cases.score / 2, cases.positive, cases.subject)
    assert RankingScorer(cases).estimate_metrics()["calibration_error"].value < 0.005
    assert RankingScorer(halved).estimate_metrics()["calibration_error"].value == pytest.approx(
        1 / 14, abs=0.005
    )


def test_bootstrap_repeated_rows_keeps_interval():
    cases = create_calibrated_scores(300)
    repeated = LabelledScores(
        *(np.tile(values, 50) for values in (cases.score, cases.positive, cases.subject))
    )
    assert RankingScorer(repeated).estimate_metrics()["auroc"].low == pytest.approx(
        RankingScorer(cases).estimate_metrics()["auroc"].low
    )


def test_within_subject_auroc_constant_subject_scores_is_chance():
    subject = np.repeat([0, 1], 100)
    ranking = RankingScorer(
        LabelledScores(subject * 1.0, np.arange(200) % 100 < np.where(subject, 90, 10), subject)
    )
    assert ranking.compute_auroc() == pytest.approx(0.9)
    assert ranking.estimate_within_subject_auroc().value == pytest.approx(0.5)
