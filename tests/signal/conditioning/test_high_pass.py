from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

import isoline
from isoline.analysis.finding_types import FindingKind
from isoline.analysis.findings.conclusion import Conclusion
from isoline.recordings.channels.high_pass import FilterType, HighPassFilter, parse_high_pass
from isoline.signal.conditioning.high_pass import read_high_pass_correction
from isoline.signal.filtering import read_for_display
from tests.support.signals import create_recording

SPELLINGS = {
    (None, ""): ["", "LP:40Hz N:50Hz", "None", "Notch 50 Hz", "HP:NaN LP:NaN", "LP:35Hz 1st order"],
    (0, ""): ["HP:DC", "HP: DC; LP: 417 Hz", "DC-100Hz", "HP:0Hz", "HP:off LP:40Hz"],
    (0.7, ""): [
        *("HP:0.7Hz", "HP0.7Hz LP40Hz", "hp = 0,7 hz", "HPF .7", "BP:0.7-40Hz", "0.7-40 Hz N:50Hz"),
        *("HP:0.05Hz HP:0.7Hz", "HP:DC BP:0.7 to 40Hz", "0.7 Hz high-pass, 40 Hz low-pass", "HP:700mHz"),
        *("LP:40Hz HP:0.7Hz", "LP:0.7Hz HP:70Hz", "HP:0.7Hz LP:40Hz 1st order", "Highpass (-3 dB) 0.7Hz"),
        *("Filter 0.7Hz", "0.7Hz - 40Hz", "Hochpass 0,7 Hz", "low cut 0.7 Hz"),
    ],
    (0.7, "first order"): [
        *("HP:0.7Hz 1st order LP:40Hz", "first-order high-pass 0.7 Hz", "HP:0.7Hz (order 1)"),
        *("HP 0.7 Hz, 6 dB/oct", "HP:0.2274s", "TC 227.4 ms", "HP:0.7Hz order=1", "1st order HP:0.7Hz"),
        *("HP 1st order 0.7Hz", "0.7 Hz single-pole high-pass", "BP:0.7-40Hz 1st order"),
    ],
    (0.7, "higher order"): ["HP:0.7Hz 2nd order", "HP:0.5Hz 1st order HP:0.7Hz 1st order", "HP order 4 0.7"],
    (0.5, "zero phase"): ["HP:0.5Hz zero-phase", "HP:0.5Hz FIR", "HP:0.5Hz 2nd order filtfilt"],
    (1, ""): ["HP1.0Hz", "HP:1Hz", "HP:1. LP:40."],
    (1, "first order"): ["HP 1st order 1Hz", "HP:1Hz order 1"],
}


@pytest.fixture(scope="module")
def ecg_mv(data):
    return isoline.open_recording(data / "edb/e0103").read("MLIII", 660, 1080)


def apply_high_pass(samples_mv, cutoff_hz):
    return signal.lfilter(*signal.butter(1, cutoff_hz, "high", fs=250), samples_mv)


def create_filtered_recording(leads_mv, *prefilters):
    recording = create_recording(leads_mv, 250)
    leads = tuple(
        replace(lead, high_pass_hz=high_pass.cutoff_hz, high_pass_type=high_pass.type)
        for lead, high_pass in zip(recording.leads, map(parse_high_pass, prefilters), strict=True)
    )
    return replace(recording, leads=leads)


@pytest.mark.parametrize(
    ("text", "expected"), [(text, expected) for expected, texts in SPELLINGS.items() for text in texts]
)
def test_parse_high_pass_any_spelling_gives_cutoff_and_type(text, expected):
    high_pass = parse_high_pass(text)
    assert (high_pass.cutoff_hz and round(high_pass.cutoff_hz, 3), high_pass.type) == expected


@pytest.mark.parametrize("filter_type", FilterType)
def test_to_text_any_type_is_parsed_back(filter_type):
    high_pass = HighPassFilter(None if filter_type == FilterType.UNKNOWN_CUTOFF else 0.7, filter_type)
    assert parse_high_pass(high_pass.to_text()) == high_pass


@pytest.mark.parametrize("cutoff_hz", [0.15, 0.7, 2])
def test_read_high_pass_correction_any_window_restores_diagnostic_bandwidth(ecg_mv, cutoff_hz):
    filtered_mv = apply_high_pass(ecg_mv, cutoff_hz)
    recording = create_filtered_recording([filtered_mv], f"HP:{cutoff_hz}Hz first order")
    correction_mv = read_high_pass_correction(recording, 0, 0, len(ecg_mv))
    assert np.abs(filtered_mv + correction_mv - apply_high_pass(ecg_mv, 0.05)).max() < 0.002
    assert np.array_equal(
        read_high_pass_correction(recording, 0, 20_003, 20_900), correction_mv[20_003:20_900]
    )
    expected_mv = read_for_display(create_recording([apply_high_pass(ecg_mv, 0.05)], 250), 0, 100, 110)
    assert np.abs(read_for_display(recording, 0, 100, 110) - expected_mv).max() < 0.005


@pytest.mark.parametrize("prefilter", ["HP:0.7Hz", "HP:0.7Hz 2nd order", "HP:unknown cutoff"])
def test_analyze_irreversible_filter_withholds_st_and_keeps_rhythm(ecg_mv, prefilter):
    filtered_mv = apply_high_pass(ecg_mv, 0.7)
    start = 250 * 100 + np.argmax(filtered_mv[250 * 100 :][:250]) + 140
    pause_mv = filtered_mv[start] + np.random.default_rng(0).normal(0, 0.01, 1000)
    analysis = isoline.analyze(
        create_filtered_recording([np.insert(filtered_mv, start, pause_mv)], prefilter)
    )
    text = Conclusion.from_analysis(analysis).text
    assert analysis.analysable_s == 0 and np.isnan(analysis.rows.st_uv).all()
    assert "high-pass filter" in text and "Ischemia cannot be excluded" in text
    assert np.nanmedian(analysis.rows.heart_rate_bpm) == pytest.approx(61, abs=3)
    assert FindingKind.PAUSE in {finding.kind for finding in analysis.findings}


def test_analyze_one_filtered_lead_analyses_the_others(ecg_mv):
    filtered_mv = apply_high_pass(ecg_mv, 0.7)
    analysis = isoline.analyze(
        create_filtered_recording(
            [filtered_mv, filtered_mv, ecg_mv], "HP:0.7Hz", "HP:0.7Hz 1st order", "HP:0.5Hz zero phase"
        )
    )
    assert [seconds > 400 for seconds in analysis.analysable_s_by_lead.values()] == [False, True, True]
    text = Conclusion.from_analysis(analysis).text
    assert "not analysable in ECG 1:" in text and "reversed down to 0.05 Hz in ECG 2." in text
