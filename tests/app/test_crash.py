import sys
import threading

import click
import pytest
from click.testing import CliRunner

from isoline.errors import IsolineError
from isoline_app import cli, crash

PATIENT = "Doe_Jane_1950"


def fail_with_patient_data():
    try:
        raise KeyError(PATIENT)
    except KeyError as error:
        error.add_note(PATIENT)
        raise ExceptionGroup(PATIENT, [ValueError(f"/holter/{PATIENT}.edf")]) from error


@pytest.fixture
def run_command(monkeypatch):
    """Runs a function as the body of a subcommand."""
    monkeypatch.delenv("ISOLINE_DEBUG", raising=False)

    def run(body, charset="utf-8"):
        monkeypatch.setattr(cli.LazyCommands, "get_command", lambda *_: click.Command("info", callback=body))
        return CliRunner(charset).invoke(cli.main, ["info"])

    return run


@pytest.fixture
def shown_messages(monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    messages = []
    crash.install_hook(messages.append)
    return messages


def test_command_unexpected_error_prints_message_and_logs_no_patient_data(run_command, workspace):
    result = run_command(fail_with_patient_data)

    (log,) = (workspace / "logs").iterdir()
    text = log.read_text(encoding="utf-8")
    assert result.exit_code == 70
    assert "unexpected error" in result.output and str(log) in result.output
    assert "Traceback" not in result.output
    assert all(word in text for word in ("KeyError", "ValueError", "in fail_with_patient_data"))
    assert PATIENT not in text + result.output
    assert "/" not in text and "\\" not in text


def test_command_repeated_error_writes_one_log(run_command, workspace):
    run_command(fail_with_patient_data)
    run_command(fail_with_patient_data)
    assert len(list((workspace / "logs").iterdir())) == 1


def test_command_unwritable_workspace_still_prints_message(run_command, workspace):
    workspace.write_text("a file at the directory's path")
    assert "No log could be written" in run_command(fail_with_patient_data).output


def test_command_os_error_names_file_and_cause(run_command, tmp_path):
    path = tmp_path / "absent" / "report.pdf"
    result = run_command(lambda: path.write_bytes(b""))
    assert (result.exit_code, result.output) == (1, f"Error: {path}: No such file or directory\n")


def test_command_unencodable_name_is_escaped(run_command):
    result = run_command(lambda: click.echo("Müller Ł"), charset="cp1252")
    assert (result.exit_code, result.output) == (0, "Müller \\u0141\n")


@pytest.mark.parametrize(("module", "extra"), [("torch", "train"), ("sklearn", "train"), ("dask", "cluster")])
def test_command_missing_extra_is_named(run_command, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    result = run_command(lambda: __import__(module))
    assert result.exit_code == 1
    assert f'pip install ".[{extra}]"' in result.output


def test_hook_repeated_error_in_thread_is_shown_once(shown_messages):
    for _ in range(3):
        thread = threading.Thread(target=fail_with_patient_data)
        thread.start()
        thread.join()
    assert len(shown_messages) == 1
    assert "unexpected error" in shown_messages[0]


def test_hook_isoline_error_is_shown_unchanged_and_not_logged(shown_messages, workspace):
    sys.excepthook(IsolineError, IsolineError("holter.edf: the file is empty"), None)
    assert shown_messages == ["holter.edf: the file is empty"]
    assert not workspace.exists()
