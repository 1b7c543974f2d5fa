"""The output steps of `train` and `evaluate`, against foreign files, edited outputs and a size limit."""

import shutil
from pathlib import Path

import pytest

from isoline.analysis.model.manifest import read_manifest, write_manifest
from isoline.errors import IsolineError
from isoline.learning.evaluation.page_output import check_page, write_page
from isoline.learning.export.bundle_output import check_bundle_directory, copy_bundle
from isoline_resources import BUNDLED_MODEL
from tests.support.commands import limit_file_size, read_files, run_command

OUT = Path("out")


def prepare_bundle(version):
    check_bundle_directory(OUT)
    Path("final").mkdir(exist_ok=True)
    Path("final/window.onnx").write_text(version * 50_000)
    write_manifest(Path("final"), read_manifest(BUNDLED_MODEL))
    return lambda: copy_bundle(Path("final"), OUT)


def prepare_evaluation(version):
    check_page(OUT)
    Path("first.png").write_text(version)
    Path("second.png").write_text(version * 50_000)
    return lambda: write_page(OUT, f"{version} ![](images/first.png) ![](images/second.png)\n", Path())


STEPS = [prepare_bundle, prepare_evaluation]
for_each_output = pytest.mark.parametrize(
    ("prepare", "name"),
    [
        (prepare_bundle, "window.onnx"),
        (prepare_bundle, "manifest.json"),
        (prepare_evaluation, "evaluation.md"),
        (prepare_evaluation, "images/first.png"),
    ],
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@for_each_output
@pytest.mark.parametrize("is_edited_output", [False, True])
def test_output_step_over_foreign_or_edited_file_raises_and_changes_nothing(prepare, name, is_edited_output):
    content = "0       a recording"
    if is_edited_output:
        prepare("a")()
        text = (OUT / name).read_text()
        content = text.replace('"name": "', '"name": "my ') if name == "manifest.json" else f"my {text}"
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    (OUT / name).write_text(content)
    before = read_files(OUT)
    with pytest.raises(IsolineError, match=r"not replaced|not a model bundle"):
        prepare("b")()
    assert read_files(OUT) == before


@pytest.mark.parametrize("prepare", STEPS)
def test_output_step_under_size_limit_raises_and_keeps_earlier_output(prepare):
    prepare("a")()
    before, write = read_files(OUT), prepare("b")
    with limit_file_size(40_000), pytest.raises(IsolineError, match="cannot be written"):
        write()
    assert read_files(OUT) == before


@pytest.mark.parametrize("prepare", STEPS)
def test_output_step_in_fresh_workspace_replaces_unchanged_output(prepare, workspace):
    prepare("a")()
    shutil.rmtree(workspace, ignore_errors=True)
    prepare("b")()
    assert b"b" * 50_000 in read_files(OUT).values()


def test_train_command_work_directory_with_foreign_file_refuses():
    Path("final").mkdir()
    Path("final/thesis.docx").write_text("my own")
    result = run_command("train", "--data", "data", "--out", OUT, "--work", ".")
    assert result.exit_code == 1 and "thesis.docx is not part of a checkpoint" in result.output
