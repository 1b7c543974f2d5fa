"""The agreement figures as tables, and the limits of a Bland-Altman plot."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from isoline.common.csv_tables import write_table
from isoline.common.formatting import UNKNOWN
from isoline.errors import IsolineError
from isoline.review.agreement import Agreement

ALL_RECORDINGS = "all"
MODEL_NAME = "model"
NO_PAIRS_TEXT = "There is nothing to compare yet. It takes decisions, and an analysis or a second reviewer."
EPISODE_COLUMNS = (
    *("first", "second", "recording", "first_onset_s", "first_offset_s", "second_onset_s", "second_offset_s"),
    *("onset_difference_s", "offset_difference_s"),
)
_NORMAL_QUANTILE = 1.96


def check_has_pairs(pairs: Sequence[Agreement]) -> None:
    if not pairs:
        raise IsolineError(NO_PAIRS_TEXT)


def format_kappa(pair: Agreement) -> str:
    if math.isnan(pair.kappa):
        return UNKNOWN
    low, high = pair.kappa_interval
    return f"{pair.kappa:.2f}" + (f" ({low:.2f} to {high:.2f})" if math.isfinite(low) else "")


def compute_limits_of_agreement(differences: ArrayLike) -> tuple[float, float, float]:
    """The lower limit, the mean and the upper limit. The limits are NaN for a single difference."""
    values = np.asarray(differences)
    mean = float(values.mean()) if len(values) else math.nan
    margin = _NORMAL_QUANTILE * float(values.std(ddof=1)) if len(values) > 1 else math.nan
    return mean - margin, mean, mean + margin


def write_summary_table(pairs: Sequence[Agreement], path: Path) -> None:
    """Each pair's pooled row, followed by a row for each of its recordings. `pairs` must not be empty."""
    rows = []
    for pair in pairs:
        rows.append(_summarize_pair(pair, ALL_RECORDINGS))
        rows += [
            _summarize_pair(part, part.comparisons[0].recording.pseudonym)
            for part in pair.split_by_recording()
        ]
    write_table(path, list(rows[0]), (row.values() for row in rows))


def write_episode_table(pairs: Sequence[Agreement], path: Path) -> None:
    write_table(path, EPISODE_COLUMNS, _list_episode_rows(pairs))


def _list_episode_rows(pairs: Sequence[Agreement]) -> Iterator[tuple[object, ...]]:
    for pair in pairs:
        for comparison in pair.comparisons:
            for first, second in comparison.matches:
                times_s = np.round([*first, *second, *np.subtract(second, first)], 3).tolist()
                yield pair.first, pair.second or MODEL_NAME, comparison.recording.pseudonym, *times_s


def _summarize_pair(pair: Agreement, recording: str) -> dict[str, object]:
    kappa_low, kappa_high = pair.kappa_interval
    interval_unit = "patients" if pair.resamples_patients else "episodes"
    row: dict[str, object] = {
        "first": pair.first,
        "second": pair.second or MODEL_NAME,
        "recording": recording,
        "recordings": pair.recordings,
        "read_by_both_s": round(pair.shared_s, 1),
        "kappa": round(pair.kappa, 4),
        "kappa_low": round(kappa_low, 4),
        "kappa_high": round(kappa_high, 4),
        "kappa_resampled": interval_unit if math.isfinite(kappa_low) else None,
        "first_episodes": pair.first_episodes,
        "first_matched": pair.first_matched,
        "second_episodes": pair.second_episodes,
        "second_matched": pair.second_matched,
        "uncertain_episodes": pair.uncertain_episodes,
        "unread_episodes": pair.unread_episodes,
    }
    for edge, differences_s in (("onset", pair.onset_differences_s), ("offset", pair.offset_differences_s)):
        quartiles_s = np.percentile(differences_s or [math.nan], [25, 50, 75]).tolist()
        names = ("q1", "median", "q3", "lower_limit", "mean", "upper_limit")
        for name, value_s in zip(
            names, (*quartiles_s, *compute_limits_of_agreement(differences_s)), strict=True
        ):
            row[f"{edge}_difference_{name}_s"] = round(value_s, 2)
    return row
