"""ST shift that is present from the start, or lasts so long that the moving reference follows it."""

import numpy as np

from isoline import clinical
from isoline.analysis.detection.electrode_changes import undo_electrode_changes
from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.findings.st_criteria import MinuteLevels, classify_minutes
from isoline.analysis.results import WindowSummaries
from isoline.common.arrays import Array
from isoline.common.intervals import find_true_runs
from isoline.common.rolling_statistics import compute_masked_median, compute_median
from isoline.recordings.recording import Recording
from isoline.signal.measurements import ROW_S, Rows

_SUSTAINED_MINUTES = 20
_INITIAL_SHIFT_MINUTES = 3
_MAX_INTERRUPTION_MINUTES = 10
_MERGE_GAP_MINUTES = 60
_MAX_LISTED_COUNT = 3


def get_sex_and_age(recording: Recording) -> tuple[str | None, int | None]:
    """All that `find_sustained_shifts` reads of the patient."""
    return recording.patient.sex, recording.patient.get_age_years(recording.start)


def find_sustained_shifts(
    recording: Recording, rows: Rows, windows: WindowSummaries | None = None
) -> list[Finding]:
    """Elevation before depression; of each, the largest few in time order. Early repolarisation follows.

    With `windows`, a shift that a swapped, inverted or rescaled lead explains is omitted.
    """
    levels = MinuteLevels.from_rows(rows)
    readable_minutes, st_uv = levels.minute, levels.st_uv
    if len(readable_minutes) == 0:
        return []
    lead_names, (sex, age_years) = recording.lead_names, get_sex_and_age(recording)
    shifts = classify_minutes(levels, lead_names, age_years, sex)
    is_confirmed: Array | bool = True
    if windows is not None and (shifts.is_elevated | shifts.is_depressed).any():
        restored_levels = MinuteLevels.from_rows(undo_electrode_changes(rows, windows))
        restored = classify_minutes(restored_levels, lead_names, age_years, sex)
        is_confirmed = (restored.is_elevated | restored.is_depressed).max(axis=0)

    findings = []
    for subtype, sign, is_shifted in (
        (FindingSubtype.ST_ELEVATION, 1, shifts.is_elevated & is_confirmed),
        (FindingSubtype.ST_DEPRESSION, -1, shifts.is_depressed & is_confirmed),
    ):
        spans = sorted(
            _find_sustained_spans(is_shifted.max(axis=0)),
            key=lambda span: -np.abs(st_uv[:, span][is_shifted[:, span]]).sum(),
        )
        for span in sorted(spans[:_MAX_LISTED_COUNT], key=lambda span: span.start):
            level_uv = compute_median(np.where(is_shifted[:, span], st_uv[:, span], np.nan))
            minute_count = np.count_nonzero(is_shifted[:, span], axis=1)
            leads = [
                lead for lead in np.argsort(-sign * level_uv) if 4 * minute_count[lead] >= minute_count.max()
            ]
            onset_s = float(readable_minutes[span.start] * 60)
            offset_s = min(float(readable_minutes[span.stop - 1] + 1) * 60, recording.duration_s)
            findings.append(
                Finding(
                    subtype,
                    onset_s,
                    offset_s,
                    tuple(lead_names[lead] for lead in leads),
                    st_uv=float(level_uv[leads[0]]),
                    is_present_at_start=span.start == 0,
                    has_wide_qrs=_is_qrs_wide(rows, onset_s, offset_s),
                )
            )
        if len(spans) > _MAX_LISTED_COUNT:
            findings.append(Finding(subtype, unlisted_count=len(spans) - _MAX_LISTED_COUNT))
    return findings + _describe_early_repolarisation(
        shifts.is_early_repolarisation, st_uv, lead_names, findings
    )


def _describe_early_repolarisation(
    has_shape: Array, st_uv: Array, lead_names: tuple[str, ...], shifts: list[Finding]
) -> list[Finding]:
    """At most one finding. It omits the leads of `shifts`, so that it never contradicts one of them."""
    shifted_names = {name for shift in shifts for name in shift.leads}
    level_uv = compute_masked_median(st_uv, has_shape)
    leads = [
        lead
        for lead in np.argsort(-level_uv)
        if lead_names[lead] not in shifted_names and _find_sustained_spans(has_shape[lead])
    ]
    if not leads:
        return []
    names = tuple(lead_names[lead] for lead in leads)
    return [Finding(FindingSubtype.EARLY_REPOLARISATION, leads=names, st_uv=float(level_uv[leads[0]]))]


def _find_sustained_spans(is_shifted: Array) -> list[slice]:
    """Indexes readable minutes only, so that a gap neither ends a shift nor lengthens it."""
    spans: list[slice] = []
    for start, stop in find_true_runs(is_shifted, _MAX_INTERRUPTION_MINUTES).tolist():
        minute_count = np.count_nonzero(is_shifted[start:stop])
        required_minutes = min(
            _INITIAL_SHIFT_MINUTES if start == 0 else _SUSTAINED_MINUTES, 0.6 * len(is_shifted)
        )
        if minute_count >= required_minutes and 2 * minute_count >= stop - start:
            resumes = spans and start - spans[-1].stop <= _MERGE_GAP_MINUTES
            spans.append(slice(spans.pop().start if resumes else start, stop))
    return spans


def _is_qrs_wide(rows: Rows, onset_s: float, offset_s: float) -> bool:
    span = slice(int(onset_s // ROW_S), int(offset_s // ROW_S) + 1)
    return bool(compute_median(rows.j_point_s[span] - rows.qrs_onset_s[span]) >= clinical.WIDE_QRS_S)
