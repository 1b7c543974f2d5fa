import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

from isoline.errors import IsolineError
from isoline_app import self_test
from isoline_app.cli import main


def test_self_test_working_installation_passes_without_touching_workspace(qapp, tmp_path, workspace):
    result = CliRunner().invoke(main, ["self-test", "--offscreen", "--out", str(tmp_path / "results")])

    assert result.exit_code == 0, result.output
    assert result.output.count("\nok ") == 7
    assert {"self-test.txt", "report.pdf", "window.png"} <= {path.name for path in tmp_path.glob("results/*")}
    assert not workspace.exists()


def test_self_test_failed_check_is_named_and_others_run(monkeypatch):
    def raise_import_error():
        raise ImportError("DLL load failed")

    checks = {"Model": raise_import_error, "Store": lambda: "fine"}
    monkeypatch.setattr(self_test.SelfTest, "__init__", lambda self, _: setattr(self, "checks", checks))
    result = CliRunner().invoke(main, ["self-test"])

    assert result.exit_code == 1
    assert "FAILED  Model         ImportError: DLL load failed\nok      Store" in result.output


def test_check_model_corrupt_graph_raises(tmp_path, monkeypatch):
    model = shutil.copytree(self_test.BUNDLED_MODEL, tmp_path / "model")
    graph = next(model.glob("*.onnx"))
    graph.write_bytes(graph.read_bytes()[:-1])
    monkeypatch.setattr(self_test, "BUNDLED_MODEL", model)

    with pytest.raises(IsolineError, match=graph.name):
        self_test.SelfTest(tmp_path).check_model()


def test_check_measurements_wrong_st_level_raises(tmp_path):
    checks = self_test.SelfTest(tmp_path)
    rows = checks.analysis.rows
    checks.analysis = replace(checks.analysis, rows=replace(rows, st_uv=rows.st_uv + 30))

    with pytest.raises(IsolineError, match="ST level"):
        checks.check_measurements()
