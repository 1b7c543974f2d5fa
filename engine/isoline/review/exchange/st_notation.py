"""The ST annotation notations of the Long-Term ST and the European ST-T databases.

    Long-Term ST   (st0-51    ast0-200    st0-50)     ischemic, with the deviation at each mark
                   (rtst0-51  artst0-106  rtst0-50)   rate-related
    European ST-T  (ST0-      AST0-200    ST0-)       ischemic
                   (st0-      ast0-200    st0-)       axis shift

Lower case means opposite things in the two; only a number at an episode's ends tells them apart.
"""

import math
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from isoline.analysis.results import EpisodeKind
from isoline.errors import IsolineError

_EPISODE_NOTE = re.compile(
    r"(?P<prefix>[(aA]?)(?P<family>st|rtst|ST)(?P<lead>\d+)(?P<sign>[+-]?)(?P<uv>\d*)(?P<close>\)?)"
)
_OTHER_NOTE = re.compile(r"(?P<name>sst|sccst|\(urd|urd)(?P<lead>\d+)\)?")
_ST_T_NOTE = re.compile(r"([GL]RST|sst|sccst|\(T)\d")
_WRITTEN_FAMILY = {
    EpisodeKind.ISCHEMIC: ("ST", "AST"),
    EpisodeKind.RATE_RELATED: ("rtst", "artst"),
    EpisodeKind.AXIS_SHIFT: ("st", "ast"),
}
WFDB_END_MARKER = b"\0\0"
_ST_CHANGE_CODE, _COMMENT_CODE, _SKIP_CODE, _TEXT_CODE = 18, 22, 59, 63
_CODE_SHIFT = 10
_MAX_SKIP = 2**31 - 1
_HEADER_END = struct.pack("<4H", _SKIP_CODE << _CODE_SHIFT, 0xFFFF, 0xFFFF, 1)
"""A skip to sample -1, and an empty annotation on sample 0."""
_BEAT_SYMBOLS = frozenset("NLRBAaJSVrFejnE/fQ")
_QUALITY_SYMBOL = "~"
# A quality annotation's subtype has a bit per lead for "noisy" and, from this one up, for "unreadable".
_FIRST_UNREADABLE_BIT = 4
_QUALITY_LEADS = 3


@dataclass(frozen=True)
class LabelledEpisode:
    onset_s: float
    extremum_s: float
    offset_s: float
    kind: EpisodeKind
    lead: int = 0
    """As numbered in the file. After merging, the most deviated lead."""
    peak_uv: float = math.nan
    has_onset: bool = True
    has_offset: bool = True
    """False where the file lacks that end; the record's boundary or the nearest mark is used instead."""
    other_leads: tuple[int, ...] = ()

    @property
    def leads(self) -> tuple[int, ...]:
        return self.lead, *self.other_leads


@dataclass(frozen=True)
class LeadSpan:
    onset_s: float
    offset_s: float
    lead: int


@dataclass(frozen=True)
class LeadMark:
    time_s: float
    lead: int


@dataclass(frozen=True)
class StAnnotations:
    episodes: tuple[LabelledEpisode, ...]
    """Per lead, by onset."""
    unreadable: tuple[LeadSpan, ...]
    axis_shifts: tuple[LeadMark, ...]
    conduction_changes: tuple[LeadMark, ...]


@dataclass(frozen=True)
class Note:
    time_s: float
    text: str


@dataclass(frozen=True)
class AnnotationFile:
    notes: list[Note]
    last_s: float
    fs_hz: float
    beats_s: list[float]


def read_st_annotations(path: Path, duration_s: float | None = None) -> StAnnotations:
    """Read a WFDB annotation file such as `s20021.sta` or `e0103.atr`.

    What is still open at the file's end lasts until `duration_s`, by default the last annotation.
    Episodes may lie in gaps or past the signal's end: nothing is clipped here.
    """
    notes, last_s = read_notes(path)
    return parse_notes(notes, max(duration_s or 0.0, last_s))


def read_notes(path: Path) -> tuple[list[Note], float]:
    """The texts of a WFDB annotation file, and the time of its last annotation."""
    annotations = read_annotation_file(path)
    return annotations.notes, annotations.last_s


