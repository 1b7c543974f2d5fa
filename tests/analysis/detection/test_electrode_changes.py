import numpy as np
import pytest

import isoline
from isoline.learning.datasets.perturbations import change_electrodes

each_change = pytest.mark.parametrize(
    "mixing",
    [[[0, 1], [1, 0]], [[-1, 0], [0, 1]], [[2, 0], [0, 2]], [[0.5, 0], [0, 0.5]]],
    ids=["swapped", "inverted", "doubled", "halved"],
)


@each_change
def test_analyze_electrode_change_moves_reference(data, mixing):
    """This subject's resting ST level is over 200 uV, so each change moves it as an episode would."""
    recording = isoline.open_recording(data / "nsrdb" / "16483.hea")
    analysis = isoline.analyze(change_electrodes(recording, 3605.0, np.array(mixing)))
    level_uv, reference_uv = analysis.rows.st_uv[:, 0], analysis.trend.st_reference_uv[:, 0]
    step_uv = np.nanmedian(level_uv[362:380]) - np.nanmedian(level_uv[340:358])
    assert abs(step_uv) > 100
    assert np.nanmedian(reference_uv[362:380]) - np.nanmedian(reference_uv[340:358]) == pytest.approx(
        step_uv, rel=0.3
    )
    assert not [
        episode for episode in analysis.episodes if episode.onset_s < 3900 and episode.offset_s > 3300
    ]


@each_change
def test_analyze_electrode_change_keeps_real_episodes(data, mixing):
    """The change comes two minutes before an episode, which therefore needs the earlier reference."""
    recording = isoline.open_recording(data / "edb" / "e0103.hea")
    expected = isoline.analyze(recording).episodes
    changed = change_electrodes(recording, expected[1].onset_s - 125.0, np.array(mixing))
    analysis = isoline.analyze(changed)
    assert [episode.kind for episode in analysis.episodes] == [episode.kind for episode in expected]
    assert [episode.extremum_s for episode in analysis.episodes] == pytest.approx(
        [episode.extremum_s for episode in expected], abs=30
    )
    assert isoline.explain(changed, analysis, expected[1].extremum_s).completeness_error < 0.05
