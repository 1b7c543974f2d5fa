from pathlib import Path

import nbformat
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

PATH = Path(__file__).parents[2] / "examples" / "tour.ipynb"
FINAL_CHECKS = """
assert len(frames["episodes"]) > 0 and set(index.status) == {"analysed"}
assert abs(notes.time_s[0] - settled.onset_s[0]) < 0.01 and notes.text[0].startswith("(ST")
assert settled.peak_uv.notna().all() and len(scores.to_frames()["recordings"]) == 2
"""


@pytest.fixture
def notebook():
    notebook = nbformat.read(PATH, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.insert(-1, nbformat.v4.new_code_cell(FINAL_CHECKS))
    return notebook


def test_notebook_real_records_run_in_kernel_and_show_plots(notebook, data, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    NotebookClient(notebook, timeout=600, startup_timeout=300).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "e0103.hea" in outputs[0]["text/plain"]
    assert "<b>Analysis:</b>" in outputs[1]["text/html"]
    assert sum("image/png" in output for output in outputs) == 3


def test_notebook_without_data_sets_runs_on_simulator(notebook, monkeypatch):
    """In this process, which saves a second kernel's start."""
    monkeypatch.delenv("ISOLINE_DATA", raising=False)
    namespace = {}
    exec("\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code"), namespace)
    pyplot.close("all")
    assert namespace["source"].simulated
