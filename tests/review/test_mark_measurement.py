"""Marks that were imported or added before there was an analysis to measure them on."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest

from isoline.analysis import cache
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import StChange, simulate, write_edf
from isoline.review.exchange.exporting.export import export_reviews
from isoline.review.exchange.label_import import import_labels
from tests.support.courses import build_measured_analysis
from tests.support.reviews import open_session

DEPTH_UV = pytest.approx(-200, abs=30)


@pytest.fixture(scope="module")
def simulation():
    return simulate(900, st_changes=[StChange(300, 540, {"V5": -200, "II": -80})])


@pytest.fixture(scope="module")
def analysis(simulation):
    measured = build_measured_analysis(simulation.recording)
    probability = np.full(len(measured.time_s), 0.75, np.float32)
    return replace(measured, trend=replace(measured.trend, ischemia_probability=probability))


@pytest.fixture
def recording(simulation, analysis, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "analyze_cached", lambda recording, **_: analysis)
    return open_recording(write_edf(simulation, tmp_path / "a.edf"))


@pytest.fixture
def export_row(store, tmp_path):
    def export_row():
        export_reviews(store, tmp_path / "out")
        with (tmp_path / "out" / "episodes.csv").open(encoding="utf-8", newline="") as file:
            [row] = csv.DictReader(file)
        return row

    return export_row


def test_mark_added_before_analysis_is_measured_afterwards(store, recording, analysis, export_row):
    session = open_session(store, recording=recording)
    key = session.add(300, 540).key
    assert float(export_row()["peak_uv"]) == DEPTH_UV
    session.set_analysis(analysis)
    mark = session.get(key)
    assert (mark.leads[0], mark.peak_uv, mark.probability, mark.verdict) == (
        "V5",
        DEPTH_UV,
        0.75,
        "confirmed",
    )
    assert len(session.list_history(key)) == 1
    row = export_row()
    assert (row["leads"], float(row["peak_uv"]), row["model"]) == ("V5;II", DEPTH_UV, "0" * 12)

    session.comment(key, "Seen with its measurements")
    assert open_session(store, recording=recording).get(key).peak_uv == mark.peak_uv
    session.undo()
    assert session.get(key) == mark


def test_mark_added_in_blind_mode_has_no_probability(store, recording, analysis, export_row):
    session = open_session(store, recording=recording)
    session.set_blind(True)
    key = session.add(300, 540).key
    session.set_analysis(analysis)
    assert session.get(key).peak_uv == DEPTH_UV
    assert math.isnan(session.get(key).probability)
    assert export_row()["probability"] == ""


def test_export_missing_recording_leaves_measurements_empty(store, recording, analysis, export_row):
    session = open_session(store, recording=recording)
    session.add(300, 540)
    session.set_analysis(analysis)
    recording.path.unlink()
    assert export_row()["peak_uv"] == ""


@pytest.mark.parametrize(
    ("cells", "lead", "peak_uv"),
    [(",", "V5", DEPTH_UV), ("II,", "II", pytest.approx(-80, abs=30)), ("II,-333", "II", -333)],
)
def test_imported_mark_given_measurements_are_kept(
    store, recording, analysis, tmp_path, cells, lead, peak_uv
):
    (tmp_path / "a.csv").write_text(f"onset_s,offset_s,kind,leads,peak_uv\n300,540,ischemic,{cells}\n")
    import_labels(store, recording, tmp_path / "a.csv", "Reader A")
    session = open_session(store, recording=recording)
    session.set_analysis(analysis)
    [mark] = session.episodes
    assert (mark.leads[0], mark.peak_uv, mark.is_measured) == (lead, peak_uv, True)
