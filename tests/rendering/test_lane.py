import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtGui import QFont, QFontMetricsF

from isoline_app.rendering.lane import LaneFrame
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Area
from isoline_app.rendering.theme import LIGHT
from isoline_app.rendering.time_axis import TimeAxis

pytestmark = pytest.mark.usefixtures("qapp")
ROW_COUNT = 120_960


def make_frame(start_s, stop_s):
    return LaneFrame(TimeAxis(0, 800, start_s, stop_s), 0, 100, LIGHT, QFontMetricsF(QFont()), -300, 0)


@given(row=st.integers(2, ROW_COUNT - 2), before_s=st.floats(1, 2e6), after_s=st.floats(120, 2e6))
def test_make_line_single_deviant_row_is_visible_at_every_zoom(row, before_s, after_s):
    values = np.zeros(ROW_COUNT, np.float32)
    values[row - 1], values[row] = np.nan, -300
    frame = make_frame(max(10 * row - before_s, 0), 10 * row + after_s)
    time_s, *_, bottom_y = frame.make_line(Series(values), "black").coordinates
    assert len(time_s) < 1300
    assert np.nanmax(bottom_y) == pytest.approx(frame.to_y(-300), abs=0.51)
    assert time_s[np.nanargmax(bottom_y)] == pytest.approx(10 * row + 5, abs=2 * frame.axis.pixel_s)


@pytest.mark.parametrize("stop_s", [3000, 300_000])
def test_make_fill_missing_and_unanalysed_rows_are_gaps(stop_s):
    third = stop_s // 30
    frame, values = make_frame(0, stop_s), np.repeat([np.nan, -100.0], third)
    area = frame.make_fill(Series(values), None, "black", 0.5)
    time_s, top_y, _ = area.coordinates
    filled_s = time_s[np.isfinite(top_y)]
    assert isinstance(area, Area)
    assert (filled_s.min(), filled_s.max()) == pytest.approx((stop_s / 3, 2 * stop_s / 3), rel=0.01)


def test_make_line_zoomed_in_ends_at_frame_edges():
    time_s, y = make_frame(102, 222).make_line(Series(np.linspace(-300, 0, 100)), "black").coordinates
    assert (time_s.min(), time_s.max()) == (102, 222)
    assert np.isfinite(y).all()


def test_to_y_value_out_of_range_is_clamped_inside_frame():
    assert make_frame(0, 100).to_y([-1e6, 1e6]).tolist() == [99, 1]
