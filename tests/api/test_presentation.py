import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import isoline
from isoline.review.holter.finding_marks import apply_marks

RELEASED_INDEX_COLUMNS = [
    *("recording", "folder", "status", "duration_s", "analysable_s", "episode_count"),
    *("ischemic_episode_count", "pattern_probability", "minutes_per_24h", "mm_minutes_per_24h", "message"),
]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def assert_frame_equals_file(frame, path):
    dates = [name for name in frame if name == "onset_time"]
    dtypes = frame.dtypes.drop(dates).to_dict()
    expected = pd.read_csv(path, dtype=dtypes, parse_dates=dates, true_values=["yes"], false_values=["no"])
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False, rtol=1e-12)


def test_analyze_cohort_files_equal_returned_index_and_frames(path, analysis, tmp_path):
    index = isoline.analyze_cohort([path, tmp_path / "missing.edf"], tmp_path / "out", beats=True, jobs=1)
    assert list(index) == [*RELEASED_INDEX_COLUMNS, "urgency"]
    assert index.status.tolist() == ["analysed", "failed"]
    assert index.episode_count.isna().tolist() == index.urgency.isna().tolist() == [False, True]
    assert_frame_equals_file(index, tmp_path / "out" / "recordings.csv")
    frames = analysis.to_frames()
    assert list(frames) == ["episodes", "events", "trend", "beats"]
    for name, frame in frames.items():
        assert_frame_equals_file(frame, tmp_path / "out" / "holter" / f"{name}.csv")
    assert frames["episodes"].onset_time.dt.year.notna().all()
    assert frames["beats"].label[0] == "N"


def test_analyze_cohort_script_without_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import isoline\nprint(*isoline.analyze_cohort(['a', 'b'], 'out', jobs=2).message)\n")
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stderr, result.stdout.count("\n")) == ("", 1)
    assert "stopped" not in result.stdout


def test_analysis_repr_is_short_and_html_escapes_text(analysis):
    assert repr(analysis).startswith(
        "<Analysis: 40 min of 2 leads, ST readable for 38 min, 1 episode (1 isch"
    )
    many = replace(analysis, episodes=(replace(analysis.episodes[0], leads=("<b>",)),) * 1000)
    assert max(len(repr(many)), len(repr(apply_marks(many, [])))) < 200
    html = many._repr_html_()
    assert html.count("<td>&lt;b&gt;</td>") == 20
    assert "not a certified" in html


def test_analysis_flat_signal_is_described_as_unreadable_and_plots():
    recording = isoline.recording_from_array(np.zeros(15000), 250)
    analysis = isoline.analyze(recording)
    assert "ST not readable" in repr(analysis)
    assert "episode" not in repr(analysis)
    assert analysis.to_frames()["episodes"].dtypes["onset_s"] == "float64"
    assert [text.get_text() for text in analysis.plot_trend().legends[0].texts] == ["not readable"]


def test_plot_methods_draw_measured_values(path, analysis):
    episode = analysis.episodes[0]
    deviation_uv = analysis.plot_trend("V5").axes[0].lines[0].get_ydata()
    assert np.nanmin(deviation_uv) == pytest.approx(episode.peak_uv, abs=40)
    assert np.isnan(deviation_uv[205])

    strip = analysis.plot_strip(path, episode.extremum_s, 4).axes[0]
    assert strip.get_xlim() == (episode.extremum_s - 2, episode.extremum_s + 2)
    assert {text.get_text() for text in strip.texts} == {"N"}

    explanation = isoline.explain(path, analysis, episode.extremum_s)
    reference = explanation.plot().axes[0].lines[0]
    np.testing.assert_array_equal(reference.get_ydata(), explanation.leads[0].reference_uv)
    assert len(repr(explanation)) < 2000


def test_plot_without_matplotlib_raises_naming_it(analysis, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "isoline.analysis.presentation.plots", raising=False)
    monkeypatch.delattr("isoline.analysis.presentation.plots", raising=False)
    with pytest.raises(isoline.IsolineError, match="pip install matplotlib"):
        analysis.plot_trend()
