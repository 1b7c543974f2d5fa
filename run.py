"""Set Isoline up in .venv beside this file, then run it.

python run.py demo            open a simulated day of ECG
python run.py test [OPTIONS]  run the tests, with any pytest options
python run.py setup           only install what the tests need
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent
ENVIRONMENT = PROJECT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP_INSTALL = (PYTHON, "-m", "pip", "install")
MIN_PYTHON_VERSION = (3, 11)
TORCH = "torch==2.13.0"
TORCH_CPU_INDEX_URL = "https://download.pytorch.org/whl/cpu"
# Qt needs these in addition to system-libraries.txt. The Debian package bundles them.
X11_HELPERS = ("libxcb-cursor0", "libxcb-icccm4", "libxcb-image0", "libxcb-keysyms1", "libxcb-render-util0")
# For the tests of the shared store and of DICOM reports.
TEST_PACKAGES = ("postgresql", "openssl", "dicom3tools")


def run_command(*command: str | Path) -> None:
    if exit_code := subprocess.call(command, cwd=PROJECT):
        sys.exit(exit_code)


def install_system_libraries(*, for_tests: bool) -> None:
    """On Debian and Ubuntu. On other distributions, Isoline lists the missing libraries when it starts."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-query")):
        return
    listed_packages = (PROJECT / "packaging/linux/system-libraries.txt").read_text(encoding="utf-8").split()
    required_packages = {*listed_packages, *X11_HELPERS, *(TEST_PACKAGES if for_tests else ())} | (
        set() if importlib.util.find_spec("ensurepip") else {"python3-venv"}
    )
    query = ("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Provides}\n")
    installed = re.findall(r"^installed (.*)", subprocess.check_output(query, text=True), re.MULTILINE)
    if missing := sorted(required_packages - set(re.split(r"[ ,]", " ".join(installed)))):
        print("Installing system packages:", *missing, flush=True)
        apt = ("apt-get",) if os.geteuid() == 0 else ("sudo", "apt-get")
        # The exit code is ignored, since one unreachable package source is not fatal.
        subprocess.call([*apt, "update"])
        run_command(*apt, "install", "--yes", "--no-install-recommends", *missing)


def install_torch() -> None:
    """On Linux the default build needs several gigabytes of CUDA libraries, which only a GPU can use."""
    if sys.platform == "linux" and not shutil.which("nvidia-smi"):
        # The configured index comes first. Only torch itself is taken from the other one.
        cpu_index_options = ("--no-deps", "--retries=1", "--timeout=15", f"--index-url={TORCH_CPU_INDEX_URL}")
        for options in ((), cpu_index_options):
            if subprocess.call([*PIP_INSTALL, *options, f"{TORCH}+cpu"], stderr=subprocess.DEVNULL) == 0:
                return
        print(
            "No index offers the CPU build of torch, so pip installs the much larger CUDA build.", flush=True
        )
    run_command(*PIP_INSTALL, TORCH)


def set_up_environment(*, for_tests: bool) -> None:
    """Runs once for each version of pyproject.toml."""
    digest = hashlib.sha256((PROJECT / "pyproject.toml").read_bytes()).hexdigest()[:12]
    marker_path = ENVIRONMENT / f"installed-{'tests' if for_tests else 'program'}-{digest}"
    if marker_path.exists():
        return
    install_system_libraries(for_tests=for_tests)
    # Another interpreter would rewrite the configuration of an existing environment, and break it.
    if not any(ENVIRONMENT.glob("installed-*")):
        run_command(sys.executable, "-m", "venv", ENVIRONMENT)
    if for_tests:
        install_torch()
    run_command(*PIP_INSTALL, "--editable", ".[dev]" if for_tests else ".")
    marker_path.touch()


def main(action: str = "", *options: str) -> None:
    if action not in ("demo", "test", "setup"):
        sys.exit(__doc__)
    if sys.version_info[:2] < MIN_PYTHON_VERSION:
        sys.exit("Isoline needs Python {}.{} or later.".format(*MIN_PYTHON_VERSION))
    set_up_environment(for_tests=action != "demo")
    if action == "demo":
        run_command(PYTHON, "-m", "isoline_app", "demo", *options)
    elif action == "test":
        # The tests run in parallel processes, so each is limited to one thread.
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        run_command(
            PYTHON, "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *options
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
