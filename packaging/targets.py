"""The platforms that installers are built for, and what every build step shares."""

import hashlib
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent
PROJECT = PACKAGING.parent
METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
VERSION: str = METADATA["version"]
PYTHON_VERSION = "3.11"
ICONS = PROJECT / "resources/isoline_resources/icons"


@dataclass(frozen=True)
class Target:
    name: str
    conda_platform: str
    uv_platform: str
    wheel_platforms: tuple[str, ...]
    stdlib: str
    """The standard library's directory inside the runtime."""
    runtime_packages: tuple[str, ...]
    """The conda-forge packages that ship. Python's other dependencies are for modules that are removed."""
    extra_requirements: tuple[str, ...] = ()

    @property
    def runtime_pins(self) -> Path:
        return PACKAGING / f"pins/{self.name}-runtime.txt"

    @property
    def wheel_pins(self) -> Path:
        return PACKAGING / f"pins/{self.name}-wheels.txt"

    @property
    def pip_options(self) -> list[str]:
        return [
            *("--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={PYTHON_VERSION}"),
            *(f"--platform={platform}" for platform in self.wheel_platforms),
        ]

    def get_site_packages(self, runtime: Path) -> Path:
        return runtime / self.stdlib / "site-packages"


_PYTHON_PACKAGES = ("python", "bzip2", "libexpat", "libffi", "liblzma", "libsqlite", "libzlib", "openssl")
# Qt needs these, desktops often lack them, and an offline workstation cannot fetch them.
_X11_HELPERS = ("", "-cursor", "-image", "-keysyms", "-renderutil", "-wm")
MIN_GLIBC_MINOR = 34

LINUX = Target(
    name="linux",
    conda_platform="linux-64",
    uv_platform=f"x86_64-manylinux_2_{MIN_GLIBC_MINOR}",
    wheel_platforms=(
        *(f"manylinux_2_{minor}_x86_64" for minor in range(MIN_GLIBC_MINOR, 16, -1)),
        "manylinux2014_x86_64",
    ),
    stdlib=f"lib/python{PYTHON_VERSION}",
    runtime_packages=(*_PYTHON_PACKAGES, "libuuid", *(f"xcb-util{helper}" for helper in _X11_HELPERS)),
)
WINDOWS = Target(
    name="windows",
    conda_platform="win-64",
    uv_platform="x86_64-pc-windows-msvc",
    wheel_platforms=("win_amd64",),
    stdlib="Lib",
    runtime_packages=(*_PYTHON_PACKAGES, "ucrt", "vc14_runtime"),
    # Newer releases of the first two do not load under Wine 8, where the installer is checked.
    # distlib supplies the .exe launchers.
    extra_requirements=("PySide6-Essentials==6.8.3", "safetensors==0.4.3", "distlib"),
)
TARGETS = {target.name: target for target in (LINUX, WINDOWS)}


def run_command(*command: str | Path) -> None:
    program = shutil.which(command[0])
    if program is None:
        raise SystemExit(f"The build needs {command[0]}, which is not on PATH.")
    subprocess.run([program, *command[1:]], check=True)


def delete_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def delete_matching(directory: Path, *patterns: str) -> None:
    for pattern in patterns:
        for path in list(directory.glob(pattern)):
            delete_path(path)


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
