"""Finds the store's patients on whom a model's episode detector was trained."""

import re
from collections.abc import Collection, Iterable

from isoline.analysis.model.bundle import Bundle, get_episode_bundle
from isoline.review.store.stored_recording import StoredRecording

RETRAINING_SOURCE = "retraining"
_LTSTDB_SUBJECT_BY_EDB_RECORD = {
    # Excerpts of the same tapes, as the Long-Term ST headers state.
    "e0103": "s2015",
    "e0104": "s2029",
    "e0105": "s2016",
    "e0113": "s2002",
    "e0125": "s2030",
    "e0127": "s2017",
    "e0162": "s2018",
    "e0603": "s2058",
    # Other records of the same patients, as the European ST-T Database's description states.
    "e0123": "s2030",
    "e0124": "s2030",
    "e0126": "s2030",
    "e0163": "s2018",
}
# The QT Database names its excerpts by the prefix "sel". A Long-Term ST record adds a digit to its subject.
_PUBLIC_NAME = re.compile(r"(?<![a-z\d])(?:sel)?(?:(s[23]\d{3})\d?|(e\d{4}|1\d{4}))(?![a-z\d])")


def get_trained_pseudonyms(bundle: Bundle) -> frozenset[str]:
    """The pseudonyms of the recordings that the episode detector, or any ancestor of it, was retrained on."""
    retraining = get_episode_bundle(bundle).manifest.retraining
    return retraining.trained_pseudonyms if retraining else frozenset()


def find_training_sources(bundle: Bundle, recordings: Iterable[StoredRecording]) -> dict[int, str]:
    """By patient id: RETRAINING_SOURCE, or the public database and subject. Unseen patients are absent.

    A public subject is recognised by the record name in the file name or the patient number.
    """
    pseudonyms, training = get_trained_pseudonyms(bundle), get_episode_bundle(bundle).manifest.training
    database_by_subject = {
        subject: key.removesuffix("_subjects")
        for key, subjects in training.items()
        if key.endswith("_subjects")
        for subject in subjects
    }
    sources = {}
    for recording in recordings:
        if recording.pseudonym in pseudonyms:
            sources[recording.patient.id] = RETRAINING_SOURCE
        elif subject := _find_public_subject(recording, database_by_subject):
            sources.setdefault(recording.patient.id, f"{database_by_subject[subject]} {subject}")
    return sources


def _find_public_subject(recording: StoredRecording, subjects: Collection[str]) -> str | None:
    text = f"{recording.path.stem} {recording.patient.number or ''}".casefold()
    names = (match[1] or match[2] for match in _PUBLIC_NAME.finditer(text))
    candidates = (subject for name in names for subject in (name, _LTSTDB_SUBJECT_BY_EDB_RECORD.get(name)))
    return next((subject for subject in candidates if subject in subjects), None)
