"""Beat labels and rhythm events against one record's annotations, as in ANSI/AAMI EC57."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from isoline.analysis.rhythm.event_types import VENTRICULAR_KINDS, EventKind, RhythmEvent
from isoline.common.arrays import Array
from isoline.common.intervals import Times, intersects_any, measure_overlap, merge_spans
from isoline.learning.beat_matching import match_times
from isoline.learning.datasets import rhythm_records as records
from isoline.learning.datasets.rhythm_records import Annotations
from isoline.signal.measurements import ROW_S, Beats, Quality, Rows

MIN_SCORED_RUN_S = 10.0
_BEAT_CLASSES = {
    "ventricular": ("V", records.VENTRICULAR_SYMBOLS),
    "supraventricular": ("S", records.SUPRAVENTRICULAR_SYMBOLS),
    "paced": ("P", records.PACED_SYMBOLS),
}

Counts = Counter[str]
"""Each measure has the keys `<name>_true`, `<name>_reference` and `<name>_detected`."""


def score_beats(annotations: Annotations, beats: Beats, rows: Rows) -> Counts:
    """A missed or false detection counts against its class. Fibrillation and signal gaps are not scored."""
    fibrillation_s = annotations.get_spans(*records.FIBRILLATION_RHYTHMS)

    def is_scored(time_s: Array) -> Array:
        row = np.minimum(time_s // ROW_S, len(rows.quality) - 1).astype(np.intp)
        is_annotated = (time_s > annotations.beat_time_s[0] - 1) & (time_s < annotations.beat_time_s[-1] + 1)
        has_signal = (rows.quality[row] != Quality.GAP).any(axis=1)
        return is_annotated & has_signal & ~intersects_any(fibrillation_s, time_s, time_s)

    is_reference, is_detection = is_scored(annotations.beat_time_s), is_scored(beats.time_s)
    symbol, label = annotations.beat_symbol[is_reference], beats.label[is_detection]
    nearest, is_matched = match_times(annotations.beat_time_s[is_reference], beats.time_s[is_detection])
    matched_symbol = np.full(len(label), "", "U1")
    matched_symbol[nearest[is_matched]] = symbol[is_matched]
    is_ignored = np.isin(matched_symbol, records.UNSCORED_SYMBOLS)
    counts: Counts = Counter()
    for name, (letter, symbols) in _BEAT_CLASSES.items():
        counts[f"{name}_true"] = int(np.sum((label == letter) & np.isin(matched_symbol, symbols)))
        counts[f"{name}_reference"] = int(np.isin(symbol, symbols).sum())
        counts[f"{name}_detected"] = int(np.sum((label == letter) & ~is_ignored))
    is_block = np.isin(matched_symbol, records.BUNDLE_BRANCH_SYMBOLS)
    row = (beats.time_s[is_detection] // ROW_S).astype(np.intp)
    is_excluded = (rows.quality[row] == Quality.BUNDLE_BRANCH_BLOCK).any(axis=1)
    is_conducted = is_block | (matched_symbol == "N")
    counts.update(
        block_true=int(np.sum(is_block & is_excluded)),
        block_reference=int(is_block.sum()),
        block_detected=int(np.sum(is_conducted & is_excluded)),
    )
    return counts


def count_detection_errors(annotations: Annotations, beats: Beats) -> int:
    """Missed and false beats over the whole record, in which detections in flutter count as false."""
    is_matched = match_times(annotations.beat_time_s, beats.time_s)[1]
    return len(is_matched) + len(beats.time_s) - 2 * int(is_matched.sum())


def score_events(annotations: Annotations, events: Sequence[RhythmEvent]) -> Counts:
    """Durations are rounded to seconds."""

    def get_spans(*kinds: EventKind) -> Times:
        spans_s = [(event.onset_s, event.offset_s) for event in events if event.kind in kinds]
        return merge_spans(np.array(spans_s).reshape(-1, 2))

    def count_found(names: Sequence[str], detected_s: Times) -> tuple[int, int]:
        runs_s = [
            span
            for name, *span in annotations.rhythms
            if name in names and span[1] - span[0] >= MIN_SCORED_RUN_S
        ]
        return int(intersects_any(detected_s, *np.array(runs_s).reshape(-1, 2).T).sum()), len(runs_s)

    counts: Counts = Counter(event.kind.value for event in events)
    fibrillation_s = get_spans(EventKind.VENTRICULAR_FIBRILLATION)
    counts["sustained_true"], counts["sustained_reference"] = count_found(
        records.VENTRICULAR_RHYTHMS, get_spans(*VENTRICULAR_KINDS)
    )
    counts["fibrillation_true"], counts["fibrillation_reference"] = count_found(
        records.FIBRILLATION_RHYTHMS, fibrillation_s
    )
    reference_s = annotations.get_spans(*records.FIBRILLATION_RHYTHMS)
    counts["false_fibrillation"] = int(np.sum(~intersects_any(reference_s, *fibrillation_s.T)))
    for name, reference_s, detected_s in (
        (
            "ventricular_time",
            annotations.get_spans(*records.VENTRICULAR_RHYTHMS),
            get_spans(*VENTRICULAR_KINDS),
        ),
        (
            "atrial",
            annotations.get_spans(*records.ATRIAL_FIBRILLATION_RHYTHMS),
            get_spans(EventKind.ATRIAL_FIBRILLATION),
        ),
    ):
        counts[f"{name}_true"] = round(measure_overlap(reference_s, *detected_s.T).sum())
        counts[f"{name}_reference"] = round(np.diff(reference_s).sum())
        counts[f"{name}_detected"] = round(np.diff(detected_s).sum())
    return counts
