"""Times the window. Each function returns its metrics by name.

    python -m tests.benchmarks.window_timing RECORDING

Set ISOLINE_WORKSPACE to a scratch directory, and use a display or Xvfb to include the screen update.
Each metric is given as wall-clock time and as processor time, which other processes affect less.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice, pairwise
from pathlib import Path

WINDOW_SIZE = (1600, 900)
FRAME_COUNT = 60
TICK_MS = 2


def measure_launch(path):
    """From starting a new process to the first trace, and to the finished analysis in the plots."""
    command = [
        sys.executable,
        "-m",
        "tests.benchmarks.window_timing",
        "--launched",
        str(path),
        str(time.time()),
    ]
    root = Path(__file__).parents[2]
    return json.loads(subprocess.run(command, cwd=root, capture_output=True, check=True, text=True).stdout)


def measure_reopening(path):
    """Opening an analysed recording in a running window, until its episodes are drawn."""
    from tests.support.windows import wait_until

    with closing(_open_analysed_window(path)) as driver:
        driver.window.commands["close"].trigger()
        _process_events()
        clock_s, processor_s = time.perf_counter(), time.process_time()
        driver.window.opener.open(path)
        driver.wait_for_analysis()
        wait_until(lambda: driver.review_page.trend_view.plot)
        _process_events()
        return {
            "reopen_s": time.perf_counter() - clock_s,
            "reopen_processor_s": time.process_time() - processor_s,
        }


def measure_paging(path, episode_count=None):
    """The 95th percentile, in ms, from a command to the repainted window, at each scale of the lanes.

    With `episode_count`, that many candidates are spread over the recording.
    """
    with closing(_open_analysed_window(path)) as driver:
        state, metrics = driver.state, {}
        if episode_count:
            _spread_candidates(state, episode_count)
        scales = {"hour": 3600.0, "day": 86_400.0, "whole": state.viewport.duration_s}
        actions = {
            "strip": ["next_page"],
            "lanes": ["next_span"] * 3 + ["previous_span"] * 3,
            "zoom": ["zoom_in", "zoom_out"],
            "episode": ["next_episode"] * 4 + ["previous_episode"] * 4,
        }
        for scale, span_s in scales.items():
            for action, command_names in actions.items():
                state.select_mark(state.marks[0] if state.marks else None)
                state.viewport.zoom(span_s / state.viewport.span_s)
                metrics[f"{action}_{scale}"] = _measure_frame_times(
                    driver, islice(cycle(command_names), FRAME_COUNT)
                )
        return {
            "paging_p95_ms": max(times["clock_ms"] for times in metrics.values()),
            "paging_p95_processor_ms": max(times["processor_ms"] for times in metrics.values()),
            "frame_times": metrics,
        }


def measure_decisions(path, episode_count=10_000):
    """From the confirm command, through the store's commit, until the next episode is painted."""
    with closing(_open_analysed_window(path)) as driver:
        _spread_candidates(driver.state, episode_count)
        driver.state.select_mark(driver.state.marks[0])
        times = _measure_frame_times(driver, ["confirm"] * min(20, episode_count))
        for _ in range(min(20, episode_count)):
            driver.window.commands["undo"].trigger()
        return {"decision_p95_ms": times["clock_ms"], "decision_p95_processor_ms": times["processor_ms"]}


