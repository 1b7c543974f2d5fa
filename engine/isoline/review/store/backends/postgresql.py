"""The store on a PostgreSQL server, which several workstations share."""

import hashlib
import json
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection, Date, Engine, LargeBinary, Text, create_engine, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from isoline.errors import CommitUnconfirmedError, StoreError
from isoline.review.store import schema
from isoline.review.store.backends.connection_settings import describe_location, parse_store_url
from isoline.review.store.database import Database
from isoline.review.store.files import LOCK_TIMEOUT_S
from isoline.workspace import get_account_name

# The two keys of an advisory lock are a namespace and a recording's id, or 0 for the whole store.
_LOCK_NAMESPACE = 0x49534F4C
_LOCK_STORE = f"SELECT pg_advisory_xact_lock({_LOCK_NAMESPACE}, 0)"
_LOCK_RECORDING = text(
    f"SELECT pg_advisory_xact_lock_shared({_LOCK_NAMESPACE}, 0),"
    f" pg_advisory_xact_lock({_LOCK_NAMESPACE}, CAST(:recording_id AS integer))"
)
_SELECT_REVISION = "SELECT version_num FROM alembic_version"
# A workstation that is suspended in mid-transaction must not keep its locks.
_IDLE_TRANSACTION_TIMEOUT_S = 60


class PostgresqlDatabase(Database):
    is_shared = True

    def __init__(self, url: str, directory: Path) -> None:
        parameters = parse_store_url(url)
        self.location, self.directory = describe_location(parameters), directory
        workstation = ascii((platform.node(), get_account_name(), str(directory)))
        self._engine = _get_engine(tuple(parameters.items())).execution_options(
            workstation=hashlib.sha256(workstation.encode()).hexdigest()[:16]
        )
        with self._translate_errors(), self._engine.begin() as connection:
            revision = self._read_revision(connection)
        if revision != schema.REVISION:
            self._migrate(revision)

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        with self._translate_errors(), self._engine.connect() as connection:
            yield connection.execution_options(isolation_level="REPEATABLE READ")

    @contextmanager
    def begin_write(self, recording_id: int | None = None) -> Iterator[Connection]:
        with self._translate_errors(), self._engine.connect() as connection:
            if recording_id is None:
                connection.exec_driver_sql(_LOCK_STORE)
            else:
                connection.execute(_LOCK_RECORDING, {"recording_id": recording_id})
            if connection.exec_driver_sql(_SELECT_REVISION).scalar() != schema.REVISION:
                raise StoreError(f"{self.location} has been upgraded by a newer release. Install that one.")
            yield connection
            with self._translate_errors(is_commit=True):
                connection.commit()

    def back_up_current_state(self) -> None:
        """The server's administrator backs up a shared store."""

    def back_up_changes(self) -> None:
        """As `back_up_current_state`."""

    def purge_deleted_rows(self, table_names: Sequence[str]) -> None:
        is_owner = text("SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass(:name)")
        skipped = []
        with self._translate_errors(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            for name in map(connection.dialect.identifier_preparer.quote, table_names):
                if connection.scalar(is_owner, {"name": name}):
                    connection.exec_driver_sql(f"VACUUM (FULL) {name}")
                else:
                    skipped.append(name)
        # VACUUM only warns about a table that the role does not own.
        if skipped:
            raise StoreError(f"The tables' owner must run: VACUUM (FULL) {', '.join(skipped)}")

    @contextmanager
    def _translate_errors(self, *, is_commit: bool = False) -> Iterator[None]:
        """The cause is dropped, because the details of a server's error quote rows."""
        try:
            yield
        except (DBAPIError, PoolTimeoutError) as error:
            cause = _describe_error(getattr(error, "orig", None))
            if is_commit and getattr(error, "connection_invalidated", False):
                raise CommitUnconfirmedError(
                    f"{self.location}: the connection was lost while the last action was being saved, so it "
                    "is not known whether it was. When the server is back, open the recording again and "
                    "check before you repeat it. Earlier work is still saved."
                ) from None
            raise StoreError(
                f"{self.location}: {cause}. The last action was not carried out; earlier work is still saved."
            ) from None

    def _read_revision(self, connection: Connection) -> str | None:
        query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        tables = set(connection.exec_driver_sql(query).scalars())
        if tables and not {"alembic_version", "decisions"} <= tables:
            raise StoreError(f"{self.location} holds another program's tables. Use an empty database.")
        return connection.exec_driver_sql(_SELECT_REVISION).scalar() if tables else None

    def _migrate(self, revision: str | None) -> None:
        from alembic import command

        config = self._load_migration_config(revision)
        with self._translate_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(_LOCK_STORE)
            # Another workstation may have migrated it in the meantime.
            if self._read_revision(connection) != schema.REVISION:
                config.attributes.update(connection=connection, workspace_directory=self.directory)
                command.upgrade(config, schema.REVISION)
                _disable_value_statistics(connection)


def _disable_value_statistics(connection: Connection) -> None:
    """The planner's statistics would keep samples of names and comments after an erasure."""
    for table in schema.metadata.tables.values():
        clauses = [
            f'ALTER COLUMN "{column.name}" SET STATISTICS 0'
            for column in table.c
            if isinstance(column.type, Text | Date | LargeBinary) and not (column.index or column.primary_key)
        ]
        if clauses:
            connection.exec_driver_sql(f"ALTER TABLE {table.name} {', '.join(clauses)}")


@cache
def _get_engine(parameters: tuple[tuple[str, str], ...]) -> Engine:
    """One pool for each server. It replaces a lost connection before the next transaction."""

    def connect() -> psycopg.Connection:
        connection = psycopg.connect(psycopg.conninfo.make_conninfo(**dict(parameters)))
        connection.execute(
            f"SET synchronous_commit = on; SET jit = off; SET lock_timeout = {LOCK_TIMEOUT_S * 1000:.0f};"
            f" SET idle_in_transaction_session_timeout = {_IDLE_TRANSACTION_TIMEOUT_S * 1000}"
        )
        connection.commit()
        set_json_dumps(_serialize_json, connection)
        return connection

    return create_engine(
        "postgresql+psycopg://",
        creator=connect,
        isolation_level="READ COMMITTED",
        pool_size=2,
        pool_pre_ping=True,
        hide_parameters=True,
    )


def _serialize_json(value: object) -> str:
    """PostgreSQL rejects NaN in JSON, so it becomes null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _describe_error(error: BaseException | None) -> str:
    if not isinstance(error, psycopg.Error) or isinstance(error, psycopg.errors.LockNotAvailable):
        return "another workstation keeps it locked. Try again"
    if isinstance(error, psycopg.errors.ForeignKeyViolation):
        return "this recording's patient has been erased"
    message = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(". ")
    if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08")[:2] in ("08", "57"):
        return f"there is no connection to the server ({message})"
    return message
