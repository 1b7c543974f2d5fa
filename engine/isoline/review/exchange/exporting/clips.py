"""Writes spans of a recording as WFDB or EDF+. Only samples are copied, never header text."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isoline.common.arrays import pad_constant
from isoline.common.clock import to_clock_s
from isoline.common.file_reading import FileFormatError
from isoline.common.intervals import Span, TimeSet, find_true_runs, merge_spans
from isoline.common.text_decoding import mask_escapes
from isoline.recordings.formats.edf.header import read_edf_header
from isoline.recordings.formats.source import Samples
from isoline.recordings.recording import SIMULATION_MARKER, Recording
from isoline.review.exchange.st_notation import Note

# EDF+ gives this date to a recording whose own is withheld.
NO_DATE = datetime(1985, 1, 1)
MISSING_NOTE = "missing signal"
_FULL_SCALE = 32500
_WFDB_MISSING = -32768
# The first four keep steps of 1 and 5 uV exact, and each gives a range that fits an EDF header.
_COUNTS_PER_UV = (10, 4, 2, 1, 0.1, 0.01)
_BLOCK_S = 120.0
"""Short enough for a block's arrays to stay in the processor's cache."""
_MAX_PROBED_SAMPLES = 8 << 20
_MAX_EDF_RECORD_S = 10.0
_MAX_EDF_RECORD_SAMPLES = 30000
"""The standard recommends at most 61,440 bytes."""
_MAX_EDF_ANNOTATION_SIGNALS = 64
_MIN_MISSING_DISTANCE_S = 0.2
"""Missing spans that are closer share an annotation, so that the annotation signals can hold them all."""
_INCOMPLETE_WRITE = "a waveform file is incomplete; check that the disk has space"


@dataclass(frozen=True)
class Scale:
    counts_per_uv: float
    centre_uv: int

    def fits(self, low_uv: float, high_uv: float) -> bool:
        return max(high_uv - self.centre_uv, self.centre_uv - low_uv) * self.counts_per_uv < _FULL_SCALE - 1

    def to_counts(self, millivolts: Samples, missing: int | None) -> Samples:
        """Whole numbers. `missing` replaces NaN, and is None if there is none."""
        counts = millivolts - np.float32(self.centre_uv / 1000)
        counts *= np.float32(self.counts_per_uv * 1000)
        np.rint(counts, out=counts)
        if self.counts_per_uv == _COUNTS_PER_UV[-1]:
            counts.clip(1 - _FULL_SCALE, _FULL_SCALE - 1, out=counts)
        if missing is not None:
            counts[np.isnan(counts)] = missing
        return counts


class _BlockStatistics(NamedTuple):
    limits_mv: NDArray[np.float32]
    """[lead, (lowest, highest)]; NaN for a lead without samples."""
    missing_s: list[list[float]]
    """The spans in which any lead is missing."""


class _EstimateError(Exception):
    """The blocks that were probed do not represent the clip."""


class Clip:
    """Counted in frames: the shortest time that holds a whole number of samples of every lead.

    The scales are needed before the first sample is written. They come from evenly spaced blocks, which are
    all blocks of a short clip. If another block does not fit, the rest is scanned and the file written again.
    """

    def __init__(
        self, recording: Recording, lead_names: Sequence[str], span: Span, check_cancelled: Callable[[], None]
    ) -> None:
        start_s, stop_s = span
        self.recording, self.lead_names, self._check_cancelled = recording, lead_names, check_cancelled
        slowest_hz = min(lead.fs_hz for lead in recording.leads)
        ratios = [Fraction(lead.fs_hz / slowest_hz).limit_denominator(2000) for lead in recording.leads]
        divisor = math.lcm(*(ratio.denominator for ratio in ratios))
        self.frame_hz = slowest_hz / divisor
        self._samples_per_frame = [int(ratio * divisor) for ratio in ratios]
        self._first_frame = math.floor(math.floor(start_s) * self.frame_hz + 1e-6)
        self._frame_count = (
            round(min(math.ceil(stop_s), recording.duration_s) * self.frame_hz) - self._first_frame
        )
        self.start_s = self._first_frame / self.frame_hz
        self.duration_s = self._frame_count / self.frame_hz
        self._record_frames, self._record_s = _choose_edf_record(
            self.frame_hz, self._frame_count, sum(self._samples_per_frame)
        )
        self._block_frames = math.ceil(_BLOCK_S * self.frame_hz / self._record_frames) * self._record_frames
        self._blocks = range(math.ceil(self._frame_count / self._block_frames))
        block_samples = self._block_frames * sum(self._samples_per_frame)
        probed = self._blocks[:: math.ceil(len(self._blocks) / max(_MAX_PROBED_SAMPLES // block_samples, 1))]
        self._statistics: dict[int, _BlockStatistics] = {}
        self._probed_leads = {block: self._read_block(block) for block in probed}
        self.scales = self._choose_scales()

    @property
    def undated_start(self) -> datetime:
        """The true time of day where that is known, and days counted from the recording's first."""
        clock_s = to_clock_s(self.recording.clock_start, self.start_s)
        return datetime.combine(NO_DATE, NO_DATE.time()) + timedelta(seconds=clock_s)

    def write_wfdb(self, header_path: Path) -> None:
        self._write_with_fitting_scales(partial(self._write_wfdb, header_path))

    def write_edf(self, path: Path, notes: Sequence[Note], patient_code: str) -> None:
        """EDF has no missing sample: such time lies on the lower limit, under an annotation that says so."""
        self._write_with_fitting_scales(partial(self._write_edf, path, notes, patient_code))

    def _write_with_fitting_scales(self, write: Callable[[], None]) -> None:
        try:
            write()
        except _EstimateError:
            for block in self._blocks:
                if block not in self._statistics:
                    self._read_block(block)
            self.scales = self._choose_scales()
            write()

    def _write_wfdb(self, header_path: Path) -> None:
        signal_path = header_path.with_suffix(".dat")
        sums, initial_values = np.zeros(len(self.scales), dtype=np.int64), None
        with signal_path.open("wb") as file:
            for leads in self._convert_blocks(_WFDB_MISSING):
                counts = [lead.astype("<i2") for lead in leads]
                sums += [lead.sum(dtype=np.int16) for lead in counts]
                initial_values = initial_values or [int(lead[0]) for lead in counts]
                file.write(self._interleave(counts, 1).data)
        clock = (
            f" {self.undated_start.time().isoformat('milliseconds')}" if self.recording.clock_start else ""
        )
        lines = [f"{header_path.stem} {len(self.scales)} {self.frame_hz:.12g} {self._frame_count}{clock}"]
        for name, scale, samples_per_frame, initial_value, checksum in zip(
            self.lead_names,
            self.scales,
            self._samples_per_frame,
            initial_values or [],
            sums.astype(np.int16),
            strict=True,
        ):
            storage = "16" if samples_per_frame == 1 else f"16x{samples_per_frame}"
            gain = f"{scale.counts_per_uv * 1000:g}({round(-scale.centre_uv * scale.counts_per_uv)})/mV"
            lines.append(f"{signal_path.name} {storage} {gain} 16 0 {initial_value} {checksum} 0 {name}")
        for index, lead in enumerate(self.recording.leads, 1):
            if prefilter := lead.high_pass.to_text():
                lines.append(f"# Prefilter of signal {index}: {prefilter}")
        if self.recording.simulated:
            lines.append(f"# {SIMULATION_MARKER}")
        header_path.write_text("\n".join(lines) + "\n", encoding="ascii")

    def _write_edf(self, path: Path, notes: Sequence[Note], patient_code: str) -> None:
        import pyedflib

        if mask_escapes(str(path)) != str(path):
            raise OSError("the EDF+ writer needs a path that is UTF-8")
        record_frames, record_s = self._record_frames, self._record_s
        record_count = math.ceil(self._frame_count / record_frames)
        padding = TimeSet([(self.duration_s, record_count * record_frames / self.frame_hz)])
        # An annotation signal holds one annotation per record, and the library drops any further ones.
        signal_count = math.ceil((len(notes) + len(self._get_missing_time() | padding)) / record_count) or 1
        # The library warns whenever a record's length is chosen for it.
        with (
            warnings.catch_warnings(action="ignore"),
            pyedflib.EdfWriter(str(path), len(self.scales)) as writer,
        ):
            # Each setter rebuilds the whole header, so these are assigned and the next setter applies them.
            writer.patient_code = patient_code
            writer.equipment = SIMULATION_MARKER if self.recording.simulated else "Isoline"
            writer.recording_start_time = self.undated_start.replace(microsecond=0)
            writer.number_of_annotations = min(signal_count, _MAX_EDF_ANNOTATION_SIGNALS)
            writer.setDatarecordDuration(record_s)
            writer.setSignalHeaders(
                [
                    self._build_edf_signal_header(lead, record_frames / record_s)
                    for lead in range(len(self.scales))
                ]
            )
            for leads in self._convert_blocks(-_FULL_SCALE):
                for record in self._interleave(leads, record_frames):
                    if writer.blockWriteDigitalShortSamples(record) < 0:
                        raise OSError(_INCOMPLETE_WRITE)
            missing = self._get_missing_time() | padding
            if len(notes) + len(missing) > signal_count * record_count:
                raise _EstimateError
            for note in notes:
                writer.writeAnnotation(note.time_s, -1.0, note.text)
            for first_s, stop_s in missing:
                writer.writeAnnotation(first_s, stop_s - first_s, MISSING_NOTE)
        _verify_edf(path, record_count)

    def _build_edf_signal_header(self, lead: int, frame_hz: float) -> dict[str, str | int | float | None]:
        scale, name = self.scales[lead], self.lead_names[lead]
        return {
            "label": name if name.startswith("ECG") else f"ECG {name}",
            "dimension": "uV",
            "sample_frequency": frame_hz * self._samples_per_frame[lead],
            "physical_min": round(scale.centre_uv - _FULL_SCALE / scale.counts_per_uv),
            "physical_max": round(scale.centre_uv + _FULL_SCALE / scale.counts_per_uv),
            "digital_min": -_FULL_SCALE,
            "digital_max": _FULL_SCALE,
            "transducer": "",
            "prefilter": self.recording.leads[lead].high_pass.to_text(),
        }

    def _read_block(self, block: int) -> list[Samples]:
        """Returns millivolts per lead, and records the block's statistics."""
        self._check_cancelled()
        offset = block * self._block_frames
        first, count = self._first_frame + offset, min(self._block_frames, self._frame_count - offset)
        leads = [
            self.recording.read_samples(lead, first * samples_per_frame, (first + count) * samples_per_frame)
            for lead, samples_per_frame in enumerate(self._samples_per_frame)
        ]
        limits_mv, missing_s = np.array([(lead.min(), lead.max()) for lead in leads]), []
        if np.isnan(limits_mv).any():
            limits_mv = np.array([(np.fmin.reduce(lead), np.fmax.reduce(lead)) for lead in leads])
            is_missing = np.any([np.isnan(lead).reshape(count, -1).any(axis=1) for lead in leads], axis=0)
            missing_s = ((offset + find_true_runs(is_missing)) / self.frame_hz).tolist()
        self._statistics[block] = _BlockStatistics(limits_mv, missing_s)
        return leads

    def _convert_blocks(self, missing: int) -> Iterator[list[Samples]]:
        """Yields counts per lead. Raises _EstimateError if a block needs other scales."""
        for block in self._blocks:
            leads = self._probed_leads.get(block) or self._read_block(block)
            limits_mv, missing_s = self._statistics[block]
            is_in_range = all(
                np.isnan(low_uv) or scale.fits(low_uv, high_uv)
                for scale, (low_uv, high_uv) in zip(self.scales, limits_mv * 1000, strict=True)
            )
            if not is_in_range and self.scales != self._choose_scales():
                raise _EstimateError
            yield [
                scale.to_counts(lead, missing if missing_s else None)
                for scale, lead in zip(self.scales, leads, strict=True)
            ]

    def _interleave(self, leads: Sequence[NDArray[Any]], record_frames: int) -> NDArray[np.int16]:
        """[record, sample], with one lead after the other. The last record is padded with the lower limit."""
        edges = np.cumsum([0, *self._samples_per_frame]) * record_frames
        records = np.empty((math.ceil(len(leads[0]) / edges[1]), edges[-1]), "<i2")
        for lead, first, stop in zip(leads, edges, edges[1:], strict=False):
            padding = -len(lead) % (stop - first)
            padded = pad_constant(lead, 0, padding, -_FULL_SCALE) if padding else lead
            records[:, first:stop] = padded.reshape(len(records), -1)
        return records

    def _choose_scales(self) -> list[Scale]:
        """The finest scale that holds each lead in the blocks read so far."""
        low_mv, high_mv = np.array([block.limits_mv for block in self._statistics.values()]).T
        limits_uv = np.nan_to_num([np.fmin.reduce(low_mv, axis=1), np.fmax.reduce(high_mv, axis=1)]).T * 1000
        return [_choose_scale(*limits) for limits in limits_uv.tolist()]

    def _get_missing_time(self) -> TimeSet:
        spans_s = [span for block in self._statistics.values() for span in block.missing_s]
        return TimeSet(merge_spans(np.array(spans_s), _MIN_MISSING_DISTANCE_S))


