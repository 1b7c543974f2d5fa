"""What only a store on PostgreSQL does. Every connection goes to a server that the tests have started."""

import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from isoline.analysis.model import registry
from isoline.errors import IsolineError, StoreError
from isoline.review.store.backends.connection_settings import parse_store_url
from isoline.review.store.decisions import ReviewProgress
from isoline.review.store.files import StoreTooNewError
from isoline.review.store.shared import presence
from isoline.review.store.store import Store
from tests.analysis.model.test_registry import add_model
from tests.support.commands import run_command
from tests.support.postgresql import create_server
from tests.support.reviews import open_session, summarize_marks


@pytest.fixture
def open_workstation(shared_store_url, tmp_path, monkeypatch):
    """Returns a function that switches to the named workstation's workspace, and opens the store there."""
    monkeypatch.setenv("ISOLINE_STORE", shared_store_url)

    def open_workstation(name):
        monkeypatch.setenv("ISOLINE_WORKSPACE", str(tmp_path / name))
        return Store()

    return open_workstation


def test_workstations_share_reviews_and_pdfs_but_not_current_reviewer(open_workstation, tmp_path):
    first, second = open_workstation("first"), open_workstation("second")
    first.reviewers.set_current("Reader A")
    assert second.reviewers.get_current() is None
    second.reviewers.set_current("Reader B")
    open_session(first).add(100, 200)
    first.reports.sign(1, "Reader A", version=1, content={"value": float("nan")}, pdf=b"signed")
    assert open_workstation("first").reviewers.get_current() == "Reader A"
    assert summarize_marks(open_session(second)) == [(100, 200, "confirmed")]
    assert second.reports.read_pdf(second.reports.list_versions(1)[0]) == b"signed"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_activate_model_on_one_workstation_applies_to_all(open_workstation):
    open_workstation("first")
    add_model("retrained", 0.61)
    name = registry.activate_model("retrained")
    store = open_workstation("second")
    add_model("retrained", 0.62)
    assert registry.load_model().info.thresholds["episode"] == 0.61
    registry.load_model().verify()
    registry.roll_back_activation()
    open_workstation("first")
    assert registry.get_active_model_directory() == registry.BUNDLED_MODEL
    assert [event.detail for event in store.audit.list_events(action="model")] == [
        f"now {name}",
        "now bundled",
    ]


def test_worklist_shows_progress_and_open_windows_of_others(open_workstation, monkeypatch):
    def get_item():
        return second.recordings.list_worklist("Reader B")[0]

    first, second = open_workstation("first"), open_workstation("second")
    open_session(first).add(100, 200)
    first.decisions.save_progress(1, "Reader A", ReviewProgress(1, 3))
    first.presence.announce(1, "Reader A")
    second.presence.announce(1, "Reader B")
    assert (get_item().other_progress, get_item().open_by) == (
        [("Reader A", ReviewProgress(1, 3))],
        ["Reader A"],
    )
    with monkeypatch.context() as patch:
        patch.setattr(presence, "PRESENCE_TIMEOUT", timedelta(0))
        assert not get_item().open_by
    first.close()
    second.reviewers.set_blind("Reader B", True)
    assert not get_item().open_by and not get_item().other_progress


def test_concurrent_workstations_register_once_and_sign_version_once(open_workstation):
    barrier = threading.Barrier(4, timeout=60)

    def sign(name):
        barrier.wait()
        store = open_session(Store(), name).store
        barrier.wait()
        try:
            return store.reports.sign(1, name, version=1, content={}, pdf=name.encode()).version
        except IsolineError as error:
            return str(error)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(sign, "ABCD"))
    assert results.count(1) == 1 and sum("signed elsewhere" in str(result) for result in results) == 3
    assert len(Store().recordings.list_all()) == 1


