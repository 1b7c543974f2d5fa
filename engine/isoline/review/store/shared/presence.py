"""Who has which recording open. A window renews its row, so the row of one that has crashed expires."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from isoline.errors import StoreError
from isoline.review.store.database import Database, Repository, upsert_row
from isoline.review.store.schema import open_recordings

PRESENCE_TIMEOUT = timedelta(seconds=90)


class PresenceRepository(Repository):
    _is_announced = False

    def announce(self, recording_id: int, reviewer: str) -> None:
        """Repeat it within `PRESENCE_TIMEOUT`. It does nothing in an embedded store."""
        if self._database.is_shared:
            with self._database.begin_write(recording_id) as connection:
                row = {
                    "recording_id": recording_id,
                    "reviewer": reviewer,
                    "seen_at": _read_server_time(connection),
                }
                upsert_row(connection, open_recordings, {"window_key": self._database.instance_key, **row})
            self._is_announced = True

    def withdraw(self) -> None:
        """Also deletes expired rows. If the server cannot be reached, this window's row expires too."""
        if self._is_announced:
            with suppress(StoreError), self._database.begin_write() as connection:
                is_expired = open_recordings.c.seen_at < _read_server_time(connection) - PRESENCE_TIMEOUT
                is_own = open_recordings.c.window_key == self._database.instance_key
                connection.execute(open_recordings.delete().where(is_own | is_expired))
            self._is_announced = False


def list_other_windows(database: Database, connection: Connection) -> dict[int, list[str]]:
    """By recording id, the reviewers of the other windows that have it open."""
    names: dict[int, list[str]] = {}
    if database.is_shared:
        columns = open_recordings.c
        query = select(columns.recording_id, columns.reviewer).where(
            columns.window_key != database.instance_key,
            columns.seen_at >= _read_server_time(connection) - PRESENCE_TIMEOUT,
        )
        for recording_id, reviewer in connection.execute(query.distinct().order_by(columns.reviewer)):
            names.setdefault(recording_id, []).append(reviewer)
    return names


def _read_server_time(connection: Connection) -> datetime:
    """The workstations' clocks may disagree."""
    return connection.execute(select(func.now())).scalar_one().astimezone(UTC)
