"""Labels are imported only onto the recording that they were made for."""

import shutil

import pytest

from isoline import IsolineError, export_reviews, import_labels, open_recording
from isoline.recordings.recording import PatientHeader
from isoline.review.exchange.st_notation import Note, write_notes
from tests.support.reviews import create_blank_recording, open_session
from tests.support.writers import STEP_MV, create_edf_channel, write_edf, write_lines


def import_table(store, tmp_path, column, *cells):
    rows = (f"{100 * index + 1},{100 * index + 50},ischemic,{cell}" for index, cell in enumerate(cells))
    path = write_lines(tmp_path / "labels.csv", f"onset_s,offset_s,kind,{column}", *rows)
    return import_labels(store, create_blank_recording(patient=PatientHeader("4711")), path, "Reader A")


def convert_to_edf(recording, path, duration_s, step=1):
    counts = (recording.read(0, 0, duration_s)[::step] / STEP_MV).round()
    return open_recording(write_edf(path, [create_edf_channel("V4", counts, 250 // step)]))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("recording", ["other.edf"]),
        ("File name", ["other.edf"]),
        ("Patient number", ["815"]),
        ("subject", ["a", "b"]),
        ("status", ["confirmed", "rejected"]),
        ("Dr A", ["ok", "Rejected"]),
        ("real", ["1", "0"]),
        ("Befund", ["gut", "schlecht"]),
    ],
)
def test_import_labels_column_that_changes_meaning_raises_naming_it(store, tmp_path, column, cells):
    with pytest.raises(IsolineError, match=column):
        import_table(store, tmp_path, column, *cells)
    assert store.recordings.list_all() == []


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("Verdict", ["confirmed", "rejected"], ["confirmed", "rejected"]),
        ("record", ["C:\\data\\HOLTER.EDF", "other.edf"], ["confirmed"]),
        ("patient_number", ["4711"], ["confirmed"]),
        ("lead", ["0", "1"], ["confirmed", "confirmed"]),
    ],
)
def test_import_labels_harmless_column_gives_right_verdicts(store, tmp_path, column, cells, expected):
    assert [mark.verdict for mark in import_table(store, tmp_path, column, *cells).episodes] == expected


@pytest.mark.parametrize(
    ("labels", "copy_name"),
    [("ltstdb/s20021.sta", None), ("edb/e0103.atr", None), ("edb/e0103.atr", "e1304")],
)
def test_import_labels_annotations_of_other_record_raise(store, data, tmp_path, labels, copy_name):
    for suffix in ("hea", "dat"):
        shutil.copy(data / f"edb/e1304.{suffix}", tmp_path)
    path = data / labels
    if copy_name:
        path = shutil.copy(path, tmp_path / f"{copy_name}{path.suffix}")
    with pytest.raises(IsolineError, match="are not for e1304"):
        import_labels(store, open_recording(tmp_path / "e1304"), path, "Experts", complete=True)
    assert store.recordings.list_all() == []


@pytest.mark.parametrize(
    ("record", "cause"), [("edb/e1304", "the ST levels that they state"), ("ltstdb/s20051", "they run for")]
)
def test_import_labels_renamed_annotations_without_beats_or_rate_raise(store, data, tmp_path, record, cause):
    for suffix in ("hea", "dat"):
        shutil.copy(data / f"{record}.{suffix}", tmp_path)
    recording = open_recording(tmp_path / (data / record).name)
    path = shutil.copy(data / "ltstdb/s20021.sta", recording.path.with_suffix(".sta"))
    with pytest.raises(IsolineError, match=cause):
        import_labels(store, recording, path, "Experts", complete=True)


def test_import_labels_own_annotations_far_longer_than_excerpt_succeed(store, data):
    path = data / "ltstdb/s20541.sta"
    assert len(import_labels(store, open_recording(path.with_suffix(".hea")), path, "Experts").episodes) == 2


@pytest.mark.parametrize(("end_s", "fs_hz", "cause"), [(9000, 250, "they run for"), (200, 360, "360 Hz")])
def test_import_labels_annotations_of_other_length_or_rate_raise(store, tmp_path, end_s, fs_hz, cause):
    write_notes(tmp_path / "labels.sta", [Note(100, "(ST0-"), Note(end_s, "ST0-)")], fs_hz)
    with pytest.raises(IsolineError, match=cause):
        import_labels(store, create_blank_recording(), tmp_path / "labels.sta", "Experts")


def test_import_labels_onto_resampled_excerpt_of_own_record_succeeds(store, data, tmp_path):
    excerpt = convert_to_edf(open_recording(data / "edb/e0103"), tmp_path / "a.edf", 2400, step=2)
    assert import_labels(store, excerpt, data / "edb/e0103.atr", "Experts").episodes


def test_import_labels_complete_marks_only_annotated_time_as_clear(store, data, tmp_path):
    samples = open_recording(data / "edb/e0103").read(0).tolist()
    counts = [round(millivolts / STEP_MV) for millivolts in samples] * 2
    longer = open_recording(write_edf(tmp_path / "a.edf", [create_edf_channel("V4", counts)]))
    import_labels(store, longer, data / "edb/e0103.atr", "Experts", complete=True)
    assert open_session(store, "Experts", recording=longer).clear_spans[-1][1] <= 3600


def test_import_labels_exported_clip_onto_whole_recording_raises(store, data, tmp_path):
    recording = open_recording(data / "edb/e0103")
    open_session(store, recording=recording).add(1000, 1100)
    export_reviews(store, tmp_path / "out", "edf")
    with pytest.raises(IsolineError, match="beats coincide"):
        import_labels(store, recording, next(tmp_path.glob("out/*.edf")), "Reader B")


def test_import_labels_episode_without_end_is_named_in_summary(store, data):
    recording = open_recording(data / "reported/labels-recording.edf")
    summary = import_labels(store, recording, data / "reported/labels-no-end.sta", "Reader A")
    assert "no end mark, and was run from 20 s to 420 s" in str(summary)
