import math

import numpy as np
import pytest
import wfdb

from isoline.analysis.results import EpisodeKind
from isoline.review.exchange.st_notation import (
    LeadSpan,
    Note,
    merge_leads,
    parse_notes,
    read_notes,
    read_st_annotations,
    write_notes,
)


def parse_texts(*texts):
    return parse_notes([Note(100.0 * number, text) for number, text in enumerate(texts, 1)], end_s=1000)


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (("(st0-51", "ast0-200", "st0-50)"), EpisodeKind.ISCHEMIC),
        (("(rtst0-51", "artst0-200", "rtst0-50)"), EpisodeKind.RATE_RELATED),
        (("(ST0-\0junk", "AST0-200\0", "ST0-)"), EpisodeKind.ISCHEMIC),
        (("(st0-", "ast0-200", "st0-)"), EpisodeKind.AXIS_SHIFT),
    ],
)
def test_parse_notes_either_notation_gives_episode_and_kind(texts, kind):
    (episode,) = parse_texts(*texts, "(T0+", "GRST0", "LRST0+42").episodes
    assert (episode.onset_s, episode.extremum_s, episode.offset_s) == (100, 200, 300)
    assert (episode.kind, episode.peak_uv) == (kind, -200)


def test_parse_notes_missing_ends_extend_to_record_boundaries():
    first, last = parse_texts("ast0-90", "st0-50)", "(st0+51").episodes
    assert (first.onset_s, first.has_onset, first.offset_s) == (0, False, 200)
    assert (last.onset_s, last.offset_s, last.has_offset) == (300, 1000, False)
    assert math.isnan(last.peak_uv)


def test_parse_notes_point_marks_and_unreadable_spans_are_returned():
    annotations = parse_texts("sst0", "sccst1", "(urd0", "urd0)", "(urd1")
    assert [mark.time_s for mark in (*annotations.axis_shifts, *annotations.conduction_changes)] == [100, 200]
    assert annotations.unreadable == (LeadSpan(300, 400, 0), LeadSpan(500, 1000, 1))


def test_merge_leads_real_record_keeps_most_deviated_lead(data):
    annotations = read_st_annotations(data / "edb" / "e1304.atr")
    (merged,) = merge_leads(annotations.episodes)
    assert len(annotations.episodes) == 2
    assert (merged.onset_s, merged.offset_s) == (519424 / 250, 820333 / 250)
    assert (merged.leads, merged.peak_uv) == ((1, 0), -450)
    assert {span.lead for span in annotations.unreadable} == {0, 1}


@pytest.mark.parametrize("fs_hz", [250.0, 130.1634])
def test_write_notes_bytes_equal_those_of_wfdb(tmp_path, fs_hz):
    samples, texts = [0, 1023, 2047, 2047, 300_000_000], ["(ST0-", "AST0-200", "ST0-)", "#blind", "(rtst1"]
    notes = [Note(sample / fs_hz, text) for sample, text in zip(samples, texts, strict=True)]
    write_notes(tmp_path / "own.st", notes, fs_hz)
    annotation = wfdb.Annotation(
        "a", "st", sample_indices=np.array(samples), symbols=list('sss"s'), notes=texts, fs=fs_hz
    )
    wfdb.write_annotations(tmp_path / "reference.st", annotation)
    assert (tmp_path / "own.st").read_bytes() == (tmp_path / "reference.st").read_bytes()


def test_write_notes_comment_at_start_is_read_back(tmp_path):
    write_notes(tmp_path / "a.st", [Note(0, "(ST0-"), Note(0, "#blind")], 250)
    assert read_notes(tmp_path / "a.st")[0] == [Note(0.004, "(ST0-"), Note(0.004, "#blind")]
