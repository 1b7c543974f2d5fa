from datetime import datetime

import pytest

from isoline.common.time_constants import DAY_S, HOUR_S
from isoline_app.rendering.time_axis import TimeAxis

START = datetime(2024, 3, 4, 22, 17, 30)


def test_find_ticks_known_start_gives_round_clock_times_and_day_at_midnight():
    times_s, texts = zip(*TimeAxis(0, 400, 0, 4 * HOUR_S).find_ticks(START, 90), strict=True)
    assert texts == ("23:00", "Tue 5 Mar", "01:00", "02:00")
    assert times_s[0] == pytest.approx(42.5 * 60)


def test_find_pixel_runs_short_span_in_14_days_has_min_width():
    runs = TimeAxis(0, 800, 0, 14 * DAY_S).find_pixel_runs([7 * DAY_S, 7 * DAY_S + 30], min_width=2)
    assert runs.tolist() == [[400, 402]]


def test_find_pixel_runs_overlapping_and_outside_spans_are_merged_and_clipped():
    spans_s = [(90, 500), (-50, 10), (5, 20), (200, 300)]
    assert TimeAxis(0, 100, 0, 100).find_pixel_runs(spans_s).tolist() == [[0, 20], [90, 100]]


def test_find_nights_start_at_night_includes_that_night():
    axis = TimeAxis(0, 400, 0, HOUR_S)
    assert axis.find_nights(START) == [(-1050, 8 * HOUR_S - 1050)]
    assert axis.find_nights(None) == []
