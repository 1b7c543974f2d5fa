"""Every command that writes, against a recording, a foreign file, an edited output and a size limit."""

import csv
import os
import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest

from isoline.recordings.simulation import demo
from isoline_app import self_test
from tests.support.commands import (
    FIRST_PATIENT,
    SECOND_PATIENT,
    limit_file_size,
    read_files,
    run_command,
    run_successfully,
    write_holter,
    write_labels,
)
from tests.support.writers import START

# The command, and one of the files that it writes.
OUTPUTS = [
    ("demo --out out/day.edf", "day.edf"),
    ("risk patients.csv --out out/risk.csv", "risk.csv"),
    ("report holter.edf --out out/report.pdf", "report.pdf"),
    ("report holter.edf --out out/report.dcm", "report.dcm"),
    ("report holter.edf --out out/report.hl7", "report.hl7"),
    ("audit --out out/audit.csv", "audit.csv"),
    ("explain holter.edf --at 100 --out out/why.json", "why.json"),
    ("explain holter.edf --at 100 --out out/why.png", "why.png"),
    ("analyze holter.edf --jobs 1 --out out", "holter/trend.csv"),
    ("analyze holter.edf --jobs 1 --out out", "holter/summary.json"),
    ("analyze holter.edf --jobs 1 --out out", "recordings.csv"),
    ("export --out out", "episodes.csv"),
    ("export --format edf --out out", "manifest.json"),
    ("export --format wfdb --out out", "recordings.csv"),
    ("agreement --out out/pairs.csv", "pairs-episodes.csv"),
    ("score --out out", "errors.csv"),
    ("self-test --offscreen --out out", "self-test.txt"),
]
for_each_output = pytest.mark.parametrize(("command", "name"), OUTPUTS)
OUT = Path("out")


@pytest.fixture(autouse=True)
def working_directory(qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        demo, "DEMO_DAY", replace(demo.DEMO_DAY, duration_s=60, gaps_s=(), button_presses_s=())
    )
    checks = {"Store": lambda: "fine"}
    monkeypatch.setattr(self_test.SelfTest, "__init__", lambda self, _: setattr(self, "checks", checks))
    write_holter(Path("holter.edf"), 200, patient=FIRST_PATIENT)
    Path("patients.csv").write_text("age_years,sex\n71,male\n")
    run_successfully("import", "holter.edf", write_labels(Path("labels.csv")), "--reviewer", "Reader A")


@pytest.fixture(autouse=True)
def second_reader(request, working_directory):
    if "agreement" in request.node.name:
        run_successfully("import", "holter.edf", "labels.csv", "--reviewer", "Reader B")


def assert_refused_without_loss(command, name):
    before = read_files(OUT)
    result = run_command(*command.split())
    assert result.exit_code == 1
    assert Path(name).name in result.output
    assert read_files(OUT).get(Path(name)) == before[Path(name)]
    assert read_files(OUT).keys() >= before.keys()


@for_each_output
def test_command_over_recording_or_foreign_file_refuses_and_keeps_it(command, name):
    (OUT / name).parent.mkdir(parents=True)
    for content in (Path("holter.edf").read_bytes(), b"my own notes"):
        (OUT / name).write_bytes(content)
        assert_refused_without_loss(command, name)


@for_each_output
def test_command_over_own_output_replaces_it_unless_edited(command, name):
    for _ in range(2):
        run_successfully(*command.split())
    content = (OUT / name).read_bytes()
    # The edit keeps the size, and JSON stays valid.
    edited = content.replace(b"not a certified", b"NOT a certified")
    (OUT / name).write_bytes(edited if edited != content else content[:-1] + bytes([content[-1] ^ 1]))
    assert_refused_without_loss(command, name)


