"""Rewrite licenses/Qt-third-party.txt, since Qt's wheels omit these notices.

python3 packaging/qt_notices.py QTBASE.tar.xz QTSVG.tar.xz QTWAYLAND.tar.xz [QTBASE.spdx]

Give the source archives of each Qt version that ships. A bill of materials (.spdx) stands in for the source
of a newer version: it gives the copyright holders, and the archives must hold each component's licence text.
"""

import json
import posixpath
import re
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OUTPUT_PATH = Path(__file__).with_name("licenses") / "Qt-third-party.txt"
_ATTRIBUTION_FILE_NAME = "qt_attribution.json"
_NOTICE_FILE = re.compile(r"qt_attribution\.json|licen[cs]e|copying|copyright|\.txt$", re.IGNORECASE)
# The values of `QDocModule` for the modules that ship.
_SHIPPED_MODULES = {"qtcore", "qtgui", "qtwidgets", "qtdbus", "qtsvg", "qtopengl", "qtwaylandcompositor"}
# In a bill of materials: the prefixes of packages that belong to the build system, or to other modules.
_OTHER_PACKAGES = ("Platform_", "Test", "Network_", "QSQLite")
_INTRODUCTION = """\
Third-party code in the Qt modules that Isoline ships, as Qt's own attribution files list it.
Some of it is used only on other platforms. Written by packaging/qt_notices.py from:
{archives}
"""


class Notice(NamedTuple):
    title: str
    holders: str
    text: str


def read_notice_files(archive_path: Path) -> dict[str, str]:
    """By path below the archive's top directory."""
    texts = {}
    with tarfile.open(archive_path) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            is_notice = name.startswith(("src/", "util/", "LICENSES/")) and _NOTICE_FILE.search(name)
            if is_notice and member.isfile() and (file := archive.extractfile(member)):
                texts[name] = file.read().decode(errors="replace")
    return texts


def list_notices(texts: dict[str, str]) -> Iterator[Notice]:
    for name in sorted(name for name in texts if name.endswith(_ATTRIBUTION_FILE_NAME)):
        entries = json.loads(texts[name], strict=False)
        for entry in entries if isinstance(entries, list) else [entries]:
            if entry["QDocModule"] not in _SHIPPED_MODULES:
                continue
            directory = posixpath.dirname(name)
            file_names = entry.get("LicenseFiles") or filter(None, [entry.get("LicenseFile")])
            paths = [posixpath.normpath(f"{directory}/{file_name}") for file_name in file_names]
            if not paths or not set(paths) <= texts.keys():
                identifiers = re.findall(r"[\w.+-]+", entry["LicenseId"])
                paths = [path for key in identifiers if (path := f"LICENSES/{key}.txt") in texts]
            holders = entry.get("Copyright") or texts.get(f"{directory}/{entry.get('CopyrightFile')}", "")
            yield Notice(
                f"{entry['Name']} ({entry['License']})",
                holders if isinstance(holders, str) else "\n".join(holders),
                "\n\n".join(texts[path].strip() for path in paths),
            )


def list_spdx_notices(path: Path, texts_by_title: dict[str, str]) -> Iterator[Notice]:
    for package in path.read_text(encoding="utf-8").split("\nPackageName: ")[1:]:
        fields = dict(re.findall(r"^    (Name|License): (.*)", package, re.MULTILINE))
        if fields and not package.startswith(_OTHER_PACKAGES):
            title = f"{fields['Name']} ({fields['License']})"
            if title not in texts_by_title:
                raise SystemExit(f"{path.name} lists {title}, whose licence is in none of the archives.")
            holders = re.findall(r"PackageCopyrightText: <text>(.*?)</text>", package, re.DOTALL)
            yield Notice(title, "".join(holders), texts_by_title[title])


def main(paths: list[Path]) -> None:
    notices: list[Notice] = []
    for path in paths:
        notices += (
            list_spdx_notices(path, {notice.title: notice.text for notice in notices})
            if path.suffix == ".spdx"
            else list_notices(read_notice_files(path))
        )
    # The lines of each title, without those that several versions repeat.
    lines_by_text: dict[str, dict[str, dict[str, None]]] = {}
    for notice in notices:
        lines = lines_by_text.setdefault(notice.text, {}).setdefault(notice.title, {notice.title: None})
        lines |= dict.fromkeys(filter(None, map(str.strip, notice.holders.splitlines())))
    sections = [
        "\n\n".join([*map("\n".join, lines_by_title.values()), text])
        for text, lines_by_title in lines_by_text.items()
    ]
    introduction = _INTRODUCTION.format(archives="\n".join(path.name for path in paths))
    OUTPUT_PATH.write_text(f"\n\n{'=' * 79}\n".join([introduction, *sections]) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])) or sys.exit(__doc__))
