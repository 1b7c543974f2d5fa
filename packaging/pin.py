"""Resolve the dependencies again and rewrite pins/. Needs micromamba and uv."""

import sys
import tempfile
from pathlib import Path

from packaging.utils import parse_wheel_filename
from runtime import fetch_conda_packages
from targets import METADATA, PYTHON_VERSION, TARGETS, Target, compute_sha256, run_command

HEADER = "# Written by packaging/pin.py.\n"


def pin_runtime(target: Target, scratch_directory: Path) -> None:
    specs = [f"python={PYTHON_VERSION}", *(name for name in target.runtime_packages if name != "python")]
    packages = fetch_conda_packages(target, specs, scratch_directory / "conda")
    lines = [f"{package.spec} {package.sha256}\n" for package in packages]
    target.runtime_pins.write_text(HEADER + "".join(lines), encoding="utf-8")


def pin_wheels(target: Target, scratch_directory: Path) -> None:
    requirements_path, resolved_path, wheel_directory = (
        scratch_directory / "requirements.in",
        scratch_directory / "resolved.txt",
        scratch_directory / "wheels",
    )
    requirements_path.write_text(
        "\n".join([*METADATA["dependencies"], *target.extra_requirements]), encoding="utf-8"
    )
    # pip evaluates environment markers for this machine; uv evaluates them for the target.
    platform = (f"--python-version={PYTHON_VERSION}", f"--python-platform={target.uv_platform}")
    run_command(
        "uv",
        "pip",
        "compile",
        "--quiet",
        "--only-binary=:all:",
        *platform,
        requirements_path,
        "-o",
        resolved_path,
    )
    run_command(
        sys.executable,
        "-m",
        "pip",
        "download",
        *target.pip_options,
        "-r",
        resolved_path,
        "-d",
        wheel_directory,
    )
    lines = []
    for wheel in wheel_directory.glob("*.whl"):
        name, version, *_ = parse_wheel_filename(wheel.name)
        lines.append(f"{name}=={version} --hash=sha256:{compute_sha256(wheel)}\n")
    target.wheel_pins.write_text(HEADER + "".join(sorted(lines)), encoding="utf-8")


def main() -> None:
    for target in TARGETS.values():
        with tempfile.TemporaryDirectory() as scratch_directory:
            pin_runtime(target, Path(scratch_directory))
            pin_wheels(target, Path(scratch_directory))


if __name__ == "__main__":
    main()
