from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.recordings.recording import PatientHeader
from tests.support.writers import START, STEP_MV, generate_spike_counts, write_ishne


def test_open_recording_ishne_returns_leads_patient_and_nan_for_invalid_samples(tmp_path):
    counts = generate_spike_counts()
    counts[100:200, 1] = -32768
    recording = open_recording(write_ishne(tmp_path / "holter.bin", counts, samples=77, name=b"Example"))
    assert (recording.lead_names, recording.start) == (("II", "V5"), START)
    assert recording.patient == PatientHeader(None, "Example", date(1951, 5, 2), "female")
    assert_allclose(
        recording.read("V5"), np.where(counts == -32768, np.nan, counts * STEP_MV)[:, 1], atol=1e-6
    )
    assert "counts 77 samples" in recording.notes[0]


def test_lead_names_unknown_codes_are_numbered(tmp_path):
    recording = open_recording(write_ishne(tmp_path / "a.ecg", generate_spike_counts(), codes=(0, 1)))
    assert recording.lead_names == ("ECG 1", "ECG 2")


def test_open_recording_zero_rate_raises(tmp_path):
    with pytest.raises(IsolineError, match=r"a\.ecg.*rate of 0 Hz"):
        open_recording(write_ishne(tmp_path / "a.ecg", generate_spike_counts(), fs_hz=0))
