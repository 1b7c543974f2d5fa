"""WFDB records, single or in segments, with every signal at its own rate."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.common.file_reading import FileFormatError, translate_read_errors
from isoline.common.intervals import Span, find_true_runs
from isoline.common.text_decoding import decode_escapes
from isoline.recordings.channels.channel_labels import get_millivolts_per_unit
from isoline.recordings.channels.high_pass import HighPassFilter, find_stated_high_pass
from isoline.recordings.fingerprint import (
    compute_fingerprint,
    serialize_float,
    serialize_int,
    serialize_list,
    serialize_text,
    serialize_tuple,
)
from isoline.recordings.formats import limits
from isoline.recordings.formats.source import (
    BLOCK_BYTES,
    MIN_INVALID_GAP_S,
    Channel,
    SampleRun,
    Samples,
    Source,
    create_timeline_reader,
    find_changes,
    find_gaps,
    normalize_spans,
    to_physical,
)
from isoline.recordings.formats.wfdb.files import RecordFiles, open_record_files
from isoline.recordings.formats.wfdb.header import WfdbHeader, WfdbSignal, read_wfdb_header
from isoline.recordings.formats.wfdb.signals import SignalFile
from isoline.recordings.patient_fields import create_patient_header
from isoline.recordings.recording import PatientHeader

NULL_NAME = "~"
AGE = re.compile(
    r"(?<![a-z])age(?: ?\(y\w*\))?>?[ \t]*[:=]?[ \t]*(?P<age>[0-9]{1,3})(?![0-9]| *(?:d|w|mo))", re.IGNORECASE
)
SEX = re.compile(r"(?:sex|gender)>?[ \t]*[:=][ \t]*(?P<sex>\w+)", re.IGNORECASE)
AGE_AND_SEX = re.compile(r"\s*(?P<age>[0-9]{1,3}) +(?P<sex>[MF])\b")
MAX_AGE_YEARS = 120
SIGNAL_PREFILTER = re.compile(r"Prefilter of signal (\d+): (.*)")
# Less signal than this after the counted frames is padding.
MAX_PADDING_S = 1.0
ANONYMOUS_LABEL = re.compile(
    r"(|(col|sig|signal|ch|chan|channel|noise|record)[\W_]*\d.*|record .*)", re.IGNORECASE
)
# Larger records are probed for runs of invalid samples instead of being scanned.
FULL_SCAN_SAMPLES = 50_000_000
FULL_SCAN_FLAC_SAMPLES = 5_000_000
GAP_PROBE_COUNT = 4096
FLAC_GAP_PROBE_COUNT = 128


@dataclass(frozen=True)
class Segment:
    first_frame: int
    frame_count: int
    files: tuple[SignalFile, ...]


@dataclass(frozen=True)
class SignalSegment:
    """The location of one signal in one segment."""

    segment: Segment
    file: SignalFile
    signal_index: int
    signal: WfdbSignal


def read_wfdb(path: Path) -> Source:
    record_files = open_record_files(path)
    header = read_wfdb_header(record_files.header)
    rate_hz = header.frame_rate_hz
    limits.check_duration(header.frame_count / rate_hz)
    notes: list[str] = []
    if header.segments:
        frame_count = sum(count for _, count in header.segments)
        limits.check_duration(frame_count / rate_hz)
        segments = list(_open_segments(record_files, header, notes))
    else:
        segments = [_open_segment(record_files, header, 0, header.frame_count, notes)]
        frame_count = segments[0].frame_count
        limits.check_duration(frame_count / rate_hz)
    files = [file for segment in segments for file in segment.files]
    if not files:
        raise FileFormatError("is a WFDB header that lists no signal")
    if not any(segment.frame_count for segment in segments):
        raise FileFormatError("has a header but its signal file is empty")
    # Writers use midnight without a date to mean "unknown".
    start_time = None if header.start or header.start_time == time() else header.start_time
    if header.start_text and not header.start and start_time is None:
        notes.append(f"The header gives the start as {header.start_text!r}, without a usable date.")
    if not all(signal.is_calibrated for file in files for signal in file.signals):
        notes.append("A signal has no gain in the header; WFDB's default of 200 counts per unit was used.")

    covered_s = [
        (segment.first_frame / rate_hz, (segment.first_frame + segment.frame_count) / rate_hz)
        for segment in segments
        if segment.files
    ]
    fingerprint_layout = _serialize_layout(rate_hz, covered_s, files)
    if not header.segments and (extended := _include_uncounted_frames(segments[0], rate_hz, notes)):
        segments, frame_count = [extended], extended.frame_count
        covered_s = [(0.0, frame_count / rate_hz)]
    gaps_s = [*find_gaps(covered_s, frame_count / rate_hz), *_find_invalid_spans(segments, rate_hz)]
    hashed_files = dict.fromkeys((file.extent.path, 0) for file in files[:: max(1, len(files) // 16)])
    return Source(
        channels=tuple(
            _create_channel(parts, rate_hz, _find_high_pass(header.comments, number))
            for number, parts in enumerate(_group_by_channel(segments), 1)
        ),
        duration_s=frame_count / rate_hz,
        fingerprint=compute_fingerprint(fingerprint_layout, hashed_files),
        files=(path, *(file.extent.path for file in files)),
        start=header.start,
        gaps_s=normalize_spans(gaps_s),
        notes=tuple(dict.fromkeys(notes)),
        start_time=start_time,
        equipment=" ".join(header.comments),
        patient=_parse_patient(header.comments),
    )


def _include_uncounted_frames(segment: Segment, rate_hz: float, notes: list[str]) -> Segment | None:
    """Returns None if the header counts every frame. The fingerprint keeps the header's count."""
    frame_count = min(file.frame_count for file in segment.files)
    if frame_count - segment.frame_count < MAX_PADDING_S * rate_hz:
        return None
    limits.check_duration(frame_count / rate_hz)
    notes.append(
        f"The header counts {segment.frame_count:,} samples but the file has {frame_count:,}; "
        "the length was taken from the file."
    )
    return replace(segment, frame_count=frame_count)


