"""Start `isoline RECORDING` as a user would, wait until its analysis is stored, and save a screenshot."""

import subprocess
import sys
import time
from pathlib import Path

from PySide6.QtGui import QGuiApplication

from isoline import open_recording
from isoline.analysis.cache import load_cached

TIMEOUT_S = 180
RENDER_DELAY_S = 5


def main(path: Path, screenshot_path: Path) -> None:
    process = subprocess.Popen([Path(sys.executable).with_name("isoline"), path, "--reviewer", "Check"])
    try:
        recording = open_recording(path)
        deadline = time.monotonic() + TIMEOUT_S
        while load_cached(recording) is None:
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The window did not analyse {path} within {TIMEOUT_S} s.")
            time.sleep(1)
        time.sleep(RENDER_DELAY_S)
        subprocess.run(
            ["xdotool", "search", "--onlyvisible", "--name", "Isoline", "getwindowname"], check=True
        )
        application = QGuiApplication(["screenshot", "-platform", "xcb"])
        application.primaryScreen().grabWindow(0).save(str(screenshot_path))
    finally:
        process.terminate()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
