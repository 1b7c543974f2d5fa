"""Starts Qt and the window."""

import gc
import signal
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from isoline_app import crash

if sys.platform == "win32":
    # After `isoline`, which switches its telemetry off; before Qt, whose older C++ runtime breaks its DLL.
    import onnxruntime  # noqa: F401

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from isoline_app.window.main_window import MainWindow
from isoline_app.window.state.jobs import post_to_main_thread, wait_for_jobs

SWITCH_INTERVAL_S = 0.0005
"""Painting reacquires the GIL many times per frame, and by default may wait 5 ms each time."""


def create_application() -> QApplication:
    application = QApplication.instance() or QApplication(["isoline"])
    assert isinstance(application, QApplication)
    application.setApplicationName("Isoline")
    application.setDesktopFileName("isoline")
    application.setWindowIcon(QIcon(str(files("isoline_resources") / "icons" / "isoline.png")))
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    return application


def run_window(paths: Sequence[Path], reviewer: str | None = None, blind: bool = False) -> None:
    """Opens the first recording and queues the others. Returns when the window is closed."""
    application = create_application()
    window = MainWindow()
    crash.install_hook(lambda message: post_to_main_thread(window, window.show_error, "Isoline", message))
    # Python cannot handle SIGINT during Qt's event loop. Exiting at once is safe: every decision is on disk.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Modules are never collected. Unless frozen, they add 70 ms to each full garbage collection.
    gc.freeze()
    window.app_state.ready.connect(gc.freeze)
    window.start(list(paths), reviewer, blind)
    application.exec()
    wait_for_jobs()