def _parse_patient(comments: tuple[str, ...]) -> PatientHeader:
    """From `Age: 62  Sex: M` in any spelling, or from a first comment such as `62 M`."""
    text = "\n".join(comments)
    positional = AGE_AND_SEX.match(text)
    age, sex = AGE.search(text) or positional, SEX.search(text) or positional
    age_years = int(age["age"]) if age else 0
    return replace(
        create_patient_header(sex=sex["sex"] if sex else ""),
        stated_age_years=age_years if 0 < age_years <= MAX_AGE_YEARS else None,
    )


def _find_high_pass(comments: tuple[str, ...], signal_number: int) -> HighPassFilter:
    """A comment applies to all signals, unless it names one in the form that Isoline exports."""
    return find_stated_high_pass(
        line if match is None else f"filter {match[2]}"
        for line in comments
        if (match := SIGNAL_PREFILTER.fullmatch(line.strip())) is None or match[1] == str(signal_number)
    )


def _serialize_layout(frame_rate_hz: float, covered_s: list[Span], files: list[SignalFile]) -> str:
    serialized_spans = (serialize_tuple(*map(serialize_float, span)) for span in covered_s)
    serialized_signals = (
        serialize_tuple(
            serialize_int(signal.format),
            serialize_int(signal.samples_per_frame),
            serialize_int(signal.skew_frames),
            serialize_float(signal.gain),
            serialize_float(signal.baseline),
            serialize_text(signal.unit),
            serialize_text(signal.label),
        )
        for file in files
        for signal in file.signals
    )
    return serialize_tuple(
        serialize_float(frame_rate_hz), serialize_list(serialized_spans), serialize_list(serialized_signals)
    )


def _open_segments(record_files: RecordFiles, header: WfdbHeader, notes: list[str]) -> Iterator[Segment]:
    first_frame = 0
    for name, frame_count in header.segments:
        if frame_count and name != NULL_NAME:
            extent = record_files.find(f"{name}.hea")
            with translate_read_errors(extent.path):
                segment_header = read_wfdb_header(extent)
                if segment_header.segments or segment_header.frame_rate_hz != header.frame_rate_hz:
                    raise FileFormatError(f"does not fit as a segment of {record_files.header.path.name}")
                segment = _open_segment(record_files, segment_header, first_frame, frame_count, notes)
                uncounted = min((file.frame_count for file in segment.files), default=0) - frame_count
                if uncounted >= MAX_PADDING_S * header.frame_rate_hz:
                    notes.append(
                        f"Segment {name!r} holds {uncounted / header.frame_rate_hz:,.0f} s more than the "
                        "header counts. That signal has no time on the timeline, and was left out."
                    )
                yield segment
        first_frame += frame_count


def _open_segment(
    record_files: RecordFiles, header: WfdbHeader, first_frame: int, declared_count: int, notes: list[str]
) -> Segment:
    signals_by_file = defaultdict(list)
    for signal in header.signals:
        if signal.format and signal.file_name != NULL_NAME:
            signals_by_file[signal.file_name].append(signal)
    files = tuple(SignalFile(record_files.find(name), signals) for name, signals in signals_by_file.items())
    available_count = max((file.frame_count for file in files), default=declared_count)
    if any(file.frame_count < declared_count for file in files):
        notes.append("A signal file is shorter than its header says; the available samples were read.")
    return Segment(first_frame, min(declared_count or available_count, available_count), files)


def _group_by_channel(segments: list[Segment]) -> list[list[SignalSegment]]:
    """Signals of different segments are one channel when they have the same label."""
    channels = defaultdict(list)
    for segment in segments:
        label_counts: Counter[str] = Counter()
        for file in segment.files:
            for index, signal in enumerate(file.signals):
                channels[signal.label, label_counts[signal.label]].append(
                    SignalSegment(segment, file, index, signal)
                )
                label_counts[signal.label] += 1
    limits.check_count(len(channels), limits.MAX_CHANNELS, "channels")
    return list(channels.values())


