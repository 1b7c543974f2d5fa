from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.recordings.discovery import find_recordings
from tests.support.writers import (
    START,
    STEP_MV,
    create_edf_leads,
    generate_spike_counts,
    write_edf,
    write_lines,
)

COUNTS = generate_spike_counts()


def write_part(path, onset_s, counts=COUNTS, labels=("II", "V5"), **fields):
    return write_edf(
        path, create_edf_leads(counts, labels), start=START + timedelta(seconds=onset_s), **fields
    )


def test_open_recording_directory_joins_files_in_start_order(tmp_path):
    write_part(tmp_path / "parts/c.edf", 0, COUNTS[:2500])
    write_part(tmp_path / "parts/b.edf", 10, COUNTS[2500:])
    write_part(
        tmp_path / "parts/day 2/a.edf", 7200, onsets_s=range(20), annotations={1: b"+1\x14Dizzy\x14\0"}
    )
    recording = open_recording(tmp_path / "parts")
    assert (recording.start, recording.duration_s, recording.gaps_s) == (START, 7220, ((20, 7200),))
    for start_s in (0, 7200):
        assert_allclose(recording.read("V5", start_s, start_s + 20), COUNTS[:, 1] * STEP_MV, atol=1e-6)
    assert np.isnan(recording.read("V5", 20, 30)).all()
    assert [(event.time_s, event.text) for event in recording.events] == [(7201, "Dizzy")]


@pytest.mark.parametrize(
    ("onset_s", "fields", "cause"),
    [
        (5, {}, "overlap"),
        (20, {"patient": "B2 M X Other"}, "differ in their patient"),
        (20, {"labels": ("II", "V2")}, "differ in their channels"),
        (20, {"record_s": 2}, "differ in their sampling rate"),
        (20, {"recording": "Startdate X"}, "does not say when it starts"),
        (86_400, {}, "nothing shows that they are one patient's"),
    ],
)
def test_open_recording_incompatible_files_raises_with_cause(tmp_path, onset_s, fields, cause):
    write_part(tmp_path / "parts/a.edf", 0)
    write_part(tmp_path / "parts/b.edf", onset_s, **fields)
    with pytest.raises(IsolineError, match=cause):
        open_recording(tmp_path / "parts")


def test_find_recordings_real_directory_excludes_auxiliary_files(data):
    names = {path.name for path in find_recordings(data / "formats").recordings}
    assert {"041s.hea", "100.hea", "1-300m.ecg", "faros180_500hz.EDF", "ecg_redacted.csv"} <= names
    assert (
        not {"041s01.hea", "3234460_layout.hea", "100.dat", "a103l.mat", "nsr001.ecg", "expected.json"}
        & names
    )


def test_find_recordings_table_and_corrupt_edf_skips_only_table(tmp_path):
    table = write_lines(tmp_path / "patients.csv", "id,age,sex", *(f"{i},{40 + i},f" for i in range(30)))
    damaged = write_lines(tmp_path / "damaged.edf", "???")
    result = find_recordings(tmp_path)
    assert (result.recordings, result.skipped_tables) == ([damaged], [table])
