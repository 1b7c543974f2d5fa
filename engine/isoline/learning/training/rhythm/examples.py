"""Labelled examples for the beat, conduction and atrial graphs, measured by the product's signal stage."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product
from math import ceil

import numpy as np

from isoline.analysis.model.window_inputs import STANDARD_LEADS
from isoline.analysis.rhythm.beat_features import GraphInputs, build_beat_inputs
from isoline.analysis.rhythm.classifier import BeatClass
from isoline.analysis.rhythm.row_features import build_row_inputs
from isoline.clinical import WIDE_QRS_S
from isoline.common.arrays import Array
from isoline.common.intervals import intersects_any, measure_covered_fraction
from isoline.common.rolling_statistics import compute_masked_median, compute_rolling_median
from isoline.learning.beat_matching import match_times
from isoline.learning.datasets import ltstdb, ptbxl
from isoline.learning.datasets.rhythm_records import (
    ATRIAL_FIBRILLATION_RHYTHMS,
    BUNDLE_BRANCH_SYMBOLS,
    FIBRILLATION_RHYTHMS,
    PACED_SYMBOLS,
    SUPRAVENTRICULAR_SYMBOLS,
    UNSCORED_SYMBOLS,
    VENTRICULAR_RHYTHMS,
    VENTRICULAR_SYMBOLS,
    Annotations,
    RhythmRecord,
)
from isoline.learning.training.rhythm import augmentation
from isoline.recordings.loader import open_recording
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Recording
from isoline.signal.beats import MARGIN_S, BeatTable, find_beats
from isoline.signal.measurements import ROW_S, Floats
from isoline.signal.morphology import MAX_REGULAR_IRREGULARITY
from isoline.signal.traces import FS_HZ, Traces, read_traces

UNKNOWN = -1
_VARIANT_COUNTS = {"mitdb": 6, "svdb": 4, "stdb": 3, "vfdb": 3, "afpdb": 2}
"""The first variant is the record itself, and the others are augmented."""
_NOISY_VARIANTS, _ST_SHIFT_VARIANT, _SINGLE_LEAD_VARIANTS, _RUN_VARIANTS = (1, 4), 2, (3, 4), (3, 5)
_EXCERPT_S = 3600
"""A longer record contributes its stretch with the most ectopy, and that with the most ischemia."""
_SPEED_RANGE = (0.85, 1.2)
_PLAIN_BEAT_FRACTION, _PLAIN_BEAT_WEIGHT = 0.2, 1.6
"""Normal beats that match their template are subsampled, and weighted up in return."""
_NOISE_RMS_UV_AND_LEAD_COUNTS = ((150, 1), (600, 1), (300, 2))
_ROWS_PER_VARIANT = 120
_MIN_ROW_BEATS = 4
_MAX_SINUS_IRREGULARITY, _MIN_FIBRILLATION_IRREGULARITY = 0.08, 0.12
_PTBXL_LEAD_COUNT = 4
_PTBXL_NEGATIVE_STRIDE = 8
_PTBXL_CONFUSERS = frozenset({"PAC", "SARRH", "IVCD", "BIGU"})


@dataclass(frozen=True)
class Examples:
    """Example k has the rows `first_lead[k]` up to `first_lead[k] + lead_count[k]` of `lead_features`."""

    lead_features: Array
    lead_count: Array
    shared_features: Array
    target: Array
    """A class, or one 0, 1 or UNKNOWN for each output."""
    weight: Array
    subject: Array

    @classmethod
    def from_inputs(cls, inputs: GraphInputs, target: Array, weight: Array, subject: str) -> "Examples":
        """Keeps the examples whose `weight` is positive."""
        is_kept = weight > 0
        count, lead_features = np.count_nonzero(is_kept), inputs.lead_features[is_kept]
        return cls(
            lead_features.reshape(-1, lead_features.shape[-1]),
            np.full(count, lead_features.shape[1]),
            inputs.shared_features[is_kept],
            target[is_kept],
            weight[is_kept],
            np.full(count, hash_subject(subject)),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    @property
    def first_lead(self) -> Array:
        return np.cumsum(self.lead_count) - self.lead_count


def hash_subject(subject: str) -> int:
    return zlib.crc32(subject.encode())


def read_rows(recording: Recording, start_s: float, stop_s: float) -> Traces:
    """The traces of the rows from `start_s` to `stop_s`, with the margins that `find_beats` needs."""
    first_row, stop_row = int(start_s // ROW_S), ceil(min(stop_s, recording.duration_s) / ROW_S)
    return read_traces(recording, round(first_row * ROW_S) - MARGIN_S, round(stop_row * ROW_S) + MARGIN_S)


def build_holter_examples(
    record: RhythmRecord, noise: Floats
) -> Iterator[tuple[Examples, Examples, Examples]]:
    """Yields the beat, conduction and atrial examples of each variant of the record."""
    rng = np.random.default_rng(hash_subject(record.header.stem))
    excerpts = [
        read_rows(record.recording, start_s, start_s + _EXCERPT_S) for start_s in _select_excerpts(record)
    ]
    for original, variant in product(excerpts, range(_VARIANT_COUNTS.get(record.database, 1))):
        traces, annotations, speed = original, record.annotations, 1.0
        if variant in _RUN_VARIANTS:
            traces, annotations = augmentation.add_wide_complex_runs(traces, annotations, rng)
        if variant:
            if variant == _ST_SHIFT_VARIANT and len(record.annotations.beat_time_s):
                traces = augmentation.add_st_shift(traces, record.annotations.beat_time_s, rng)
            speed = rng.uniform(*_SPEED_RANGE)
            lead_count = 1 if variant in _SINGLE_LEAD_VARIANTS else len(traces.uv)
            traces = augmentation.change_speed(augmentation.mix_leads(traces, lead_count, rng), speed)
        if variant in _NOISY_VARIANTS:
            traces = augmentation.add_recorded_noise(traces, noise, rng)
        table = find_beats(traces)
        time_s = augmentation.restore_time_s(table.time_s, traces.start_s, speed)
        symbol = _match_symbols(annotations, time_s)
        beat_class = _label_beats(record, time_s, symbol)
        if record.database == "ltstdb" and not len(record.annotations.beat_time_s):
            # These hold the largest ST shifts. Their steady dominant beats are taken to be normal.
            is_regular = table.morphology.rr_irregularity < MAX_REGULAR_IRREGULARITY
            beat_class[(table.label == "N") & is_regular[table.pools.row_of_beat]] = BeatClass.NORMAL
        is_plain = (beat_class == BeatClass.NORMAL) & (table.label == "N")
        plain_weight = _PLAIN_BEAT_WEIGHT * (rng.random(len(time_s)) < _PLAIN_BEAT_FRACTION)
        weight = np.where(is_plain, plain_weight, beat_class != UNKNOWN)
        beat_inputs, beat, _ = build_beat_inputs(table)
        beats = Examples.from_inputs(beat_inputs, beat_class[beat], weight[beat], record.subject)

        row_examples = []
        is_sampled = rng.random(len(table.row_onset_s)) < _ROWS_PER_VARIANT / len(table.row_onset_s)
        is_sampled &= (np.count_nonzero(table.pools.in_row, axis=1) >= _MIN_ROW_BEATS) & (
            variant not in _RUN_VARIANTS
        )
        for inputs, target in zip(
            build_row_inputs(table), _label_rows(record, table, time_s, symbol), strict=True
        ):
            weight = (is_sampled & (target != UNKNOWN).any(axis=1)).astype(float)
            row_examples.append(Examples.from_inputs(inputs, target, weight, record.subject))
        yield beats, row_examples[0], row_examples[1]


def build_noise_examples(noise: Floats) -> Iterator[Examples]:
    """Yields the detections in each kind of noise alone, as artefacts."""
    # The second channel of `nstdb`, which is the second half of `noise`, holds a residual ECG.
    row_count = int((noise.shape[1] / 2 / FS_HZ - 2 * MARGIN_S) // ROW_S)
    for kind, (rms_uv, lead_count) in product(noise, _NOISE_RMS_UV_AND_LEAD_COUNTS):
        lead_uv = rms_uv * kind[: round((row_count * ROW_S + 2 * MARGIN_S) * FS_HZ)]
        uv = np.stack([lead_uv, np.roll(lead_uv, len(lead_uv) // 2)][:lead_count])
        table = find_beats(Traces(-MARGIN_S, uv, np.zeros(uv.shape, np.uint8), np.empty(0)))
        inputs, beat, _ = build_beat_inputs(table)
        yield Examples.from_inputs(
            inputs, np.full(len(beat), BeatClass.ARTEFACT), np.ones(len(beat)), "nstdb"
        )


def select_ptbxl_records(records: Sequence[ptbxl.Record]) -> list[ptbxl.Record]:
    """The development folds' positives, half of their confusers, and a sample of the others."""
    return [
        record
        for record in records
        if record.fold <= ptbxl.TUNING_FOLD
        and (
            any(get_ptbxl_targets(record))
            or record.ecg_id % (2 if record.codes & _PTBXL_CONFUSERS else _PTBXL_NEGATIVE_STRIDE) == 0
        )
    ]


