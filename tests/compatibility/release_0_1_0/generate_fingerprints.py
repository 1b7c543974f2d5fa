"""Writes formats.tar.xz, a small recording of each format, and fingerprints.json, the release's digests.

This script runs against release 0.1.0 only, so keep its imports and names out of any refactoring:

    git worktree add /tmp/release 7e45064
    export PYTHONPATH=/tmp/release:/tmp/release/engine:/tmp/release/app:/tmp/release/resources
    ISOLINE_DATA=... python tests/compatibility/release_0_1_0/generate_fingerprints.py
"""

import json
import os
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import wfdb
from generator_support import OUTPUT_DIRECTORY, check_release, write_archive, write_json

import isoline
from tests.support import writers
from tests.support.writers import START, edf_channel, edf_leads, text_rows, write_edf, write_lines, write_wfdb

COUNTS = np.tile(writers.spiky_counts(1), (4, 1))
TIMES_S = np.arange(len(COUNTS)) / 250
TIMED_ROWS = text_rows(COUNTS, [f"{time_s:.3f}" for time_s in TIMES_S])
MICROVOLTS = (5 * COUNTS[:, 0]).tolist()


def write_edf_files(directory):
    leads = edf_leads(COUNTS)
    write_edf(directory / "plain.edf", leads)
    write_edf(directory / "continuous.edf", leads, onsets_s=range(4))
    write_edf(directory / "discontinuous.edf", leads, onsets_s=[0, 1, 10, 11], variant="EDF+D")
    write_edf(directory / "24_bit.bdf", leads, onsets_s=range(4), bdf=True, variant="BDF+C")
    write_edf(directory / "single_channel.edf", edf_leads(COUNTS, ["ECG II"], samples=125), record_s=0.5)
    # Above 4 MiB the fingerprint samples blocks instead of reading every byte.
    write_edf(directory / "sampled_blocks.edf", edf_leads(np.tile(COUNTS, (1200, 1))))
    # Text that needs escapes or another encoding, and numbers that are NaN or take an exponent.
    extra_channels = [
        edf_channel("it's \\ \t", COUNTS[:, 0], unit="µV", low="", high="1e-05"),
        edf_channel("'a' \"b\"", COUNTS[:, 0], unit="µV".encode().decode("latin-1"), low="-0", high="1e16"),
    ]
    write_edf(directory / "unusual_header.edf", [*leads, *extra_channels])


def write_wfdb_files(directory):
    write_wfdb(directory / "single.hea", COUNTS)
    write_wfdb(directory / "defaults.hea", COUNTS, calibration="0", tail="")
    write_wfdb(directory / "baseline.hea", COUNTS, fs_hz=128.5, calibration="0.2(-12)/µV")
    write_lines(directory / "segmented.hea", "segmented/3 2 250", "single 1000", "~ 125", "defaults 1000")
    write_lines(
        directory / "skewed.hea",
        "skewed 2 125",
        "single.dat 16x2 200/mV 16 3 0 0 0 II",
        "single.dat 16x2:4 200/mV 16 0 0 0 0 V5",
    )
    header = (directory / "single.hea").read_text() + "# comment\n"
    (directory / "latin_1.hea").write_bytes(header.replace("V5", "Dérivation").encode("latin-1"))
    record = wfdb.read_record(directory / "single", layout="expanded", kind="digital")
    wfdb.write_record(directory / "archive.wfdb", record)
    wfdb.write_record(directory / "json_header", record, header_encoding="json")


def write_text_files(directory):
    nanoseconds = [7_692_308 * index for index in range(len(COUNTS))]
    stamps = writers.stamps(np.array(nanoseconds) / 1e9)
    files = {
        "time_column.csv": ["time_s,II (mV),V5 (mV)", *TIMED_ROWS],
        "no_header.csv": text_rows(COUNTS[:, :1]),
        "stated_rate.csv": ["Sampling rate: 250 Hz", "Unit: mV", "II,V5", *text_rows(COUNTS)],
        "unit_row.csv": ["'Elapsed time','II','V5'", "'seconds','mV','mV'", *TIMED_ROWS],
        "decimal_commas.csv": [
            "\ufeffTitle;;",
            "Zeit (s);II (mV);V5 (mV)",
            *(row.replace(",", ";").replace(".", ",") for row in TIMED_ROWS),
        ],
        "spaces.txt": ["# time(s)  II (mV)  V5 (mV)", *(row.replace(",", "  ") for row in TIMED_ROWS)],
        "apple_watch.csv": [
            *("Name,Test Patient", "Sample Rate,513.625 hertz", "", "Lead,Lead I", "Unit,µV", ""),
            *map(str, MICROVOLTS),
        ],
        "polar_ecg_logger.csv": [
            "time,ecg,hr,rr",
            *(f"{17 * 10**17 + ns},{uv / 1000},," for ns, uv in zip(nanoseconds, MICROVOLTS, strict=True)),
        ],
        "polar_sensor_logger.txt": [
            "Phone timestamp;sensor timestamp [ns];timestamp [ms];ecg [uV]",
            *(f"{stamps[row]};{ns};{ns / 1e6};{MICROVOLTS[row]}" for row, ns in enumerate(nanoseconds)),
        ],
    }
    for name, lines in files.items():
        write_lines(directory / name, *lines)
    lines = ["time_s,II (mV),Température", *TIMED_ROWS]
    (directory / "latin_1.csv").write_bytes("\r\n".join([*lines, ""]).encode("latin-1"))


def write_multi_file_recordings(directory):
    for index, onset_s in enumerate((0, 4, 600)):
        start = START + timedelta(seconds=onset_s)
        write_edf(directory / f"edf_parts/{index}.edf", edf_leads(COUNTS + index), start=start)
        write_wfdb(
            directory / f"wfdb_parts/part{index}.hea",
            COUNTS + index,
            fs_hz=257,
            tail=f"{len(COUNTS)} {start:%H:%M:%S %d/%m/%Y}",
        )
        (directory / "text_parts").mkdir(exist_ok=True)
        rows = text_rows(COUNTS + index, writers.stamps(TIMES_S + 1.03 * onset_s))
        write_lines(directory / f"text_parts/{index}.csv", "Time,II (mV),V5 (mV)", *rows)


def compute_generated_fingerprints(directory):
    options = isoline.ReadOptions(unit="mV", rate_hz=250)
    paths = [path for path in sorted(directory.iterdir()) if path.suffix != ".dat"]
    return {path.name: isoline.open_recording(path, options).fingerprint for path in paths}


def compute_real_fingerprints(directory):
    fingerprints = {}
    for name in sorted(json.loads((directory / "expected.json").read_text())["files"]):
        with suppress(isoline.IsolineError):
            fingerprints[name] = isoline.open_recording(directory / name).fingerprint
    return fingerprints


def main():
    check_release()
    with TemporaryDirectory() as temporary:
        os.environ["ISOLINE_WORKSPACE"] = f"{temporary}/workspace"
        directory = Path(temporary, "formats")
        write_edf_files(directory)
        write_wfdb_files(directory)
        writers.write_ishne(directory / "ishne.ecg", COUNTS)
        write_text_files(directory)
        write_multi_file_recordings(directory)
        fingerprints = {
            "generated": compute_generated_fingerprints(directory),
            "real": compute_real_fingerprints(Path(os.environ["ISOLINE_DATA"], "formats")),
        }
        write_archive(directory, OUTPUT_DIRECTORY / "formats.tar.xz")
    write_json(fingerprints, OUTPUT_DIRECTORY / "fingerprints.json")


if __name__ == "__main__":
    main()
