"""Background analyses. That of the open recording starts immediately; the others run in order."""

from dataclasses import dataclass, field
from functools import partial
from threading import Event

from PySide6.QtCore import QObject, Signal, SignalInstance

from isoline.analysis.results import Analysis, Settings
from isoline.errors import CancelledError
from isoline.recordings.recording import Recording
from isoline_app.window.state.jobs import post_to_main_thread, run_in_background

MAX_CONCURRENT_JOBS = 2


@dataclass(eq=False)
class AnalysisJob:
    recording: Recording
    settings: Settings
    stored_id: int | None
    fraction: float | None = None
    """None while the job is queued."""
    partial_analysis: Analysis | None = None
    stop_event: Event = field(default_factory=Event)


class AnalysisQueue(QObject):
    changed = Signal()
    partial_ready = Signal(AnalysisJob)
    done = Signal(AnalysisJob, object)
    failed = Signal(AnalysisJob, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs: list[AnalysisJob] = []

    def find_job(self, recording: Recording) -> AnalysisJob | None:
        return next((job for job in self.jobs if job.recording.fingerprint == recording.fingerprint), None)

    def add(
        self, recording: Recording, settings: Settings, stored_id: int | None, *, immediately: bool = False
    ) -> AnalysisJob:
        job = self.find_job(recording)
        if job and (job.settings, job.recording.options_key) != (settings, recording.options_key):
            self.cancel(job)
            job = None
        if job is None:
            job = AnalysisJob(recording, settings, stored_id)
            self.jobs.append(job)
        if immediately and job.fraction is None:
            self._preempt_job()
            self._start_job(job)
        self._start_next_job()
        return job

    def cancel(self, job: AnalysisJob) -> None:
        job.stop_event.set()
        self._remove_job(job)

    def cancel_all(self) -> None:
        jobs, self.jobs = self.jobs, []
        for job in jobs:
            job.stop_event.set()
        self.changed.emit()

    def _list_running_jobs(self) -> list[AnalysisJob]:
        return [job for job in self.jobs if job.fraction is not None]

    def _preempt_job(self) -> None:
        if len(running := self._list_running_jobs()) >= MAX_CONCURRENT_JOBS:
            job = min(running, key=lambda job: job.fraction or 0.0)
            job.stop_event.set()
            self.jobs[self.jobs.index(job)] = AnalysisJob(job.recording, job.settings, job.stored_id)

    def _start_next_job(self) -> None:
        if self.jobs and not self._list_running_jobs():
            self._start_job(self.jobs[0])
        self.changed.emit()

    def _remove_job(self, job: AnalysisJob) -> None:
        if job in self.jobs:
            self.jobs.remove(job)
            self._start_next_job()

    def _start_job(self, job: AnalysisJob) -> None:
        job.fraction = 0.0
        on_done, on_error = (partial(self._finish_job, job, signal) for signal in (self.done, self.failed))
        run_in_background(self, partial(self._run_analysis, job), on_done, on_error)

    def _run_analysis(self, job: AnalysisJob) -> Analysis:
        from isoline.analysis.cache import analyze_cached

        def report_progress(fraction: float) -> None:
            if job.stop_event.is_set():
                raise CancelledError("The analysis was cancelled.")
            if int(fraction * 100) != int((job.fraction or 0.0) * 100):
                post_to_main_thread(self, self.changed.emit)
            job.fraction = fraction

        def publish_partial(analysis: Analysis) -> None:
            job.partial_analysis = analysis
            post_to_main_thread(self, self.partial_ready.emit, job)

        return analyze_cached(
            job.recording, settings=job.settings, progress=report_progress, partial=publish_partial
        )

    def _finish_job(self, job: AnalysisJob, signal: SignalInstance, result: object) -> None:
        job.partial_analysis = None
        if not job.stop_event.is_set():
            signal.emit(job, result)
            self._remove_job(job)
