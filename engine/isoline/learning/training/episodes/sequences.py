"""Labelled long recordings, and their leads as the episode model trains on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from isoline.analysis.detection.lead_minutes import LeadMinutes, Track, build_lead_minutes
from isoline.analysis.results import RecordingMeasurements
from isoline.common.arrays import Array
from isoline.learning.datasets.st_labels import LEARNING_PERIOD_S, NO_EPISODE, RowLabels
from isoline.signal.measurements import ROW_S, Floats, Quality

_RESTING_QUANTILE, _MAX_RESTING_RISE_BPM = 0.2, 15.0
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class EpisodeRecord:
    subject: str
    measured: RecordingMeasurements
    labels: RowLabels | None
    """None for a healthy subject."""
    reference_marks: Sequence[Array] = field(default_factory=list)
    """Per lead, the experts' reference as [mark, (time_s, level_uv)]."""
    is_noisy_copy: bool = False
    """Noise was added: fit to train on, but not to calibrate on."""

    def get_row_labels(self) -> tuple[NDArray[np.int8], Mask]:
        """Returns the kind, and whether it is known, per [row, lead]."""
        if self.labels:
            return self.labels.lead_kind, self.labels.lead_scored
        # Healthy people have rate-related episodes that nobody marked, so only rest is a known negative.
        rate_bpm, shape = self.measured.rows.heart_rate_bpm, self.measured.rows.quality.shape
        is_resting = rate_bpm < np.nanquantile(rate_bpm, _RESTING_QUANTILE) + _MAX_RESTING_RISE_BPM
        is_resting[: round(LEARNING_PERIOD_S / ROW_S)] = False
        return np.full(shape, NO_EPISODE, np.int8), np.broadcast_to(is_resting[:, None], shape)


@dataclass(frozen=True)
class LeadSequence:
    """Arrays are over [minute, row of the minute], with the scale of `minutes`."""

    record: EpisodeRecord
    minutes: LeadMinutes
    kind: NDArray[np.int8]
    """An index into `EpisodeKind`, or NO_EPISODE."""
    is_labelled: Mask
    deviation_uv: Floats
    """From the experts' reference; NaN without one. It is a target, never an input."""


def build_lead_sequences(record: EpisodeRecord) -> list[LeadSequence]:
    """One for each lead that has readable, labelled rows."""
    rows, sequences = record.measured.rows, []
    kinds, is_labelled = record.get_row_labels()
    for lead in range(kinds.shape[1]):
        row = np.flatnonzero(rows.quality[:, lead] == Quality.READABLE)
        if not is_labelled[row, lead].any():
            continue
        track = Track(row, np.full_like(row, lead), np.ones(len(row), np.float32))
        minutes = build_lead_minutes(rows, record.measured.windows, track)
        kind, deviation_uv = kinds[minutes.row, lead], np.full_like(minutes.st_uv, np.nan)
        if (
            record.reference_marks
            and len(marks := record.reference_marks[lead])
            and (kind == NO_EPISODE).any()
        ):
            # The marks give the reference up to one constant per lead.
            deviation_uv[:] = minutes.st_uv - minutes.scale * np.interp((minutes.row + 0.5) * ROW_S, *marks.T)
            deviation_uv -= np.median(deviation_uv[kind == NO_EPISODE])
        sequences.append(
            LeadSequence(
                record, minutes, kind, is_labelled[minutes.row, lead] & minutes.is_measured, deviation_uv
            )
        )
    return sequences