def test_write_blocks_only_its_own_recording(open_workstation):
    store = open_workstation("first")
    session = open_session(store)
    with ThreadPoolExecutor() as pool:
        with store.database.begin_write(2):
            pool.submit(session.add, 100, 200).result(timeout=10)
        with store.database.begin_write(1):
            blocked = pool.submit(session.add, 300, 400)
            with pytest.raises(TimeoutError):
                blocked.result(timeout=0.3)
        blocked.result()


def test_server_restart_while_deciding_loses_no_decision(postgresql):
    command = [sys.executable, "-m", "tests.review.restart_while_saving", "3", "10"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert result.returncode == 0 and " 0 lost" in result.stdout, result.stdout + result.stderr


def test_store_newer_or_foreign_database_is_refused(open_workstation):
    store = open_workstation("first")
    with store.database.begin_write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreTooNewError):
        Store()
    with pytest.raises(StoreError, match="newer release"):
        open_session(store)
    with store.database.begin_read() as connection:
        connection.exec_driver_sql("ALTER TABLE decisions RENAME TO orders")
        connection.commit()
    with pytest.raises(StoreError, match="another program"):
        Store()


def test_backup_and_restore_commands_on_shared_store_are_refused(open_workstation, tmp_path):
    for arguments in (["backup", "--out", tmp_path / "backup"], ["restore", "--yes"]):
        assert "pg_dump" in run_command(*arguments).output


def test_remote_host_needs_verified_tls_and_password_stays_out_of_errors(postgresql, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with create_server("fsync = off\nlisten_addresses = '127.0.0.1'\nssl = on", port) as server:
        certificate, key = server.data_directory / "server.crt", server.data_directory / "server.key"
        request = (
            "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=store.invalid"
        )
        subprocess.run(
            [*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        key.chmod(0o600)
        server.set_owner(key)
        (server.data_directory / "pg_hba.conf").write_text(
            "local all all trust\nhost all all all scram-sha-256\n"
        )
        server.start()
        server.execute("ALTER ROLE isoline PASSWORD 'Plantedsecret'")
        monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))

        def connect(host, credentials, root_certificate):
            # With `hostaddr`, the name is only compared with the certificate, and is not resolved.
            query = f"hostaddr=127.0.0.1&sslrootcert={root_certificate}"
            return Store(url=f"postgresql://{credentials}@{host}:{port}/postgres?{query}")

        for arguments, expected in (
            (("store.invalid", "isoline:Plantedsecret", tmp_path / "missing.crt"), "root certificate"),
            (("other.invalid", "isoline:Plantedsecret", certificate), "does not match"),
            (("store.invalid", "isoline:Plantedwrong", certificate), "authentication failed"),
        ):
            with pytest.raises(StoreError, match=expected) as failure:
                connect(*arguments)
            assert "Planted" not in "".join(traceback.format_exception(failure.value))
        (tmp_path / "pgpass").touch(mode=0o600)
        (tmp_path / "pgpass").write_text("*:*:*:isoline:Plantedsecret\n")
        store = connect("store.invalid", "isoline", certificate)
        assert store.database.query("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", ()) == [
            (True,)
        ]


@pytest.mark.parametrize(
    ("address", "expected_mode"),
    [
        ("store.invalid/a", "verify-full"),
        ("localhost,store.invalid/a", "verify-full"),
        ("/a?service=ward", "verify-full"),
        ("store.invalid/a?sslmode=require", "require"),
        ("127.0.0.1:5433/a", None),
        ("/a?host=/run/postgresql", None),
    ],
)
def test_parse_store_url_requires_verified_tls_unless_local_or_overridden(address, expected_mode):
    assert parse_store_url(f"postgresql://{address}").get("sslmode") == expected_mode


@pytest.mark.parametrize(
    "prefix",
    ["postgresql://a:Planted@x", "postgresql://a:Planted/x", "postgresql://a:Planted%x", "mysql://a:Planted"],
)
def test_parse_store_url_malformed_raises_without_password(prefix):
    with pytest.raises(StoreError, match="must have the form") as failure:
        parse_store_url(f"{prefix}@store.invalid/a")
    assert "Planted" not in "".join(traceback.format_exception(failure.value))
