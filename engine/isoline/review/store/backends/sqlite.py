"""The embedded store: its file, transactions and automatic backups.

Each transaction has a connection of its own, so any thread may call and no lock is held between
actions. The rollback journal is used, not the write-ahead log, which needs shared memory and
fails on network shares.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DatabaseError

from isoline.errors import IsolineError, StoreError
from isoline.review.store import schema
from isoline.review.store.backups import (
    back_up_models,
    create_backup,
    has_changed_since_backup,
    is_backup_due,
    list_backups,
)
from isoline.review.store.database import Database
from isoline.review.store.files import (
    StoreDamagedError,
    build_generation_statement,
    check_integrity,
    open_connection,
    translate_database_error,
    translate_file_errors,
    vacuum_file,
)


class SqliteDatabase(Database):
    is_shared = False

    def __init__(self, path: Path) -> None:
        self.path, self.location, self.directory = path, str(path), path.parent
        self._changed_since_backup = False
        self._generation: int | None = None
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=NullPool, hide_parameters=True
        )
        if not path.exists() and not list_backups(path):
            with translate_file_errors(path):
                path.touch(mode=0o600)
        if not path.exists():
            raise StoreDamagedError(path, "the file is missing, though it has backups")
        check_integrity(path, thorough=False)
        with self.begin_read() as connection:
            revision = self._read_revision(connection)
        if revision != schema.REVISION:
            self._migrate(revision)
        with self.begin_read() as connection:
            self._generation = _read_generation(connection)

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        with self._begin_transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def begin_write(self, recording_id: int | None = None) -> Iterator[Connection]:
        with self._begin_transaction("BEGIN IMMEDIATE") as connection:
            yield connection
        self._changed_since_backup = True
        if is_backup_due(self.path):
            self.back_up_changes()

    def back_up_current_state(self) -> None:
        self._changed_since_backup |= has_changed_since_backup(self.path)
        self.back_up_changes()

    def back_up_changes(self) -> None:
        """Reports a failure in `backup_error_message` instead of raising, since the save succeeded."""
        try:
            if self._changed_since_backup:
                create_backup(self.path)
            back_up_models(self.path)
        except StoreDamagedError as error:
            self.backup_error_message = str(error)
        except IsolineError:
            self.backup_error_message = (
                f"Your work is saved, but no backup could be made in {self.path.parent}. "
                "Check that the disk has space."
            )
        else:
            self.backup_error_message, self._changed_since_backup = None, False

    def purge_deleted_rows(self, table_names: Sequence[str]) -> None:
        """SQLite reuses the ids, so other instances, which may still hold one, must open the store again."""
        with self._begin_transaction("BEGIN IMMEDIATE") as connection:
            connection.exec_driver_sql(build_generation_statement())
            generation = _read_generation(connection)
        self._generation = generation
        vacuum_file(self.path)

    def _connect(self) -> sqlite3.Connection:
        connection = open_connection(self.path)
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA fullfsync = ON; PRAGMA synchronous = EXTRA"
        )
        return connection

    @contextmanager
    def _begin_transaction(self, begin_statement: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin_statement)
                if self._generation not in (None, _read_generation(connection)):
                    raise StoreError(
                        f"{self.path} has been restored, upgraded or had a patient erased since it was "
                        "opened. Restart Isoline."
                    )
                yield connection
        except DatabaseError as error:
            raise translate_database_error(self.path, error.orig or error) from error

    def _read_revision(self, connection: Connection) -> str | None:
        tables = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
        if "alembic_version" in tables:
            revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
            if revision:
                return str(revision)
        if tables:
            raise StoreDamagedError(self.path, "it is not an Isoline store")
        if list_backups(self.path):
            raise StoreDamagedError(self.path, "the file is empty, though it has backups")
        return None

    def _migrate(self, revision: str | None) -> None:
        from alembic import command

        config = self._load_migration_config(revision)
        if revision is not None:
            create_backup(self.path)
        with self._begin_transaction("BEGIN IMMEDIATE") as connection:
            # Another instance may have migrated it in the meantime.
            if self._read_revision(connection) != schema.REVISION:
                config.attributes.update(connection=connection, workspace_directory=self.path.parent)
                command.upgrade(config, schema.REVISION)
                connection.exec_driver_sql(build_generation_statement())


def _read_generation(connection: Connection) -> int:
    return int(connection.exec_driver_sql("PRAGMA user_version").scalar_one())
