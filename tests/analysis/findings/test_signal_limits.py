import numpy as np
import pytest

from isoline.analysis.finding_types import FindingKind
from isoline.recordings.simulation import simulate
from tests.support.findings import detect_findings
from tests.support.signals import create_recording, truncate_recording

FS_HZ = 250


@pytest.mark.parametrize(
    ("samples_mv", "reason"),
    [(np.zeros(60 * FS_HZ), "flat"), (np.random.default_rng(0).normal(0, 0.3, 60 * FS_HZ), "noisy")],
)
def test_safety_findings_unreadable_signal_gives_not_analysable_with_reason(samples_mv, reason):
    (finding,) = detect_findings(create_recording([samples_mv], FS_HZ))
    assert finding.kind == FindingKind.NOT_ANALYSABLE and reason in finding.text


def test_safety_findings_three_seconds_gives_not_analysable():
    (finding,) = detect_findings(truncate_recording(simulate(10, heart_rate_bpm=140).recording, 3))
    assert finding.kind == FindingKind.NOT_ANALYSABLE and "3.0 s" in finding.text


@pytest.mark.parametrize(("high_pass_hz", "is_listed"), [(0.05, False), (0.67, True)])
def test_safety_findings_high_pass_above_limit_gives_reading_limit(high_pass_hz, is_listed):
    recording = create_recording([simulate(30).recording.read(0)], FS_HZ, high_pass_hz=high_pass_hz)
    assert any("high-pass" in finding.text for finding in detect_findings(recording)) == is_listed
