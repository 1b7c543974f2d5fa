"""Time the worklist of a large store, on both databases.

python -m tests.benchmarks.worklist [RECORDINGS]
"""

import os
import statistics
import sys
import tempfile
import time
from datetime import UTC, date, datetime

from sqlalchemy import Text, cast, literal, select, true

from isoline.analysis.findings.severity import Urgency
from isoline.recordings.recording import PatientHeader
from isoline.review.store import schema
from isoline.review.store.decisions import ReviewProgress
from isoline.review.store.store import Store
from isoline.review.store.summaries.repository import RecordingSummary
from isoline.review.study.progress import load_worklist
from tests.support.postgresql import create_server
from tests.support.reviews import create_blank_recording, open_session


def fill_store(store, recording_count):
    """Repeats one signed recording with its own patient, and ten decisions by two reviewers."""
    patient = PatientHeader("4711", "Case One", date(1950, 3, 4), "female")
    recording = create_blank_recording(
        patient=patient, start=datetime(2026, 3, 1), path="/data/ward/holter.edf"
    )
    session, other = (open_session(store, name, recording=recording) for name in ("Reader A", "Reader B"))
    store.decisions.save_progress(1, "Reader B", ReviewProgress(5, 9))
    for onset_s in range(1000, 1500, 100):
        session.add(onset_s, onset_s + 50)
        other.add(onset_s, onset_s + 50)
    store.summaries.save(1, RecordingSummary(Urgency.ROUTINE, 1, "No finding"))
    store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"signed")
    first = select(literal(2).label("number")).cte(recursive=True)
    numbers = first.union_all(select(first.c.number + 1).where(first.c.number < recording_count))
    replacements = dict.fromkeys(("recording_id", "patient_id"), numbers.c.number)
    replacements |= dict.fromkeys(("pseudonym", "fingerprint"), cast(numbers.c.number, Text))
    with store.database.begin_write() as connection:
        analysis = dict.fromkeys(("model_name", "model_digest", "settings", "episodes", "readable_s"), "")
        row = {"recording_id": 1, "made_at": datetime.now(UTC), "episode_count": 9, **analysis}
        connection.execute(schema.analyses.insert(), row)
        for table in schema.metadata.sorted_tables:
            if (
                replacements.keys() & set(table.c.keys())
                and not table.info
                and table is not schema.saved_read_options
            ):
                columns = {c.name: replacements.get(c.name, c) for c in table.c if c.name != "id"}
                if table in (schema.patients, schema.recordings):
                    columns["id"] = numbers.c.number
                rows = select(*columns.values()).select_from(table.join(numbers, true()))
                connection.execute(table.insert().from_select(list(columns), rows))
        connection.exec_driver_sql("ANALYZE" if store.database.is_shared else "SELECT 1")


def main(recording_count=20_000):
    with create_server("fsync = off") as server, tempfile.TemporaryDirectory() as workspace:
        server.start()
        os.environ["ISOLINE_WORKSPACE"] = workspace
        for name, store in (("SQLite", Store(workspace)), ("PostgreSQL", Store(url=server.get_url()))):
            fill_store(store, recording_count)
            samples = []
            for _ in range(3):
                started = time.perf_counter(), time.process_time()
                item_count = len(load_worklist(store, "Reader A").items)
                samples.append((time.perf_counter() - started[0], time.process_time() - started[1]))
            elapsed_s, processor_s = map(statistics.median, zip(*samples, strict=True))
            print(
                f"{name}: {item_count:,} recordings in {elapsed_s:.2f} s ({processor_s:.2f} s of processor)"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
