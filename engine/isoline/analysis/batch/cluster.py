"""Runs jobs on a Dask cluster, whose connections are not encrypted by default.

Only job indices, a status and the exchange directory's masked path cross the network. Jobs and outcomes,
which name recordings and state conclusions, are JSON files in that directory.
"""

import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from isoline.analysis.batch.index import FAILED, Outcome
from isoline.analysis.batch.job import Job, create_failed_outcome, run_job
from isoline.analysis.batch.masked_path import MaskedPath, find_masked_path, mask_path
from isoline.analysis.batch.workers import WORKER_LOST_MESSAGE
from isoline.analysis.confirmed_patient import load_patient
from isoline.common.atomic_write import write_atomically
from isoline.errors import IsolineError
from isoline.recordings.audited_opening import audit_opening
from isoline.recordings.loader import open_recording
from isoline.recordings.patient_fields import deserialize_patient_header, serialize_patient_header
from isoline.recordings.read_options import ReadOptions
from isoline.recordings.recording import PatientHeader
from isoline.store_queries import query_store

CONNECT_TIMEOUT_S = 10
_EXCHANGE_PREFIX = ".isoline-cluster-"
_SELECT_ANY_USER_INPUT = "SELECT 1 FROM saved_read_options UNION ALL SELECT 1 FROM recordings LIMIT 1"


def run_jobs_on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """Yields outcomes as they finish. The scheduler reassigns a lost worker's jobs."""
    from distributed import Client, as_completed

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise IsolineError(f"{address}: no Dask scheduler responds at this address ({error}).") from error
    with client:
        if query_store(_SELECT_ANY_USER_INPUT):
            prepared = list(map(_apply_user_input, jobs))
            yield from (item for item in prepared if isinstance(item, Outcome))
            jobs = [item for item in prepared if isinstance(item, Job)]
        if not jobs:
            return
        directory = jobs[0].directory.with_name(f"{_EXCHANGE_PREFIX}{secrets.token_hex(8)}")
        try:
            for index, job in enumerate(jobs):
                _write_json(directory / f"{index}.job", _serialize_job(job))
            futures = client.map(
                run_shared_job, range(len(jobs)), masked_path=mask_path(directory), pure=False
            )
            indices = {future: index for index, future in enumerate(futures)}
            for future in as_completed(futures, loop=client.loop):
                yield _collect_outcome(
                    future, jobs[indices[future]], directory / f"{indices[future]}.outcome"
                )
                # A released result is not recomputed when the worker that holds it is lost.
                future.release()
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def run_shared_job(index: int, masked_path: MaskedPath) -> bool:
    """Runs on a worker. It raises nothing, because Dask would send the exception's message."""
    try:
        directory = find_masked_path(masked_path)
        job = _deserialize_job(json.loads(Path(directory, f"{index}.job").read_text(encoding="utf-8")))
        outcome = run_job(job)
        fields = [outcome.status, outcome.message, outcome.index_values, outcome.reused]
        _write_json(Path(directory, f"{index}.outcome"), fields)
    except Exception:
        return False
    return True


def _collect_outcome(future: Any, job: Job, path: Path) -> Outcome:
    from distributed import KilledWorker

    try:
        if not future.result():
            return create_failed_outcome(job, f"the worker cannot read or write {job.directory.parent}")
        status, message, index_values, reused = json.loads(path.read_text(encoding="utf-8"))
    except KilledWorker:
        return create_failed_outcome(job, WORKER_LOST_MESSAGE)
    except Exception as error:
        return create_failed_outcome(job, f"the cluster did not finish it ({type(error).__name__}: {error})")
    return Outcome(job.path, job.directory, status, message, index_values, reused)


def _apply_user_input(job: Job) -> Job | Outcome:
    """Workers have no access to this user's store. A patient conflict fails here, and is never sent."""
    try:
        recording = open_recording(job.path, job.options)
    except IsolineError:
        return job
    try:
        audit_opening(recording)
        patient = load_patient(recording)
    except IsolineError as error:
        return Outcome(job.path, job.directory, FAILED, str(error))
    return replace(
        job,
        options=ReadOptions.from_json(recording.options_key or "{}"),
        patient=PatientHeader(
            birth_date=patient.birth_date, sex=patient.sex, stated_age_years=patient.stated_age_years
        ),
    )


def _serialize_job(job: Job) -> dict[str, Any]:
    return vars(job) | {
        "path": str(job.path),
        "directory": str(job.directory),
        "options": job.options.to_json(),
        "model": job.model and str(job.model),
        "patient": job.patient and serialize_patient_header(job.patient),
    }


def _deserialize_job(stored: dict[str, Any]) -> Job:
    return replace(
        Job(**stored),
        path=Path(stored["path"]),
        directory=Path(stored["directory"]),
        options=ReadOptions.from_json(stored["options"]),
        model=stored["model"] and Path(stored["model"]),
        patient=stored["patient"] and deserialize_patient_header(stored["patient"]),
    )


def _write_json(path: Path, content: object) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(content), encoding="utf-8")
