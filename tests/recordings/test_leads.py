import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoline import IsolineError, ReadOptions, Store, open_recording
from isoline.recordings.channels.channel_labels import normalize_lead_names
from isoline.recordings.read_options import MissingReadOptionError
from isoline.review.exchange.exporting.deidentification import deidentify_age_years
from tests.support.writers import (
    STEP_MV,
    create_edf_leads,
    format_text_rows,
    generate_spike_counts,
    write_edf,
    write_lines,
    write_wfdb,
)

COUNTS = generate_spike_counts()


def write_integers(tmp_path, counts):
    return write_lines(tmp_path / "a.csv", "fs: 250", "II,V5", *format_text_rows(counts, scale=1))


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (("ECG+", "ECG-"), "ECG"),
        (("ECGL", "ECGR"), "ECG"),
        (("EKG left", "EKG right"), "ECG"),
        (("ECG-LA", "ECG-RA"), "ECG"),
        (("ECG2 (pos)", "ECG2 (neg)"), "ECG2"),
        (("V5+", "V5-"), "V5"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_open_recording_electrode_pair_gives_their_difference(tmp_path, labels, name, order):
    path = write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS, labels)[::order])
    for options in (None, ReadOptions(channels=("1", "2"))):
        recording = open_recording(path, options)
        assert recording.lead_names == (name,)
        assert_allclose(recording.read(0), (COUNTS[:, 0] - COUNTS[:, 1]) * STEP_MV, atol=1e-6)
    assert_allclose(
        open_recording(path, ReadOptions(channels=labels[1:])).read(0), COUNTS[:, 1] * STEP_MV, atol=1e-6
    )


@pytest.mark.parametrize("labels", [("aVL", "aVR"), ("ECG aVL", "ECG aVR"), ("V4", "V4R")])
def test_open_recording_left_and_right_leads_are_not_a_pair(tmp_path, labels):
    assert len(open_recording(write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS, labels))).leads) == 2


def test_normalize_lead_names_signed_labels_keep_polarity():
    labels = ["ECG -aVR", "-V1", "ECG-II", "ECG - III", "ECG+", "ECG-"]
    assert normalize_lead_names(labels) == ["-aVR", "-V1", "II", "III", "ECG+", "ECG-"]


@pytest.mark.parametrize(
    ("counts", "unit"), [(COUNTS, "uV"), (COUNTS * 3 + COUNTS % 2 + 2048, "uV"), (COUNTS // 5, "mV")]
)
def test_open_recording_counts_with_unit_requires_gain(tmp_path, counts, unit):
    counts = counts + np.random.default_rng(0).integers(-9, 9, counts.shape)
    path = write_integers(tmp_path, counts)
    with pytest.raises(MissingReadOptionError, match=r"converter counts.*--gain"):
        open_recording(path, ReadOptions(unit=unit))
    open_recording(path, ReadOptions(gain=200))
    assert_allclose(open_recording(path).read("II"), counts[:, 0] / 200, atol=1e-6)


def test_open_recording_unit_of_counts_requires_gain(tmp_path):
    path = write_lines(
        tmp_path / "a.csv", "fs: 250", "II (ADC),V5 (counts)", *format_text_rows(COUNTS, scale=5)
    )
    with pytest.raises(MissingReadOptionError, match="in converter counts"):
        open_recording(path, ReadOptions(unit="uV"))
    assert_allclose(
        open_recording(path, ReadOptions(gain=1000)).read("V5"), COUNTS[:, 1] * STEP_MV, atol=1e-6
    )


def test_open_recording_gain_replaces_saved_unit(tmp_path):
    path = write_integers(tmp_path, 5 * COUNTS + COUNTS % 3)
    assert open_recording(path, ReadOptions(unit="uV")).options_key == '{"unit": "uV"}'
    open_recording(path, ReadOptions(gain=500))
    assert open_recording(path).options_key == '{"gain": 500.0}'


@pytest.mark.parametrize(("calibration", "expected_gain"), [("0/mV", 100), ("200/mV", 200)])
def test_open_recording_gain_applies_only_without_calibration(tmp_path, calibration, expected_gain):
    recording = open_recording(
        write_wfdb(tmp_path / "a.hea", COUNTS, calibration=calibration), ReadOptions(gain=100)
    )
    assert_allclose(recording.read("II"), COUNTS[:, 0] / expected_gain, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"gain": 0}, "is not a gain"),
        ({"gain": 1}, "The gain must be wrong"),
        ({"gain": 200, "unit": "uV"}, "both a unit and a gain"),
        ({"gain": 200, "high_pass": "strong"}, "is not a high-pass filter"),
    ],
)
def test_open_recording_invalid_option_raises_with_cause(tmp_path, options, cause):
    with pytest.raises(IsolineError, match=cause):
        open_recording(write_integers(tmp_path, COUNTS), ReadOptions(**options))


def test_open_recording_high_pass_option_replaces_stated_filter(tmp_path):
    path = write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS, prefilter="HP:0.7Hz"))
    assert open_recording(path).leads[0].high_pass.prevents_st_analysis
    open_recording(path, ReadOptions(high_pass="0.7 Hz first order"))
    assert open_recording(path).leads[0].high_pass.is_reversed
    assert not open_recording(path, ReadOptions(high_pass="none")).leads[0].high_pass.distorts_st


@pytest.mark.parametrize(
    "comment", ["#Age: 62  Sex: M", "# <age>: 62 <sex>: M", "# 62 M 1085 1629 x1", "#age=62\n#Gender: male"]
)
def test_open_recording_wfdb_comment_gives_age_and_sex(tmp_path, comment):
    path = write_wfdb(tmp_path / "a.hea", COUNTS)
    path.write_text(f"{path.read_text()}{comment}\n")
    recording = open_recording(path)
    assert (recording.patient.get_age_years(recording.start), recording.patient.sex) == (62, "male")
    with Store() as store:
        assert deidentify_age_years(store.recordings.register(recording)) == 62
