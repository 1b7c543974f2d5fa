import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

from isoline_app.rendering.curves import decimate_min_max
from isoline_app.rendering.ecg_grid import PaperScale, paint_trace


def find_trace_pixels(millivolts, scale):
    """Returns the x and y of every dark pixel."""
    image = QImage(400, 200, QImage.Format.Format_Grayscale8)
    image.fill(Qt.GlobalColor.white)
    with QPainter(image) as painter:
        paint_trace(painter, 0, 150, millivolts, 1000.0, scale, "black")
    y, x = np.nonzero(np.frombuffer(image.constBits(), np.uint8).reshape(200, 400) < 160)
    return x, y


@pytest.mark.parametrize(("speed_mm_per_s", "gain_mm_per_mv"), [(25, 10), (50, 20), (25, 5)])
def test_paint_trace_unit_pulse_has_true_scale(qapp, speed_mm_per_s, gain_mm_per_mv):
    pulse_mv = np.repeat([0.0, 1.0, 0.0], [400, 1000, 400])
    x, y = find_trace_pixels(pulse_mv, PaperScale(4.0, speed_mm_per_s, gain_mm_per_mv))
    assert np.ptp(y) == pytest.approx(4 * gain_mm_per_mv, abs=1.5)
    assert np.ptp(x[y < 145]) == pytest.approx(4 * speed_mm_per_s, abs=2)


def test_paint_trace_nan_leaves_gap(qapp):
    x, _ = find_trace_pixels(np.repeat([0.0, np.nan, 0.0], 1000), PaperScale(4.0))
    assert {50, 250} <= set(x)
    assert not ((x > 103) & (x < 197)).any()


def test_decimate_min_max_single_sample_spike_is_kept():
    y = np.zeros(10_000)
    y[[4321, 777]] = 5, -3
    x, decimated = decimate_min_max(np.arange(10_000), y, 300)
    assert len(decimated) < 700
    assert (x[decimated.argmax()], x[decimated.argmin()]) == (4321, 777)
