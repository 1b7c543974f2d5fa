"""Auxiliary channels of patch recorders: the accelerometer and the patient's event button."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from isoline.common.intervals import find_true_runs, merge_spans
from isoline.recordings.channels.channel_labels import ACCELEROMETER, G_PER_UNIT, MARKER
from isoline.recordings.formats.limits import MAX_RATE_HZ
from isoline.recordings.formats.source import Channel, Samples, Source
from isoline.recordings.recording import Event

MARKER_BLOCK_SAMPLES = 1 << 20
# After scaling, an idle marker can differ from zero by a fraction of a count.
PRESS_THRESHOLD = 0.5
# A channel with more presses is not a button.
MAX_PRESSES = 10_000


def create_acceleration_reader(channels: Sequence[Channel]) -> Callable[[float, float], Samples] | None:
    axes = [
        channel
        for channel in channels
        if channel.unit.lower() in G_PER_UNIT and ACCELEROMETER.fullmatch(channel.label)
    ]
    axes = [axis for axis in axes if axis.fs_hz == axes[0].fs_hz <= MAX_RATE_HZ][:3]
    if not axes:
        return None

    def read(start_s: float, stop_s: float) -> Samples:
        first, stop = round(start_s * axes[0].fs_hz), round(stop_s * axes[0].fs_hz)
        return np.column_stack([axis.read(first, stop) * G_PER_UNIT[axis.unit.lower()] for axis in axes])

    return read


def read_all_events(source: Source) -> Iterator[Event]:
    yield from source.read_events()
    for channel in source.channels:
        if MARKER.fullmatch(channel.label) and 0 < channel.fs_hz <= MAX_RATE_HZ:
            for first, stop in _find_presses(channel, round(source.duration_s * channel.fs_hz)):
                yield Event(first / channel.fs_hz, "Patient button", (stop - first) / channel.fs_hz, True)


def _find_presses(channel: Channel, sample_count: int) -> list[list[int]]:
    presses = np.empty((0, 2), np.intp)
    for offset in range(0, sample_count, MARKER_BLOCK_SAMPLES):
        values = channel.read(offset, min(offset + MARKER_BLOCK_SAMPLES, sample_count))
        presses = merge_spans(
            np.vstack([presses, find_true_runs(values > PRESS_THRESHOLD) + offset]), min_gap=1
        )
        if len(presses) > MAX_PRESSES:
            return []
    return presses.tolist()
