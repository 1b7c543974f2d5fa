"""European ST-T records at full sampling rate, and as other recorders would have written them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from isoline.analysis.pipeline import analyze
from isoline.common.intervals import Times
from isoline.errors import IsolineError
from isoline.learning.datasets.perturbations import (
    MAINS_MV,
    add_mains,
    invert_leads,
    resample_recording,
    select_lead,
)
from isoline.learning.datasets.st_labels import label_rows
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_table
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.review.exchange.st_notation import read_st_annotations
from isoline.review.scoring.episode_scores import EpisodeCounts, get_ischemic_times

TRAINED_TAPES = {"e0104", "e0105", "e0113", "e0124", "e0125", "e0126", "e0127", "e0162", "e0603"}
"""Their subjects are also in the Long-Term ST records that train the model."""
_AS_RECORDED = "As recorded (250 Hz)"
_SAME_LEADS: dict[str, Callable[[Recording], Recording]] = {
    _AS_RECORDED: lambda recording: recording,
    **{f"At {fs_hz:,} Hz": partial(resample_recording, fs_hz=fs_hz) for fs_hz in (128, 500, 1000)},
    "Inverted": invert_leads,
    **{f"With {mains_hz} Hz mains": partial(add_mains, mains_hz=mains_hz) for mains_hz in (50, 60)},
}
_VARIANTS = _SAME_LEADS | {
    "First lead alone": partial(select_lead, index=0),
    "Second lead alone": partial(select_lead, index=1),
}


def evaluate_section(study: Study) -> Section:
    directory = study.data_directory / "edb"
    headers = [header for header in sorted(directory.glob("e*.hea")) if header.stem not in TRAINED_TAPES]
    if not headers:
        raise IsolineError(f"{directory}: no European ST-T records. Get them with `isoline data fetch edb`.")
    results = study.map_in_threads(partial(_analyze_variants, study.model), headers)
    rows: list[list[Cell]] = []
    for name in _VARIANTS:
        counts = sum((result[name][1] for result in results), EpisodeCounts())
        shift_s = max(_measure_max_shift_s(result[name][0], result[_AS_RECORDED][0]) for result in results)
        same = "no" if np.isinf(shift_s) else f"yes, ends within {shift_s:.0f} s"
        rows.append([
            name,
            f"{counts.matched_reference} of {counts.reference}",
            int(counts.false_detected),
            counts.duration_sensitivity,
            counts.duration_predictivity,
            same if name in _SAME_LEADS and name != _AS_RECORDED else None,
        ])  # fmt: skip
    hours = sum(result[_AS_RECORDED][1].scored_s for result in results) / 3600
    header = ["Recording", "Found", "False", "Duration sensitivity", "Duration predictivity", "Same episodes"]
    blocks = [
        f"European ST-T Database: {len(headers)} two-lead records, {hours:.1f} scored hours, of subjects "
        "that the shipped model never saw. Every row is scored by EC57 against the experts' episodes of "
        "both leads. These need 100 µV where the model was taught 75 µV, so a shallower episode counts as "
        f"false. Mains is a {MAINS_MV * 1000:.0f} µV sine wave.",
        format_table(header, rows, decimals=2),
    ]
    return Section(blocks)


def _analyze_variants(model: Path, header: Path) -> dict[str, tuple[Times, EpisodeCounts]]:
    recording = open_recording(header)
    scorer = label_rows(
        recording, read_st_annotations(header.with_suffix(".atr"), recording.duration_s)
    ).scorer
    detections = {
        name: get_ischemic_times(analyze(perturb(recording), model=model, threads=1).episodes)
        for name, perturb in _VARIANTS.items()
    }
    return {name: (episodes, scorer.score(episodes)) for name, episodes in detections.items()}


def _measure_max_shift_s(episodes: Times, original: Times) -> float:
    """Infinite unless the two lists have equal length and corresponding episodes overlap."""
    if len(episodes) != len(original):
        return np.inf
    if np.any((episodes[:, 0] >= original[:, 2]) | (original[:, 0] >= episodes[:, 2])):
        return np.inf
    return float(np.abs(episodes - original)[:, ::2].max(initial=0))