def get_ptbxl_targets(record: ptbxl.Record) -> tuple[bool, bool, bool]:
    """Whether the ECG shows pacing, complete bundle branch block, and atrial fibrillation or flutter."""
    codes = record.codes
    return "PACE" in codes, bool(codes & {"CLBBB", "CRBBB"}), bool(codes & {"AFIB", "AFLT"})


def build_ptbxl_examples(record: ptbxl.Record, noise: Floats) -> tuple[Examples, Examples]:
    """Returns the conduction and atrial examples of a ten-second ECG. A third of the records get noise."""
    rng = np.random.default_rng(record.ecg_id)
    names = rng.choice(STANDARD_LEADS, _PTBXL_LEAD_COUNT, replace=False).tolist()
    traces = read_rows(open_recording(record.header, ReadOptions(channels=tuple(names))), 0, ROW_S)
    if record.ecg_id % 3 == 0:
        traces = augmentation.add_recorded_noise(traces, noise, rng)
    table = find_beats(traces)
    conduction, atrial = build_row_inputs(table)
    target, subject = np.array([get_ptbxl_targets(record)], np.int8), f"ptb-xl/{record.patient}"
    # The statement also covers atrial pacing, whose QRS is narrow.
    is_clear = (target[:, 0] == 0) | (table.row_j_point_s - table.row_onset_s >= WIDE_QRS_S)
    # Pacing hides the atrial rhythm, and a fast regular flutter looks like sinus tachycardia in most leads.
    is_fast_and_regular = (table.morphology.median_rr_s < 0.5) & (table.morphology.rr_irregularity < 0.04)
    is_atrial_clear = (target[:, 0] == 0) & ~(is_fast_and_regular & (target[:, 2] == 1))
    return (
        Examples.from_inputs(conduction, target[:, :2], is_clear.astype(float), subject),
        Examples.from_inputs(atrial, target[:, 2:], is_atrial_clear.astype(float), subject),
    )


