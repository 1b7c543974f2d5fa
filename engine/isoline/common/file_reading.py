"""Reads files so that a removed drive or a malformed file raises an error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from isoline.errors import IsolineError


class FileFormatError(Exception):
    """A file is malformed. The message is worded to follow the file name."""


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Converts FileFormatError and OSError to an IsolineError that names the file."""
    try:
        yield
    except FileFormatError as error:
        raise IsolineError(f"{path}: {error}.") from None
    except OSError as error:
        raise IsolineError(
            f"{error.filename or path}: cannot be read ({error.strerror or error})."
        ) from error


def read_bytes(path: Path, offset: int, count: int) -> bytes:
    """Reads exactly `count` bytes. Thread-safe, because it keeps no file handle or memory mapping."""
    with translate_read_errors(path), path.open("rb") as file:
        file.seek(offset)
        data = file.read(count)
        if len(data) < count:
            raise FileFormatError(
                "has become shorter since it was opened, as when a card or drive is removed"
            )
        return data
