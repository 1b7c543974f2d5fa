"""Automatic, verified backups of the store and the site's models."""

import filecmp
import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from isoline.common.atomic_write import TEMPORARY_FILE_PATTERN, write_atomically
from isoline.errors import StoreError
from isoline.review.store.files import (
    StoreDamagedError,
    check_integrity,
    open_connection,
    translate_file_errors,
    translate_sqlite_errors,
)

DAMAGED = "damaged"
BACKUP_INTERVAL = timedelta(minutes=5)
_NEWEST_COUNT = 5
# Every save lists the backups, so their number is limited too.
_RECENT_AGE, _RECENT_COUNT, _RECENT_BUDGET_BYTES = timedelta(days=1), 50, 500 << 20
# Backups that follow one another more closely than this come from one batch of commands.
_BATCH_GAP, _BATCH_AGE = timedelta(minutes=1), timedelta(days=7)
# By timestamp format: the number of latest periods whose newest backup is retained.
_RETENTION_COUNTS = {"%Y%m%d": 7, "%Y%m": 6}
_BATCH_SUFFIX = ".batch.sqlite"
_FILE_NAME_FORMAT = "store-%Y%m%dT%H%M%S.%fZ.sqlite"


@dataclass(frozen=True)
class Backup:
    path: Path
    made_at: datetime

    @property
    def continues_batch(self) -> bool:
        """It is in the file name, because pruning removes the neighbours that would show it."""
        return self.path.name.endswith(_BATCH_SUFFIX)

    def describe(self) -> str:
        """Returns the backup's row counts as text, or `DAMAGED`."""
        try:
            check_usable(self.path)
            with translate_sqlite_errors(self.path), closing(open_connection(self.path, "ro")) as connection:
                recording_count, decision_count, report_count = connection.execute(
                    "SELECT (SELECT count(*) FROM recordings), (SELECT count(*) FROM decisions),"
                    " (SELECT count(*) FROM reports)"
                ).fetchone()
        except StoreError:
            return DAMAGED
        return (
            f"recordings: {recording_count:,}, history entries: {decision_count:,}, "
            f"signed reports: {report_count:,}"
        )


def get_backup_directory(store_path: Path) -> Path:
    return store_path.parent / "backups"


def list_backups(store_path: Path) -> list[Backup]:
    """The automatic backups, newest first."""
    return _parse_backup_names(get_backup_directory(store_path).glob("store-*.sqlite"))


def list_copied_backups(directory: Path) -> list[Backup]:
    """Those in a copy of the automatic backups or in the output of `isoline backup`, newest first."""
    return _parse_backup_names([*directory.glob("store-*.sqlite"), *directory.glob("backup*/store-*.sqlite")])


def _parse_backup_names(paths: Iterable[Path]) -> list[Backup]:
    backups = []
    for path in paths:
        with suppress(ValueError):
            backups.append(
                Backup(
                    path,
                    datetime.strptime(path.name.replace(_BATCH_SUFFIX, ".sqlite"), _FILE_NAME_FORMAT)
                    .replace(tzinfo=UTC)
                    .astimezone(),
                )
            )
    return sorted(backups, key=lambda backup: backup.made_at, reverse=True)


def is_backup_due(store_path: Path) -> bool:
    now = datetime.now(UTC)
    return not any(now - BACKUP_INTERVAL < backup.made_at <= now for backup in list_backups(store_path))


def has_changed_since_backup(store_path: Path) -> bool:
    """Whichever process changed it."""
    backups = list_backups(store_path)
    return not backups or store_path.stat().st_mtime >= backups[0].made_at.timestamp()


def create_backup(store_path: Path) -> Path:
    """Prunes older backups only after the new one has passed the full integrity check."""
    path = create_backup_path(get_backup_directory(store_path))
    if any(datetime.now(UTC) - backup.made_at < _BATCH_GAP for backup in list_backups(store_path)[:1]):
        path = path.with_suffix(_BATCH_SUFFIX)
    copy_store(store_path, path)
    _prune_backups(store_path, new_backup=path)
    return path


def copy_store(store_path: Path, path: Path) -> None:
    with write_atomically(path, private=True, durable=True) as temporary_path:
        with (
            translate_sqlite_errors(store_path),
            closing(open_connection(store_path)) as source,
            closing(open_connection(temporary_path)) as target,
        ):
            # Acquires the read lock with a timeout; `backup` alone would block indefinitely.
            source.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            source.backup(target)
        try:
            check_integrity(temporary_path, thorough=True)
        except StoreDamagedError as error:
            raise StoreDamagedError(store_path, "it fails its integrity check") from error


