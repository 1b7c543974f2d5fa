"""Crash and restart a PostgreSQL server while several processes save decisions, and check that none is lost.

python -m tests.review.restart_while_saving [PROCESSES [DECISIONS]]
"""

import multiprocessing
import os
import sys
import tempfile
import time

from isoline.errors import StoreError
from isoline.review.store.store import Store
from tests.support.postgresql import create_server
from tests.support.reviews import create_blank_recording, open_session

TIMEOUT_S = 120


def decide_until_recovered(index, decision_count, barrier, results):
    """Pairs of processes share a reviewer, and four share a recording."""
    session = open_session(
        Store(), f"Reader {index // 2}", recording=create_blank_recording(str(index // 4), 1e8)
    )
    saved_keys, refused_count, remaining_count = [], 0, decision_count
    deadline, onset_s = time.monotonic() + TIMEOUT_S, index * 10**6
    while remaining_count and time.monotonic() < deadline:
        onset_s += 100
        try:
            saved_keys.append(session.add(onset_s, onset_s + 60).key)
        except StoreError as error:
            assert "no connection to the server" in str(error), error
            refused_count += 1
            time.sleep(0.1)
            continue
        if len(saved_keys) == decision_count:
            barrier.wait(TIMEOUT_S)
        remaining_count -= refused_count > 0
    barrier.wait(TIMEOUT_S)
    session.refresh()
    is_consistent = set(saved_keys) <= {mark.key for mark in session.episodes}
    results.put((saved_keys, refused_count, is_consistent and not remaining_count))


def main(process_count=10, decision_count=50):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.reviews", "isoline.review.store.backends.postgresql"])
    with create_server("fsync = off") as server, tempfile.TemporaryDirectory() as workspace:
        server.start()
        os.environ.update(ISOLINE_STORE=server.get_url(), ISOLINE_WORKSPACE=workspace)
        store, barrier, results = Store(), context.Barrier(process_count + 1), context.Queue()
        for index in range(process_count):
            context.Process(
                target=decide_until_recovered, args=(index, decision_count, barrier, results), daemon=True
            ).start()
        barrier.wait(TIMEOUT_S)
        time.sleep(0.1)
        server.stop()
        time.sleep(1)
        server.start()
        barrier.wait(TIMEOUT_S)
        key_lists, refused_counts, recovered = zip(
            *(results.get(timeout=TIMEOUT_S) for _ in range(process_count)), strict=True
        )
        stored_keys = {
            decision.mark.key
            for recording in store.recordings.list_all()
            for decision in store.decisions.list_history(recording.id)
        }
    saved_keys = set().union(*key_lists)
    print(
        f"{process_count} processes, {len(saved_keys):,} decisions shown as saved: "
        f"{len(saved_keys - stored_keys)} lost; {sum(refused_counts):,} refused, of which "
        f"{len(stored_keys - saved_keys)} were saved all the same; {sum(recovered)} processes recovered."
    )
    return not (saved_keys <= stored_keys and all(recovered))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
