import csv
import json
import shutil
from dataclasses import replace
from datetime import datetime

import numpy as np
import pyedflib
import pytest
import wfdb
from click.testing import CliRunner

from isoline.analysis.cache import analyze_cached
from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Lead
from isoline.recordings.simulation import simulate, write_edf
from isoline.review.exchange.exporting import clips
from isoline.review.exchange.exporting.clips import Clip
from isoline.review.exchange.exporting.export import export_reviews
from isoline.review.exchange.label_import import import_labels
from isoline.review.store.store import Store
from isoline_app.cli import main
from tests.support.reviews import create_blank_recording, create_candidate, open_session


def run_cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_clip_entries(output_directory):
    return [
        clip
        for entry in json.loads((output_directory / "manifest.json").read_text())["recordings"]
        for clip in entry["clips"]
    ]


def describe_marks(marks, start_s=0.0):
    return [
        (
            np.round(np.add([mark.onset_s, mark.extremum_s, mark.offset_s], start_s), 3).tolist(),
            (mark.kind, mark.verdict, mark.reason, round(mark.peak_uv)),
            mark.leads if mark.kind == "ischemic" else (),
        )
        for mark in marks
    ]


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def reviewed_recording(store, data, workspace, cache_directory):
    """A real recording with the cardiologists' episodes, and one of every other decision and kind."""
    recording = open_recording(data / "edb" / "e0103")
    import_labels(store, recording, data / "edb" / "e0103.atr", "Reader A", complete=True)
    session = open_session(store, recording=recording)
    # An export measures the labels, and the tests share that analysis.
    (workspace / "cache").mkdir(exist_ok=True)
    (workspace / "cache" / "analyses").symlink_to(cache_directory)
    session.set_analysis(analyze_cached(recording))
    session.set_candidates([])
    session.reject(session.episodes[0].key, "artifact")
    session.mark_uncertain(session.episodes[1].key)
    session.add(10, 40, "rate_related")
    session.add(40, 70, "axis_shift")
    return recording, session


@pytest.mark.parametrize("format", ["wfdb", "edf"])
def test_export_clips_reopen_with_same_samples_times_and_episodes(
    store, reviewed_recording, tmp_path, format
):
    recording, session = reviewed_recording
    output_directory = tmp_path / "out"
    assert run_cli("export", "--out", output_directory, "--format", format).exit_code == 0
    reimported = []
    for clip in read_clip_entries(output_directory):
        stem, start_s = output_directory / clip["name"], clip["start_s"]
        if format == "wfdb":
            record = wfdb.read_record(stem, layout="expanded")
            millivolts, fs_hz, paths = (
                record.signals.values,
                record.metadata.fs,
                (f"{stem}.hea", f"{stem}.reviewer1"),
            )
            onsets_s = wfdb.read_annotations(paths[1]).sample / fs_hz
        else:
            with pyedflib.EdfReader(f"{stem}.edf") as file:
                millivolts = [file.readSignal(lead) / 1000 for lead in range(2)]
                fs_hz, onsets_s, paths = (
                    file.getSampleFrequency(0),
                    file.readAnnotations()[0],
                    [f"{stem}.edf"] * 2,
                )
        assert fs_hz == 250
        for lead in range(2):
            original = recording.read(lead, start_s, start_s + clip["duration_s"])
            np.testing.assert_allclose(millivolts[lead], original, atol=1e-6)
        rows = [row for row in read_table(output_directory / "episodes.csv") if row["clip"] == clip["name"]]
        times_s = [float(row[column]) for row in rows for column in ("onset_s", "extremum_s", "offset_s")]
        np.testing.assert_allclose(onsets_s + start_s, times_s, atol=1e-3)
        reimported += describe_marks(
            import_labels(store, open_recording(paths[0]), paths[1], "Reader B").episodes, start_s
        )
    assert reimported == describe_marks(session.episodes)


def test_export_tables_imported_in_another_workspace_give_same_episodes(
    store, reviewed_recording, tmp_path, monkeypatch
):
    recording, session = reviewed_recording
    open_session(store, recording=create_blank_recording()).add(1, 50)
    export_reviews(store, tmp_path / "out")
    monkeypatch.setenv("ISOLINE_WORKSPACE", str(tmp_path / "elsewhere"))
    for name in ("episodes.csv", "clear.csv"):
        import_labels(Store(), recording, tmp_path / "out" / name, "Reader B")
    reimported = open_session(Store(), "Reader B", recording=recording)
    assert describe_marks(reimported.episodes) == describe_marks(session.episodes)
    np.testing.assert_allclose(reimported.clear_spans, session.clear_spans)