def _create_channel(parts: list[SignalSegment], frame_rate_hz: float, high_pass: HighPassFilter) -> Channel:
    template = parts[0].signal
    samples_per_frame = template.samples_per_frame
    runs, rails = [], set()
    for part in parts:
        signal = part.signal
        if signal.samples_per_frame != samples_per_frame:
            raise FileFormatError(f"changes the sampling rate of {signal.label!r} between segments")
        step = _get_unit_scale(signal) / _get_unit_scale(template) / signal.gain
        frame_count = min(part.segment.frame_count, part.file.frame_count - signal.skew_frames)
        read = partial(_read_signal_segment, part, step)
        first_sample = part.segment.first_frame * samples_per_frame
        runs.append(SampleRun(first_sample, max(0, frame_count) * samples_per_frame, read))
        rails.add(_compute_rails(part, step))
    return Channel(
        label=template.label,
        unit=template.unit,
        fs_hz=round(frame_rate_hz * samples_per_frame, 9),
        read=create_timeline_reader(runs, 4 * parts[0].file.samples_per_frame / samples_per_frame),
        rails=rails.pop() if len(rails) == 1 else None,
        high_pass=high_pass,
        assumed_gain=None if template.is_calibrated else template.gain,
        is_unnamed=bool(ANONYMOUS_LABEL.fullmatch(template.label)),
    )


def _get_unit_scale(signal: WfdbSignal) -> float:
    return get_millivolts_per_unit(decode_escapes(signal.unit)) or 1


def _compute_rails(part: SignalSegment, step: float) -> Span:
    """The range of the storage format. The declared ADC resolution is too often wrong to use."""
    limit = part.file.max_count
    minimum, maximum = sorted((count - part.signal.baseline) * step for count in (-limit, limit))
    return minimum, maximum


def _read_signal_segment(part: SignalSegment, step: float, first: int, stop: int) -> Samples:
    samples_per_frame, skew = part.signal.samples_per_frame, part.signal.skew_frames
    first_frame, stop_frame = first // samples_per_frame, -(-stop // samples_per_frame)
    counts = part.file.read_frames(first_frame + skew, stop_frame + skew)[part.signal_index]
    counts = counts[first - first_frame * samples_per_frame : stop - first_frame * samples_per_frame]
    return to_physical(counts, part.signal.baseline, step, part.file.invalid_count)


def _find_invalid_frames(segment: Segment, first: int, stop: int) -> NDArray[np.bool_]:
    invalid = np.ones(stop - first, bool)
    for file in segment.files:
        if first < file.frame_count and invalid.any():
            frame_count = min(stop, file.frame_count) - first
            for counts in file.read_frames(first, first + frame_count):
                invalid[:frame_count] &= (counts == file.invalid_count).reshape(frame_count, -1).all(axis=1)
                if not invalid.any():
                    break
    return invalid


def _find_invalid_spans(segments: list[Segment], rate_hz: float) -> Iterator[Span]:
    segments = [
        segment
        for segment in segments
        if segment.frame_count
        and segment.files
        and all(file.invalid_count is not None for file in segment.files)
    ]
    samples_per_frame = [sum(file.samples_per_frame for file in segment.files) for segment in segments]
    sample_count = sum(
        segment.frame_count * frame_samples
        for segment, frame_samples in zip(segments, samples_per_frame, strict=True)
    )
    is_compressed = any(file.is_compressed for segment in segments for file in segment.files)
    for segment, frame_samples in zip(segments, samples_per_frame, strict=True):
        if sample_count <= (FULL_SCAN_FLAC_SAMPLES if is_compressed else FULL_SCAN_SAMPLES):
            edges = [
                *range(0, segment.frame_count, max(1, BLOCK_BYTES // (4 * frame_samples))),
                segment.frame_count,
            ]
            runs = find_true_runs(
                np.concatenate([_find_invalid_frames(segment, *block) for block in pairwise(edges)])
            )
        else:
            probe_count = (
                (FLAC_GAP_PROBE_COUNT if is_compressed else GAP_PROBE_COUNT)
                * segment.frame_count
                * frame_samples
                // sample_count
            )
            runs = _probe_invalid_runs(segment, probe_count + 2)
        for first, stop in runs[np.diff(runs).ravel() >= MIN_INVALID_GAP_S * rate_hz].tolist():
            yield (segment.first_frame + first) / rate_hz, (segment.first_frame + stop) / rate_hz


def _probe_invalid_runs(segment: Segment, probe_count: int) -> NDArray[np.int64]:
    changes = find_changes(
        lambda frame: _find_invalid_frames(segment, frame, frame + 1)[0], segment.frame_count, probe_count
    )
    runs = pairwise([*changes, (segment.frame_count, False)])
    return np.array([(first, stop) for (first, invalid), (stop, _) in runs if invalid], int).reshape(-1, 2)
