from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.recordings.formats.text import rows as text_rows_module
from isoline.recordings.read_options import MissingReadOptionError, ReadOptions
from tests.support.writers import (
    START,
    STEP_MV,
    format_text_rows,
    format_timestamps,
    generate_spike_counts,
    write_lines,
)

COUNTS = generate_spike_counts(8)
TIMES_S = np.arange(len(COUNTS)) / 250
SECONDS = [f"{time:.3f}" for time in TIMES_S]
ROWS = format_text_rows(COUNTS, SECONDS)
HEADER = "time_s,II (mV),V5 (mV)"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(text_rows_module, "TEXT_BLOCK_BYTES", 5000)


def write_and_open(tmp_path, *lines, newline="\n", **options):
    return open_recording(write_lines(tmp_path / "ecg.csv", *lines, newline=newline), ReadOptions(**options))


def convert_to_decimal_commas(rows):
    return [row.replace(",", ";").replace(".", ",") for row in rows]


def build_timed_lines(times, header="Time"):
    return [f"{header},II (mV),V5 (mV)", *format_text_rows(COUNTS, list(map(str, times)))]


VARIANTS = {
    "clean": [HEADER, *ROWS],
    "semicolons and decimal commas": convert_to_decimal_commas([HEADER, *ROWS]),
    "quoted decimal commas": [
        HEADER,
        *('"' + row.replace(";", '","') + '"' for row in convert_to_decimal_commas(ROWS)),
    ],
    "tabs": [row.replace(",", "\t") for row in [HEADER, *ROWS]],
    "spaces": ["# time(s)  II (mV)  V5 (mV)", *("  " + row.replace(",", "   ") for row in ROWS)],
    "title and footer": ["\ufeffWard 3 export,,", "2024,,", "", HEADER.upper(), *ROWS, ",,", "Total,12.5,3"],
    "empty rows and a repeated header": [HEADER, "", *ROWS[:900], ",,", HEADER, "", *ROWS[900:]],
    "trailing separators": [row + ",," for row in [HEADER, *ROWS]],
    "a row of units": ["'Elapsed time','II','V5'", "'seconds','mV','mV'", *ROWS],
    "microvolts": [
        "t [ms];ecg_ii_uV;V5 in µV",
        *format_text_rows(COUNTS, list(map(str, range(0, 8000, 4))), ";", 5),
    ],
    "an index and a note": [f",{HEADER},note", *(f"{index},{row},ok" for index, row in enumerate(ROWS))],
    "metadata and a column of names": [
        "fs,250",
        "id,17",
        f"device,{HEADER}",
        *(f"H10,{row}" for row in ROWS),
    ],
    "a stated rate": ["Sampling rate: 250 Hz", "Unit: mV", "II,V5", *format_text_rows(COUNTS)],
    "a counter and a stated rate": ["fs,250", *build_timed_lines(range(len(COUNTS)), "sample")],
    "unnamed milliseconds": build_timed_lines(range(0, 8000, 4)),
    "ISO timestamps": build_timed_lines(format_timestamps(TIMES_S)),
    "day-first timestamps": build_timed_lines(format_timestamps(TIMES_S, "%d/%m/%Y %H:%M:%S.%f")),
    "clock times": build_timed_lines(format_timestamps(TIMES_S, "%H:%M:%S.%f")),
    "midnight": build_timed_lines(format_timestamps(TIMES_S + 5390, "%H:%M:%S.%f")),
    "timestamps to the second": build_timed_lines(
        timestamp[:19] for timestamp in format_timestamps(TIMES_S + 0.5)
    ),
    "a timestamp per packet": build_timed_lines(
        time if index % 25 == 0 else "" for index, time in enumerate(SECONDS)
    ),
    "outlier timestamps": build_timed_lines([*SECONDS[:14], -0.025, *SECONDS[15:900], 500, *SECONDS[901:]]),
    "jitter": build_timed_lines(TIMES_S + np.random.default_rng(0).uniform(0, 0.006, len(TIMES_S))),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_open_recording_any_text_variant_gives_same_recording(tmp_path, variant):
    recording = write_and_open(tmp_path, *VARIANTS[variant])
    assert [(lead.name, lead.fs_hz) for lead in recording.leads] == [("II", 250), ("V5", 250)]
    assert (recording.duration_s, recording.gaps_s) == (8, ())
    assert_allclose(recording.read("V5"), COUNTS[:, 1] * STEP_MV, atol=1e-6)


@pytest.mark.parametrize("newline", ["\r\n", "\r", "\r\r\n"])
def test_read_any_line_ending_gives_same_samples(tmp_path, newline):
    assert_allclose(
        write_and_open(tmp_path, HEADER, *ROWS, newline=newline).read("II"), COUNTS[:, 0] * STEP_MV, atol=1e-6
    )


@pytest.mark.parametrize(
    ("lines", "start"),
    [
        (VARIANTS["ISO timestamps"], START),
        (VARIANTS["day-first timestamps"], START),
        (build_timed_lines(format_timestamps(TIMES_S, "%d.%m.%Y,%H:%M:%S.%f"), "Date,Time"), START),
        (
            build_timed_lines(1_700_000_000_000 + 4 * np.arange(2000)),
            datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC),
        ),
        (["Start time,14 Mar 2024 22:30:05", HEADER, *ROWS], START),
        (["Start date,2024-03-14", "Start time,22:30:05", HEADER, *ROWS], START),
        (["Start time,01/02/2024 22:30:05", HEADER, *ROWS], None),
        (VARIANTS["clock times"], None),
    ],
)
def test_start_any_spelling_is_parsed_or_none(tmp_path, lines, start):
    assert write_and_open(tmp_path, *lines).start == start


