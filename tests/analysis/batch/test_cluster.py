import socket
import threading
from contextlib import contextmanager, suppress

from distributed import LocalCluster

import isoline
from isoline.analysis.batch.masked_path import find_masked_path, mask_path
from tests.support.commands import FIRST_PATIENT, SECOND_PATIENT, run_command, write_holter


@contextmanager
def record_traffic(port):
    """Relays connections to the test's own scheduler. Yields the relay's port, and the bytes that pass."""
    chunks = []

    def forward(source, target):
        with suppress(OSError), source:
            while chunk := source.recv(1 << 16):
                chunks.append(chunk)
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    def accept_connections():
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=forward, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_connections, daemon=True).start()
        yield listener.getsockname()[1], chunks
        listener.shutdown(socket.SHUT_RDWR)


def test_analyze_command_on_cluster_sends_no_path_or_conclusion(tmp_path):
    write_holter(tmp_path / "Plantedward/Plantedname.edf", 20)
    (tmp_path / "Plantedward/Plantedfailure.edf").write_text("damaged")
    isoline.Store().recordings.register(
        isoline.open_recording(write_holter(tmp_path / "first.edf", 20, seed=1, patient=FIRST_PATIENT))
    )
    write_holter(tmp_path / "Plantedward/Plantedconflict.edf", 20, seed=1, patient=SECOND_PATIENT)
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as cluster,
        record_traffic(cluster.scheduler.port) as (port, chunks),
    ):
        options = ["--out", tmp_path / "Plantedout", "--scheduler", f"tcp://127.0.0.1:{port}"]
        result = run_command("analyze", tmp_path / "Plantedward", *options)
    assert "Too short to judge" in result.output and "Plantedfailure.edf" in result.stderr
    traffic = b"".join(chunks)
    assert "First Example" in result.stderr and "Second Example" in result.stderr
    assert b"Example" not in traffic and b"1951" not in traffic
    assert traffic and b"Planted" not in traffic and b"Too short" not in traffic
    assert sorted(path.name for path in (tmp_path / "Plantedout").iterdir()) == [
        "Plantedname",
        "recordings.csv",
    ]


def test_find_masked_path_among_many_siblings_finds_directory(tmp_path):
    for index in range(600):
        (tmp_path / f"Planted{index}/out").mkdir(parents=True)
    (tmp_path / "Plantedlink").symlink_to("Planted8")
    directory = tmp_path / "Plantedlink/../Planted7/out/.random"
    directory.mkdir()
    assert "Planted" not in mask_path(directory)
    assert find_masked_path(mask_path(directory)).samefile(directory)
