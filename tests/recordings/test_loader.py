import json
import pickle
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.recordings.channels.channel_labels import normalize_lead_names
from isoline.recordings.read_options import MissingReadOptionError, ReadOptions
from isoline_app.cli import main
from tests.support.writers import (
    START,
    STEP_MV,
    create_edf_channel,
    create_edf_leads,
    format_text_rows,
    generate_spike_counts,
    write_edf,
    write_lines,
    write_wfdb,
)

COUNTS = generate_spike_counts()


def test_normalize_lead_names_mixed_spellings_returns_standard_names():
    labels = ["AVR", "ecg v5", "Lead II", "ML2", "ECG_III", "E-S", "ECG", "ekg", "ECG 1", ""]
    assert normalize_lead_names(labels) == [
        "aVR",
        "V5",
        "II",
        "MLII",
        "III",
        "E-S",
        "ECG 2",
        "ECG 3",
        "ECG 1",
        "ECG 4",
    ]


def test_open_recording_other_millivolt_channels_are_excluded(tmp_path):
    labels = ("RESP", "EEG Fp1", "ECG HR", "D3", "CM5", "EKG2", "PLETH")
    path = write_wfdb(tmp_path / "a.hea", np.tile(COUNTS[:, :1], len(labels)), labels=labels)
    assert open_recording(path).lead_names == ("D3", "CM5", "ECG2")


def test_read_options_after_rename_are_restored(tmp_path):
    path = write_lines(tmp_path / "patch.txt", *format_text_rows(COUNTS, scale=5))
    required_options = {"rate_hz": 250, "channels": ("Column 2",), "unit": "uV"}
    options = ReadOptions(start=START)
    for field, value in required_options.items():
        with pytest.raises(MissingReadOptionError, match=r"patch\.txt") as raised:
            open_recording(path, options)
        error = pickle.loads(pickle.dumps(raised.value))
        assert error.option_name == field
        options = replace(options, **{field: value})
    first = open_recording(path, options)
    reopened = open_recording(path.rename(tmp_path / "moved.csv"))
    assert (reopened.start, reopened.fingerprint, reopened.options_key) == (
        START,
        first.fingerprint,
        first.options_key,
    )
    assert_allclose(reopened.read(0), COUNTS[:, 1] * STEP_MV, atol=1e-6)
    assert open_recording(reopened.path, ReadOptions(rate_hz=500)).options_key != first.options_key


def test_read_options_corrupt_saved_file_are_required_again(tmp_path, workspace):
    path = write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS, unit="?V"))
    open_recording(path, ReadOptions(unit="mV"))
    with closing(sqlite3.connect(workspace / "store.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE saved_read_options SET options = '{'")
    with pytest.raises(MissingReadOptionError, match=r"unknown unit '\?V'"):
        open_recording(path)


def test_read_options_excluding_labelled_lead_are_not_saved(tmp_path):
    path = write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS))
    assert open_recording(path, ReadOptions(channels=("v5",))).lead_names == ("V5",)
    assert open_recording(path).lead_names == ("II", "V5")


@pytest.mark.parametrize("stated_unit", ["uV", "V"])
def test_open_recording_implausible_amplitude_requires_unit(tmp_path, stated_unit):
    path = write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS, unit=stated_unit))
    for options in (None, ReadOptions(unit=stated_unit)):
        with pytest.raises(MissingReadOptionError, match="which no ECG has"):
            open_recording(path, options)
    assert_allclose(
        open_recording(path, ReadOptions(unit="mV")).read("II"), COUNTS[:, 0] * STEP_MV, atol=1e-6
    )


def test_unit_option_one_implausible_lead_rescales_only_that_lead(tmp_path):
    misscaled = create_edf_channel("V5", COUNTS[:, 1], low=-163840, high=163835)
    path = write_edf(tmp_path / "a.edf", [create_edf_channel("II", COUNTS[:, 0]), misscaled])
    assert [lead.is_amplitude_plausible for lead in open_recording(path).leads] == [True, False]
    rescaled = open_recording(path, ReadOptions(unit="uV"))
    assert_allclose(np.column_stack([rescaled.read(0), rescaled.read(1)]), COUNTS * STEP_MV, atol=1e-6)


def test_open_recording_flat_signal_requires_no_unit(tmp_path):
    recording = open_recording(write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS % 2, unit="uV")))
    assert recording.lead_names == ("II", "V5")


def test_fingerprint_changed_header_or_signal_depends_on_samples_and_scale_only(tmp_path):
    def write_and_fingerprint(channels, **fields):
        return open_recording(write_edf(tmp_path / "a.edf", channels, **fields)).fingerprint

    expected = write_and_fingerprint(create_edf_leads(COUNTS))
    assert write_and_fingerprint(create_edf_leads(COUNTS), patient="A17 F X Example") == expected
    assert write_and_fingerprint(create_edf_leads(COUNTS + (np.arange(5000) == 77)[:, None])) != expected
    assert write_and_fingerprint(create_edf_leads(COUNTS, high=100)) != expected


def test_open_recording_missing_file_empty_file_or_unknown_lead_raises(tmp_path):
    with pytest.raises(IsolineError, match=r"absent\.edf: cannot be read"):
        open_recording(tmp_path / "absent.edf")
    (tmp_path / "empty.edf").touch()
    with pytest.raises(IsolineError, match="is empty"):
        open_recording(tmp_path / "empty.edf")
    with pytest.raises(IsolineError, match="its leads are II, V5"):
        open_recording(write_edf(tmp_path / "a.edf", create_edf_leads(COUNTS))).read("V1")


def test_info_command_missing_unit_fails_until_unit_is_given(tmp_path):
    path = write_edf(
        tmp_path / "a.edf", create_edf_leads(COUNTS, unit=""), onsets_s=[*range(10), *range(70, 80)]
    )
    failed = CliRunner().invoke(main, ["info", str(path)])
    assert failed.exit_code == 1
    assert "a.edf: gives no unit for II. Give it with --unit" in failed.output
    info = json.loads(CliRunner().invoke(main, ["info", str(path), "--json", "--unit", "MV"]).output)
    assert (info["start"], info["duration_s"], info["gaps_s"]) == (START.isoformat(), 80, [[10, 70]])
    assert [(lead["name"], lead["fs_hz"]) for lead in info["leads"]] == [("II", 250), ("V5", 250)]
    assert "0:00:10 to 0:01:10" in CliRunner().invoke(main, ["info", str(path)]).output
