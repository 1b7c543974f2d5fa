"""The results of an analysis. Time is seconds from the recording's start; missing is NaN."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.finding_types import Finding
from isoline.analysis.rhythm.event_types import RhythmEvent
from isoline.analysis.rhythm.events import find_events
from isoline.analysis.rhythm.summary import HolterSummary, summarize_holter
from isoline.argument_types import check_argument_types
from isoline.common.csv_tables import convert_to_frame
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.signal.measurements import ROW_S, Beats, Floats, MeasurementPoints, Quality, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Territory = Literal["anterior", "inferior", "lateral"]


class EpisodeKind(StrEnum):
    ISCHEMIC = "ischemic"
    RATE_RELATED = "rate_related"
    AXIS_SHIFT = "axis_shift"


@dataclass(frozen=True)
class Episode:
    onset_s: float
    extremum_s: float
    offset_s: float
    kind: EpisodeKind
    leads: tuple[str, ...]
    """The most deviated lead comes first."""
    peak_uv: float
    probability: float
    """The probability that the episode is ischemic."""
    heart_rate_bpm: float
    meets_1x1x1: bool
    territory: Territory | None = field(default=None, kw_only=True, compare=False)
    """None where the leads cannot tell. The store omits it: `find_episode_territory` gives it for a mark."""
    group: int | None = field(default=None, kw_only=True, compare=False)
    """Equal for episodes of one recording that look alike."""


@dataclass(frozen=True)
class Settings:
    """The reviewer's choices that change measurements."""

    points: MeasurementPoints = field(default_factory=MeasurementPoints)
    reference_time_s: float | None = None
    """Deviation is measured from the beat at this time instead of the moving reference."""
    forced_st_spans_s: tuple[tuple[float, float], ...] = ()
    """ST is measured here even if the rhythm was classified as paced, ventricular or bundle branch block."""

    def to_json(self) -> dict[str, Any]:
        """A signed report is outdated when the JSON text differs, so the key order is part of the format."""
        return {
            "points": {
                "isoelectric_s": self.points.isoelectric_s,
                "j_point_s": self.points.j_point_s,
                "st_point_s": self.points.st_point_s,
            },
            "reference_time_s": self.reference_time_s,
        } | ({"forced_st_spans_s": list(map(list, self.forced_st_spans_s))} if self.forced_st_spans_s else {})

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Settings":
        points = MeasurementPoints(
            isoelectric_s=stored["points"]["isoelectric_s"],
            j_point_s=stored["points"]["j_point_s"],
            st_point_s=stored["points"]["st_point_s"],
        )
        spans_s = tuple((start_s, stop_s) for start_s, stop_s in stored.get("forced_st_spans_s", ()))
        return cls(points=points, reference_time_s=stored["reference_time_s"], forced_st_spans_s=spans_s)


@dataclass(frozen=True)
class Trend:
    """Model output per row of `Analysis.rows`; a second axis is the lead."""

    ischemia_probability: Floats
    forecast_probability: Floats
    lead_probability: Floats
    episode_probability: Floats
    """Of an episode that is either ischemic or rate-related."""
    st_reference_uv: Floats
    st_deviation_uv: Floats
    largest_deviation_uv: Floats
    """Unsigned, over the leads, from the moving reference and times the input gain: it sets the edges."""
    is_long_shift: NDArray[np.bool_]
    """[row, lead]: ST has stepped away from the reference, and has not stepped back yet."""
    track: NDArray[np.int32]
    """[row, lead]: equal where rows share their reference, which can change lead if leads are swapped."""
    track_factor: Floats
    """[row, lead]: undoes an inversion or a change of gain, and applies the model's input gain."""
    reference_beat_uv: NDArray[np.float16]
    """[minute, lead, BEAT_SAMPLES]: the beat that the model's attention formed."""


@dataclass(frozen=True)
class WindowSummaries:
    """The retained outputs for each window of beats, [row, lead, ...]."""

    mean_beat_uv: NDArray[np.float16]
    embedding: NDArray[np.float16]
    """In a long recording, only that of every few rows. The others are NaN."""
    morphology_uv: Floats

    @property
    def has_embedding(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.embedding[..., 0]))


@dataclass(frozen=True)
class RecordingMeasurements:
    """The output of the signal stage and of the network's two lower levels."""

    beats: Beats
    rows: Rows
    windows: WindowSummaries


