"""Real files from many recorders, against values that independent readers gave."""

import json
from datetime import datetime

import numpy as np
import pytest

from isoline import IsolineError, open_recording

FORMAT_DIRECTORIES = ("wfdb", "edf", "bdf", "faros", "ishne", "apple_watch", "polar")


def load_expected_entries(data, directory):
    files = json.loads((data / "formats/expected.json").read_text())["files"]
    entries = {
        data / "formats" / name: entry for name, entry in files.items() if name.startswith(f"{directory}/")
    }
    assert entries
    return entries.items()


@pytest.mark.parametrize("directory", FORMAT_DIRECTORIES)
def test_open_recording_real_file_matches_expected_values(data, directory):
    for path, entry in load_expected_entries(data, directory):
        recording = open_recording(path)
        assert recording.start == (entry["start"] and datetime.fromisoformat(entry["start"])), path
        assert np.ravel(recording.gaps_s) == pytest.approx(np.ravel(entry["gaps_s"]), abs=0.01), path
        assert [lead.label for lead in recording.leads] == [lead["name"] for lead in entry["leads"]], path
        for lead, expected in zip(recording.leads, entry["leads"], strict=True):
            assert lead.fs_hz == pytest.approx(expected["fs"], abs=1e-3), path
            values = recording.read(expected["name"])
            if "stored" in entry["note"]:
                values = values[~np.isnan(values)]
            assert len(values) == expected["n_samples"], path
            missing = np.zeros(len(values), bool)
            for first, stop in expected["missing_runs"]:
                missing[first:stop] = True
            assert np.array_equal(np.isnan(values), missing), path
            for index, millivolts in expected["mV"].items():
                if millivolts is not None:
                    assert values[int(index)] == pytest.approx(millivolts, rel=1e-6, abs=1e-6), (path, index)


def test_open_recording_file_without_ecg_raises_with_file_name(data):
    for path, _ in load_expected_entries(data, "not_ecg"):
        with pytest.raises(IsolineError, match=path.name):
            open_recording(path)
