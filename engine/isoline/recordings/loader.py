"""Opens any recording: reads its format, selects the leads, and applies and saves read options."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from isoline.common.file_reading import translate_read_errors
from isoline.common.text_decoding import decode_escapes
from isoline.errors import IsolineError
from isoline.recordings.discovery import find_recordings
from isoline.recordings.electrode_pairs import add_electrode_pairs
from isoline.recordings.file_identity import guard_recording
from isoline.recordings.formats.clock_changes import describe_spanned_change
from isoline.recordings.formats.detection import read_source
from isoline.recordings.formats.source import LazyEvents, Source
from isoline.recordings.inherited_read_options import load_inherited_options, save_signal_sample
from isoline.recordings.leads import ScaledLead, find_ecg_channels, scale_leads, select_channels
from isoline.recordings.multi_file import read_multi_file_recording
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import SIMULATION_MARKER, Recording
from isoline.recordings.saved_read_options import (
    list_read_option_warnings,
    load_read_options,
    save_read_options,
)
from isoline.recordings.sensors import create_acceleration_reader, read_all_events


def open_recording(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Recording:
    """Opens a file, or the directory of a multi-file recording. Raises if a required option is missing."""
    path = Path(path).absolute()
    given_options = options or ReadOptions()
    with translate_read_errors(path):
        path = resolve_recording_path(path)
        given_options = given_options.merge_onto(load_inherited_options(path))
        source = (
            read_multi_file_recording(find_recordings(path).recordings, given_options)
            if path.is_dir()
            else read_source(path, given_options)
        )
        source = replace(source, channels=add_electrode_pairs(source.channels))
        saved_options = load_read_options(source.fingerprint)
        if find_ecg_channels(source.channels):
            # A saved selection dates from a release that did not read this file's labels.
            saved_options = replace(saved_options, channels=None)
        merged_options = given_options.merge_onto(saved_options)
        channel_indices = select_channels(path, source.channels, merged_options.channels)
        scaled_leads = scale_leads(path, source, channel_indices, merged_options)

    is_scale_applied = any(scaled.is_scale_from_options for scaled in scaled_leads)
    applied_options = ReadOptions(
        unit=merged_options.unit if is_scale_applied else None,
        gain=merged_options.gain if is_scale_applied else None,
        high_pass=merged_options.high_pass or None,
        rate_hz=scaled_leads[0].lead.fs_hz if source.is_rate_from_options else None,
        start=merged_options.start,
        channels=tuple(scaled.lead.name for scaled in scaled_leads) if merged_options.channels else None,
    )
    # A selection that excludes labelled leads is not saved: a later analysis must not silently miss them.
    persistent_options = (
        replace(applied_options, channels=None) if find_ecg_channels(source.channels) else applied_options
    )
    if persistent_options.merge_onto(saved_options) != saved_options:
        with suppress(IsolineError, OSError):
            save_read_options(source.fingerprint, persistent_options.merge_onto(saved_options))

    recording = Recording(
        path=path,
        leads=tuple(scaled.lead for scaled in scaled_leads),
        duration_s=source.duration_s,
        fingerprint=source.fingerprint,
        read_samples=lambda lead, first, stop: scaled_leads[lead].read(first, stop),
        files=source.files,
        start=merged_options.start or source.start,
        gaps_s=source.gaps_s,
        notes=(
            *source.notes,
            *list_read_option_warnings(source.fingerprint),
            *_build_notes(source, channel_indices, scaled_leads, applied_options),
        ),
        patient=source.patient,
        start_time=source.start_time,
        events=LazyEvents(partial(read_all_events, source)),
        simulated=SIMULATION_MARKER in source.equipment,
        options_key="" if applied_options == ReadOptions() else applied_options.to_json(),
        read_acceleration=create_acceleration_reader(source.channels),
    )
    if persistent_options != ReadOptions():
        save_signal_sample(recording)
    return guard_recording(recording)


def resolve_recording_path(path: Path) -> Path:
    """Resolves a WFDB record name or signal file to its header. Returns any other path unchanged."""
    if not path.exists() and (header := path.with_name(f"{path.name}.hea")).is_file():
        return header
    if path.suffix.lower() in (".dat", ".mat") and (header := path.with_suffix(".hea")).is_file():
        return header
    return path


def _build_notes(
    source: Source, channel_indices: list[int], scaled_leads: list[ScaledLead], applied_options: ReadOptions
) -> list[str]:
    notes = [
        f"{scaled.lead.name} has an amplitude that no ECG has, so it is not measured. Check its unit."
        for scaled in scaled_leads
        if not scaled.lead.is_amplitude_plausible
    ]
    used_indices = set(channel_indices)
    for scaled in scaled_leads:
        if electrodes := scaled.channel.electrodes:
            used_indices.update(electrodes)
            positive, negative = (decode_escapes(source.channels[index].label) for index in electrodes)
            notes.append(
                f"Lead {scaled.lead.name} is the difference of two electrodes: {positive} minus {negative}."
            )
    notes += describe_spanned_change(applied_options.start or source.start, source.duration_s)
    if source.start_time is not None and not applied_options.start:
        notes.append(f"The recording starts at {source.start_time:%H:%M:%S} on an unknown date.")
    if other_labels := [
        channel.label
        for index, channel in enumerate(source.channels)
        if index not in used_indices and not channel.electrodes
    ]:
        notes.append(f"Not read as ECG: {', '.join(map(decode_escapes, other_labels))}.")
    applied_values = {
        "unit": applied_options.unit,
        "gain": applied_options.gain and f"{applied_options.gain:g} counts per mV",
        "high-pass filter": applied_options.high_pass,
        "sampling rate": applied_options.rate_hz and f"{applied_options.rate_hz:g} Hz",
        "start": applied_options.start,
    }
    notes += [
        f"The {name} ({value}) was given by the user." for name, value in applied_values.items() if value
    ]
    return notes
