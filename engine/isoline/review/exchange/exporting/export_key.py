"""The key from an export's `reviewer1`, `reviewer2` and so on to names. It never leaves the store."""

from collections.abc import Mapping
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from sqlalchemy import select

from isoline.common.output_ownership import read_manifest
from isoline.errors import IsolineError
from isoline.review.exchange.exporting.export_files import MANIFEST_FILE_NAME, PRODUCER
from isoline.review.store.audit import AuditAction
from isoline.review.store.database import insert_if_missing
from isoline.review.store.reviewers import select_reviewer_id
from isoline.review.store.schema import export_keys, reviewers
from isoline.review.store.store import Store


def save_export_key(store: Store, export_id: str, pseudonyms: Mapping[str, str]) -> None:
    """`pseudonyms` are by reviewer name. They are stored because a merge renumbers the reviewers."""
    with store.database.begin_write() as connection:
        for name, pseudonym in pseudonyms.items():
            row = {
                "export": export_id,
                "pseudonym": pseudonym,
                "reviewer_id": connection.scalar(select(select_reviewer_id(name))),
                "made_at": datetime.now(UTC),
            }
            insert_if_missing(connection, export_keys, row)


def read_export_key(store: Store, directory: str | PathLike[str]) -> dict[str, str]:
    """The reviewers' names by pseudonym, for the export in `directory`. Reading it is audited."""
    manifest = read_manifest(Path(directory, MANIFEST_FILE_NAME))
    if manifest.get("producer") != PRODUCER:
        raise IsolineError(f"{directory}: holds no {MANIFEST_FILE_NAME} of an export.")
    store.studies.check_access("The key to an export")
    export_id = str(manifest.get("export"))
    query = select(export_keys.c.pseudonym, reviewers.c.name).join(reviewers).order_by(reviewers.c.id)
    rows = store.database.fetch_rows(query.where(export_keys.c.export == export_id))
    if not rows:
        raise IsolineError(
            f"{directory}: this store has no key to that export. It was made from another store or by "
            "release 0.1.0, or it holds no labels."
        )
    store.audit.record(AuditAction.EXPORT, detail=f"key of export {export_id} read")
    return {row.pseudonym: row.name for row in rows}
