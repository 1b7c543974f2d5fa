"""A restore keeps the audit trail, the erasures, and the record of what each reviewer has been shown."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from isoline.errors import StoreError
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.backends.sqlite import SqliteDatabase
from isoline.review.store.maintenance.erasure import repeat_erasures
from isoline.review.store.maintenance.merge import copy_audit_events, copy_exposures
from isoline.review.store.maintenance.patient_rows import begin_on_copy


def complete_restore(store_path: Path, later_stores: Iterable[Path]) -> int:
    """Copies the trail from those of `later_stores` that have one. Returns the count of recordings erased."""
    database = SqliteDatabase(store_path)
    with database.begin_write() as writer:
        for path in later_stores:
            with suppress(StoreError), begin_on_copy(path) as reader:
                copy_audit_events(reader, writer)
                copy_exposures(reader, writer)
        append_audit_event(writer, AuditAction.RESTORE)
    return repeat_erasures(database)
