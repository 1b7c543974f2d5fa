"""Healthy adults' records: as recorded, with an ST shift added, and with an electrode change."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from isoline.analysis.finding_types import FindingKind
from isoline.analysis.pipeline import analyze
from isoline.analysis.results import Analysis, Episode, EpisodeKind
from isoline.common.intervals import Span, TimeSet
from isoline.common.rolling_statistics import compute_minute_medians
from isoline.common.time_constants import DAY_S, HOUR_S
from isoline.learning.datasets import ltstdb, nsrdb
from isoline.learning.datasets.perturbations import change_electrodes
from isoline.learning.datasets.st_grafts import SHIFT_RAMP_S, GraftHost, add_st_shift, loop_recording
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_cell, format_table
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.review.scoring.bootstrap import bootstrap_metrics, get_finite_values
from isoline.review.scoring.episode_scores import divide_counts

SHIFT_UV = 200.0
SHIFT_DURATIONS_S = {"5 min": 300.0} | {f"{hours} h": hours * HOUR_S for hours in (1, 3, 8, 12)}
MARGIN_S = HOUR_S
"""Unshifted signal before and after each shift."""
_ALTERNATING_SHIFTS = ("8 h", "12 h")
"""Each subject gets only one of these, which bounds the cost."""
EDGE_TOLERANCE_S = 120.0
ELECTRODE_CHANGES = {
    "Leads swapped": [[0, 1], [1, 0]],
    "First lead inverted": [[-1, 0], [0, 1]],
    "Second lead inverted": [[1, 0], [0, -1]],
    "Gain doubled": [[2, 0], [0, 2]],
    "Gain halved": [[0.5, 0], [0, 0.5]],
}
_HOOK_UP_MINUTES = 5
"""Left out of a loop, because they can hold calibration pulses."""
_SHIFT_HEADER = (
    *("Shift", "Found", "As one episode", "Both edges within 2 min", "Onset error, s", "End error, s"),
    *("Fraction of burden", "Right sign", "Peak, µV", "Episodes outside", "Of those, new"),
)


@dataclass(frozen=True)
class ShiftScore:
    """The errors and the peak are NaN unless an ischemic episode overlaps the shift."""

    episode_count: int
    onset_error_s: float
    offset_error_s: float
    burden_fraction: float
    peak_uv: float
    """Of the longest overlapping episode; positive if it has the shift's sign."""
    outside_count: int
    new_outside_count: int
    """The episodes outside the shift that the unchanged record lacks."""


@dataclass(frozen=True)
class SubjectScores:
    episode_count: int
    analysable_s: float
    has_sustained_finding: bool
    shifts: dict[str, ShiftScore]
    electrode_changes: dict[str, tuple[int, bool]]
    """The number of new ischemic episodes, and whether the change caused a sustained finding."""


def evaluate_section(study: Study) -> Section:
    headers = nsrdb.list_headers(study.data_directory)
    subjects = study.map_in_threads(lambda pair: score_subject(study, *pair), enumerate(headers))
    totals = np.array([(subject.episode_count, subject.analysable_s) for subject in subjects])
    metrics = bootstrap_metrics(
        lambda weights: {"healthy_per_day": DAY_S * divide_counts(*(weights @ totals))}, len(subjects)
    )
    blocks = [
        f"MIT-BIH Normal Sinus Rhythm Database: {len(subjects)} adults with no known heart disease, "
        f"{totals[:, 1].sum() / HOUR_S:.0f} analysable hours in two unnamed leads. Each record is analysed "
        "by the fold model that was not trained on its subject. The rule for sustained findings was "
        "developed with these records in view.",
        format_table(
            ["Ischemic episodes", "Per analysable day", "Subjects with a sustained finding"],
            [[
                int(totals[:, 0].sum()),
                format_cell(metrics["healthy_per_day"], 1),
                _format_true_count(subject.has_sustained_finding for subject in subjects),
            ]],
        ),
        f"**Added shifts (semi-synthetic).** Each record is repeated to the length needed, and ST and T are "
        f"shifted by {SHIFT_UV:.0f} µV in both leads, with ramps of {SHIFT_RAMP_S:.0f} s and an unshifted "
        "hour on either side. The sign alternates over subjects and durations, and each subject "
        "gets one of the two longest shifts. Only ischemic episodes count. "
        "Errors are absolute. Errors, burden and peak are medians, with the worst case in brackets. "
        "An episode outside the shift is new if the unchanged record has none at that point.",
        format_table(_SHIFT_HEADER, (_summarize_shifts(name, subjects) for name in SHIFT_DURATIONS_S)),
        "**Electrode changes (semi-synthetic).** The change is instant, halfway through each record. The "
        "table counts what the unchanged record lacks.",
        format_table(
            ["Change", "Ischemic episodes caused", "Subjects with a sustained finding caused"],
            (
                [
                    name,
                    sum(subject.electrode_changes[name][0] for subject in subjects),
                    _format_true_count(subject.electrode_changes[name][1] for subject in subjects),
                ]
                for name in ELECTRODE_CHANGES
            ),
        ),
    ]  # fmt: skip
    return Section(blocks, metrics=get_finite_values(metrics))