def _select_excerpts(record: RhythmRecord) -> list[float]:
    """Returns their start times."""
    times_s = [record.annotations.beat_time_s[record.annotations.beat_symbol != "N"]]
    if record.database == "ltstdb":
        times_s.append(
            ROW_S * np.flatnonzero(ltstdb.Record(record.header, None, None).load_labels().ischemic)
        )
    starts_s = np.arange(0, max(record.recording.duration_s - _EXCERPT_S, 0) + 1, _EXCERPT_S / 4)
    counts = [
        np.searchsorted(at_s, starts_s + _EXCERPT_S) - np.searchsorted(at_s, starts_s) for at_s in times_s
    ]
    return sorted({float(starts_s[count.argmax()]) for count in counts if count.any()} or {0.0})


def _match_symbols(annotations: Annotations, time_s: Array) -> Array:
    """The annotated symbol of each detection, or an empty string."""
    symbol = np.full(len(time_s), "", "U1")
    nearest, is_matched = match_times(annotations.beat_time_s, time_s)
    symbol[nearest[is_matched]] = annotations.beat_symbol[is_matched]
    return symbol


def _label_beats(record: RhythmRecord, time_s: Array, symbol: Array) -> Array:
    annotations, beat_class = record.annotations, np.full(len(time_s), UNKNOWN)
    if record.database in ("vfdb", "cudb"):
        beat_class[intersects_any(annotations.get_spans("(VT"), time_s, time_s)] = BeatClass.VENTRICULAR
    elif record.database != "afpdb" and len(annotations.beat_time_s):
        beat_class[:] = BeatClass.NORMAL
        beat_class[np.isin(symbol, SUPRAVENTRICULAR_SYMBOLS)] = BeatClass.SUPRAVENTRICULAR
        beat_class[np.isin(symbol, VENTRICULAR_SYMBOLS)] = BeatClass.VENTRICULAR
        beat_class[symbol == ""] = BeatClass.ARTEFACT
        beat_class[np.isin(symbol, UNSCORED_SYMBOLS)] = UNKNOWN
        beat_class[(time_s < annotations.beat_time_s[0]) | (time_s > annotations.beat_time_s[-1])] = UNKNOWN
    beat_class[intersects_any(annotations.get_spans(*FIBRILLATION_RHYTHMS), time_s, time_s)] = UNKNOWN
    return beat_class


