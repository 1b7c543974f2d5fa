"""Converts the rows of a table of labels to marks."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from isoline.analysis.results import EpisodeKind
from isoline.common.csv_tables import Row, Table
from isoline.common.intervals import Span
from isoline.common.value_parsing import is_blank
from isoline.recordings.channels.channel_labels import find_standard_lead
from isoline.recordings.recording import Recording
from isoline.review.exchange.label_files import LabelFile
from isoline.review.exchange.label_tables.checks import KINDS, check_ignored_columns
from isoline.review.exchange.label_tables.columns import MEASUREMENT_COLUMNS
from isoline.review.exchange.label_tables.times import TimeBase, parse_times_s
from isoline.review.marks import Change, Mark, Reason, Source, Verdict

_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_REASONS = {reason.value: reason for reason in Reason} | {"artefact": Reason.ARTIFACT}
_SPAN = re.compile(r"(\d+\.?\d*) to (\d+\.?\d*)")


def convert_rows(
    table: Table,
    rows: Sequence[Row],
    recording: Recording,
    time_base: TimeBase | None,
    patient_numbers: Collection[str],
) -> LabelFile:
    """`rows` are those of `recording`, and `patient_numbers` those that its patient is known by."""
    check_ignored_columns(table, rows, patient_numbers)
    labels: dict[str, list[Change]] = {}
    for row in rows:
        mark = replace(
            _parse_mark(row, recording, time_base),
            adjudicates=bool(row.parse_boolean("adjudication")),
            replaces=row.parse_cell("adjudicated_spans_s", _parse_spans) or (),
        )
        labels.setdefault(row.get_text("reviewer"), []).append(
            Change(mark, blind=bool(row.parse_boolean("blind")))
        )
    return LabelFile(labels, is_table=True)


def describe_reading(table: Table, rows: Sequence[Row], time_base: TimeBase | None) -> list[str]:
    """Sentences on what was assumed about `rows`, and what was ignored."""
    notes = [f"Times were read as {time_base} times."] if time_base else []
    episodes = [row for row in rows if row.parse_choice("decision", _VERDICTS) != Verdict.CLEAR]
    if count := sum(is_blank(row.get_text("kind")) for row in episodes):
        notes.append(f"Rows without a kind, read as ischemic: {count}.")
    if "decision" in table.columns and (count := sum(is_blank(row.get_text("decision")) for row in rows)):
        notes.append(f"Rows without a decision, left undecided: {count}.")
    if ignored := [title for _, title in table.list_ignored_columns() if title]:
        notes.append(f"Columns that were not read: {', '.join(ignored)}.")
    return notes


def format_spans(spans: Sequence[Span]) -> str:
    return ";".join(f"{onset_s:.4f} to {offset_s:.4f}" for onset_s, offset_s in spans)


def _parse_spans(text: str) -> tuple[Span, ...]:
    matches = [_SPAN.fullmatch(part.strip()) for part in text.split(";")]
    if not all(matches):
        raise ValueError("is not a list of spans such as '100 to 250;400 to 520'")
    return tuple((float(match[1]), float(match[2])) for match in matches if match)


def _parse_mark(row: Row, recording: Recording, time_base: TimeBase | None) -> Mark:
    onset_s, extremum_s, offset_s = parse_times_s(row, recording, time_base)
    default_verdict = Verdict.UNDECIDED if "decision" in row.table.columns else Verdict.CONFIRMED
    verdict = row.parse_choice("decision", _VERDICTS) or default_verdict
    if verdict == Verdict.CLEAR:
        return Mark.create_clear(onset_s, offset_s, Source.IMPORT)
    peak_uv, probability, heart_rate_bpm = (
        math.nan if (value := row.parse_number(column)) is None else value for column in MEASUREMENT_COLUMNS
    )
    lead_names = row.parse_cell("leads", lambda text: re.split(r"\s*[;,|]\s*", text)) or ()
    return Mark(
        onset_s,
        (onset_s + offset_s) / 2 if extremum_s is None else extremum_s,
        offset_s,
        row.parse_choice("kind", KINDS) or EpisodeKind.ISCHEMIC,
        tuple(find_standard_lead(name) or name for name in lead_names if name),
        peak_uv,
        probability,
        heart_rate_bpm,
        bool(row.parse_boolean("meets_1x1x1")),
        key="",
        verdict=verdict,
        reason=row.parse_choice("reason", _REASONS) if verdict == Verdict.REJECTED else None,
        comment=row.get_text("comment"),
        source=Source.IMPORT,
        own_extremum=extremum_s is not None,
    )
