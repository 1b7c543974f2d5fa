"""Measurements are invariant to chunk boundaries, later signal, polarity, sampling rate and mains."""

from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoline.learning.datasets.perturbations import add_mains, resample_recording
from isoline.recordings.loader import open_recording
from isoline.recordings.simulation import simulate
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import BEAT_TIME_S, LOOK_AHEAD_S, ROW_S, MeasurementPoints, Quality
from tests.support.signals import create_recording, measure_all_rows, read_all_leads, truncate_recording

DIFFICULT_RECORDS = ["mitdb/203", "mitdb/207", "ltstdb/s20621"]


def assert_tables_close(part, other, selection=slice(None)):
    for field in fields(part):
        expected, actual = getattr(part, field.name)[selection], getattr(other, field.name)[selection]
        if expected.dtype.kind == "f":
            # Other BLAS libraries round differently from one size of product to the next.
            tolerance = 5.0 if "uv" in field.name else 0.05 if "ms" in field.name else 0.01
            np.testing.assert_allclose(expected, actual, atol=tolerance, rtol=0, err_msg=field.name)
        else:
            np.testing.assert_array_equal(expected, actual, err_msg=field.name)


def concatenate_tables(parts):
    return type(parts[0])(
        *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(parts[0]))
    )


@pytest.fixture(scope="module")
def ischemic(data):
    return truncate_recording(open_recording(data / "edb/e0103.hea"), 900)


@pytest.mark.parametrize("name", DIFFICULT_RECORDS)
def test_measure_chunk_other_boundaries_gives_same_result(data, name):
    recording = open_recording(data / f"{name}.hea")
    complete = measure_chunk(recording, 0, 91)
    chunks = [measure_chunk(recording, row, row + 7) for row in range(0, 91, 7)]
    for part in ("beats", "rows", "windows"):
        assert_tables_close(
            getattr(complete, part), concatenate_tables([getattr(chunk, part) for chunk in chunks])
        )


@pytest.mark.parametrize("name", DIFFICULT_RECORDS)
def test_measure_chunk_truncated_file_keeps_results_before_look_ahead(data, name):
    recording = open_recording(data / f"{name}.hea")
    complete = measure_chunk(recording, 0, 70)
    for cut_s in (61.0, 130.0, 263.3, 419.5, 621.0):
        truncated = measure_all_rows(truncate_recording(recording, cut_s))
        assert_tables_close(
            complete.beats,
            truncated.beats,
            slice(np.searchsorted(complete.beats.time_s, cut_s - LOOK_AHEAD_S)),
        )
        assert_tables_close(complete.rows, truncated.rows, slice(int((cut_s - LOOK_AHEAD_S) // ROW_S)))


def test_measure_chunk_inverted_lead_only_negates_voltages(ischemic):
    first, second = read_all_leads(ischemic)
    upright, inverted = measure_all_rows(ischemic), measure_all_rows(create_recording([-first, second], 250))
    sign = np.array([-1, 1], np.float32)
    signed = {
        name: getattr(upright.rows, name) * sign
        for name in ("st_uv", "j_point_uv", "st_slope_uv_per_s", "t_uv")
    }
    np.testing.assert_array_equal(upright.beats.time_s, inverted.beats.time_s)
    assert_tables_close(replace(upright.rows, **signed), inverted.rows)
    np.testing.assert_array_equal(upright.windows.beats_uv * sign[:, None, None], inverted.windows.beats_uv)


def mix_sampling_rates(recording):
    return create_recording([recording.read(0), resample_recording(recording, 1000).read(1)], [250, 1000])


@pytest.mark.parametrize(
    "perturb",
    [
        *(
            pytest.param(lambda r, hz=hz: resample_recording(r, hz), id=f"{hz} Hz")
            for hz in (128, 128.25, 500, 2000)
        ),
        *(pytest.param(lambda r, hz=hz: add_mains(r, hz), id=f"mains {hz}") for hz in (50, 60)),
        mix_sampling_rates,
    ],
)
def test_measure_chunk_other_rate_or_mains_keeps_st_within_3_uv(ischemic, perturb):
    clean, perturbed = measure_all_rows(ischemic), measure_chunk(perturb(ischemic), 0, 90)
    np.testing.assert_allclose(perturbed.beats.time_s, clean.beats.time_s, atol=0.005)
    np.testing.assert_array_equal(perturbed.rows.quality, clean.rows.quality)
    assert np.nanpercentile(np.abs(perturbed.rows.st_uv - clean.rows.st_uv), 98) < 3


def test_measure_chunk_ten_second_ecg_gives_one_readable_row(data):
    chunk = measure_all_rows(open_recording(data / "ptb-xl/records100/00000/00001_lr.hea"))
    assert chunk.rows.quality.tolist() == [[Quality.READABLE] * 12]
    assert chunk.rows.heart_rate_bpm[0] == pytest.approx(64, abs=1)
    assert np.isin(chunk.windows.beat_time_s, chunk.beats.time_s).all()
    at_pr = np.abs(BEAT_TIME_S - chunk.rows.isoelectric_s[0]).argmin()
    assert np.abs(chunk.windows.beats_uv[0, :, :, at_pr].mean(axis=1)).max() < 15


def test_measure_chunk_manual_points_override_automatic_ones():
    recording = simulate(60, leads=("V5",), heart_rate_bpm=60, st_uv={"V5": -200}).recording
    rows = measure_all_rows(recording, points=MeasurementPoints(j_point_s=0.06, st_point_s=0.26)).rows
    np.testing.assert_allclose(rows.j_point_s, 0.06)
    assert (rows.st_uv > measure_all_rows(recording).rows.st_uv + 150).all()


@given(
    fs_hz=st.sampled_from([50, 130.16, 250, 512.5]),
    seconds=st.floats(0.05, 40),
    scale_mv=st.sampled_from([0, 1e-3, 1, 300]),
    missing_fraction=st.sampled_from([0, 0.01, 0.5, 1]),
    seed=st.integers(0, 99),
)
@pytest.mark.filterwarnings("error")
def test_measure_chunk_random_noise_gives_only_unreadable_rows(
    fs_hz, seconds, scale_mv, missing_fraction, seed
):
    rng = np.random.default_rng(seed)
    samples = scale_mv * rng.normal(size=(2, round(seconds * fs_hz)))
    samples[rng.random(samples.shape) < missing_fraction] = np.nan
    recording = create_recording(samples, fs_hz)
    chunk = measure_all_rows(recording)
    assert chunk.rows.quality.shape == (np.ceil(recording.duration_s / ROW_S), 2)
    assert (chunk.rows.quality != Quality.READABLE).all()
    assert np.isnan(chunk.rows.st_uv).all() and np.isnan(chunk.windows.beats_uv).all()
