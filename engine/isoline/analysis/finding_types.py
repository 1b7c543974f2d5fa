"""What a reviewer must see that is not an ST episode: typed values, and the sentence rendered from them."""

from dataclasses import KW_ONLY, dataclass
from enum import StrEnum, auto

from isoline.clinical import MAX_SAFE_HIGH_PASS_HZ, UV_PER_MM
from isoline.common.formatting import format_duration, format_percent
from isoline.common.time_constants import HOUR_S
from isoline.signal.measurements import Quality

_MIN_SUSTAINED_S = 180.0
"""A shorter shift is listed only if little else could be read, as in a resting ECG."""


class FindingKind(StrEnum):
    VENTRICULAR_FIBRILLATION = "ventricular_fibrillation"
    SUSTAINED_ST_SHIFT = "sustained_st_shift"
    NOT_ANALYSABLE = "not_analysable"
    PAUSE = "pause"
    WIDE_COMPLEX_RUN = "wide_complex_run"
    EXTREME_RATE = "extreme_rate"
    ATRIAL_FIBRILLATION = "atrial_fibrillation"
    RESTING_PATTERN = "resting_pattern"
    READING_LIMIT = "reading_limit"


class FindingSubtype(StrEnum):
    ST_ELEVATION = auto()
    ST_DEPRESSION = auto()
    EARLY_REPOLARISATION = auto()
    TOO_SHORT = auto()
    NO_READABLE_LEAD = auto()
    VENTRICULAR_FIBRILLATION = auto()
    PAUSE = auto()
    ASYSTOLE_OR_CONTACT_LOSS = auto()
    WIDE_COMPLEX_RUN = auto()
    ATRIAL_FIBRILLATION_EPISODE = auto()
    SUPRAVENTRICULAR_RUN = auto()
    PACED_RHYTHM = auto()
    FAST_RATE = auto()
    SLOW_RATE = auto()
    CONTACT_LOSS = auto()
    UNREADABLE_TIME = auto()
    UNREADABLE_LEAD = auto()
    IMPOSSIBLE_AMPLITUDE = auto()
    IMPLAUSIBLE_QRS_AMPLITUDE = auto()
    IMPLAUSIBLE_QRS_WIDTH = auto()
    HIGH_PASS_FILTER = auto()
    HIGH_PASS_UNKNOWN = auto()
    HIGH_PASS_REVERSED = auto()
    CONDUCTION_BLOCK = auto()
    """Bundle branch block that excluded most of the recording from ST analysis."""
    RESTING_PATTERN = auto()
    BUNDLE_BRANCH_BLOCK = auto()
    PACING = auto()
    """This and BUNDLE_BRANCH_BLOCK are suspected by the ischemia model, in beats whose ST was read."""


@dataclass(frozen=True)
class Finding:
    """A value that does not apply to the subtype is None."""

    subtype: FindingSubtype
    onset_s: float | None = None
    offset_s: float | None = None
    leads: tuple[str, ...] = ()
    _: KW_ONLY
    st_uv: float | None = None
    """The level in the first of `leads`."""
    is_present_at_start: bool = False
    has_wide_qrs: bool = False
    heart_rate_bpm: float | None = None
    beat_count: int | None = None
    duration_s: float | None = None
    """Of a rhythm event, a loss of contact, or a recording that is too short."""
    required_duration_s: float | None = None
    time_fraction: float | None = None
    """The fraction of the time that a limit on reading affects."""
    probability: float | None = None
    quality: Quality | None = None
    """The most frequent reason why the signal was unreadable."""
    high_pass_hz: float | None = None
    qrs_uv: float | None = None
    qrs_width_ms: float | None = None
    unlisted_count: int = 0
    """If not 0, this finding only counts the further ones of its subtype that are not listed."""

    @property
    def kind(self) -> FindingKind:
        return _KINDS.get(self.subtype, FindingKind.READING_LIMIT)

    @property
    def is_model_output(self) -> bool:
        """Whether the finding comes from the ischemia model, whose output blind mode hides."""
        return self.subtype in _MORPHOLOGY_SENTENCES and self.subtype != FindingSubtype.CONDUCTION_BLOCK

    @property
    def is_rhythm_event(self) -> bool:
        return self.subtype in _RHYTHM_SENTENCES

    @property
    def is_morphology(self) -> bool:
        """Whether it describes the shape of the beats in general, so that its onset means nothing."""
        return self.subtype in _MORPHOLOGY_SENTENCES

    @property
    def text(self) -> str:
        if self.unlisted_count:
            return _UNLISTED_SENTENCES[self.subtype].format(count=self.unlisted_count)
        if self.kind == FindingKind.SUSTAINED_ST_SHIFT:
            return _format_sustained_shift(self)
        if self.is_rhythm_event:
            return _format_rhythm_event(self)
        if self.is_morphology:
            extent = f" (in {self.time_fraction:.0%} of the readable time)" if self.time_fraction else ""
            likelihood = "" if self.probability is None else f": {format_percent(self.probability)} likely"
            return f"{_MORPHOLOGY_SENTENCES[self.subtype]}{extent}{likelihood}."
        return _SENTENCES[self.subtype].format(
            **vars(self), reason=_QUALITY_REASONS.get(self.quality), lead_list=", ".join(self.leads)
        )


