"""An analysis of the real measurements alone, for tests that must not depend on what the network finds."""

from dataclasses import fields, replace
from math import ceil

import numpy as np

from isoline.analysis.results import Analysis, ModelInfo, Settings, Trend, WindowSummaries
from isoline.recordings.simulation import simulate
from isoline.risk.covariates import MODEL_FACTORS, Covariates
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S

TREATMENT_S = 600.0
CHUNK_ROWS = 360
LOW_RISK_COVARIATES = Covariates(
    age_years=60,
    sex="male",
    systolic_bp_mmhg=135,
    heart_rate_bpm=70,
    killip_class=1,
    infarct_location="inferior",
    st_elevation_leads=3,
    weight_kg=85,
    **{factor.name: False for factor in MODEL_FACTORS if factor.choices == (False, True)},
)


def build_measured_analysis(recording, episodes=(), findings=()):
    """The reference is each lead's median, and the embedding is the ST-T part of the mean beat."""
    row_count = ceil(recording.duration_s / ROW_S)
    beats, rows, mean_beats_uv = [], [], []
    for first in range(0, row_count, CHUNK_ROWS):
        chunk = measure_chunk(recording, first, min(first + CHUNK_ROWS, row_count))
        beats.append(chunk.beats)
        rows.append(chunk.rows)
        mean_beats_uv.append(chunk.windows.beats_uv.mean(axis=2).astype(np.float16))
    rows, mean_beat_uv = _concatenate_tables(rows), np.concatenate(mean_beats_uv)
    median_uv = np.ma.median(np.ma.masked_invalid(rows.st_uv), axis=0).filled(np.nan)
    reference_uv = np.broadcast_to(median_uv, rows.st_uv.shape)
    missing = np.full(row_count, np.nan, np.float32)
    trend = replace(
        Trend(*[missing] * len(fields(Trend))),
        st_reference_uv=reference_uv,
        st_deviation_uv=rows.st_uv - reference_uv,
        reference_beat_uv=np.broadcast_to(mean_beat_uv[0], mean_beat_uv.shape),
    )
    return Analysis(
        recording.lead_names,
        recording.duration_s,
        Settings(),
        ModelInfo("none", "0" * 64, {}, {"episode": 0.5, "forecast_alert": None}),
        _concatenate_tables(beats),
        rows,
        WindowSummaries(mean_beat_uv, mean_beat_uv[..., 36:68:4], rows.st_uv[..., None]),
        trend,
        tuple(episodes),
        tuple(findings),
        None,
    )


def _concatenate_tables(parts):
    return type(parts[0])(
        *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(parts[0]))
    )


def simulate_infarct(remaining, minutes=190, elevation_uv=None, **scenario):
    """`remaining` holds (minutes after treatment, remaining fraction of the elevation)."""
    elevation_uv = elevation_uv or {"V2": 450.0, "V5": 200.0}
    st_uv = {
        lead: [(TREATMENT_S + 60 * after, level_uv * fraction) for after, fraction in [(0, 1.0), *remaining]]
        for lead, level_uv in elevation_uv.items()
    }
    scenario = {"leads": tuple(elevation_uv), "st_uv": st_uv, **scenario}
    return simulate(TREATMENT_S + 60 * minutes, **scenario)
