"""Complete backups for another disk, and the restoration of any backup."""

import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from isoline.common.atomic_write import translate_write_errors, write_atomically
from isoline.common.hashing import hash_file
from isoline.common.output_ownership import STAGING_PREFIX
from isoline.errors import StoreError
from isoline.review.store.backups import (
    check_usable,
    copy_models,
    copy_store,
    create_backup_path,
    get_backup_directory,
    list_backups,
)
from isoline.review.store.files import (
    build_generation_statement,
    open_connection,
    translate_sqlite_errors,
)
from isoline.review.store.maintenance.restoration import complete_restore
from isoline.workspace import get_shared_store_url


@dataclass(frozen=True)
class RestoreResult:
    previous_store_path: Path | None
    missing_report_count: int
    erased_count: int

    def describe(self) -> str:
        previous_path = self.previous_store_path
        lines = [f"The previous store is kept as {previous_path}."] if previous_path else []
        if self.missing_report_count:
            lines.append(_describe_missing_reports(self.missing_report_count))
        if self.erased_count:
            lines.append(
                f"Recordings left out, because they were erased after the backup: {self.erased_count:,}."
            )
        return "\n".join(lines)


def check_embedded_store() -> None:
    if get_shared_store_url():
        raise StoreError(
            "ISOLINE_STORE names a shared store, which is backed up and restored on its server, as with "
            "pg_dump and pg_restore. Nothing was changed."
        )


def write_complete_backup(store_path: Path, output_directory: Path) -> Path:
    """Returns a new subdirectory with the store, its signed reports and the models. It replaces nothing."""
    with translate_write_errors(output_directory):
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=STAGING_PREFIX, dir=output_directory) as staging_name:
            backup = create_backup_path(Path(staging_name, "backup"))
            copy_store(store_path, backup)
            source_directories = [store_path.parent, get_backup_directory(store_path)]
            missing_count = _copy_reports(backup, source_directories, backup.parent)
            copy_models(store_path.parent, backup.parent, replace=True)
            directory = backup.parent.rename(output_directory / backup.stem.replace("store", "backup"))
    if missing_count:
        raise StoreError(f"{directory} was written. {_describe_missing_reports(missing_count)}")
    return directory


def restore_backup(store_path: Path, backup: Path) -> RestoreResult:
    """Replaces the store by `backup`, and adds the signed reports and models that lie beside it."""
    check_embedded_store()
    backup = backup.resolve()
    check_usable(backup)
    later_stores = [entry.path for entry in list_backups(store_path)[:1]]
    directories = [store_path.parent, get_backup_directory(store_path)]
    for directory in directories:
        missing_count = _copy_reports(backup, [backup.parent, *directories], directory)
    copy_models(backup.parent, store_path.parent, replace=False)
    previous_store_path = None
    with write_atomically(store_path, private=True, durable=True) as temporary_path:
        shutil.copyfile(backup, temporary_path)
        with translate_sqlite_errors(temporary_path), closing(open_connection(temporary_path)) as connection:
            connection.execute(build_generation_statement())
        # The journal moves too, or SQLite would apply it to the restored file.
        journal = store_path.with_name(f"{store_path.name}-journal")
        archive_path = create_backup_path(store_path.parent / "set-aside")
        if store_path.exists():
            previous_store_path = store_path.rename(archive_path)
        if journal.exists():
            journal.rename(archive_path.with_name(f"{archive_path.name}-journal"))
    erased_count = complete_restore(store_path, filter(None, [previous_store_path, *later_stores]))
    return RestoreResult(previous_store_path, missing_count, erased_count)


def _copy_reports(backup: Path, source_directories: list[Path], directory: Path) -> int:
    """Copies each PDF that `backup` refers to. Returns the number of those that have no intact copy."""
    with translate_sqlite_errors(backup), closing(open_connection(backup, "ro")) as connection:
        digests = [digest for (digest,) in connection.execute("SELECT DISTINCT pdf_sha256 FROM reports")]
    missing_count = 0
    for digest in digests:
        path, *sources = (parent / "reports" / f"{digest}.pdf" for parent in (directory, *source_directories))
        with translate_write_errors(path):
            intact = next(
                (copy for copy in (path, *sources) if copy.is_file() and hash_file(copy) == digest), None
            )
            missing_count += intact is None
            if intact and intact != path:
                for parent in (directory, path.parent):
                    parent.mkdir(mode=0o700, exist_ok=True)
                with write_atomically(path, private=True, durable=True) as temporary_path:
                    shutil.copyfile(intact, temporary_path)
    return missing_count


def _describe_missing_reports(count: int) -> str:
    return f"Signed reports whose PDF is missing or altered in every `reports` folder: {count:,}."