def _format_rhythm_event(finding: Finding) -> str:
    duration_s = finding.duration_s or 0.0
    minutes, seconds = divmod(round(duration_s), 60)
    duration = format_duration(duration_s)
    if seconds and 90 <= duration_s < HOUR_S:
        duration = f"{minutes} min {seconds} s"
    return _RHYTHM_SENTENCES[finding.subtype].format(
        duration=duration,
        rate_bpm=finding.heart_rate_bpm,
        exact_duration=f"{duration_s:.1f} s" if duration_s < 90 else duration,
        length=f"{finding.beat_count} beats" if finding.beat_count else duration,
        rate=f" at {finding.heart_rate_bpm:.0f}/min" if finding.heart_rate_bpm else "",
    )


def _format_sustained_shift(finding: Finding) -> str:
    direction = "elevation" if finding.subtype == FindingSubtype.ST_ELEVATION else "depression"
    size_uv = abs(finding.st_uv or 0.0)
    other_leads = f", also in {', '.join(finding.leads[1:])}" if finding.leads[1:] else ""
    is_brief = (finding.offset_s or 0.0) - (finding.onset_s or 0.0) < _MIN_SUSTAINED_S
    name = "ST" if is_brief else "Sustained ST"
    onset = ", present from the start" if finding.is_present_at_start and not is_brief else ""
    wide_qrs = " The QRS is wide, which can itself shift ST." if finding.has_wide_qrs else ""
    return (
        f"{name} {direction} of {size_uv / UV_PER_MM:.1f} mm ({size_uv:.0f} µV) in {finding.leads[0]}"
        f"{other_leads}{onset}.{wide_qrs}"
    )


