from dataclasses import replace

import pytest

from isoline.analysis import cache
from isoline.analysis.episodes import measure_span
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import EpisodeKind
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import StChange, simulate, write_edf
from tests.support.windows import EPISODE_SPANS_S, WindowDriver


@pytest.fixture
def launch(qtbot):
    """Opens windows, and closes them and their threads afterwards."""
    drivers = []

    def launch(*paths, **options):
        drivers.append(WindowDriver(*paths, **options))
        return drivers[-1]

    yield launch
    for driver in drivers:
        driver.close()


@pytest.fixture
def real_holter_path(data):
    """For tests of what the model finds, or of a patient's details."""
    return data / "edb" / "e0103.hea"


@pytest.fixture(scope="session")
def holter_path(tmp_path_factory):
    """A simulated hour with ST depression in each of `EPISODE_SPANS_S`."""
    changes = [StChange(*span, {"II": -200, "V5": -150}) for span in EPISODE_SPANS_S]
    return write_edf(simulate(3600, st_changes=changes), tmp_path_factory.mktemp("holter") / "holter.edf")


@pytest.fixture(scope="session")
def holter_analysis(holter_path, tmp_path_factory):
    """A session fixture runs before the `workspace` fixture, so it isolates the workspace itself."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ISOLINE_WORKSPACE", str(tmp_path_factory.mktemp("workspace")))
        return analyze(open_recording(holter_path))


@pytest.fixture
def stubbed_analysis(holter_analysis, monkeypatch):
    """The analysis with fixed candidates, so that a review test does not depend on the model."""
    episodes = tuple(measure_span(holter_analysis, *span, EpisodeKind.ISCHEMIC) for span in EPISODE_SPANS_S)
    analysis = replace(holter_analysis, episodes=episodes)
    monkeypatch.setattr(cache, "analyze_cached", lambda recording, **_: analysis)
    return analysis


@pytest.fixture
def label_path(tmp_path):
    """Four ischemic episodes, none of them in `EPISODE_SPANS_S`."""
    rows = (f"{onset_s},{onset_s + 100},ischemic,V5\n" for onset_s in (1600, 1750, 1900, 2050))
    path = tmp_path / "labels.csv"
    path.write_text("onset_s,offset_s,kind,leads\n" + "".join(rows))
    return path


@pytest.fixture
def review_driver(launch, holter_path, stubbed_analysis):
    """A window with a named reviewer, in which the first of three candidates is selected."""
    return launch(holter_path).set_reviewer().wait_for_analysis()
