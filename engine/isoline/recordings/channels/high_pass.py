"""The recorder's own high-pass filter, parsed from free text such as an EDF prefilter field."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from isoline.clinical import MAX_SAFE_HIGH_PASS_HZ

MAX_TEXT_LENGTH = 1000
# An ECG has no low-pass filter below this frequency, so a lower cutoff is a high-pass under any keyword.
MAX_UNLABELLED_CUTOFF_HZ = 5.0
# A higher value after "HP" is a low-pass cutoff from a writer that swaps the two keywords.
MAX_CUTOFF_HZ = 29.0
# 40 beats a minute: below the heart rate, a filter without phase distortion leaves the beats unchanged.
MAX_SAFE_ZERO_PHASE_HZ = 0.67
MAX_REVERSIBLE_HZ = 2.0
CUTOFF_TOLERANCE = 1.01

KEYWORD = re.compile(
    r"(?<![a-z])(?:(?P<time_constant>tc|tau|time\W?constant|zeitkonstante)"
    r"|(?P<high>hpf?|hi(?:gh)?[\W_]?pass|hochpass|passe\W?haut|low[\W_]?cut|lff?|baseline|drift"
    r"|bpf?|band[\W_]?(?:pass|width))"
    r"|(?P<notch>n|notch|bs|band\W?stop|mains)"
    r"|lpf?|low[\W_]?pass|tiefpass|passe\W?bas|high[\W_]?cut|hff?)(?:filter|off|freq\w*?)?(?![a-z])"
)
FIRST_ORDER = re.compile(
    r"(?<![\d.,])(?:1(?:st|\.)?|first|single|one)[\W_]*(?:order|ordnung|pole)(?![\s:=]*\d(?![\d.,]|\s*hz))"
    r"|order[\s:=]*1(?![\d.,]\d|\d|\s*hz)|(?<!\d)(?:6\s*db\W*oct|20\s*db\W*dec)|\brc\b"
)
HIGHER_ORDER = re.compile(
    r"(?<![\d.,])(?:\d\d?(?:nd|rd|th|\.)?|second|third|fourth|two|four)[\W_]*(?:order|ordnung|pole)"
    r"|order[\s:=]*\d\d?(?![\d.,]\d|\s*hz)|\d+\s*db\W*(?:oct|dec)"
)
ZERO_PHASE = re.compile(r"(?:zero|linear)[\W_]*phase|filtfilt|forward\W*backward|bidirectional|\bfir\b")
FILTER_LINE = re.compile(
    r"filt(?:er|re)|(?:high|band|hoch)[\W_]?pass|bandwidth|low[\W_]?cut|time\W?constant|(?<![a-z])hpf?\W*[\d.]",
    re.IGNORECASE,
)
ATTENUATION = re.compile(r"-?\d+\s*db")
VALUE = re.compile(
    r"(?:(?P<number>\d+[.,]\d+|\.\d+|\d+)\.?(?P<exponent>e-\d\d?)?|\b(?:dc|none|off)\b)\s*(?P<unit>mhz|hz|ms|s(?:ec)?\b)?"
    r"(?P<range>\s*(?:[-–~…]|\.\.+|to|bis)\s*\d)?"
)


class FilterType(StrEnum):
    """`parse_high_pass` reads each value back."""

    UNSTATED = ""
    FIRST_ORDER = "first order"
    HIGHER_ORDER = "higher order"
    ZERO_PHASE = "zero phase"
    UNKNOWN_CUTOFF = "unknown cutoff"


@dataclass(frozen=True)
class HighPassFilter:
    """The default value means that nothing states a filter. A cutoff of 0 means DC coupling."""

    cutoff_hz: float | None = None
    type: FilterType = FilterType.UNSTATED

    @property
    def distorts_st(self) -> bool:
        limit_hz = MAX_SAFE_ZERO_PHASE_HZ if self.type == FilterType.ZERO_PHASE else MAX_SAFE_HIGH_PASS_HZ
        return self.type == FilterType.UNKNOWN_CUTOFF or (self.cutoff_hz or 0) > limit_hz * CUTOFF_TOLERANCE

    @property
    def is_reversed(self) -> bool:
        """The analysis applies the inverse filter."""
        has_inverse = self.type == FilterType.FIRST_ORDER and (self.cutoff_hz or 0) <= MAX_REVERSIBLE_HZ
        return self.distorts_st and has_inverse

    @property
    def prevents_st_analysis(self) -> bool:
        return self.distorts_st and not self.is_reversed

    def to_text(self) -> str:
        """In the notation of an EDF prefilter field."""
        if self == HighPassFilter():
            return ""
        cutoff = "" if self.cutoff_hz is None else f"{self.cutoff_hz:g}Hz"
        return "HP:" + f"{cutoff} {self.type}".strip()


def parse_high_pass(text: str) -> HighPassFilter:
    text = text[:MAX_TEXT_LENGTH].lower()
    if FilterType.UNKNOWN_CUTOFF in text:
        return HighPassFilter(None, FilterType.UNKNOWN_CUTOFF)
    return combine_in_series(map(_parse_clause, _split_clauses(text)))


def combine_in_series(filters: Iterable[HighPassFilter]) -> HighPassFilter:
    """The highest cutoff counts. Several filters that distort ST form one of a higher order."""
    filters = list(filters)
    distorting = [stage for stage in filters if stage.distorts_st]
    highest = max(
        distorting or filters,
        key=lambda stage: -1 if stage.cutoff_hz is None else stage.cutoff_hz,
        default=HighPassFilter(),
    )
    if len(distorting) > 1 and highest.cutoff_hz:
        return HighPassFilter(highest.cutoff_hz, FilterType.HIGHER_ORDER)
    return highest


def combine_consecutive(filters: Iterable[HighPassFilter]) -> HighPassFilter:
    """For the parts of one lead. One inverse cannot reverse filters that differ."""
    distinct = list(dict.fromkeys(filters))
    highest = combine_in_series(distinct)
    return HighPassFilter(highest.cutoff_hz) if len(distinct) > 1 and highest.is_reversed else highest


def find_stated_high_pass(lines: Iterable[str]) -> HighPassFilter:
    """From lines of free text, such as a title block or comments, of which few are about filters."""
    return parse_high_pass("; ".join(line for line in lines if FILTER_LINE.search(line[:MAX_TEXT_LENGTH])))


def _split_clauses(text: str) -> list[str]:
    """One clause per keyword. Values follow their keyword (`HP:1Hz`), or all precede it (`1 Hz HP`)."""
    keywords = list(KEYWORD.finditer(text))
    if not keywords:
        return [text]
    if not VALUE.search(_remove_order(text[: keywords[0].start()])):
        edges = [keyword.start() for keyword in keywords[1:]]
    elif VALUE.search(_remove_order(text[keywords[-1].end() :])):
        edges = [keyword.start() for keyword in keywords]
    else:
        edges = [keyword.end() for keyword in keywords[:-1]]
    return [text[start:stop] for start, stop in pairwise([0, *edges, len(text)])]


def _remove_order(text: str) -> str:
    return ATTENUATION.sub(" ", HIGHER_ORDER.sub(" ", FIRST_ORDER.sub(" ", text)))


def _parse_clause(clause: str) -> HighPassFilter:
    keyword, value = KEYWORD.search(clause), VALUE.search(_remove_order(clause))
    role = keyword.lastgroup if keyword else None
    if not value or role == "notch":
        return HighPassFilter()
    number = float((value["number"] or "0").replace(",", ".") + (value["exponent"] or ""))
    unit = value["unit"] or ("s" if role == "time_constant" else "")
    number /= 1000 if unit.startswith("m") else 1
    is_time_constant = "s" in unit and number > 0
    cutoff_hz = 1 / (2 * math.pi * number) if is_time_constant else number
    if role or value["range"]:
        is_high_pass = cutoff_hz <= MAX_CUTOFF_HZ
    else:
        is_high_pass = "hz" in unit and 0 < cutoff_hz <= MAX_UNLABELLED_CUTOFF_HZ
    if not is_high_pass:
        return HighPassFilter()
    if ZERO_PHASE.search(clause):
        return HighPassFilter(cutoff_hz, FilterType.ZERO_PHASE)
    if HIGHER_ORDER.search(FIRST_ORDER.sub(" ", clause)) or FilterType.HIGHER_ORDER in clause:
        return HighPassFilter(cutoff_hz, FilterType.HIGHER_ORDER)
    # Only a first-order filter is defined by one time constant.
    is_first_order = is_time_constant or FIRST_ORDER.search(clause)
    return HighPassFilter(cutoff_hz, FilterType.FIRST_ORDER if is_first_order else FilterType.UNSTATED)
