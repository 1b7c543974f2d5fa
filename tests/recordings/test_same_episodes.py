"""One real recording gives the same episodes at the same clock times, however it is written."""

from datetime import timedelta

import numpy as np
import pytest
import wfdb

import isoline
from isoline.recordings.read_options import ReadOptions
from tests.support.writers import (
    START,
    STEP_MV,
    create_edf_channel,
    create_edf_leads,
    format_text_rows,
    format_timestamps,
    write_edf,
    write_ishne,
    write_lines,
    write_wfdb,
)

DURATION_S = 3600
GAP_START_S, GAP_STOP_S = 300, 420
RECORDS = np.r_[:GAP_START_S, GAP_STOP_S:DURATION_S]
IS_RECORDED = np.isin(np.arange(250 * DURATION_S) // 250, RECORDS)
INVALID_COUNT = -32768


def write_single_lead_edf(directory, counts, fields=None, **main_fields):
    return write_edf(directory / "a.edf", create_edf_leads(counts, ("V5",), **fields or {}), **main_fields)


def write_nonstandard_edf(directory, counts):
    leads = create_edf_leads(counts, ("ECG V5",), unit="µV", low="-163840", high="163835,0")
    others = [
        create_edf_channel("ECG II", counts[:, 0], high=-163.84),
        create_edf_channel("Resp", counts[:, 0], 0),
    ]
    path = write_edf(directory / "ä.edf", leads + others, records=-1, time="22:30:05", patient="A1 F X Zoë")
    path.write_bytes(path.read_bytes() + b"half a record")
    return path


def create_wfdb_writer(storage_format):
    def write(directory, counts):
        wfdb.wrsamp(
            "a", 250, ["mV"], ["V5"], d_signal=counts, fmt=[storage_format], adc_gain=[200], baseline=[0],
            base_datetime=START, write_dir=str(directory),
        )  # fmt: skip
        return directory / "a.hea"

    return write


def write_wfdb_segments(directory, counts):
    before, after = counts[: 250 * GAP_START_S], counts[250 * GAP_STOP_S :]
    write_wfdb(directory / "one.hea", before, labels=["V5"])
    write_wfdb(directory / "two.hea", 2 * after, labels=["V5"], calibration="400/mV")
    record = f"a/3 1 250 {len(counts)} {START:%H:%M:%S %d/%m/%Y}"
    return write_lines(
        directory / "a.hea", record, f"one {len(before)}", f"~ {(~IS_RECORDED).sum()}", f"two {len(after)}"
    )


def write_multi_file_recording(directory, counts):
    for first, stop in ((0, GAP_START_S), (GAP_STOP_S, 3000), (3000, DURATION_S)):
        leads = create_edf_leads(counts[250 * first : 250 * stop], ("V5",))
        write_edf(directory / f"parts/{first}.edf", leads, start=START + timedelta(seconds=first))
    return directory / "parts"


def write_sensor_logger(directory, counts):
    rows = np.flatnonzero(IS_RECORDED)
    times = [
        f"{timestamp};{599630059061536896 + 4_000_000 * row}"
        for timestamp, row in zip(format_timestamps(rows / 250), rows.tolist(), strict=True)
    ]
    header = "Phone timestamp;sensor timestamp [ns];V5 [uV]"
    return write_lines(directory / "a.txt", header, *format_text_rows(counts[IS_RECORDED], times, ";", 5))


def write_apple_watch(directory, counts):
    metadata = f"Recorded Date,{START}", "Sample Rate,250 hertz", "Lead,V5", "Unit,mV"
    return write_lines(
        directory / "a.csv", *metadata, *(row.replace(".", ",") for row in format_text_rows(counts))
    )


CONTINUOUS_WRITERS = {
    "EDF": write_single_lead_edf,
    "nonstandard EDF": write_nonstandard_edf,
    "EDF with a record count of 0": lambda directory, counts: write_single_lead_edf(
        directory, counts, records=0
    ),
    "EDF with a record count too low": lambda directory, counts: write_single_lead_edf(
        directory, counts, records=100
    ),
    "EDF with a wrong unit and no date": lambda directory, counts: write_single_lead_edf(
        directory, counts, {"unit": "V"}, recording="Startdate X"
    ),
    "BDF+C": lambda directory, counts: write_single_lead_edf(
        directory, counts, bdf=True, onsets_s=range(DURATION_S)
    ),
    "WFDB 212": create_wfdb_writer("212"),
    "WFDB FLAC": create_wfdb_writer("516"),
    "Apple Watch": write_apple_watch,
}
GAP_WRITERS = {
    "EDF+D": lambda directory, counts: write_single_lead_edf(
        directory, counts[IS_RECORDED], onsets_s=RECORDS, variant="EDF+D"
    ),
    "EDF+C with a sub-second start": lambda directory, counts: write_single_lead_edf(
        directory, counts[IS_RECORDED], onsets_s=RECORDS + 0.5
    ),
    "WFDB segments": write_wfdb_segments,
    "ISHNE": lambda directory, counts: write_ishne(
        directory / "a.ecg", mask_gap(counts), codes=[15], samples=7
    ),
    "multiple files": write_multi_file_recording,
    "Polar Sensor Logger": write_sensor_logger,
}


def mask_gap(counts):
    return np.where(IS_RECORDED[:, None], counts, INVALID_COUNT)


def find_episodes_by_clock_time(path, options=None, start_offset_s=0.0):
    recording = isoline.open_recording(path, options)
    start = recording.start - timedelta(seconds=start_offset_s)
    return [
        (
            *(
                start + timedelta(seconds=time_s)
                for time_s in (episode.onset_s, episode.extremum_s, episode.offset_s)
            ),
            episode.kind,
            round(episode.peak_uv),
        )
        for episode in isoline.analyze(recording).episodes
    ]


@pytest.fixture(scope="module")
def counts(data):
    return np.round(isoline.open_recording(data / "edb/e0103").read("MLIII") / STEP_MV).astype(int)[:, None]


@pytest.fixture(scope="module")
def expected(counts, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plain")
    return [
        find_episodes_by_clock_time(write_wfdb(directory / "a.hea", samples, labels=["V5"]))
        for samples in (counts, mask_gap(counts))
    ]


@pytest.mark.parametrize("variant", CONTINUOUS_WRITERS | GAP_WRITERS)
def test_analyze_any_file_format_finds_same_episodes(tmp_path, counts, expected, variant):
    path = (CONTINUOUS_WRITERS | GAP_WRITERS)[variant](tmp_path, counts)
    options = ReadOptions(unit="mV", start=START) if "wrong unit" in variant else None
    episodes = find_episodes_by_clock_time(
        path, options, start_offset_s=0.5 if "sub-second" in variant else 0.0
    )
    assert episodes
    assert episodes == expected[variant in GAP_WRITERS]
