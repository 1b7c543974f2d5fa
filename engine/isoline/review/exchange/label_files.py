"""Tells a table of labels from an annotation file, and reads WFDB and EDF+ annotations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from isoline.common.file_reading import translate_read_errors
from isoline.common.intervals import TimeSet
from isoline.errors import IsolineError
from isoline.recordings.formats.edf.reader import read_annotation_only_edf
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.review.exchange.annotation_checks import (
    check_annotated_signal,
    check_annotated_time,
    check_annotations,
)
from isoline.review.exchange.annotation_texts import convert_notes_to_labels
from isoline.review.exchange.st_notation import (
    WFDB_END_MARKER,
    LabelledEpisode,
    Note,
    is_st_note,
    merge_leads,
    parse_notes,
    read_annotation_file,
)
from isoline.review.marks import Change

_EDF_MAGIC = b"0       "
# UTF-16 text and spreadsheet files contain zero bytes too; the table reader handles them.
_TABLE_MAGIC = (b"\xff\xfe", b"\xfe\xff", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class LabelFile:
    labels: dict[str, list[Change]]
    """By the reviewer that the file names; "" if it names none."""
    is_table: bool = False
    unreadable: TimeSet = field(default_factory=TimeSet)
    point_mark_count: int = 0
    """Axis shifts and conduction changes, which have a time but no length."""
    end_s: float = math.inf
    """The end of the time that was annotated, where the file shows it."""
    notes: tuple[str, ...] = ()


def is_label_table(path: Path) -> bool:
    head, tail = _read_ends(path)
    is_binary = (tail == WFDB_END_MARKER or b"\0" in head) and not head.startswith(_TABLE_MAGIC)
    return not head.startswith(_EDF_MAGIC) and (not is_binary or path.suffix.lower() in _TABLE_SUFFIXES)


def read_annotations(path: Path, recording: Recording) -> LabelFile:
    """Raises if the annotations are for another recording."""
    if not _read_ends(path)[0].startswith(_EDF_MAGIC):
        annotations = read_annotation_file(path)
        if annotations.last_s and not annotations.notes:
            raise _create_no_st_notes_error(path)
        label_file = _convert_notes(path, annotations.notes, recording, annotations.last_s)
        return replace(label_file, end_s=check_annotations(path, annotations, recording))
    events = read_annotation_only_edf(path)
    annotated = open_recording(path) if events is None else None
    notes = [Note(event.time_s, event.text) for event in (annotated.events if annotated else events or ())]
    if not notes:
        raise _create_no_st_notes_error(path)
    if annotated is None:
        check_annotated_time(path, notes[-1].time_s, recording)
        return _convert_notes(path, notes, recording)
    label_file = _convert_notes(path, notes, recording)
    return replace(label_file, end_s=check_annotated_signal(path, annotated, recording))


def _read_ends(path: Path) -> tuple[bytes, bytes]:
    with translate_read_errors(path), path.open("rb") as file:
        head = file.read(len(_EDF_MAGIC))
        file.seek(max(path.stat().st_size - len(WFDB_END_MARKER), 0))
        return head, file.read()


def _create_no_st_notes_error(path: Path) -> IsolineError:
    return IsolineError(
        f"{path}: holds no ST annotations. The Long-Term ST Database keeps them in .sta files. "
        "To say that a recording has no episodes, import a table that has only its header."
    )


def _convert_notes(path: Path, notes: list[Note], recording: Recording, last_s: float = 0.0) -> LabelFile:
    times_s = [note.time_s for note in notes]
    if min(times_s, default=0.0) < 0:
        raise IsolineError(f"{path}: has an annotation before the recording's start.")
    end_s = max([recording.duration_s, last_s, *times_s])
    labels = convert_notes_to_labels(notes, recording.lead_names, end_s)
    if notes and not labels and not any(is_st_note(note.text) for note in notes):
        raise _create_no_st_notes_error(path)
    annotations = parse_notes(notes, end_s)
    return LabelFile(
        labels,
        unreadable=TimeSet((span.onset_s, span.offset_s) for span in annotations.unreadable),
        point_mark_count=len(annotations.axis_shifts) + len(annotations.conduction_changes),
        notes=tuple(_describe_missing_ends(annotations.episodes, recording.duration_s)),
    )


def _describe_missing_ends(episodes: Sequence[LabelledEpisode], duration_s: float) -> Iterator[str]:
    for episode in merge_leads(episodes):
        onset_s, offset_s = episode.onset_s, min(episode.offset_s, duration_s)
        missing = [
            name for name, has in (("onset", episode.has_onset), ("end", episode.has_offset)) if not has
        ]
        if missing and onset_s < duration_s:
            span_text = f"from {onset_s:.0f} s to {offset_s:.0f} s"
            yield f"One episode has no {' or '.join(missing)} mark, and was run {span_text}."
