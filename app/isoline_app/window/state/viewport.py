"""The cursor and the visible time ranges. It synchronizes the overview, the lanes and the strip."""

from PySide6.QtCore import QObject, Signal

from isoline.common.time_constants import HOUR_S

MIN_SPAN_S = 120.0


class Viewport(QObject):
    cursor_changed = Signal()
    """The cursor or the strip around it has moved."""
    span_changed = Signal()
    """The time range of the lanes has changed."""

    def __init__(self, duration_s: float, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.duration_s = duration_s
        self.cursor_s = 0.0
        self.page_s = 8.0
        """The duration that the strip shows."""
        self.span_start_s = 0.0
        self.span_s = min(HOUR_S, duration_s)
        self._page_centre_s = 0.0

    @property
    def page_start_s(self) -> float:
        return _clamp(self._page_centre_s - self.page_s / 2, self.duration_s - self.page_s)

    @property
    def span_stop_s(self) -> float:
        return self.span_start_s + self.span_s

    def go_to(self, time_s: float) -> None:
        """Centres the strip on `time_s`, and scrolls the lanes if it is outside their range."""
        self._page_centre_s = _clamp(time_s, self.duration_s)
        self._set_cursor(time_s)

    def reset(self) -> None:
        self._set_span(0.0, HOUR_S)
        self.go_to(0.0)

    def move_cursor(self, time_s: float) -> None:
        """The strip scrolls only if `time_s` is outside its central 90%."""
        if 0.05 < (time_s - self.page_start_s) / self.page_s < 0.95:
            self._set_cursor(time_s)
        else:
            self.go_to(time_s)

    def scroll_strip(self, delta_s: float) -> None:
        self._page_centre_s = (
            _clamp(self.page_start_s + delta_s, self.duration_s - self.page_s) + self.page_s / 2
        )
        self._set_cursor(self.cursor_s + delta_s)

    def scroll_span(self, delta_s: float) -> None:
        self._set_span(self.span_start_s + delta_s, self.span_s)
        self.scroll_strip(delta_s)

    def centre_on(self, time_s: float) -> None:
        self._set_span(time_s - self.span_s / 2, self.span_s)
        self.go_to(time_s)

    def show_span(self, onset_s: float, offset_s: float, cursor_s: float) -> None:
        """Scrolls the lanes to the span, with a margin. The zoom is unchanged if the span fits."""
        span_s = max(self.span_s, 1.5 * (offset_s - onset_s))
        self._set_span((onset_s + offset_s - span_s) / 2, span_s)
        self.go_to(cursor_s)

    def zoom(self, factor: float, anchor_s: float | None = None) -> None:
        """A `factor` below 1 zooms in."""
        anchor_s = self.cursor_s if anchor_s is None else anchor_s
        span_s = self._clamp_span_s(self.span_s * factor)
        self._set_span(anchor_s - (anchor_s - self.span_start_s) * span_s / self.span_s, span_s)
        if not self.span_start_s <= self.cursor_s <= self.span_stop_s:
            self.go_to(anchor_s)

    def _clamp_span_s(self, span_s: float) -> float:
        return min(max(span_s, MIN_SPAN_S), self.duration_s)

    def _set_span(self, start_s: float, span_s: float) -> None:
        span_s = self._clamp_span_s(span_s)
        start_s = _clamp(start_s, self.duration_s - span_s)
        if (start_s, span_s) != (self.span_start_s, self.span_s):
            self.span_start_s, self.span_s = start_s, span_s
            self.span_changed.emit()

    def _set_cursor(self, time_s: float) -> None:
        self.cursor_s = _clamp(time_s, self.duration_s)
        if not self.span_start_s <= self.cursor_s <= self.span_stop_s:
            self._set_span(self.cursor_s - self.span_s / 2, self.span_s)
        self.cursor_changed.emit()


def _clamp(value: float, maximum: float) -> float:
    return float(max(min(value, maximum), 0.0))
