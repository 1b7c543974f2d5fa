"""Beat labels and rhythm events, by subject left out."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from isoline.analysis.measurement import measure_recording
from isoline.analysis.model.bundle import Bundle, load_bundle
from isoline.analysis.model.manifest import write_manifest
from isoline.analysis.rhythm.event_types import EventKind, RhythmEvent
from isoline.analysis.rhythm.events import find_events
from isoline.common.time_constants import DAY_S, HOUR_S
from isoline.learning.datasets import perturbations
from isoline.learning.datasets.inserted_pauses import PauseContent, insert_pause
from isoline.learning.datasets.rhythm_records import FOLD_COUNT, RhythmRecord, list_records
from isoline.learning.evaluation.metrics.rhythm_scores import (
    Counts,
    count_detection_errors,
    score_beats,
    score_events,
)
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import Cell, format_table
from isoline.learning.export.onnx_graphs import replace_weights
from isoline.learning.training.rhythm.examples import get_ptbxl_targets
from isoline.learning.training.rhythm.training import export_networks, load_training_set, train_networks
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.review.scoring.bootstrap import (
    Estimate,
    Weights,
    bootstrap_metrics,
    get_finite_values,
    sum_by_subject,
)
from isoline.review.scoring.episode_scores import divide_counts
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S, Quality, Rows

DEVELOPMENT_FOLDS = (0, 1)
"""Every variant of the method was chosen on these folds alone."""
NOISE_SNR_DB = 6
_NOISY = f"mitdb at {NOISE_SNR_DB} dB"
_BEAT_DATABASES = ("mitdb", "svdb", "ltstdb", _NOISY)
_PAUSE_DURATIONS_S, _PAUSE_NOISE_UV, _PAUSE_TOLERANCE_S = (4, 10, 60, 300, 3600), (2, 20), 2.0
_PTBXL_NEGATIVE_STRIDE = 5
_MIN_FIBRILLATION_IRREGULARITY = 0.08
_load_noise = cache(perturbations.load_stress_noise)


@dataclass(frozen=True)
class ScoredRecord:
    record: RhythmRecord
    database: str
    counts: Counts


def evaluate_section(study: Study) -> Section:
    records = list_records(study.data_directory)
    bundles = _train_fold_bundles(study, records)
    scored = [
        item
        for items in study.map_in_threads(
            lambda record: _score_record(record, bundles[record.fold], study), records
        )
        for item in items
    ]

    def select(*databases: str) -> list[ScoredRecord]:
        return [item for item in scored if item.database in databases]

    sustained = select("vfdb", "cudb")
    # `afpdb` has no rhythm marks, so only its records that are described as free of fibrillation are scored.
    atrial = [
        item
        for item in select("mitdb", "nsrdb", "stdb", "afpdb")
        if not item.record.follows_atrial_fibrillation_onset
    ]
    measures = {
        **{f"Ventricular beats, {name}": ("ventricular", select(name)) for name in _BEAT_DATABASES},
        **{
            f"Supraventricular beats, {name}": ("supraventricular", select(name))
            for name in _BEAT_DATABASES[:3]
        },
        "Paced beats, mitdb": ("paced", select("mitdb")),
        "Bundle-branch beats excluded from ST, mitdb": ("block", select("mitdb")),
        "Ventricular tachycardia or fibrillation of 10 s or more": ("sustained", sustained),
        "Of those, flutter or fibrillation named as such": ("fibrillation", sustained),
        "Seconds of ventricular tachycardia or fibrillation": ("ventricular_time", sustained),
        "Seconds of atrial fibrillation or flutter": ("atrial", atrial),
    }
    table: list[list[Cell]] = []
    for heading, (name, items) in measures.items():
        unseen = [item for item in items if item.record.fold not in DEVELOPMENT_FOLDS]
        count = sum(item.counts[f"{name}_reference"] for item in items)
        table.append(
            [
                heading,
                count,
                *_estimate(name, items).values(),
                *(estimate.value for estimate in _estimate(name, unseen).values()),
            ]
        )
    ventricular, found = (
        _estimate("ventricular", select("mitdb")),
        _estimate("sustained", sustained)["sensitivity"],
    )
    model = load_bundle(study.model)
    blocks = [
        f"Subjects are split into {FOLD_COUNT} folds, and each record is analysed by rhythm graphs that were "
        "trained without its fold. The method was developed on the first two folds, so the last two columns "
        "give the other two alone. [Rhythm](rhythm.md) has the method and the limits of these data.",
        format_table(
            [
                "Measure",
                "Reference",
                "Sensitivity",
                "Predictivity",
                "Sensitivity, other folds",
                "Predictivity, other folds",
            ],
            table,
        ),
        f"Over all of `mitdb`, {sum(item.counts['detection_errors'] for item in select('mitdb'))} beats are "
        "missed or false once the waves of flutter are no longer counted as beats.",
        "The next table counts events that the annotations do not hold. Fibrillation is false where no "
        "flutter or fibrillation is marked. The other events are false in the healthy subjects of `nsrdb`. "
        "`ltstdb` marks no rhythms, and some of its events are real.",
        _format_false_events(select),
        _describe_atrial_onsets([item for item in scored if item.record.follows_atrial_fibrillation_onset]),
        "PTB-XL's test fold is scored by the model itself, on all 12 leads and on lead II. It holds every "
        f"positive record, and one in {_PTBXL_NEGATIVE_STRIDE} of the others.",
        _format_ptbxl_table(study, model),
        f"Pauses of {', '.join(map(str, _PAUSE_DURATIONS_S))} s were inserted into `e0103`, under "
        f"{' and '.join(map(str, _PAUSE_NOISE_UV))} µV of white noise, and analysed in both leads and in "
        "MLIII alone.",
        _format_pause_table(study, model),
    ]
    validation = (
        f"In patients left out of training, {ventricular['sensitivity'].value:.0%} of ventricular beats "
        f"were found, and {ventricular['predictivity'].value:.0%} of those labelled were right. Of "
        f"ventricular tachycardias and fibrillations of 10 s or more, {found.value:.0%} were found. Atrial "
        "fibrillation was checked in few long recordings. Check each event on the ECG."
    )
    metrics = {f"ventricular_{name}": value for name, value in ventricular.items()}
    return Section(blocks, validation, get_finite_values(metrics | {"sustained_sensitivity": found}))


def _train_fold_bundles(study: Study, records: Sequence[RhythmRecord]) -> list[Bundle]:
    """Copies of the model whose rhythm graphs were each trained without one fold."""
    training_set = load_training_set(study.data_directory)
    bundles: list[Bundle] = []
    model = load_bundle(study.model)
    for fold in range(FOLD_COUNT):
        networks = train_networks(training_set, {record.subject for record in records if record.fold == fold})
        directory = study.work_directory / "rhythm-folds" / str(fold)
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(bundles[0].directory if bundles else model.directory, directory)
        if bundles:
            for graph, network in networks.items():
                replace_weights(network, directory / f"{graph}.onnx")
        else:
            export_networks(networks, directory)
        write_manifest(directory, model.manifest)
        bundles.append(load_bundle(directory))
    return bundles


def _score_record(record: RhythmRecord, bundle: Bundle, study: Study) -> list[ScoredRecord]:
    """A record of `mitdb` is scored a second time, with recorded noise."""
    measured = measure_recording(record.recording, bundle, threads=1)
    variants = {record.database: measured}
    if record.database == "mitdb":
        qrs_uv = np.nanmedian(measure_chunk(record.recording, 0, 30).rows.qrs_uv, axis=0).tolist()
        noise = _load_noise(study.data_directory, record.recording.leads[0].fs_hz)
        noisy = perturbations.add_noise(record.recording, noise, NOISE_SNR_DB, qrs_uv)
        variants[_NOISY] = measure_recording(noisy, bundle, threads=1)
    scored = []
    for database, variant in variants.items():
        events = find_events(variant.beats, variant.rows, record.recording.duration_s)
        counts = score_events(record.annotations, events)
        counts["signal_s"] = round(
            ROW_S * np.count_nonzero((variant.rows.quality != Quality.GAP).any(axis=1))
        )
        if database in _BEAT_DATABASES and len(record.annotations.beat_time_s):
            counts.update(score_beats(record.annotations, variant.beats, variant.rows))
            counts["detection_errors"] = count_detection_errors(record.annotations, variant.beats)
        scored.append(ScoredRecord(record, database, counts))
    return scored


def _estimate(name: str, items: Sequence[ScoredRecord]) -> dict[str, Estimate]:
    """A measure that counts no detections has no predictivity."""
    table = sum_by_subject(
        [[item.counts[f"{name}_{part}"] for part in ("true", "reference", "detected")] for item in items],
        [item.record.subject for item in items],
    )

    def compute_metrics(weights: Weights) -> dict[str, float]:
        true, reference, detected = (weights @ table).tolist()
        return {"sensitivity": divide_counts(true, reference), "predictivity": divide_counts(true, detected)}

    return bootstrap_metrics(compute_metrics, len(table))


def _format_false_events(select: Callable[[str], list[ScoredRecord]]) -> str:
    rows: list[list[Cell]] = []
    kinds = (
        EventKind.VENTRICULAR_RUN,
        EventKind.SUPRAVENTRICULAR_RUN,
        EventKind.PAUSE,
        EventKind.ATRIAL_FIBRILLATION,
    )
    for database in ("mitdb", "svdb", "nsrdb", "ltstdb", _NOISY):
        counts: Counts = sum((item.counts for item in select(database)), Counter())
        keys = ("false_fibrillation", *(kinds if database in ("nsrdb", "ltstdb") else ()))
        cells = [f"{counts[key]} ({counts[key] * DAY_S / counts['signal_s']:.1f})" for key in keys]
        rows.append([database, counts["signal_s"] / HOUR_S, *cells, *[None] * (1 + len(kinds) - len(keys))])
    header = [
        "Events (per day)",
        "Hours",
        "Ventricular fibrillation",
        "Ventricular runs",
        "Supraventricular runs",
        "Pauses",
        "Atrial fibrillation",
    ]
    return format_table(header, rows, decimals=1)


def _describe_atrial_onsets(items: Sequence[ScoredRecord]) -> str:
    """The reference intervals, not the product's, decide in which records the fibrillation lasts."""
    lasting = []
    for item in items:
        changes = np.abs(np.diff(np.log(np.diff(item.record.annotations.beat_time_s))))
        if min(np.median(part) for part in np.array_split(changes, 5)) > _MIN_FIBRILLATION_IRREGULARITY:
            lasting.append(item)
    detected_s, total_s = (
        sum(item.counts[key] for item in lasting) for key in ("atrial_detected", "signal_s")
    )
    return (
        f"Of the {len(items)} `afpdb` records that follow an onset of atrial fibrillation, an episode is "
        f"found in {sum(item.counts['atrial_detected'] > 0 for item in items)}. In {len(lasting)} the "
        "database's own RR intervals stay irregular in every fifth of the record, and episodes cover "
        f"{divide_counts(detected_s, total_s):.1%} of those."
    )


