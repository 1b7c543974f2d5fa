from PySide6.QtWidgets import QCheckBox, QFormLayout, QSpinBox, QWidget

from isoline.errors import IsolineError
from isoline.signal.measurements import BEAT_TIME_S, MeasurementPoints
from isoline_app.window.dialogs.prompt import FormDialog
from isoline_app.window.widgets import make_label, make_row

MIN_SEPARATION_S = 0.01
POINTS = {
    "isoelectric_s": ("&Isoelectric point", -0.08),
    "j_point_s": ("&J point", 0.05),
    "st_point_s": ("&ST point", 0.13),
}
"""Each point's label, and its default time if none was measured."""


def get_allowed_range_s(points: MeasurementPoints, name: str) -> tuple[float, float]:
    """The isoelectric point lies before the QRS complex, J after its peak, and ST after J."""
    first_s, last_s = BEAT_TIME_S[[2, -3]].tolist()
    if name == "isoelectric_s":
        return first_s, -MIN_SEPARATION_S
    if name == "j_point_s":
        return MIN_SEPARATION_S, (points.st_point_s or last_s) - MIN_SEPARATION_S
    return (points.j_point_s or 0.0) + MIN_SEPARATION_S, last_s


class PointsDialog(FormDialog):
    """The keyboard alternative to dragging the points in the beat view."""

    def __init__(
        self, manual_points: MeasurementPoints, current_points: MeasurementPoints, parent: QWidget
    ) -> None:
        super().__init__(parent, "Measurement points", 380)
        self._fields: dict[str, tuple[QSpinBox, QCheckBox]] = {}
        form = QFormLayout()
        for name, (text, default_s) in POINTS.items():
            low_ms, high_ms = (
                round(1000 * limit_s) for limit_s in get_allowed_range_s(MeasurementPoints(), name)
            )
            time_ms = QSpinBox(minimum=low_ms, maximum=high_ms, singleStep=4, suffix=" ms")
            time_ms.setValue(round(1000 * (getattr(current_points, name) or default_s)))
            automatic = QCheckBox("Automatic")
            automatic.setChecked(getattr(manual_points, name) is None)
            time_ms.valueChanged.connect(lambda _, box=automatic: box.setChecked(False))
            caption = make_label(text, wrap=False)
            caption.setBuddy(time_ms)
            form.addRow(caption, make_row(time_ms, automatic))
            self._fields[name] = time_ms, automatic
        hint = make_label(
            "From the middle of the QRS complex, for every lead and the whole recording.", "muted"
        )
        self.lay_out(hint, form, accept_text="Measure again")

    @property
    def points(self) -> MeasurementPoints:
        fields = self._fields.items()
        return MeasurementPoints(
            **{name: ms.value() / 1000 for name, (ms, automatic) in fields if not automatic.isChecked()}
        )

    def submit_input(self) -> None:
        st_point_s = self.points.st_point_s
        if st_point_s is not None and st_point_s <= self._fields["j_point_s"][0].value() / 1000:
            raise IsolineError("The ST point must lie after the J point.")
