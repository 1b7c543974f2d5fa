"""Third-party licences and the bill of materials, read from the installer's contents."""

import json
import re
import shutil
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name
from runtime import CondaPackage
from targets import METADATA, PACKAGING, PROJECT, VERSION, Target

BILL_OF_MATERIALS = "sbom.cdx.json"
_LICENCE_FILE = re.compile(r"(LICEN[CS]E(?!Ref)|COPYING|NOTICE|ThirdPartyNotices)(?!.*\.pyc?$)", re.I)
_INTRODUCTION = """\
Isoline {version} is under the Apache License 2.0 (see ../LICENSE). It is shipped with the components below.
Each folder here holds the licence texts of one of them.

Qt, PySide6, Shiboken and psycopg are used under the GNU LGPL 3.0. libsndfile (in soundfile), and keyutils and
libxcrypt (in psycopg-binary on Linux), are used under the LGPL 2.1. They are unmodified libraries under
../runtime, which you may replace with your own builds. Their projects publish the source, by version number.
pyside6-essentials/Qt-third-party*.txt list the third-party code inside Qt. Portions of this software are
copyright The FreeType Project, and are based in part on the work of the Independent JPEG Group.

"""


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    license: str
    purl: str
    sha256: str
    licence_files: dict[str, Path]
    """Licence files, by the name under which they ship."""


def write_notices(target: Target, install_root: Path, packages: list[CondaPackage]) -> None:
    pins = target.wheel_pins.read_text(encoding="utf-8")
    hashes = dict(re.findall(r"^(\S+)==\S+ --hash=sha256:(\w+)", pins, re.MULTILINE))
    wheels = distributions(path=[str(target.get_site_packages(install_root / "runtime"))])
    components = [
        *(_from_conda(package, target) for package in packages),
        *(_from_wheel(wheel, hashes) for wheel in wheels if wheel.name != METADATA["name"]),
    ]
    components.sort(key=lambda component: component.name)
    for component in components:
        if _is_gpl_only(component.license):
            raise SystemExit(f"{component.name} is under the GPL ({component.license}) and must not ship.")
        for name, source in component.licence_files.items():
            copy = install_root / "licenses" / component.name / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
    table = "".join(
        f"{component.name:24}{component.version:20}{component.license}\n" for component in components
    )
    (install_root / "licenses/README.txt").write_text(
        _INTRODUCTION.format(version=VERSION) + table, encoding="utf-8"
    )
    shutil.copyfile(PROJECT / "LICENSE", install_root / "LICENSE")
    (install_root / BILL_OF_MATERIALS).write_text(
        json.dumps(_make_cyclonedx(components), indent=1), encoding="utf-8"
    )


def _is_gpl_only(license: str) -> bool:
    return all(re.search(r"\bA?GPL", choice) for choice in license.split(" OR "))


def _from_conda(package: CondaPackage, target: Target) -> Component:
    directory = package.directory / "info/licenses"
    qualifiers = f"build={package.build}&channel=conda-forge&subdir={target.conda_platform}"
    return Component(
        name=package.name,
        version=package.version,
        license=package.license,
        purl=f"pkg:conda/{package.name}@{package.version}?{qualifiers}",
        sha256=package.sha256,
        licence_files={
            str(path.relative_to(directory)): path for path in directory.rglob("*") if path.is_file()
        },
    )


def _from_wheel(wheel: Distribution, hashes: dict[str, str]) -> Component:
    name = canonicalize_name(wheel.name)
    metadata = wheel.metadata.json
    classifiers = [c.split(" :: ")[-1] for c in metadata.get("classifier", []) if c.startswith("License")]
    license = str(metadata.get("license_expression") or " OR ".join(classifiers) or metadata["license"])
    # Short names, since Windows limits the length of a path.
    licence_files = {
        "-".join(file.parts[-3:]).split(".dist-info-")[-1].removeprefix("licenses-"): Path(str(file.locate()))
        for file in wheel.files or []
        if _LICENCE_FILE.match(file.name) and Path(str(file.locate())).exists()
    }
    if name in {"pyside6-essentials", "shiboken6"}:
        # Qt's wheels name the LGPL without including it.
        license = "LGPL-3.0-only"
        licence_files = {path.name: path for path in (PACKAGING / "licenses").glob("*.txt")}
        _check_qt_notices(licence_files["Qt-third-party.txt"], wheel.version)
    elif name == "psycopg-binary":
        # The wheel omits the notices of the libraries in it. These are Debian's copyright files for them.
        licence_files |= {path.name: path for path in (PACKAGING / "licenses" / name).iterdir()}
    elif name == "safetensors":
        # Older wheels lack its text, which is the same as this project's.
        licence_files = licence_files or {"Apache-2.0.txt": PROJECT / "LICENSE"}
    if not licence_files:
        raise SystemExit(f"{name} has no licence file.")
    return Component(
        name, wheel.version, license, f"pkg:pypi/{name}@{wheel.version}", hashes[name], licence_files
    )


def _check_qt_notices(path: Path, qt_version: str) -> None:
    """The third-party components change with Qt's minor version."""
    minor_version = ".".join(qt_version.split(".")[:2])
    if not re.search(rf"^qt\S*base\S*[-_]{re.escape(minor_version)}\.", path.read_text("utf-8"), re.M):
        raise SystemExit(f"{path.name} does not cover Qt {minor_version}. Run packaging/qt_notices.py.")


def _make_cyclonedx(components: list[Component]) -> dict[str, object]:
    program = {"type": "application", "name": METADATA["name"], "version": VERSION}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": program | {"licenses": [{"expression": METADATA["license"]}]}},
        "components": [
            {
                "type": "library",
                "name": component.name,
                "version": component.version,
                "purl": component.purl,
                "hashes": [{"alg": "SHA-256", "content": component.sha256}],
                "licenses": [{"license": {"name": component.license}}],
            }
            for component in components
        ],
    }
