"""An analysis in a few lines of text or HTML, for a console or a notebook."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

from isoline.clinical import DISCLAIMER
from isoline.common.formatting import (
    format_clock_time,
    format_count,
    format_duration,
    format_heart_rate,
    format_microvolts,
    format_percent,
)

if TYPE_CHECKING:
    from isoline.analysis.results import Analysis

MAX_LISTED_EPISODES = 20
MAX_LISTED_FINDINGS = 10
_EPISODE_HEADER = ("Onset", "Duration", "Kind", "Leads", "Peak", "Heart rate", "Probability of ischemia")


def describe_analysis(analysis: Analysis) -> str:
    parts = [f"{format_duration(analysis.duration_s)} of {format_count(len(analysis.lead_names), 'lead')}"]
    if analysis.analysable_s:
        ischemic_count = sum(episode.kind == "ischemic" for episode in analysis.episodes)
        parts += [
            f"ST readable for {format_duration(analysis.analysable_s)}",
            f"{format_count(len(analysis.episodes), 'episode')} ({ischemic_count:,} ischemic)",
        ]
    else:
        parts.append("ST not readable")
    return ", ".join([*parts, format_count(len(analysis.findings), "finding")])


def render_html(analysis: Analysis) -> str:
    rows = [
        (
            format_clock_time(analysis.start, episode.onset_s),
            format_duration(episode.offset_s - episode.onset_s),
            episode.kind,
            ", ".join(episode.leads),
            format_microvolts(episode.peak_uv),
            format_heart_rate(episode.heart_rate_bpm),
            format_percent(episode.probability),
        )
        for episode in analysis.episodes[:MAX_LISTED_EPISODES]
    ]
    findings = [finding.text for finding in analysis.findings[:MAX_LISTED_FINDINGS]]
    model = analysis.model
    parts = [f"<p><b>Analysis:</b> {escape(describe_analysis(analysis))}.</p>"]
    if findings:
        parts.append(f"<ul>{_render_elements('li', findings)}</ul>")
    if len(findings) < len(analysis.findings):
        parts.append(f"<p>These are the first {len(findings)} of <code>analysis.findings</code>.</p>")
    if rows:
        body = "".join(f"<tr>{_render_elements('td', row)}</tr>" for row in rows)
        parts.append(f"<table><tr>{_render_elements('th', _EPISODE_HEADER)}</tr>{body}</table>")
    if len(rows) < len(analysis.episodes):
        parts.append(f"<p>These are the first {len(rows)} of <code>analysis.episodes</code>.</p>")
    notice = f"Unreviewed output of the model {model.name}. {model.describe_validation('episodes')}"
    return "\n".join([*parts, f"<p><small>{escape(notice)} {DISCLAIMER}</small></p>"])


def _render_elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
