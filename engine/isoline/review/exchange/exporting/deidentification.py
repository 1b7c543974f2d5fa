"""De-identification of the values that an export includes. Other values are not exported."""

import re
from collections.abc import Sequence

from isoline.recordings.channels.channel_labels import is_ecg_label
from isoline.review.store.stored_recording import StoredRecording

# Higher ages are rare enough to identify someone.
MAX_EXPORTED_AGE_YEARS = 90
_FREE_TEXT_LABEL = re.compile(r".*(e[ck]g|lead)", re.IGNORECASE)


def deidentify_lead_names(names: Sequence[str]) -> list[str]:
    """A channel label is free text, so only conventional lead names are exported."""
    return [
        name
        if name.isascii() and is_ecg_label(name) and not _FREE_TEXT_LABEL.match(name)
        else f"ECG {number}"
        for number, name in enumerate(names, 1)
    ]


def deidentify_age_years(recording: StoredRecording) -> int | None:
    age_years = recording.patient.get_age_years(recording.start)
    return None if age_years is None else min(age_years, MAX_EXPORTED_AGE_YEARS)
