"""Makes the user guide's screenshots from the demo, in a scratch workspace.

xvfb-run -a -s "-screen 0 1920x1080x24 -dpi 96" python -m docs.screenshots
"""

import os
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtWidgets import QApplication

from isoline.recordings.simulation import TWELVE_LEADS, StChange, simulate, write_edf
from isoline.recordings.simulation.demo import write_demo
from tests.support.windows import WindowDriver, wait_until

IMAGE_DIRECTORY = Path(__file__).parent / "images"
LARGE_SIZE, SMALL_SIZE = (1500, 840), (1366, 700)
PALETTE_COLOUR_COUNT = 256


def save_screenshot(widget, name):
    for _ in range(5):
        QApplication.processEvents()
    path = IMAGE_DIRECTORY / f"{name}.png"
    widget.grab().save(str(path))
    image = Image.open(path).convert("RGB")
    image.quantize(PALETTE_COLOUR_COUNT, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def trigger_commands(driver, *commands):
    for name in commands:
        driver.window.commands[name].trigger()


def wait_until_loaded(driver):
    wait_until(lambda: driver.state.explanation is not None and driver.review_page.risk is not None)
    wait_until(lambda: driver.review_page.trend_view.plot)
    driver.review_page.detail.beat.refresh()


def capture_demo_day():
    driver = WindowDriver(write_demo(), size=LARGE_SIZE).set_reviewer("Demo reader").wait_for_analysis()
    trigger_commands(driver, "confirm")
    wait_until_loaded(driver)
    save_screenshot(driver.window, "window")

    driver.window.resize(*SMALL_SIZE)
    trigger_commands(driver, "dark", "confirm", "zoom_all", "next_tab", "shading")
    wait_until_loaded(driver)
    save_screenshot(driver.window, "window-dark")

    driver.set_reviewer("Demo annotator", blind=True)
    trigger_commands(driver, "dark", "zoom_all", "to_start", "clear_visible")
    driver.state.viewport.centre_on(1.4 * 3600 + 90)
    trigger_commands(
        driver, "set_onset", *["next_minute"] * 4, "set_extremum", *["next_minute"] * 5, "set_end"
    )
    trigger_commands(driver, "to_extremum", "calipers")
    driver.review_page.detail.beat.refresh()
    save_screenshot(driver.window, "window-blind")
    driver.set_reviewer("Demo reader")
    driver.close()


def capture_twelve_leads(directory):
    lateral_depression = StChange(
        1500, 2100, {"I": -60, "II": -110, "V4": -150, "V5": -230, "V6": -170}, rate_rise_bpm=25
    )
    path = write_edf(
        simulate(2 * 3600, leads=TWELVE_LEADS, st_changes=[lateral_depression]),
        directory / "twelve-leads.edf",
    )
    driver = WindowDriver(path, size=LARGE_SIZE).wait_for_analysis()
    wait_until_loaded(driver)
    wait_until(lambda: len(driver.window.app_state.summaries) == len(driver.window.app_state.worklist))
    save_screenshot(driver.window, "window-twelve-leads")
    driver.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ISOLINE_WORKSPACE"] = scratch
        capture_demo_day()
        capture_twelve_leads(Path(scratch))
