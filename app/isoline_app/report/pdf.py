"""Renders the report's pages. It needs no display, and may run outside the GUI thread."""

import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QBuffer, QIODevice, QLocale, QMarginsF, QSize, Qt
from PySide6.QtGui import (
    QFontDatabase,
    QGuiApplication,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)

from isoline import __version__
from isoline.clinical import DISCLAIMER
from isoline.common.clock import compute_clock_time
from isoline.errors import IsolineError
from isoline.review.exchange.record_systems.document import create_draft_document
from isoline.review.exchange.record_systems.report_files import save_document
from isoline.review.report_content import ReportContent
from isoline.review.store.store import Store
from isoline_app.rendering.theme import LIGHT
from isoline_app.report import rhythm_section, sections, strips
from isoline_app.report.first_page import build_first_page
from isoline_app.report.layout import DOTS_PER_INCH, MM, Block, Typesetter, paginate
from isoline_app.report.risk_section import build_risk_section
from isoline_app.report.trends import make_trend_blocks

TEXT_WIDTH = 186 * MM
MARGIN = 11 * MM
HEADER_HEIGHT = 12 * MM
FOOTER_HEIGHT = 7 * MM
MAX_PREVIEW_PAGES = 30
LETTER_COUNTRIES = (QLocale.Country.UnitedStates, QLocale.Country.Canada, QLocale.Country.Mexico)
SECTIONS = (
    build_first_page,
    rhythm_section.build_finding_table,
    sections.build_burden,
    rhythm_section.build_comparison,
    build_risk_section,
    make_trend_blocks,
    sections.build_symptoms,
    sections.build_episode_table,
    rhythm_section.build_hourly_table,
    strips.build_strips,
    sections.build_analysable_time,
    sections.build_limits,
    sections.build_method,
)


def write_report(content: ReportContent, path: Path) -> None:
    """A draft, in the format that the suffix of `path` names."""
    save_document(Store(), create_draft_document(content, render_report(content)), path)


def render_report(content: ReportContent) -> bytes:
    start_qt()
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(_get_page_size())
    writer.setPageMargins(QMarginsF())
    writer.setResolution(DOTS_PER_INCH)
    writer.setTitle("ST analysis of a long-term ECG")
    writer.setCreator(f"Isoline {__version__}")

    size = QSize(writer.width(), writer.height())
    page, pages = _lay_out_pages(writer, size, content)
    with QPainter(writer) as painter:
        painter.setRenderHint(QPainter.RenderHint.LosslessImageRendering)
        for page_index in range(len(pages)):
            if page_index:
                writer.newPage()
            painter.resetTransform()
            _paint_page(painter, page, content, size, pages, page_index)
    return bytes(buffer.data().data())


def render_preview(content: ReportContent, width_px: int) -> list[QImage]:
    """The report's pages as images. Only the first MAX_PREVIEW_PAGES are painted."""
    start_qt()
    size = _get_page_size().sizePixels(DOTS_PER_INCH)
    scale = width_px / size.width()
    blank = QImage(size * scale, QImage.Format.Format_RGB32)
    blank.setDotsPerMeterX(round(1000 * MM))
    blank.setDotsPerMeterY(round(1000 * MM))
    blank.fill(Qt.GlobalColor.white)
    page, pages = _lay_out_pages(blank, size, content)
    images = [blank.copy() for _ in pages[:MAX_PREVIEW_PAGES]]
    for page_index, image in enumerate(images):
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(scale, scale)
            _paint_page(painter, page, content, size, pages, page_index)
    return images


def _get_page_size() -> QPageSize:
    """A printer shrinks a page of the wrong size to fit, and the strips would lose their scale."""
    uses_letter_size = QLocale.system().territory() in LETTER_COUNTRIES
    return QPageSize(QPageSize.PageSizeId.Letter if uses_letter_size else QPageSize.PageSizeId.A4)


def _lay_out_pages(
    device: QPaintDevice, size: QSize, content: ReportContent
) -> tuple[Typesetter, list[list[Block]]]:
    page = Typesetter(device, TEXT_WIDTH, size.height() - 2 * MARGIN - HEADER_HEIGHT - FOOTER_HEIGHT)
    return page, paginate([block for section in SECTIONS for block in section(page, content)], page.height)


def _paint_page(
    painter: QPainter,
    page: Typesetter,
    content: ReportContent,
    size: QSize,
    pages: Sequence[Sequence[Block]],
    page_index: int,
) -> None:
    painter.translate(round((size.width() - TEXT_WIDTH) / 2), MARGIN)
    _paint_header(painter, page, content)
    _paint_footer(
        painter, page, content, size.height() - 2 * MARGIN, f"Page {page_index + 1} of {len(pages)}"
    )
    painter.translate(0, HEADER_HEIGHT)
    for block in pages[page_index]:
        if block.paint is not None:
            block.paint(painter)
        painter.translate(0, block.height)


def start_qt() -> None:
    if QGuiApplication.instance() is None:
        # Windows and macOS find fonts only through their native Qt platform, which needs no screen either.
        QGuiApplication(["isoline", "-platform", "offscreen"] if sys.platform == "linux" else ["isoline"])
    if not QFontDatabase.families():
        raise IsolineError(
            "The report needs a font, and none is installed. Install one, such as DejaVu Sans."
        )


def _paint_header(painter: QPainter, page: Typesetter, content: ReportContent) -> None:
    name, details = sections.format_patient(content)
    start = content.recording.start and compute_clock_time(content.recording.start, 0)
    status = ("SIMULATED.  " if content.recording.simulated else "") + sections.format_status(content)
    date_text = f"Recorded {sections.format_timestamp(start)}" if start else "Date of recording unknown"
    for style, top, left, right in (
        (page.bold, 0.0, name, status),
        (page.cell, 4.2 * MM, details, date_text),
    ):
        right_x = page.width - style.metrics.horizontalAdvance(right)
        style.draw_text(painter, 0, top, style.elide_text(left, right_x - 4 * MM))
        style.draw_text(painter, right_x, top, right)
    page.paint_rule(painter, 8.5 * MM, LIGHT.muted)


def _paint_footer(
    painter: QPainter, page: Typesetter, content: ReportContent, bottom: float, page_label: str
) -> None:
    style, model = page.small, content.analysis.model
    top = bottom - style.metrics.height()
    page_label_x = page.width - style.metrics.horizontalAdvance(page_label)
    page.paint_rule(painter, top - MM, LIGHT.border)
    text = f"{DISCLAIMER} Isoline {__version__}, model {model.name} ({model.digest[:12]})."
    style.draw_text(painter, 0, top, style.elide_text(text, page_label_x - 4 * MM))
    style.draw_text(painter, page_label_x, top, page_label)
