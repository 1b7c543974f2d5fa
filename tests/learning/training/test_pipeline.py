import csv

import numpy as np
import pytest
from click.testing import CliRunner

import isoline
from isoline.analysis.model.bundle import load_bundle
from isoline.learning.datasets.ptbxl import read_table
from isoline.learning.training import text_embeddings
from isoline_app.cli import main


@pytest.fixture
def small_data(data, tmp_path, monkeypatch):
    """A few real records of each data set. Random vectors replace BERT's, which would need a download."""
    monkeypatch.setattr(
        text_embeddings, "_run_bert", lambda batch, _: np.random.default_rng(0).normal(size=(len(batch), 768))
    )
    directory = tmp_path / "data"
    for name in ("ltstdb", "ptb-xl"):
        (directory / name).mkdir(parents=True)
    for name in (
        "nstdb",
        "staffiii",
        "gusto",
        "mi-complications",
        "ptb-xl/records100",
        "ptb-xl/scp_statements.csv",
    ):
        (directory / name).symlink_to(data / name)
    for record in ("s20151", "s20301", "s20331", "s20541", "s20581", "s30791"):
        for path in (data / "ltstdb").glob(f"{record}.*"):
            (directory / "ltstdb" / path.name).symlink_to(path)
    for record in ("nsrdb/19140", "mitdb/119", "svdb/*", "vfdb/426", "cudb/*", "stdb/*", "afpdb/p*c"):
        header = min(data.glob(f"{record}.hea"))
        (directory / header.parent.name).mkdir()
        for path in header.parent.glob(f"{header.stem}.*"):
            (directory / header.parent.name / path.name).symlink_to(path)
    rows = read_table(data / "ptb-xl" / "ptbxl_database.csv")[:300]
    with (directory / "ptb-xl" / "ptbxl_database.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return directory


def test_train_small_data_writes_usable_bundle(small_data, data, tmp_path):
    output_directory = tmp_path / "model"
    arguments = ["train", "--data", small_data, "--out", output_directory, "--budget", "0.01", "--no-folds"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    bundle = load_bundle(output_directory)
    bundle.verify()
    assert bundle.manifest.training["ltstdb_subjects"] == ["s2030", "s2033", "s2054", "s2058", "s3079"]
    assert bundle.manifest.training["nsrdb_subjects"] == ["19140"]
    assert "not been evaluated" in bundle.info.validation["episodes"]
    analysis = isoline.analyze(isoline.open_recording(data / "edb" / "e0103.hea"), model=output_directory)
    assert np.isfinite(analysis.trend.ischemia_probability).mean() > 0.9


def test_train_output_directory_with_other_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = CliRunner().invoke(main, ["train", "--data", str(tmp_path), "--out", str(tmp_path)])
    assert result.exit_code != 0 and "not a model bundle" in result.output