def score_subject(study: Study, index: int, header: Path) -> SubjectScores:
    """`index` sets the signs of the subject's shifts, and which of the longest it gets."""
    recording = open_recording(header)
    run_analysis = partial(
        analyze, model=study.get_fold_model_directory(ltstdb.get_fold(header.stem)), threads=1
    )
    clean = run_analysis(recording)
    clean_time = TimeSet.from_episodes(_select_ischemic(clean))
    host, loop_span_s = GraftHost.from_beats(recording, clean.beats), _select_loop_span_s(clean)

    shifts = {}
    for position, (name, duration_s) in enumerate(SHIFT_DURATIONS_S.items()):
        if name == _ALTERNATING_SHIFTS[index // 2 % 2]:
            continue
        span_s, sign = (MARGIN_S, MARGIN_S + duration_s), (-1) ** (index + position)
        looped = loop_recording(host, *loop_span_s, duration_s + 2 * MARGIN_S)
        episodes = _select_ischemic(run_analysis(add_st_shift(looped, *span_s, sign * SHIFT_UV)))
        repeated_time = _repeat_time(clean_time, loop_span_s, looped.recording)
        shifts[name] = score_shift(episodes, span_s, sign, repeated_time)

    changes = {}
    for name, mixing in ELECTRODE_CHANGES.items():
        changed = run_analysis(change_electrodes(recording, recording.duration_s / 2, np.array(mixing)))
        changes[name] = (
            _count_new_episodes(_select_ischemic(changed), clean_time),
            _has_sustained_finding(changed) and not _has_sustained_finding(clean),
        )
    return SubjectScores(
        len(_select_ischemic(clean)), clean.analysable_s, _has_sustained_finding(clean), shifts, changes
    )


def score_shift(episodes: list[Episode], span_s: Span, sign: int, clean_time: TimeSet) -> ShiftScore:
    """`episodes` are in time order. `clean_time` holds the episodes that occur without the shift."""
    onset_s, offset_s = span_s
    inside = [episode for episode in episodes if episode.onset_s < offset_s and onset_s < episode.offset_s]
    outside = [episode for episode in episodes if episode not in inside]
    longest = max(inside, key=lambda episode: episode.offset_s - episode.onset_s, default=None)
    return ShiftScore(
        episode_count=len(inside),
        onset_error_s=abs(inside[0].onset_s - onset_s) if inside else math.nan,
        offset_error_s=abs(inside[-1].offset_s - offset_s) if inside else math.nan,
        burden_fraction=float(TimeSet.from_episodes(inside).measure_fraction(onset_s, offset_s)),
        peak_uv=sign * longest.peak_uv if longest else math.nan,
        outside_count=len(outside),
        new_outside_count=_count_new_episodes(outside, clean_time),
    )


def _select_loop_span_s(analysis: Analysis) -> Span:
    """From the first quarter to the last, between the two minutes whose beats are most alike."""
    beats_uv = compute_minute_medians(analysis.windows.morphology_uv.reshape(len(analysis.time_s), -1))
    quarter = len(beats_uv) // 4
    starts, stops = np.arange(_HOOK_UP_MINUTES, quarter), np.arange(3 * quarter, len(beats_uv) - 1)
    distance_uv = np.nan_to_num(np.abs(beats_uv[starts, None] - beats_uv[stops]).mean(axis=-1), nan=np.inf)
    start, stop = np.unravel_index(distance_uv.argmin(), distance_uv.shape)
    return 60 * (int(starts[start]) + 0.5), 60 * (int(stops[stop]) + 0.5)


def _repeat_time(time: TimeSet, loop_span_s: Span, looped: Recording) -> TimeSet:
    """Maps `time` of the source to the looped recording, to within two beats per repetition."""
    start_s, stop_s = loop_span_s
    offsets_s = np.arange(0, looped.duration_s, stop_s - start_s) - start_s
    return TimeSet(
        np.add(span_s, offset_s) for span_s in time & TimeSet([loop_span_s]) for offset_s in offsets_s
    )


def _select_ischemic(analysis: Analysis) -> list[Episode]:
    return [episode for episode in analysis.episodes if episode.kind == EpisodeKind.ISCHEMIC]


def _count_new_episodes(episodes: list[Episode], clean_time: TimeSet) -> int:
    return int((~clean_time.matches(episodes)).sum())


def _has_sustained_finding(analysis: Analysis) -> bool:
    return any(finding.kind == FindingKind.SUSTAINED_ST_SHIFT for finding in analysis.findings)


def _summarize_shifts(name: str, subjects: list[SubjectScores]) -> list[Cell]:
    scores = [subject.shifts[name] for subject in subjects if name in subject.shifts]
    found = [score for score in scores if score.episode_count]
    return [
        name,
        f"{len(found)} of {len(scores)}",
        sum(score.episode_count == 1 for score in found),
        sum(max(score.onset_error_s, score.offset_error_s) <= EDGE_TOLERANCE_S for score in found),
        _format_median_and_worst([score.onset_error_s for score in found], 0),
        _format_median_and_worst([score.offset_error_s for score in found], 0),
        _format_median_and_worst([score.burden_fraction for score in scores], 1, decimals=2),
        sum(score.peak_uv > 0 for score in found),
        _format_median_and_worst([score.peak_uv for score in found], SHIFT_UV),
        sum(score.outside_count for score in scores),
        sum(score.new_outside_count for score in scores),
    ]


def _format_median_and_worst(values: list[float], expected: float, decimals: int = 0) -> str | None:
    if not values:
        return None
    worst = max(values, key=lambda value: abs(value - expected))
    return f"{np.median(values):.{decimals}f} ({worst:.{decimals}f})"


def _format_true_count(conditions: Iterable[bool]) -> str:
    values = list(conditions)
    return f"{sum(values)} of {len(values)}"
