import numpy as np
import pandas as pd
import pytest

import isoline


def test_recording_from_array_same_samples_give_same_episodes_and_gaps(path, analysis, millivolts):
    opened = isoline.open_recording(path)
    recording = isoline.recording_from_array(millivolts, fs_hz=opened.leads[0].fs_hz, leads=opened.lead_names)
    assert recording.gaps_s == opened.gaps_s == ((2000, 2100),)
    assert isoline.analyze(recording).episodes == analysis.episodes != ()


def test_recording_from_array_frame_and_vector_give_leads_and_own_copy(millivolts):
    frame = pd.DataFrame(millivolts, columns=["ii", "ECG v5"])
    assert isoline.recording_from_array(frame, 250).lead_names == ("II", "V5")
    vector = millivolts[:, 0].copy()
    recording = isoline.recording_from_array(vector, 250, "II")
    vector[:] = 0
    np.testing.assert_array_equal(recording.read("II"), millivolts[:, 0])
    assert np.isnan(recording.read("II", -1, 0)).all()


def test_recording_from_array_one_changed_sample_gives_other_fingerprint(millivolts):
    first = isoline.recording_from_array(millivolts, 250)
    assert isoline.recording_from_array(millivolts, 250).fingerprint == first.fingerprint
    millivolts[12345, 1] += 0.001
    assert isoline.recording_from_array(millivolts, 250).fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("convert", "keywords", "cause"),
    [
        (np.transpose, {}, r"millivolts\.T"),
        (lambda values: values * 1000, {}, "Convert `millivolts` to mV"),
        (lambda values: values / 1000, {}, "Convert `millivolts` to mV"),
        (lambda values: values[:0], {}, "shape"),
        (lambda values: "holter.edf", {}, "open_recording"),
        (np.asarray, {"leads": ["II"]}, "1 names"),
        (np.asarray, {"fs_hz": 0}, "sampling rate"),
        (np.asarray, {"fs_hz": "250"}, "`fs_hz` must be a number"),
    ],
)
def test_recording_from_array_bad_input_raises_naming_cause(millivolts, convert, keywords, cause):
    with pytest.raises(isoline.IsolineError, match=cause):
        isoline.recording_from_array(convert(millivolts), **{"fs_hz": 250} | keywords)
