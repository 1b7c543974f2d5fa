"""Reads windows of WFDB signal files with wfdb's decoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from isoline.common.file_reading import FileFormatError, translate_read_errors
from isoline.recordings.formats import limits
from isoline.recordings.formats.wfdb.files import Extent
from isoline.recordings.formats.wfdb.header import WfdbSignal

DIFFERENCE_FORMAT = "8"
CHECKPOINT_SAMPLES = 1 << 18


class SignalFile:
    """The signals that share one file."""

    def __init__(self, extent: Extent, signals: Sequence[WfdbSignal]) -> None:
        from wfdb.io import _signal

        self.extent, self.signals = extent, signals
        self._format, self._offset = str(signals[0].format), signals[0].byte_offset
        if any(signal.format != signals[0].format for signal in signals):
            raise FileFormatError(f"gives the signals in {signals[0].file_name!r} different storage formats")
        if self._format not in _signal.DAT_FMTS:
            raise FileFormatError(f"names an unknown WFDB storage format, {self._format}")
        self.samples_per_frame = sum(signal.samples_per_frame for signal in signals)
        limits.check_count(4 * self.samples_per_frame, limits.MAX_BLOCK_BYTES, "bytes in a frame")
        self.max_count: int = _signal.SAMPLE_VALUE_RANGE[self._format][1]
        self.invalid_count: int | None = _signal.INVALID_SAMPLE_VALUE[self._format]
        self.is_compressed = self._format in _signal.COMPRESSED_FMTS
        if self.is_compressed:
            self.frame_count = self._count_flac_frames()
        else:
            sample_bytes = Fraction(_signal.BYTES_PER_SAMPLE[self._format]).limit_denominator(3)
            self.frame_count = max(0, extent.size - self._offset) // (sample_bytes * self.samples_per_frame)
        self._checkpoints = {0: [signal.initial_value for signal in signals]}

    def read_frames(self, first: int, stop: int) -> list[NDArray[Any]]:
        """The counts of each signal from frame `first` up to `stop`, without skew."""
        if self._format != DIFFERENCE_FORMAT:
            return self._decode(first, stop)
        # For a window of differences wfdb sums the whole file before it, so start from a checkpoint.
        stride = max(1, CHECKPOINT_SAMPLES // self.samples_per_frame)
        origin = first - first % stride
        for frame in range(stride * (len(self._checkpoints) - 1), origin, stride):
            counts = self._decode(frame, frame + stride, frame)
            self._checkpoints[frame + stride] = [int(signal_counts[-1]) for signal_counts in counts]
        return self._decode(first, stop, origin)

    def _decode(self, first: int, stop: int, checkpoint: int = 0) -> list[NDArray[Any]]:
        from wfdb.io._signal import _rd_dat_signals

        with self._translate_errors():
            return _rd_dat_signals(
                file_name=self.extent.path.name,
                dir_name=None,
                pn_dir=None,
                wfdb_archive=self.extent,
                fmt=self._format,
                n_sig=len(self.signals),
                sig_len=self.frame_count - checkpoint,
                byte_offset=self._offset + checkpoint * self.samples_per_frame,
                samps_per_frame=[signal.samples_per_frame for signal in self.signals],
                skew=[0] * len(self.signals),
                init_value=self._checkpoints[checkpoint],
                sampfrom=first - checkpoint,
                sampto=stop - checkpoint,
            )

    def _count_flac_frames(self) -> int:
        """Each signal is an audio channel, and the header's offset counts samples."""
        import soundfile
        from wfdb.io._signal import _FlacSource

        samples_per_frame = self.signals[0].samples_per_frame
        with self._translate_errors(), _FlacSource(self.extent.open()) as stream:
            info = soundfile.info(stream)
            has_one_rate = all(signal.samples_per_frame == samples_per_frame for signal in self.signals)
            if not (has_one_rate and info.channels == len(self.signals)):
                raise FileFormatError("does not contain the signals that its header describes")
        return max(0, info.frames - self._offset) // samples_per_frame

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        with translate_read_errors(self.extent.path):
            try:
                yield
            except (ValueError, OverflowError, RuntimeError) as error:
                kind = "FLAC" if self.is_compressed else "WFDB"
                raise FileFormatError(f"is not a complete {kind} signal file") from error
