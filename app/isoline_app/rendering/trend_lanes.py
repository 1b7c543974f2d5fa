"""The lanes that every analysis has."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.explanation.results import Explanation
from isoline.analysis.results import Analysis
from isoline.common.formatting import format_heart_rate, format_microvolts, format_percent, format_signed
from isoline.review.visibility import Visibility
from isoline.signal.measurements import ROW_S, Quality
from isoline_app.rendering.curves import make_diverging_table
from isoline_app.rendering.lane import Lane, LaneFrame, find_row_spans
from isoline_app.rendering.series import Series
from isoline_app.rendering.shapes import Bars, Heatmap, Label, Shape, ShapeStyle, stack_rows
from isoline_app.rendering.theme import make_translucent

MAX_ST_LANE_COUNT = 3
"""With more leads, a heat map shows all leads and one lane shows the selected lead."""
SATURATION_UV = 200.0
QUALITY_TEXTS = {
    Quality.READABLE: "readable",
    Quality.GAP: "no signal",
    Quality.FLAT: "flat line",
    Quality.CLIPPED: "clipped",
    Quality.NOISE: "noise",
    Quality.WANDER: "wander",
    Quality.TOO_FEW_BEATS: "too few beats",
    Quality.PACED: "paced",
    Quality.BUNDLE_BRANCH_BLOCK: "bundle branch block",
    Quality.VENTRICULAR_RHYTHM: "ventricular rhythm",
    Quality.CALIBRATION: "calibration",
    Quality.FILTERED: "high-pass filter",
}


class TrendLanes:
    """The lanes of one analysis. Each is created once, since its min/max pyramid covers the recording."""

    def __init__(self, analysis: Analysis, visibility: Visibility) -> None:
        self._model_lanes: list[Lane] = (
            [IschemiaLane(analysis), ForecastLane(analysis)] if visibility.shows_model else []
        )
        self._measurement_lanes: list[Lane] = [HeartRateLane(analysis), QualityLane(analysis)]
        hide_reference = not visibility.shows_reference(analysis.settings)
        self._get_st_lane = cache(partial(StLane, analysis, hide_reference=hide_reference))
        self._lead_count = len(analysis.lead_names)
        self._lead_map = (
            LeadMapLane(analysis, hide_reference) if self._lead_count > MAX_ST_LANE_COUNT else None
        )

    def get_lanes(self, lead: int) -> list[Lane]:
        if self._lead_map is None:
            return [
                *self._model_lanes,
                *map(self._get_st_lane, range(self._lead_count)),
                *self._measurement_lanes,
            ]
        self._lead_map.selected_lead = lead
        return [*self._model_lanes, self._lead_map, self._get_st_lane(lead), *self._measurement_lanes]


class IschemiaLane(Lane):
    title = "Ischemia"
    ticks = ((0.0, "0"), (1.0, "100%"))

    def __init__(self, analysis: Analysis) -> None:
        self.tooltip_text = (
            "Filled: the model’s probability of ischemia now. Line: that of any ST episode, rate-related "
            "ones included. Dotted: the level of the line from which an episode is listed. "
        )
        self.tooltip_text += analysis.model.describe_validation("episodes")
        self._series = Series(analysis.trend.ischemia_probability)
        self._episode_series = Series(analysis.trend.episode_probability)
        self._threshold = analysis.model.thresholds["episode"]

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        yield frame.make_guide(self._threshold)
        yield frame.make_line(self._episode_series, frame.colours.mimic)
        yield frame.make_fill(self._series, None, frame.colours.ischemic, 0.25)
        yield frame.make_line(self._series, frame.colours.ischemic)

    def format_value(self, time_s: float) -> str:
        return format_percent(self._series.get_value(time_s))


class ForecastLane(Lane):
    title = "Forecast"
    weight = 0.9
    ticks = IschemiaLane.ticks

    def __init__(self, analysis: Analysis) -> None:
        self.note = analysis.model.describe_validation("forecast")
        self.tooltip_text = f"The probability of an onset within 20 minutes. {self.note}"
        self._series = Series(analysis.trend.forecast_probability)
        self._alert_threshold = analysis.model.thresholds.get("forecast_alert")

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        if self._alert_threshold is not None:
            yield frame.make_guide(self._alert_threshold)
        yield frame.make_line(self._series, frame.colours.forecast)

    def format_value(self, time_s: float) -> str:
        return format_percent(self._series.get_value(time_s))


class StLane(Lane):
    weight = 1.35

    def __init__(self, analysis: Analysis, lead: int, hide_reference: bool) -> None:
        self.lead = lead
        self.title = f"ST {analysis.lead_names[lead]}"
        level_uv = np.where(analysis.readable[:, lead], analysis.rows.st_uv[:, lead], np.nan)
        self._level = Series(level_uv)
        self._reference = None if hide_reference else Series(analysis.trend.st_reference_uv[:, lead])
        self._deviation = Series(analysis.trend.st_deviation_uv[:, lead])
        self.tooltip_text = "ST level in µV. Values beyond the scale run along its edge."
        if not hide_reference:
            self.tooltip_text += " The blue line is the patient’s own reference, and Δ the deviation from it."
        self.low, self.high = _compute_axis_range(level_uv, 100.0, -100.0, 100.0)
        self.ticks = tuple((value, format_signed(value)) for value in (self.low, self.high, 0.0))

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        yield frame.make_guide(0.0)
        if self._reference is not None:
            yield frame.make_fill(self._level, self._reference, frame.colours.reference, 0.22)
            yield frame.make_line(self._reference, frame.colours.reference)
        yield frame.make_line(self._level, frame.colours.trace, 1.2)

    def format_value(self, time_s: float) -> str:
        level_uv, deviation_uv = self._level.get_value(time_s), self._deviation.get_value(time_s)
        if self._reference is None or not math.isfinite(deviation_uv):
            return format_microvolts(level_uv)
        return f"{format_microvolts(level_uv)}\nΔ {format_signed(deviation_uv)}"


class LeadMapLane(Lane):
    """A heat map with one row per lead."""

    weight = 2.9
    note = "Orange: up. Blue: down."

    def __init__(self, analysis: Analysis, hide_reference: bool) -> None:
        self._lead_names = analysis.lead_names
        self.selected_lead = 0
        self.title = "ST" if hide_reference else "ΔST"
        values_uv = analysis.rows.st_uv if hide_reference else analysis.trend.st_deviation_uv
        self._series = Series(np.where(analysis.readable, values_uv, np.nan), is_continuous=False)
        self.tooltip_text = (
            f"ST {'level' if hide_reference else 'deviation'} in each lead: orange is up, blue is down, "
            f"grey is unreadable. Full colour is {SATURATION_UV:.0f} µV. Click a row to see that lead below."
        )

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        axis, colours = frame.axis, frame.colours
        minima, maxima = self._series.get_column_ranges(axis)
        values_uv = np.where(maxima > -minima, maxima, minima).T
        indices = np.where(np.isnan(values_uv), 255, 127 + np.clip(values_uv / SATURATION_UV, -1, 1) * 127)
        table = [
            *make_diverging_table(colours.accent, colours.ischemic),
            make_translucent(colours.unreadable, 0.35).rgba(),
        ]
        # Columns after the analysed rows are transparent, not unreadable.
        indices[:, axis.column_edges_s[:-1] >= len(self._series.values) * ROW_S] = 127
        yield Heatmap(indices.astype(np.uint8, order="C"), table, frame.top, frame.bottom)
        # If the rows are lower than the text, only every few are named, and the selected one is among them.
        row_height = frame.height / len(self._lead_names)
        step = math.ceil((frame.metrics.capHeight() + 3) / row_height)
        for lead in range(self.selected_lead % step, len(self._lead_names), step):
            name = self._lead_names[lead][-3:].strip()
            colour = colours.accent if lead == self.selected_lead else colours.muted
            x = axis.left - frame.metrics.horizontalAdvance(name) - 4
            yield Label(name, x, frame.top + (lead + 0.5) * row_height, colour)

    def get_lead_at(self, fraction_from_top: float) -> int | None:
        return min(int(fraction_from_top * len(self._lead_names)), len(self._lead_names) - 1)


class HeartRateLane(Lane):
    title = "Heart rate"

    def __init__(self, analysis: Analysis) -> None:
        self._series = Series(analysis.rows.heart_rate_bpm)
        self.low, self.high = _compute_axis_range(analysis.rows.heart_rate_bpm, 20.0, 60.0, 100.0)
        self.ticks = tuple((value, f"{value:.0f}") for value in (self.low, self.high))

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        yield frame.make_line(self._series, frame.colours.normal)

    def format_value(self, time_s: float) -> str:
        return format_heart_rate(self._series.get_value(time_s))


class QualityLane(Lane):
    title = "Unreadable"
    fixed_height = 16

    def __init__(self, analysis: Analysis) -> None:
        self.tooltip_text = "Grey where ST cannot be read, in one row for each lead."
        self._spans_s = [find_row_spans(~readable) for readable in analysis.readable.T]
        self._quality = analysis.rows.quality
        self._lead_names = analysis.lead_names

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        row_height = (frame.height - 2) / len(self._spans_s)
        for lead, spans_s in enumerate(self._spans_s):
            top = frame.top + 1 + lead * row_height
            yield frame.make_spans(
                spans_s, ShapeStyle(frame.colours.unreadable), y_range=(top, top + row_height)
            )

    def format_value(self, time_s: float) -> str:
        row = int(time_s // ROW_S)
        if not 0 <= row < len(self._quality):
            return ""
        return "\n".join(
            f"{name}: {QUALITY_TEXTS[code]}"
            for name, code in zip(self._lead_names, self._quality[row], strict=True)
        )


class AttentionLane(Lane):
    title = "Baseline"
    fixed_height = 16
    tooltip_text = "The minutes that the model's attention chose as the reference for the explained time."

    def __init__(self, get_explanation: Callable[[], Explanation | None]) -> None:
        self._get_explanation = get_explanation

    def make_shapes(self, frame: LaneFrame) -> Iterator[Shape]:
        explanation = self._get_explanation()
        if explanation is None or len(explanation.temporal_time_s) < 2:
            return
        axis, time_s = frame.axis, explanation.temporal_time_s
        weights = np.nan_to_num(explanation.temporal_attention)
        width_s = max(float(np.abs(np.diff(time_s)).min()), axis.pixel_s)
        start_s, stop_s = np.clip([time_s, time_s + width_s], axis.start_s, axis.stop_s)
        top_y = frame.bottom - weights / max(weights.max(), 1e-9) * (frame.height - 2)
        bars = stack_rows(start_s, stop_s, top_y, frame.bottom)
        yield Bars(ShapeStyle(frame.colours.accent), bars[:, start_s < stop_s])


def _compute_axis_range(values: NDArray, step: float, low: float, high: float) -> tuple[float, float]:
    """Extends `low` and `high` to multiples of `step`, as one scale for the whole recording."""
    finite = values[np.isfinite(values)]
    if len(finite):
        # Up to two outlier rows may exceed the range; the shortest episode is longer than that.
        outlier_count = min(2, (len(finite) - 1) // 50)
        minimum, maximum = np.partition(finite, (outlier_count, -1 - outlier_count))[
            [outlier_count, -1 - outlier_count]
        ]
        low, high = min(low, math.floor(minimum / step) * step), max(high, math.ceil(maximum / step) * step)
    return low, high
