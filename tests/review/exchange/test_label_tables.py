"""Spreadsheets as people keep them: other titles, clock times, blank cells and several recordings."""

from datetime import datetime, time

import pandas as pd
import pytest
from click.testing import CliRunner

from isoline import IsolineError, import_labels, open_recording, undo_import
from isoline.recordings.simulation import simulate, write_edf
from isoline_app.cli import main
from tests.support.reviews import create_blank_recording, open_session, summarize_marks
from tests.support.writers import write_lines

START = datetime(2024, 2, 1, 23, 0)
MORNING, CLOCK_CHANGE = datetime(2024, 2, 1, 9), datetime(2024, 10, 27, 1)
DAY_S = 86400.0


@pytest.fixture(autouse=True)
def time_zone(monkeypatch):
    monkeypatch.setenv("ISOLINE_TIME_ZONE", "Europe/Berlin")


@pytest.fixture
def import_lines(store, tmp_path):
    def import_lines(*lines, duration_s=7200.0, start=START, **options):
        recording = create_blank_recording(duration_s=duration_s, start=start)
        path = write_lines(tmp_path / "labels.csv", *lines)
        return import_labels(store, recording, path, "Reader A", **options)

    return import_lines


@pytest.fixture
def cohort(tmp_path):
    for seed, name in enumerate(("a.edf", "b.edf", "site 2/b.edf")):
        (path := tmp_path / "cohort" / name).parent.mkdir(exist_ok=True)
        write_edf(simulate(30, seed=seed), path)
    return tmp_path / "cohort"


def list_spans(store, reviewer="Reader A"):
    return {
        "/".join(stored.path.parts[-2:]): [decision.mark.span for decision in decisions]
        for stored in store.recordings.list_all()
        for decisions in store.decisions.get_current_decisions(stored.id, reviewer).values()
    }


@pytest.mark.parametrize(
    ("lines", "options"),
    [
        (("Start,End,Type", "3000,3900,ST depression"), {}),
        (("Start,End", "23:50:00,00:05:00"), {"duration_s": DAY_S}),
        (("Note,Start,End", "a,3000,3900", "Total,4000,5000"), {}),
        (("Start;End", "23:50;0:05"), {}),
        (("From,To", "11:50:00 PM,12:05 a.m."), {}),
        (("Start,End", "0:50:00,1:05:00"), {"times": "elapsed"}),
        (("Start,End", "0:50:00,1:05:00"), {"start": MORNING}),
        (("Start,End", "0:50:00,1:05:00"), {"start": None}),
        (("Start,End", "09:50:00,10:05:00"), {"start": MORNING}),
        (("Start,End", "09:50:00,10:05:00"), {"start": MORNING, "duration_s": DAY_S, "times": "clock"}),
        (("onset_s,offset_s,start", "0:50:00,1:05:00,23:00:00"), {}),
        (("Start time,End time", "01/02/2024 23:50:00,02/02/2024 00:05:00"), {"duration_s": 3 * DAY_S}),
        (("Start,End", "2/1/2024 11:50 PM,2/2/2024 12:05 AM"), {}),
        (("Start,End", "2024-02-01T22:50:00Z,2024-02-01T23:05:00Z"), {}),
        (("Date,Start,End,Type", "1.2.2024,23:50,00:05,"), {"duration_s": 3 * DAY_S}),
        (("Start,End", "03:20,03:35"), {"start": datetime(2024, 3, 31, 1, 30)}),
    ],
)  # fmt: skip
def test_import_labels_time_spellings_give_same_episode(import_lines, lines, options):
    (mark,) = import_lines(*lines, **options).episodes
    assert (mark.span, mark.is_confirmed_ischemia) == ((3000, 3900), True)


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        (("Start,End", "00:50:00,01:05:00"), {}, "--times clock"),
        (("Start,End", "14:50:00,15:05:00"), {"start": None, "duration_s": DAY_S}, "--times clock"),
        (("Start,End", "14:50,15:05"), {"start": None}, "--start"),
        (("Start,End", "23:50,00:05"), {"duration_s": 3 * DAY_S}, "occurs 3 times.*add its date"),
        (("Start,End", "14:50,15:05"), {}, "not a clock time in holter.edf"),
        (("Start,End", "23:50,23:40"), {"duration_s": DAY_S}, "after the onset"),
        (("Start,End", "2023-02-01 23:50,2023-02-02 00:05"), {}, "not a time in holter.edf"),
        (("Start,End", "2024-10-27 02:10,2024-10-27 02:20"), {"start": CLOCK_CHANGE}, "two meanings"),
        (("Start,End", "0.60,0.61"), {}, "must be seconds"),
        (("Start,End", "100,"), {}, "line 2: offset_s"),
        (("Start,End,Art", "100,200,rate-related"), {}, "'Art' may hold kinds"),
        (("Start,End,Reader", "100,200,A", "100,210,B"), {}, "labels of A, B"),
        (("File,Start,End", "holter,1,50", "other,1,50", ",60,90"), {}, "line 4: recording"),
        (("Begin,Length", "100,200"), {}, "no column offset_s"),
    ],
)  # fmt: skip
def test_import_labels_ambiguous_table_raises_and_saves_nothing(store, import_lines, lines, options, cause):
    with pytest.raises(IsolineError, match=cause):
        import_lines(*lines, **options)
    assert store.recordings.list_all() == []


