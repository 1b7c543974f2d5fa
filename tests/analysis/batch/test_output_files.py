import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import isoline
from isoline.analysis.batch.output_files import write_analysis
from isoline.recordings.simulation import simulate
from tests.support.writers import create_edf_leads, write_edf


def write_and_read_outputs(output_directory, recording):
    analysis = isoline.analyze(recording)
    write_analysis(output_directory, recording, analysis, beats=True)
    tables = {
        path.stem: list(csv.DictReader(path.read_text().splitlines()))
        for path in output_directory.glob("*.csv")
    }
    summary = json.loads((output_directory / "summary.json").read_text(), parse_constant=pytest.fail)
    return analysis, tables, summary


def parse_column(rows, column):
    return np.array([row[column] or "nan" for row in rows], float)


def test_write_analysis_real_recording_files_equal_analysis(data, tmp_path):
    analysis, tables, summary = write_and_read_outputs(tmp_path, isoline.open_recording(data / "edb/e0103"))
    assert summary["episode_count"] == len(tables["episodes"]) > 0
    for row, episode in zip(tables["episodes"], analysis.episodes, strict=True):
        assert (row["kind"], tuple(row["leads"].split(";"))) == (episode.kind, episode.leads)
        for column in ("onset_s", "extremum_s", "offset_s", "peak_uv", "probability"):
            assert float(row[column]) == pytest.approx(getattr(episode, column), abs=0.051)
    assert parse_column(tables["trend"], "time_s").tolist() == list(range(0, 3600, 10))
    np.testing.assert_allclose(
        parse_column(tables["trend"], "st_uv_MLIII"), analysis.rows.st_uv[:, 1], atol=0.051
    )
    beat_s, onset_s, j_point_s = (
        parse_column(tables["beats"], column) for column in ("time_s", "qrs_onset_s", "j_point_s")
    )
    assert np.nanmedian(beat_s - onset_s) > 0
    assert 0.06 < np.nanmedian(j_point_s - onset_s) < 0.14
    assert summary["model"]["validation"] == analysis.model.validation
    assert "not a certified" in summary["disclaimer"]


def test_write_analysis_gap_gives_empty_cells(tmp_path):
    _, tables, summary = write_and_read_outputs(tmp_path, simulate(600, gaps_s=[(200, 400)]).recording)
    assert {cell for name, cell in tables["trend"][30].items() if name != "time_s"} == {""}
    assert summary["analysable_s"] <= 400
    assert "analysable of 10 min (II, V5)" in summary["conclusion"]


def test_write_analysis_flat_signal_reports_not_analysable(tmp_path):
    flat = isoline.open_recording(write_edf(tmp_path / "flat.edf", create_edf_leads(np.zeros((75_000, 2)))))
    _, tables, summary = write_and_read_outputs(tmp_path, flat)
    assert summary["status"] == "not analysable"
    assert summary["conclusion"].startswith("Not analysable: ")
    assert "flat" in summary["conclusion"]
    assert tables["episodes"] == []
    assert summary["ischemic_episode_count"] is summary["pattern_probability"] is None
    assert set(summary["burden"].values()) == {None}


def test_write_analysis_ten_seconds_reports_pattern_without_episode_result(tmp_path):
    _, _, summary = write_and_read_outputs(tmp_path, simulate(10).recording)
    assert 0 <= summary["pattern_probability"] <= 1
    assert summary["conclusion"].startswith("Too short to judge episodes")
    assert "Resting pattern of ischemia" in summary["conclusion"]


def test_write_analysis_sustained_elevation_starts_conclusion(tmp_path):
    recording = simulate(900, leads=("V2", "V3"), st_uv={"V2": 450, "V3": 450}).recording
    _, _, summary = write_and_read_outputs(tmp_path, replace(recording, start=None))
    assert summary["findings"][0]["kind"] == "sustained_st_shift"
    assert summary["conclusion"].startswith(summary["findings"][0]["text"])
