"""Selects the ECG channels of a source and scales them to millivolts. Raises if either is ambiguous."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isoline.common.file_reading import FileFormatError
from isoline.common.text_decoding import decode_escapes
from isoline.recordings.channels.channel_labels import (
    G_PER_UNIT,
    get_millivolts_per_unit,
    is_ecg_label,
    normalize_lead_names,
)
from isoline.recordings.channels.high_pass import HighPassFilter, parse_high_pass
from isoline.recordings.formats import limits
from isoline.recordings.formats.source import Channel, Samples, Source, find_gaps
from isoline.recordings.read_options import UNITS, MissingReadOptionError, ReadOptions
from isoline.recordings.recording import Lead

# Peak-to-peak amplitude within a window. A 1,000-fold unit error puts any real ECG outside these bounds.
MAX_AMPLITUDE_MV = 80.0
MIN_AMPLITUDE_MV = 0.015
# A value beyond any ADC range is a missing-value sentinel or corrupt.
MAX_SAMPLE_MV = 1e8
# Differences of larger values overflow float32.
MAX_PROBED_VALUE = 1e37
AMPLITUDE_WINDOW_S = 2.5
MAX_AMPLITUDE_WINDOWS = 16
# A disconnected electrode spans few quantization levels; a signal in the wrong unit still spans many.
MIN_QUANTIZATION_LEVELS = 24
COUNT_UNIT = re.compile(
    r"(?:adc|a/?d|raw)?\W?(?:counts?|units?|values?)|ad[cu]|raw|lsb|bits?|digital", re.IGNORECASE
)
GAIN_RANGE = (1e-3, 1e12)
# Integers are taken for microvolts only if the largest lead has such a peak-to-peak amplitude. The usual
# gains of 100 to 400 counts per mV give less.
INTEGER_MICROVOLT_RANGE_UV = (700.0, 10_000.0)
# The mid-scale values of unsigned converters with 10 to 16 bits.
MID_SCALE_COUNTS = 2.0 ** np.arange(9, 16)
MID_SCALE_TOLERANCE = 0.1


@dataclass(frozen=True)
class ScaledLead:
    lead: Lead
    channel: Channel
    scale_mv: float
    """Millivolts per unit of the channel."""
    is_scale_from_options: bool

    def read(self, first: int, stop: int) -> Samples:
        values = self.channel.read(first, stop)
        if self.scale_mv != 1:
            with np.errstate(over="ignore"):
                values *= np.float32(self.scale_mv)
        values[np.abs(values) > MAX_SAMPLE_MV] = np.nan
        return values


def find_ecg_channels(channels: Sequence[Channel]) -> list[int]:
    """The indices of the channels that the file identifies as ECG."""
    electrodes = {index for channel in channels for index in channel.electrodes}
    candidates = [
        (index, channel)
        for index, channel in enumerate(channels)
        if channel.fs_hz >= limits.MIN_RATE_HZ and index not in electrodes
    ]
    labelled = [
        index
        for index, channel in candidates
        if channel.is_ecg or (is_ecg_label(channel.label) and channel.unit not in G_PER_UNIT)
    ]
    return labelled or [
        index for index, channel in candidates if channel.is_unnamed and get_millivolts_per_unit(channel.unit)
    ]


def select_channels(path: Path, channels: Sequence[Channel], requested: Sequence[str] | None) -> list[int]:
    if not channels:
        raise FileFormatError("has no channel with a valid range and samples")
    names = normalize_lead_names([channel.label for channel in channels])
    choices = tuple(
        name for name, channel in zip(names, channels, strict=True) if channel.fs_hz >= limits.MIN_RATE_HZ
    )
    if not choices:
        limits.check_rate(max(channel.fs_hz for channel in channels))
    if not requested:
        indices = find_ecg_channels(channels)
        if not indices:
            raise MissingReadOptionError(f"{path}: does not say which channels are ECG.", "channels", choices)
    else:
        index_by_name: dict[str, int] = {}
        labels = [decode_escapes(channel.label) for channel in channels]
        for spellings in (names, labels, map(str, range(1, len(channels) + 1))):
            for index, spelling in enumerate(spellings):
                index_by_name.setdefault(spelling.casefold(), index)
        for name in requested:
            if name.strip().casefold() not in index_by_name:
                raise MissingReadOptionError(f"{path}: has no channel {name!r}.", "channels", choices)
        selected = {index_by_name[name.strip().casefold()] for name in requested}
        for index, channel in enumerate(channels):
            if channel.electrodes and selected.issuperset(channel.electrodes):
                selected = selected.difference(channel.electrodes) | {index}
        indices = sorted(selected)
    limits.check_count(len(indices), limits.MAX_LEADS, "ECG leads")
    for index in indices:
        limits.check_rate(channels[index].fs_hz)
    return indices


def scale_leads(path: Path, source: Source, indices: Sequence[int], options: ReadOptions) -> list[ScaledLead]:
    given_scale_mv = _get_given_scale_mv(path, options)
    given_high_pass = _get_given_high_pass(path, options)
    names = normalize_lead_names([channel.label for channel in source.channels])
    times_s = _select_probe_times_s(source)
    windows = {index: _read_probe_windows(source.channels[index], times_s) for index in indices}
    scaled_leads, error_message = [], ""
    for index in indices:
        channel, name = source.channels[index], names[index]
        amplitudes = np.sort([float(levels[-1]) - float(levels[0]) for levels in windows[index]])
        channel_unit = decode_escapes(channel.unit)
        stated_scale_mv = get_millivolts_per_unit(channel_unit)
        scales_mv = [scale for scale in (stated_scale_mv, given_scale_mv) if scale]
        if options.gain and channel.assumed_gain:
            scales_mv = [channel.assumed_gain / options.gain]
        elif options.gain and stated_scale_mv and _resembles_counts([windows[index]], stated_scale_mv):
            scales_mv = [1 / options.gain]
        if COUNT_UNIT.fullmatch(channel_unit) and not options.gain:
            raise MissingReadOptionError(
                f"{path}: gives {name} in converter counts, without their gain.", "gain"
            )
        if not scales_mv:
            description = f"the unknown unit {channel_unit!r}" if channel_unit else "no unit"
            raise MissingReadOptionError(f"{path}: gives {description} for {name}.", "unit", UNITS)
        plausible_scales_mv = [scale for scale in scales_mv if _is_plausible_amplitude(amplitudes * scale)]
        scale_mv = plausible_scales_mv[0] if plausible_scales_mv else scales_mv[0]
        if not plausible_scales_mv:
            scale_text = (
                f"at {options.gain:g} counts per mV" if options.gain else f"in {options.unit or channel_unit}"
            )
            error_message = (
                f"{path}: read {scale_text}, {name} would have an amplitude of "
                f"{np.median(amplitudes) * scales_mv[-1]:.3g} mV, which no ECG has. "
                f"The {'gain' if options.gain else 'unit'} must be wrong."
            )
        high_pass = given_high_pass or channel.high_pass
        lead = Lead(
            name,
            channel.fs_hz,
            rails_mv=channel.rails and (channel.rails[0] * scale_mv, channel.rails[1] * scale_mv),
            high_pass_hz=high_pass.cutoff_hz,
            label=decode_escapes(channel.label),
            is_amplitude_plausible=bool(plausible_scales_mv),
            high_pass_type=high_pass.type,
        )
        # A given unit also counts for a Latin-1 unit, so that the options key of a signed report stays valid.
        is_scale_from_options = bool(options.gain and channel.assumed_gain) or (
            scale_mv == given_scale_mv != get_millivolts_per_unit(channel.unit)
        )
        scaled_leads.append(ScaledLead(lead, channel, scale_mv, is_scale_from_options))
    if not any(scaled.lead.is_amplitude_plausible for scaled in scaled_leads):
        raise MissingReadOptionError(error_message, *(("gain", ()) if options.gain else ("unit", UNITS)))
    given_windows = [
        windows[index]
        for index, scaled in zip(indices, scaled_leads, strict=True)
        if scaled.is_scale_from_options
    ]
    if given_scale_mv and not options.gain and _resembles_counts(given_windows, given_scale_mv):
        raise MissingReadOptionError(
            f"{path}: holds integers that look like converter counts, not {options.unit}. "
            "It needs their gain in counts per mV, which is 1000 if they are microvolts.",
            "gain",
        )
    return scaled_leads


def _get_given_scale_mv(path: Path, options: ReadOptions) -> float | None:
    if options.gain is not None:
        if options.unit:
            raise FileFormatError("was given both a unit and a gain; give only one")
        if not GAIN_RANGE[0] <= options.gain <= GAIN_RANGE[1]:
            raise MissingReadOptionError(f"{path}: {options.gain:g} is not a gain in counts per mV.", "gain")
        return 1 / options.gain
    if options.unit and not get_millivolts_per_unit(options.unit):
        raise MissingReadOptionError(f"{path}: {options.unit!r} is not a unit of voltage.", "unit", UNITS)
    return get_millivolts_per_unit(options.unit or "")


def _get_given_high_pass(path: Path, options: ReadOptions) -> HighPassFilter | None:
    if not options.high_pass:
        return None
    high_pass = parse_high_pass(f"HP: {options.high_pass}")
    if high_pass == HighPassFilter():
        raise MissingReadOptionError(
            f"{path}: {options.high_pass!r} is not a high-pass filter such as '0.7 Hz first order'.",
            "high_pass",
        )
    return high_pass


def _resembles_counts(windows_by_lead: Sequence[list[Samples]], scale_mv: float) -> bool:
    """Whether the samples are consecutive integers that are an unlikely ECG at `scale_mv` each."""
    windows_by_lead = [windows for windows in windows_by_lead if windows]
    if not windows_by_lead:
        return False
    levels = np.unique(np.concatenate([levels for windows in windows_by_lead for levels in windows]))
    if (levels % 1).any() or np.diff(levels).min() > 1:
        return False
    amplitude = max(np.median([np.ptp(levels) for levels in windows]) for windows in windows_by_lead)
    centre = np.median(np.concatenate(windows_by_lead[0]))
    is_unsigned = levels[0] >= 0 and (np.abs(centre / MID_SCALE_COUNTS - 1) < MID_SCALE_TOLERANCE).any()
    min_uv, max_uv = INTEGER_MICROVOLT_RANGE_UV
    return bool(scale_mv >= 1 or is_unsigned or not min_uv <= amplitude * scale_mv * 1000 <= max_uv)


def _select_probe_times_s(source: Source) -> list[float]:
    """Window onsets, evenly spaced over the time outside gaps."""
    spans_s = np.array(find_gaps(source.gaps_s, source.duration_s) or [(0.0, source.duration_s)])
    cumulative_s = np.cumsum(spans_s[:, 1] - spans_s[:, 0])
    window_count = int(np.clip(cumulative_s[-1] // (4 * AMPLITUDE_WINDOW_S), 1, MAX_AMPLITUDE_WINDOWS))
    positions_s = np.maximum(
        0, (np.arange(window_count) + 0.5) * cumulative_s[-1] / window_count - AMPLITUDE_WINDOW_S / 2
    )
    index = np.searchsorted(cumulative_s, positions_s)
    return (spans_s[index, 1] - (cumulative_s[index] - positions_s)).tolist()


def _read_probe_windows(channel: Channel, times_s: Sequence[float]) -> list[Samples]:
    """The sorted values of each window that is not flat."""
    windows = []
    for time_s in times_s:
        first = round(time_s * channel.fs_hz)
        values = channel.read(first, first + round(AMPLITUDE_WINDOW_S * channel.fs_hz))
        levels = np.sort(values[np.abs(values) < MAX_PROBED_VALUE])
        if np.count_nonzero(levels[1:] != levels[:-1]) >= MIN_QUANTIZATION_LEVELS:
            windows.append(levels)
    return windows


def _is_plausible_amplitude(amplitudes_mv: np.ndarray) -> bool:
    """Tests the lower quartile against the maximum and the upper against the minimum, to ignore artefacts."""
    if not len(amplitudes_mv):
        return True
    quarter = len(amplitudes_mv) // 4
    return bool(
        amplitudes_mv[quarter] <= MAX_AMPLITUDE_MV and amplitudes_mv[-1 - quarter] >= MIN_AMPLITUDE_MV
    )