@pytest.mark.parametrize("quote", ["", '"'])
def test_open_recording_apple_watch_with_decimal_commas_parses_all_fields(tmp_path, quote):
    microvolts = COUNTS[:, 0] * 5.001
    recording = write_and_open(
        tmp_path,
        *("Name,Zoë Example", 'Geburtstag,"2. Mai 1951"', "Aufzeichnungsdatum,2024-03-14 22:30:05 +0100"),
        *('Messrate,"512,469 Hertz"', "", "Ableitung,Ableitung I", "Einheit,µV", ""),
        *(f"{quote}{value:.3f}{quote}".replace(".", ",") for value in microvolts),
    )
    assert (recording.lead_names, recording.leads[0].fs_hz) == (("I",), 512.469)
    assert (recording.patient.name, recording.start.isoformat()) == (
        "Zoë Example",
        "2024-03-14T22:30:05+01:00",
    )
    assert_allclose(recording.read("I"), microvolts / 1000, atol=1e-6)


@given(
    fs_hz=st.sampled_from([128, 130.16, 250, 360, 500, 512]),
    digits=st.sampled_from([3, 6]),
    lost=st.tuples(st.integers(50, 1500), st.integers(3, 400)),
)
@example(fs_hz=130.16, digits=3, lost=(50, 3))
def test_timestamps_with_lost_rows_give_rate_and_gaps(tmp_path_factory, fs_hz, digits, lost):
    lines = build_timed_lines(np.round(np.arange(len(COUNTS)) / fs_hz, digits), "time_s")
    first, lost_count = lost
    stop = first + lost_count
    recording = write_and_open(tmp_path_factory.mktemp("text"), *lines[: first + 1], *lines[stop + 1 :])
    expected = COUNTS[:, 0] * STEP_MV
    expected[first:stop] = np.nan
    assert recording.leads[0].fs_hz == pytest.approx(fs_hz, rel=2e-4)
    assert_allclose(recording.read("II"), expected, atol=1e-6)


def test_read_missing_values_are_nan_at_their_index(tmp_path):
    rows = [*ROWS[:500], *(f"{time},,NaN" for time in SECONDS[500:1000]), *ROWS[1000:]]
    recording = write_and_open(tmp_path, HEADER, *rows)
    assert (recording.gaps_s, recording.duration_s) == (((2, 4),), 8)
    assert np.isnan(recording.read("II", 2, 4)).all()


@pytest.mark.parametrize("stop", [1010, None])
def test_read_clock_reset_keeps_row_order(tmp_path, stop):
    times = TIMES_S + 5000
    times[1000:stop] -= 3600
    recording = write_and_open(tmp_path, *build_timed_lines(times, "time_s"))
    assert_allclose(recording.read("II"), COUNTS[:, 0] * STEP_MV, atol=1e-6)
    assert "jump back by 3,600.0 s" in recording.notes[0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([HEADER, *ROWS[:900], "3.600,#REF!,1", *ROWS[901:]], "line 902: '#REF!' is not a number"),
        ([HEADER, *ROWS[:3], "0.012,1,oops", *ROWS[4:]], "line 5: 'oops' is not a number"),
        ([HEADER, *ROWS[:900], "3,600,0,1,2,5", *ROWS[901:]], "line 902 has more cells"),
        ([HEADER, "0,#DIV/0!,1", *ROWS[1:]], "line 2: .#DIV/0!. is not a number"),
        (build_timed_lines(np.cumsum([0.02] * 1000 + [0.015] * 1000), "time_s"), "changes its sampling rate"),
        ([HEADER, *ROWS[::-1]], "run backwards"),
        ([HEADER, *np.random.default_rng(0).permutation(ROWS)], "backwards|out of order|rate"),
        (
            [
                "fs,250",
                "II_mV,V5_mV",
                *format_text_rows(COUNTS[:50]),
                *[","] * 50,
                *format_text_rows(COUNTS[50:]),
            ],
            "50 empty rows",
        ),
        (format_text_rows(COUNTS + 1000, scale=1), "two leads or one number with a decimal comma"),
        (["Dear colleague,", "please find attached"], "nor a table of samples"),
    ],
)
def test_open_recording_invalid_or_ambiguous_text_raises_with_cause(tmp_path, lines, cause):
    with pytest.raises(IsolineError, match=f"ecg.csv.*({cause})"):
        write_and_open(tmp_path, *lines)


@pytest.mark.parametrize("times", [range(2000), ["1.71492E+18"] * 2000])
def test_open_recording_unusable_time_column_requires_rate_option(tmp_path, times):
    with pytest.raises(MissingReadOptionError) as raised:
        write_and_open(tmp_path, *build_timed_lines(times))
    assert raised.value.option_name == "rate_hz"
    assert write_and_open(tmp_path, *build_timed_lines(times), rate_hz=500).duration_s == 4
