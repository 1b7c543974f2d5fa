"""A `Recording` from samples in memory."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isoline.common.file_reading import translate_read_errors
from isoline.common.intervals import find_true_runs
from isoline.errors import IsolineError
from isoline.recordings.formats import limits
from isoline.recordings.formats.source import (
    MIN_INVALID_GAP_S,
    Channel,
    SampleRun,
    Source,
    create_timeline_reader,
    normalize_spans,
)
from isoline.recordings.leads import scale_leads
from isoline.recordings.read_options import MissingReadOptionError, ReadOptions
from isoline.recordings.recording import PatientHeader, Recording

ARRAY_PATH = Path("array")
"""Stands for the file's name in messages and in the worklist."""


def recording_from_array(
    millivolts: ArrayLike,
    fs_hz: float,
    leads: Sequence[str] | str | None = None,
    *,
    start: datetime | None = None,
    sex: Literal["female", "male"] | None = None,
    age_years: int | None = None,
    high_pass: str | None = None,
) -> Recording:
    """Copies `millivolts`, which is [sample, lead], or [sample] for one lead. NaN is a missing sample.

    `leads` defaults to a DataFrame's columns. `sex` and `age_years` select the limits for ST elevation, and
    `high_pass` is the recorder's filter, as in `ReadOptions`.
    """
    if sex not in (None, "female", "male"):
        raise IsolineError(f"recording_from_array: `sex` must be 'female', 'male' or None, not {sex!r}.")
    by_lead = _copy_by_lead(millivolts)
    lead_count, sample_count = by_lead.shape
    labels = _get_labels(getattr(millivolts, "columns", None) if leads is None else leads, lead_count)
    fs_hz = float(fs_hz)
    digest = hashlib.sha256(f"array {fs_hz!r} {labels!r}".encode())
    digest.update(by_lead.data)
    missing_runs = find_true_runs(np.asarray(np.isnan(by_lead).all(axis=0)))
    try:
        with translate_read_errors(ARRAY_PATH):
            limits.check_rate(fs_hz)
            source = Source(
                tuple(_create_channel(*pair, fs_hz) for pair in zip(labels, by_lead, strict=True)),
                sample_count / fs_hz,
                digest.hexdigest(),
                files=(),
                gaps_s=normalize_spans(
                    span_s for span_s in missing_runs / fs_hz if np.ptp(span_s) >= MIN_INVALID_GAP_S
                ),
            )
            scaled = scale_leads(ARRAY_PATH, source, range(lead_count), ReadOptions(high_pass=high_pass))
    except MissingReadOptionError as error:
        advice = " Convert `millivolts` to mV." if error.option_name == "unit" else ""
        raise IsolineError(error.reason + advice) from None
    return Recording(
        ARRAY_PATH,
        tuple(lead.lead for lead in scaled),
        source.duration_s,
        source.fingerprint,
        lambda lead, first, stop: scaled[lead].read(first, stop),
        start=start,
        gaps_s=source.gaps_s,
        patient=PatientHeader(sex=sex, stated_age_years=age_years),
    )


def _copy_by_lead(millivolts: ArrayLike) -> NDArray[np.float32]:
    try:
        if np.ma.isMaskedArray(millivolts):
            millivolts = np.ma.filled(np.ma.asarray(millivolts, np.float32), np.nan)
        values = np.array(np.asarray(millivolts).T, np.float32, order="C", ndmin=2)
    except (TypeError, ValueError):
        raise IsolineError(
            f"recording_from_array: `millivolts` must be an array of numbers, and this "
            f"{type(millivolts).__name__} is not. For a file, call isoline.open_recording(path)."
        ) from None
    if values.ndim > 2 or len(values) > limits.MAX_LEADS or values.size <= len(values):
        raise IsolineError(
            f"recording_from_array: `millivolts` must be samples by leads, with at most {limits.MAX_LEADS} "
            f"leads, but its shape is {np.shape(millivolts)}. For leads by samples, pass `millivolts.T`."
        )
    return values


def _get_labels(leads: Sequence[str] | str | None, lead_count: int) -> list[str]:
    if leads is None:
        return [f"ECG {number}" for number in range(1, lead_count + 1)]
    labels = [leads] if isinstance(leads, str) else list(map(str, leads))
    if len(labels) != lead_count:
        raise IsolineError(
            f"recording_from_array: `leads` has {len(labels)} names, for {lead_count} columns of samples."
        )
    return labels


def _create_channel(label: str, samples: NDArray[np.float32], fs_hz: float) -> Channel:
    run = SampleRun(0, len(samples), lambda first, stop: samples[first:stop])
    return Channel(label, "mV", fs_hz, create_timeline_reader([run]))
