"""The program opens no network connection unless it is asked to fetch data or to use a cluster."""

import os
import subprocess
import sys

import pytest

from isoline.recordings.simulation import simulate, write_edf

VIOLATION_EXIT_CODE = 99
# The hook exits before the call is made, so no code under test can catch the violation.
# ONNX Runtime's telemetry is native code, which raises no audit event: it must be off before loading.
AUDIT_HOOK = f"""
import os, sys

def audit(event, arguments):
    uses_network = event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby"))
    loads_onnx = event == "import" and arguments[0].startswith("onnxruntime")
    if uses_network or (loads_onnx and os.environ.get("ORT_DISABLE_TELEMETRY") != "1"):
        print(event, arguments[:2], flush=True)
        os._exit({VIOLATION_EXIT_CODE})

sys.addaudithook(audit)
"""


def run_with_audit_hook(code, working_directory):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", AUDIT_HOOK + code]
    return subprocess.run(command, cwd=working_directory, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("code", ["import socket; socket.getaddrinfo('127.0.0.1', 0)", "import onnxruntime"])
def test_audit_hook_network_call_or_telemetry_exits(code, tmp_path):
    assert run_with_audit_hook(code, tmp_path).returncode == VIOLATION_EXIT_CODE


def test_clinical_commands_and_window_under_audit_hook_use_no_network(tmp_path):
    write_edf(simulate(300), tmp_path / "holter.edf")
    (tmp_path / "labels.csv").write_text("onset_s,offset_s,kind\n60,180,ischemic\n")
    commands = [
        "info holter.edf",
        "analyze holter.edf --out analysis",
        "import holter.edf labels.csv --reviewer A",
        "export --out export",
        "self-test --offscreen",
        "explain holter.edf --at 120 --out why.png",
        "report holter.edf --out report.pdf",
    ]
    code = f"from isoline_app.cli import main\nfor c in {commands}: main(c.split(), standalone_mode=False)"
    result = run_with_audit_hook(code, tmp_path)

    assert result.returncode == 0, result.stdout + result.stderr
    assert (tmp_path / "report.pdf").exists()
