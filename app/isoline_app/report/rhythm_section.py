"""The report's tables of findings, of hours, and of the comparison with the previous recording."""

from collections import Counter
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from isoline.analysis.findings.severity import DECIDABLE_NAMES, classify_finding
from isoline.common.formatting import format_clock_time, format_date
from isoline.common.time_constants import HOUR_S
from isoline.review.holter.comparison import Comparison
from isoline.review.holter.finding_marks import get_finding, is_urgent_finding
from isoline.review.holter.hourly_table import HOURLY_COLUMNS, format_hourly_rows
from isoline.review.marks import Verdict
from isoline.review.report_content import ReportContent
from isoline.signal.measurements import MeasurementPoints
from isoline_app.rendering.beat_overlay import paint_beat_overlay
from isoline_app.rendering.mark_styles import format_verdict
from isoline_app.rendering.theme import LIGHT
from isoline_app.report.layout import MM, Block, Typesetter

MAX_ROWS_PER_SUBTYPE, MAX_URGENT_ROWS_PER_SUBTYPE = 5, 40
MAX_COMPARED_LEADS = 6


def build_finding_table(page: Typesetter, content: ReportContent) -> list[Block]:
    """The most severe first. A rejected finding is only counted."""
    marks = [mark for mark in content.analysis.finding_marks if mark.verdict != Verdict.REJECTED]
    listed, unlisted = Counter[str](), Counter[str]()
    rows, notes = [], []
    for mark in marks:
        finding = get_finding(mark)
        name = DECIDABLE_NAMES[finding.subtype].lower().replace(" st ", " ST ")
        limit = MAX_URGENT_ROWS_PER_SUBTYPE if is_urgent_finding(mark) else MAX_ROWS_PER_SUBTYPE
        if listed[name] >= limit and mark.verdict == Verdict.UNDECIDED and not mark.comment:
            unlisted[name] += 1
            continue
        listed[name] += 1
        onset = (
            "" if finding.is_morphology else format_clock_time(content.recording.clock_start, mark.onset_s)
        )
        review = f"{format_verdict(mark)}\n{mark.comment}".strip()
        rows.append((onset, classify_finding(finding).capitalize(), finding.text, review))
    if unlisted:
        counts = "; ".join(f"{name} {count:,}" for name, count in unlisted.items())
        notes.append(f"Less severe, not reviewed and not listed: {counts}.")
    if rejected_count := len(content.analysis.finding_marks) - len(marks):
        notes.append(f"Automatic findings that the reviewer rejected: {rejected_count:,}.")
    if not rows and not notes:
        return []
    return [
        *page.make_heading("Rhythm events and other findings"),
        *(page.make_table(("Onset", "Urgency", "Finding", "Review"), rows, (3, 2, 11, 4)) if rows else []),
        *page.make_paragraph(" ".join(notes), page.small),
    ]


def build_hourly_table(page: Typesetter, content: ReportContent) -> list[Block]:
    if content.analysis.duration_s < 2 * HOUR_S:
        return []
    episodes = content.automatic_conclusion.ischemic_episodes
    rows = [
        cells for _, cells in format_hourly_rows(content.analysis, episodes, content.recording.clock_start)
    ]
    widths = (1.5, *[1.0] * (len(HOURLY_COLUMNS) - 2), 1.1)
    note = "V is ventricular, S supraventricular, AF atrial fibrillation or flutter. A dash was not read."
    return [
        *page.make_heading("Hour by hour"),
        *page.make_table(HOURLY_COLUMNS, rows, widths, right_aligned_columns=range(1, len(HOURLY_COLUMNS))),
        *page.make_paragraph(note, page.small),
    ]


def build_comparison(page: Typesetter, content: ReportContent) -> list[Block]:
    if (comparison := content.comparison) is None or (start := comparison.previous_recording.start) is None:
        return []
    blocks = [
        *page.make_heading("Compared with the previous recording"),
        *page.make_table(("", format_date(start), "This recording"), comparison.format_rows(), (3, 5, 5)),
    ]
    if comparison.list_beats_uv():
        blocks.append(Block(31 * MM, partial(_paint_resting_beats, page, comparison), keep_with_next=True))
        blocks += page.make_paragraph(
            "The resting beat lies over the dashed one of the previous recording.", page.small
        )
    return blocks


def _paint_resting_beats(page: Typesetter, comparison: Comparison, painter: QPainter) -> None:
    width = page.width / MAX_COMPARED_LEADS
    for index, (lead, previous_uv, current_uv) in enumerate(comparison.list_beats_uv()[-MAX_COMPARED_LEADS:]):
        rect = QRectF(index * width, 0, width - MM, 30 * MM)
        paint_beat_overlay(
            painter, rect, previous_uv, current_uv, MeasurementPoints(), LIGHT, 0.25 * MM, float("inf")
        )
        page.bold_cell.draw_text(painter, rect.left() + MM, 0, lead)
