"""Qualifies a machine by running the whole program on a simulated recording with known ground truth."""

import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from isoline.analysis.results import Analysis, Episode, EpisodeKind
from isoline.errors import IsolineError
from isoline.recordings.loader import open_recording
from isoline.recordings.recording import Recording
from isoline.recordings.simulation import StChange, simulate, write_edf
from isoline.signal.measurements import ROW_S
from isoline_app.window.system_libraries import check_window_can_open
from isoline_resources import BUNDLED_MODEL

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

LEAD = "V5"
DURATION_S = 3600.0
EPISODE = StChange(onset_s=1600.0, offset_s=2000.0, peak_uv={LEAD: -300.0, "II": -150.0})
PEAK_S = (EPISODE.onset_s + EPISODE.offset_s) / 2
REVIEWER = "Self-test"

BEAT_COUNT_TOLERANCE = 0.01
ST_TOLERANCE_UV = 20.0
COMPLETENESS_TOLERANCE = 0.05
WINDOW_TIMEOUT_S = 180.0


def require(condition: object, error_message: str) -> None:
    if not condition:
        raise IsolineError(error_message)


class SelfTest:
    """Each check returns its result as text, or raises. Libraries load inside the check that needs them."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.simulation = simulate(DURATION_S, leads=tuple(EPISODE.peak_uv), st_changes=[EPISODE])
        self.checks: dict[str, Callable[[], str]] = {
            "Model": self.check_model,
            "Measurements": self.check_measurements,
            "Episodes": self.check_episodes,
            "Explanation": self.check_explanation,
            "Store": self.check_store,
            "Report": self.check_report,
            "Window": self.check_window,
        }

    @cached_property
    def recording(self) -> Recording:
        write_edf(self.simulation, self.output_directory / "simulated.edf")
        return open_recording(self.output_directory / "simulated.edf")

    @cached_property
    def analysis(self) -> Analysis:
        from isoline.analysis.cache import analyze_cached

        return analyze_cached(self.recording)

    @cached_property
    def episode(self) -> Episode:
        episodes = [episode for episode in self.analysis.episodes if episode.kind == EpisodeKind.ISCHEMIC]
        require(len(episodes) == 1, f"{len(episodes)} ischemic episodes were found, where one was simulated.")
        return episodes[0]

    @cached_property
    def application(self) -> "QApplication":
        check_window_can_open()
        from isoline_app.window.application import create_application

        return create_application()

    def check_model(self) -> str:
        from isoline.analysis.model.bundle import load_bundle

        bundle = load_bundle(BUNDLED_MODEL)
        bundle.verify()
        file_count = len(bundle.manifest.file_hashes)
        return f"{bundle.info.name} ({bundle.info.digest}): {file_count} files match their hashes"

    def check_measurements(self) -> str:
        analysis = self.analysis
        beat_count, true_beat_count = len(analysis.beats.time_s), len(self.simulation.beat_time_s)
        true_uv = self.simulation.compute_true_st_uv(LEAD, analysis.time_s + ROW_S / 2)
        measured_uv = analysis.rows.st_uv[:, analysis.lead_names.index(LEAD)]
        # An unreadable row counts as a large error.
        error_uv = np.quantile(np.nan_to_num(np.abs(measured_uv - true_uv), nan=1000.0), 0.95)
        result_text = (
            f"{beat_count} beats of {true_beat_count}; ST level within {error_uv:.0f} uV for 95% of the time"
        )
        require(
            abs(beat_count / true_beat_count - 1) <= BEAT_COUNT_TOLERANCE and error_uv <= ST_TOLERANCE_UV,
            result_text,
        )
        return result_text

    def check_episodes(self) -> str:
        episode = self.episode
        true_uv = EPISODE.peak_uv[LEAD]
        result_text = (
            f"{episode.peak_uv:.0f} uV in {episode.leads[0]} from {episode.onset_s:.0f} to "
            f"{episode.offset_s:.0f} s; simulated: {true_uv:.0f} uV in {LEAD} at {PEAK_S:.0f} s"
        )
        require(episode.leads[0] == LEAD and episode.onset_s < PEAK_S < episode.offset_s, result_text)
        require(abs(episode.peak_uv - true_uv) <= 2 * ST_TOLERANCE_UV, result_text)
        return result_text

    def check_explanation(self) -> str:
        from isoline.analysis.explanation.attribution import explain

        explanation = explain(self.recording, self.analysis, PEAK_S)
        st_t_fraction = explanation.segment_shares["st"] + explanation.segment_shares["t"]
        result_text = (
            f"{st_t_fraction:.0%} on ST and T; completeness error {explanation.completeness_error:.1%}"
        )
        require(st_t_fraction > 0.5 and explanation.completeness_error <= COMPLETENESS_TOLERANCE, result_text)
        return result_text

    def check_store(self) -> str:
        from isoline.review.session import ReviewSession
        from isoline.review.store.store import Store

        with Store() as store:
            store.reviewers.set_current(REVIEWER)
            session = ReviewSession(store, store.recordings.register(self.recording), REVIEWER)
            session.set_analysis(self.analysis, finished=True)
            session.set_candidates([self.episode])
            session.confirm(session.episodes[0].key)
        with Store() as store:
            session = ReviewSession(store, store.recordings.register(self.recording), REVIEWER)
            confirmed_onsets_s = [mark.onset_s for mark in session.episodes if mark.is_confirmed_ischemia]
        require(
            confirmed_onsets_s == [self.episode.onset_s],
            "A decision was missing after the store was reopened.",
        )
        return "a decision was saved in a temporary store and read back"

    def check_report(self) -> str:
        # The report would otherwise create a QGuiApplication, which cannot show widgets.
        self.application.processEvents()
        from isoline.review.report_content import build_report_content
        from isoline.review.store.store import Store
        from isoline_app.report.pdf import write_report

        path = self.output_directory / "report.pdf"
        with Store() as store:
            write_report(build_report_content(store, self.recording, self.analysis), path)
        pdf = path.read_bytes()
        require(pdf.startswith(b"%PDF") and b"/FontFile" in pdf, f"{path.name} holds no text.")
        return f"a PDF of {len(pdf) // 1000} kB"

    def check_window(self) -> str:
        application = self.application
        from PySide6.QtCore import QEvent

        from isoline_app.window.main_window import MainWindow
        from isoline_app.window.state.jobs import wait_for_jobs

        # Qt passes an exception in a slot to this hook, and continues.
        errors: list[str] = []
        previous_hook, sys.excepthook = sys.excepthook, lambda _, error, __: errors.append(repr(error))
        window = MainWindow()
        try:
            window.start([self.recording.path], "Self-test")
            deadline = time.monotonic() + WINDOW_TIMEOUT_S
            while not (
                (page := window.review_page) and page.state.is_analysed and page.trend_view.plot is not None
            ):
                messages = [*errors, *window.error_dialogs, *(page.state.errors.values() if page else ())]
                require(not any(messages), " ".join(messages))
                require(time.monotonic() < deadline, "The window did not finish opening the recording.")
                application.processEvents()
                time.sleep(0.01)
            wait_for_jobs()
            application.processEvents()
            require(
                window.grab().save(str(self.output_directory / "window.png")),
                "The window could not be drawn.",
            )
            require(not errors, " ".join(errors))
            require(page.strip.traces_mv, "The window drew no ECG.")
            require(page.state.marks, "The window lists no episode.")
        finally:
            window.close()
            wait_for_jobs()
            window.deleteLater()
            application.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            sys.excepthook = previous_hook
        return f"drew the recording and its episode (Qt platform: {application.platformName()})"
