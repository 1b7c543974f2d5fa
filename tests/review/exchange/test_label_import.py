import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.review.exchange.label_import import import_labels
from isoline.review.exchange.st_notation import Note, write_notes
from isoline.review.labels import compute_settled_labels
from isoline_app.cli import main
from tests.support.reviews import create_blank_recording, open_session, summarize_marks

CLEAN_TABLE = "onset_s,offset_s,kind\n100.5,200,ischemic\n1000,1200.25,rate_related\n"


def run_cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.fixture
def write_labels(tmp_path):
    def write(text, name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_TABLE,
        "\ufeffLabels, ward 4\r\n\r\nOnset (s);Offset (s);Kind\r\n"
        "100,5;200;Ischaemic\r\n;;\r\n1000;1200,25;Rate related\r\n",
        "kind\toffset_s\tonset_s\nRATE-RELATED\t0:20:00.25\t0:16:40\nischemic\t200\t100.5\n",
    ],
)
def test_import_labels_table_variants_give_same_episodes(store, write_labels, text):
    episodes = import_labels(store, create_blank_recording(), write_labels(text), "Reader A").episodes
    assert [(episode.onset_s, episode.offset_s, episode.kind) for episode in episodes] == [
        (100.5, 200, "ischemic"),
        (1000, 1200.25, "rate_related"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN_TABLE + "300,250,ischemic\n", "line 4: offset_s"),
        (CLEAN_TABLE + "300,350,infarct\n", "is not one of"),
        ("onset_s,offset_s,kind\n100000,200000,ischemic\n", "past the end"),
        ("recording,onset_s,offset_s,kind\nR0123456789,1,50,ischemic\n", "other recordings"),
        ("reviewer,onset_s,offset_s,kind\nA,1,50,ischemic\nB,1,50,ischemic\n", "labels of A, B"),
    ],
)
def test_import_labels_invalid_table_raises_and_saves_nothing(store, write_labels, text, cause):
    with pytest.raises(IsolineError, match=cause):
        import_labels(store, create_blank_recording(), write_labels(text), "Reader A", complete=True)
    assert store.recordings.list_all() == []


def test_import_labels_repeated_is_idempotent_and_corrected_file_replaces(store, write_labels):
    for _ in range(2):
        import_labels(store, create_blank_recording(), write_labels(CLEAN_TABLE), "Reader A", complete=True)
    assert len({decision.step for decision in store.decisions.list_history(1)}) == 1
    corrected = write_labels("onset_s,offset_s,kind\n500,600,ischemic\n550,700,ischemic\n")
    import_labels(store, create_blank_recording(), corrected, "Reader A", complete=True)
    session = open_session(store)
    assert (summarize_marks(session), session.clear_spans) == (
        [(500, 700, "confirmed")],
        ((0, 500), (700, 7200)),
    )
    session.undo()
    assert len(session.episodes) == 2


def test_import_command_labels_over_gaps_are_not_settled(store, data):
    record = data / "ltstdb" / "s20021"
    result = run_cli(
        "import", record, f"{record}.sta", "--reviewer", "Experts", "--complete", "--patient", "s2002"
    )
    assert "16 confirmed ischemic" in result.output
    (stored,) = store.recordings.list_all()
    settled = compute_settled_labels(store, stored)
    assert (len(settled.episodes), stored.patient.number) == (13, "s2002")
    recording = open_recording(record)
    for onset_s, offset_s in settled.positive | settled.negative:
        assert np.isfinite(recording.read(0, onset_s, offset_s)).all()


def test_import_labels_beat_annotation_file_raises(store, data):
    record = data / "ltstdb" / "s20021"
    with pytest.raises(IsolineError, match="no ST annotations"):
        import_labels(store, open_recording(record), f"{record}.atr", "Experts", complete=True)


def test_import_labels_annotation_before_start_raises(store, tmp_path):
    path = tmp_path / "x.sta"
    write_notes(path, [Note(10, "(ST0-"), Note(20, "ST0-)")], 250)
    skip_2500, skip_minus_2500 = b"\x00\xec\x00\x00\xc4\x09", b"\x00\xec\xff\xff\x3c\xf6"
    path.write_bytes(path.read_bytes().replace(skip_2500, skip_minus_2500, 1))
    with pytest.raises(IsolineError, match="before the recording's start"):
        import_labels(store, create_blank_recording(), path, "Reader A")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    edits=st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), min_size=1, max_size=20),
    truncated_count=st.integers(0, 3),
)
def test_import_labels_mutated_file_gives_valid_episodes_or_isoline_error(
    store, data, write_labels, edits, truncated_count
):
    content = bytearray((data / "ltstdb" / "s20021.sta").read_bytes())
    for position, value in edits:
        content[position % len(content)] = value
    try:
        summary = import_labels(
            store,
            create_blank_recording(duration_s=9e4),
            write_labels(content[: len(content) - truncated_count], "x.sta"),
            "A",
        )
    except IsolineError as error:
        assert "x.sta" in str(error)
    else:
        assert all(
            0 <= episode.onset_s <= episode.extremum_s <= episode.offset_s <= 9e4
            for episode in summary.episodes
        )
