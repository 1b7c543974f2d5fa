from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pyedflib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.recordings.recording import Event, PatientHeader
from tests.support.writers import (
    START,
    STEP_MV,
    create_edf_channel,
    create_edf_leads,
    generate_spike_counts,
    write_edf,
)

COUNTS = generate_spike_counts()
V5_MV = COUNTS[:, 1] * STEP_MV


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Müller 心電図.EDF"


def write_and_open(path, **fields):
    return open_recording(write_edf(path, create_edf_leads(COUNTS), **fields))


@pytest.mark.parametrize("name", ["faros/faros180_500hz.EDF", "edf/edfPlusC.edf", "bdf/bdfPlusC.bdf"])
def test_read_real_file_equals_pyedflib(data, name):
    with pyedflib.EdfReader(str(data / "formats" / name)) as reader:
        expected = reader.readSignal(reader.getSignalLabels().index("ECG")) / 1000
    assert_allclose(open_recording(data / "formats" / name).read("ECG"), expected, rtol=1e-6, atol=1e-9)


@given(
    pauses_s=st.lists(st.sampled_from([0, 0, 0, 0.5, 1, 700]), min_size=19, max_size=19),
    variant=st.sampled_from(["EDF+C", "EDF+D"]),
    bdf=st.booleans(),
    first=st.integers(-500, 9000),
    count=st.integers(0, 4000),
)
def test_read_samples_any_gaps_places_records_at_their_onsets(
    tmp_path_factory, pauses_s, variant, bdf, first, count
):
    onsets_s = np.arange(20) + np.cumsum([0, *pauses_s])
    recording = write_and_open(
        tmp_path_factory.mktemp("edf") / "a.edf", onsets_s=onsets_s, variant=variant, bdf=bdf
    )
    expected = np.full(round(onsets_s[-1] * 250) + 14_000, np.nan)
    for onset_s, values in zip(onsets_s, V5_MV.reshape(20, 250), strict=True):
        expected[500 + round(onset_s * 250) :][:250] = values
    assert_allclose(
        recording.read_samples(1, first, first + count), expected[500 + first :][:count], atol=1e-6
    )
    assert recording.gaps_s == tuple(
        (onset_s - pause_s, onset_s)
        for onset_s, pause_s in zip(onsets_s[1:], pauses_s, strict=True)
        if pause_s
    )


def test_gaps_between_probed_records_are_found(path):
    onsets_s = np.arange(3000.0)
    for record in (1001, 1003, 2999):
        onsets_s[record:] += 2
    channel = create_edf_channel("ECG", generate_spike_counts(3000, 50)[:, 0], 50)
    recording = open_recording(write_edf(path, [channel], onsets_s=onsets_s))
    assert recording.gaps_s == ((1001, 1003), (1005, 1007), (3003, 3005))


def test_read_continuous_file_with_jitter_has_no_gaps(path):
    recording = write_and_open(path, onsets_s=np.arange(20) + np.arange(20) % 3 * 0.01)
    assert_allclose(recording.read("V5"), V5_MV, atol=1e-6)


def test_open_recording_trailing_records_without_timestamps_are_excluded(path):
    recording = write_and_open(path, onsets_s=[*range(10), *range(20, 25), *[None] * 5], variant="EDF+D")
    assert (recording.duration_s, recording.gaps_s) == (25, ((10, 20),))
    assert "last 5 data records" in recording.notes[0]


@pytest.mark.parametrize("records", [-1, 0, 5, 500, ""])
def test_open_recording_wrong_record_count_uses_file_size(path, records):
    recording = write_and_open(path, records=records)
    assert_allclose(recording.read("V5"), V5_MV, atol=1e-6)
    assert "taken from the file" in recording.notes[0]


def test_open_recording_truncated_last_record_is_excluded(path):
    path.write_bytes(write_edf(path, create_edf_leads(COUNTS)).read_bytes()[:-10])
    recording = open_recording(path)
    assert recording.duration_s == 19
    assert np.isnan(recording.read("V5", 19, 25)).all()


@pytest.mark.parametrize(
    "fields",
    [
        {"low": "-163,84", "high": "163,835"},
        {"unit": "µV", "low": -163840, "high": 163835},
        {"unit": "µV".encode().decode("latin-1"), "low": -163840, "high": 163835},
        {"unit": "V", "low": -0.16384, "high": 0.163835},
    ],
)
def test_read_any_range_or_unit_spelling_returns_millivolts(path, fields):
    recording = open_recording(write_edf(path, create_edf_leads(COUNTS, **fields)))
    assert_allclose(recording.read("V5"), V5_MV, atol=1e-6)
    assert recording.leads[1].rails_mv == pytest.approx((-163.84, 163.835))


@pytest.mark.parametrize(
    "invalid_fields", [{"high": -163.84}, {"high_count": -32768}, {"samples": 0}, {"low": "?"}]
)
def test_open_recording_invalid_channel_keeps_other_channels(path, invalid_fields):
    first, second = create_edf_leads(COUNTS)
    recording = open_recording(write_edf(path, [second, first | invalid_fields]))
    assert recording.lead_names == ("V5",)
    assert_allclose(recording.read("V5"), V5_MV, atol=1e-6)
    assert "'ECG II'" in recording.notes[0]


