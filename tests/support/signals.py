"""Recordings made from arrays, and whole-recording measurement."""

from math import ceil
from pathlib import Path

import numpy as np

from isoline.recordings.recording import Lead, Recording
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S


def create_recording(leads_mv, fs_hz, names=None, rails_mv=None, high_pass_hz=None, **fields):
    """`leads_mv` is a sequence of arrays; `fs_hz` one rate, or one for each."""
    leads_mv = [np.asarray(lead, np.float32) for lead in leads_mv]
    rates_hz = np.broadcast_to(fs_hz, len(leads_mv)).tolist()
    names = names or [f"ECG {index + 1}" for index in range(len(leads_mv))]

    def read_samples(index, first, stop):
        samples = np.full(stop - first, np.nan, np.float32)
        present = leads_mv[index][max(first, 0) : max(stop, 0)]
        samples[max(-first, 0) :][: len(present)] = present
        return samples

    leads = tuple(
        Lead(name, rate, rails_mv, high_pass_hz) for name, rate in zip(names, rates_hz, strict=True)
    )
    return Recording(Path("array"), leads, len(leads_mv[0]) / rates_hz[0], "0" * 16, read_samples, **fields)


def measure_all_rows(recording, **options):
    return measure_chunk(recording, 0, ceil(recording.duration_s / ROW_S), **options)


def read_all_leads(recording, stop_s=None):
    return [recording.read(index, 0, stop_s) for index in range(len(recording.leads))]


def truncate_recording(recording, stop_s):
    """The recording as if its file ended at `stop_s`."""
    rates_hz = [lead.fs_hz for lead in recording.leads]
    return create_recording(read_all_leads(recording, stop_s), rates_hz, recording.lead_names)
