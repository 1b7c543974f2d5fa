"""Converts between elapsed time and clock time, across daylight saving changes.

A start without a UTC offset is local time in the site's time zone.
"""

import os
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from isoline.errors import IsolineError

TIME_ZONE_VARIABLE = "ISOLINE_TIME_ZONE"
UNKNOWN_DATE = date(1000, 1, 1)
"""The date of a start of which only the time of day is known. No clock changes in that year."""


def get_site_time_zone() -> tzinfo:
    """The zone that TIME_ZONE_VARIABLE names, or else the computer's."""
    return _load_time_zone(os.environ.get(TIME_ZONE_VARIABLE, "").strip())


@lru_cache(maxsize=8)
def _load_time_zone(name: str) -> tzinfo:
    from tzlocal import get_localzone

    try:
        return ZoneInfo(name) if name else get_localzone()
    except (LookupError, ValueError, OSError):
        description = f"{TIME_ZONE_VARIABLE}={name!r}" if name else "The computer's time zone"
        raise IsolineError(
            f"{description} is not a known time zone. "
            f"Set {TIME_ZONE_VARIABLE} to a name such as Europe/Berlin."
        ) from None


def _localize(start: datetime) -> datetime:
    """Keeps a UTC offset that is neither zero nor the site's, since that recording was made elsewhere."""
    zone = get_site_time_zone()
    if start.tzinfo is None:
        return start.replace(tzinfo=zone)
    local = start.astimezone(zone)
    return local if start.utcoffset() in (local.utcoffset(), timedelta()) else start


def compute_clock_time(start: datetime, time_s: float) -> datetime:
    """What the patient's clock showed `time_s` after `start`. It has a UTC offset only if `start` has."""
    # Conversion overflows within a day of the limits of datetime.
    with suppress(OverflowError):
        local = _localize(start)
        timestamp = (local.astimezone(UTC) + timedelta(seconds=time_s)).astimezone(local.tzinfo)
        return timestamp if start.tzinfo else timestamp.replace(tzinfo=None)
    return start


def compute_elapsed_s(start: datetime, clock_time: datetime) -> float:
    """The inverse of `compute_clock_time`. Without a UTC offset, `fold` selects within a repeated hour."""
    local = _localize(start)
    return clock_time.replace(tzinfo=clock_time.tzinfo or local.tzinfo).timestamp() - local.timestamp()


def to_clock_s(start: datetime | None, time_s: float) -> float:
    """Seconds on the clock since the midnight before `start`; `time_s` itself if `start` is None."""
    if start is None:
        return time_s
    return (compute_clock_time(start, time_s).replace(tzinfo=None) - _get_midnight(start)).total_seconds()


def from_clock_s(start: datetime | None, clock_s: float) -> float:
    """The inverse of `to_clock_s`."""
    if start is None:
        return clock_s
    return compute_elapsed_s(start, _get_midnight(start) + timedelta(seconds=clock_s))


def _get_midnight(start: datetime) -> datetime:
    return datetime.combine(compute_clock_time(start, 0), datetime.min.time())
