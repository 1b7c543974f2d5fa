"""Input limits. A header that exceeds one is rejected before any sample is read."""

from isoline.common.file_reading import FileFormatError
from isoline.common.time_constants import DAY_S

MAX_DURATION_S = 120 * DAY_S
MAX_CHANNELS = 512
MAX_LEADS = 32
MIN_RATE_HZ = 40.0
MAX_RATE_HZ = 20_000.0
MAX_SEGMENTS = 200_000
"""Contiguous runs, WFDB segments or files in one recording."""
MAX_BLOCK_BYTES = 64 << 20
"""One EDF data record or WFDB frame."""
MAX_TEXT_BYTES = 8 << 30


def check_duration(duration_s: float) -> None:
    if not duration_s <= MAX_DURATION_S:
        raise FileFormatError(
            f"declares a duration of {duration_s / DAY_S:,.0f} days; "
            f"the limit is {MAX_DURATION_S / DAY_S:.0f} days"
        )


def check_count(count: int, limit: int, description: str) -> None:
    if count > limit:
        raise FileFormatError(f"declares {count:,} {description}; the limit is {limit:,}")


def check_rate(fs_hz: float) -> None:
    if not MIN_RATE_HZ <= fs_hz <= MAX_RATE_HZ:
        raise FileFormatError(
            f"has a sampling rate of {fs_hz:g} Hz; ECG is read from {MIN_RATE_HZ:g} to {MAX_RATE_HZ:,.0f} Hz"
        )
