"""The portable archive and the Debian package."""

import shutil
import tarfile
from pathlib import Path
from string import Template

from targets import ICONS, MIN_GLIBC_MINOR, PACKAGING, VERSION, run_command

_ASSETS = PACKAGING / "linux"
# Paths under /usr/share.
_DESKTOP_FILES = {
    "applications/isoline.desktop": _ASSETS / "isoline.desktop",
    "mime/packages/isoline.xml": _ASSETS / "isoline.xml",
    "icons/hicolor/256x256/apps/isoline.png": ICONS / "isoline.png",
    "icons/hicolor/scalable/apps/isoline.svg": ICONS / "isoline.svg",
}


def read_system_libraries() -> list[str]:
    """The Debian packages that Qt needs."""
    return (_ASSETS / "system-libraries.txt").read_text(encoding="utf-8").split()


def build_linux_packages(install_root: Path, output_directory: Path, quick: bool) -> list[Path]:
    (install_root / "bin").mkdir()
    shutil.copyfile(_ASSETS / "isoline", install_root / "bin/isoline")
    (install_root / "bin/isoline").chmod(0o755)
    compression_level = 0 if quick else 6
    return [
        _build_archive(install_root, output_directory, compression_level),
        _build_debian_package(install_root, output_directory, compression_level),
    ]


def _set_owner_to_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    return member


def _build_archive(install_root: Path, output_directory: Path, compression_level: int) -> Path:
    path = output_directory / f"isoline-{VERSION}-linux-x86_64.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=max(compression_level, 1)) as archive:
        archive.add(install_root, f"isoline-{VERSION}", filter=_set_owner_to_root)
    return path


def _build_debian_package(install_root: Path, output_directory: Path, compression_level: int) -> Path:
    root = install_root.with_name("debian")
    shutil.copytree(install_root, root / "opt/isoline", symlinks=True)
    for relative_path, source in (
        _DESKTOP_FILES | {"doc/isoline/copyright": install_root / "LICENSE"}
    ).items():
        (root / "usr/share" / relative_path).parent.mkdir(parents=True)
        shutil.copyfile(source, root / "usr/share" / relative_path)
    (root / "usr/bin").mkdir()
    (root / "usr/bin/isoline").symlink_to("/opt/isoline/bin/isoline")
    control = Template((_ASSETS / "control").read_text(encoding="utf-8")).substitute(
        version=VERSION,
        size_kib=sum(path.lstat().st_size for path in root.rglob("*")) // 1024,
        depends=", ".join([f"libc6 (>= 2.{MIN_GLIBC_MINOR})", *read_system_libraries()]),
    )
    (root / "DEBIAN").mkdir()
    (root / "DEBIAN/control").write_text(control, encoding="utf-8")
    path = output_directory / f"isoline_{VERSION}_amd64.deb"
    run_command("dpkg-deb", "--root-owner-group", "-Zxz", f"-z{compression_level}", "--build", root, path)
    return path
