"""Signed reports. A version is immutable; the next one is an amendment.

An embedded store keeps the PDFs beside its file, named by their hash, so that they do not enlarge each
backup. A shared store keeps them in a table.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, Table, Text, cast, exists, func, or_, select

from isoline.common.atomic_write import write_atomically
from isoline.errors import IsolineError, StoreError
from isoline.recordings.patient_fields import contradicts_patient, deserialize_patient_header
from isoline.review.store.audit import AuditAction, append_audit_event
from isoline.review.store.backups import get_backup_directory
from isoline.review.store.database import Database, Repository, insert_row, update_row
from isoline.review.store.entries import Payload, Topic
from isoline.review.store.files import translate_file_errors
from isoline.review.store.reviewers import check_may_sign, get_or_create_reviewer_id
from isoline.review.store.schema import decisions, entries, recordings, report_pdfs, reports, reviewers
from isoline.review.store.stored_recording import StoredRecording
from isoline.workspace import STORE_FILE_NAME, get_account_name


@dataclass(frozen=True)
class SignedReport:
    version: int
    """1 is the original; the others are amendments."""
    reviewer: str
    signed_at: datetime
    amendment_reason: str
    content: Payload
    pdf_sha256: str
    outdated: bool
    """The signer's decisions, the patient, an entry, the signal or the way of measuring has changed since."""
    account: str | None = None
    """The operating system's account that signed. Release 0.1.0 did not record it."""


def build_outdated_condition() -> ColumnElement[bool]:
    current_recording = recordings.alias()
    label_choice = (
        select(cast(entries.c.payload, Text))
        .where(entries.c.recording_id == reports.c.recording_id, entries.c.topic == Topic.SETTLED_LABELS)
        .order_by(entries.c.id.desc())
        .limit(1)
        .correlate(reports)
        .scalar_subquery()
    )
    return or_(
        exists().where(
            decisions.c.recording_id == reports.c.recording_id,
            (decisions.c.reviewer_id == reports.c.reviewer_id) | (label_choice != "null"),
            decisions.c.id > reports.c.last_decision_id,
        ),
        exists().where(
            entries.c.recording_id == reports.c.recording_id,
            entries.c.id > reports.c.last_entry_id,
            entries.c.topic != Topic.OUTCOME,
        ),
        exists().where(
            current_recording.c.id == reports.c.recording_id,
            or_(
                cast(current_recording.c.settings, Text) != cast(reports.c.settings, Text),
                current_recording.c.read_options != reports.c.read_options,
                current_recording.c.signal_version != reports.c.signal_version,
            ),
        ),
    )


class ReportRepository(Repository):
    def list_versions(self, recording_id: int) -> list[SignedReport]:
        """Oldest first."""
        query = select(reports, reviewers.c.name, build_outdated_condition().label("outdated"))
        query = query.join(reviewers).where(reports.c.recording_id == recording_id).order_by(reports.c.id)
        return [
            SignedReport(
                row.version,
                row.name,
                row.signed_at,
                row.amendment_reason,
                row.content,
                row.pdf_sha256,
                row.outdated,
                row.account,
            )
            for row in self._database.fetch_rows(query)
        ]

    def sign(
        self,
        recording_id: int,
        reviewer: str,
        *,
        version: int,
        content: Payload,
        pdf: bytes,
        signed_at: datetime | None = None,
        amendment_reason: str = "",
    ) -> SignedReport:
        """`version` and `signed_at` are those printed in `pdf`."""
        if version > 1 and not amendment_reason.strip():
            raise IsolineError("An amendment needs its reason.")
        with self._database.begin_write(recording_id) as connection:
            check_may_sign(connection, reviewer)
            version_count = select(func.count()).where(reports.c.recording_id == recording_id)
            if version != connection.execute(version_count).scalar_one() + 1:
                raise IsolineError("This report was signed elsewhere in the meantime. Open it again.")
            measurement_columns = select(
                recordings.c.settings, recordings.c.read_options, recordings.c.signal_version
            )
            row = {
                **connection.execute(measurement_columns.where(recordings.c.id == recording_id))
                .mappings()
                .one(),
                "recording_id": recording_id,
                "reviewer_id": get_or_create_reviewer_id(connection, reviewer),
                "version": version,
                "signed_at": signed_at or datetime.now(UTC),
                "amendment_reason": amendment_reason.strip(),
                "content": content,
                "pdf_sha256": sha256(pdf).hexdigest(),
                "account": get_account_name(),
                "last_decision_id": _get_last_id(connection, decisions, recording_id),
                "last_entry_id": _get_last_id(connection, entries, recording_id),
            }
            save_pdf(self._database, connection, insert_row(connection, reports, row), pdf)
            append_audit_event(connection, AuditAction.SIGN, recording_id, reviewer, f"version {version}")
            update_row(connection, recordings, recording_id, signal_note=None)
        return self.list_versions(recording_id)[version - 1]

    def has_patient_changed(self, stored: StoredRecording, report: SignedReport) -> bool:
        """Release 0.1.0 stored no patient with a signature, so there any later confirmation counts."""
        if "patient" in report.content:
            return contradicts_patient(
                deserialize_patient_header(report.content["patient"]), stored.patient, ()
            )
        query = select(entries.c.id).where(
            entries.c.recording_id == stored.id,
            entries.c.topic == Topic.PATIENT,
            entries.c.made_at > report.signed_at,
        )
        return bool(self._database.fetch_rows(query))

    def read_pdf(self, report: SignedReport) -> bytes:
        """Exactly the bytes that were signed."""
        with self._database.begin_read() as connection:
            pdf = load_pdf(self._database, connection, report.pdf_sha256)
        if pdf is None:
            raise StoreError(
                f"{self._database.location}: the PDF of this signed report and its backup are both missing "
                "or altered."
            )
        return pdf


def save_pdf(database: Database, connection: Connection, report_id: int, pdf: bytes) -> None:
    if database.is_shared:
        connection.execute(report_pdfs.insert(), {"report_id": report_id, "pdf": pdf})
        return
    for path in list_pdf_paths(database.directory, sha256(pdf).hexdigest()):
        with translate_file_errors(path):
            for directory in (path.parent.parent, path.parent):
                directory.mkdir(mode=0o700, exist_ok=True)
        with write_atomically(path, private=True, durable=True) as temporary_path:
            temporary_path.write_bytes(pdf)


def load_pdf(database: Database, connection: Connection, digest: str) -> bytes | None:
    """None if no copy has the SHA-256 `digest`."""
    with translate_file_errors(database.directory):
        copies = (
            connection.scalars(select(report_pdfs.c.pdf).join(reports).where(reports.c.pdf_sha256 == digest))
            if database.is_shared
            else map(Path.read_bytes, filter(Path.is_file, list_pdf_paths(database.directory, digest)))
        )
        return next((pdf for pdf in copies if sha256(pdf).hexdigest() == digest), None)


def list_pdf_paths(workspace_directory: Path, digest: str) -> list[Path]:
    directories = workspace_directory, get_backup_directory(workspace_directory / STORE_FILE_NAME)
    return [directory / "reports" / f"{digest}.pdf" for directory in directories]


def _get_last_id(connection: Connection, table: Table, recording_id: int) -> int:
    return connection.scalar(select(func.max(table.c.id)).where(table.c.recording_id == recording_id)) or 0