def test_import_labels_blank_cells_get_safe_defaults_and_are_counted(import_lines):
    summary = import_lines("Start,End,Type,Decision,Leads", "1,50,,confirmed,v5", "100,150,ischemic,,n/a")
    assert [(mark.kind, mark.verdict, mark.leads) for mark in summary.episodes] == [
        ("ischemic", "confirmed", ("V5",)),
        ("ischemic", "undecided", ()),
    ]
    assert "read as ischemic: 1." in str(summary)
    assert "left undecided: 1." in str(summary)


@pytest.mark.parametrize(
    "times",
    [
        (3000, 3900.0),
        (pd.Timedelta(minutes=50), pd.Timedelta(minutes=65)),
        (pd.Timestamp("2024-02-01 23:50"), pd.Timestamp("2024-02-02 00:05")),
        (time(23, 50), time(0, 5)),
    ],
)
def test_import_labels_data_frame_column_types_give_same_episode(store, times):
    frame = pd.DataFrame([(*times, ["V5", "II"], None)], columns=["start", "end", "leads", "peak_uv"])
    (mark,) = import_labels(store, create_blank_recording(start=START), frame, "Reader A").episodes
    assert (mark.span, mark.leads) == ((3000, 3900), ("V5", "II"))


def test_import_command_table_of_several_recordings_imports_previews_and_undoes(store, cohort):
    def run_import(*arguments):
        result = CliRunner().invoke(main, ["import", *map(str, arguments), "--reviewer", "Reader A"])
        assert result.exit_code == 0, result.output
        return result.output

    rows = ("a,1,5", "cohort/b.edf,6,10", "site 2\\b.edf,11,15", "a,20,25")
    path = write_lines(cohort.parent / "labels.csv", "File,Start,End", *rows)
    assert "b.edf: add confirmed ischemic, 11.0 to 15.0 s" in run_import(cohort, path, "--dry-run")
    assert store.recordings.list_all() == []
    run_import(cohort, path)
    expected = {"cohort/a.edf": [(1, 5), (20, 25)], "cohort/b.edf": [(6, 10)], "site 2/b.edf": [(11, 15)]}
    assert list_spans(store) == expected

    run_import(write_lines(path, "File,Start,End", "a,2,6", "cohort/b.edf,7,11"))
    assert list_spans(store)["cohort/b.edf"] == [(7, 11)]
    assert "would be undone on 2 recordings" in run_import("--undo", "--dry-run")
    run_import("--undo")
    assert list_spans(store) == expected
    run_import("--undo")
    assert list_spans(store) == {}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(("b,1,5",), "could be .*b.edf or"), (("a,1,5", "site 2/b.edf,9,2"), "line 3"), (("c,1,5",), None)],
)
def test_import_labels_several_recordings_one_fault_saves_nothing(store, cohort, rows, cause):
    path = write_lines(cohort.parent / "labels.csv", "File,Start,End", *rows)
    with pytest.raises(IsolineError, match=cause):
        import_labels(store, cohort, path, "Reader A")
    assert store.recordings.list_all() == []


def test_import_labels_complete_leaves_unnamed_recording_unread(store, cohort):
    frame = pd.DataFrame({"recording": ["a"], "onset_s": [1], "offset_s": [5]})
    recordings = [open_recording(cohort / "a.edf"), cohort / "b.edf"]
    import_labels(store, recordings, frame, "Reader A", complete=True)
    assert list(list_spans(store)) == ["cohort/a.edf"]


def test_undo_import_after_later_decision_raises_and_keeps_both(store, import_lines):
    import_lines("Start,End", "1,50")
    open_session(store).add(100, 200)
    with pytest.raises(IsolineError, match="other changes since"):
        undo_import(store, "Reader A")
    assert len(summarize_marks(open_session(store))) == 2
