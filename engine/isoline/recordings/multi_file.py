"""Joins a recording that the recorder split into several files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import accumulate, pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.high_pass import combine_consecutive
from isoline.recordings.fingerprint import (
    compute_fingerprint,
    serialize_float,
    serialize_list,
    serialize_text,
    serialize_tuple,
)
from isoline.recordings.formats import limits
from isoline.recordings.formats.clock_changes import describe_removed_change, find_clock_change_s
from isoline.recordings.formats.detection import read_source
from isoline.recordings.formats.source import Channel, SampleRun, Source, create_timeline_reader, find_gaps
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import Event, PatientHeader

# Headers give the start to the second, so a shorter gap between files is a rounding error.
START_PRECISION_S = 1.0
# Across a longer gap, files without a patient identifier may belong to different patients.
MAX_ANONYMOUS_GAP_S = 12 * 3600.0
# Rates measured from timestamps differ a little from file to file.
MAX_DRIFT_S = 1.0
# A recorder may take this long to start the next file.
MAX_FILE_CHANGE_S = 60.0


class _Part(NamedTuple):
    start: datetime
    path: Path
    source: Source


def read_multi_file_recording(
    paths: Sequence[Path], options: ReadOptions, max_gap_s: float | None = None
) -> Source:
    """Raises FileFormatError if the files overlap in time, or differ in patient or channels."""
    if not paths:
        raise FileFormatError("contains no recording")
    parts: list[_Part] = []
    for path in paths:
        source = read_source(path, options)
        if len(paths) == 1:
            return source
        if source.start is None:
            raise FileFormatError(
                f"cannot be opened as one recording: {path.name} does not say when it starts"
            )
        if parts and (mismatch := _find_mismatch(parts[0].source, source)):
            raise FileFormatError(
                f"is not one recording: {parts[0].path.name} and {path.name} differ in {mismatch}"
            )
        parts.append(_Part(source.start, path, source))
    parts_by_start = sorted(parts, key=lambda part: part.start)
    notes = []
    # After the clock goes back, a later file has an earlier start, so only the names give the order.
    changes_s = _find_clock_changes_s(parts)
    if not any(changes_s) or min(_place_parts(parts, changes_s)[1]) <= -START_PRECISION_S:
        if parts != parts_by_start:
            notes.append(
                "The files were ordered by their start times, which contradict the order of their names."
            )
        parts, changes_s = parts_by_start, _find_clock_changes_s(parts_by_start)
    notes += [describe_removed_change(change_s) for change_s in changes_s if change_s]

    if max_gap_s is None:
        patient = parts[0].source.patient
        max_gap_s = limits.MAX_DURATION_S if patient.number or patient.name else MAX_ANONYMOUS_GAP_S
    placed_parts, gaps_s = _place_parts(parts, changes_s)
    for (previous, part), gap_s in zip(pairwise(parts), gaps_s, strict=True):
        names = f"{previous.path.name} and {part.path.name}"
        if gap_s <= -START_PRECISION_S:
            raise FileFormatError(f"is not one recording: {names} overlap in time")
        if gap_s > max_gap_s:
            raise FileFormatError(
                f"may not be one recording: {gap_s / 3600:,.1f} hours pass between {names}, "
                "and nothing shows that they are one patient's"
            )
    # The fingerprint uses the starts as written, so that it does not depend on the site's time zone.
    layout = _serialize_layout(_place_parts(parts_by_start, [0.0] * len(changes_s))[0])
    return _concatenate_sources(placed_parts, compute_fingerprint(layout, []), notes)


def _find_clock_changes_s(parts: list[_Part]) -> list[float]:
    return [
        find_clock_change_s(previous.start, part.start, previous.source.duration_s, MAX_FILE_CHANGE_S)
        for previous, part in pairwise(parts)
    ]


def _place_parts(
    parts: list[_Part], changes_s: list[float]
) -> tuple[list[tuple[float, Source]], list[float]]:
    """Returns (onset_s, source) of each part, and the gap before each part except the first."""
    first_start, onsets_s, gaps_s = parts[0].start, [0.0], []
    for (previous, part), change_s in zip(pairwise(parts), accumulate(changes_s), strict=True):
        end_s = onsets_s[-1] + previous.source.duration_s
        gap_s = (part.start - first_start).total_seconds() - change_s - end_s
        is_contiguous = not (part.start.microsecond or first_start.microsecond) and gap_s < START_PRECISION_S
        onsets_s.append(end_s if is_contiguous else end_s + gap_s)
        gaps_s.append(gap_s)
    return [(onset_s, part.source) for onset_s, part in zip(onsets_s, parts, strict=True)], gaps_s


def _find_mismatch(first: Source, second: Source) -> str | None:
    if _get_identity(first.patient) != _get_identity(second.patient):
        return "their patient"
    describe_channel = attrgetter("label", "unit")
    if list(map(describe_channel, first.channels)) != list(map(describe_channel, second.channels)):
        return "their channels"
    tolerance = min(1e-3, MAX_DRIFT_S / second.duration_s)
    for first_channel, second_channel in zip(first.channels, second.channels, strict=True):
        if abs(first_channel.fs_hz - second_channel.fs_hz) > first_channel.fs_hz * tolerance:
            return "their sampling rate"
    if first.start and second.start and bool(first.start.tzinfo) != bool(second.start.tzinfo):
        return "whether their start has a time zone"
    return None


def _get_identity(patient: PatientHeader) -> object:
    return patient.number, patient.name and patient.name.casefold(), patient.birth_date


def _concatenate_sources(
    parts: list[tuple[float, Source]], fingerprint: str, join_notes: list[str]
) -> Source:
    (_, first), (last_onset_s, last) = parts[0], parts[-1]
    duration_s = last_onset_s + last.duration_s
    limits.check_duration(duration_s)
    covered_s = [
        (onset_s + start_s, onset_s + stop_s)
        for onset_s, part in parts
        for start_s, stop_s in find_gaps(part.gaps_s, part.duration_s)
    ]

    def concatenate_channel(index: int) -> Channel:
        template, part_channels = first.channels[index], [part.channels[index] for _, part in parts]
        runs = (
            SampleRun(round(onset_s * template.fs_hz), round(part.duration_s * channel.fs_hz), channel.read)
            for (onset_s, part), channel in zip(parts, part_channels, strict=True)
        )
        rails = template.rails if all(channel.rails == template.rails for channel in part_channels) else None
        high_pass = combine_consecutive(channel.high_pass for channel in part_channels)
        return replace(template, read=create_timeline_reader(runs), rails=rails, high_pass=high_pass)

    def read_events() -> Iterator[Event]:
        for onset_s, part in parts:
            yield from (replace(event, time_s=event.time_s + onset_s) for event in part.read_events())

    notes = dict.fromkeys(note for _, part in parts for note in part.notes)
    return replace(
        first,
        channels=tuple(map(concatenate_channel, range(len(first.channels)))),
        duration_s=duration_s,
        fingerprint=fingerprint,
        files=tuple(file for _, part in parts for file in part.files),
        gaps_s=find_gaps(covered_s, duration_s),
        notes=(f"{len(parts)} files were joined into one timeline.", *join_notes, *notes),
        read_events=read_events,
    )


def _serialize_layout(parts: list[tuple[float, Source]]) -> str:
    return serialize_list(
        serialize_tuple(serialize_float(onset_s), serialize_text(part.fingerprint)) for onset_s, part in parts
    )
