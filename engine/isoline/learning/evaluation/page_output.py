"""Writes the evaluation page and its images under the ownership rule.

The page's last line holds the hashes of its text and images, so that another workspace, as for a
fresh clone, may replace them too.
"""

import hashlib
import json
import re
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from isoline.common.hashing import hash_file
from isoline.common.output_ownership import adopt_output_file, check_output_file, write_output_file

PAGE_FILE = "evaluation.md"
_JOB = "evaluate"
_IMAGE_LINK = re.compile(r"\]\(images/([^)/]+)\)")
_PAGE_WITH_HASHES = re.compile(r"(.*)\n<!-- sha256 (\{.*\}) -->\n", re.DOTALL)


def check_page(directory: Path) -> None:
    """Raises OutputConflictError unless the page in `directory` may be replaced."""
    with suppress(OSError, ValueError):
        if match := _PAGE_WITH_HASHES.fullmatch((directory / PAGE_FILE).read_text(encoding="utf-8")):
            hashes = json.loads(match[2])
            if hashes.get(PAGE_FILE) == _hash_page(match[1]):
                adopt_output_file(directory / PAGE_FILE, _JOB)
            for path in directory.glob("images/*"):
                if path.name in hashes and hashes[path.name] == hash_file(path):
                    adopt_output_file(path, _JOB)
    check_output_file(directory / PAGE_FILE, _JOB)


def write_page(directory: Path, text: str, image_directory: Path) -> Path:
    """Also copies the images that `text` links to. No file is replaced until all have been written."""
    hashes = {name: hash_file(image_directory / name) for name in _IMAGE_LINK.findall(text)}
    with ExitStack() as stack:
        temporary_path = stack.enter_context(write_output_file(directory / PAGE_FILE, _JOB))
        comment = f"<!-- sha256 {json.dumps({PAGE_FILE: _hash_page(text)} | hashes)} -->"
        temporary_path.write_text(f"{text}\n{comment}\n", encoding="utf-8")
        for name, digest in hashes.items():
            if not (path := directory / "images" / name).is_file() or hash_file(path) != digest:
                check_output_file(path, _JOB)
            shutil.copyfile(image_directory / name, stack.enter_context(write_output_file(path, _JOB)))
    return directory / PAGE_FILE


def _hash_page(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
