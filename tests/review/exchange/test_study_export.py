"""The export of two blind readers and an adjudicator."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
import wfdb
from click.testing import CliRunner

from isoline import (
    IsolineError,
    Store,
    export_reviews,
    import_labels,
    open_recording,
    read_export_key,
    undo_import,
)
from isoline.recordings.simulation import StChange, simulate, write_edf
from isoline.review.marks import Action, Change, Mark, Source, Verdict
from isoline_app.cli import main
from tests.support.reviews import create_candidate

READERS = {"Reader A": "reviewer1", "Reader B": "reviewer2", "Adjudicator": "reviewer3"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    simulation = simulate(3600, fs_hz=100.0, st_changes=[StChange(700, 1000, {"V5": -300})])
    return write_edf(simulation, tmp_path_factory.mktemp("study") / "holter.edf")


def create_mark(onset_s, offset_s, verdict="confirmed", **fields):
    episode = create_candidate(onset_s, offset_s)
    return Mark.from_episode(episode, key=str(onset_s), verdict=Verdict(verdict), **fields)


@pytest.fixture
def study(store, path):
    """Agreed, adjudicated, overruled and disputed episodes, and one agreed as rate-related."""
    stored = store.recordings.register(open_recording(path))
    common = [Mark.create_clear(0, 3600), create_mark(1300, 1360, kind="rate_related")]
    marks = {
        "Reader A": [*common, *(create_mark(onset_s, onset_s + 100) for onset_s in (100, 400, 700, 1000))],
        "Reader B": [
            *common,
            create_mark(110, 220),
            create_mark(460, 500),
            create_mark(1000, 1100, "uncertain"),
        ],
        "Adjudicator": [
            create_mark(450, 480, adjudicates=True, replaces=((400, 500),)),
            create_mark(700, 800, "rejected", adjudicates=True),
        ],
    }
    for name, reviewer_marks in marks.items():
        changes = list(map(Change, reviewer_marks))
        store.decisions.append(stored.id, name, Action.ADD, changes, blind=name != "Adjudicator")
    return stored


def read_rows(path, *columns):
    return pd.read_csv(path, keep_default_na=False)[list(columns)].values.tolist()


@pytest.mark.parametrize("format", ["wfdb", "edf"])
def test_export_settled_table_and_annotation_file_hold_same_final_times(store, study, tmp_path, format):
    export_reviews(store, tmp_path / "out", format)
    settled = pd.read_csv(tmp_path / "out" / "settled.csv")
    assert settled[["onset_s", "offset_s", "kind", "settled_by"]].values.tolist() == [
        [105, 210, "ischemic", "agreement"],
        [450, 480, "ischemic", "adjudication"],
        [1300, 1360, "rate_related", "agreement"],
    ]
    annotations = wfdb.read_annotations(tmp_path / "out" / f"{settled['clip'][0]}.st")
    times_s = annotations.sample / annotations.fs + settled.clip_start_s[0]
    assert times_s.tolist() == settled[["onset_s", "extremum_s", "offset_s"]].values.ravel().tolist()
    assert annotations.aux_note[:3] == ["(ST1-", "AST1-180", "ST1-)"]


def test_export_is_ischemic_follows_decision_and_kind(store, study, tmp_path):
    export_reviews(store, tmp_path / "out")
    rows = read_rows(tmp_path / "out" / "episodes.csv", "decision", "kind", "is_ischemic")
    assert set(map(tuple, rows)) == {
        ("confirmed", "ischemic", "yes"),
        ("confirmed", "rate_related", "no"),
        ("rejected", "ischemic", "no"),
        ("uncertain", "ischemic", ""),
    }


def test_export_tables_round_trip_keeps_blind_adjudication_and_settled_labels(store, study, path, tmp_path):
    export_reviews(store, tmp_path / "first")
    other_store = Store(tmp_path / "other")
    for name, pseudonym in READERS.items():
        for table in ("episodes.csv", "clear.csv")[: 1 if name == "Adjudicator" else 2]:
            import_labels(other_store, path.parent, tmp_path / "first" / table, name, from_reviewer=pseudonym)
    export_reviews(other_store, tmp_path / "second")
    for table in ("episodes.csv", "clear.csv", "settled.csv"):
        first, second = (
            pd.read_csv(tmp_path / name / table).drop(columns=["patient", "source"], errors="ignore")
            for name in ("first", "second")
        )
        pd.testing.assert_frame_equal(first, second)
    flags = read_rows(tmp_path / "second" / "episodes.csv", "reviewer", "blind", "adjudication")
    assert {("reviewer1", "yes", "no"), ("reviewer3", "no", "yes")} <= set(map(tuple, flags))


@pytest.mark.parametrize("format", ["wfdb", "edf"])
def test_export_annotation_round_trip_keeps_blind_and_adjudication(store, study, path, tmp_path, format):
    export_reviews(store, tmp_path / "out", format, whole_recordings=True)
    stem = tmp_path / "out" / study.pseudonym
    for pseudonym, expected in (("reviewer1", (True, False)), ("reviewer3", (False, True))):
        labels, source = (f"{stem}.edf", pseudonym) if format == "edf" else (f"{stem}.{pseudonym}", None)
        recording = f"{stem}.{'edf' if format == 'edf' else 'hea'}"
        summary = import_labels(store, recording, labels, "New", from_reviewer=source, dry_run=True)
        assert {(c.blind, c.mark.adjudicates) for c in summary.recordings[0].changes} == {expected}


def test_undo_import_restores_blind_flag_of_replaced_mark(store, study, path):
    import_labels(store, path, pd.DataFrame({"onset_s": [90], "offset_s": [190]}), "Reader A")
    undo_import(store, "Reader A")
    decisions = store.decisions.get_current_decisions(study.id)["Reader A"]
    assert {(decision.blind, decision.mark.source == Source.IMPORT) for decision in decisions} == {
        (True, False)
    }


def test_export_one_reviewer_keeps_file_names_and_final_labels(store, study, tmp_path):
    export_reviews(store, tmp_path / "out", "wfdb", reviewers=["Reader B"])
    assert {path.suffix for path in tmp_path.glob("out/R*")} == {".hea", ".dat", ".st", ".reviewer2"}
    assert read_rows(tmp_path / "out" / "settled.csv", "onset_s") == [[105], [450], [1300]]


def test_export_negative_clips_lie_in_settled_clear_time_away_from_episodes(store, study, tmp_path):
    export_reviews(store, tmp_path / "out", "wfdb", negative_clips=9)
    clips = read_rows(tmp_path / "out" / "clips.csv", "content", "clip_start_s", "duration_s")
    assert clips == [["episodes", 0, 1660], *(["negative", start_s, 600] for start_s in (1660, 2260, 2860))]
    stem = tmp_path / "out" / f"{study.pseudonym}_negative_0003"
    assert (open_recording(stem).duration_s, len(wfdb.read_annotations(f"{stem}.st").sample)) == (600, 0)
    with pytest.raises(IsolineError, match="format wfdb or edf"):
        export_reviews(store, tmp_path / "out", negative_clips=1)


@pytest.mark.parametrize("identified", [False, True])
def test_export_dictionary_describes_exactly_the_written_columns(store, study, tmp_path, identified):
    export_reviews(store, tmp_path / "out", identified=identified)
    described = pd.read_csv(tmp_path / "out" / "dictionary.csv").dropna().groupby("file").column.agg(list)
    tables = set(tmp_path.glob("out/*.csv")) - {tmp_path / "out" / "dictionary.csv"}
    assert described.to_dict() == {table.name: list(pd.read_csv(table)) for table in tables}


def test_export_label_without_leads_is_measured_on_unanalysed_recording(store, path, tmp_path):
    labels = pd.DataFrame({"Start": [700], "End": [1000], "heart_rate_bpm": [99]})
    import_labels(store, path, labels, "Reader A")
    summary = export_reviews(store, tmp_path / "out", "wfdb")
    for table in ("episodes.csv", "settled.csv"):
        ((leads, peak_uv, rate_bpm),) = read_rows(
            tmp_path / "out" / table, "leads", "peak_uv", "heart_rate_bpm"
        )
        assert (leads, peak_uv, rate_bpm) == ("V5", pytest.approx(-300, abs=40), 99)
    assert wfdb.read_annotations(next(tmp_path.glob("out/*.st"))).aux_note[0] == "(ST1-"
    assert summary.unmeasured_count == 0


def test_export_recording_without_file_is_written_from_given_object(store, study, path, tmp_path):
    recording = replace(open_recording(path), path=tmp_path / "array")
    store.recordings.register(recording)
    assert export_reviews(store, tmp_path / "out", "edf").error_messages
    assert export_reviews(store, tmp_path / "out", "edf", recordings=[recording]).clip_count == 1


def test_exchange_by_blind_study_reader_raises(store, study, path, tmp_path):
    export_reviews(store, tmp_path / "out")
    store.studies.assign(store.studies.create("Trial", ["Reader A", "Reader B"]), [study])
    store.reviewers.set_current("Reader A")
    labels = pd.DataFrame({"onset_s": [0], "offset_s": [3600]})
    for call in (
        lambda: export_reviews(store, tmp_path / "out"),
        lambda: read_export_key(store, tmp_path / "out"),
        lambda: import_labels(store, path, labels, "Reader B", dry_run=True),
    ):
        with pytest.raises(IsolineError, match="not available to Reader A"):
            call()


def test_export_key_command_names_reviewers_only_from_own_store(store, study, tmp_path, monkeypatch):
    export_reviews(store, tmp_path / "out")
    arguments = ["export-key", str(shutil.copytree(tmp_path / "out", tmp_path / "copy"))]
    assert CliRunner().invoke(main, arguments).output.splitlines() == [
        f"{p}\t{n}" for n, p in READERS.items()
    ]
    monkeypatch.setenv("ISOLINE_WORKSPACE", str(tmp_path / "elsewhere"))
    assert "has no key" in CliRunner().invoke(main, arguments).output