def test_read_mixed_rates_keeps_each_rate(path):
    channels = [create_edf_channel("II", COUNTS[::2, 0], 125), create_edf_channel("V5", COUNTS[:, 1])]
    recording = open_recording(write_edf(path, channels))
    assert [lead.fs_hz for lead in recording.leads] == [125, 250]
    assert_allclose(recording.read("II", 2, 3), COUNTS[500:750:2, 0] * STEP_MV, atol=1e-6)


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"time": "22:30:05"}, START),
        ({"recording": "Ward 3", "date": "14/03/24"}, START),
        ({"date": "00.00.00"}, START),
        ({"recording": "", "date": "00.00.00"}, None),
        ({"recording": "Startdate X X X X", "date": "01.01.85"}, None),
        ({"time": "25.61.00"}, None),
        ({"onsets_s": np.arange(20) + 0.25}, START + timedelta(seconds=0.25)),
        ({"onsets_s": [None] * 20}, START),
    ],
)
def test_start_any_header_spelling_is_parsed_or_none(path, fields, start):
    recording = write_and_open(path, **fields)
    assert (recording.start, recording.duration_s, recording.gaps_s) == (start, 20, ())


def test_open_recording_full_header_returns_patient_filter_and_simulated_flag(path):
    channels = create_edf_leads(COUNTS, prefilter="HP:0,5Hz LP:40Hz")
    fields = {"patient": "A17 F 02-MAY-1951 Zoë_Example", "recording": "Startdate X X X Isoline_simulation"}
    recording = open_recording(write_edf(path, channels, **fields))
    assert recording.patient == PatientHeader("A17", "Zoë Example", date(1951, 5, 2), "female")
    assert recording.leads[0].high_pass_hz == 0.5
    assert recording.simulated
    assert not write_and_open(path).simulated


@pytest.mark.parametrize("patient", ["", "X X X X", "DEFAULT_DEVICE_ID X X X", "0 X 01-JAN-1900 Anonymous"])
def test_patient_placeholder_fields_are_none(path, patient):
    assert write_and_open(path, patient=patient).patient == PatientHeader()


def test_open_recording_auxiliary_channels_return_events_and_acceleration(path):
    marker = create_edf_channel("Marker", np.arange(20) == 7, 1, unit="", low=-32768, high=32767)
    axes = [
        create_edf_channel(f"Accelerometer_{axis}", [2000] * 500, 25, unit="mg", low=-16384, high=16383.5)
        for axis in "XYZ"
    ]
    annotations = {3: "+3.5\x152\x14Übelkeit\x14\0".encode(), 9: b"+9\x14Patient button\x14\0"}
    channels = [*create_edf_leads(COUNTS), marker, *axes]
    recording = open_recording(write_edf(path, channels, onsets_s=range(20), annotations=annotations))
    assert recording.lead_names == ("II", "V5")
    assert list(recording.events) == [
        Event(3.5, "Übelkeit", 2),
        Event(7, "Patient button", 1, is_button_press=True),
        Event(9, "Patient button", is_button_press=True),
    ]
    assert_allclose(recording.read_acceleration(2, 4), np.ones((50, 3)), atol=1e-6)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"records": 99_999_999}, "the limit is 120 days"),
        ({"channels": 9999}, "the limit is 512"),
        ({"record_s": 0}, "no duration"),
        ({"record_s": 0.001}, "250000 Hz"),
        ({"variant": "EDF+D"}, "lacks the timestamps"),
        ({"variant": "EDF+D", "onsets_s": [*range(10), *range(10)]}, "backwards at data record 11"),
        ({"onsets_s": [*range(19), 1e9]}, "the limit is 120 days"),
    ],
)
def test_open_recording_invalid_header_raises_with_file_and_cause(path, fields, cause):
    with pytest.raises(IsolineError, match=f"{path.name}.*{cause}"):
        write_and_open(path, **fields)


def test_read_truncated_or_deleted_file_raises_clear_error(path):
    recording = write_and_open(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(IsolineError, match="shorter"):
        recording.read("V5", 10, 12)
    path.unlink()
    with pytest.raises(IsolineError, match=path.name):
        recording.read("V5", 0, 1)


def test_read_offset_beyond_four_gigabytes_returns_samples(path):
    records = 5_000_000
    body = write_edf(path, create_edf_leads(COUNTS), records=records).read_bytes()[768:]
    with path.open("r+b") as file:
        file.seek(768 + (records - 20) * 1000)
        file.write(body)
    assert_allclose(open_recording(path).read("V5", records - 20), V5_MV, atol=1e-6)
    path.unlink()


def test_read_concurrent_threads_return_correct_samples(path):
    recording = write_and_open(path)
    with ThreadPoolExecutor(4) as pool:
        windows = list(pool.map(lambda second: recording.read("V5", second, second + 1), range(20)))
    assert_allclose(np.concatenate(windows), V5_MV, atol=1e-6)
