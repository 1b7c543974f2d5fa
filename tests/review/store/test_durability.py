import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from isoline.errors import StoreError
from isoline.review.store import backups, database, files, schema
from isoline.review.store.backends import sqlite
from isoline.review.store.files import StoreDamagedError, StoreTooNewError
from isoline.review.store.recovery import restore_backup
from isoline.review.store.store import Store
from isoline_app.cli import main
from tests.support.reviews import open_session, summarize_marks


@pytest.fixture
def store_path(store):
    open_session(store).add(100, 200)
    store.close()
    return store.path


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def corrupt_middle_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + b"\xa5" * (len(data) - 16384) + data[-8192:])


def test_store_killed_while_saving_loses_no_decision():
    script = Path(__file__).parents[1] / "kill_while_saving.py"
    result = subprocess.run([sys.executable, script, "8"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " 0 lost" in result.stdout


def test_save_on_full_disk_raises_and_leaves_session_unchanged(store, monkeypatch):
    session = open_session(store)
    key = session.add(100, 200).key

    def connect_with_page_limit(path):
        connection = files.open_connection(path)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "open_connection", connect_with_page_limit)
        with pytest.raises(StoreError, match="disk is full") as failure:
            session.comment(key, "private words " * 1000)
    assert "private" not in str(failure.value) + str(failure.value.__cause__)
    assert session.get(key).comment == ""
    session.add(300, 400)
    assert summarize_marks(open_session(Store())) == [(100, 200, "confirmed"), (300, 400, "confirmed")]


def test_save_with_failing_backup_succeeds_and_reports_it(store):
    backups.get_backup_directory(store.path).write_text("a file at the directory's path")
    open_session(store).add(100, 200)
    assert "no backup could be made" in store.backup_error_message
    assert len(open_session(Store()).episodes) == 1


def test_store_locked_raises_after_timeout(store, monkeypatch):
    monkeypatch.setattr(files, "LOCK_TIMEOUT_S", 0.05)
    session = open_session(store)
    with closing(files.open_connection(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked"):
            session.add(100, 200)
        with pytest.raises(StoreError, match="locked"):
            backups.create_backup(store.path)


def test_store_concurrent_writers_keep_all_decisions(store):
    def add_episodes(name):
        session = open_session(Store(), name)
        for number in range(10):
            session.add(number * 100, number * 100 + 50)

    with ThreadPoolExecutor() as pool:
        list(pool.map(add_episodes, "ABC"))
    assert [len(open_session(store, name).episodes) for name in "ABC"] == [10, 10, 10]


@pytest.mark.parametrize(
    "damage",
    [
        corrupt_middle_pages,
        lambda path: path.write_bytes(b"not a database" * 100),
        lambda path: path.write_bytes(path.read_bytes()[:20000]),
        lambda path: path.write_bytes(b""),
        lambda path: run_sql(path, "DROP TABLE alembic_version"),
    ],
)
def test_store_corrupt_is_unchanged_and_restorable(store_path, damage):
    damage(store_path)
    damaged = store_path.read_bytes()
    with pytest.raises(StoreDamagedError, match="isoline restore"):
        Store()
    assert store_path.read_bytes() == damaged

    result = CliRunner().invoke(main, ["restore", "--yes"])
    assert result.exit_code == 0, result.output
    assert summarize_marks(open_session(Store())) == [(100, 200, "confirmed")]
    assert [path.read_bytes() for path in (store_path.parent / "set-aside").iterdir()] == [damaged]


def test_store_deleted_is_not_recreated_empty(store, store_path):
    store_path.unlink()
    with pytest.raises(StoreError, match="cannot be opened"):
        open_session(store)
    with pytest.raises(StoreDamagedError, match="missing"):
        Store()
    assert not store_path.exists()


def test_restore_backup_corrupt_backup_is_refused_and_skipped(store_path):
    corrupt_backup = backups.create_backup(store_path)
    corrupt_middle_pages(corrupt_backup)
    before = store_path.read_bytes()
    with pytest.raises(StoreError, match="not an intact"):
        restore_backup(store_path, corrupt_backup)
    assert store_path.read_bytes() == before
    assert backups.find_newest_usable_backup(backups.get_backup_directory(store_path)) != corrupt_backup
    assert "damaged" in CliRunner().invoke(main, ["restore", "--list"]).output


def test_create_backup_of_corrupt_store_keeps_existing_backups(store_path):
    intact_backups = backups.list_backups(store_path)
    corrupt_middle_pages(store_path)
    with pytest.raises(StoreDamagedError):
        backups.create_backup(store_path)
    assert sorted(backups.get_backup_directory(store_path).iterdir()) == sorted(
        backup.path for backup in intact_backups
    )


def test_store_open_during_restore_refuses_writes(store, store_path):
    session = open_session(store)
    restore_backup(store_path, backups.find_newest_usable_backup(backups.get_backup_directory(store_path)))
    with pytest.raises(StoreError, match="Restart"):
        session.add(300, 400)


def test_create_backup_many_old_backups_prunes_but_retains_months(store_path):
    now = datetime.now(UTC)
    for days in range(1, 400):
        (
            backups.get_backup_directory(store_path)
            / (now - timedelta(days)).strftime(backups._FILE_NAME_FORMAT)
        ).touch()
    backups.create_backup(store_path)
    retained = backups.list_backups(store_path)
    assert len(retained) <= 18
    assert now - retained[-1].made_at > timedelta(days=120)


def test_store_from_newer_release_raises_and_is_unchanged(store_path):
    run_sql(store_path, "UPDATE alembic_version SET version_num = '9999'")
    before = {path: path.read_bytes() for path in store_path.parent.rglob("*.sqlite*")}
    with pytest.raises(StoreTooNewError):
        Store()
    assert {path: path.read_bytes() for path in store_path.parent.rglob("*.sqlite*")} == before


@pytest.mark.parametrize("fails", [False, True])
def test_store_migration_is_backed_up_and_atomic(store_path, tmp_path, monkeypatch, fails):
    migrations = shutil.copytree(database.MIGRATIONS_DIRECTORY, tmp_path / "migrations")
    (migrations / "versions" / "next.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'next', '{schema.REVISION}'\n"
        f"def upgrade():\n    op.execute('CREATE TABLE later (id)')\n    assert not {fails}\n"
    )
    before, backup_count = store_path.read_bytes(), len(backups.list_backups(store_path))
    monkeypatch.setattr(database, "MIGRATIONS_DIRECTORY", migrations)
    monkeypatch.setattr(schema, "REVISION", "next")
    if fails:
        with pytest.raises(AssertionError):
            Store()
        assert store_path.read_bytes() == before
    else:
        assert summarize_marks(open_session(Store())) == [(100, 200, "confirmed")]
        run_sql(store_path, "SELECT * FROM later")
    assert len(backups.list_backups(store_path)) == backup_count + 1


def test_workspace_with_any_name_is_private_to_owner(tmp_path, monkeypatch):
    workspace = tmp_path / "Kardiologie #2 100% é"
    workspace.mkdir(mode=0o755)
    monkeypatch.setenv("ISOLINE_WORKSPACE", str(workspace))
    with Store() as store:
        open_session(store).add(100, 200)
        store.reports.sign(1, "Reader A", version=1, content={}, pdf=b"signed")
    assert [path for path in (workspace, *workspace.rglob("*")) if path.stat().st_mode & 0o077] == []
