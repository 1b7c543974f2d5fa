"""The files that users reported, and one real recording as different recorders would write it."""

import numpy as np
import pytest
from scipy import signal

import isoline
from isoline import IsolineError, ReadOptions
from isoline.analysis.finding_types import FindingKind
from isoline.analysis.findings.conclusion import Conclusion
from isoline.review.exchange.label_files import read_annotations
from tests.support.hospital_writers import write_aecg, write_dicom
from tests.support.signals import create_recording, measure_all_rows
from tests.support.writers import STEP_MV, create_edf_leads, format_text_rows, write_edf, write_lines

CALIBRATION_S = 120
LABELS = ("V4", "MLIII")


def write_counts(directory, counts):
    return write_lines(directory / "a.csv", "fs: 250", ",".join(LABELS), *format_text_rows(counts, scale=1))


def write_electrode_pairs(directory, counts):
    common_mode = np.round(300 * np.sin(np.arange(len(counts)) / 70)).astype(int)[:, None]
    electrodes = np.hstack([common_mode + counts // 2, common_mode + counts // 2 - counts])
    return write_edf(directory / "a.edf", create_edf_leads(electrodes, ("V4+", "MLIII+", "V4-", "MLIII-")))


def write_after_calibration(directory, counts):
    pulses = np.tile(np.repeat([200, 0], [50, 200]), CALIBRATION_S)
    return write_edf(
        directory / "a.edf", create_edf_leads(np.vstack([np.c_[pulses, pulses], counts]), LABELS)
    )


def write_filtered(directory, counts):
    filtered = signal.lfilter(*signal.butter(1, 0.7, "high", fs=250), counts, axis=0).round()
    return write_edf(directory / "a.edf", create_edf_leads(filtered, LABELS, prefilter="HP:0.7Hz 1st order"))


WRITERS = {
    "DICOM": lambda directory, counts: write_dicom(directory / "a.dcm", counts, LABELS),
    "aECG": lambda directory, counts: write_aecg(directory / "a.xml", counts, LABELS),
    "counts": write_counts,
    "electrode pairs": write_electrode_pairs,
    "calibration": write_after_calibration,
    "high-pass": write_filtered,
}


def find_deep_episodes(recording):
    """An episode at the detection threshold may come or go with a change of a few microvolts."""
    return [episode for episode in isoline.analyze(recording).episodes if abs(episode.peak_uv) >= 100]


@pytest.fixture(scope="module")
def plain_recording(data):
    return isoline.open_recording(data / "edb/e0103")


@pytest.fixture(scope="module")
def expected_episodes(plain_recording):
    return find_deep_episodes(plain_recording)


@pytest.mark.parametrize("variant", WRITERS)
def test_analyze_any_recorder_variant_finds_same_episodes(
    tmp_path, plain_recording, expected_episodes, variant
):
    counts = np.round(np.column_stack([plain_recording.read(name) for name in LABELS]) / STEP_MV).astype(int)
    options = ReadOptions(gain=200 if variant == "counts" else None)
    episodes = find_deep_episodes(isoline.open_recording(WRITERS[variant](tmp_path, counts), options))
    assert len(episodes) == len(expected_episodes) == 4
    for episode, expected in zip(episodes, expected_episodes, strict=True):
        extremum_s = episode.extremum_s - (CALIBRATION_S if variant == "calibration" else 0)
        assert expected.onset_s < extremum_s < expected.offset_s and episode.kind == expected.kind
        assert episode.peak_uv == pytest.approx(expected.peak_uv, rel=0.15)


def open_reported(data, name, **options):
    return isoline.open_recording(data / "reported" / name, ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "leads", "fs_hz", "duration_s", "note"),
    [
        ("clock-back-half-second.csv", ("V4",), 250, 40, "jump back by 0.5 s"),
        ("no-stamps.txt", ("V4",), 250, 30, "assumed to be continuous"),
        ("labchart-header.txt", ("ECG",), 250, 30, "Not read as ECG: Resp"),
        ("rate-in-json-header.txt", ("A2 (ECG)",), 250, 30, "Not read as ECG"),
        ("utf8-header.edf", ("V4", "MLIII"), 250, 30, "Not read as ECG: Température."),
        ("electrode-pair.edf", ("ECG",), 125, 420, "ECG+ minus ECG-"),
        ("autumn-clock-change", ("ECG",), 125, 600, "goes back by 60 min"),
        ("short-count.hea", ("MLIII",), 125, 420, "the length was taken from the file"),
    ],
)
def test_analyze_reported_file_gives_leads_length_note_and_rate(data, name, leads, fs_hz, duration_s, note):
    recording = open_reported(data, name)
    assert (recording.lead_names, recording.leads[0].fs_hz, recording.duration_s) == (
        leads,
        fs_hz,
        duration_s,
    )
    assert note in " ".join(recording.notes)
    assert np.nanmedian(isoline.analyze(recording).rows.heart_rate_bpm) == pytest.approx(61, abs=3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("adc-counts.csv", {"rate_hz": 125, "gain": 200}),
        ("electrode-pair.edf", {}),
        ("short-count.hea", {}),
    ],
)
def test_analyze_reported_file_with_episode_finds_it(data, name, options):
    conclusion = Conclusion.from_analysis(isoline.analyze(open_reported(data, name, **options)))
    assert conclusion.ischemic_count == 1 and "Check the" not in conclusion.text