def measure_during_analysis(path):
    """In an empty workspace, while paging: the longest stall, and when results first appear."""
    from unittest import mock

    from PySide6.QtCore import Qt, QTimer

    from tests.support.windows import WindowDriver, wait_until

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as workspace,
        mock.patch.dict(os.environ, ISOLINE_WORKSPACE=workspace),
        closing(WindowDriver(path, size=WINDOW_SIZE)) as driver,
    ):
        wait_until(lambda: driver.review_page and driver.review_page.strip.traces_mv)
        start_s = time.perf_counter()
        ticks, updates_s = [(start_s, time.thread_time())], []
        tick_timer = QTimer(interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        tick_timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
        paging_timer = QTimer(interval=200)
        paging_timer.timeout.connect(driver.window.commands["next_page"].trigger)
        driver.state.analysis_changed.connect(
            lambda: driver.state.analysis and updates_s.append(time.perf_counter() - start_s)
        )
        tick_timer.start()
        paging_timer.start()
        wait_until(lambda: driver.state.is_analysed, timeout_s=3600)
        wait_until(lambda: time.perf_counter() - start_s > updates_s[-1] + 1)
        tick_timer.stop()
        paging_timer.stop()
    clock_s, processor_s = zip(*ticks, strict=True)
    return {
        "longest_stall_ms": 1000 * max(later - earlier for earlier, later in pairwise(clock_s)),
        "longest_stall_processor_ms": 1000 * max(later - earlier for earlier, later in pairwise(processor_s)),
        "first_results_s": updates_s[0],
        "result_updates": len(updates_s),
        "analysis_s": updates_s[-1],
    }


def measure_explanation(path, episode_count=5):
    """The longest time from selecting an episode to its explanation on screen, the very first included."""
    from tests.support.windows import wait_until

    with closing(_open_analysed_window(path)) as driver:
        state, times = driver.state, []
        for mark in state.marks[:episode_count]:
            clock_s, processor_s = time.perf_counter(), time.process_time()
            state.select_mark(mark)
            wait_until(lambda: state.explanation is not None)
            _process_events()
            times.append((time.perf_counter() - clock_s, time.process_time() - processor_s))
        return {
            "explanation_s": max((clock for clock, _ in times), default=None),
            "explanation_processor_s": max((processor for _, processor in times), default=None),
        }


def measure_all(path):
    metrics = measure_during_analysis(path)
    for measure in (
        measure_reopening,
        measure_launch,
        measure_paging,
        measure_decisions,
        measure_explanation,
    ):
        metrics |= measure(path)
    return metrics


def _open_analysed_window(path):
    from tests.support.windows import WindowDriver, wait_until

    driver = WindowDriver(path, size=WINDOW_SIZE).set_reviewer("Benchmark")
    wait_until(lambda: driver.state and driver.state.is_analysed, timeout_s=3600)
    wait_until(lambda: driver.review_page.trend_view.plot)
    return driver


def _spread_candidates(state, count):
    from tests.support.reviews import create_candidate

    step_s = state.recording.duration_s / count
    spans = ((index * step_s, (index + 0.5) * step_s) for index in range(count))
    leads = state.recording.lead_names[:1]
    state.session.set_candidates(replace(create_candidate(*span), leads=leads) for span in spans)
    state.refresh_marks()


def _process_events():
    from PySide6.QtWidgets import QApplication

    # A change of text lays the window out in one round of events and paints it in the next.
    for _ in range(3):
        QApplication.processEvents()


def _measure_frame_times(driver, command_names):
    import numpy as np

    _process_events()
    times = []
    for name in command_names:
        clock_s, processor_s = time.perf_counter(), time.thread_time()
        driver.window.commands[name].trigger()
        _process_events()
        times.append((time.perf_counter() - clock_s, time.thread_time() - processor_s))
    clock_ms, processor_ms = np.percentile(np.array(times) * 1000, 95, axis=0).round(1).tolist()
    return {"clock_ms": clock_ms, "processor_ms": processor_ms}


def _report_launch(path, started_s):
    """Runs the real command, and polls its window from the same process."""
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication

    from isoline_app.cli import main

    application, poll_timer, metrics = QApplication(["isoline"]), QTimer(interval=TICK_MS), {}

    def record_time(name):
        metrics.setdefault(f"{name}_s", time.time() - started_s)
        metrics.setdefault(f"{name}_processor_s", time.process_time())

    def poll_window():
        window = next(
            (widget for widget in application.topLevelWidgets() if hasattr(widget, "review_page")), None
        )
        if window and window.review_page and window.review_page.strip.traces_mv:
            record_time("first_trace")
            if (window.state.is_analysed and window.review_page.trend_view.plot) or any(
                window.state.errors.values()
            ):
                record_time("launch_to_results")
                window.close()

    poll_timer.timeout.connect(poll_window)
    poll_timer.start()
    main([path, "--reviewer", "Reader A"], standalone_mode=False)
    print(json.dumps(metrics))


if __name__ == "__main__":
    if sys.argv[1] == "--launched":
        _report_launch(sys.argv[2], float(sys.argv[3]))
    else:
        print(json.dumps(measure_all(Path(sys.argv[1])), indent=1))
