"""The private Python that each installer contains, assembled from conda-forge's packages."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from targets import PYTHON_VERSION, WINDOWS, Target, delete_matching, delete_path, run_command

_UNUSED_STDLIB = (
    *("test", "idlelib", "tkinter", "turtle*", "ensurepip", "venv", "lib2to3", "curses", "pydoc_data"),
    *("config-*", "site-packages/*", "**/__pycache__"),
)
# readline is under the GPL; the others need libraries that do not ship.
_UNUSED_EXTENSIONS = ("readline.*", "_curses*", "_tkinter.*", "nis.*", "_crypt.*", "*test*", "xxlimited*")


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    build: str
    license: str
    sha256: str
    directory: Path
    """Extracted as published, so without this machine's paths written into it."""

    @property
    def spec(self) -> str:
        return f"{self.name}={self.version}={self.build}"


def fetch_conda_packages(target: Target, specs: list[str], prefix: Path) -> list[CondaPackage]:
    channel = ("--override-channels", "--channel=conda-forge", f"--platform={target.conda_platform}")
    run_command("micromamba", "create", "--yes", "--quiet", *channel, "--prefix", prefix, *specs)
    records = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    return [
        CondaPackage(
            **{key: record[key] for key in ("name", "version", "build", "license", "sha256")},
            directory=Path(record["extracted_package_dir"]),
        )
        for record in records
        if record["name"] in target.runtime_packages
    ]


def install_runtime(target: Target, runtime: Path, scratch_directory: Path) -> list[CondaPackage]:
    lines = target.runtime_pins.read_text(encoding="utf-8").splitlines()
    pins = dict(line.split() for line in lines if not line.startswith("#"))
    packages = fetch_conda_packages(target, list(pins), scratch_directory / "conda")
    if {package.spec: package.sha256 for package in packages} != pins:
        raise SystemExit(f"The downloaded packages do not match the hashes in {target.runtime_pins}.")
    for package in packages:
        ignore = shutil.ignore_patterns("info", "include", "*.a", "*.pdb")
        shutil.copytree(package.directory, runtime, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    delete_matching(runtime / target.stdlib, *_UNUSED_STDLIB)
    (_trim_windows if target is WINDOWS else _trim_linux)(runtime)
    return packages


def _keep_only(directory: Path, *patterns: str) -> None:
    for path in list(directory.iterdir()):
        if not any(map(path.match, patterns)):
            delete_path(path)


def _trim_linux(runtime: Path) -> None:
    python = f"python{PYTHON_VERSION}"
    _keep_only(runtime, "bin", "lib")
    _keep_only(runtime / "bin", python)
    _keep_only(runtime / "lib", python, "*.so.*")
    delete_matching(runtime / "lib" / python / "lib-dynload", *_UNUSED_EXTENSIONS)


def _trim_windows(runtime: Path) -> None:
    # Windows looks beside python.exe first, so no other program's copy of a library can be loaded instead.
    for library in runtime.glob("Library/bin/*.dll"):
        library.replace(runtime / library.name)
    _keep_only(runtime, "DLLs", "Lib", "*.dll", "python.exe", "pythonw.exe")
    delete_matching(runtime / "DLLs", *_UNUSED_EXTENSIONS, "*.ico")
    # With this file Python ignores PYTHONPATH, the registry and the user's own packages.
    search_path = runtime / f"python{PYTHON_VERSION.replace('.', '')}._pth"
    search_path.write_text("DLLs\nLib\nLib/site-packages\n", encoding="utf-8")