@pytest.mark.parametrize("rates_hz", [(130.1634,), (500.0, 128.0), (512.5, 1025.0)])
def test_clip_odd_rates_gaps_and_offsets_round_trip_in_both_formats(tmp_path, rates_hz):
    def read_samples(lead, first, stop):
        time_s = np.arange(first, stop) / rates_hz[lead]
        return np.where((time_s > 700) & (time_s < 710), np.nan, 250 + np.sin(time_s * 9)).astype(np.float32)

    leads = tuple(Lead(f"V{number}", rate) for number, rate in enumerate(rates_hz, 1))
    recording = replace(
        create_blank_recording(start=datetime(2024, 5, 6, 23, 59)), leads=leads, read_samples=read_samples
    )
    clip = Clip(recording, recording.lead_names, (100.3, 803.2), lambda: None)
    clip.write_wfdb(tmp_path / "clip.hea")
    clip.write_edf(tmp_path / "clip.edf", [], "P1")
    record = wfdb.read_record(tmp_path / "clip", layout="expanded")
    with pyedflib.EdfReader(str(tmp_path / "clip.edf")) as file:
        assert file.getStartdatetime() >= datetime(1985, 1, 2, 0, 0, 39)
        assert file.readAnnotations()[0][0] + clip.start_s == pytest.approx(700, abs=0.3)
        for lead, rate_hz in enumerate(rates_hz):
            original = recording.read(lead, clip.start_s, clip.start_s + clip.duration_s)
            present = np.isfinite(original)
            np.testing.assert_allclose(record.signals.values[lead], original, atol=1e-4)
            np.testing.assert_allclose(
                file.readSignal(lead)[: len(original)][present] / 1000, original[present], atol=1e-4
            )
            assert file.getSampleFrequency(lead) == pytest.approx(rate_hz, rel=1e-8)
            assert record.metadata.fs * record.signals.samples_per_frame[lead] == pytest.approx(
                rate_hz, rel=1e-8
            )


@pytest.mark.parametrize("format", ["wfdb", "edf"])
@pytest.mark.parametrize("late_fault", ["spike", "dropouts"])
def test_clip_fault_outside_probed_blocks_is_written_exactly(tmp_path, monkeypatch, format, late_fault):
    monkeypatch.setattr(clips, "_MAX_PROBED_SAMPLES", 1)
    millivolts = np.sin(np.arange(1300 * 250) / 20).astype(np.float32)
    if late_fault == "spike":
        millivolts[700 * 250] = 20
    else:
        millivolts[700 * 250 :: 500] = np.nan
    recording = replace(
        create_blank_recording(duration_s=1300.0), read_samples=lambda _, first, stop: millivolts[first:stop]
    )
    clip, is_present = Clip(recording, ["V5"], (0, 1300), lambda: None), np.isfinite(millivolts)
    if format == "wfdb":
        clip.write_wfdb(tmp_path / "clip.hea")
        (written,) = wfdb.read_record(tmp_path / "clip", layout="expanded").signals.values
        missing_count = np.isnan(written).sum()
    else:
        clip.write_edf(tmp_path / "clip.edf", [], "P1")
        with pyedflib.EdfReader(str(tmp_path / "clip.edf")) as file:
            written, missing_count = file.readSignal(0) / 1000, len(file.readAnnotations()[0])
    np.testing.assert_allclose(written[is_present], millivolts[is_present], atol=3e-4)
    assert missing_count == (~is_present).sum()


@pytest.mark.parametrize("format", ["wfdb", "edf"])
def test_export_whole_recording_keeps_times_and_separates_reviewers(
    store, reviewed_recording, tmp_path, format
):
    recording, session = reviewed_recording
    open_session(store, "Reader B", recording=recording).add(1600, 1700)
    export_reviews(store, tmp_path / "out", format, whole_recordings=True)
    stem = tmp_path / "out" / session.recording.pseudonym
    exported = open_recording(f"{stem}.hea" if format == "wfdb" else f"{stem}.edf")
    np.testing.assert_allclose(exported.read("V4"), recording.read("V4"), atol=1e-6)
    for code, expected in (
        ("reviewer1", [mark.span for mark in session.episodes]),
        ("reviewer2", [(1600, 1700)]),
    ):
        path, from_reviewer = (f"{stem}.{code}", None) if format == "wfdb" else (exported.path, code)
        imported = import_labels(store, exported, path, code, from_reviewer=from_reviewer).episodes
        np.testing.assert_allclose([mark.span for mark in imported], expected, atol=1e-3)


