import numpy as np
import pytest

from isoline.learning.evaluation.baselines import pattern as pattern_baselines
from isoline.learning.evaluation.sections import pattern, pattern_ablations
from isoline.learning.evaluation.study import Study
from isoline.learning.training import text_embeddings
from isoline.review.scoring import bootstrap
from isoline_resources import BUNDLED_MODEL


@pytest.fixture(scope="module")
def study(data, tmp_path_factory):
    """Every 50th record of PTB-XL."""
    directory = tmp_path_factory.mktemp("pattern")
    (directory / "ptb-xl").mkdir()
    for name in ("records100", "scp_statements.csv"):
        (directory / "ptb-xl" / name).symlink_to(data / "ptb-xl" / name)
    lines = (data / "ptb-xl" / "ptbxl_database.csv").read_bytes().splitlines(keepends=True)
    (directory / "ptb-xl" / "ptbxl_database.csv").write_bytes(b"".join(lines[::50]))
    study = Study(directory, BUNDLED_MODEL, directory / "work")
    study.image_directory.mkdir(parents=True)
    return study


@pytest.fixture(autouse=True)
def reduce_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLE_COUNT", 20)


def test_pattern_section_small_data_lists_model_and_baselines(study, monkeypatch):
    monkeypatch.setattr(pattern_baselines, "TRANSFORMER_STEPS", 3)
    text = "\n".join(pattern.evaluate_section(study).blocks)
    for row in (
        "| Isoline, 12 leads | 0.9",
        "| PatchTST, 12 leads | 0.",
        "| Medformer-style, Lead II | 0.",
        "| Pacing, Lead II |",
    ):
        assert row in text


def test_pattern_ablations_second_run_does_not_train(study, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        text_embeddings,
        "_run_bert",
        lambda batch, _: rng.normal(size=(len(batch), text_embeddings.EMBEDDING_SIZE)),
    )
    for name in ("BEAT_STEPS", "INTER_BEAT_STEPS"):
        monkeypatch.setattr(pattern_ablations, name, 1)
    blocks = pattern_ablations.evaluate_section(study).blocks
    assert "| Without the inter-beat level | 0." in blocks[1]
    monkeypatch.delattr(pattern_ablations.pattern, "PatternTrainer")
    assert pattern_ablations.evaluate_section(study).blocks == blocks
