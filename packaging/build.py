"""Build the installers for one platform, with their bill of materials and checksums."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from libraries import compile_bytecode, install_libraries
from linux_packages import build_linux_packages
from notices import BILL_OF_MATERIALS, write_notices
from runtime import install_runtime
from sign import sign_file
from targets import PROJECT, PYTHON_VERSION, TARGETS, VERSION, WINDOWS, Target, compute_sha256
from windows_installer import build_windows_installer

DOWNLOAD_LIMIT_MB = 250


def build_installers(target: Target, output_directory: Path, scratch_directory: Path, quick: bool) -> None:
    install_root = scratch_directory / "isoline"
    packages = install_runtime(target, install_root / "runtime", scratch_directory)
    install_libraries(target, install_root / "runtime", scratch_directory)
    write_notices(target, install_root, packages)
    compile_bytecode(target, install_root / "runtime")
    installers = (
        build_windows_installer(install_root, output_directory)
        if target is WINDOWS
        else build_linux_packages(install_root, output_directory, quick)
    )
    for installer in installers:
        sign_file(installer)
        size_mb = installer.stat().st_size / 1e6
        print(f"{installer}: {size_mb:.0f} MB")
        if size_mb >= DOWNLOAD_LIMIT_MB:
            raise SystemExit(f"{installer.name} is over the limit of {DOWNLOAD_LIMIT_MB} MB.")
    stem = f"isoline-{VERSION}-{target.name}"
    sbom_path = shutil.copyfile(install_root / BILL_OF_MATERIALS, output_directory / f"{stem}.cdx.json")
    checksums_path = output_directory / f"{stem}.sha256"
    checksums_path.write_bytes(
        "".join(f"{compute_sha256(path)}  {path.name}\n" for path in [*installers, sbom_path]).encode()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=TARGETS)
    parser.add_argument("--out", type=Path, default=PROJECT / "dist", help="default: dist/")
    parser.add_argument(
        "--quick", action="store_true", help="compress the Linux packages less, for a quick test"
    )
    arguments = parser.parse_args()
    if not sys.version.startswith(f"{PYTHON_VERSION}."):
        parser.error(f"run this with Python {PYTHON_VERSION}, whose bytecode the installers contain")
    # Every user must be able to read the installed files, whatever the umask of the build.
    os.umask(0o022)
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch_directory:
        build_installers(
            TARGETS[arguments.platform], arguments.out.resolve(), Path(scratch_directory), arguments.quick
        )


if __name__ == "__main__":
    main()