def _label_rows(record: RhythmRecord, table: BeatTable, time_s: Array, symbol: Array) -> tuple[Array, Array]:
    """Returns [row, (paced, bundle branch block)] and [row, 1] for atrial fibrillation."""
    pools = table.pools
    is_averaged = table.morphology.matches_template & pools.in_row

    def label_by_share(symbols: list[str]) -> Array:
        share = (np.isin(symbol, symbols)[pools.beat_index] & is_averaged).sum(axis=1)
        return np.where(share == 0, 0, np.where(share > 0.7 * is_averaged.sum(axis=1), 1, UNKNOWN))

    conduction, atrial = np.full((len(is_averaged), 2), UNKNOWN), np.full(len(is_averaged), UNKNOWN)
    if record.database in ("mitdb", "nsrdb", "svdb"):
        conduction[:, 0] = label_by_share(PACED_SYMBOLS)
    if record.database in ("mitdb", "nsrdb"):
        conduction[:, 1] = label_by_share(BUNDLE_BRANCH_SYMBOLS)
    if record.follows_atrial_fibrillation_onset:
        atrial[_measure_irregularity(table, symbol) > _MIN_FIBRILLATION_IRREGULARITY] = 1
    elif record.database not in ("vfdb", "cudb"):
        last_s = time_s[pools.beat_index[:, -1]]
        spans = record.annotations.get_spans(*ATRIAL_FIBRILLATION_RHYTHMS)
        fraction = measure_covered_fraction(spans, last_s - ROW_S, last_s)
        atrial = np.where(fraction == 0, 0, np.where(fraction == 1, 1, UNKNOWN))
        if record.database in ("svdb", "ltstdb"):
            # These mark no rhythms, and some of their irregular stretches are fibrillation.
            atrial[_measure_irregularity(table, symbol) > _MAX_SINUS_IRREGULARITY] = UNKNOWN
            atrial[~((symbol == "N")[pools.beat_index] & pools.in_row).any(axis=1)] = UNKNOWN
        is_ventricular = intersects_any(
            record.annotations.get_spans(*VENTRICULAR_RHYTHMS), last_s - ROW_S, last_s
        )
        conduction[is_ventricular] = UNKNOWN
    return conduction.astype(np.int8), atrial[:, None].astype(np.int8)


def _measure_irregularity(table: BeatTable, symbol: Array) -> Array:
    """Per row: the median relative change of the RR intervals between normal beats, over about a minute."""
    is_normal = symbol == "N"
    rr_s = np.where(is_normal & np.roll(is_normal, 1), table.rr_s, np.nan)
    change = np.abs(np.log(rr_s / np.roll(rr_s, 1)))
    irregularity = compute_masked_median(change[table.pools.beat_index], table.pools.is_filled)
    return compute_rolling_median(irregularity, 3, 3)
