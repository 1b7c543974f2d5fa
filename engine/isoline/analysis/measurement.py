"""The first half of the pipeline: chunks through the signal stage and the network's two lower levels."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from isoline.analysis.model.beat_voltages import sample_voltages_uv
from isoline.analysis.model.bundle import Bundle
from isoline.analysis.model.pattern import SAMPLED_ROWS
from isoline.analysis.model.window_inputs import build_window_inputs
from isoline.analysis.results import RecordingMeasurements, WindowSummaries
from isoline.analysis.rhythm.classifier import RhythmClassifier
from isoline.analysis.rhythm.clusters import BeatClusterer
from isoline.analysis.rhythm.standstill import StandstillFilter
from isoline.common.arrays import Array
from isoline.common.intervals import Span, TimeSet
from isoline.recordings.recording import Recording
from isoline.signal.chunks import measure_chunk
from isoline.signal.measurements import ROW_S, Beats, Chunk, Floats, MeasurementPoints, Quality, Rows

MAX_THREADS = 8
_CHUNK_SAMPLES = 3_000_000
"""Over all leads; bounds each thread's memory."""
_CHUNK_ROW_LIMITS = (60, 360)
_WINDOW_BATCH_SIZE = 32
"""Few enough for the encoder's activations to stay in the processor's cache."""
_MAX_EMBEDDING_STRIDE = 12
_FLOAT16_LIMIT = 6e4
_FIELDS_WITHOUT_BEATS = ("motion_g", "posture_change_deg", "missing_s", "waveform_rate_bpm")

Table = TypeVar("Table", Beats, Rows, WindowSummaries)
MeasuredSpan = tuple[RecordingMeasurements, Floats]
"""With `Chunk.beat_qrs_uv`."""


def count_rows(recording: Recording) -> int:
    return max(math.ceil(recording.duration_s / ROW_S), 1)


def measure_incrementally(
    recording: Recording,
    bundle: Bundle,
    points: MeasurementPoints,
    threads: int | None = None,
    chunk_rows: int | None = None,
    forced_st_spans_s: Sequence[Span] = (),
) -> Generator["MeasurementAccumulator"]:
    """Yields after each chunk, in time order."""
    row_count = count_rows(recording)
    samples_per_row = ROW_S * sum(max(lead.fs_hz, 250.0) for lead in recording.leads)
    rows_per_chunk = chunk_rows or int(np.clip(_CHUNK_SAMPLES / samples_per_row, *_CHUNK_ROW_LIMITS))
    spans = [(first, min(first + rows_per_chunk, row_count)) for first in range(0, row_count, rows_per_chunk)]
    worker_count = min(threads or os.cpu_count() or 1, MAX_THREADS, len(spans))
    accumulator = MeasurementAccumulator(row_count)
    if worker_count == 1:
        for span in spans:
            yield accumulator.add(_measure_span(recording, bundle, points, *span, forced_st_spans_s))
        return
    with ThreadPoolExecutor(worker_count, "isoline-chunk") as pool:
        # The queue is bounded, so that a cancelled analysis stops promptly.
        pending: deque[Future[MeasuredSpan]] = deque()
        for span in spans:
            pending.append(pool.submit(_measure_span, recording, bundle, points, *span, forced_st_spans_s))
            if len(pending) > worker_count:
                yield accumulator.add(pending.popleft().result())
        while pending:
            yield accumulator.add(pending.popleft().result())


def measure_recording(
    recording: Recording, bundle: Bundle, threads: int | None = None
) -> RecordingMeasurements:
    """Measures the whole recording at the automatic measurement points."""
    *_, last = measure_incrementally(recording, bundle, MeasurementPoints(), threads)
    return last.get_measurements()


