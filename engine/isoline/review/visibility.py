"""Blind mode: what a reviewer may see. The window, the commands and the Python API share this policy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np

from isoline.analysis.finding_types import Finding
from isoline.analysis.results import Analysis, Settings, Trend
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import ROWS_PER_MINUTE, compute_minute_medians, compute_rolling_median
from isoline.errors import IsolineError
from isoline.review.marks import Mark

_REFERENCE_RADIUS_MINUTES = 60
_REFERENCE_STEP_MINUTES = 3


class Role(StrEnum):
    READER = "reader"
    ADJUDICATOR = "adjudicator"


@dataclass(frozen=True)
class StudyLock:
    """The blinding that an open study imposes on one of its members."""

    study_name: str
    role: Role
    hides_model: bool = True
    hides_names: bool = True

    @property
    def strictness(self) -> tuple[bool, bool, bool]:
        return self.role == Role.READER, self.hides_model, self.hides_names


@dataclass(frozen=True)
class Visibility:
    has_blind_mode: bool = False
    """The reviewer's own choice."""
    lock: StudyLock | None = None

    @property
    def is_blind(self) -> bool:
        return self.has_blind_mode or self.is_locked

    @property
    def is_locked(self) -> bool:
        """Whether a study prevents leaving blind mode."""
        return self.lock is not None and self.lock.hides_model

    @property
    def shows_model(self) -> bool:
        """Candidates, probabilities, explanations, and what derives from them: burden, risk and reports."""
        return not self.is_blind

    @property
    def shows_other_reviewers(self) -> bool:
        """Their marks and comments."""
        return self.lock.role == Role.ADJUDICATOR if self.lock else not self.is_blind

    @property
    def shows_reviewer_names(self) -> bool:
        return not self.lock.hides_names if self.lock else not self.is_blind

    @property
    def shows_everything(self) -> bool:
        return self.shows_model and self.shows_reviewer_names

    @property
    def has_own_settings(self) -> bool:
        """The recording's shared measurement points and reference beat are another reviewer's judgement."""
        return self.is_blind or self.lock is not None

    def shows_reference(self, settings: Settings) -> bool:
        """The moving reference excludes the model's episodes and so reveals them; a chosen one does not."""
        return self.shows_model or settings.reference_time_s is not None

    def filter_candidates(self, candidates: Iterable[Mark]) -> list[Mark]:
        return list(candidates) if self.shows_model else []

    def filter_findings(self, findings: Iterable[Finding]) -> list[Finding]:
        """Plain measurements, such as a pause, are always shown."""
        return [finding for finding in findings if self.shows_model or not finding.is_model_output]

    def redact_mark(self, mark: Mark) -> Mark:
        if self.shows_model or math.isnan(mark.probability):
            return mark
        return replace(mark, probability=math.nan)

    def redact_analysis(self, analysis: Analysis) -> Analysis:
        """Without a chosen reference beat, a blind reviewer's marks are measured from a running median."""
        if self.shows_model:
            return analysis
        trend, st_uv = analysis.trend, analysis.rows.st_uv
        values: dict[str, Any] = {name: _create_blank_array(array) for name, array in vars(trend).items()}
        if self.shows_reference(analysis.settings):
            reference_uv = trend.st_reference_uv
        else:
            reference_uv = _compute_median_reference_uv(st_uv)
        values |= {"st_reference_uv": reference_uv, "st_deviation_uv": st_uv - reference_uv}
        return replace(
            analysis,
            trend=Trend(**values),
            episodes=(),
            findings=tuple(self.filter_findings(analysis.findings)),
            pattern_probability=None,
        )

    def describe(self) -> str:
        """One sentence on what is hidden; empty if nothing is."""
        if self.shows_everything:
            return ""
        hidden = ["the model’s output"] * self.is_blind
        if not self.shows_reviewer_names:
            hidden.append("the readers’ names" if self.shows_other_reviewers else "other reviewers’ marks")
        cause = f"The study {self.lock.study_name}" if self.lock else "Blind mode"
        return f"{cause} hides {' and '.join(hidden)}{' until it is closed' if self.lock else ''}."

    def check_report_access(self) -> None:
        if self.shows_everything:
            return
        if self.lock and (self.is_locked or self.lock.hides_names):
            raise IsolineError(f"The report is not available to a blind {self.lock.role}. {self.describe()}")
        raise IsolineError("The report shows the model’s findings. Leave blind mode to write it.")


def _create_blank_array(like: Array) -> Array:
    return np.broadcast_to(np.array(np.nan if like.dtype.kind == "f" else 0, like.dtype), like.shape)


def _compute_median_reference_uv(st_uv: Array) -> Array:
    """[row, lead]: the median ST level from an hour before to an hour after. NaN where `st_uv` is."""
    minutes_uv = compute_minute_medians(st_uv)[::_REFERENCE_STEP_MINUTES].T
    radius = _REFERENCE_RADIUS_MINUTES // _REFERENCE_STEP_MINUTES
    knot_rows = (np.arange(minutes_uv.shape[1]) * _REFERENCE_STEP_MINUTES + 0.5) * ROWS_PER_MINUTE
    reference_uv = np.full(st_uv.shape, np.nan, np.float32)
    for lead, medians_uv in enumerate(compute_rolling_median(minutes_uv, radius, radius)):
        if (is_finite := np.isfinite(medians_uv)).any():
            reference_uv[:, lead] = np.interp(
                np.arange(len(st_uv)), knot_rows[is_finite], medians_uv[is_finite]
            )
    return np.where(np.isnan(st_uv), np.nan, reference_uv)
