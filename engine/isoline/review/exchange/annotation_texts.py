"""Marks as annotation texts, and back.

A confirmed episode is written in the standard notation. Any other has its verdict in front, as in
`rejected posture (ST0-`, so that no other program counts it as an episode. A further note at the onset,
such as `#blind,adjudication`, holds the flags that are set.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

from isoline.review.exchange.st_notation import (
    LabelledEpisode,
    Note,
    convert_episodes_to_notes,
    merge_leads,
    parse_notes,
)
from isoline.review.marks import Change, Mark, Reason, Source, Verdict, create_unmeasured_episode

_FLAG_PREFIX, _BLIND, _ADJUDICATION = "#", "blind", "adjudication"


def convert_labels_to_notes(
    labels: Iterable[Change], lead_names: Sequence[str], start_s: float = 0.0, reviewer: str = ""
) -> list[Note]:
    """Each on its most deviated lead, with times counted from `start_s`."""
    notes = []
    for label in sorted(labels, key=lambda label: label.mark.span):
        mark = label.mark
        lead = next((lead_names.index(name) for name in mark.leads if name in lead_names), 0)
        episode = LabelledEpisode(mark.onset_s, mark.extremum_s, mark.offset_s, mark.kind, lead, mark.peak_uv)
        words = [reviewer, mark.verdict if mark.verdict != Verdict.CONFIRMED else "", mark.reason]
        mark_notes = convert_episodes_to_notes([episode])
        if flags := list(compress((_BLIND, _ADJUDICATION), (label.blind, mark.adjudicates))):
            mark_notes.append(Note(mark.onset_s, _FLAG_PREFIX + ",".join(flags)))
        notes += [
            Note(note.time_s - start_s, " ".join(filter(None, [*words, note.text]))) for note in mark_notes
        ]
    return sorted(notes, key=lambda note: note.time_s)


def convert_notes_to_labels(
    notes: Iterable[Note], lead_names: Sequence[str], end_s: float
) -> dict[str, list[Change]]:
    """By the reviewer that the notes name, which is "" in the databases' own files. Leads are merged."""
    groups: dict[tuple[str, ...], list[Note]] = {}
    for note in notes:
        *words, text = note.text.partition("\0")[0].split() or [""]
        groups.setdefault(tuple(words), []).append(replace(note, text=text))

    labels: dict[str, list[Change]] = {}
    for prefix, group in groups.items():
        verdict = next((verdict for verdict in Verdict if verdict in prefix), Verdict.CONFIRMED)
        reason = next((reason for reason in Reason if reason in prefix), None)
        reviewer = " ".join(word for word in prefix if word not in (verdict, reason))
        per_lead = parse_notes(group, end_s).episodes
        # The QT Database counts its leads from 1.
        first_lead = int(
            any(episode.lead == len(lead_names) for episode in per_lead)
            and all(episode.lead for episode in per_lead)
        )
        names = dict(enumerate(lead_names, first_lead))
        flags_by_time = {note.time_s: note.text for note in group if note.text.startswith(_FLAG_PREFIX)}
        for episode in merge_leads(per_lead):
            flags = flags_by_time.get(episode.onset_s, "")
            mark = Mark.from_episode(
                create_unmeasured_episode(episode.onset_s, episode.offset_s, episode.kind),
                extremum_s=episode.extremum_s,
                leads=tuple(names[lead] for lead in episode.leads if lead in names),
                peak_uv=episode.peak_uv,
                key="",
                verdict=verdict,
                reason=reason,
                source=Source.IMPORT,
                own_extremum=True,
                adjudicates=_ADJUDICATION in flags,
            )
            labels.setdefault(reviewer, []).append(Change(mark, blind=_BLIND in flags))
    return labels
