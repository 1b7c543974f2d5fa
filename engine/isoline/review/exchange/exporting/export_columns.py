"""The tables of an export and the meaning of each column, which `dictionary.csv` repeats."""

from collections.abc import Iterator

_DESCRIPTIONS = {
    "recording": "The recording's pseudonym, a hash of its signal.",
    "patient": "The patient's pseudonym. Keep a patient's recordings in one split.",
    "reviewer": "The reviewer's pseudonym, or name in an identified export.",
    "onset_s": "The onset, in seconds from the recording's start.",
    "extremum_s": "The time of the greatest ST deviation, in seconds from the recording's start.",
    "offset_s": "The end, in seconds from the recording's start.",
    "kind": "ischemic, rate_related or axis_shift. A rejected episode keeps the kind that it was listed as.",
    "decision": "confirmed, rejected or uncertain; clear for a span that was read and holds no ischemia.",
    "is_ischemic": "This reviewer's label: yes if confirmed as ischemic, empty if uncertain, otherwise no.",
    "reason": "Why it was rejected: rate, posture, artifact or conduction.",
    "settled_by": "agreement of all who read this time, who may be one reviewer; or adjudication.",
    "leads": "Lead names, separated by semicolons. For an episode, the most deviated comes first.",
    "peak_uv": "The ST deviation at the extremum, in microvolts. Negative is depression.",
    "probability": "The model's probability of ischemia, from 0 to 1. Empty for a blind decision.",
    "heart_rate_bpm": "The heart rate in the episode, in beats per minute.",
    "meets_1x1x1": "yes if it reaches 100 microvolts for 1 minute, 1 minute from the next episode.",
    "signal_share": "The fraction of the episode that has samples, from 0 to 1.",
    "source": "Who first marked it: model, reviewer or import.",
    "blind": "yes if decided without sight of the model or other reviewers. An import repeats its file.",
    "adjudication": "yes if this decision settles a disagreement between other reviewers.",
    "adjudicated_spans_s": "The spans in seconds that an adjudication decides, besides its own.",
    "model": "The digest of the model whose analysis gave the measurements.",
    "simulated": "yes if the recording comes from Isoline's simulator.",
    "clip": "The name of the waveform files, without their extension.",
    "clip_start_s": "The clip's start, in seconds from the recording's. Times in its files count from here.",
    "content": "episodes, negative (settled as free of ischemia throughout) or whole recording.",
    "duration_s": "The length in seconds, gaps included.",
    "signal_s": "The seconds that have samples.",
    "age_years": "The age at the recording's start. 90 stands for 90 or more.",
    "sex": "female or male.",
    "onset_time": "The onset's date and clock time.",
    "decided_at": "The date and time of the decision.",
    "comment": "The reviewer's comment.",
    "patient_number": "The patient's record number.",
    "name": "The patient's name.",
    "birth_date": "The patient's date of birth.",
    "start": "The date and clock time of the recording's start.",
    "file": "The path at which the recording was last opened.",
}
_IDENTIFYING_COLUMNS = frozenset(
    {"onset_time", "decided_at", "comment", "patient_number", "name", "birth_date", "start", "file"}
)
# New columns go last, because programs may rely on the positions.
_TABLES = {
    "settled.csv": (
        "The final labels: a row for each agreed or adjudicated episode. Disputed episodes are absent.",
        "recording patient onset_s extremum_s offset_s kind settled_by leads peak_uv heart_rate_bpm "
        "signal_share simulated clip clip_start_s onset_time",
    ),
    "episodes.csv": (
        "A row for each reviewer and decided episode, including rejected, disputed and overruled ones.",
        "recording patient reviewer onset_s extremum_s offset_s kind decision reason leads peak_uv "
        "probability heart_rate_bpm meets_1x1x1 signal_share source blind adjudication model simulated clip "
        "clip_start_s onset_time decided_at comment is_ischemic adjudicated_spans_s",
    ),
    "clear.csv": (
        "A row for each span that a reviewer read and found free of ischemia.",
        "recording patient reviewer onset_s offset_s decision blind adjudication",
    ),
    "recordings.csv": (
        "A row for each recording.",
        "recording patient age_years sex duration_s signal_s leads simulated "
        "patient_number name birth_date start file",
    ),
    "clips.csv": (
        "A row for each clip. Its .st file holds the settled episodes, in WFDB's annotation format.",
        "recording patient clip clip_start_s duration_s content",
    ),
}
TABLE_NAMES = tuple(_TABLES)
DICTIONARY_HEADER = ("file", "column", "description")


def list_columns(table: str, identified: bool) -> list[str]:
    return [
        column for column in _TABLES[table][1].split() if identified or column not in _IDENTIFYING_COLUMNS
    ]


def generate_dictionary_rows(identified: bool) -> Iterator[tuple[str, str, str]]:
    """A row without a column describes its file."""
    for table, (description, _) in _TABLES.items():
        yield table, "", f"{description} An empty cell is an unknown value."
        yield from ((table, column, _DESCRIPTIONS[column]) for column in list_columns(table, identified))
