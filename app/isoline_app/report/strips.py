"""ECG strips at true scale: episodes beside their reference, findings and button presses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from isoline.analysis.reference import compute_reference_beat, get_mean_beat
from isoline.analysis.results import Analysis
from isoline.common.formatting import (
    format_clock_time,
    format_count,
    format_heart_rate,
    format_microvolts,
)
from isoline.review.marks import Mark
from isoline.review.report_content import ReportContent
from isoline.review.strip_plan import PlannedStrip, find_strip_start_s, plan_strips
from isoline.signal.filtering import read_for_display
from isoline.signal.measurements import ROW_S
from isoline.signal.pacing_spikes import read_spike_times
from isoline_app.rendering.beat_overlay import get_measurement_points, paint_beat_overlay
from isoline_app.rendering.ecg_grid import PaperScale, paint_calibration, paint_grid, paint_trace
from isoline_app.rendering.pacing_marks import paint_pacing_marks
from isoline_app.rendering.theme import LIGHT
from isoline_app.report.layout import MM, Block, Typesetter, keep_together, make_spacer

GAINS_MM_PER_MV = (10.0, 5.0, 2.5)
MAX_HEIGHT_MM = 60
MIN_HEIGHT_MM, MAIN_STRIP_TEXT_MM = 25, 25
LABEL_MM = 4
CALIBRATION_MM = 8
EPISODE_STRIP_MM = 75
GAP_MM = 2
REFERENCE_SEARCH_S = 30 * 60.0
SCALE_NOTE = (
    "25 mm/s and 10 mm/mV unless a strip says otherwise; the pulse is 1 mV by 200 ms. Print at 100% to "
    "measure. Baseline wander and mains hum are filtered without shifting ST. Blue lines mark pacemaker "
    "spikes."
)

SidePainter = Callable[[int, QPainter, QRectF], None]


def build_strips(page: Typesetter, content: ReportContent) -> list[Block]:
    """In time order, each with its leads in the order of the recording."""
    strips = [strip for strip in plan_strips(content) if strip.key not in content.omitted_strip_keys]
    if not strips:
        return []
    note = SCALE_NOTE
    if episode_count := sum(strip.episode is not None for strip in strips):
        note += (
            " Beside an episode, the averaged beat at the peak lies over the dashed reference beat, on "
            f"squares of 40 ms by 100 µV. Shown: {episode_count} of "
            f"{format_count(content.automatic_conclusion.ischemic_count, 'episode')}."
        )
    blocks = [*page.make_heading("Strips"), *keep_together(page.make_paragraph(note, page.small))]
    for strip in strips:
        if strip.episode is None:
            blocks += _build_rhythm_strip(page, content, strip, sorted(strip.leads))
        else:
            blocks += _build_episode_blocks(page, content, strip, strip.episode)
    return blocks


def build_main_strip(
    page: Typesetter, content: ReportContent, strip: PlannedStrip, free_height: float
) -> list[Block]:
    """Two leads, or one if `free_height`, the rest of the first page, is too small for two."""
    if not strip.leads:
        return []
    free_mm = free_height / MM - MAIN_STRIP_TEXT_MM
    leads = sorted(strip.leads[: 2 if free_mm >= 2 * MIN_HEIGHT_MM else 1])
    height_mm = min(max(int(free_mm / len(leads)) // 5 * 5, MIN_HEIGHT_MM), MAX_HEIGHT_MM)
    caption = "A sample of the ECG" if strip.key == "sample" else strip.caption
    return [
        *page.make_heading("ECG, 25 mm/s"),
        *_build_rhythm_strip(page, content, replace(strip, caption=caption), leads, height_mm),
    ]


def _build_rhythm_strip(
    page: Typesetter,
    content: ReportContent,
    strip: PlannedStrip,
    leads: Sequence[int],
    max_height_mm: int = MAX_HEIGHT_MM,
) -> list[Block]:
    """Across the page, which holds 7 s. A sample of more than six leads takes two columns."""
    caption = f"{format_clock_time(content.recording.clock_start, strip.time_s)}  {strip.caption}"
    column_count = 2 if len(leads) > 6 else 1
    width_mm = (int(page.width / MM) - GAP_MM * (column_count - 1)) // column_count // 5 * 5
    row_count = math.ceil(len(leads) / column_count)
    rows = [
        _build_strip_row(
            page,
            content,
            [(lead, strip.time_s) for lead in leads[first::row_count]],
            width_mm,
            max_height_mm=max_height_mm,
        )
        for first in range(row_count)
    ]
    return [
        *keep_together([*page.make_paragraph(caption, page.bold_cell), *rows[:-1]]),
        rows[-1],
        make_spacer(2.5),
    ]


def _build_episode_blocks(
    page: Typesetter, content: ReportContent, strip: PlannedStrip, mark: Mark
) -> list[Block]:
    analysis = content.analysis
    reference_s = _find_reference_time_s(analysis, mark, strip.leads[0])
    if reference_s is None:
        return _build_rhythm_strip(page, content, strip, sorted(strip.leads))
    caption = f"{format_clock_time(content.recording.clock_start, strip.time_s)}  {strip.caption}"

    def paint_overlay(lead: int, painter: QPainter, rect: QRectF) -> None:
        painter.setFont(page.small.font)
        reference_uv, peak_uv = (
            beat(analysis, lead, mark.extremum_s) for beat in (compute_reference_beat, get_mean_beat)
        )
        paint_beat_overlay(
            painter,
            rect,
            reference_uv,
            peak_uv,
            get_measurement_points(analysis.rows, mark.extremum_s),
            LIGHT,
            0.25 * MM,
            max_qrs_uv=math.inf,
        )

    def paint_titles(painter: QPainter) -> None:
        page.bold_cell.draw_text(painter, 0, 0, page.bold_cell.elide_text(caption, page.width))
        for column_index, (title, time_s) in enumerate(
            (("Reference", reference_s), ("Peak", mark.extremum_s))
        ):
            rate = format_heart_rate(float(analysis.rows.heart_rate_bpm[analysis.rows.get_index(time_s)]))
            text = f"{title}, {format_clock_time(content.recording.clock_start, time_s)}, {rate}"
            page.small.draw_text(painter, column_index * (EPISODE_STRIP_MM + GAP_MM) * MM, 4 * MM, text)
        page.small.draw_text(painter, 2 * (EPISODE_STRIP_MM + GAP_MM) * MM, 4 * MM, "Averaged beats")

    titles = Block(7.5 * MM, paint_titles, keep_with_next=True)
    rows = [
        replace(
            _build_strip_row(
                page, content, [(lead, reference_s), (lead, mark.extremum_s)], EPISODE_STRIP_MM, paint_overlay
            ),
            heading=titles,
        )
        for lead in sorted(strip.leads)
    ]
    return [titles, *keep_together(rows[:-1]), rows[-1], make_spacer(3)]


def _find_reference_time_s(analysis: Analysis, mark: Mark, lead: int) -> float | None:
    """A time that resembles the reference: readable, without deviation, and shortly before the onset."""
    if analysis.settings.reference_time_s is not None:
        return analysis.settings.reference_time_s
    rows = np.arange(
        analysis.rows.get_index(mark.onset_s - REFERENCE_SEARCH_S),
        analysis.rows.get_index(mark.offset_s + REFERENCE_SEARCH_S) + 1,
    )
    time_s = (rows + 0.5) * ROW_S
    # In microvolts: a minute from the ideal time costs one, another lead that cannot be read twenty.
    cost = np.abs(analysis.trend.st_deviation_uv[rows, lead]) + analysis.rows.noise_uv[rows, lead]
    cost = (
        cost + np.abs(time_s - (mark.onset_s - 300.0)) / 60.0 + 20.0 * (~analysis.readable[rows]).sum(axis=1)
    )
    cost[(time_s >= mark.onset_s) & (time_s <= mark.offset_s)] = np.nan
    return None if np.isnan(cost).all() else float(time_s[np.nanargmin(cost)])


def _build_strip_row(
    page: Typesetter,
    content: ReportContent,
    strip_positions: Sequence[tuple[int, float]],
    width_mm: int,
    paint_side: SidePainter | None = None,
    max_height_mm: int = MAX_HEIGHT_MM,
) -> Block:
    """Strips side by side, one for each (lead, centre time), tall enough for all of their waves."""
    recording, analysis = content.recording, content.analysis
    length_s = (width_mm - CALIBRATION_MM) / PaperScale(MM).speed_mm_per_s
    starts_s = {time_s: find_strip_start_s(recording, time_s, length_s) for _, time_s in strip_positions}
    traces_mv = [
        read_for_display(recording, lead, starts_s[time_s], starts_s[time_s] + length_s)
        for lead, time_s in strip_positions
    ]
    spike_offsets_s = {
        time_s: read_spike_times(recording, start_s, start_s + length_s) - start_s
        for time_s, start_s in starts_s.items()
    }
    samples_mv = np.nan_to_num(np.concatenate(traces_mv))
    top_mv, bottom_mv = float(samples_mv.max(initial=1.0)), float(samples_mv.min(initial=-0.2))
    gain = next(
        (
            candidate_gain
            for candidate_gain in GAINS_MM_PER_MV
            if candidate_gain * (top_mv - bottom_mv) <= max_height_mm - LABEL_MM - 1
        ),
        GAINS_MM_PER_MV[-1],
    )
    scale = PaperScale(MM, gain_mm_per_mv=gain)
    height_mm = min(5 * math.ceil((gain * (top_mv - bottom_mv) + LABEL_MM + 1) / 5), max_height_mm)
    baseline_mm = min(math.ceil(gain * top_mv + LABEL_MM - 0.5), height_mm - 2)

    def paint_strip(painter: QPainter, rect: QRectF, lead: int, time_s: float, trace_mv: NDArray) -> None:
        paint_grid(painter, rect, MM, LIGHT)
        painter.save()
        painter.setClipRect(rect)
        left = paint_calibration(painter, rect.left(), baseline_mm * MM, scale, LIGHT)
        paint_trace(
            painter, left, baseline_mm * MM, trace_mv, recording.leads[lead].fs_hz, scale, LIGHT.trace
        )
        spike_xs = left + spike_offsets_s[time_s] * scale.px_per_s
        paint_pacing_marks(painter, spike_xs.tolist(), baseline_mm * MM, scale, LIGHT)
        painter.restore()
        level_uv = float(analysis.rows.st_uv[analysis.rows.get_index(time_s), lead])
        level_text = f"ST {format_microvolts(level_uv)}" if math.isfinite(level_uv) else "ST not readable"
        texts = [analysis.lead_names[lead], level_text]
        if gain != GAINS_MM_PER_MV[0]:
            texts.append(f"{gain:g} mm/mV")
        text = page.bold_cell.elide_text(", ".join(texts), rect.width() - 2 * MM)
        label_background = QRectF(
            rect.left() + 0.3 * MM, 0.3 * MM, page.bold_cell.metrics.horizontalAdvance(text) + MM, 3 * MM
        )
        painter.fillRect(label_background, QColor(LIGHT.paper))
        page.bold_cell.draw_text(painter, rect.left() + 0.8 * MM, 0.3 * MM, text)

    def paint(painter: QPainter) -> None:
        left = 0.0
        for (lead, time_s), trace_mv in zip(strip_positions, traces_mv, strict=True):
            paint_strip(painter, QRectF(left, 0, width_mm * MM, height_mm * MM), lead, time_s, trace_mv)
            left += (width_mm + GAP_MM) * MM
        if paint_side is not None:
            first_lead, _ = strip_positions[0]
            paint_side(first_lead, painter, QRectF(left, 0, page.width - left, height_mm * MM))

    return Block((height_mm + 1) * MM, paint)
