import pytest

from isoline.errors import IsolineError
from isoline.recordings.simulation import simulate
from isoline.review.signing import sign_report
from tests.support.courses import build_measured_analysis
from tests.support.reviews import open_session


@pytest.fixture
def sign(store):
    recording = simulate(130).recording
    analysis = build_measured_analysis(recording)

    def render_pdf(content):
        return f"{content.version} {content.conclusion}".encode()

    def sign(conclusion, amendment_reason=""):
        session = open_session(store, recording=recording)
        return sign_report(session, recording, analysis, conclusion, amendment_reason, render_pdf=render_pdf)

    return sign


def test_sign_report_with_renderer_stores_its_bytes_for_each_version(store, sign):
    reports = sign(" Normal. "), sign("Refer.", "Second look")
    assert [store.reports.read_pdf(report) for report in reports] == [b"1 Normal.", b"2 Refer."]


def test_sign_report_without_conclusion_or_amendment_reason_raises(sign):
    with pytest.raises(IsolineError, match="Write a conclusion"):
        sign(" ")
    sign("Normal.")
    with pytest.raises(IsolineError, match="reason"):
        sign("Refer.")


def test_sign_report_in_blind_mode_raises(store, sign):
    store.reviewers.set_blind("Reader A", True)
    with pytest.raises(IsolineError, match="blind"):
        sign("Normal.")
