"""Downloads from a local HTTP server that mocks the publishers."""

import hashlib
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
import rdata
from click.testing import CliRunner
from numpy.testing import assert_allclose

from isoline import IsolineError, open_recording
from isoline.learning.datasets import download
from isoline_app.cli import main
from tests.support.writers import generate_spike_counts, write_wfdb

SIGNAL = bytes(range(256)) * 2000
FILES = {"RECORDS": b"s1\n", "s1.hea": b"s1 1 250\ns1.dat 16\n", "s1.dat": SIGNAL, "s1.sta": b"\0\0"}


class PublisherHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, byte_range = self.server, self.headers["Range"]
        server.requests.append((self.path.rsplit("/", 1)[1], byte_range))
        if self.path not in server.files:
            return self.send_error(404)
        if server.retry_after:
            self.send_response(503)
            self.send_header("Retry-After", server.retry_after.pop())
            return self.end_headers()
        first = int(byte_range[6:-1]) if byte_range and server.serves_ranges else 0
        content = server.files[self.path][first:]
        self.send_response(206 if first else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content[: server.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAY_S", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), PublisherHandler) as server:
        server.files, server.requests, server.cut_after, server.serves_ranges = {}, [], None, True
        server.retry_after = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def publish(server, project, files):
    checksums = "".join(f"{hashlib.sha256(content).hexdigest()} {name}\n" for name, content in files.items())
    server.files |= {
        f"/{project}/{name}": data for name, data in {**files, "SHA256SUMS.txt": checksums.encode()}.items()
    }


def test_fetch_command_second_run_downloads_only_damaged_files(server, tmp_path):
    publish(server, "ltstdb/1.0.0", FILES | {"s1.16a": b"not read", "../s2.dat": b"outside"})
    arguments = ["data", "fetch", "ltstdb", "--mirror", server.url, "--data", str(tmp_path / "data")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0
    assert "Jager" in result.output
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {*FILES, "SHA256SUMS.txt"}
    (tmp_path / "data/ltstdb/s1.sta").write_bytes(b"damaged")
    server.requests.clear()
    CliRunner().invoke(main, arguments)
    assert [name for name, _ in server.requests] == ["SHA256SUMS.txt", "s1.sta"]
    assert {name: (tmp_path / "data/ltstdb" / name).read_bytes() for name in FILES} == FILES
    assert [path.read_bytes() for path in tmp_path.glob("data/ltstdb/.replaced/*")] == [b"damaged"]


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_fetch_interrupted_download_resumes(server, tmp_path, serves_ranges):
    publish(server, "ltstdb/1.0.0", FILES)
    server.cut_after, server.serves_ranges = 400_000, False
    with pytest.raises(IsolineError, match=r"s1\.dat: could not be fetched.*resume"):
        download.fetch_data_set("ltstdb", tmp_path, server.url)
    assert not (tmp_path / "ltstdb/s1.dat").exists()
    assert not (tmp_path / "ltstdb/s1.hea").exists()
    server.cut_after, server.serves_ranges = None, serves_ranges
    download.fetch_data_set("ltstdb", tmp_path, server.url)
    assert ("s1.dat", "bytes=400000-") in server.requests
    assert (tmp_path / "ltstdb/s1.dat").read_bytes() == SIGNAL


def test_fetch_many_dropped_connections_with_progress_completes(server, tmp_path):
    publish(server, "ltstdb/1.0.0", FILES)
    server.cut_after = 50_000
    download.fetch_data_set("ltstdb", tmp_path, server.url)
    assert [name for name, _ in server.requests].count("s1.dat") == 11
    assert (tmp_path / "ltstdb/s1.dat").read_bytes() == SIGNAL


@pytest.mark.parametrize("as_date", [False, True])
def test_fetch_retry_after_header_sets_delay(server, tmp_path, monkeypatch, as_date):
    delays_s = []

    class RecordingEvent(threading.Event):
        def wait(self, timeout=None):
            delays_s.append(timeout)
            return False

    monkeypatch.setattr(download, "Event", RecordingEvent)
    publish(server, "ltstdb/1.0.0", FILES)
    server.retry_after = [formatdate(time.time() + 120, usegmt=True) if as_date else "120"]
    download.fetch_data_set("ltstdb", tmp_path, server.url)
    assert delays_s[:2] == [0, pytest.approx(120, abs=10)]


def test_fetch_retry_after_above_limit_raises_with_delay(server, tmp_path):
    publish(server, "ltstdb/1.0.0", FILES)
    server.retry_after = ["7200"]
    with pytest.raises(IsolineError, match="asks to wait 2 h"):
        download.fetch_data_set("ltstdb", tmp_path, server.url)


def test_fetch_checksum_mismatch_deletes_file(server, tmp_path):
    publish(server, "ltstdb/1.0.0", FILES)
    server.files["/ltstdb/1.0.0/s1.dat"] = SIGNAL[::-1]
    with pytest.raises(IsolineError, match="checksum does not match"):
        download.fetch_data_set("ltstdb", tmp_path, server.url)
    assert not list(tmp_path.rglob("*s1.dat*"))


def test_fetch_missing_project_names_url_and_status(server, tmp_path):
    with pytest.raises(IsolineError, match=r"edb/1\.0\.0/SHA256SUMS\.txt.*404"):
        download.fetch_data_set("edb", tmp_path, server.url)


def test_fetch_checksum_list_not_utf8_names_file(server, tmp_path):
    server.files["/edb/1.0.0/SHA256SUMS.txt"] = b"\xff\xfe"
    with pytest.raises(IsolineError, match=r"SHA256SUMS\.txt: is not UTF-8"):
        download.fetch_data_set("edb", tmp_path, server.url)


def test_fetch_ludb_flattens_directory_and_corrects_gain(server, tmp_path):
    counts = 5 * generate_spike_counts()
    header = write_wfdb(tmp_path / "1.hea", counts, calibration="1716(0)/mV")
    files = {f"data/{path.name}": path.read_bytes() for path in (header, header.with_suffix(".dat"))}
    publish(server, "ludb/1.0.1", files | {"RECORDS": b"data/1\n"})
    directory = download.fetch_data_set("ludb", tmp_path, server.url)
    assert (directory / "RECORDS").read_text() == "1\n"
    assert_allclose(open_recording(directory / "1.hea").read("II"), counts[:, 0] / 1000, atol=1e-6)


@pytest.mark.parametrize("name", ["gusto", "mi-complications"])
def test_fetch_patient_table_equals_training_table(server, tmp_path, data, name):
    table = download.DATA_SETS[name]
    expected = pd.read_csv(data / name / table.file_name)
    server.files[f"/{table.path}"] = b"<html>Moved</html>"
    with pytest.raises(IsolineError, match="is not the table"):
        download.fetch_data_set(name, tmp_path, server.url)
    if name == "gusto":
        factors = dict.fromkeys(expected.select_dtypes(exclude="number"), "category")
        rdata.write_rda(tmp_path / "published", {"gusto": expected.astype(factors)})
    else:
        expected.to_csv(tmp_path / "published", index=False, na_rep="NaN")
    server.files[f"/{table.path}"] = (tmp_path / "published").read_bytes()
    fetched = pd.read_csv(download.fetch_data_set(name, tmp_path, server.url) / table.file_name)
    pd.testing.assert_frame_equal(fetched, expected, check_dtype=False)
