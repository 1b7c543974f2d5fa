"""The tables of an analysis: the CSV files of `isoline analyze`, and the frames of `Analysis.to_frames`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from isoline.common.clock import compute_clock_time
from isoline.common.csv_tables import Column, Columns

if TYPE_CHECKING:
    from isoline.analysis.results import Analysis


def build_episode_columns(analysis: Analysis) -> Columns:
    episodes = analysis.episodes
    return {
        "onset_s": Column([episode.onset_s for episode in episodes], decimals=3),
        "extremum_s": Column([episode.extremum_s for episode in episodes], decimals=3),
        "offset_s": Column([episode.offset_s for episode in episodes], decimals=3),
        "kind": Column([episode.kind.value for episode in episodes], "str"),
        "leads": Column([";".join(episode.leads) for episode in episodes], "str"),
        "peak_uv": Column([episode.peak_uv for episode in episodes], decimals=1),
        "probability": Column([episode.probability for episode in episodes], decimals=4),
        "heart_rate_bpm": Column([episode.heart_rate_bpm for episode in episodes], decimals=1),
        "meets_1x1x1": Column([bool(episode.meets_1x1x1) for episode in episodes], "bool"),
        "onset_time": _build_clock_column(analysis.start, (episode.onset_s for episode in episodes)),
        "territory": Column([episode.territory for episode in episodes], "str"),
        "group": Column([episode.group for episode in episodes], "Int64"),
    }


def build_event_columns(analysis: Analysis) -> Columns:
    events = analysis.events
    return {
        "onset_s": Column([event.onset_s for event in events], decimals=3),
        "offset_s": Column([event.offset_s for event in events], decimals=3),
        "kind": Column([event.kind.value for event in events], "str"),
        "rate_bpm": Column([event.rate_bpm for event in events], decimals=1),
        "beat_count": Column([event.beat_count for event in events], "Int64"),
        "may_be_lost_contact": Column([event.may_be_lost_contact for event in events], "bool"),
        "onset_time": _build_clock_column(analysis.start, (event.onset_s for event in events)),
    }


def build_trend_columns(analysis: Analysis) -> Columns:
    trend, readable = analysis.trend, analysis.readable
    return {
        "time_s": Column(analysis.time_s, "int64"),
        "ischemia_probability": Column(trend.ischemia_probability, decimals=4),
        "forecast_probability": Column(trend.forecast_probability, decimals=4),
        "heart_rate_bpm": Column(analysis.rows.heart_rate_bpm, decimals=1),
    } | {
        f"{prefix}_{name}": Column(np.where(readable[:, lead], values[:, lead], np.nan), decimals=1)
        for prefix, values in (("st_uv", analysis.rows.st_uv), ("st_deviation_uv", trend.st_deviation_uv))
        for lead, name in enumerate(analysis.lead_names)
    }


def build_beat_columns(analysis: Analysis) -> Columns:
    beats = analysis.beats
    return {
        "time_s": Column(beats.time_s, decimals=3),
        "label": Column(beats.label, "str"),
        "qrs_onset_s": Column(beats.time_s + beats.qrs_onset_offset_s, decimals=3),
        "j_point_s": Column(beats.time_s + beats.j_point_offset_s, decimals=3),
        "cluster": Column(beats.cluster, "int64"),
    }


TABLE_BUILDERS: dict[str, Callable[[Analysis], Columns]] = {
    "episodes": build_episode_columns,
    "events": build_event_columns,
    "trend": build_trend_columns,
    "beats": build_beat_columns,
}


def _build_clock_column(start: datetime | None, times_s: Iterable[float]) -> Column:
    timestamps = [start and compute_clock_time(start, time_s).replace(microsecond=0) for time_s in times_s]
    return Column(timestamps, "datetime")
