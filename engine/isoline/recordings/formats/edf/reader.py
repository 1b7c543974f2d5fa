"""EDF, EDF+C, EDF+D and BDF: places each data record at its onset, and reads samples on demand."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache, partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.common.file_reading import FileFormatError, read_bytes, translate_read_errors
from isoline.common.text_decoding import decode_bytes
from isoline.recordings.channels.channel_labels import get_millivolts_per_unit
from isoline.recordings.channels.high_pass import parse_high_pass
from isoline.recordings.fingerprint import (
    compute_fingerprint,
    serialize_float,
    serialize_int,
    serialize_list,
    serialize_text,
    serialize_tuple,
)
from isoline.recordings.formats import limits
from isoline.recordings.formats.edf.header import EdfHeader, EdfSignal, decode_field, read_edf_header
from isoline.recordings.formats.source import (
    BLOCK_BYTES,
    Channel,
    SampleRun,
    Samples,
    Source,
    create_timeline_reader,
    find_changes,
    find_gaps,
    to_physical,
)
from isoline.recordings.recording import Event

SECONDS = rb"[0-9]{1,12}(?:[.,][0-9]*)?"
TIMESTAMP = re.compile(rb"([+-]%b)(?:\x15(%b))?\x14" % (SECONDS, SECONDS))
BUTTON = re.compile(r"button|patient (event|mark)|event mark|symptom", re.IGNORECASE)
ONSET_PROBE_COUNT = 256
MAX_OVERLAP_S = 0.1
# A record whose onset deviates by less than this does not start a new run.
TIMESTAMP_ROUNDING_S = 0.002
CONTINUOUS_JITTER_S = 0.05


@dataclass(frozen=True)
class RecordRun:
    """Data records that are contiguous in time."""

    first_record: int
    record_count: int
    onset_s: float


def read_edf(path: Path) -> Source:
    header = read_edf_header(path)
    signals = [signal for signal in header.signals if not signal.is_annotation_channel]
    if not any(signal.samples_per_record for signal in signals):
        raise FileFormatError("contains annotations only, and no signal")
    if not header.record_s > 0:
        raise FileFormatError("has a damaged EDF header: its data records have no duration")
    if header.declared_record_count > 0:
        limits.check_duration(header.declared_record_count * header.record_s)
    record_count, trailing_bytes = divmod(path.stat().st_size - header.header_bytes, header.record_bytes)
    if record_count < 1:
        raise FileFormatError("has a header but no signal")
    notes = []
    if record_count != header.declared_record_count:
        notes.append(
            f"The header counts {header.declared_record_count:.0f} data records "
            f"but the file has {record_count}; the length was taken from the file."
        )
    if trailing_bytes:
        notes.append(f"The last {trailing_bytes} bytes are not a whole data record and were left out.")

    runs = _find_runs(path, header, record_count, notes)
    origin_s = runs[0].onset_s
    runs = [RecordRun(run.first_record, run.record_count, run.onset_s - origin_s) for run in runs]
    covered_s = [(run.onset_s, run.onset_s + run.record_count * header.record_s) for run in runs]
    duration_s = max(stop for _, stop in covered_s)
    limits.check_duration(duration_s + abs(origin_s))

    channels = []
    for signal in signals:
        if signal.samples_per_record and 0 < abs(signal.step) < math.inf:
            channels.append(_create_channel(path, header, signal, runs))
        else:
            notes.append(
                f"Channel {decode_field(signal.label)!r} has no samples or no valid range, and was left out."
            )
    return Source(
        channels=tuple(channels),
        duration_s=duration_s,
        fingerprint=compute_fingerprint(
            _serialize_layout(header.record_s, signals), [(path, header.header_bytes)]
        ),
        files=(path,),
        start=header.start and header.start + timedelta(seconds=origin_s),
        start_time=None if header.start else header.start_time,
        gaps_s=find_gaps(covered_s, duration_s),
        notes=tuple(notes),
        patient=header.patient,
        read_events=partial(_read_events, path, header, record_count, origin_s),
        equipment=header.equipment,
    )


def read_annotation_only_edf(path: Path) -> list[Event] | None:
    """The annotations of an EDF+ file without signals, in time order. None if it has a signal."""
    with translate_read_errors(path):
        header = read_edf_header(path)
        if any(signal.samples_per_record and not signal.is_annotation_channel for signal in header.signals):
            return None
        if not header.record_bytes:
            return []
        record_count = (path.stat().st_size - header.header_bytes) // header.record_bytes
        return sorted(_read_events(path, header, record_count, 0.0), key=lambda event: event.time_s)


def _serialize_layout(record_s: float, signals: list[EdfSignal]) -> str:
    serialized_signals = (
        serialize_tuple(
            serialize_text(signal.label),
            serialize_text(signal.unit),
            serialize_tuple(*map(serialize_float, signal.physical_range)),
            serialize_tuple(*map(serialize_float, signal.digital_range)),
            serialize_int(signal.samples_per_record),
        )
        for signal in signals
    )
    return serialize_tuple(serialize_float(record_s), serialize_list(serialized_signals))


def _read_signal_bytes(
    path: Path, header: EdfHeader, signal: EdfSignal, first_record: int, stop_record: int
) -> NDArray[np.uint8]:
    """[record, byte] of one channel."""
    width, record_count = signal.samples_per_record * header.sample_bytes, stop_record - first_record
    offset = header.header_bytes + first_record * header.record_bytes + signal.record_offset
    data = read_bytes(path, offset, (record_count - 1) * header.record_bytes + width)
    return np.ndarray((record_count, width), np.uint8, data, strides=(header.record_bytes, 1))


def _unpack_counts(data: NDArray[np.uint8], sample_bytes: int) -> NDArray[np.signedinteger]:
    if sample_bytes == 2:
        return data.view("<i2")
    padded = np.zeros((len(data) // 3, 4), np.uint8)
    padded[:, 1:] = data.reshape(-1, 3)
    return padded.view("<i4").ravel() >> 8


def _create_channel(path: Path, header: EdfHeader, signal: EdfSignal, runs: list[RecordRun]) -> Channel:
    samples_per_record = signal.samples_per_record
    fs_hz = samples_per_record / header.record_s
    if fs_hz > limits.MAX_RATE_HZ * 1000:
        limits.check_rate(fs_hz)
    zero = signal.digital_range[0] - signal.physical_range[0] / signal.step

    def read(run: RecordRun, first: int, stop: int) -> Samples:
        first_record, stop_record = first // samples_per_record, -(-stop // samples_per_record)
        data = _read_signal_bytes(
            path, header, signal, run.first_record + first_record, run.first_record + stop_record
        )
        counts = _unpack_counts(data.ravel(), header.sample_bytes)
        return to_physical(
            counts[first - first_record * samples_per_record : stop - first_record * samples_per_record],
            zero,
            signal.step,
        )

    sample_runs = (
        SampleRun(round(run.onset_s * fs_hz), run.record_count * samples_per_record, partial(read, run))
        for run in runs
    )
    return Channel(
        label=decode_field(signal.label),
        unit=decode_field(signal.unit),
        fs_hz=round(fs_hz, 9),
        read=create_timeline_reader(sample_runs, header.record_bytes / samples_per_record),
        rails=(min(signal.physical_range), max(signal.physical_range)),
        high_pass=parse_high_pass(decode_field(signal.prefilter)),
        is_ecg=bool(
            re.search(r"\bE[CK]G\b", signal.transducer, re.IGNORECASE)
            and get_millivolts_per_unit(signal.unit)
        ),
    )


def _parse_seconds(text: bytes) -> float:
    return float(text.replace(b",", b"."))


def _find_runs(path: Path, header: EdfHeader, record_count: int, notes: list[str]) -> list[RecordRun]:
    """An EDF+C file may have gaps too, so the timestamps are always read."""
    annotation_signal = next(
        (signal for signal in header.signals if signal.is_annotation_channel and signal.samples_per_record),
        None,
    )
    single_run = [RecordRun(0, record_count, 0.0)]
    if annotation_signal is None:
        if header.is_discontinuous:
            raise FileFormatError("says that it has gaps (EDF+D), but lacks the timestamps that place them")
        return single_run

    @lru_cache(maxsize=64)
    def read_offset_s(record: int) -> float | None:
        timestamp = TIMESTAMP.match(
            _read_signal_bytes(path, header, annotation_signal, record, record + 1).tobytes()
        )
        return _parse_seconds(timestamp[1]) - record * header.record_s if timestamp else None

    def is_equal(first_s: float | None, second_s: float | None) -> bool:
        if first_s is None or second_s is None:
            return first_s is second_s
        return abs(first_s - second_s) < (
            TIMESTAMP_ROUNDING_S if header.is_discontinuous else CONTINUOUS_JITTER_S
        )

    detected = list(
        islice(
            find_changes(read_offset_s, record_count, ONSET_PROBE_COUNT, is_equal), limits.MAX_SEGMENTS + 1
        )
    )
    limits.check_count(len(detected), limits.MAX_SEGMENTS, "or more separate segments")
    last_record, last_offset_s = detected[-1]
    if header.is_discontinuous and len(detected) > 1 and last_offset_s is None:
        notes.append(f"The last {record_count - last_record} data records have no time, and were left out.")
        record_count, _ = detected.pop()
    changes: list[tuple[int, float]] = []
    previous_s = -math.inf
    for record, offset_s in detected:
        if offset_s is None and header.is_discontinuous:
            raise FileFormatError(
                f"has gaps (EDF+D), and data record {record + 1} lacks the time that places it"
            )
        if offset_s is None or is_equal(offset_s, previous_s):
            continue
        if offset_s < previous_s - min(MAX_OVERLAP_S, header.record_s / 2):
            if header.is_discontinuous:
                raise FileFormatError(f"has timestamps that jump backwards at data record {record + 1}")
            notes.append(
                "The timestamps jump backwards; the file was read as continuous, as its header says."
            )
            return single_run
        changes.append((record if changes else 0, offset_s))
        previous_s = offset_s
    runs = [
        RecordRun(first, stop - first, round(first * header.record_s + offset_s, 6))
        for (first, offset_s), (stop, _) in pairwise([*changes, (record_count, 0.0)])
    ]
    return runs or single_run


def _read_events(path: Path, header: EdfHeader, record_count: int, origin_s: float) -> Iterator[Event]:
    block_records = max(1, BLOCK_BYTES // header.record_bytes)
    for signal in (
        signal for signal in header.signals if signal.is_annotation_channel and signal.samples_per_record
    ):
        for first in range(0, record_count, block_records):
            data = _read_signal_bytes(
                path, header, signal, first, min(first + block_records, record_count)
            ).copy()
            # Most records contain only a timestamp. Text is a non-separator byte after a separator.
            has_text = ((data[:, :-1] == 0x14) & (data[:, 1:] > 0x14)).any(axis=1)
            for record in data[has_text]:
                for annotation in filter(None, record.tobytes().split(b"\0")):
                    yield from _parse_annotation(annotation, origin_s)


def _parse_annotation(annotation: bytes, origin_s: float) -> Iterator[Event]:
    if timestamp := TIMESTAMP.match(annotation):
        for text in filter(None, decode_bytes(annotation)[timestamp.end() :].split("\x14")):
            time_s, duration_s = _parse_seconds(timestamp[1]) - origin_s, _parse_seconds(timestamp[2] or b"0")
            yield Event(time_s, text, duration_s, is_button_press=bool(BUTTON.search(text)))
