"""The report's text and tables."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from isoline.analysis.burden import measure_burden
from isoline.analysis.finding_types import Finding
from isoline.analysis.findings.ischemia_statement import SYMPTOM_WINDOW_S, list_episode_symptoms
from isoline.analysis.findings.morphology import describe_unlikely_pattern
from isoline.analysis.findings.severity import DECIDABLE_NAMES
from isoline.analysis.findings.signal_limits import format_readable_time
from isoline.analysis.results import EpisodeKind, Settings
from isoline.analysis.rhythm.summary import get_validation_text
from isoline.analysis.territory import find_episode_territory
from isoline.common.formatting import (
    UNKNOWN,
    format_clock_time,
    format_count,
    format_date,
    format_duration,
    format_percent,
    format_signed,
)
from isoline.common.intervals import TimeSet
from isoline.review.marks import Mark, Source, Verdict
from isoline.review.report_content import VERDICT_LABELS, ReportContent
from isoline.risk.descriptions import format_integer
from isoline.risk.row_statistics import compute_row_median, select_rows_between
from isoline_app.rendering.mark_styles import MarkBars, format_verdict
from isoline_app.report.layout import Block, Typesetter, keep_together, make_spacer

METHOD_TEXT = (
    "ST level is measured 80 ms after the J point (60 ms above 120 beats/min) against the PR segment, on "
    "averaged normal beats. Deviation is the level less the patient’s own reference. 100 µV is 1 mm. Leads "
    "that were not recorded cannot be judged, and few leads miss much ischemia."
)


def format_timestamp(timestamp: datetime) -> str:
    zone = f" UTC{timestamp:%z}" if timestamp.tzinfo else ""
    return f"{timestamp:%a} {format_date(timestamp)}, {timestamp:%H:%M}{zone}"


def format_patient(content: ReportContent) -> tuple[str, str]:
    """Returns the name, and the other identifiers."""
    patient = content.patient
    birth_text = f"born {format_date(patient.birth_date)}" if patient.birth_date else None
    birth_text = birth_text or (f"aged {patient.stated_age_years}" if patient.stated_age_years else None)
    details = [patient.number and f"No. {patient.number}", birth_text, patient.sex]
    if not (patient.name or patient.number):
        details.append(f"file {content.recording.path.name}")
    return patient.name or "Patient not named", ", ".join(filter(None, details))


def format_status(content: ReportContent) -> str:
    amendment = f"amendment {content.version - 1}" if content.earlier_versions else ""
    if content.signature is None:
        return f"DRAFT {amendment}".strip() + ", not signed"
    return f"Signed {amendment or 'report'}"


def build_limits(page: Typesetter, content: ReportContent) -> list[Block]:
    analysis = content.analysis
    limits = [finding for finding in analysis.findings if finding.subtype not in DECIDABLE_NAMES]
    texts = [_format_finding(content, finding) for finding in limits]
    texts += [note for note in content.recording.notes if not any(note in text for text in texts)]
    if analysis.pattern_probability is None:
        texts.append("The resting pattern could not be judged.")
    elif pattern_text := describe_unlikely_pattern(analysis.pattern_probability):
        texts.append(pattern_text)
    paragraphs = (block for text in texts for block in page.make_paragraph(text))
    return [*page.make_heading("Automatic notes and limits on reading"), *paragraphs] if texts else []


def _format_finding(content: ReportContent, finding: Finding) -> str:
    if finding.onset_s is None:
        return finding.text
    return f"{format_clock_time(content.recording.clock_start, finding.onset_s)}: {finding.text}"


def build_burden(page: Typesetter, content: ReportContent) -> list[Block]:
    analysis, conclusion = content.analysis, content.automatic_conclusion
    if content.is_too_short:
        return []
    blocks = [
        *page.make_heading("Ischemic burden"),
        *keep_together(page.make_paragraph(conclusion.episode_text, page.bold)),
    ]
    if unreviewed_count := content.unreviewed_count:
        text = f"Not reviewed: {unreviewed_count:,} of {format_count(len(content.marks), 'listed episode')}."
        blocks += keep_together(page.make_paragraph(text, shaded=True))
    if not conclusion.can_judge_episodes or not analysis.analysable_s:
        return [*blocks, make_spacer(0)]
    rows = []
    for verdict, label in VERDICT_LABELS.items():
        marks = content.list_ischemic_marks(verdict)
        burden = measure_burden(analysis, [replace(mark, kind=EpisodeKind.ISCHEMIC) for mark in marks])
        per_day = (burden.minutes_per_24h, burden.mm_minutes_per_24h)
        rows.append(
            (
                label.capitalize(),
                f"{len(marks):,}",
                f"{sum(mark.meets_1x1x1 for mark in marks):,}",
                f"{burden.minutes:,.1f}",
                *(UNKNOWN if value is None else f"{value:,.1f}" for value in per_day),
            )
        )
    header = ("Episodes", "Number", "Meet 1×1×1", "Minutes", "Minutes per 24 h", "mm × min per 24 h")
    return [
        *blocks,
        *page.make_table(header, rows, (3, 2, 2.5, 2, 3.2, 3.5), right_aligned_columns=range(1, 6)),
        *page.make_paragraph(
            "Figures per 24 h count analysable time, and need 12 hours of it. 1×1×1 is 1 mm of flat or "
            "downsloping depression, or of elevation, for 1 minute, 1 minute from the next.",
            page.small,
        ),
    ]


def build_analysable_time(page: Typesetter, content: ReportContent) -> list[Block]:
    analysis = content.analysis
    readable_s = list(analysis.analysable_s_by_lead.items())
    if len(readable_s) > 1:
        readable_s.append(("Any lead", analysis.analysable_s))
    by_lead = [
        (
            name,
            format_readable_time(seconds, analysis.duration_s) if seconds else "none",
        )
        for name, seconds in readable_s
    ]
    column_count = 3
    by_lead += [("", "")] * (-len(by_lead) % column_count)
    rows = [sum(by_lead[first : first + column_count], ()) for first in range(0, len(by_lead), column_count)]
    blocks = [
        *page.make_heading("Analysable time by lead"),
        *page.make_table(None, rows, (2, 4) * column_count),
    ]
    if gaps_s := content.recording.gaps_s:
        missing = format_duration(sum(stop - start for start, stop in gaps_s))
        blocks += page.make_paragraph(
            f"The recording has {format_count(len(gaps_s), 'gap')}, {missing} in all."
        )
    return blocks


def build_episode_table(page: Typesetter, content: ReportContent) -> list[Block]:
    if not content.marks:
        return []
    rows = (
        (
            str(number),
            format_clock_time(content.recording.clock_start, mark.onset_s),
            format_duration(mark.offset_s - mark.onset_s),
            _format_leads(content, mark),
            format_signed(mark.peak_uv),
            format_integer(mark.heart_rate_bpm),
            format_percent(mark.probability),
            _format_review(mark) + ("\nSymptomatic" if list_episode_symptoms(mark, content.symptoms) else ""),
        )
        for number, mark in enumerate(content.marks, start=1)
    )
    note = "Peak is the deviation in the first lead listed. Model is its probability of ischemia."
    header = ("No.", "Onset", "Lasts", "Leads", "Peak µV", "Rate", "Model", "Review")
    return [
        *page.make_heading("Episodes"),
        *keep_together(page.make_paragraph(note, page.small)),
        *page.make_table(header, rows, (12, 28, 20, 27, 17, 11, 14, 61), right_aligned_columns=(0, 4, 5, 6)),
    ]


def _format_leads(content: ReportContent, mark: Mark) -> str:
    territory = find_episode_territory(content.analysis, mark)
    return (", ".join(mark.leads) or UNKNOWN) + (f"\nLikely {territory}" if territory else "")


def _format_review(mark: Mark) -> str:
    origin = {Source.REVIEWER: " (added)", Source.IMPORT: " (imported)"}.get(mark.source, "")
    return f"{format_verdict(mark)}{origin}\n{mark.comment}".strip()


def build_symptoms(page: Typesetter, content: ReportContent) -> list[Block]:
    analysis, rows = content.analysis, []
    numbers = {mark.key: number for number, mark in enumerate(content.marks, start=1)}
    bars = MarkBars(content.unrejected_marks)
    for event in content.symptoms:
        nearby_rows = select_rows_between(event.time_s - 60.0, event.time_s + 60.0)
        text = (
            "No episode within 5 minutes" if analysis.readable[nearby_rows].any() else "ST could not be read"
        )
        if mark := bars.find_nearest(event.time_s, SYMPTOM_WINDOW_S):
            relation = "During" if mark.onset_s <= event.time_s <= mark.offset_s else "Within 5 minutes of"
            text = f"{relation} episode {numbers[mark.key]} ({format_verdict(mark)})"
        rate = format_integer(float(compute_row_median(analysis.rows.heart_rate_bpm[nearby_rows])))
        rows.append(
            (
                format_clock_time(content.recording.clock_start, event.time_s),
                event.text,
                rate,
                text,
                _describe_rhythm_at(content, event.time_s),
            )
        )
    if not rows:
        return []
    return [
        *page.make_heading("Symptoms and button presses"),
        *page.make_table(
            ("Time", "Symptom", "Rate", "ST", "Rhythm"),
            rows,
            (3, 4.5, 1.2, 7, 4.5),
            right_aligned_columns=(2,),
        ),
    ]


def _describe_rhythm_at(content: ReportContent, time_s: float) -> str:
    """The most severe event within a minute of `time_s`."""
    for mark in content.analysis.finding_marks:
        is_nearby = mark.verdict != Verdict.REJECTED and mark.overlaps(time_s - 60.0, time_s + 60.0)
        if is_nearby and mark.finding and mark.finding.is_rhythm_event:
            return mark.finding.text
    rates_bpm = content.analysis.rows.heart_rate_bpm[select_rows_between(time_s - 60.0, time_s + 60.0)]
    return "No event" if np.isfinite(rates_bpm).any() else "Could not be read"


def build_method(page: Typesetter, content: ReportContent) -> list[Block]:
    model, settings = content.analysis.model, content.analysis.settings
    texts = [METHOD_TEXT]
    if settings.points != Settings().points:
        texts.append("The reviewer moved the points at which ST is measured.")
    if settings.forced_st_spans_s:
        duration = format_duration(TimeSet(settings.forced_st_spans_s).duration_s)
        texts.append(f"The reviewer had ST measured in {duration} that the automatic rhythm had excluded.")
    if settings.reference_time_s is not None:
        reference_time = format_clock_time(content.recording.clock_start, settings.reference_time_s)
        texts.append(f"The reviewer chose the beat at {reference_time} as the reference.")
    texts += [
        f"{title}: {model.describe_validation(output)}"
        for output, title in (("episodes", "Episodes"), ("pattern", "Resting pattern"))
    ]
    texts.append(f"Rhythm: {get_validation_text(model.validation)}")
    blocks = [
        *page.make_heading("Method and limits"),
        *(block for text in texts for block in page.make_paragraph(text, page.cell)),
    ]
    if content.earlier_versions:
        rows = [
            (
                format_version(report.version),
                format_timestamp(report.signed_at),
                report.reviewer,
                report.amendment_reason,
            )
            for report in content.earlier_versions
        ]
        blocks += [
            *page.make_heading("Earlier versions"),
            *page.make_table(("Version", "Signed", "By", "Reason"), rows, (2, 5, 4, 6)),
        ]
    return keep_together(blocks)


def format_version(version: int) -> str:
    return "Original" if version == 1 else f"Amendment {version - 1}"
