"""Which patient and which review a file gets."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import isoline
from isoline.analysis.cache import analyze_cached
from isoline.analysis.confirmed_patient import load_patient
from isoline.recordings.recording import PatientHeader
from isoline.review.report_content import build_report_content
from tests.support.commands import (
    FIRST_PATIENT,
    SECOND_PATIENT,
    run_command,
    run_successfully,
    write_holter,
    write_labels,
)
from tests.support.pdfs import extract_text
from tests.support.reviews import open_session, summarize_marks
from tests.support.writers import START, format_text_rows, generate_spike_counts, write_lines, write_wfdb

GROWING_WRITERS = {
    "a.edf": write_holter,
    "a.hea": lambda path, duration_s: write_wfdb(path, generate_spike_counts(duration_s)),
    "a.csv": lambda path, duration_s: write_lines(
        path, "Sampling rate,250 Hz", "II (mV),V5 (mV)", *format_text_rows(generate_spike_counts(duration_s))
    ),
}


@pytest.fixture(autouse=True)
def working_directory(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def register(store, path, options=None):
    return store.recordings.register(isoline.open_recording(path, options))


def review_and_sign(store, path, options=None):
    session = open_session(store, recording=isoline.open_recording(path, options))
    session.add(10, 40)
    store.reports.sign(session.recording.id, "Reader A", version=1, content={}, pdf=b"signed")
    return session.recording


def erase_identity_columns(store):
    """As after an upgrade from release 0.1.0."""
    with closing(sqlite3.connect(store.path, isolation_level=None)) as connection:
        connection.execute("UPDATE recordings SET accepted_headers = NULL, signal_content = NULL")


@pytest.mark.parametrize(
    "command",
    [
        "analyze second.edf --out out",
        "report second.edf --out a.pdf",
        "explain second.edf --at 20 --out a.json",
        "import second.edf labels.csv --reviewer A",
        "export --recording second.edf --out export",
    ],
)
def test_command_same_signal_under_other_header_refuses_and_names_both(store, tmp_path, command):
    stored = review_and_sign(store, write_holter(tmp_path / "first.edf", patient=FIRST_PATIENT))
    write_holter(tmp_path / "second.edf", patient=SECOND_PATIENT)
    write_labels(tmp_path / "labels.csv")
    result = run_command(*command.split())
    assert result.exit_code == 1
    assert "First Example" in result.output and "Second Example" in result.output
    assert store.recordings.list_all() == [stored]


@pytest.mark.parametrize(("source", "name"), [("header", "Second Example"), ("stored", "First Example")])
def test_patient_command_settles_conflict(store, tmp_path, source, name):
    first = write_holter(tmp_path / "first.edf", patient=FIRST_PATIENT)
    review_and_sign(store, first)
    second = write_holter(tmp_path / "second.edf", patient=SECOND_PATIENT)
    run_successfully("patient", second, "--confirm", source, "--reviewer", "Reader A")
    run_successfully("report", second, "--out", "second.pdf")
    assert name in extract_text(tmp_path / "second.pdf")
    assert run_command("report", first, "--out", "first.pdf").exit_code == (source == "header")


def test_register_anonymised_copy_or_corrected_header_is_no_conflict(store, tmp_path):
    anonymous, named = (
        write_holter(tmp_path / "a.edf"),
        write_holter(tmp_path / "b.edf", patient=FIRST_PATIENT),
    )
    register(store, anonymous)
    assert register(store, named).patient.name == "First Example"
    store.patients.confirm(1, PatientHeader("9", "Corrected", sex="male"), "Reader A")
    assert {register(store, path).patient.name for path in (anonymous, named)} == {"Corrected"}
    with pytest.raises(isoline.IsolineError, match="Second Example"):
        register(store, write_holter(tmp_path / "c.edf", patient=SECOND_PATIENT))


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_register_released_row_under_other_header_raises(store, tmp_path, is_confirmed):
    stored = register(store, write_holter(tmp_path / "first.edf", patient=FIRST_PATIENT))
    if is_confirmed:
        store.patients.confirm(stored.id, stored.patient, "Reader A")
    erase_identity_columns(store)
    with pytest.raises(isoline.IsolineError, match="Second Example"):
        register(store, write_holter(tmp_path / "second.edf", patient=SECOND_PATIENT))


@pytest.mark.parametrize(
    ("change", "corrected", "is_accepted"),
    [
        ("none", {"name": "Corrected"}, True),
        ("none", {"name": "Other", "number": "9", "birth_date": None}, False),
        ("moved", {"sex": "male"}, True),
        ("moved", {"name": "Corrected"}, False),
        ("replaced", {"name": "Corrected"}, False),
    ],
)
def test_register_released_row_accepts_only_provably_corrected_header(
    store, tmp_path, change, corrected, is_accepted
):
    path = write_holter(tmp_path / "a.edf", patient=FIRST_PATIENT)
    stored = register(store, path)
    store.patients.confirm(stored.id, replace(stored.patient, **corrected), "Reader A")
    erase_identity_columns(store)
    if change == "moved":
        path = path.rename(tmp_path / "b.edf")
    elif change == "replaced":
        status = path.stat()
        write_holter(path, patient="4711 M 09-JUN-1960 Second_Example")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    if not is_accepted:
        with pytest.raises(isoline.IsolineError, match="its header names"):
            register(store, path)
        run_successfully("patient", path, "--confirm", "stored", "--reviewer", "Reader A")
    assert register(store, path).patient == replace(stored.patient, **corrected)


def test_python_entries_header_replaced_in_place_refuse_and_name_both(backend, store, tmp_path):
    path = write_holter(tmp_path / "a.edf", 60, patient=FIRST_PATIENT)
    stored = review_and_sign(store, path)
    analyze_cached(isoline.open_recording(path))
    recording = isoline.open_recording(write_holter(path, 60, patient=SECOND_PATIENT))
    for entry in (isoline.analyze, analyze_cached, lambda _: stored.open()):
        with pytest.raises(isoline.IsolineError, match=r"Second Example.*First Example"):
            entry(recording)
    assert "Second Example" in isoline.export_reviews(store, "export", "edf").error_messages[0]


def test_analyze_damaged_store_uses_header(store, tmp_path):
    store.path.write_bytes(b"damaged" * 1000)
    assert isoline.analyze(isoline.open_recording(write_holter(tmp_path / "a.edf", 20))).duration_s == 20


def test_register_free_text_with_same_first_name_gives_two_patients(store, tmp_path):
    paths = [
        write_holter(tmp_path / f"{seed}.edf", seed=seed, patient=f"Firstname M {name} Ward3", recording="")
        for seed, name in enumerate(["One", "Two"])
    ]
    assert len({register(store, path).patient.id for path in paths}) == 2


def test_analyze_command_consecutive_unnamed_files_stay_separate(tmp_path):
    for seed in range(2):
        write_holter(tmp_path / f"ward/{seed}.edf", 20, seed, start=START + timedelta(seconds=20 * seed))
    assert "2 analysed" in run_successfully("analyze", "ward", "--jobs", 1, "--out", "out").output


def test_st_limits_follow_confirmed_sex_in_every_interface(store, data, tmp_path):
    def has_elevation(analysis):
        return any(finding.subtype == "st_elevation" for finding in analysis.findings)

    path = data / "reported/header-sex-corrected.edf"
    recording = isoline.open_recording(path)
    stored, as_male = store.recordings.register(recording), analyze_cached(recording)
    run_successfully("analyze", path, "--jobs", 1, "--out", "out")
    assert not has_elevation(as_male)

    store.patients.confirm(stored.id, replace(stored.patient, sex="female"), "Reader A")
    assert has_elevation(isoline.analyze(recording)) and has_elevation(analyze_cached(recording))
    assert has_elevation(build_report_content(store, recording, as_male).analysis)
    run_successfully("report", path, "--out", "report.pdf")
    assert "ST elevation" in extract_text(tmp_path / "report.pdf")
    run_successfully("analyze", path, "--jobs", 1, "--out", "out")
    assert (
        "ST elevation"
        in json.loads((tmp_path / "out" / path.stem / "summary.json").read_text())["conclusion"]
    )

    store.patients.confirm(stored.id, stored.patient, "Reader A")
    assert analyze_cached(recording).findings == as_male.findings


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("name", GROWING_WRITERS)
def test_register_grown_file_keeps_review_and_outdates_report(store, tmp_path, name, is_released):
    first = review_and_sign(store, GROWING_WRITERS[name](tmp_path / name, 60))
    if is_released:
        erase_identity_columns(store)
    for duration_s in (120, 240):
        session = open_session(
            store, recording=isoline.open_recording(GROWING_WRITERS[name](first.path, duration_s))
        )
        assert summarize_marks(session) == [(10, 40, "confirmed")]
        assert (session.recording.duration_s, session.recording.pseudonym) == (duration_s, first.pseudonym)
        assert "Signal was added" in session.recording.signal_note
    assert store.reports.list_versions(first.id)[0].outdated


def test_report_command_grown_file_writes_draft_with_note_and_saved_start(store, tmp_path):
    options = isoline.ReadOptions(start=datetime(2020, 2, 3, 8, 0))
    review_and_sign(store, write_holter(tmp_path / "a.edf", 60), options)
    result = run_successfully("report", write_holter(tmp_path / "a.edf", 200), "--out", "a.pdf")
    text = extract_text(tmp_path / "a.pdf")
    assert "Signal was added" in result.output and "Signal was added" in text
    assert "DRAFT" in text and "3 Feb 2020" in text


def test_register_longer_other_signal_at_same_path_has_own_review(store, tmp_path):
    first = review_and_sign(store, write_holter(tmp_path / "a.edf", 60))
    assert register(store, write_holter(first.path, 120, seed=1)).id != first.id


def test_register_earlier_copy_finds_review_unless_it_is_too_short(store, tmp_path):
    first = review_and_sign(store, write_holter(tmp_path / "a.edf", 60))
    earlier = shutil.copy(first.path, tmp_path / "earlier.edf")
    session = open_session(store, recording=isoline.open_recording(write_holter(first.path, 120)))
    assert store.recordings.find(isoline.open_recording(earlier)).id == session.recording.id
    session.add(80, 110)
    with pytest.raises(isoline.IsolineError, match="shorter copy"):
        register(store, earlier)


def test_register_overwritten_signal_outdates_report_and_blocks_export(store, tmp_path):
    first = review_and_sign(store, write_wfdb(tmp_path / "a.hea", generate_spike_counts(12_000)))
    with (tmp_path / "a.dat").open("r+b") as file:
        file.seek(6000)
        file.write(bytes(2000))
    assert isoline.export_reviews(store, "export", "edf").error_messages
    assert "has changed" in register(store, first.path).signal_note
    assert store.reports.list_versions(first.id)[0].outdated


def test_report_command_archived_recording_writes_signed_report(store, tmp_path):
    stored = review_and_sign(store, write_holter(tmp_path / "a.edf"))
    stored.path.unlink()
    for index, name in enumerate(("a.edf", stored.pseudonym)):
        run_successfully("report", name, "--out", f"{index}.pdf")
        assert (tmp_path / f"{index}.pdf").read_bytes() == b"signed"
    assert "a draft needs the recording" in run_command("report", "a.edf", "--draft", "--out", "b.pdf").output


@pytest.mark.parametrize("options", [[], ["--reviewer", "reader a"]])
def test_report_command_blind_reviewer_is_refused(store, tmp_path, options):
    session = open_session(store, recording=isoline.open_recording(write_holter(tmp_path / "a.edf")))
    session.set_blind(True)
    session.add(10, 40)
    result = run_command("report", "a.edf", "--out", "a.pdf", *options)
    assert (result.exit_code, "blind mode" in result.output) == (1, True)
    assert not (tmp_path / "a.pdf").exists()


def test_analyze_command_cohort_with_conflict_fails_only_that_recording(backend, store, tmp_path):
    register(store, write_holter(tmp_path / "first.edf", 20, patient=FIRST_PATIENT))
    write_holter(tmp_path / "ward/conflict.edf", 20, patient=SECOND_PATIENT)
    write_holter(tmp_path / "ward/other.edf", 20, seed=1)
    result = run_command("analyze", "ward", "--jobs", 1, "--out", "out")
    assert result.exit_code == 1 and "1 failed, 1 analysed" in result.output
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["other", "recordings.csv"]


def test_load_patient_grown_file_returns_confirmed_patient(backend, store, tmp_path):
    stored = register(store, write_holter(tmp_path / "a.edf", 60, patient=FIRST_PATIENT))
    store.patients.confirm(stored.id, replace(stored.patient, sex="male"), "Reader A")
    for duration_s in (60, 120):
        recording = isoline.open_recording(write_holter(stored.path, duration_s, patient=FIRST_PATIENT))
        assert (recording.patient.sex, load_patient(recording).sex) == ("female", "male")


def test_open_recording_grown_file_inherits_unit_and_rate_unless_signal_differs(backend, tmp_path):
    rows = list(format_text_rows(generate_spike_counts(120)))
    path = write_lines(tmp_path / "a.csv", "II,V5", *rows[:10_000])
    isoline.open_recording(path, isoline.ReadOptions(unit="mV", rate_hz=250))
    for row_count in (15_000, 20_000):
        assert (
            isoline.open_recording(write_lines(path, "II,V5", *rows[:row_count])).duration_s
            == row_count / 250
        )
    with pytest.raises(isoline.IsolineError, match="Give it with"):
        isoline.open_recording(write_lines(path, "II,V5", *rows[7:]))


@pytest.mark.parametrize("name", ["a.edf", "a.hea"])
def test_open_recording_grown_file_inherits_start(tmp_path, name):
    options = isoline.ReadOptions(start=datetime(2020, 2, 3, 8, 0))
    isoline.open_recording(GROWING_WRITERS[name](tmp_path / name, 60), options)
    assert isoline.open_recording(GROWING_WRITERS[name](tmp_path / name, 120)).start == options.start
