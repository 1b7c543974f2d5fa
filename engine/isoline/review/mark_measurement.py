"""A reviewer's marks, measured on an analysis."""

import math
from dataclasses import replace
from typing import Any

from isoline.analysis.episodes import measure_span
from isoline.analysis.results import Analysis
from isoline.review.marks import Mark, create_unmeasured_episode
from isoline.signal.measurements import ROW_S


def remeasure_mark(mark: Mark, analysis: Analysis | None) -> Mark:
    """For a mark whose times have changed. It is unmeasured if the analysis does not reach its end."""
    if analysis is None or mark.offset_s > len(analysis.rows.quality) * ROW_S:
        analysis, episode = None, create_unmeasured_episode(*mark.span, mark.kind)
    else:
        episode = measure_span(analysis, *mark.span, mark.kind)
    values: dict[str, Any] = dict(vars(episode))
    values["own_extremum"] = mark.own_extremum and mark.onset_s <= mark.extremum_s <= mark.offset_s
    if values["own_extremum"]:
        values["extremum_s"] = mark.extremum_s
        if analysis is not None and episode.leads:
            values["peak_uv"] = _get_deviation_uv(analysis, episode.leads[0], mark.extremum_s)
    return replace(mark, **values)


def complete_measurements(mark: Mark, analysis: Analysis) -> Mark:
    """Adds missing measurements to a mark that was imported or predates the analysis. Given ones stay."""
    if mark.is_measured or not (measured := remeasure_mark(mark, analysis)).leads:
        return mark
    leads = mark.leads or measured.leads
    if math.isfinite(mark.peak_uv):
        peak_uv = mark.peak_uv
    elif leads[0] == measured.leads[0]:
        peak_uv = measured.peak_uv
    else:
        peak_uv = _get_deviation_uv(analysis, leads[0], measured.extremum_s)
    probability = mark.probability if math.isfinite(mark.probability) else measured.probability
    return replace(measured, leads=leads, peak_uv=peak_uv, probability=probability)


def _get_deviation_uv(analysis: Analysis, lead: str, time_s: float) -> float:
    if lead not in analysis.lead_names:
        return math.nan
    row = analysis.rows.get_index(time_s)
    return float(analysis.trend.st_deviation_uv[row, analysis.lead_names.index(lead)])