class MeasurementAccumulator:
    """Collects chunks into preallocated arrays, so that a long recording is held in memory only once."""

    def __init__(self, total_rows: int) -> None:
        self.total_rows, self.completed_rows = total_rows, 0
        self._beats: list[Beats] = []
        self._standstill, self._clusterer = StandstillFilter(), BeatClusterer()

    @property
    def fraction(self) -> float:
        return self.completed_rows / self.total_rows

    def add(self, span: MeasuredSpan) -> "MeasurementAccumulator":
        """Also runs the two steps that need more history than a chunk reads."""
        part, qrs_uv = span
        beats, row = part.beats, (part.beats.time_s // ROW_S).astype(np.intp) - self.completed_rows
        is_reliable = np.isfinite(part.rows.heart_rate_bpm)[row] & (beats.label != "Q")
        if (is_p_wave := self._standstill.find_p_waves(beats.time_s, qrs_uv, is_reliable)).any():
            _mask_rows(part, row[is_p_wave])
            beats, qrs_uv = _map_columns(beats, lambda values: values[~is_p_wave]), qrs_uv[~is_p_wave]
        if not self._beats:
            self._rows = _allocate_table(part.rows, self.total_rows)
            self._windows = _allocate_table(part.windows, self.total_rows)
        self._beats.append(replace(beats, cluster=self._clusterer.assign_clusters(beats.label, qrs_uv)))
        row_span = slice(self.completed_rows, self.completed_rows + len(part.rows.quality))
        for destination, source in ((self._rows, part.rows), (self._windows, part.windows)):
            for name, values in vars(source).items():
                getattr(destination, name)[row_span] = values
        self.completed_rows = row_span.stop
        return self

    def get_measurements(self) -> RecordingMeasurements:
        columns = {
            f.name: np.concatenate([getattr(part, f.name) for part in self._beats]) for f in fields(Beats)
        }
        self._beats = [Beats(**columns)]
        return RecordingMeasurements(
            self._beats[0],
            _truncate_table(self._rows, self.completed_rows),
            _truncate_table(self._windows, self.completed_rows),
        )


def _mask_rows(part: RecordingMeasurements, row: Array) -> None:
    """Discards, in place, what was measured in rows whose detections were not beats."""
    quality = part.rows.quality[row]
    part.rows.quality[row] = np.where(part.rows.has_clear_beats[row], Quality.TOO_FEW_BEATS, quality)
    for name, values in (vars(part.rows) | vars(part.windows)).items():
        if values.dtype.kind == "f" and name not in _FIELDS_WITHOUT_BEATS:
            values[row] = np.nan


def _allocate_table(table: Table, length: int) -> Table:
    return _map_columns(table, lambda values: np.empty((length, *values.shape[1:]), values.dtype))


def _truncate_table(table: Table, length: int) -> Table:
    return _map_columns(table, lambda values: values[:length])


def _map_columns(table: Table, transform: Callable[[np.ndarray], Any]) -> Table:
    return replace(table, **{name: transform(values) for name, values in vars(table).items()})


def measure_signal(
    recording: Recording,
    bundle: Bundle,
    points: MeasurementPoints,
    first_row: int,
    stop_row: int,
    forced_st_spans_s: Sequence[Span] = (),
) -> Chunk:
    """The signal stage, with the bundle's rhythm graphs labelling the beats."""
    classifier = RhythmClassifier(
        bundle.run, max(lead.fs_hz for lead in recording.leads), TimeSet(forced_st_spans_s)
    )
    return measure_chunk(recording, first_row, stop_row, points, classify_rhythm=classifier)


def _measure_span(
    recording: Recording,
    bundle: Bundle,
    points: MeasurementPoints,
    first_row: int,
    stop_row: int,
    forced_st_spans_s: Sequence[Span],
) -> MeasuredSpan:
    chunk = measure_signal(recording, bundle, points, first_row, stop_row, forced_st_spans_s)
    shape, config = chunk.rows.quality.shape, bundle.manifest.config
    mean_beat_uv = chunk.windows.beats_uv.mean(axis=2)
    windows = WindowSummaries(
        mean_beat_uv=mean_beat_uv.clip(-_FLOAT16_LIMIT, _FLOAT16_LIMIT).astype(np.float16),
        embedding=np.full((*shape, config["beat_dim"] + config["inter_beat_dim"]), np.nan, np.float16),
        morphology_uv=sample_voltages_uv(mean_beat_uv, chunk.rows),
    )
    # Only the resting pattern and the risk head read the embeddings, and a sample of rows serves both.
    stride = np.clip(count_rows(recording) // (2 * SAMPLED_ROWS), 1, _MAX_EMBEDDING_STRIDE)
    is_sampled = np.arange(first_row, stop_row)[:, None] % stride == 0
    row, lead = np.nonzero(is_sampled & (chunk.rows.quality == Quality.READABLE))
    inputs = build_window_inputs(chunk, row, lead)
    for start in range(0, len(row), _WINDOW_BATCH_SIZE):
        batch = slice(start, start + _WINDOW_BATCH_SIZE)
        outputs = bundle.run("window", {name: values[batch] for name, values in inputs._asdict().items()})
        windows.embedding[row[batch], lead[batch]] = outputs["embedding"]
    return RecordingMeasurements(chunk.beats, chunk.rows, windows), chunk.beat_qrs_uv
