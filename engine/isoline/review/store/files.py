"""The store's path, SQLite connections, and the translation of their errors."""

import os
import secrets
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from isoline.errors import StoreError
from isoline.workspace import STORE_FILE_NAME, connect_to_database, get_workspace_directory

LOCK_TIMEOUT_S = 15.0


class StoreDamagedError(StoreError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path}: the store of reviews is damaged ({cause}). It has been left as it is. "
            "Restore a backup from the window, or with `isoline restore`."
        )


class StoreTooNewError(StoreError):
    def __init__(self, location: str) -> None:
        super().__init__(
            f"{location} was written by a newer release of Isoline, and has been left as it is. "
            "Install that release to open it."
        )


def get_store_path(directory: Path | None = None) -> Path:
    """Also restricts the workspace to its owner, in case it was created with a wider mode."""
    with translate_file_errors(Path("The workspace")):
        directory = (directory or get_workspace_directory()).resolve()
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = directory.stat().st_mode
        if mode & 0o077 and not mode & stat.S_ISVTX and os.name == "posix":
            directory.chmod(0o700)
    return directory / STORE_FILE_NAME


def open_connection(path: Path, mode: str = "rw") -> sqlite3.Connection:
    return connect_to_database(path.absolute(), LOCK_TIMEOUT_S, mode)


def build_generation_statement() -> str:
    """Returns a statement that sets a new `user_version`, by which other instances detect a replaced file."""
    return f"PRAGMA user_version = {secrets.randbelow(2**31 - 1) + 1}"


def check_integrity(path: Path, *, thorough: bool) -> None:
    with translate_sqlite_errors(path), closing(open_connection(path)) as connection:
        check = "integrity_check" if thorough else "quick_check"
        if connection.execute(f"PRAGMA {check}(1)").fetchone()[0] != "ok":
            raise StoreDamagedError(path, "it fails its integrity check")


def vacuum_file(path: Path) -> None:
    """Rewrites the file, so that no deleted row remains in a free page."""
    with translate_sqlite_errors(path), closing(open_connection(path)) as connection:
        # SQLite would otherwise build the new file in the shared temporary directory.
        connection.executescript("PRAGMA temp_store = MEMORY; VACUUM")


@contextmanager
def translate_file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{error.filename or path}: {error.strerror or error}.") from error


@contextmanager
def translate_sqlite_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise translate_database_error(path, error) from error


def translate_database_error(path: Path, error: BaseException) -> StoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return StoreDamagedError(path, str(error))
    cause = {
        sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
        sqlite3.SQLITE_BUSY: "another program keeps the store locked. Close it and try again",
        sqlite3.SQLITE_READONLY: "the store is write-protected",
        sqlite3.SQLITE_CANTOPEN: "the store cannot be opened. Check that its drive is connected and not full",
        sqlite3.SQLITE_IOERR: "the disk reported an error. Check that it is connected and not full",
    }.get(code, str(error))
    return StoreError(f"{path}: {cause}. The last action was not carried out; earlier work is still saved.")