def back_up_models(store_path: Path) -> None:
    """Models are large and seldom change, so all the automatic backups share one copy."""
    copy_models(store_path.parent, get_backup_directory(store_path), replace=True)


def copy_models(source_directory: Path, directory: Path, *, replace: bool) -> None:
    """Copies the `models` subdirectory. Without `replace`, a model that `directory` has is left as it is."""
    source_directory, directory = source_directory / "models", directory / "models"
    with translate_file_errors(directory):
        # The activations come last, so that they never name a model that has not been copied.
        for entry in sorted(source_directory.glob("[!.]*"), key=Path.is_file):
            for parent in (directory.parent, directory):
                parent.mkdir(mode=0o700, exist_ok=True)
            target = directory / entry.name
            if entry.is_dir() and not target.exists():
                with TemporaryDirectory(prefix=".unfinished-", dir=directory) as staging_directory:
                    shutil.copytree(entry, Path(staging_directory, entry.name)).rename(target)
            elif replace or not target.exists():
                for path in filter(Path.is_file, [entry, *entry.glob("*")]):
                    _copy_if_changed(path, directory / path.relative_to(source_directory))


def _copy_if_changed(source: Path, path: Path) -> None:
    if not path.exists() or not filecmp.cmp(source, path):
        with write_atomically(path, durable=True) as temporary_path:
            shutil.copy2(source, temporary_path)


def find_newest_usable_backup(directory: Path) -> Path:
    for backup in list_copied_backups(directory):
        with suppress(StoreError):
            check_usable(backup.path)
            return backup.path
    raise StoreError(f"{directory}: there is no usable backup.")


def check_usable(backup: Path) -> None:
    if not backup.is_file():
        raise StoreError(f"{backup}: there is no such backup.")
    try:
        check_integrity(backup, thorough=True)
        with translate_sqlite_errors(backup), closing(open_connection(backup, "ro")) as connection:
            connection.execute("SELECT 1 FROM alembic_version, decisions LIMIT 1")
    except StoreError as error:
        raise StoreError(f"{backup}: this is not an intact Isoline backup. Nothing was changed.") from error


def create_backup_path(directory: Path) -> Path:
    with translate_file_errors(directory):
        directory.mkdir(mode=0o700, exist_ok=True)
    return directory / datetime.now(UTC).strftime(_FILE_NAME_FORMAT)


def select_retained_backups(backups: Sequence[Backup], now: datetime, backup_bytes: int) -> set[Path]:
    """`backups` are newest first. No number of new backups evicts the state before them."""
    recent = [backup for backup in backups if now - backup.made_at < _RECENT_AGE]
    retained = [
        *backups[:_NEWEST_COUNT],
        *recent[: min(_RECENT_COUNT, _RECENT_BUDGET_BYTES // max(backup_bytes, 1))],
    ]
    retained += _select_newest_by_period(recent, "%Y%m%d%H")
    for period_format, count in _RETENTION_COUNTS.items():
        retained += _select_newest_by_period(backups, period_format)[:count]
    for index, (newer, backup) in enumerate(pairwise(backups), 1):
        if newer.continues_batch and not backup.continues_batch and now - backup.made_at < _BATCH_AGE:
            # The batch's first backup may already hold one of its changes.
            retained += backups[index : index + 2]
    return {backup.path for backup in retained}


def _select_newest_by_period(backups: Sequence[Backup], period_format: str) -> list[Backup]:
    newest: dict[str, Backup] = {}
    for backup in backups:
        newest.setdefault(backup.made_at.strftime(period_format), backup)
    return list(newest.values())


def _prune_backups(store_path: Path, new_backup: Path) -> None:
    backups = list_backups(store_path)
    with translate_file_errors(new_backup):
        backup_bytes = new_backup.stat().st_size
    retained_paths = {new_backup, *select_retained_backups(backups, datetime.now(UTC), backup_bytes)}
    stale_before = (datetime.now(UTC) - timedelta(days=1)).timestamp()
    # Another instance may be pruning too, or reading one of these.
    with suppress(OSError):
        for path in {backup.path for backup in backups} - retained_paths:
            path.unlink()
        for path in get_backup_directory(store_path).glob(TEMPORARY_FILE_PATTERN):
            if path.stat().st_mtime < stale_before:
                path.unlink()
