"""Matplotlib figures of the trend, a strip and an explanation. Importing this module needs matplotlib."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from isoline.clinical import DISCLAIMER, EPISODE_EDGE_UV
from isoline.common.formatting import format_percent
from isoline.common.intervals import find_true_runs
from isoline.common.time_constants import HOUR_S
from isoline.errors import IsolineError
from isoline.recordings.recording import Recording
from isoline.signal.filtering import read_for_display
from isoline.signal.measurements import BEAT_TIME_S, ROW_S

if TYPE_CHECKING:
    from isoline.analysis.explanation.results import Explanation
    from isoline.analysis.results import Analysis

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as error:
    raise IsolineError(
        "Plots need matplotlib, which is not installed. Run: pip install matplotlib"
    ) from error

MAX_STRIP_S = 60.0
_WIDTH_INCHES = 11.0
# Okabe and Ito's palette. The hatch is a second cue for readers who cannot tell the colours apart.
_TRACE, _REFERENCE, _POSITIVE, _PAPER = "#222222", "#0072b2", "#d55e00", "#e9a3a3"
_STYLE_BY_KIND = {
    "ischemic": (_POSITIVE, ""),
    "rate_related": (_REFERENCE, "//"),
    "axis_shift": ("#009e73", ".."),
}
_LARGE_SQUARE_S, _LARGE_SQUARE_MV, _SMALL_SQUARES = 0.2, 0.5, 5


def plot_trend(analysis: Analysis, leads: Sequence[str] | str | None) -> Figure:
    indices = _get_lead_indices(analysis, leads)
    figure, panels = _create_figure(len(indices) + 2, 1.2 + 1.25 * (len(indices) + 2))
    unit, unit_s = ("h", HOUR_S) if analysis.duration_s > 2 * HOUR_S else ("min", 60.0)
    times = (analysis.time_s + ROW_S / 2) / unit_s
    readable = analysis.readable
    for axes, lead in zip(panels, indices, strict=False):
        deviation_uv = np.where(readable[:, lead], analysis.trend.st_deviation_uv[:, lead], np.nan)
        axes.plot(times, deviation_uv, color=_TRACE, linewidth=0.7)
        axes.axhspan(-EPISODE_EDGE_UV, EPISODE_EDGE_UV, color="0.94", zorder=0)
        unreadable = find_true_runs(~readable[:, lead]) * ROW_S / unit_s
        _shade_spans(axes, unreadable.tolist(), "not readable", "0.5", "xx")
        axes.set_ylabel(f"{analysis.lead_names[lead]}: ST\ndeviation (µV)", parse_math=False)
        if axes is not panels[0]:
            axes.sharey(panels[0])
    panels[0].autoscale(axis="y")
    panels[-2].plot(times, analysis.rows.heart_rate_bpm, color=_TRACE, linewidth=0.7)
    panels[-2].set_ylabel("Heart rate\n(/min)")
    panels[-1].plot(times, analysis.trend.ischemia_probability, color=_TRACE, linewidth=0.7)
    panels[-1].set(ylabel="Probability\nof ischemia", ylim=(-0.03, 1.03))
    panels[-1].set(xlabel=f"Time from the start ({unit})", xlim=(0, analysis.duration_s / unit_s))
    for kind, style in _STYLE_BY_KIND.items():
        spans = [(e.onset_s / unit_s, e.offset_s / unit_s) for e in analysis.episodes if e.kind == kind]
        for axes in panels:
            _shade_spans(axes, spans, kind.replace("_", " "), *style)
    _add_legend(figure)
    return figure


def plot_strip(
    analysis: Analysis,
    recording: Recording,
    at_s: float,
    duration_s: float,
    leads: Sequence[str] | str | None,
) -> Figure:
    if not (0 <= at_s <= recording.duration_s and 0 < duration_s <= MAX_STRIP_S):
        raise IsolineError(
            f"plot_strip: `at_s` must lie from 0 to {recording.duration_s:g} and `duration_s` from 0 to "
            f"{MAX_STRIP_S:g}, not at {at_s:g} and {duration_s:g}."
        )
    start_s = max(min(at_s - duration_s / 2, recording.duration_s - duration_s), 0.0)
    stop_s, indices = start_s + duration_s, _get_lead_indices(analysis, leads)
    traces_mv = [read_for_display(recording, lead, start_s, stop_s) for lead in indices]
    finite_mv = np.concatenate([[-0.5, 1.0], *(trace[np.isfinite(trace)] for trace in traces_mv)])
    low_mv, high_mv = finite_mv.min() - 0.2, finite_mv.max() + 0.4
    aspect = _LARGE_SQUARE_S / _LARGE_SQUARE_MV
    panel_inches = np.clip((_WIDTH_INCHES - 1) * aspect * (high_mv - low_mv) / duration_s, 0.6, 3.0)
    figure, panels = _create_figure(len(indices), 1.1 + (panel_inches + 0.1) * len(indices))
    for axes, lead, trace_mv in zip(panels, indices, traces_mv, strict=True):
        fs_hz = recording.leads[lead].fs_hz
        times_s = (round(start_s * fs_hz) + np.arange(len(trace_mv))) / fs_hz
        axes.plot(times_s, trace_mv, color=_TRACE, linewidth=0.8)
        axes.set(xlim=(start_s, stop_s), ylim=(low_mv, high_mv), aspect=aspect)
        axes.set_ylabel(f"{analysis.lead_names[lead]} (mV)", parse_math=False)
        _draw_paper(axes)
    beats = analysis.beats
    shown = slice(*np.searchsorted(beats.time_s, [start_s, stop_s]))
    for time_s, label in zip(beats.time_s[shown], beats.label[shown], strict=True):
        panels[0].text(time_s, high_mv, label, ha="center", va="bottom", color=_REFERENCE, fontsize="small")
    panels[-1].set_xlabel("Time from the start (s). A large square is 0.2 s by 0.5 mV.")
    return figure


def plot_explanation(explanation: Explanation) -> Figure:
    """The mean over the explained beats, except that the gradients, which are additive, are summed."""
    figure = pyplot.figure(figsize=(_WIDTH_INCHES, 7.5), layout="constrained")
    grid = figure.add_gridspec(4, len(explanation.leads), height_ratios=(3, 1, 1, 1.2))
    time_ms = BEAT_TIME_S * 1000
    first_column: list[Axes] = []
    for column, lead in enumerate(explanation.leads):
        shared: Sequence[Axes | None] = first_column or (None, None, None)
        panels = [figure.add_subplot(grid[row, column], sharey=shared[row]) for row in range(3)]
        first_column = first_column or panels
        beats, gradients, attention = panels
        beats.plot(time_ms, lead.reference_uv, "--", color=_REFERENCE, label="reference beat")
        beats.plot(time_ms, np.nanmean(lead.beats_uv, axis=0), color=_TRACE, label="mean beat")
        beats.set_title(f"{lead.lead}: {format_percent(lead.probability)}", parse_math=False)
        gradients.fill_between(time_ms, np.nansum(lead.gradients, axis=0), color=_POSITIVE)
        attention.fill_between(time_ms, np.nanmean(lead.attention, axis=0), color=_REFERENCE)
        attention.set_xlabel("Time in the beat (ms)")
        for axes in panels[:2]:
            axes.tick_params(labelbottom=False)
    for axes, label in zip(first_column, ("µV", "Towards an\nepisode", "Attention"), strict=True):
        axes.set_ylabel(label)
    baseline = figure.add_subplot(grid[3, :])
    minutes = (explanation.temporal_time_s - explanation.at_s) / 60
    baseline.vlines(minutes, 0, explanation.temporal_attention, color=_REFERENCE)
    baseline.axvline(0, color=_POSITIVE)
    baseline.set(xlabel=f"Time from {explanation.at_s:.0f} s (min)", ylabel="Weight in the\nreference beat")
    figure.suptitle(textwrap.fill(explanation.sentence, 120), fontsize="medium", parse_math=False)
    first_column[0].legend(frameon=False)
    _add_disclaimer(figure)
    return figure


def _get_lead_indices(analysis: Analysis, leads: Sequence[str] | str | None) -> list[int]:
    names = [leads] if isinstance(leads, str) else list(leads or analysis.lead_names)
    for name in names:
        if name not in analysis.lead_names:
            raise IsolineError(f"There is no lead {name!r}; the leads are {', '.join(analysis.lead_names)}.")
    return [analysis.lead_names.index(name) for name in names]


def _create_figure(panel_count: int, height_inches: float) -> tuple[Figure, list[Axes]]:
    figure, panels = pyplot.subplots(
        panel_count, sharex=True, squeeze=False, figsize=(_WIDTH_INCHES, height_inches), layout="constrained"
    )
    _add_disclaimer(figure)
    return figure, list(panels[:, 0])


def _add_disclaimer(figure: Figure) -> None:
    figure.supxlabel(DISCLAIMER, x=0.99, ha="right", fontsize="x-small", color="0.4")


def _add_legend(figure: Figure) -> None:
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if handles:
        figure.legend(handles.values(), handles, loc="outside upper right", ncols=4, frameon=False)


def _shade_spans(axes: Axes, spans: Sequence[Sequence[float]], label: str, colour: str, hatch: str) -> None:
    if spans:
        axes.broken_barh(
            [(start, stop - start) for start, stop in spans],
            (0, 1),
            transform=axes.get_xaxis_transform(),
            facecolor=(colour, 0.25),
            edgecolor=(colour, 0.5),
            linewidth=0.4,
            hatch=hatch,
            label=label,
        )


def _draw_paper(axes: Axes) -> None:
    (start_s, stop_s), (low_mv, high_mv) = axes.get_xlim(), axes.get_ylim()
    for divisor, line_width in ((_SMALL_SQUARES, 0.2), (1, 0.6)):
        step_s, step_mv = _LARGE_SQUARE_S / divisor, _LARGE_SQUARE_MV / divisor
        times_s = np.arange(np.ceil(start_s / step_s), stop_s / step_s) * step_s
        levels_mv = np.arange(np.ceil(low_mv / step_mv), high_mv / step_mv) * step_mv
        axes.vlines(times_s, low_mv, high_mv, color=_PAPER, linewidth=line_width, zorder=0)
        axes.hlines(levels_mv, start_s, stop_s, color=_PAPER, linewidth=line_width, zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
