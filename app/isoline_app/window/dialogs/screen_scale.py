from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QSlider, QWidget

from isoline_app.rendering.ecg_grid import paint_grid
from isoline_app.rendering.theme import get_theme
from isoline_app.window.canvas import Canvas
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.state.preferences import Preferences
from isoline_app.window.widgets import make_label

PLAUSIBLE_PX_PER_MM = (2.5, 7.0)
DEFAULT_PX_PER_MM = 96 / 25.4
RULER_MM = 100


def get_screen_px_per_mm(widget: QWidget, preferences: Preferences) -> float:
    """The calibrated scale, or else the screen's if plausible; a remote desktop's often is not."""
    reported = widget.screen().physicalDotsPerInch() / 25.4
    fallback = reported if PLAUSIBLE_PX_PER_MM[0] <= reported <= PLAUSIBLE_PX_PER_MM[1] else DEFAULT_PX_PER_MM
    return preferences.get_value(_get_preference_key(widget), 0.0) or fallback


def _get_preference_key(widget: QWidget) -> str:
    screen = widget.screen()
    return f"px_per_mm/{screen.name()} {screen.size().width()}x{screen.size().height()}".replace("\\", "")


class ScreenScaleDialog(FormDialog):
    def __init__(self, preferences: Preferences, parent: QWidget) -> None:
        super().__init__(parent, "True scale on this screen")
        self._preferences = preferences
        low, high = (round(limit * RULER_MM) for limit in PLAUSIBLE_PX_PER_MM)
        self.length_px = QSlider(Qt.Orientation.Horizontal)
        self.length_px.setMinimum(low)
        self.length_px.setMaximum(high)
        self.length_px.setAccessibleName("Length")
        self.length_px.setValue(round(get_screen_px_per_mm(parent, preferences) * RULER_MM))
        hint = make_label(
            f"Hold a ruler to the screen, and move the slider until the paper is {RULER_MM} mm wide."
        )
        ruler = _Ruler(self.length_px)
        self.lay_out(hint, ruler, self.length_px, accept_text="Save")

    def submit_input(self) -> None:
        self._preferences.set_value(_get_preference_key(self), self.length_px.value() / RULER_MM)


class _Ruler(Canvas):
    def __init__(self, length_px: QSlider) -> None:
        super().__init__("Ruler")
        self._length_px = length_px
        self.setFixedSize(length_px.maximum() + 2, 72)
        length_px.valueChanged.connect(self.redraw)

    def paint_background(self, painter: QPainter) -> None:
        width = self._length_px.value()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_grid(painter, QRectF(1, 1, width, width / 10), width / RULER_MM, get_theme())