@for_each_output
def test_command_under_file_size_limit_fails_and_keeps_earlier_output(command, name):
    run_successfully(*command.split())
    before = read_files(OUT)
    os.utime("holter.edf")
    with limit_file_size(min(len(content) for content in before.values()) // 2):
        assert run_command(*command.split()).exit_code == 1
    assert read_files(OUT) == before


@pytest.mark.parametrize(
    ("format", "missing_bytes"), [("edf", 1), ("edf", 3000), ("edf", 50_000), ("wfdb", 1)]
)
def test_export_truncated_waveform_fails_and_keeps_earlier_export(format, missing_bytes):
    run_successfully("export", "--format", format, "--out", OUT)
    before = read_files(OUT)
    with limit_file_size(max(map(len, before.values())) - missing_bytes):
        assert run_command("export", "--format", format, "--out", OUT).exit_code == 1
    assert read_files(OUT) == before


def test_export_archived_recording_keeps_waveforms_of_earlier_export():
    run_successfully("export", "--format", "edf", "--out", OUT)
    before = read_files(OUT)
    Path("holter.edf").unlink()
    assert run_command("export", "--format", "edf", "--out", OUT).exit_code == 1
    assert read_files(OUT) == before


def test_report_of_another_recording_to_same_path_is_refused():
    run_successfully("report", "holter.edf", "--out", OUT / "report.pdf")
    write_holter(Path("other.edf"), seed=1)
    assert_refused_without_loss("report other.edf --out out/report.pdf", "report.pdf")


def test_analyze_keeps_foreign_beats_file():
    (OUT / "holter").mkdir(parents=True)
    (OUT / "holter/beats.csv").write_text("my own beats")
    run_successfully("analyze", "holter.edf", "--jobs", 1, "--out", OUT)
    assert (OUT / "holter/beats.csv").read_text() == "my own beats"


def test_analyze_into_export_directory_changes_nothing():
    run_successfully("export", "--out", OUT)
    before = read_files(OUT)
    assert run_command("analyze", "holter.edf", "--jobs", 1, "--out", OUT).exit_code == 1
    assert read_files(OUT) == before


def test_analyze_moved_output_directory_resumes():
    run_successfully("analyze", "holter.edf", "--jobs", 1, "--out", OUT)
    moved = shutil.move(OUT, "moved")
    write_holter(Path("other.edf"), seed=1)
    assert (
        "(1 kept"
        in run_successfully("analyze", "holter.edf", "other.edf", "--jobs", 1, "--out", moved).output
    )


@pytest.mark.parametrize("fields", [{"patient": SECOND_PATIENT}, {"start": START + timedelta(days=2)}])
def test_analyze_next_card_at_same_path_keeps_earlier_results(fields):
    run_successfully("analyze", "holter.edf", "--jobs", 1, "--out", OUT)
    before = read_files(OUT / "holter")
    write_holter(Path("holter.edf"), seed=1, **{"patient": FIRST_PATIENT} | fields)
    for _ in range(2):
        run_successfully("analyze", "holter.edf", "--jobs", 1, "--out", OUT)
    assert read_files(OUT / "holter") == before
    assert sorted(path.name for path in OUT.iterdir()) == ["holter", "holter-2", "recordings.csv"]


def test_commands_file_name_that_is_not_utf8_succeed():
    path = write_holter(Path("cohort", os.fsdecode(b"M\xfcller.edf")), seed=1)
    write_holter(Path("cohort/plain.edf"), seed=2)
    for _ in range(2):
        run_successfully("analyze", "cohort", "--jobs", 1, "--out", OUT)
    rows = list(csv.DictReader((OUT / "recordings.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["status"] for row in rows] == ["analysed", "analysed"]
    run_successfully("import", path, "labels.csv", "--reviewer", "Reader A")
    run_successfully("report", path, "--out", path.with_suffix(".pdf"))
    run_successfully("export", "--identified", "--format", "wfdb", "--out", path.with_suffix(""))
    assert "UTF-8" in run_command("export", "--format", "edf", "--out", path.with_suffix("")).output


@pytest.mark.parametrize("command", ["train --data data --out out", "evaluate --data data --out out cost"])
def test_training_command_over_foreign_files_refuses_before_it_starts(command):
    OUT.mkdir()
    for name in ("manifest.json", "evaluation.md"):
        (OUT / name).write_text("{}")
    result = run_command(*command.split())
    assert result.exit_code == 1
    assert "not a model bundle" in result.output or "was not replaced" in result.output
    assert set(read_files(OUT).values()) == {b"{}"}
