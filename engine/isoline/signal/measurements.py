"""The outputs of the signal stage. Missing is NaN. Row k covers [10 k, 10 k + 10) seconds."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag

import numpy as np
from numpy.typing import NDArray

ROW_S = 10.0
LOOK_AHEAD_S = 20.0
"""No measurement of a beat or a row reads further than this past it."""

WAVEFORM_STEP_S = 2
WAVEFORM_STEPS_PER_ROW = round(ROW_S / WAVEFORM_STEP_S)

BEATS_PER_WINDOW = 10
BEAT_FS_HZ = 100.0
BEAT_SAMPLES = 80
BEAT_FIDUCIAL_SAMPLE = 28
BEAT_TIME_S = (np.arange(BEAT_SAMPLES) - BEAT_FIDUCIAL_SAMPLE) / BEAT_FS_HZ
QRS_SAMPLES = slice(BEAT_FIDUCIAL_SAMPLE - 10, BEAT_FIDUCIAL_SAMPLE + 10)

Floats = NDArray[np.float32]


class Quality(IntEnum):
    """Whether ST can be read in one row of one lead, or why not."""

    READABLE = 0
    GAP = 1
    FLAT = 2
    CLIPPED = 3
    NOISE = 4
    WANDER = 5
    TOO_FEW_BEATS = 6
    CALIBRATION = 7
    FILTERED = 8
    """The beats are clear, but the recorder's high-pass filter has distorted ST."""
    PACED = 9
    BUNDLE_BRANCH_BLOCK = 10
    VENTRICULAR_RHYTHM = 11


class Activity(IntFlag):
    """What one second of signal shows, whether or not a beat was detected in it."""

    BELOW_QRS = 1
    """A lead that had a clear QRS in the last two minutes shows nothing as steep."""
    LOW_AMPLITUDE = 2
    """No lead shows more than a P wave."""
    LOW_NOISE = 4
    FLAT = 8
    """Every lead with signal is flat or clipped."""
    LEAD_OFF = 16
    """Every lead with signal is clipped or exactly constant, which no connected lead is."""
    DRIFT = 32
    """Every lead's baseline moves, as after an electrode lifts."""
    GAP = 64


class Waveform(IntEnum):
    """What the waveform detector finds in one step of `WAVEFORM_STEP_S`."""

    OTHER = 0
    VENTRICULAR_TACHYCARDIA = 1
    VENTRICULAR_FIBRILLATION = 2


@dataclass(frozen=True)
class MeasurementPoints:
    """A reviewer's overrides, in seconds from the beat's fiducial. None selects the automatic point."""

    isoelectric_s: float | None = None
    j_point_s: float | None = None
    st_point_s: float | None = None


@dataclass(frozen=True)
class Beats:
    """Every detected beat, in time order."""

    time_s: NDArray[np.float64]
    label: NDArray[np.str_]
    """One letter: N normal, V ventricular, S supraventricular premature, P paced, Q unclassified."""
    qrs_onset_offset_s: Floats
    j_point_offset_s: Floats
    cluster: NDArray[np.int16]
    """Equal for beats of one label and QRS shape. It is 0 for unclassified beats, and within a `Chunk`."""


@dataclass(frozen=True)
class Rows:
    """Measurements per 10 s. The first axis is the row; a second is the lead."""

    heart_rate_bpm: Floats
    rmssd_ms: Floats
    sdnn_ms: Floats
    ectopic_share: Floats
    isoelectric_s: Floats
    qrs_onset_s: Floats
    j_point_s: Floats
    st_point_s: Floats
    """These four are relative to the fiducial, and shared by the leads."""
    motion_g: Floats
    posture_change_deg: Floats
    """These two are NaN without an accelerometer."""
    activity: NDArray[np.uint8]
    """[row, second] of Activity."""
    waveform: NDArray[np.uint8]
    """[row, step] of Waveform."""
    waveform_rate_bpm: Floats
    """The dominant frequency of the row's ventricular steps."""
    atrial_fibrillation_probability: Floats
    quality: NDArray[np.uint8]
    noise_uv: Floats
    """Standard error of the ST level."""
    st_uv: Floats
    j_point_uv: Floats
    st_slope_uv_per_s: Floats
    t_uv: Floats
    qrs_uv: Floats
    """Peak to peak."""
    missing_s: Floats
    """The time with a signal fault. A readable row can contain a short one."""

    @property
    def corrected_sdnn_ms(self) -> Floats:
        """`sdnn_ms` scaled to a heart rate of 60/min."""
        return self.sdnn_ms * self.heart_rate_bpm / 60

    @property
    def has_clear_beats(self) -> NDArray[np.bool_]:
        """[row, lead]: the rhythm is readable, whether or not a filter has distorted ST."""
        return (self.quality == Quality.READABLE) | (self.quality == Quality.FILTERED)

    def get_index(self, time_s: float) -> int:
        """The index of the row that contains `time_s`, or else of the nearest row."""
        return min(max(int(time_s // ROW_S), 0), len(self.quality) - 1)


@dataclass(frozen=True)
class Windows:
    """The network's input: up to ten clean dominant beats of each row, repeated in order if fewer."""

    beats_uv: Floats
    """[row, lead, BEATS_PER_WINDOW, BEAT_SAMPLES], free of wander, zero at the PR segment.
    NaN where the row is not readable in that lead."""
    beat_time_s: NDArray[np.float64]
    """[row, lead, BEATS_PER_WINDOW]."""
    rr_s: Floats
    """[row, lead, BEATS_PER_WINDOW]: the interval before each beat."""


@dataclass(frozen=True)
class Chunk:
    first_row: int
    beats: Beats
    rows: Rows
    windows: Windows
    beat_qrs_uv: Floats
    """[beat, lead, QRS_SAMPLES]."""
