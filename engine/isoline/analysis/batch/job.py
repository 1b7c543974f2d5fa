"""The analysis of one recording of a cohort, as a local process or a cluster's worker runs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from isoline import __version__
from isoline.analysis.batch.cohort import describe_source, has_file_changed
from isoline.analysis.batch.index import FAILED, Outcome, create_outcome
from isoline.analysis.batch.output_files import (
    SUMMARY_FILE_NAME,
    list_analysis_files,
    read_summary,
    remove_analysis,
    write_analysis,
)
from isoline.analysis.confirmed_patient import apply_patient, load_patient
from isoline.analysis.pipeline import PIPELINE_VERSION, analyze
from isoline.common.output_ownership import check_unchanged
from isoline.errors import IsolineError
from isoline.recordings.audited_opening import audit_opening
from isoline.recordings.file_identity import measure_signal_content
from isoline.recordings.loader import open_recording
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import PatientHeader
from isoline_resources import BUNDLED_MODEL


@dataclass(frozen=True)
class Job:
    path: Path
    directory: Path
    options: ReadOptions
    model: Path | None
    """None is the bundled model, wherever the worker has it installed."""
    model_digest: str
    beats: bool
    threads: int | None
    patient: PatientHeader | None = None
    """The sex and birth date for the ST limits; None to look them up in this process's workspace."""


def run_job(job: Job, progress: Callable[[float], None] | None = None) -> Outcome:
    try:
        return _analyze_or_reuse(job, progress)
    except IsolineError as error:
        return Outcome(job.path, job.directory, FAILED, str(error))
    except Exception as error:
        return create_failed_outcome(
            job, f"an unexpected error stopped its analysis ({type(error).__name__}: {error})"
        )


def _analyze_or_reuse(job: Job, progress: Callable[[float], None] | None) -> Outcome:
    try:
        recording = open_recording(job.path, job.options)
    except IsolineError:
        if job.path.exists() and has_file_changed(job.path, read_summary(job.directory)):
            remove_analysis(job.directory)
        raise
    if job.patient is None:
        audit_opening(recording)
    patient = job.patient or load_patient(recording)
    inputs = {
        **describe_source(recording),
        "signal_sha256": measure_signal_content(recording).sha256,
        "sex_and_age": [patient.sex, patient.get_age_years(recording.start)],
        "answers": recording.options_key,
        "model": job.model_digest,
        "version": f"{__version__}+{PIPELINE_VERSION}",
    }
    summary, owned_files = read_summary(job.directory), list_analysis_files(job.directory)
    check_unchanged(job.directory, owned_files)
    expected_names = {*summary.get("file_bytes", ()), "beats.csv" if job.beats else SUMMARY_FILE_NAME}
    if summary.get("inputs") == inputs and expected_names <= owned_files.keys():
        return replace(create_outcome(job.path, job.directory, summary), reused=True)
    analysis = analyze(recording, model=job.model or BUNDLED_MODEL, progress=progress, threads=job.threads)
    if analysis.model.digest != job.model_digest:
        return create_failed_outcome(job, "the worker's model differs from the requested one")
    if job.patient:
        analysis = apply_patient(analysis, recording, job.patient)
    summary = write_analysis(job.directory, recording, analysis, beats=job.beats, inputs=inputs)
    return create_outcome(job.path, job.directory, summary)


def create_failed_outcome(job: Job, cause: str) -> Outcome:
    return Outcome(job.path, job.directory, FAILED, f"{job.path}: {cause}.")
