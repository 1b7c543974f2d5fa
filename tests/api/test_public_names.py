import ast
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import isoline
from isoline.analysis.cache import analyze_cached
from tests.support.reviews import create_blank_recording

SAMPLES, RECORDING = np.zeros((500, 2)), create_blank_recording()


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: isoline.analyze(SAMPLES), "not ndarray.*recording_from_array"),
        (lambda: isoline.analyze(["a.edf", "b.edf"]), "analyze_cohort"),
        (lambda: isoline.analyze(RECORDING, model="best"), "one of the models: bundled"),
        (lambda: analyze_cached(SAMPLES), "recording_from_array"),
        (lambda: isoline.analyze_cohort([RECORDING], "out"), r"isoline\.analyze\(recording\)"),
        (lambda: isoline.analyze_cohort(SAMPLES, "out"), "recording_from_array"),
        (lambda: isoline.open_recording(SAMPLES), "recording_from_array"),
        (lambda: isoline.open_recording("a.txt", {"unit": "uV"}), r"isoline\.ReadOptions"),
        (lambda: isoline.explain(RECORDING, RECORDING, 10), r"isoline\.analyze\(recording\)"),
        (lambda: isoline.estimate_risk({"age_years": 70}), r"isoline\.Covariates"),
        (lambda: isoline.export_reviews("workspace", "out"), r"isoline\.Store\(directory\)"),
        (lambda: isoline.export_reviews(isoline.Store(), "out", reviewers="A"), "must be a list"),
        (lambda: isoline.measure_agreement(isoline.Store(), [RECORDING]), r"recordings\.register"),
        (lambda: isoline.ReviewSession(isoline.Store(), RECORDING, "A"), r"recordings\.register"),
        (lambda: isoline.Store(5), "a path"),
    ],
)
def test_public_call_wrong_type_raises_naming_right_call(call, advice):
    with pytest.raises(isoline.IsolineError, match=advice):
        call()


def test_explain_other_recording_raises(analysis):
    with pytest.raises(isoline.IsolineError, match="not the recording of this analysis"):
        isoline.explain(RECORDING, analysis, 1300)


def test_store_directory_as_text_is_separate_from_default(tmp_path):
    with isoline.Store(str(tmp_path / "study")) as store:
        store.recordings.register(RECORDING)
    assert len(isoline.Store(tmp_path / "study").recordings.list_all()) == 1
    assert isoline.Store().recordings.list_all() == []


def test_public_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(isoline.analyze)) is isoline.analyze


def test_stub_file_lists_every_public_name_with_its_module():
    stub_path = Path(isoline.__file__).with_suffix(".pyi")
    imports = [node for node in ast.parse(stub_path.read_text()).body if isinstance(node, ast.ImportFrom)]
    assert {alias.asname: node.module for node in imports for alias in node.names} == isoline._MODULE_BY_NAME
    assert stub_path.with_name("py.typed").exists()


def test_package_import_and_help_load_no_numeric_library():
    script = "import sys, isoline_app.cli; print({'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