def test_analyze_reported_filter_given_as_first_order_restores_st(data, plain_recording):
    recording = open_reported(data, "prefilter-band-pass.edf", high_pass="0.7 Hz first order")
    plain = create_recording([plain_recording.read("MLIII", 1440, 1860)], 250)
    assert np.abs(measure_all_rows(recording).rows.st_uv - measure_all_rows(plain).rows.st_uv).max() < 20


def test_read_annotations_annotation_only_edf_gives_episode(data):
    path = data / "reported/labels-annotations-only.edf"
    (mark,) = (c.mark for c in read_annotations(path, open_reported(data, "labels-recording.edf")).labels[""])
    assert (mark.onset_s, mark.extremum_s, mark.offset_s, mark.kind) == (170, 315, 370, "ischemic")
    with pytest.raises(IsolineError, match="these labels are not for"):
        read_annotations(path, open_reported(data, "utf8-header.edf"))


def test_analyze_reported_calibration_pulses_give_no_beats_or_findings(data):
    analysis = isoline.analyze(open_reported(data, "calibration-pulses.ecg"))
    assert analysis.beats.time_s[0] >= 98 and 280 < analysis.analysable_s <= 300 and not analysis.episodes
    assert {finding.kind for finding in analysis.findings} == {FindingKind.READING_LIMIT}


@pytest.mark.parametrize(
    ("name", "options", "expected_text"),
    [
        ("reported/polar-h10-bandwidth.csv", {}, "0.7 Hz high-pass filter"),
        ("reported/prefilter-band-pass.edf", {}, "0.7 Hz high-pass filter"),
        ("formats/polar/synthetic_sensorlogger_gapped.txt", {}, "0.7 Hz high-pass filter"),
        ("formats/apple_watch/ecg_redacted.csv", {}, "high-pass filter of unknown cutoff"),
        ("reported/adc-counts.csv", {"rate_hz": 125, "gain": 1000}, "Check the unit or gain"),
        ("reported/adc-counts.csv", {"rate_hz": 250, "gain": 200}, "Check the sampling rate"),
        ("reported/adc-counts.csv", {"rate_hz": 50, "gain": 200}, "Check the sampling rate"),
    ],
)
def test_conclusion_signal_that_cannot_show_st_names_the_cause(data, name, options, expected_text):
    analysis = isoline.analyze(isoline.open_recording(data / name, ReadOptions(**options)))
    assert expected_text in Conclusion.from_analysis(analysis).text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("reported/beats-only.ecg", "beat marks, and no waveform"),
        ("formats/not_ecg/nsr001.ecg", "beat marks, and no waveform"),
        ("reported/adc-counts.csv", "look like converter counts"),
    ],
)
def test_open_recording_reported_file_raises_with_cause(data, name, cause):
    with pytest.raises(IsolineError, match=cause):
        isoline.open_recording(data / name, ReadOptions(unit="uV", rate_hz=125))


def test_open_recording_hl7_example_reads_rhythm_series(data):
    recording = open_reported(data, "aecg-example.xml")
    assert (len(recording.leads), recording.leads[0].fs_hz, recording.duration_s) == (12, 500, 10)
    assert recording.start.isoformat() == "2002-11-22T09:10:00"
    assert [1000 * np.ptp(recording.read(name)) for name in ("I", "V2")] == pytest.approx([720, 2332.5])
    assert isoline.analyze(recording).analysable_s == 10
