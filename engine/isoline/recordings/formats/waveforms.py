"""Builds a Source from waveforms that each have their own onset, as DICOM and HL7 store them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from operator import attrgetter
from pathlib import Path

from isoline.common.file_reading import FileFormatError
from isoline.recordings.channels.high_pass import combine_consecutive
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
    MIN_GAP_S,
    Channel,
    SampleRun,
    Source,
    create_timeline_reader,
    find_gaps,
)

MAX_WAVEFORM_COUNT = 20_000


@dataclass(frozen=True)
class Waveform:
    channel: Channel
    """Its `read` takes indices from the waveform's first sample, and is only called within it."""
    onset_s: float
    sample_count: int
    step: float
    bytes_per_sample: int = 8

    @property
    def stop_s(self) -> float:
        return self.onset_s + self.sample_count / self.channel.fs_hz


def create_source(
    path: Path, waveforms: Sequence[Waveform], signal_offset: int, start: datetime | None
) -> Source:
    """`start` is the time of onset 0. The fingerprint covers the file from `signal_offset` on."""
    limits.check_count(len(waveforms), MAX_WAVEFORM_COUNT, "waveforms")
    waveforms = [waveform for waveform in waveforms if waveform.sample_count]
    if not waveforms:
        raise FileFormatError("has a header but no signal")
    for waveform in waveforms:
        if not 0 < waveform.channel.fs_hz <= 1000 * limits.MAX_RATE_HZ:
            limits.check_rate(waveform.channel.fs_hz)
        limits.check_duration(abs(waveform.onset_s) + waveform.stop_s - waveform.onset_s)
    origin_s = min(waveform.onset_s for waveform in waveforms)
    waveforms = [replace(waveform, onset_s=waveform.onset_s - origin_s) for waveform in waveforms]
    duration_s = max(waveform.stop_s for waveform in waveforms)
    limits.check_duration(duration_s)
    return Source(
        channels=tuple(map(_join_waveforms, _group_by_channel(waveforms))),
        duration_s=duration_s,
        fingerprint=compute_fingerprint(_serialize_layout(waveforms), [(path, signal_offset)]),
        files=(path,),
        start=start and start + timedelta(seconds=origin_s),
        gaps_s=find_gaps([(waveform.onset_s, waveform.stop_s) for waveform in waveforms], duration_s),
    )


def parse_timestamp(text: str) -> datetime | None:
    """YYYYMMDDHHMM[SS[.F]][+ZZZZ], which DICOM and HL7 share. None if it is invalid or has no time."""
    if match := re.fullmatch(r"([0-9]{12})([0-9]{2})?(\.[0-9]+)?([+-][0-9]{4})?", text.strip()):
        with suppress(ValueError):
            timestamp = datetime.fromisoformat(
                f"{match[1][:8]}T{match[1][8:]}{match[2] or '00'}{match[3] or ''}{match[4] or ''}"
            )
            return timestamp if 1000 < timestamp.year < 9000 else None
    return None


def parse_date(text: str) -> date | None:
    timestamp = parse_timestamp(f"{text.strip()[:8]}0000")
    return timestamp and timestamp.date()


def _group_by_channel(waveforms: list[Waveform]) -> list[list[Waveform]]:
    """Waveforms of one label, unit and rate are one channel, unless they overlap in time."""
    groups: list[list[Waveform]] = []
    describe_channel = attrgetter("channel.label", "channel.unit", "channel.fs_hz")
    for waveform in sorted(waveforms, key=attrgetter("onset_s")):
        for group in groups:
            if group[-1].stop_s < waveform.onset_s + MIN_GAP_S and describe_channel(
                group[0]
            ) == describe_channel(waveform):
                group.append(waveform)
                break
        else:
            groups.append([waveform])
            limits.check_count(len(groups), limits.MAX_CHANNELS, "or more channels")
    return groups


def _join_waveforms(waveforms: list[Waveform]) -> Channel:
    template = waveforms[0].channel
    runs = (
        SampleRun(round(waveform.onset_s * template.fs_hz), waveform.sample_count, waveform.channel.read)
        for waveform in waveforms
    )
    return replace(
        template,
        read=create_timeline_reader(runs, max(waveform.bytes_per_sample for waveform in waveforms)),
        rails=template.rails
        if all(waveform.channel.rails == template.rails for waveform in waveforms)
        else None,
        high_pass=combine_consecutive(waveform.channel.high_pass for waveform in waveforms),
    )


def _serialize_layout(waveforms: list[Waveform]) -> str:
    return serialize_list(
        serialize_tuple(
            serialize_text(waveform.channel.unit),
            *map(serialize_float, (waveform.channel.fs_hz, waveform.onset_s, waveform.step)),
            serialize_int(waveform.sample_count),
        )
        for waveform in waveforms
    )
