"""Chooses the clips of one recording, and writes each with its annotation files."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from isoline.common.intervals import Span, TimeSet, get_episode_times
from isoline.recordings.recording import Recording
from isoline.review.exchange.annotation_texts import convert_labels_to_notes
from isoline.review.exchange.exporting.clips import Clip
from isoline.review.exchange.exporting.deidentification import deidentify_lead_names
from isoline.review.exchange.exporting.export_labels import ExportLabels
from isoline.review.exchange.st_notation import write_notes
from isoline.review.marks import Change, Mark

CLIP_MARGIN_S = 300.0
NEGATIVE_CLIP_S = 2 * CLIP_MARGIN_S
SETTLED_SUFFIX = "st"


class ExportFormat(StrEnum):
    CSV = "csv"
    WFDB = "wfdb"
    EDF = "edf"


@dataclass(frozen=True)
class PlannedClip:
    name: str
    start_s: float
    stop_s: float
    content: str


def plan_clips(labels: ExportLabels, whole_recordings: bool, negative_count: int) -> list[PlannedClip]:
    """In time order. Episodes close together share a clip, so none is ever cut."""
    name, duration_s = labels.recording.pseudonym, labels.recording.duration_s
    if whole_recordings:
        return [PlannedClip(name, 0.0, duration_s, "whole recording")]
    selected = _add_margins(decision.mark.span for decision in labels.episodes)
    settled_s = get_episode_times(labels.settled)[:, ::2]
    selected |= TimeSet(settled_s[selected.measure_fraction(*settled_s.T) > 0])
    clips = [
        PlannedClip(f"{name}_{number:04}", *span, "episodes")
        for number, span in enumerate(selected & TimeSet([(0.0, duration_s)]), 1)
    ]
    clips += [
        PlannedClip(f"{name}_negative_{number:04}", *span, "negative")
        for number, span in enumerate(_choose_negative_spans(labels, negative_count), 1)
    ]
    return sorted(clips, key=attrgetter("start_s"))


def find_clip_index(clips: Sequence[PlannedClip], mark: Mark) -> int | None:
    """None for a settled episode around which the filters selected nothing."""
    index = bisect_right(clips, mark.onset_s, key=attrgetter("start_s")) - 1
    return index if index >= 0 and mark.onset_s < clips[index].stop_s else None


@dataclass(frozen=True)
class ClipWriter:
    directory: Path
    format: ExportFormat
    pseudonyms: Mapping[str, str]
    """Of the reviewers in the whole export, by name."""

    def write_clips(
        self,
        recording: Recording,
        labels: ExportLabels,
        clips: Sequence[PlannedClip],
        check_cancelled: Callable[[], None],
    ) -> list[dict[str, Any]]:
        """Returns each clip's entry in the manifest."""
        suffixes = [SETTLED_SUFFIX, *sorted(self.pseudonyms[name] for name in labels.reviewers)]
        labels_by_clip: list[dict[str, list[Change]]] = [{suffix: [] for suffix in suffixes} for _ in clips]
        for suffix, label in (
            *((SETTLED_SUFFIX, Change(replace(mark, adjudicates=False))) for mark in labels.settled),
            *((self.pseudonyms[d.reviewer], Change(d.mark, blind=d.blind)) for d in labels.episodes),
        ):
            if (index := find_clip_index(clips, label.mark)) is not None:
                labels_by_clip[index][suffix].append(label)
        lead_names = deidentify_lead_names(recording.lead_names)
        entries = []
        for planned, clip_labels in zip(clips, labels_by_clip, strict=True):
            clip = Clip(recording, lead_names, (planned.start_s, planned.stop_s), check_cancelled)
            self._write_clip(clip, planned.name, clip_labels, labels.recording.patient.pseudonym)
            resolutions_uv = (1 / scale.counts_per_uv for scale in clip.scales)
            entries.append(
                {
                    "name": planned.name,
                    "start_s": clip.start_s,
                    "duration_s": clip.duration_s,
                    "resolution_uv": dict(zip(lead_names, resolutions_uv, strict=True)),
                }
            )
        return entries

    def _write_clip(
        self, clip: Clip, name: str, labels: Mapping[str, list[Change]], patient_code: str
    ) -> None:
        """`labels` are keyed by a file's suffix. An EDF+ file holds the reviewers' labels itself."""
        embedded_notes = []
        for suffix, file_labels in labels.items():
            is_embedded = self.format == ExportFormat.EDF and suffix != SETTLED_SUFFIX
            prefix = suffix if is_embedded and len(self.pseudonyms) > 1 else ""
            notes = convert_labels_to_notes(file_labels, clip.recording.lead_names, clip.start_s, prefix)
            if is_embedded:
                embedded_notes += notes
            else:
                write_notes(self.directory / f"{name}.{suffix}", notes, clip.frame_hz)
        if self.format == ExportFormat.EDF:
            clip.write_edf(self.directory / f"{name}.edf", embedded_notes, patient_code)
        else:
            clip.write_wfdb(self.directory / f"{name}.hea")


def _add_margins(spans: Iterable[Span]) -> TimeSet:
    return TimeSet((start_s - CLIP_MARGIN_S, stop_s + CLIP_MARGIN_S) for start_s, stop_s in spans)


def _choose_negative_spans(labels: ExportLabels, count: int) -> list[Span]:
    """Evenly spread over the settled negative time that lies outside every possible clip of episodes."""
    starts_s = [
        float(start_s)
        for first_s, last_s in labels.negative - _add_margins(labels.marked)
        for start_s in range(
            math.ceil(first_s), math.floor(last_s - NEGATIVE_CLIP_S) + 1, int(NEGATIVE_CLIP_S)
        )
    ]
    count = min(count, len(starts_s))
    indices = ((np.arange(count) + 0.5) * len(starts_s) / max(count, 1)).astype(int)
    return [(starts_s[index], starts_s[index] + NEGATIVE_CLIP_S) for index in indices]
