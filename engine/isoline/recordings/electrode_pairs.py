"""Combines two channels that hold the potentials of a lead's two electrodes into that lead."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isoline.common.text_decoding import decode_escapes
from isoline.recordings.channels.channel_labels import find_standard_lead, is_ecg_label
from isoline.recordings.formats.source import Channel, Samples

# The suffixes of the positive and of the negative electrode. Left minus right has the polarity of lead I.
POLE_SUFFIXES = {
    "+": "-",
    "pos": "neg",
    "positive": "negative",
    "plus": "minus",
    "p": "n",
    "l": "r",
    "left": "right",
    "la": "ra",
}
POLE = "|".join(map(re.escape, (*POLE_SUFFIXES, *POLE_SUFFIXES.values())))
ELECTRODE_LABEL = re.compile(rf"(?P<lead>.{{1,40}}?)[\s_.:-]{{0,3}}\(?(?P<pole>{POLE})\)?", re.IGNORECASE)
RAIL_TOLERANCE = 0.0005


def add_electrode_pairs(channels: Sequence[Channel]) -> tuple[Channel, ...]:
    """Appends one channel per pair, so that the numbers and names of the file's channels stay valid."""
    electrodes = {}
    for index, channel in enumerate(channels):
        label = decode_escapes(channel.label).replace("−", "-").strip()
        match = ELECTRODE_LABEL.fullmatch(label)
        if match and not find_standard_lead(label) and (channel.is_ecg or is_ecg_label(match["lead"])):
            key = match["lead"].casefold(), match["pole"].lower(), channel.unit, channel.fs_hz
            electrodes[key] = index, match["lead"]
    labels = {channel.label.casefold() for channel in channels}
    pairs = []
    for (lead, pole, unit, fs_hz), (index, name) in electrodes.items():
        if negative := electrodes.get((lead, POLE_SUFFIXES.get(pole, ""), unit, fs_hz)):
            pairs.append(
                _subtract_channels(channels, index, negative[0], f"{name} pair" if lead in labels else name)
            )
    return (*channels, *pairs)


def _subtract_channels(channels: Sequence[Channel], positive: int, negative: int, label: str) -> Channel:
    def read_unclipped(channel: Channel, first: int, stop: int) -> Samples:
        """The difference has no rails of its own, so a clipped sample becomes a missing one."""
        values = channel.read(first, stop)
        if channel.rails:
            low, high = channel.rails
            tolerance = RAIL_TOLERANCE * (high - low)
            values[(values <= np.float64(low + tolerance)) | (values >= np.float64(high - tolerance))] = (
                np.nan
            )
        return values

    def read(first: int, stop: int) -> Samples:
        with np.errstate(over="ignore", invalid="ignore"):
            return read_unclipped(channels[positive], first, stop) - read_unclipped(
                channels[negative], first, stop
            )

    return replace(
        channels[positive], label=label, read=read, rails=None, is_ecg=True, electrodes=(positive, negative)
    )
