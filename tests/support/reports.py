"""A simulated recording with two candidates and a confirmed patient, for tests of the report."""

from datetime import date
from functools import cache

from isoline.recordings.recording import PatientHeader
from isoline.recordings.simulation import StChange, simulate
from isoline.review.session import ReviewSession
from tests.support.courses import build_measured_analysis
from tests.support.reviews import create_candidate

EPISODE_SPANS_S = ((600, 900), (2400, 3000))


@cache
def simulate_report_inputs():
    """Returns the recording and its analysis."""
    changes = [StChange(*span, {"V5": -180}) for span in EPISODE_SPANS_S]
    recording = simulate(3900, st_changes=changes, button_presses_s=[700, 1500]).recording
    return recording, build_measured_analysis(
        recording, [create_candidate(*span) for span in EPISODE_SPANS_S]
    )


def open_report_session(store):
    recording, analysis = simulate_report_inputs()
    stored = store.recordings.register(recording)
    store.patients.confirm(
        stored.id, PatientHeader("H-17", "<b>Test</b> Åström", date(1950, 2, 3)), "Reader A"
    )
    session = ReviewSession(store, store.recordings.get(stored.id), "Reader A")
    session.set_analysis(analysis)
    return session
