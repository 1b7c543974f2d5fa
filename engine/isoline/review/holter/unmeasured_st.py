"""Time that was excluded from ST analysis for a rhythm which a reviewer has since overruled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isoline.analysis.finding_types import Finding, FindingSubtype
from isoline.analysis.results import Settings
from isoline.common.arrays import Array
from isoline.common.formatting import format_duration
from isoline.common.intervals import TimeSet, find_true_runs
from isoline.signal.measurements import ROW_S, Beats, Quality, Rows

_EXCLUDING_LABELS = ("V", "P")
_MAX_EXCLUDING_FRACTION = 0.25


def find_unmeasured_st(rows: Rows, automatic: Beats, reviewed: Beats, rejected: Sequence[Finding]) -> TimeSet:
    """`automatic` and `reviewed` are the same beats, before and after the reviewer's marks."""
    is_overruled = np.zeros(len(rows.quality), bool)
    if any(finding.subtype == FindingSubtype.CONDUCTION_BLOCK for finding in rejected):
        is_overruled |= (rows.quality == Quality.BUNDLE_BRANCH_BLOCK).any(axis=1)
    if reviewed is not automatic:
        row = np.minimum(automatic.time_s // ROW_S, len(is_overruled) - 1).astype(np.intp)

        def count_beats(is_counted: Array) -> Array:
            """Per row, with its neighbours, since a row's average reaches into them."""
            return np.convolve(np.bincount(row, is_counted, len(is_overruled)), np.ones(3))[1:-1]

        before, after = (
            count_beats(np.isin(beats.label, _EXCLUDING_LABELS)) for beats in (automatic, reviewed)
        )
        is_corrected = (after < before) & (after <= _MAX_EXCLUDING_FRACTION * count_beats(np.ones(len(row))))
        is_excluded = np.isin(rows.quality, (Quality.PACED, Quality.VENTRICULAR_RHYTHM)).any(axis=1)
        is_overruled |= is_corrected & is_excluded
    return TimeSet((find_true_runs(is_overruled) * ROW_S).tolist())


def add_forced_st_spans(settings: Settings, spans: TimeSet) -> Settings:
    return replace(settings, forced_st_spans_s=tuple(TimeSet(settings.forced_st_spans_s) | spans))


def describe_unmeasured_st(spans: TimeSet) -> str:
    duration = format_duration(spans.duration_s)
    return f"ST has not been measured in {duration} whose rhythm the reviewer corrected."