def _verify_edf(path: Path, record_count: int) -> None:
    """pyedflib does not report a failed write."""
    try:
        header = read_edf_header(path)
    except FileFormatError:
        raise OSError(_INCOMPLETE_WRITE) from None
    expected_size = header.header_bytes + record_count * header.record_bytes
    if (header.declared_record_count, path.stat().st_size) != (record_count, expected_size):
        raise OSError(_INCOMPLETE_WRITE)


def _choose_scale(low_uv: float, high_uv: float) -> Scale:
    centre_uv = int(round((low_uv + high_uv) / 2, -3))
    scales = [Scale(counts_per_uv, centre_uv) for counts_per_uv in _COUNTS_PER_UV]
    return next((scale for scale in scales if scale.fits(low_uv, high_uv)), scales[-1])


def _choose_edf_record(frame_hz: float, frame_count: int, samples_per_frame: int) -> tuple[int, float]:
    """(frames, seconds) of a data record, whose length the writer can only state to 10 microseconds.

    The writer flushes each record, so of the exact lengths, the longest that needs no padding is preferred.
    """
    frames = np.arange(math.ceil(frame_hz), math.floor(_MAX_EDF_RECORD_S * frame_hz) + 1)
    stated_s = np.round(frames / frame_hz, 5)
    errors = np.round(np.abs(stated_s * frame_hz / frames - 1), 12)
    exact = np.flatnonzero(errors == errors.min())
    is_suitable = (stated_s % 1 == 0) & (frames * samples_per_frame <= _MAX_EDF_RECORD_SAMPLES)
    unpadded = exact[(is_suitable & (frame_count % frames == 0))[exact]]
    best_index = unpadded[-1] if len(unpadded) else exact[0]
    return int(frames[best_index]), float(stated_s[best_index])
