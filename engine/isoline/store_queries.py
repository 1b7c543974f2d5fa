"""Access to the store for the layers below `isoline.review`, which need read options and patients.

A query of the embedded store uses sqlite3 directly, because importing SQLAlchemy would delay the first trace.
Everything else is left to `Store`, which is imported only then.
"""

import sqlite3
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import isoline
from isoline.errors import StoreError
from isoline.workspace import (
    STORE_FILE_NAME,
    connect_to_database,
    get_shared_store_url,
    get_workspace_directory,
)

_LOCK_TIMEOUT_S = 15.0


def open_store() -> Any:
    """An embedded store is reused, because opening it checks the whole file, which would slow a cohort."""
    if not get_shared_store_url():
        with suppress(OSError, sqlite3.Error):
            directory = get_workspace_directory().resolve()
            # Creating, upgrading or restoring a store, or erasing from it, sets a new random `user_version`.
            return _open_embedded_store(directory, _fetch_rows(directory, "PRAGMA user_version")[0][0])
    return isoline.Store()


@lru_cache(maxsize=1)
def _open_embedded_store(directory: Path, generation: int) -> Any:
    return isoline.Store(directory)


def query_store(statement: str, *parameters: object) -> list[Any]:
    """Returns no rows in a new workspace. Raises StoreError if the store cannot be used.

    `statement` must be valid on both databases, with `?` for each parameter.
    """
    if get_shared_store_url():
        return list(open_store().database.query(statement, parameters))
    try:
        directory = get_workspace_directory().resolve()
    except OSError:
        return []
    # Release 0.1.0 saved read options in `answers`, also in a workspace without a store.
    if not (directory / STORE_FILE_NAME).exists() and not any(directory.glob("answers/*.json")):
        return []
    with suppress(sqlite3.Error):
        return _fetch_rows(directory, statement, *parameters)
    isoline.Store()
    try:
        return _fetch_rows(directory, statement, *parameters)
    except sqlite3.Error as error:
        raise StoreError(f"{directory / STORE_FILE_NAME}: cannot be read ({error}).") from error


def _fetch_rows(directory: Path, statement: str, *parameters: object) -> list[Any]:
    with closing(connect_to_database(directory / STORE_FILE_NAME, _LOCK_TIMEOUT_S)) as connection:
        return connection.execute(statement, parameters).fetchall()