@dataclass(frozen=True)
class ModelInfo:
    name: str
    digest: str
    validation: dict[str, str]
    """One plain sentence on how well each output was validated: "episodes", "forecast", "pattern"."""
    thresholds: dict[str, Any]
    """"episode": the default sensitivity; "forecast_alert": None when alerts are off by default."""

    def describe_validation(self, output: str) -> str:
        """The sentence on `output` for a clinician. Only the page on the model names the statistic."""
        text = self.validation.get(output) or "Not validated."
        if "AUROC" not in text:
            return text
        text = text.replace("an AUROC", "a discrimination").replace("AUROC", "discrimination")
        return f"{text} A discrimination of 0.5 is chance, and 1 is perfect."


@dataclass(frozen=True)
class Analysis:
    lead_names: tuple[str, ...]
    duration_s: float
    settings: Settings
    model: ModelInfo
    beats: Beats
    rows: Rows
    windows: WindowSummaries
    trend: Trend
    episodes: tuple[Episode, ...]
    findings: tuple[Finding, ...]
    pattern_probability: float | None
    """The probability that the beats show ischemia or infarction: a resting pattern, which may be old."""
    start: datetime | None = field(default=None, kw_only=True)
    """The recording's, for clock times."""
    sex_and_age: tuple[str | None, int | None] | None = field(default=None, kw_only=True)
    """Of the patient whose limits for ST elevation the findings use. None stands for the header's."""

    def __repr__(self) -> str:
        from isoline.analysis.presentation.overview import describe_analysis

        return f"<{type(self).__name__}: {describe_analysis(self)}>"

    def _repr_html_(self) -> str:
        from isoline.analysis.presentation.overview import render_html

        return render_html(self)

    def to_frames(self) -> dict[str, "DataFrame"]:
        """The tables "episodes", "events", "trend" and "beats", as `isoline analyze` writes them."""
        from isoline.analysis.presentation.tables import TABLE_BUILDERS

        return {name: convert_to_frame(build(self)) for name, build in TABLE_BUILDERS.items()}

    @check_argument_types
    def plot_trend(self, leads: Sequence[str] | str | None = None) -> "Figure":
        """ST deviation per lead, heart rate and the probability of ischemia, with the episodes shaded."""
        from isoline.analysis.presentation import plots

        return plots.plot_trend(self, leads)

    @check_argument_types
    def plot_strip(
        self,
        recording: Recording | str | PathLike[str],
        at_s: float,
        duration_s: float = 10.0,
        leads: Sequence[str] | str | None = None,
    ) -> "Figure":
        """The ECG around `at_s` on a paper grid, filtered as in the window, with the beat labels."""
        from isoline.analysis.presentation import plots
        from isoline.recordings.audited_opening import ensure_recording

        recording = ensure_recording(recording)
        self.check_recording(recording)
        return plots.plot_strip(self, recording, at_s, duration_s, leads)

    def check_recording(self, recording: Recording) -> None:
        """Raises IsolineError if `recording` has other leads, or is too short for this analysis."""
        if recording.lead_names != self.lead_names or recording.duration_s < self.duration_s:
            raise IsolineError(
                f"{recording.path}: is not the recording of this analysis, which has {self.duration_s:g} s "
                f"of {', '.join(self.lead_names)}."
            )

    @cached_property
    def events(self) -> tuple[RhythmEvent, ...]:
        """Every rhythm event, in the order of onset."""
        return find_events(self.beats, self.rows, self.duration_s)

    @cached_property
    def rhythm(self) -> HolterSummary:
        return summarize_holter(self.beats, self.rows, self.events, self.duration_s)

    @property
    def time_s(self) -> NDArray[np.float64]:
        """The start of each row."""
        return np.arange(len(self.rows.quality), dtype=np.float64) * ROW_S

    @property
    def readable(self) -> NDArray[np.bool_]:
        """[row, lead]."""
        return self.rows.quality == Quality.READABLE

    @property
    def row_duration_s(self) -> NDArray[np.float64]:
        return np.clip(self.duration_s - self.time_s, 0.0, ROW_S)

    @property
    def readable_s(self) -> NDArray[np.float64]:
        """[row, lead]: the duration of each readable row, less its short faults."""
        return np.where(self.readable, (self.row_duration_s[:, None] - self.rows.missing_s).clip(0), 0.0)

    @property
    def analysable_s(self) -> float:
        """Time in which at least one lead could be read."""
        return float(self.readable_s.max(axis=1).sum())

    @property
    def analysable_s_by_lead(self) -> dict[str, float]:
        return dict(zip(self.lead_names, self.readable_s.sum(axis=0).tolist(), strict=True))
