"""A changed fingerprint detaches a recording from its review. Fix the reader, never the expected value."""

import numpy as np
import pytest

import isoline
from isoline.recordings.fingerprint import (
    serialize_float,
    serialize_int,
    serialize_list,
    serialize_text,
    serialize_tuple,
)
from tests.support.release import extract_archive, load_expected_values

EXPECTED = load_expected_values("fingerprints.json")


@pytest.fixture(scope="module")
def format_directory(tmp_path_factory):
    return extract_archive("formats.tar.xz", tmp_path_factory.mktemp("formats"))


@pytest.mark.parametrize("name", EXPECTED["generated"])
def test_fingerprint_generated_file_equals_release(format_directory, name):
    recording = isoline.open_recording(format_directory / name, isoline.ReadOptions(unit="mV", rate_hz=250))
    assert recording.fingerprint == EXPECTED["generated"][name]


@pytest.mark.parametrize("name", EXPECTED["real"])
def test_fingerprint_real_file_equals_release(data, name):
    assert isoline.open_recording(data / "formats" / name).fingerprint == EXPECTED["real"][name]


def test_layout_serialization_other_value_types_gives_same_text():
    text = serialize_tuple(
        serialize_list(map(serialize_float, (250, np.int64(200), np.float64(0.1), np.nan, None))),
        serialize_int(np.int16(212)),
        serialize_text(np.str_("µV")),
    )
    assert text == "([250.0, 200.0, 0.1, nan, None], 212, 'µV')"
