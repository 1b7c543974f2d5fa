"""Other tools on the same recordings. Their times exclude reading the file."""

import time
import warnings

NEUROKIT_SLICE_S = 600
DAY_S = 86_400


def measure_peers_per_lead_day_s(path):
    """Processor seconds of NeuroKit2's ecg_process, sleepecg's beat detection and Isoline's signal stage."""
    import neurokit2
    import sleepecg

    from isoline.recordings.loader import open_recording
    from isoline.signal.chunks import measure_chunk

    warnings.simplefilter("ignore")
    recording = open_recording(path)
    fs_hz, leads = round(recording.leads[0].fs_hz), range(len(recording.leads))
    signals_mv = [recording.read(lead, 0, 3600).astype(float) for lead in leads]

    def measure_per_lead_day_s(function, duration_s):
        function(30)  # Warm-up, which excludes lazy imports.
        start_time = time.process_time()
        function(duration_s)
        return (time.process_time() - start_time) * DAY_S / duration_s / len(leads)

    return {
        "neurokit": measure_per_lead_day_s(
            lambda duration_s: [
                neurokit2.ecg_process(signal_mv[: duration_s * fs_hz], fs_hz) for signal_mv in signals_mv
            ],
            NEUROKIT_SLICE_S,
        ),
        "sleepecg": measure_per_lead_day_s(
            lambda duration_s: [
                sleepecg.detect_heartbeats(signal_mv[: duration_s * fs_hz], fs_hz) for signal_mv in signals_mv
            ],
            3600,
        ),
        "signal": measure_per_lead_day_s(
            lambda duration_s: measure_chunk(recording, 0, duration_s // 10), 3600
        ),
    }


def measure_browser_paging_p95_ms(path):
    """mne-qt-browser paging by 10 s, in a window of Isoline's size, with the recording in memory."""
    import mne
    import numpy as np
    from PySide6.QtCore import Qt
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    from tests.benchmarks.window_timing import FRAME_COUNT, WINDOW_SIZE

    warnings.simplefilter("ignore")
    mne.set_log_level("error")
    mne.viz.set_browser_backend("qt")
    browser = mne.io.read_raw_edf(path, preload=True).plot(
        duration=10, scalings="auto", precompute=False, splash=False
    )
    browser.resize(*WINDOW_SIZE)
    QTest.qWait(500)
    times_s = []
    for _ in range(FRAME_COUNT):
        start_time = time.perf_counter()
        QTest.keyClick(browser, Qt.Key.Key_Right, Qt.KeyboardModifier.ShiftModifier)
        for _ in range(3):
            QApplication.processEvents()
        times_s.append(time.perf_counter() - start_time)
    if browser.mne.t_start < 10 * (FRAME_COUNT - 1):
        raise RuntimeError(f"mne-qt-browser paged only to t_start = {browser.mne.t_start} s.")
    browser.close()
    return 1000 * float(np.percentile(times_s, 95))