def test_export_command_filters_select_matching_rows(store, reviewed_recording, tmp_path):
    recording, _ = reviewed_recording
    open_session(store, "Reader B", recording=recording).add(3000, 3100)
    open_session(store, "Reader B").add(1, 50)

    def count_exported_rows(*filters):
        assert run_cli("export", "--out", tmp_path / "out", *filters).exit_code == 0
        return len(read_table(tmp_path / "out" / "episodes.csv"))

    assert count_exported_rows() == 8
    assert count_exported_rows("--reviewer", "reader b") == 2
    assert count_exported_rows("--reviewer", "reader b", "--recording", recording.path) == 1
    assert count_exported_rows("--decision", "rejected", "--decision", "uncertain") == 2
    assert count_exported_rows("--kind", "axis_shift") == 1
    assert (
        "no reviewer 'Nobody'" in run_cli("export", "--out", tmp_path / "out", "--reviewer", "Nobody").output
    )


@pytest.mark.parametrize("format", ["csv", "wfdb", "edf"])
def test_export_by_default_contains_no_name_number_or_date(store, data, tmp_path, format):
    path, output_directory = tmp_path / "Plantedname.edf", tmp_path / "out"
    signal = open_recording(data / "edb" / "e0103").read(0, 0, 600).astype(float)
    header = pyedflib.highlevel.make_header(
        technician="Plantedname", patientname="Plantedname", patientcode="MRN55512",
        startdate=datetime(2019, 7, 23, 8, 30), birthdate="17 Mar 1948",
    )  # fmt: skip
    header["annotations"] = [[120, -1, "Plantedname"]]
    channel = pyedflib.highlevel.make_signal_header(
        "ECG Plantedname", "mV", 250, -10, 10, transducer="Plantedname"
    )
    pyedflib.highlevel.write_edf(str(path), [signal], [channel], header)
    recording = open_recording(path)
    session = open_session(store, "Dr Plantedname", recording=recording)
    session.set_candidates([replace(create_candidate(100, 200), leads=recording.lead_names)])
    key = session.confirm(session.episodes[0].key).key
    session.comment(key, "=HYPERLINK(A1) Plantedname")

    export_reviews(store, output_directory, "wfdb", identified=True)
    assert read_table(output_directory / "episodes.csv")[0]["comment"] == "'=HYPERLINK(A1) Plantedname"
    assert read_table(output_directory / "recordings.csv")[0]["name"] == "Plantedname"

    export_reviews(store, output_directory, format)
    assert len(read_table(output_directory / "episodes.csv")) == 1
    identifiers = [
        "plantedname",
        "mrn55512",
        "2019-07",
        "jul-2019",
        "23.07.19",
        "23/07/2019",
        "1948-03",
        "mar-1948",
    ]
    for file in output_directory.iterdir():
        content = (file.name.encode() + file.read_bytes()).lower()
        assert [
            text for text in [*identifiers, f"{datetime.now():%Y-%m-%d}"] if text.encode() in content
        ] == []


def test_export_command_missing_recording_is_named_and_tables_are_written(store, data, tmp_path):
    for suffix in ("hea", "dat"):
        shutil.copy(data / "edb" / f"e0103.{suffix}", tmp_path)
    open_session(store, recording=open_recording(tmp_path / "e0103")).add(100, 200)
    (tmp_path / "e0103.hea").unlink()
    result = run_cli("export", "--out", tmp_path / "out", "--format", "edf")
    assert result.exit_code == 1
    assert "e0103.hea is no longer there" in result.output
    assert len(read_table(tmp_path / "out" / "episodes.csv")) == 1


def test_export_over_foreign_file_raises_and_keeps_it(store, tmp_path):
    existing_path = tmp_path / "episodes.csv"
    existing_path.write_text("my own table")
    with pytest.raises(IsolineError, match="not an earlier output"):
        export_reviews(store, tmp_path)
    assert existing_path.read_text() == "my own table"
    assert not (tmp_path / "manifest.json").exists()


@pytest.mark.parametrize(("format", "pattern"), [("wfdb", "*.hea"), ("edf", "*.edf")])
def test_export_simulated_recording_reopens_as_simulated(store, tmp_path, format, pattern):
    recording = open_recording(write_edf(simulate(60), tmp_path / "simulated.edf"))
    open_session(store, recording=recording).add(10, 40)
    export_reviews(store, tmp_path / "out", format)
    [clip] = (tmp_path / "out").glob(pattern)
    assert open_recording(clip).simulated