def read_annotation_file(path: Path) -> AnnotationFile:
    import wfdb

    try:
        annotation = wfdb.read_annotations(Path(path).resolve())
    except Exception as error:  # wfdb has no error type of its own for a malformed file
        raise IsolineError(f"{path}: not a readable WFDB annotation file ({error}).") from error
    if not annotation.fs:
        raise IsolineError(f"{path}: no sampling rate is stated. Keep the record's .hea file beside it.")
    times_s = (annotation.sample / annotation.fs).tolist()
    notes = [Note(time_s, text) for time_s, text in zip(times_s, annotation.aux_note, strict=True) if text]
    quality = [
        (time_s, int(subtype))
        for time_s, symbol, subtype in zip(times_s, annotation.symbol, annotation.subtype, strict=True)
        if symbol == _QUALITY_SYMBOL
    ]
    beats_s = [
        time_s for time_s, symbol in zip(times_s, annotation.symbol, strict=True) if symbol in _BEAT_SYMBOLS
    ]
    notes += _convert_quality_to_notes(quality)
    return AnnotationFile(notes, max(times_s, default=0.0), float(annotation.fs), sorted(beats_s))


def is_st_note(text: str) -> bool:
    """Also true of T-wave and reference marks, which show that someone annotated the ST-T segment."""
    return bool(_EPISODE_NOTE.match(text) or _ST_T_NOTE.match(text))


def parse_notes(notes: Iterable[Note], end_s: float) -> StAnnotations:
    """Parses notes in either notation into episodes, spans and marks. Other notes are ignored."""
    episode_marks: dict[tuple[str, int], list[tuple[float, re.Match[str]]]] = {}
    points: dict[str, list[LeadMark]] = {"sst": [], "sccst": []}
    unreadable: list[LeadSpan] = []
    unreadable_since: dict[int, float] = {}
    for note in sorted(notes, key=lambda note: note.time_s):
        text = note.text.partition("\0")[0].strip()
        if (match := _EPISODE_NOTE.fullmatch(text)) and (match["prefix"] or match["close"]):
            episode_marks.setdefault((match["family"], int(match["lead"])), []).append((note.time_s, match))
        elif match := _OTHER_NOTE.fullmatch(text):
            lead = int(match["lead"])
            if match["name"] == "(urd":
                unreadable_since.setdefault(lead, note.time_s)
            elif match["name"] != "urd":
                points[match["name"]].append(LeadMark(note.time_s, lead))
            elif lead in unreadable_since or all(span.lead != lead for span in unreadable):
                unreadable.append(LeadSpan(unreadable_since.pop(lead, 0.0), note.time_s, lead))
    unreadable += [LeadSpan(since_s, end_s, lead) for lead, since_s in unreadable_since.items()]

    is_european = any(family == "ST" for family, _ in episode_marks)
    episodes = [
        episode
        for marks in episode_marks.values()
        for episode in _parse_lead_episodes(marks, end_s, is_european)
    ]
    return StAnnotations(
        tuple(sorted(episodes, key=lambda episode: (episode.onset_s, episode.lead))),
        tuple(sorted(unreadable, key=lambda span: span.onset_s)),
        tuple(points["sst"]),
        tuple(points["sccst"]),
    )


def merge_leads(episodes: Iterable[LabelledEpisode]) -> tuple[LabelledEpisode, ...]:
    """Join overlapping episodes of one kind; extremum, peak and lead come from the most deviated."""
    merged: list[LabelledEpisode] = []
    for episode in sorted(episodes, key=lambda episode: (episode.kind, episode.onset_s)):
        if not merged or merged[-1].kind != episode.kind or episode.onset_s >= merged[-1].offset_s:
            merged.append(episode)
            continue
        first = merged[-1]
        last = max(first, episode, key=lambda member: member.offset_s)
        most_deviated = max(first, episode, key=lambda member: np.nan_to_num(abs(member.peak_uv)))
        merged[-1] = replace(
            most_deviated,
            onset_s=first.onset_s,
            has_onset=first.has_onset,
            offset_s=last.offset_s,
            has_offset=last.has_offset,
            other_leads=tuple(sorted({*first.leads, *episode.leads} - {most_deviated.lead})),
        )
    return tuple(sorted(merged, key=lambda episode: episode.onset_s))


def convert_episodes_to_notes(episodes: Iterable[LabelledEpisode]) -> list[Note]:
    """Episodes in the European notation, which EC57's `epicmp` reads, and `rtst` for rate-related ones."""
    notes = []
    for episode in sorted(episodes, key=lambda episode: episode.onset_s):
        family, extremum = _WRITTEN_FAMILY[episode.kind]
        has_peak = math.isfinite(episode.peak_uv)
        lead = f"{episode.lead}{('-' if episode.peak_uv < 0 else '+') if has_peak else ''}"
        notes += [
            Note(episode.onset_s, f"({family}{lead}"),
            Note(episode.extremum_s, f"{extremum}{lead}{round(abs(episode.peak_uv)) if has_peak else ''}"),
            Note(episode.offset_s, f"{family}{lead})"),
        ]
    return sorted(notes, key=lambda note: note.time_s)