def _find_recording_events(recording: Recording, bundle: Bundle) -> tuple[Rows, tuple[RhythmEvent, ...]]:
    measured = measure_recording(recording, bundle, threads=1)
    return measured.rows, find_events(measured.beats, measured.rows, recording.duration_s)


def _format_ptbxl_table(study: Study, bundle: Bundle) -> str:
    outcomes = defaultdict(list)
    for record in study.ptbxl_test_records:
        is_paced, has_block, has_fibrillation = targets = get_ptbxl_targets(record)
        if not any(targets) and record.ecg_id % _PTBXL_NEGATIVE_STRIDE:
            continue
        recording = record.open()
        for leads, variant in (
            ("12 leads", recording),
            ("lead II", perturbations.select_leads(recording, ["II"])),
        ):
            rows, events = _find_recording_events(variant, bundle)
            is_excluded = bool(np.isin(rows.quality, (Quality.PACED, Quality.BUNDLE_BRANCH_BLOCK)).any())
            is_found = any(event.kind == EventKind.ATRIAL_FIBRILLATION for event in events)
            outcomes[f"Pacing or bundle branch block, {leads}"].append((is_paced or has_block, is_excluded))
            outcomes[f"Atrial fibrillation or flutter, {leads}"].append((has_fibrillation, is_found))
    table: list[list[Cell]] = []
    for heading, pairs in sorted(outcomes.items()):
        expected, actual = np.array(pairs).T
        table.append(
            [
                heading,
                int(expected.sum()),
                float(actual[expected].mean()),
                int((~expected).sum()),
                float(1 - actual[~expected].mean()),
            ]
        )
    return format_table(["Ten-second ECGs", "Positive", "Sensitivity", "Negative", "Specificity"], table)


def _format_pause_table(study: Study, bundle: Bundle) -> str:
    recording = open_recording(study.data_directory / "edb" / "e0103.hea")
    variants = (recording, perturbations.select_leads(recording, ["MLIII"]))
    table: list[list[Cell]] = []
    for content in PauseContent:
        errors_s = []
        for variant, duration_s, noise_uv in product(variants, _PAUSE_DURATIONS_S, _PAUSE_NOISE_UV):
            events = _find_recording_events(insert_pause(variant, duration_s, noise_uv, content), bundle)[1]
            longest_s = max(
                (event.duration_s for event in events if event.kind == EventKind.PAUSE), default=0
            )
            errors_s.append(abs(longest_s - duration_s))
        table.append(
            [
                content.value,
                len(errors_s),
                sum(error_s <= _PAUSE_TOLERANCE_S for error_s in errors_s),
                max(errors_s),
            ]
        )
    return format_table(
        ["During the pause", "Pauses", "Length within 2 s", "Largest error, s"], table, decimals=1
    )
