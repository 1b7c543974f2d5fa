from datetime import datetime

import pytest

from isoline.errors import IsolineError
from isoline.recordings.recording import Event
from isoline.review.holter.diary import DiaryEntry, merge_diary, read_diary_file
from tests.support.reviews import create_blank_recording

RECORDING = create_blank_recording(duration_s=30 * 3600.0, start=datetime(2024, 2, 13, 9))


@pytest.mark.parametrize(
    "text",
    [
        "time,text\n2024-02-13 18:30,pain\n",
        "Diary\n\nDate;Time;Symptom\n13.02.2024;18:30;pain\n;;\n",
        "TIME\tNote\n6:30 PM\tpain\n",
        "time_s,text\n34200,pain\n",
        "time,text\n+9:30,pain\n",
    ],
)
def test_read_diary_file_in_any_dialect_gives_same_entry(tmp_path, text):
    (path := tmp_path / "diary.csv").write_text(text)
    assert read_diary_file(path, RECORDING) == [DiaryEntry(34200.0, "pain")]


@pytest.mark.parametrize(
    ("time_text", "expected"),
    [("10:00", "several days"), ("2024-02-20 10:00", "outside the recording"), ("", "missing")],
)
def test_read_diary_file_with_unusable_time_names_line_and_cause(tmp_path, time_text, expected):
    (path := tmp_path / "diary.csv").write_text(f"time,text\n{time_text},pain\n")
    with pytest.raises(IsolineError, match=f"line 2.*{expected}"):
        read_diary_file(path, RECORDING)


def test_merge_diary_with_entry_near_press_describes_that_press():
    presses = [Event(time_s, "Button", is_button_press=True) for time_s in (100.0, 900.0)]
    merged = merge_diary(presses, [DiaryEntry(120.0, "pain"), DiaryEntry(500.0, "dizzy")])
    assert [(event.time_s, event.text) for event in merged] == [
        (100, "pain"),
        (500, "dizzy"),
        (900, "Button"),
    ]


@pytest.mark.parametrize("date_text", ["04/03/2024", "3/4/2024"])
def test_read_diary_file_with_ambiguous_date_takes_order_within_recording(tmp_path, date_text):
    recording = create_blank_recording(duration_s=86400.0, start=datetime(2024, 3, 4, 9))
    (path := tmp_path / "diary.csv").write_text(f'date,time,text\n{date_text},10:30,"chest\npain\0"\n')
    assert read_diary_file(path, recording) == [DiaryEntry(5400.0, "chest pain")]
