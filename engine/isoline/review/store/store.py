"""The store of everything that reviewers have entered. Every write is durable when it returns."""

from os import PathLike
from pathlib import Path
from typing import Self

from isoline.argument_types import check_argument_types
from isoline.review.store.analyses import AnalysisRepository
from isoline.review.store.audit import AuditRepository
from isoline.review.store.backends.sqlite import SqliteDatabase
from isoline.review.store.database import Database
from isoline.review.store.decisions import DecisionRepository
from isoline.review.store.entries import EntryRepository
from isoline.review.store.files import get_store_path
from isoline.review.store.maintenance.workspace_traces import apply_shared_erasures
from isoline.review.store.patients import PatientRepository
from isoline.review.store.recordings import RecordingRepository
from isoline.review.store.reports import ReportRepository
from isoline.review.store.reviewers import ReviewerRepository
from isoline.review.store.shared.models import ModelRepository
from isoline.review.store.shared.presence import PresenceRepository
from isoline.review.store.studies.exposures import ExposureRepository
from isoline.review.store.studies.repository import StudyRepository
from isoline.review.store.summaries.repository import SummaryRepository
from isoline.workspace import get_shared_store_url


class Store:
    """Safe to share between threads, and to open in several processes.

    Raises StoreDamagedError or StoreTooNewError, and leaves the store untouched, if it cannot be used.
    """

    @check_argument_types
    def __init__(self, directory: str | PathLike[str] | None = None, *, url: str | None = None) -> None:
        """The store of the workspace `directory`, or the shared one at `url`; by default the user's own."""
        url = None if directory else url or get_shared_store_url()
        self.path = get_store_path(Path(directory) if directory else None)
        """The embedded store's file, which a shared store does not use."""
        self._database: Database
        if url:
            from isoline.review.store.backends.postgresql import PostgresqlDatabase

            self._database = PostgresqlDatabase(url, self.path.parent)
            apply_shared_erasures(self._database)
        else:
            self._database = SqliteDatabase(self.path)
        self.recordings = RecordingRepository(self._database)
        self.patients = PatientRepository(self._database)
        self.reviewers = ReviewerRepository(self._database)
        self.analyses = AnalysisRepository(self._database)
        self.decisions = DecisionRepository(self._database)
        self.entries = EntryRepository(self._database)
        self.summaries = SummaryRepository(self._database)
        self.studies = StudyRepository(self._database)
        self.exposures = ExposureRepository(self._database)
        self.reports = ReportRepository(self._database)
        self.audit = AuditRepository(self._database)
        self.presence = PresenceRepository(self._database)
        self.models = ModelRepository(self._database)

    @property
    def database(self) -> Database:
        """For operations on all tables."""
        return self._database

    @property
    def backup_error_message(self) -> str | None:
        """What to tell the user if the last automatic backup failed."""
        return self._database.backup_error_message

    def back_up_current_state(self) -> None:
        """Call it before a bulk change. It also covers what another instance has not backed up yet."""
        self._database.back_up_current_state()

    def close(self) -> None:
        """Backs up what has changed since the last backup."""
        self._database.back_up_changes()
        self.presence.withdraw()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
