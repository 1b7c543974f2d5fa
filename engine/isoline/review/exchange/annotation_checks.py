"""Checks that annotations were made on this recording: by beats or ST levels, or else by rate and length."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from isoline.common.formatting import format_duration
from isoline.common.intervals import Times, TimeSet
from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.review.exchange.st_level_checks import correlate_st_levels
from isoline.review.exchange.st_notation import AnnotationFile, parse_notes
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S

_WINDOW_COUNT, _WINDOW_ROWS = 8, 6
_MIN_BEAT_COUNT = 20
_BEAT_TOLERANCE_S = 0.075
_MIN_MATCHED_FRACTION = 0.6
"""Unrelated beats match by chance in about 0.15 s of each RR interval: under half, up to 200 a minute."""
_MIN_ST_CORRELATION = 0.5
"""In the Long-Term ST Database a record's own file gives 0.68 or more, and another's 0.43 or less."""
_LENGTH_TOLERANCE_S = 10.0

BeatFinder = Callable[[int, int], Times]
"""(first row, stop row) to beat times in seconds."""


def check_annotations(path: Path, annotations: AnnotationFile, recording: Recording) -> float:
    """Returns the time up to which a WFDB annotation file can speak for the recording."""
    own_record = None
    with suppress(IsolineError):
        own_record = open_recording(path.with_suffix(".hea"))
    is_own_record = own_record is not None and own_record.fingerprint == recording.fingerprint
    end_s = own_record.duration_s if own_record else math.inf
    if len(annotations.beats_s) >= _MIN_BEAT_COUNT:
        beats_s = np.array(annotations.beats_s)
        end_s = end_s if own_record else annotations.last_s + _LENGTH_TOLERANCE_S
        annotated = TimeSet([(beats_s[0], beats_s[-1])])
        if _confirm_by_beats(path, recording, annotated, partial(_select_beats, beats_s)):
            return end_s
    elif own_record and not is_own_record and _confirm_by_signal(path, own_record, recording):
        return end_s
    if _confirm_by_st_levels(path, annotations, recording):
        return end_s

    # The Long-Term ST Database and its excerpts have annotations beyond the end of the signal.
    is_named_alike = own_record is None and path.stem.casefold() == recording.path.stem.casefold()
    if own_record and not is_own_record:
        _check_same_length(path, own_record, recording)
    elif annotations.last_s > recording.duration_s + _LENGTH_TOLERANCE_S:
        # A file's name is weak evidence, since it may have been renamed.
        episodes = parse_notes(annotations.notes, annotations.last_s).episodes
        last_s = (
            max((episode.onset_s for episode in episodes), default=0.0)
            if is_own_record
            else annotations.last_s
        )
        if not ((is_own_record or is_named_alike) and last_s < 2 * recording.duration_s):
            cause = f"they run for {format_duration(annotations.last_s)}"
            raise _create_error(
                path, recording, f"{cause}, and it lasts {format_duration(recording.duration_s)}"
            )
    # Annotations may count time more finely than the samples, and in frames of several samples.
    ratios = [
        max(lead.fs_hz, annotations.fs_hz) / min(lead.fs_hz, annotations.fs_hz) for lead in recording.leads
    ]
    if is_own_record or is_named_alike:
        has_same_rate = annotations.last_s <= recording.duration_s or min(ratios) < 1.001
    else:
        has_same_rate = min(ratios) < 1.001
    if not has_same_rate:
        cause = f"they were made at {annotations.fs_hz:g} Hz, and it has {recording.leads[0].fs_hz:g} Hz"
        raise _create_error(path, recording, cause)
    return end_s


def check_annotated_signal(path: Path, annotated: Recording, recording: Recording) -> float:
    """As `check_annotations`, for an EDF+ file that holds its own signal, such as an exported clip."""
    if annotated.fingerprint != recording.fingerprint and not _confirm_by_signal(path, annotated, recording):
        _check_same_length(path, annotated, recording)
    return annotated.duration_s


def check_annotated_time(path: Path, last_s: float, recording: Recording) -> None:
    """For an EDF+ file of annotations alone, which has no beats or rate to compare."""
    if last_s > recording.duration_s + _LENGTH_TOLERANCE_S:
        cause = f"they run for {format_duration(last_s)}"
        raise _create_error(path, recording, f"{cause}, and it lasts {format_duration(recording.duration_s)}")


def _confirm_by_signal(path: Path, annotated: Recording, recording: Recording) -> bool:
    return _confirm_by_beats(path, recording, _get_signal_time(annotated), partial(_detect_beats, annotated))


def _confirm_by_beats(path: Path, recording: Recording, annotated: TimeSet, find_beats: BeatFinder) -> bool:
    """False if too few beats can be compared. Raises if they do not match."""
    starts_s = np.arange(math.ceil(recording.duration_s / ROW_S / _WINDOW_ROWS)) * ROW_S * _WINDOW_ROWS
    shared = annotated & _get_signal_time(recording)
    windows = np.flatnonzero(shared.measure_fraction(starts_s, starts_s + ROW_S * _WINDOW_ROWS) >= 0.3)
    matched_count = beat_count = 0
    for window in windows[:: max(math.ceil(len(windows) / _WINDOW_COUNT), 1)].tolist():
        rows = window * _WINDOW_ROWS, (window + 1) * _WINDOW_ROWS
        expected_s, detected_s = find_beats(*rows), _detect_beats(recording, *rows)
        if len(expected_s) and len(detected_s):
            fewer_s, more_s = sorted((expected_s, detected_s), key=len)
            matched_count += int((np.abs(fewer_s[:, None] - more_s).min(axis=1) <= _BEAT_TOLERANCE_S).sum())
            beat_count += len(fewer_s)
    if beat_count >= _MIN_BEAT_COUNT and matched_count < _MIN_MATCHED_FRACTION * beat_count:
        raise _create_error(
            path, recording, f"only {matched_count} of {beat_count} beats coincide with its own"
        )
    return beat_count >= _MIN_BEAT_COUNT


def _confirm_by_st_levels(path: Path, annotations: AnnotationFile, recording: Recording) -> bool:
    """False if too few ST levels can be compared. Raises if they do not match."""
    correlation = correlate_st_levels(annotations.notes, recording, _get_signal_time(recording))
    if correlation is not None and correlation < _MIN_ST_CORRELATION:
        cause = f"the ST levels that they state do not follow its own (correlation {correlation:.2f})"
        raise _create_error(path, recording, cause)
    return correlation is not None


def _check_same_length(path: Path, annotated: Recording, recording: Recording) -> None:
    if abs(annotated.duration_s - recording.duration_s) > _LENGTH_TOLERANCE_S:
        cause = f"they are for {format_duration(annotated.duration_s)} of ECG"
        raise _create_error(path, recording, f"{cause}, and it lasts {format_duration(recording.duration_s)}")


def _get_signal_time(recording: Recording) -> TimeSet:
    return TimeSet([(0.0, recording.duration_s)]) - TimeSet(recording.gaps_s)


def _select_beats(beats_s: Times, first_row: int, stop_row: int) -> Times:
    return beats_s[slice(*np.searchsorted(beats_s, [first_row * ROW_S, stop_row * ROW_S]))]


def _detect_beats(recording: Recording, first_row: int, stop_row: int) -> Times:
    stop_row = min(stop_row, math.ceil(recording.duration_s / ROW_S))
    return measure_chunk(recording, first_row, stop_row).beats.time_s


def _create_error(path: Path, recording: Recording, cause: str) -> IsolineError:
    return IsolineError(f"{path}: these labels are not for {recording.path.name}: {cause}.")
