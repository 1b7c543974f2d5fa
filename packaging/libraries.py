"""Isoline and its pinned wheels, installed into a runtime and reduced to what the program uses."""

import compileall
import re
import sys
from importlib.metadata import distributions
from pathlib import Path
from py_compile import PycInvalidationMode

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from targets import METADATA, PROJECT, WINDOWS, Target, delete_matching, run_command

# All under the LGPL. The wheel also holds modules and tools that are offered under the GPL alone.
# pyqtgraph imports the two OpenGL modules even when it renders without OpenGL.
_QT_BINDINGS = {"Core", "Gui", "Widgets", "Svg", "PrintSupport", "OpenGL", "OpenGLWidgets"}
_QT_LIBRARIES = _QT_BINDINGS | {"DBus", "XcbQpa", "WaylandClient"}
_QT_PLUGINS = {
    *("qwindows", "qxcb", "qwayland", "qoffscreen", "qmodernwindowsstyle", "qxdgdesktopportal"),
    *("qico", "qjpeg", "qsvg", "qsvgicon", "cupsprintersupport", "xdg-shell", "bradient", "adwaita"),
    *("composeplatforminputcontextplugin", "ibusplatforminputcontextplugin"),
}
_UNUSED_PATTERNS = (
    *("bin", "*/tests", "*/*/tests", "*/*/*/tests", "*/*/*/*/tests"),
    *("**/*.pyi", "**/*.lib", "**/*.a", "*.dist-info/direct_url.json"),
    *("onnxruntime/transformers", "onnxruntime/quantization", "onnxruntime/tools", "onnxruntime/datasets"),
    *("pyqtgraph/examples", "pyqtgraph/colors/maps/*"),
    # The Python module holds its own copy of this library.
    *("onnxruntime/capi/libonnxruntime.so*", "onnxruntime/capi/onnxruntime.dll"),
)


def install_libraries(target: Target, runtime: Path, scratch_directory: Path) -> None:
    site_packages = target.get_site_packages(runtime)
    pip = (sys.executable, "-m", "pip")
    install = (*pip, "install", *target.pip_options, "--no-compile", f"--target={site_packages}")
    run_command(*install, "--require-hashes", "-r", target.wheel_pins)
    _check_pins_satisfy_dependencies(site_packages)
    run_command(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", scratch_directory / "wheel", PROJECT)
    run_command(*install, "--upgrade", *(scratch_directory / "wheel").glob("*.whl"))
    delete_matching(site_packages, *_UNUSED_PATTERNS)
    _trim_qt(site_packages)
    if target is WINDOWS:
        # Qt's old C++ runtime, if loaded first, breaks ONNX Runtime. Both use the one beside python.exe.
        for package in ("PySide6", "shiboken6"):
            delete_matching(site_packages / package, "msvcp140*.dll", "vc*140*.dll", "concrt140.dll")
    else:
        for helper in runtime.glob("lib/libxcb-*"):
            (site_packages / "PySide6/Qt/lib" / helper.name).symlink_to(f"../../../../../{helper.name}")


def compile_bytecode(target: Target, runtime: Path) -> None:
    """Users may not write to an installation, and would otherwise compile it at every start."""
    compileall.compile_dir(
        runtime / target.stdlib,
        quiet=1,
        stripdir=str(runtime),
        invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
    )


def _check_pins_satisfy_dependencies(site_packages: Path) -> None:
    pinned = {
        canonicalize_name(distribution.name): distribution.version
        for distribution in distributions(path=[str(site_packages)])
    }
    for requirement in map(Requirement, METADATA["dependencies"]):
        version = pinned.get(canonicalize_name(requirement.name))
        if version is None or version not in requirement.specifier:
            raise SystemExit(f"No pin satisfies {requirement}. Run packaging/pin.py.")


def _trim_qt(site_packages: Path) -> None:
    sources = "".join(path.read_text(encoding="utf-8") for path in site_packages.glob("isoline_app/**/*.py"))
    if missing := set(re.findall(r"PySide6\.Qt(\w+)", sources)) - _QT_BINDINGS:
        raise SystemExit(f"The program imports Qt modules that do not ship: {', '.join(sorted(missing))}.")
    qt_directory = site_packages / "PySide6"
    # Deepest first, so that a directory is visited after its contents.
    for path in sorted(qt_directory.rglob("*"), reverse=True):
        if path.is_dir():
            if not any(path.iterdir()):
                path.rmdir()
        elif not _is_needed(path.relative_to(qt_directory)):
            path.unlink()


def _is_needed(qt_file: Path) -> bool:
    name = qt_file.name.split(".")[0].removeprefix("lib")
    if "plugins" in qt_file.parts:
        return name in _QT_PLUGINS
    if qt_file.suffix == ".py":
        return qt_file.parts[0] != "scripts"
    if name.startswith("Qt6"):
        return name.removeprefix("Qt6") in _QT_LIBRARIES
    return name.removeprefix("Qt") in _QT_BINDINGS or name in {"pyside6", "icudata", "icui18n", "icuuc"}
