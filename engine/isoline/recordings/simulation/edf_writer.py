"""Writes a simulation as EDF+. pyedflib cannot write gaps (EDF+D), so the records are laid out here."""

from collections import defaultdict
from fractions import Fraction
from pathlib import Path

import numpy as np

from isoline.common.atomic_write import write_atomically
from isoline.recordings.formats.edf.header import MONTHS
from isoline.recordings.recording import SIMULATION_MARKER, Recording
from isoline.recordings.simulation.simulator import Simulation

FULL_SCALE_UV = 32767
"""One count is one microvolt."""
ANNOTATION_BYTES = 96
RECORDS_PER_WRITE = 600


def write_edf(simulation: Simulation, path: str | Path) -> Path:
    """Writes complete data records only: gaps are widened and the end is truncated to record boundaries."""
    path, recording = Path(path), simulation.recording
    rate_hz = Fraction(simulation.scenario.fs_hz).limit_denominator(100)
    record_s, record_samples = rate_hz.denominator, rate_hz.numerator
    onsets_s = np.arange(int(recording.duration_s // record_s)) * record_s
    for start_s, stop_s in recording.gaps_s:
        onsets_s = onsets_s[(onsets_s + record_s <= start_s) | (onsets_s >= stop_s)]

    annotations: dict[int, str] = defaultdict(str)
    next_free_record = 0
    for event in sorted(recording.events, key=lambda event: event.time_s):
        record = min(
            max(int(np.searchsorted(onsets_s, event.time_s, "right")) - 1, next_free_record),
            len(onsets_s) - 1,
        )
        annotations[int(onsets_s[record])] += f"+{event.time_s:.3f}\x14{event.text}\x14\0"
        next_free_record = record + 1

    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(_build_header(recording, len(onsets_s), record_s, record_samples))
        for run in np.split(onsets_s, np.flatnonzero(np.diff(onsets_s) > record_s) + 1):
            for first in range(0, len(run), RECORDS_PER_WRITE):
                onsets = run[first : first + RECORDS_PER_WRITE].tolist()
                columns = [
                    np.rint(recording.read(lead, onsets[0], onsets[-1] + record_s) * 1000)
                    .clip(-FULL_SCALE_UV, FULL_SCALE_UV)
                    .astype("<i2")
                    for lead in range(len(recording.leads))
                ]
                texts = [f"+{onset}\x14\x14\0{annotations.get(onset, '')}" for onset in onsets]
                columns.append(np.array(texts, dtype=f"S{ANNOTATION_BYTES}").view("<i2"))
                file.write(np.hstack([column.reshape(len(onsets), -1) for column in columns]).tobytes())
    return path


def _build_header(recording: Recording, record_count: int, record_s: int, record_samples: int) -> bytes:
    start, patient = recording.start, recording.patient
    assert start is not None and patient.name is not None
    signals = [(f"ECG {name}", "uV", record_samples) for name in recording.lead_names]
    signals.append(("EDF Annotations", "", ANNOTATION_BYTES // 2))
    fields: list[tuple[object, int]] = [
        (0, 8),
        (f"{patient.number} X X {patient.name.replace(' ', '_')}", 80),
        (f"Startdate {start.day:02}-{MONTHS[start.month - 1]}-{start.year} X X {SIMULATION_MARKER}", 80),
        (f"{start:%d.%m.%y%H.%M.%S}", 16),
        (256 * (len(signals) + 1), 8),
        ("EDF+D" if recording.gaps_s else "EDF+C", 44),
        (record_count, 8),
        (record_s, 8),
        (len(signals), 4),
    ]
    ranges = [(-FULL_SCALE_UV - 1, 8), (FULL_SCALE_UV, 8)] * 2
    signal_fields = [
        [(label, 16), ("", 80), (unit, 8), *ranges, ("", 80), (samples, 8), ("", 32)]
        for label, unit, samples in signals
    ]
    fields += [field for column in zip(*signal_fields, strict=True) for field in column]
    return "".join(str(value).ljust(width)[:width] for value, width in fields).encode("ascii", "replace")
