import csv
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoline import IsolineError
from isoline.common.csv_tables import read_table, write_table

KINDS = {"ischemic": 0, "rate_related": 1}


def write_and_read(tmp_path, text, *columns):
    path = tmp_path / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, columns)


@pytest.mark.parametrize(
    "text",
    [
        "onset_s,kind\n1234.5,ischemic\n60,rate_related\n",
        "\ufeffOnset (s);KIND\r\n1234,5;Ischemic\r\n60;Rate related\r\n",
        "Labels, first pass\n\nsep=;\nkind;onset_s;;\nischemic;1.234,5;;\n;;;\nrate-related;60;;\n",
        'onset_s\tnote\tkind\r"1,234.5" \t"two\nlines"\tischemic\r 60.0 \t\tRATE_RELATED',
        "onset_s | kind\n1 234,5 | ischemic\nonset_s | kind\n6e1 | rate_related\n",
        ",onset_s,kind\n,0:20:34.5,ischemic\n,00:01:00,rate_related\n",
    ],
)
def test_read_table_any_dialect_gives_same_values(tmp_path, text):
    rows = write_and_read(tmp_path, text, "onset_s", "kind")
    assert [(row.parse_seconds("onset_s"), row.parse_choice("kind", KINDS)) for row in rows] == [
        (1234.5, 0),
        (60, 1),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("onset_s;kind\n1.234;ischemic\n", "line 2: onset_s '1.234' could be 1.234 or 1234"),
        ('onset_s,kind\n"1,234",ischemic\n', "could be 1.234 or 1234"),
        ("onset_s,kind\n12,5,ischemic\n", "line 2 has more cells"),
        ("onset_s,kind\n12:30,ischemic\n", "h:mm:ss"),
        ("onset_s,kind\n1e999,ischemic\n", "not a number"),
        ("onset_s,kind\n1,other\n", "not one of: ischemic, rate_related"),
        ('onset_s,kind\n1,"ischemic\n2,ischemic\n', "quotation marks"),
        ("onset_s,onset_s,kind\n", "two columns"),
        ("start,kind\n", "no column onset_s"),
        ("", "is empty"),
        ("onset_s,kind\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_read_table_invalid_or_ambiguous_input_raises_with_cause(tmp_path, text, cause):
    with pytest.raises(IsolineError, match=f"labels.csv.*{cause}"):
        [
            (row.parse_seconds("onset_s"), row.parse_choice("kind", KINDS))
            for row in write_and_read(tmp_path, text, "onset_s", "kind")
        ]


def test_row_ambiguous_cell_is_resolved_by_other_cells(tmp_path):
    first, _ = write_and_read(tmp_path, "n;day\n1.234;01/02/2024\n0,5;13/02/2024\n", "n", "day")
    assert (first.parse_number("n"), first.parse_datetime("day")) == (1234, datetime(2024, 2, 1))


@pytest.mark.parametrize(
    "text", ["2024-02-01 14:30", "1.2.2024 14:30:00", "1 Feb 2024 2:30 PM", "2024/02/01T14:30"]
)
def test_row_any_date_spelling_gives_same_timestamp(tmp_path, text):
    (row,) = write_and_read(tmp_path, f"day\n{text}\n", "day")
    assert row.parse_datetime("day") == datetime(2024, 2, 1, 14, 30)


@pytest.mark.parametrize(
    ("text", "cause"), [("01/02/2024", "day/month or month/day"), ("14:30", "complete date")]
)
def test_row_ambiguous_or_incomplete_date_raises(tmp_path, text, cause):
    (row,) = write_and_read(tmp_path, f"day\n{text}\n", "day")
    with pytest.raises(IsolineError, match=cause):
        row.parse_datetime("day")


def test_write_table_missing_value_and_formula_are_empty_and_escaped(tmp_path):
    path = tmp_path / "out.csv"
    write_table(
        path, list("abcdefg"), [[None, np.float32("nan"), "=1+1", " @x", np.float32(-0.1), "-5", True]]
    )
    assert list(csv.reader(path.read_text().splitlines()))[1] == [
        "",
        "",
        "'=1+1",
        "' @x",
        "-0.1",
        "-5",
        "yes",
    ]


@given(text=st.text("=+-@'\",;\n aµ1").map(str.strip))
def test_write_table_any_text_round_trips(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("table") / "out.csv"
    write_table(path, ["number", "comment"], [[1, text]])
    assert [row.get_text("comment") for row in read_table(path, ["number", "comment"])] == [text]
