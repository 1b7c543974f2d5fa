"""Beat detection and wave boundaries against cardiologists' marks."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import wfdb

from isoline.analysis.measurement import measure_recording
from isoline.analysis.model.bundle import Bundle
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import compute_median
from isoline.learning.beat_matching import match_times
from isoline.learning.datasets.rhythm_records import BEAT_SYMBOLS
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording

_LUDB_LEADS = ("i", "ii", "iii", "avr", "avl", "avf", "v1", "v2", "v3", "v4", "v5", "v6")


def score_beat_detection(data_directory: Path, bundle: Bundle, *, first_lead_only: bool) -> dict[str, float]:
    """Counts over every `mitdb` record, whole: detections in ventricular flutter count as false."""
    totals = dict.fromkeys(("records", "beats", "missed", "false", "ventricular", "ventricular_set_aside"), 0)
    for header in _list_headers(data_directory / "mitdb"):
        recording = open_recording(header)
        if first_lead_only:
            recording = replace(recording, leads=recording.leads[:1])
        beats = measure_recording(recording, bundle, threads=1).beats
        time_s, symbol = _read_annotations(header, "atr", recording)
        is_beat = np.isin(symbol, BEAT_SYMBOLS)
        nearest, matched = match_times(time_s[is_beat], beats.time_s)
        ventricular = symbol[is_beat] == "V"
        totals["records"] += 1
        totals["beats"] += len(matched)
        totals["missed"] += int((~matched).sum())
        totals["false"] += len(beats.time_s) - int(matched.sum())
        totals["ventricular"] += int(ventricular.sum())
        totals["ventricular_set_aside"] += int(
            (ventricular & ~(matched & (beats.label[nearest] == "N"))).sum()
        )
    true_positives = totals["beats"] - totals["missed"]
    return {
        **totals,
        "errors": totals["missed"] + totals["false"],
        "sensitivity": true_positives / totals["beats"],
        "predictivity": true_positives / (true_positives + totals["false"]),
    }


def score_ludb_boundaries(data_directory: Path, bundle: Bundle) -> dict[str, float]:
    """Against the median over the leads' marks, for each beat marked in at least half of them."""
    return _score_boundaries(_list_headers(data_directory / "ludb"), _LUDB_LEADS, bundle)


def score_qtdb_boundaries(data_directory: Path, bundle: Bundle) -> dict[str, float]:
    return _score_boundaries(_list_headers(data_directory / "qtdb"), ("q1c",), bundle)


def _score_boundaries(
    headers: Iterable[Path], annotators: tuple[str, ...], bundle: Bundle
) -> dict[str, float]:
    """Errors of every matched beat, ectopic and paced ones included. Positive is late."""
    errors_ms = []
    for header in headers:
        recording = open_recording(header)
        beats = measure_recording(recording, bundle, threads=1).beats
        annotated_s = np.full((2, len(beats.time_s), len(annotators)), np.nan)
        for column, annotator in enumerate(annotators):
            time_s, symbol = _read_annotations(header, annotator, recording)
            qrs = 1 + np.flatnonzero(
                np.isin(symbol[1:-1], BEAT_SYMBOLS) & (symbol[:-2] == "(") & (symbol[2:] == ")")
            )
            nearest, matched = match_times(time_s[qrs], beats.time_s)
            annotated_s[:, nearest[matched], column] = time_s[qrs[matched] - 1], time_s[qrs[matched] + 1]
        scored = 2 * np.isfinite(annotated_s[0]).sum(axis=1) >= len(annotators)
        detected_s = beats.time_s + np.stack([beats.qrs_onset_offset_s, beats.j_point_offset_s])
        errors_ms.append(1000 * (detected_s - compute_median(annotated_s))[:, scored])
    onset_ms, j_point_ms = np.concatenate(errors_ms, axis=1)
    return {
        "records": len(errors_ms),
        "beats": len(j_point_ms),
        "j_point_mean_ms": float(j_point_ms.mean()),
        "j_point_sd_ms": float(j_point_ms.std()),
        "qrs_onset_mean_ms": float(onset_ms.mean()),
        "qrs_onset_sd_ms": float(onset_ms.std()),
    }


def _list_headers(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.hea")) or sorted(directory.glob("data/*.hea"))


def _read_annotations(header: Path, annotator: str, recording: Recording) -> tuple[Array, Array]:
    annotation = wfdb.read_annotations(header.resolve().with_suffix(""), annotator=annotator)
    return np.asarray(annotation.sample) / recording.leads[0].fs_hz, np.asarray(annotation.symbol, str)
