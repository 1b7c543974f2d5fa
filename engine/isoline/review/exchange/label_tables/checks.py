"""Checks that no ignored column of a table of labels changes its meaning."""

import re
from collections.abc import Collection, Sequence

from isoline.analysis.results import EpisodeKind
from isoline.common.csv_tables import YES_NO, Row, Table, normalize_column_name
from isoline.errors import IsolineError
from isoline.recordings.patient_fields import normalize_name

KINDS = {kind.value: kind for kind in EpisodeKind} | {
    **dict.fromkeys(("ischaemic", "ischemia", "ischaemia"), EpisodeKind.ISCHEMIC),
    **dict.fromkeys(("st depression", "st elevation"), EpisodeKind.ISCHEMIC),
    **dict.fromkeys(("rate", "heart rate related"), EpisodeKind.RATE_RELATED),
    **dict.fromkeys(("axis", "posture", "postural"), EpisodeKind.AXIS_SHIFT),
}
_KIND_TEXT = re.compile(r"\b(rate|frequen|axis|achse|postur|position|lage|non.?isch|normal|noise)")
_VERDICT_NAME = re.compile(
    r"verdict|status|decision|accept|reject|confirm|exclu|include|keep|valid|judge?ment|assess|agree|approv"
    r"|result|befund|urteil|entscheid|bewertung|avis"
)
_VERDICT_TEXT = re.compile(
    r"(reject|exclud|discard|declin|den[iy]|uncertain|unsure|doubt|undecided|unconfirmed|invalid|incorrect"
    r"|false.?pos|not.?(confirm|isch)|abgelehnt|verworfen|rejet|rechaz)\w*|fp|arte?i?fact|wrong|maybe"
)
# Columns of Isoline's own tables, and common numbered ones, whose values resemble yes and no.
_NEUTRAL_NAME = re.compile("|simulated|signalshare|group|clipstarts|id|index|lead|channel")
_PATIENT_NUMBER_NAMES = ("patientnumber", "patientid", "mrn")
_PATIENT_NAMES = (*_PATIENT_NUMBER_NAMES, "patient", "subject", "subjectid")


def check_ignored_columns(table: Table, rows: Sequence[Row], patient_numbers: Collection[str]) -> None:
    """`patient_numbers` are those that the recording's patient is known by."""
    for index, title in table.list_ignored_columns():
        name = normalize_column_name(title)
        if _NEUTRAL_NAME.fullmatch(name):
            continue
        values = {normalize_name(row.cells[index]) for row in rows} - {""}
        if name in _PATIENT_NAMES:
            expected = set(map(normalize_name, patient_numbers)) if name in _PATIENT_NUMBER_NAMES else set()
            if len(values) > 1 or (values and expected and not values & expected):
                raise IsolineError(
                    f"{table.path}: its column {title!r} names another patient, or several: "
                    f"{', '.join(sorted(values)[:3])}."
                )
        elif "decision" not in table.columns and values and _may_hold_verdicts(name, values):
            raise IsolineError(
                f"{table.path}: its column {title!r} may hold verdicts, and without it every row would "
                "count as confirmed. Name it decision, with the values confirmed, rejected or uncertain, "
                "or remove it."
            )
        elif "kind" not in table.columns and any(map(_KIND_TEXT.search, values)):
            raise IsolineError(
                f"{table.path}: its column {title!r} may hold kinds, and without it every row would count "
                f"as ischemic. Name it kind, with the values {', '.join(EpisodeKind)}, or remove it."
            )


def _may_hold_verdicts(name: str, values: set[str]) -> bool:
    is_boolean = values <= YES_NO.keys() and not all(YES_NO[value] for value in values)
    return bool(is_boolean or _VERDICT_NAME.search(name) or any(map(_VERDICT_TEXT.fullmatch, values)))
