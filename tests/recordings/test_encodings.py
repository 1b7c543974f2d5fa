import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from isoline import ReadOptions, open_recording
from isoline.common.text_decoding import mask_escapes
from tests.support.writers import (
    STEP_MV,
    create_edf_leads,
    format_text_rows,
    generate_spike_counts,
    write_edf,
    write_wfdb,
)

COUNTS = generate_spike_counts()


def write_text_file(directory, encoding):
    lines = [
        "Name,Zoë",
        "Sample Rate,250 Hz",
        "ECG thé (µV),V5 (µV)",
        *format_text_rows(COUNTS, scale=5),
        "Geprüft",
    ]
    path = directory / "a.csv"
    path.write_text("\n".join(lines), encoding=encoding)
    return path


def write_wfdb_record(directory, encoding):
    path = write_wfdb(directory / "a.hea", COUNTS, labels=("ECG thé", "V5"), calibration="0.2/µV")
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding)
    return path


@pytest.mark.parametrize("write_file", [write_text_file, write_wfdb_record])
@pytest.mark.parametrize(("encoding", "stored_name"), [("utf-8", "ECG thé"), ("latin-1", "ECG th\ufffd")])
def test_open_recording_either_encoding_decodes_unit_and_label(tmp_path, write_file, encoding, stored_name):
    recording = open_recording(write_file(tmp_path, encoding))
    assert (recording.leads[0].label, recording.leads[0].name) == ("ECG thé", stored_name)
    assert_allclose(recording.read("ECG thé"), COUNTS[:, 0] * STEP_MV, atol=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_open_recording_either_encoding_decodes_patient_and_annotation(tmp_path, encoding):
    assert open_recording(write_text_file(tmp_path, encoding)).patient.name == "Zoë"
    annotations = {3: "+3\x14Übelkeit\x14\0".encode(encoding)}
    path = write_edf(
        tmp_path / "a.edf", create_edf_leads(COUNTS), onsets_s=range(20), annotations=annotations
    )
    assert open_recording(path).events[0].text == "Übelkeit"


def test_options_key_unit_given_for_latin_1_header_is_kept(tmp_path):
    recording = open_recording(write_wfdb_record(tmp_path, "latin-1"), ReadOptions(unit="uV"))
    assert recording.options_key == '{"unit": "uV"}'


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(b"A\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5")).map(bytes)
)
def test_mask_escapes_any_bytes_equals_unicode_replacement(content):
    assert mask_escapes(content.decode(errors="surrogateescape")) == content.decode(errors="replace")
