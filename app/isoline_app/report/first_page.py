"""The first page, which stands alone: the request, the conclusion, key figures and the worst strip."""

from itertools import chain

from isoline.analysis.burden import measure_burden
from isoline.analysis.finding_types import FindingSubtype
from isoline.analysis.findings.severity import ST_SUBTYPES, Urgency
from isoline.analysis.findings.signal_limits import format_readable_time
from isoline.analysis.rhythm.summary import format_summary_rows
from isoline.common.clock import compute_clock_time
from isoline.common.formatting import UNKNOWN, format_count, format_duration, format_microvolts
from isoline.review.holter.unmeasured_st import describe_unmeasured_st
from isoline.review.report_content import ReportContent
from isoline.review.strip_plan import plan_main_strip
from isoline_app.rendering.twelve_leads import is_resting_ecg, list_standard_lead_indices
from isoline_app.report.layout import PAGE_BREAK, Block, Typesetter
from isoline_app.report.sections import format_patient, format_timestamp
from isoline_app.report.strips import build_main_strip
from isoline_app.report.twelve_lead_sheet import build_twelve_lead_sheet

URGENCY_TEXTS = {
    Urgency.URGENT: "URGENT: needs a clinician’s attention now",
    Urgency.ABNORMAL: "Abnormal",
    Urgency.UNREADABLE: "Unreadable: ST could not be judged",
    Urgency.ROUTINE: "Routine",
}


def build_first_page(page: Typesetter, content: ReportContent) -> list[Block]:
    recording = content.recording
    blocks = (
        page.make_paragraph(content.referral.institution, page.section)
        if content.referral.institution
        else []
    )
    blocks += page.make_paragraph(
        "Resting ECG" if is_resting_ecg(recording) else "Long-term ECG: ST and rhythm", page.title
    )
    if recording.simulated:
        blocks += page.make_paragraph(
            "This recording is simulated. It is not from a patient.", page.bold, shaded=True
        )
    blocks += page.make_table(None, _list_request_rows(content), (2, 8, 2.4, 6))
    blocks += _build_conclusion(page, content)
    if is_resting_ecg(recording) and (leads := list_standard_lead_indices(recording)):
        return [*blocks, *build_twelve_lead_sheet(page, content, leads), PAGE_BREAK]
    st_rows, rhythm_rows = _list_st_rows(content), format_summary_rows(content.analysis.rhythm)
    row_count = max(len(st_rows), len(rhythm_rows))
    st_rows, rhythm_rows = (rows + [("", "")] * (row_count - len(rows)) for rows in (st_rows, rhythm_rows))
    rows = [(*left, *right) for left, right in zip(st_rows, rhythm_rows, strict=True)]
    blocks += [
        *page.make_heading("Key figures"),
        *page.make_table(("ST", "", "Rhythm", ""), rows, (3.2, 3.6, 4.1, 8.5)),
    ]
    free_height = page.height - sum(block.height for block in blocks)
    return [*blocks, *build_main_strip(page, content, plan_main_strip(content), free_height), PAGE_BREAK]


def _list_request_rows(content: ReportContent) -> list[tuple[str, ...]]:
    recording, referral = content.recording, content.referral
    period = "start time unknown; times count from the hook-up"
    if recording.start_time is not None:
        period = f"from {recording.start_time:%H:%M}, date unknown"
    if recording.start is not None:
        period = f"from {format_timestamp(compute_clock_time(recording.start, 0))}"
    patient = ", ".join(filter(None, format_patient(content)))
    if not (content.patient.name or content.patient.number):
        patient = ", ".join(filter(None, ("Not named", content.patient.sex)))
    elif not (content.patient_confirmed or recording.simulated):
        patient += " (from the file; not confirmed)"
    rates = ", ".join(dict.fromkeys(f"{lead.fs_hz:g}" for lead in recording.leads))
    source = f"{recording.path.name}, {format_count(len(recording.leads), 'lead')} at {rates} Hz"
    age = "" if content.age_years is None else f"{content.age_years} years"
    rows = [
        ("Patient", patient, "Age", age),
        ("Indication", referral.indication, "Referrer", referral.referrer),
        ("Medication", referral.medication, "Order number", referral.order_number),
        ("Recording", f"{format_duration(recording.duration_s)}, {period}", "Source", source),
    ]
    return [tuple(cell or "Not stated" for cell in row) for row in rows]


def _build_conclusion(page: Typesetter, content: ReportContent) -> list[Block]:
    urgency, reviewer = content.automatic_conclusion.urgency, content.reviewer
    blocks = [
        *page.make_heading("Conclusion"),
        *page.make_paragraph(
            URGENCY_TEXTS[urgency], page.bold, shaded=urgency in (Urgency.URGENT, Urgency.UNREADABLE)
        ),
        *chain.from_iterable(map(page.make_paragraph, (content.conclusion or content.summary).splitlines())),
    ]
    if spans := content.analysis.unmeasured_st:
        blocks += page.make_paragraph(describe_unmeasured_st(spans), shaded=True)
    if content.is_settled:
        blocks += page.make_paragraph(
            "The ST episodes are those on which the readers agree, or that were adjudicated. "
            "One that is not settled is listed as uncertain."
        )
    if content.signature is None:
        nobody = "" if content.is_settled else "No one has reviewed it: every finding is automatic."
        review = f"Reviewer: {reviewer}." if reviewer else nobody
        return blocks + page.make_paragraph(f"This is a draft. Nobody has signed it. {review}", page.bold)
    if content.earlier_versions:
        blocks += page.make_paragraph(
            "This amendment replaces the version signed on "
            f"{format_timestamp(content.earlier_versions[-1].signed_at)}. Reason: "
            f"{content.signature.amendment_reason}",
            shaded=True,
        )
    return blocks + page.make_paragraph(
        f"Signed by {reviewer} on {format_timestamp(content.signature.signed_at)}.", page.bold
    )


def _list_st_rows(content: ReportContent) -> list[tuple[str, str]]:
    analysis, conclusion = content.analysis, content.automatic_conclusion
    rows = [("Analysable", format_readable_time(analysis.analysable_s, analysis.duration_s))]
    shifts = (finding for finding in analysis.findings if finding.subtype in ST_SUBTYPES and finding.st_uv)
    if shift := next(shifts, None):
        rows.append(("Sustained shift", f"{format_microvolts(shift.st_uv or 0.0)} in {shift.leads[0]}"))
    elif analysis.analysable_s:
        is_variant = any(
            finding.subtype == FindingSubtype.EARLY_REPOLARISATION for finding in analysis.findings
        )
        rows.append(("Sustained shift", "normal variant" if is_variant else "none found"))
    if not conclusion.can_judge_episodes:
        return [*rows, ("Ischemic episodes", "could not be judged")]
    episodes = conclusion.ischemic_episodes
    rows.append(("Ischemic episodes", f"{len(episodes):,}" if episodes else "none found"))
    if not episodes:
        return rows
    burden = measure_burden(analysis, episodes)
    deepest = max(
        (episode for episode in episodes if episode.leads),
        key=lambda episode: abs(episode.peak_uv),
        default=None,
    )
    rows += [
        ("Deepest", f"{format_microvolts(deepest.peak_uv)} in {deepest.leads[0]}" if deepest else UNKNOWN),
        ("Longest", format_duration(max(episode.offset_s - episode.onset_s for episode in episodes))),
        ("Time in ischemia", format_duration(60 * burden.minutes)),
    ]
    if burden.minutes_per_24h is not None:
        rows.append(("Per 24 h", f"{burden.minutes_per_24h:,.0f} min"))
    return rows
