"""The time after reperfusion, as lanes on the shared time axis."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRectF

from isoline.analysis.results import Analysis
from isoline.clinical import ST_RESOLUTION_EDGES_PERCENT
from isoline.risk.assessment import RiskAssessment
from isoline.risk.descriptions import format_integer, format_stratum
from isoline.risk.model import Stratum
from isoline.risk.rhythm import count_ventricular_beats_per_row
from isoline.risk.row_statistics import smooth_rows
from isoline.risk.st_resolution import ResolutionClass
from isoline.risk.stratification import ROLLING_RULE
from isoline_app.rendering.lane import Lane, LaneFrame
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Label, Shape, ShapeStyle

STRATUM_COLOURS = {Stratum.LOW: "confirmed", Stratum.INTERMEDIATE: "uncertain", Stratum.HIGH: "ischemic"}
VARIABILITY_SMOOTHING_S = 120.0


def make_risk_lanes(analysis: Analysis, assessment: RiskAssessment) -> list[Lane]:
    return [StratumLane(analysis, assessment), ResolutionLane(assessment), RecoveryLane(analysis, assessment)]


class StratumLane(Lane):
    title = "Risk"
    tooltip_text = ROLLING_RULE
    fixed_height = 17

    def __init__(self, analysis: Analysis, assessment: RiskAssessment) -> None:
        self._assessment = assessment
        self._end_s = analysis.duration_s

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        axis, steps = frame.axis, self._assessment.steps
        for step, stop_s in zip(steps, [*(step.time_s for step in steps[1:]), self._end_s], strict=True):
            if max(step.time_s, axis.start_s) >= min(stop_s, axis.stop_s):
                continue
            rect = axis.to_rect((step.time_s, stop_s), frame.top + 1, frame.height - 1)
            yield frame.make_rectangles(
                ShapeStyle(getattr(frame.colours, STRATUM_COLOURS[step.stratum]), 0.22), rect
            )
            name = format_stratum(step.stratum)
            for text in (f"{name}: {step.reason}", name, name[0]):
                if frame.metrics.horizontalAdvance(text) + 8 < rect.width():
                    yield Label(text, rect.left() + 4, rect.center().y(), frame.colours.text)
                    break


class ResolutionLane(Lane):
    title = "Resolution"
    tooltip_text = (
        "The fall in summed ST elevation since before treatment. Squares are the readings at 30, 60, 90 and "
        "180 minutes; shading is renewed elevation."
    )
    weight = 2.6
    low, high = -20.0, 100.0
    ticks = tuple((value, f"{value:.0f}%") for value in (*ST_RESOLUTION_EDGES_PERCENT, 100.0, 0.0))

    def __init__(self, assessment: RiskAssessment) -> None:
        self._assessment = assessment
        self._percent = Series(assessment.course.resolution.percent)
        self.note = assessment.course.resolution.limit or ""

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        axis, colours = frame.axis, frame.colours
        course, reperfusion = self._assessment.course, self._assessment.reperfusion
        renewed_s = [(renewed.onset_s, renewed.offset_s) for renewed in course.resolution.renewed]
        yield frame.make_spans(renewed_s, ShapeStyle(colours.ischemic, 0.15))
        yield from map(frame.make_guide, ST_RESOLUTION_EDGES_PERCENT)
        yield frame.make_line(self._percent, colours.accent, 1.6)
        # The size makes this style distinct from that of the findings, which lie below the curves.
        style = ShapeStyle(colours.text, size=frame.metrics.capHeight() * 0.6)
        yield frame.make_spans([reperfusion.time_s] * 2, style)
        if axis.start_s <= reperfusion.time_s <= axis.stop_s and not self.note:
            text, y = reperfusion.treatment.capitalize(), frame.top + frame.metrics.height() / 2
            x = min(axis.to_x(reperfusion.time_s) + 3, axis.right - frame.metrics.horizontalAdvance(text))
            yield Label(text, x, y, colours.text)
        for reading in course.readings:
            if reading.resolution_class is not None and axis.start_s <= reading.time_s <= axis.stop_s:
                x, y = axis.to_x(reading.time_s), float(frame.to_y(reading.resolution_percent))
                yield frame.make_rectangles(
                    style, QRectF(x - style.size / 2, y - style.size / 2, style.size, style.size)
                )

    def format_value(self, time_s: float) -> str:
        percent = self._percent.get_value(time_s)
        return f"{ResolutionClass.from_percent(percent) or ''}\n{format_integer(percent, '%')}".strip()


class RecoveryLane(Lane):
    title = "HRV, PVC"
    tooltip_text = (
        "The line is RMSSD in ms. Bars are ventricular beats (full height: 10 in 10 s), and arrows are runs."
    )
    ticks = ((0.0, "0"), (80.0, "80"))
    high = 80.0

    def __init__(self, analysis: Analysis, assessment: RiskAssessment) -> None:
        is_after_reperfusion = analysis.time_s >= assessment.reperfusion.time_s
        rmssd_ms = np.where(is_after_reperfusion, analysis.rows.rmssd_ms, np.nan)
        self._rmssd = Series(smooth_rows(rmssd_ms, VARIABILITY_SMOOTHING_S))
        ventricular_counts = count_ventricular_beats_per_row(analysis)
        bar_heights = np.where(
            is_after_reperfusion & (ventricular_counts > 0), ventricular_counts * self.high / 10, np.nan
        )
        self._ventricular = Series(bar_heights, is_continuous=False)
        self._runs_s = np.array([run.onset_s for run in assessment.course.runs])

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        colours, size = frame.colours, frame.metrics.capHeight()
        _, maxima = self._ventricular.get_column_ranges(frame.axis)
        yield frame.make_area(maxima, 0.0, ShapeStyle(colours.mimic))
        yield frame.make_line(self._rmssd, colours.trace)
        yield frame.make_pointers(self._runs_s, frame.bottom - size, -size, colours.ischemic)

    def format_value(self, time_s: float) -> str:
        return format_integer(self._rmssd.get_value(time_s), " ms")
