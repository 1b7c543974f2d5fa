"""Maps a function over tasks, on local processes, and tolerates lost workers."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_PROCESS_COUNT = 60  # Windows cannot wait for more.
WORKER_LOST_MESSAGE = "the process that analysed it was stopped, perhaps for lack of memory"


class _WorkerProcess(SpawnProcess):
    def start(self) -> None:
        """Hides `__main__`, which the worker would run again: a user's script needs no `__name__` guard."""
        main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            super().start()
        finally:
            sys.modules["__main__"] = main_module


class _WorkerContext(SpawnContext):
    Process = _WorkerProcess


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_in_processes(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    process_count: int,
    on_failure: Callable[[Task, str], Result],
) -> Iterator[Result]:
    """Yields results as they finish. After a crash, each interrupted task is retried in isolation."""
    pending = deque(tasks)
    while pending:
        interrupted_tasks: list[Task] = []
        yield from _run_pool(function, pending, min(process_count, MAX_PROCESS_COUNT), interrupted_tasks)
        for task in interrupted_tasks:
            interrupted_again: list[Task] = []
            yield from _run_pool(function, deque([task]), 1, interrupted_again)
            if interrupted_again:
                yield on_failure(task, WORKER_LOST_MESSAGE)


def _run_pool(
    function: Callable[[Task], Result], pending: deque[Task], process_count: int, unfinished: list[Task]
) -> Iterator[Result]:
    # A forked copy of a process that has threads may deadlock.
    context = _WorkerContext()
    parent_pipe, parent_end = context.Pipe(duplex=False)
    running: dict[Future[Result], Task] = {}
    with (
        parent_pipe,
        ProcessPoolExecutor(process_count, context, _exit_with_parent, (parent_pipe,)) as pool,
        parent_end,
    ):
        with suppress(BrokenProcessPool):
            while pending or running:
                while pending and len(running) < 2 * process_count:
                    running[pool.submit(function, pending[0])] = pending[0]
                    pending.popleft()
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    del running[future]
            pool.shutdown()
        unfinished += running.values()


def _exit_with_parent(parent_pipe: Connection) -> None:
    """Terminates this worker as soon as the parent's end of `parent_pipe` closes."""

    def wait_for_parent_exit() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent_exit, daemon=True).start()