_KINDS = {
    FindingSubtype.ST_ELEVATION: FindingKind.SUSTAINED_ST_SHIFT,
    FindingSubtype.ST_DEPRESSION: FindingKind.SUSTAINED_ST_SHIFT,
    FindingSubtype.TOO_SHORT: FindingKind.NOT_ANALYSABLE,
    FindingSubtype.NO_READABLE_LEAD: FindingKind.NOT_ANALYSABLE,
    FindingSubtype.VENTRICULAR_FIBRILLATION: FindingKind.VENTRICULAR_FIBRILLATION,
    FindingSubtype.PAUSE: FindingKind.PAUSE,
    FindingSubtype.ASYSTOLE_OR_CONTACT_LOSS: FindingKind.PAUSE,
    FindingSubtype.ATRIAL_FIBRILLATION_EPISODE: FindingKind.ATRIAL_FIBRILLATION,
    FindingSubtype.WIDE_COMPLEX_RUN: FindingKind.WIDE_COMPLEX_RUN,
    FindingSubtype.FAST_RATE: FindingKind.EXTREME_RATE,
    FindingSubtype.SLOW_RATE: FindingKind.EXTREME_RATE,
    FindingSubtype.RESTING_PATTERN: FindingKind.RESTING_PATTERN,
}
_QUALITY_REASONS: dict[Quality | None, str] = {
    Quality.GAP: "the signal is missing",
    Quality.FLAT: "the signal is flat",
    Quality.CLIPPED: "the signal is clipped at the recorder's limits",
    Quality.NOISE: "the signal is too noisy, or shows no steady beats",
    Quality.WANDER: "the baseline wanders too much",
    Quality.TOO_FEW_BEATS: "there are too few beats",
    Quality.CALIBRATION: "the signal is calibration pulses",
    Quality.FILTERED: "the recorder's high-pass filter distorts ST",
    Quality.PACED: "the rhythm is paced, which makes ST unfit to read",
    Quality.BUNDLE_BRANCH_BLOCK: "the beats show bundle branch block, which makes ST unfit to read",
    Quality.VENTRICULAR_RHYTHM: "the rhythm is ventricular",
}
_RHYTHM_SENTENCES = {
    FindingSubtype.VENTRICULAR_FIBRILLATION: "Ventricular fibrillation, flutter or polymorphic tachycardia "
    "for {duration}.",
    FindingSubtype.PAUSE: "Pause of {exact_duration}.",
    FindingSubtype.ASYSTOLE_OR_CONTACT_LOSS: "No beat for {exact_duration}: asystole or lost contact.",
    FindingSubtype.WIDE_COMPLEX_RUN: "Ventricular run of {length}{rate}.",
    FindingSubtype.ATRIAL_FIBRILLATION_EPISODE: "Atrial fibrillation or flutter for {duration}{rate}.",
    FindingSubtype.SUPRAVENTRICULAR_RUN: "Supraventricular run of {length}{rate}.",
    FindingSubtype.FAST_RATE: "Fast heart rate for {duration}, reaching {rate_bpm:.0f}/min.",
    FindingSubtype.SLOW_RATE: "Slow heart rate for {duration}, reaching {rate_bpm:.0f}/min.",
    FindingSubtype.PACED_RHYTHM: "Pacing for {duration}{rate}. ST is not read in paced beats.",
}
_NO_RESULT = " Nothing can be said about ischemia."
_UNREADABLE_LEAD = "Lead {leads[0]} could not be read for {time_fraction:.0%} of the analysable time: "
_SENTENCES = {
    FindingSubtype.EARLY_REPOLARISATION: "ST elevation of {st_uv:.0f} µV in {leads[0]} fits early "
    "repolarisation or another normal variant, and is taken as the baseline. With symptoms, check a 12-lead "
    "ECG.",
    FindingSubtype.TOO_SHORT: "Not analysable: the recording lasts {duration_s:.1f} s, and ST needs "
    "{required_duration_s:.0f} s." + _NO_RESULT,
    FindingSubtype.NO_READABLE_LEAD: "Not analysable: {reason}." + _NO_RESULT,
    FindingSubtype.CONTACT_LOSS: "No ECG for {duration_s:.1f} s: probably lost contact, but asystole cannot "
    "be ruled out.",
    FindingSubtype.UNREADABLE_TIME: "ST could not be read in any lead for {time_fraction:.0%} of the "
    "recording, mostly because {reason}. That time may hide ischemia or arrhythmia.",
    FindingSubtype.UNREADABLE_LEAD: _UNREADABLE_LEAD + "{reason}.",
    FindingSubtype.IMPOSSIBLE_AMPLITUDE: _UNREADABLE_LEAD + "its amplitude is impossible for an ECG.",
    FindingSubtype.IMPLAUSIBLE_QRS_AMPLITUDE: "Check the unit or gain: the QRS measures {qrs_uv:,.0f} µV in "
    "the largest lead, which is unusual. With a wrong scale, ischemia cannot be excluded.",
    FindingSubtype.IMPLAUSIBLE_QRS_WIDTH: "Check the sampling rate that was given: the QRS lasts "
    "{qrs_width_ms:.0f} ms at a median of {heart_rate_bpm:.0f}/min, which is unusual. With a wrong sampling "
    "rate, every result is wrong.",
    FindingSubtype.HIGH_PASS_FILTER: "ST is not analysable in {lead_list}: the recorder applied a "
    "{high_pass_hz:.3g} Hz high-pass filter, which can invent or hide ST shift. Only a filter that is "
    "stated to be of first order can be reversed.",
    FindingSubtype.HIGH_PASS_UNKNOWN: "ST is not analysable in {lead_list}: the recorder applied a "
    "high-pass filter of unknown cutoff, which can invent or hide ST shift.",
    FindingSubtype.HIGH_PASS_REVERSED: "The recorder's first-order {high_pass_hz:.3g} Hz high-pass filter "
    f"was reversed down to {MAX_SAFE_HIGH_PASS_HZ:g} Hz "
    "in {lead_list}. ST there is a reconstruction, and is valid only if the filter is as stated.",
}
_MORPHOLOGY_SENTENCES = {
    FindingSubtype.CONDUCTION_BLOCK: "Bundle branch block, which makes ST unfit to read",
    FindingSubtype.RESTING_PATTERN: "Resting pattern of ischemia or infarction, which may be old",
    FindingSubtype.BUNDLE_BRANCH_BLOCK: "Possible bundle branch block, which makes ST unfit to read",
    FindingSubtype.PACING: "Possible pacing, which makes ST unfit to read",
}
_UNLISTED_SENTENCES = {
    FindingSubtype.ST_ELEVATION: "Further stretches of sustained ST elevation: {count}, all smaller.",
    FindingSubtype.ST_DEPRESSION: "Further stretches of sustained ST depression: {count}, all smaller.",
    FindingSubtype.PAUSE: "Not listed: shorter pauses, {count}.",
    FindingSubtype.ASYSTOLE_OR_CONTACT_LOSS: "Not listed: shorter stretches of asystole or lost contact, "
    "{count}.",
    FindingSubtype.VENTRICULAR_FIBRILLATION: "Not listed: shorter stretches of ventricular fibrillation, "
    "{count}.",
    FindingSubtype.WIDE_COMPLEX_RUN: "Not listed: shorter ventricular runs, {count}.",
    FindingSubtype.ATRIAL_FIBRILLATION_EPISODE: "Not listed: shorter episodes of atrial fibrillation, "
    "{count}.",
    FindingSubtype.PACED_RHYTHM: "Not listed: shorter stretches of pacing, {count}.",
    FindingSubtype.FAST_RATE: "Not listed: less extreme stretches of fast heart rate, {count}.",
    FindingSubtype.SLOW_RATE: "Not listed: less extreme stretches of slow heart rate, {count}.",
    FindingSubtype.CONTACT_LOSS: "Not listed: shorter losses of contact, {count}.",
}
