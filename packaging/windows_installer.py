"""The per-user Windows installer."""

import io
import shutil
import sys
import zipfile
from pathlib import Path

from sign import sign_file
from targets import ICONS, PACKAGING, VERSION, WINDOWS, delete_matching, run_command

# Each program, with distlib's launcher and the interpreter that it starts.
_LAUNCHERS = {"isoline.exe": ("t64.exe", "python.exe"), "isoline-window.exe": ("w64.exe", "pythonw.exe")}


def build_windows_installer(install_root: Path, output_directory: Path) -> list[Path]:
    _write_launchers(install_root)
    shutil.copyfile(ICONS / "isoline.ico", install_root / "bin/isoline.ico")
    shutil.copyfile(PACKAGING / "windows/user_path.py", install_root / "runtime/user_path.py")
    for program in install_root.glob("*/*.exe"):
        sign_file(program)
    path = output_directory / f"isoline-{VERSION}-windows-x64-setup.exe"
    symbols = {
        "VERSION": VERSION,
        "TREE": install_root,
        "OUT": path,
        "PYTHON": sys.executable,
        "SIGN_SCRIPT": PACKAGING / "sign.py",
    }
    defines = (f"-D{name}={value}" for name, value in symbols.items())
    run_command("makensis", "-V2", "-WX", *defines, PACKAGING / "windows/installer.nsi")
    return [path]


def _write_launchers(install_root: Path) -> None:
    """As pip writes them: a stub, the interpreter's path, and a zip archive for it to run."""
    site_packages = WINDOWS.get_site_packages(install_root / "runtime")
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.write(site_packages / "isoline_app/__main__.py", "__main__.py")
    (install_root / "bin").mkdir()
    for name, (stub, interpreter) in _LAUNCHERS.items():
        shebang = f"#!<launcher_dir>\\..\\runtime\\{interpreter} -B\r\n".encode()
        (install_root / "bin" / name).write_bytes(
            (site_packages / "distlib" / stub).read_bytes() + shebang + script.getvalue()
        )
    delete_matching(site_packages, "distlib*")
