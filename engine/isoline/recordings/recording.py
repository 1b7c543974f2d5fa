"""The `Recording` type: a timeline whose samples are read on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from isoline.common.clock import UNKNOWN_DATE
from isoline.common.intervals import Span
from isoline.errors import IsolineError
from isoline.recordings.channels.high_pass import FilterType, HighPassFilter

SIMULATION_MARKER = "Isoline_simulation"
"""In the equipment field, marks a file as simulated."""


@dataclass(frozen=True)
class Lead:
    name: str
    fs_hz: float
    rails_mv: Span | None = None
    """The recorder's saturation limits, where the file states them."""
    high_pass_hz: float | None = None
    """The cutoff of the recorder's own filter, where it is known."""
    label: str = ""
    """The channel's name as the file spells it."""
    is_amplitude_plausible: bool = True
    """False if the amplitude is outside the physiological range. Such a lead is shown, never measured."""
    high_pass_type: FilterType = FilterType.UNSTATED

    @property
    def high_pass(self) -> HighPassFilter:
        return HighPassFilter(self.high_pass_hz, self.high_pass_type)


@dataclass(frozen=True)
class PatientHeader:
    """Patient fields of the file header. Empty values and placeholders are None."""

    number: str | None = None
    name: str | None = None
    birth_date: date | None = None
    sex: str | None = None
    """"female" or "male"."""
    stated_age_years: int | None = field(default=None, compare=False, kw_only=True)
    """For a header that gives an age in place of a birth date."""

    def get_age_years(self, start: datetime | None) -> int | None:
        """The stated age if a date is unknown, or if `start` precedes the birth date."""
        if (birth_date := self.birth_date) is None or start is None or start.date() < birth_date:
            return self.stated_age_years
        return start.year - birth_date.year - ((start.month, start.day) < (birth_date.month, birth_date.day))


@dataclass(frozen=True)
class Event:
    time_s: float
    text: str
    duration_s: float = 0.0
    is_button_press: bool = False


@dataclass(frozen=True)
class Recording:
    """Safe to read from several threads."""

    path: Path
    leads: tuple[Lead, ...]
    duration_s: float
    fingerprint: str
    """Hex digest of the size and sampled blocks of signal: the same after a move or a rename."""
    read_samples: Callable[[int, int, int], NDArray[np.float32]] = field(repr=False)
    """(lead index, first sample, stop sample) to millivolts. Sample n lies at n / fs_hz."""
    start: datetime | None = None
    gaps_s: tuple[Span, ...] = ()
    notes: tuple[str, ...] = ()
    patient: PatientHeader = PatientHeader()
    events: Sequence[Event] = field(default=(), repr=False)
    """In time order. The first use may scan the whole file."""
    simulated: bool = False
    files: tuple[Path, ...] = field(default=(), repr=False)
    """Every file that the signal is read from."""
    options_key: str = ""
    """The applied read options as JSON, for cache keys."""
    read_acceleration: Callable[[float, float], NDArray[np.float32]] | None = field(default=None, repr=False)
    """(start_s, stop_s) to [samples, axes] in g, evenly spaced; None without an accelerometer."""
    start_time: time | None = None
    """The time of day at the start, if the file gives it without a usable date."""

    @property
    def clock_start(self) -> datetime | None:
        """The origin of displayed clock times: `start`, or else `start_time` on UNKNOWN_DATE."""
        if self.start or self.start_time is None:
            return self.start
        return datetime.combine(UNKNOWN_DATE, self.start_time)

    @property
    def lead_names(self) -> tuple[str, ...]:
        return tuple(lead.name for lead in self.leads)

    def get_lead_index(self, name: str) -> int:
        """Finds a lead by its name, or by the file's own spelling of it."""
        for spellings in (self.lead_names, [lead.label for lead in self.leads]):
            if name in spellings:
                return spellings.index(name)
        raise IsolineError(f"{self.path}: has no lead {name!r}; its leads are {', '.join(self.lead_names)}.")

    def read(self, lead: str | int, start_s: float = 0.0, stop_s: float | None = None) -> NDArray[np.float32]:
        """Millivolts from `start_s` up to `stop_s`; NaN in gaps and outside the recording."""
        index = self.get_lead_index(lead) if isinstance(lead, str) else lead
        fs_hz = self.leads[index].fs_hz
        stop_s = self.duration_s if stop_s is None else stop_s
        return self.read_samples(index, round(start_s * fs_hz), round(stop_s * fs_hz))
