"""A recording without a file, and candidates without a model, for tests of the store."""

from pathlib import Path

import numpy as np

from isoline.analysis.results import Episode, EpisodeKind
from isoline.recordings.recording import Lead, PatientHeader, Recording
from isoline.review.session import ReviewSession


def create_blank_recording(fingerprint="a", duration_s=7200.0, patient=None, path="holter.edf", **fields):
    return Recording(
        Path(path),
        (Lead("V5", 250.0),),
        duration_s,
        fingerprint,
        lambda lead, first, stop: np.zeros(stop - first, dtype=np.float32),
        patient=patient or PatientHeader(),
        **fields,
    )


def create_candidate(onset_s, offset_s, kind=EpisodeKind.ISCHEMIC):
    return Episode(onset_s, (onset_s + offset_s) / 2, offset_s, kind, ("V5",), -180.0, 0.9, 112.0, True)


def open_session(store, reviewer="Reader A", spans=(), recording=None):
    session = ReviewSession(store, store.recordings.register(recording or create_blank_recording()), reviewer)
    session.set_candidates(create_candidate(*span) for span in spans)
    return session


def summarize_marks(session):
    return [(mark.onset_s, mark.offset_s, mark.verdict) for mark in session.episodes]
