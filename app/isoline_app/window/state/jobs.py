"""Background jobs whose results are delivered on the main thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from isoline.errors import IsolineError

Result = TypeVar("Result")
_DISPOSED_PROPERTY = "disposed"


class _MainThreadDispatcher(QObject):
    """Belongs to the main thread, which imports this module."""

    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)

    def _invoke_callback(self, callback: Callable[[], None]) -> None:
        callback()


_dispatcher = _MainThreadDispatcher()
_executor = ThreadPoolExecutor(max_workers=6, thread_name_prefix="window-job")
_pending_futures: set[Future] = set()


def post_to_main_thread(owner: QObject, function: Callable[..., object], *arguments: object) -> None:
    """Thread-safe. Calls `function` on the main thread, unless `owner` has been disposed of by then."""
    _dispatcher.posted.emit(lambda: function(*arguments) if is_alive(owner) else None)


def dispose_object(owner: QObject) -> None:
    """Schedules the deletion of `owner`. From now on, no result or command reaches it or its children."""
    owner.setProperty(_DISPOSED_PROPERTY, True)
    owner.deleteLater()


def is_alive(owner: QObject) -> bool:
    if not shiboken6.isValid(owner) or owner.property(_DISPOSED_PROPERTY):
        return False
    parent = owner.parent()
    return parent is None or is_alive(parent)


def run_in_background(
    owner: QObject,
    function: Callable[[], Result],
    on_done: Callable[[Result], object],
    on_error: Callable[[Exception], object],
) -> None:
    """Any exception reaches `on_error` as an IsolineError, whose message can be shown to the user."""

    def run_job() -> None:
        try:
            post_to_main_thread(owner, on_done, function())
        except Exception as error:
            post_to_main_thread(owner, on_error, convert_to_user_error(error))

    future = _executor.submit(run_job)
    _pending_futures.add(future)
    future.add_done_callback(_pending_futures.discard)


def convert_to_user_error(error: Exception) -> IsolineError:
    if isinstance(error, IsolineError):
        return error
    from isoline_app import crash

    return IsolineError(crash.log_unexpected_error(error))


def wait_for_jobs() -> None:
    wait(_pending_futures.copy())


class LatestJob(QObject):
    """Runs one request at a time and drops superseded ones, so that key repeat builds no backlog."""

    def __init__(
        self,
        parent: QObject,
        on_done: Callable[[Any], object],
        on_error: Callable[[Exception], object] = lambda error: None,
    ) -> None:
        super().__init__(parent)
        self._handlers = on_done, on_error
        self._requested: Callable[[], Any] | None = None
        self.is_busy = False

    def request(self, function: Callable[[], Any] | None) -> None:
        """A `function` of None cancels the pending request."""
        self._requested = function
        if function is not None and not self.is_busy:
            self.is_busy = True
            on_done, on_error = (
                partial(self._finish_request, function, handler) for handler in self._handlers
            )
            run_in_background(self, function, on_done, on_error)

    def _finish_request(
        self, function: Callable[[], Any], handler: Callable[[Any], object], result: object
    ) -> None:
        self.is_busy = False
        if function is self._requested:
            self._requested = None
            handler(result)
        else:
            self.request(self._requested)
