"""Findings from beats and rows, which do not depend on the ischemia model."""

from isoline.analysis.finding_types import Finding
from isoline.analysis.findings.rhythm_findings import find_rhythm_findings
from isoline.analysis.findings.severity import sort_findings
from isoline.analysis.findings.signal_limits import find_high_pass_limits, find_unreadable_signal
from isoline.analysis.findings.signal_scale import find_implausible_scale
from isoline.analysis.findings.sustained_shift import find_sustained_shifts
from isoline.analysis.results import WindowSummaries
from isoline.recordings.recording import Recording
from isoline.signal.measurements import Beats, Rows


def safety_findings(
    recording: Recording, beats: Beats, rows: Rows, windows: WindowSummaries | None = None
) -> list[Finding]:
    """The most severe first. The number of findings is bounded, whatever the recording's duration."""
    findings = [
        *find_sustained_shifts(recording, rows, windows),
        *find_unreadable_signal(recording, rows),
        *find_rhythm_findings(beats, rows, recording.duration_s),
        *find_high_pass_limits(recording),
        *find_implausible_scale(recording, rows),
    ]
    return list(sort_findings(findings))
