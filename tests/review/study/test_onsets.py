import numpy as np
import pytest

from isoline.analysis.pipeline import analyze
from isoline.recordings.loader import open_recording
from isoline.review.study.onsets import find_crossing, measure_beat_levels
from isoline.review.visibility import Visibility


def test_beat_levels_real_episode_match_trend_and_give_ordered_crossings(data):
    recording = open_recording(data / "edb" / "e0103.hea")
    full_analysis = analyze(recording)
    episode = max(full_analysis.episodes, key=lambda episode: abs(episode.peak_uv))
    analysis = Visibility(has_blind_mode=True).redact_analysis(full_analysis)
    lead = recording.lead_names.index(episode.leads[0])

    levels = measure_beat_levels(recording, analysis, episode.onset_s - 60, episode.offset_s + 60)
    trend_uv = analysis.trend.st_deviation_uv[(levels.time_s // 10).astype(int), lead]
    assert np.nanmedian(np.abs(levels.median_uv[lead] - trend_uv)) < 10

    def find_time_s(guide_uv, from_s, direction):
        return find_crossing(recording, analysis, lead, guide_uv, from_s, direction).time_s

    times_s = [
        find_time_s(guide_uv, episode.extremum_s, direction)
        for guide_uv, direction in ((50, -1), (100, -1), (100, 1), (50, 1))
    ]
    assert times_s == sorted(set(times_s))
    assert set(times_s) <= set(analysis.beats.time_s.tolist())
    assert (times_s[0], times_s[-1]) == pytest.approx((episode.onset_s, episode.offset_s), abs=60)
    assert find_time_s(50, times_s[0], 1) == times_s[-1]

    first_row = analysis.rows.get_index(episode.extremum_s) - 6
    analysis.trend.st_deviation_uv[first_row : first_row + 5] = np.nan
    assert find_time_s(50, times_s[0], 1) == times_s[-1]
