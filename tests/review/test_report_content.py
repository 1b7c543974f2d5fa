import pytest

from isoline.review.report_content import build_report_content
from isoline.review.session import ReviewSession
from tests.support.reports import open_report_session, simulate_report_inputs


def test_build_report_content_mark_added_before_analysis_is_measured(store):
    session, (recording, analysis) = open_report_session(store), simulate_report_inputs()
    assert not ReviewSession(store, session.recording, "Reader A").add(600, 900).leads
    mark = build_report_content(store, recording, analysis).marks[0]
    assert (mark.leads[0], mark.peak_uv) == ("V5", pytest.approx(-180, abs=30))
