import matplotlib
import numpy as np
import pytest

import isoline
from isoline.recordings.simulation import StChange, simulate, write_edf

matplotlib.use("agg")


@pytest.fixture(scope="package")
def path(tmp_path_factory):
    """An episode, and then a gap."""
    simulation = simulate(2400, st_changes=[StChange(1200, 1500, {"V5": -300})], gaps_s=((2000, 2100),))
    return write_edf(simulation, tmp_path_factory.mktemp("api") / "holter.edf")


@pytest.fixture(scope="package")
def analysis(path, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOLINE_WORKSPACE", str(tmp_path_factory.mktemp("workspace")))
        return isoline.analyze(path, model="bundled")


@pytest.fixture
def millivolts(path):
    recording = isoline.open_recording(path)
    return np.column_stack([recording.read(name) for name in recording.lead_names])
