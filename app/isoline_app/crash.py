"""Unexpected errors: a plain message for the user, and a log without patient data.

An exception's message, a variable or a path can each name a patient, so the log holds none of them:
only exception types, code locations and versions.
"""

import hashlib
import platform
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import distributions

from isoline import __version__
from isoline.errors import IsolineError
from isoline.workspace import get_workspace_directory

_LIBRARIES = ("numpy", "scipy", "onnxruntime", "PySide6-Essentials", "SQLAlchemy")
# An error in a paint handler recurs on every repaint, including the one after the message box closes.
_REPEAT_SUPPRESSION_S = 5.0


def log_unexpected_error(error: BaseException) -> str:
    """Log an unexpected error, and return what to tell the user."""
    cause = "ran out of memory" if isinstance(error, MemoryError) else "met an unexpected error"
    message = f"Isoline {cause} and could not finish this step. Decisions that were shown as saved are safe."
    trace = "\n".join(_describe_error(error, set()))
    try:
        # One file for each distinct trace, so that the log directory stays small.
        path = get_workspace_directory("logs") / f"error-{hashlib.sha256(trace.encode()).hexdigest()[:8]}.log"
        path.write_text(f"{_describe_environment()}\n\n{trace}\n", encoding="utf-8")
    except (OSError, IsolineError):
        return f"{message}\nNo log could be written to the workspace."
    return f"{message}\nTo report it, send this log, which holds no patient data: {path}"


def install_hook(show_message: Callable[[str], object]) -> None:
    """Passes every uncaught error to `show_message`, on the thread where it was raised."""
    last_shown_at: dict[str, float] = {}

    def handle_error(error: BaseException | None) -> None:
        if not isinstance(error, Exception):
            return
        message = str(error) if isinstance(error, IsolineError) else log_unexpected_error(error)
        if time.monotonic() - last_shown_at.get(message, float("-inf")) >= _REPEAT_SUPPRESSION_S:
            last_shown_at[message] = time.monotonic()
            show_message(message)
        last_shown_at[message] = time.monotonic()

    sys.excepthook = lambda error_type, error, trace: handle_error(error)
    threading.excepthook = lambda arguments: handle_error(arguments.exc_value)


def _describe_environment() -> str:
    return "\n".join(
        [
            f"Isoline {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            f"Python {platform.python_version()} on {platform.platform()}",
            ", ".join(
                f"{name} {distribution.version}"
                for name in _LIBRARIES
                for distribution in distributions(name=name)
            ),
        ]
    )


def _describe_error(error: BaseException, visited_ids: set[int]) -> Iterator[str]:
    visited_ids.add(id(error))
    yield f"{type(error).__module__}.{type(error).__qualname__}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f"  {frame.f_globals.get('__name__')}, line {line}, in {frame.f_code.co_qualname}"
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for related_error in (error.__cause__ or error.__context__, *members):
        if related_error is not None and id(related_error) not in visited_ids:
            yield "after"
            yield from _describe_error(related_error, visited_ids)
