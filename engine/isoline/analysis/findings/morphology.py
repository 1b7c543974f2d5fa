"""Findings on the general shape of the beats. Each spans the recording, so that a reviewer can decide it."""

from collections.abc import Sequence
from dataclasses import replace

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.common.formatting import format_percent
from isoline.signal.measurements import Quality, Rows

MIN_PATTERN_PROBABILITY = 0.5
_MIN_BLOCK_FRACTION = 0.5


def find_morphology_findings(
    rows: Rows, duration_s: float, suspected_limits: Sequence[Finding], pattern_probability: float | None
) -> list[Finding]:
    """`suspected_limits` and `pattern_probability` come from the ischemia model's pattern graph."""
    findings = list(suspected_limits)
    if (rows.quality == Quality.BUNDLE_BRANCH_BLOCK).any(axis=1).mean() >= _MIN_BLOCK_FRACTION:
        findings = [finding for finding in findings if finding.subtype != FindingSubtype.BUNDLE_BRANCH_BLOCK]
        findings.append(Finding(FindingSubtype.CONDUCTION_BLOCK))
    if pattern_probability is not None and pattern_probability >= MIN_PATTERN_PROBABILITY:
        findings.append(Finding(FindingSubtype.RESTING_PATTERN, probability=pattern_probability))
    return [replace(finding, onset_s=0.0, offset_s=duration_s) for finding in findings]


def describe_unlikely_pattern(pattern_probability: float | None) -> str:
    """Empty if the pattern could not be judged, or is likely enough to be a finding."""
    if pattern_probability is None or pattern_probability >= MIN_PATTERN_PROBABILITY:
        return ""
    probability_text = format_percent(pattern_probability)
    return f"Resting pattern of ischemia or infarction not detected (probability {probability_text})."
