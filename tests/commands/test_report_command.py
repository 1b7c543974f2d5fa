import os
import subprocess
import sys

from click.testing import CliRunner

from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import simulate, write_edf
from isoline.review.session import ReviewSession
from isoline.review.signing import sign_report
from isoline.review.store.store import Store
from isoline_app.cli import main
from isoline_app.report.pdf import render_report
from tests.support.courses import build_measured_analysis
from tests.support.pdfs import extract_text


def test_report_command_without_display_writes_pdf(tmp_path):
    path = write_edf(simulate(120), tmp_path / "a.edf")
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    subprocess.run(
        [sys.executable, "-m", "isoline_app", "report", path, "--out", tmp_path / "a.pdf"],
        env={name: value for name, value in os.environ.items() if name not in display_variables},
        check=True,
    )
    assert "every finding is automatic" in extract_text(tmp_path / "a.pdf")


def test_report_command_signed_report_writes_same_bytes_until_review_changes(qapp, tmp_path):
    store, output_path = Store(), tmp_path / "a.pdf"
    recording = open_recording(write_edf(simulate(120), tmp_path / "a.edf"))
    session = ReviewSession(store, store.recordings.register(recording), "Reader A")
    signed = store.reports.read_pdf(
        sign_report(
            session, recording, build_measured_analysis(recording), "Normal.", render_pdf=render_report
        )
    )

    def run_report(*options):
        assert (
            CliRunner()
            .invoke(main, ["report", str(recording.path), "--out", str(output_path), *options])
            .exit_code
            == 0
        )
        return output_path.read_bytes()

    assert run_report() == signed
    session.add(20, 80, "ischemic")
    assert "DRAFT amendment 1" in extract_text(run_report())
    assert run_report("--version", "1") == signed
