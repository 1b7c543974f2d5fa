"""Shared by the two generators in this directory."""

import json
import subprocess
import tarfile
from pathlib import Path

import isoline

RELEASE_COMMIT = "7e45064"
OUTPUT_DIRECTORY = Path(__file__).resolve().parent


def check_release():
    """Expected values that other code has computed would prove nothing."""
    package = Path(isoline.__file__).parent
    command = ["git", "-C", package, "describe", "--always", "--dirty", "--abbrev=7", "--exclude=*"]
    commit = subprocess.check_output(command, text=True).strip()
    if commit != RELEASE_COMMIT:
        raise SystemExit(f"{package} is at commit {commit}; expected {RELEASE_COMMIT}. Set PYTHONPATH.")


def write_archive(directory, path):
    """Stores the files without their owner and modification time."""
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for file_path in sorted(filter(Path.is_file, directory.rglob("*"))):
            member = tarfile.TarInfo(file_path.relative_to(directory).as_posix())
            member.size = file_path.stat().st_size
            with file_path.open("rb") as file:
                archive.addfile(member, file)


def write_json(content, path):
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")
