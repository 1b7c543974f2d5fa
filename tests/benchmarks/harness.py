"""What the rows share: cached inputs, and functions that time a process.

This process imports no large library, since a child inherits its parent's peak memory.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.benchmarks import inputs


@dataclass(frozen=True)
class ResourceUsage:
    clock_s: float
    processor_s: float
    memory_mb: float

    def __str__(self):
        clock, processor = format_seconds(self.clock_s), format_seconds(self.processor_s)
        return f"{clock} ({processor} processor, {self.memory_mb:.0f} MB)"


def format_seconds(value):
    return f"{value:,.{2 if value < 3 else 1 if value < 100 else 0}f} s"


def run_isoline(*arguments):
    """Measures one command and its workers. Memory is the peak of the largest process."""
    command = [sys.executable, "-m", "isoline_app", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        clock_s = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"isoline {arguments[0]}: {output.read()}")
    memory_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return ResourceUsage(clock_s, usage.ru_utime + usage.ru_stime, memory_mb)


def run_in_subprocess(function, *arguments):
    """Returns the result of `function`, called in a spawned process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


class BenchmarkContext:
    def __init__(self, data_directory, scratch_directory, scale):
        self.data_directory, self.scratch_directory, self.scale = data_directory, scratch_directory, scale
        self._analysed_paths, self._analysis_costs = set(), {}

    def scale_count(self, full_count):
        return max(round(full_count * self.scale), 1)

    def get_recording(self, hours, leads=3, fs_hz=250):
        path = self.scratch_directory / f"{self.scale_count(hours)}h-{leads}x{fs_hz}.edf"
        if not path.exists():
            run_in_subprocess(
                inputs.write_long_edf, self.data_directory, path, self.scale_count(hours), leads, fs_hz
            )
        return path

    def get_analysed_recording(self, hours):
        """A recording whose analysis is in the workspace's cache."""
        path = self.get_recording(hours)
        if path not in self._analysed_paths:
            run_in_subprocess(inputs.fill_cache, path)
            self._analysed_paths.add(path)
        return path

    def get_analysis_cost(self, hours, leads=3, fs_hz=250):
        key = (hours, leads, fs_hz)
        if key not in self._analysis_costs:
            self._analysis_costs[key] = run_isoline(
                "analyze", self.get_recording(*key), "--out", self.create_directory()
            )
        return self._analysis_costs[key]

    def use_empty_workspace(self):
        """A context in which processes see neither the cache nor the store of the other rows."""
        return mock.patch.dict(os.environ, ISOLINE_WORKSPACE=str(self.create_directory()))

    def create_directory(self):
        return Path(tempfile.mkdtemp(dir=self.scratch_directory))