def write_notes(path: Path, notes: Sequence[Note], fs_hz: float) -> None:
    """Writes `notes`, which are in time order, in WFDB's MIT annotation format.

    Notes of the notation become ST-change annotations, and any other a comment. wfdb's writer takes longer
    for one file than a clip's samples take, and it does not report a failed write.
    """
    # Readers take a comment on sample 0 for a part of the file's header.
    first_sample = int(any(round(note.time_s * fs_hz) <= 0 and not is_st_note(note.text) for note in notes))
    parts = [_encode_annotation(_COMMENT_CODE, 0, f"## time resolution: {fs_hz:.12g}"), _HEADER_END]
    previous = 0
    for note in notes:
        sample = max(round(note.time_s * fs_hz), first_sample)
        code = _ST_CHANGE_CODE if is_st_note(note.text) else _COMMENT_CODE
        parts.append(_encode_annotation(code, sample - previous, note.text))
        previous = sample
    path.write_bytes(b"".join([*parts, WFDB_END_MARKER]))


def _encode_annotation(code: int, interval: int, text: str) -> bytes:
    """A word holds a code in 6 bits and an interval in 10. A longer interval precedes it as skips."""
    words = []
    while interval >= 1 << _CODE_SHIFT:
        skipped = min(interval, _MAX_SKIP)
        words += [_SKIP_CODE << _CODE_SHIFT, *divmod(skipped, 1 << 16)]
        interval -= skipped
    words += [code << _CODE_SHIFT | interval, _TEXT_CODE << _CODE_SHIFT | len(text)]
    return struct.pack(f"<{len(words)}H", *words) + text.encode("ascii") + b"\0" * (len(text) % 2)


def _convert_quality_to_notes(quality: Sequence[tuple[float, int]]) -> list[Note]:
    """Converts the European database's quality changes to the Long-Term ST notation."""
    notes = []
    for lead in range(_QUALITY_LEADS):
        states = [(0.0, 0)] + [
            (time_s, bits >> (_FIRST_UNREADABLE_BIT + lead) & 1) for time_s, bits in quality
        ]
        changes = [next(run) for _, run in groupby(states, key=itemgetter(1))][1:]
        notes += [
            Note(time_s, f"(urd{lead}" if is_unreadable else f"urd{lead})")
            for time_s, is_unreadable in changes
        ]
    return notes


def _parse_lead_episodes(
    marks: Sequence[tuple[float, re.Match[str]]], end_s: float, is_european: bool
) -> list[LabelledEpisode]:
    groups: list[list[tuple[float, re.Match[str]]]] = []
    for time_s, match in marks:
        if not groups or match["prefix"] == "(" or groups[-1][-1][1]["close"]:
            groups.append([])
        groups[-1].append((time_s, match))

    episodes = []
    for group in groups:
        (first_s, first), (last_s, last) = group[0], group[-1]
        has_onset, has_offset = first["prefix"] == "(", bool(last["close"])
        onset_s = 0.0 if not has_onset and group is groups[0] else first_s
        offset_s = end_s if not has_offset and group is groups[-1] else last_s
        extrema = [(time_s, match) for time_s, match in group if match["prefix"] in ("a", "A")]
        extremum_s, peak_uv = (onset_s + offset_s) / 2, math.nan
        if extrema:
            extremum_s, peak = max(extrema, key=lambda mark: int(mark[1]["uv"] or 0))
            peak_uv = float(peak["sign"] + peak["uv"]) if peak["uv"] else math.nan
        ends = [match for match, present in ((first, has_onset), (last, has_offset)) if present]
        kind = _classify_episode(first["family"], ends, is_european)
        if offset_s > onset_s:
            lead = int(first["lead"])
            episodes.append(
                LabelledEpisode(onset_s, extremum_s, offset_s, kind, lead, peak_uv, has_onset, has_offset)
            )
    return episodes


def _classify_episode(family: str, ends: Sequence[re.Match[str]], is_european: bool) -> EpisodeKind:
    if family == "rtst":
        return EpisodeKind.RATE_RELATED
    is_long_term = any(end["uv"] for end in ends) if ends else not is_european
    return EpisodeKind.ISCHEMIC if family == "ST" or is_long_term else EpisodeKind.AXIS_SHIFT
