"""The rule for every output: Isoline replaces only a file that it wrote, for the same job, unchanged since.

The evidence is the file's SHA-256. An output directory lists the hashes in its manifest, which travels
with it. A single file has a receipt in the workspace. A file that already has the new content may be
replaced by anyone, since nothing is lost.
"""

import filecmp
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from isoline.common.atomic_write import translate_write_errors, write_atomically
from isoline.common.hashing import hash_file
from isoline.errors import IsolineError
from isoline.workspace import get_workspace_directory

STAGING_PREFIX = ".isoline-staging-"
_FOREIGN = "exists, and is not an earlier output of this job"
_EDITED = "has been changed since Isoline wrote it"

Manifest = dict[str, Any]
OwnedFiles = Mapping[str, bool]
"""The files of an earlier run of the same job: by name, whether each is unchanged."""


class OutputConflictError(IsolineError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}. It was not replaced. Move it, or write to another path.")


def check_output_file(path: Path, job: str, is_reproducible: Callable[[Path], bool] | None = None) -> None:
    """Raises OutputConflictError unless `job` may replace `path`.

    `is_reproducible` decides for a file without a receipt: whether other files hold all of its content.
    """
    if not os.path.lexists(path):
        return
    with translate_write_errors(path):
        receipt = _read_receipt(path)
        if not path.is_file():
            raise OutputConflictError(path, _FOREIGN)
        if not receipt and is_reproducible and is_reproducible(path):
            adopt_output_file(path, job)
        elif receipt.get("job") != _hash_text(job):
            raise OutputConflictError(path, _FOREIGN)
        elif hash_file(path) not in receipt["sha256"]:
            raise OutputConflictError(path, _EDITED)


def adopt_output_file(path: Path, job: str) -> None:
    """Lets `job` replace `path`, which the caller has shown to be an unchanged output of that job."""
    _write_receipt(path, job, [hash_file(path)])


@contextmanager
def write_output_file(path: Path, job: str) -> Iterator[Path]:
    """`write_atomically` under the ownership rule. `job` names the command and its subject."""
    with write_atomically(path, durable=True) as temporary_path:
        yield temporary_path
        if not _has_same_content(path, temporary_path):
            check_output_file(path, job)
        # With both hashes, the receipt is valid whether or not the process lives until the rename.
        _write_receipt(path, job, [hash_file(file) for file in (path, temporary_path) if file.exists()])


def read_manifest(path: Path) -> Manifest:
    """Returns an empty dictionary if the manifest is missing or corrupt."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}
    except (OSError, ValueError, TypeError):
        return {}


def write_manifest(path: Path, content: Manifest) -> Manifest:
    """Adds the hash of every other file in the directory, and a checksum of the manifest itself."""
    hashes = {file.name: hash_file(file) for file in sorted(path.parent.iterdir())}
    manifest = add_checksum(content | {"sha256": hashes})
    path.write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    return manifest


def list_manifest_files(path: Path, is_same_job: Callable[[Manifest], object]) -> OwnedFiles:
    """The manifest at `path` and the files that it lists, as far as they exist."""
    manifest = read_manifest(path)
    if not isinstance(manifest.get("sha256"), dict) or not is_same_job(manifest):
        return {}
    return {path.name: matches_checksum(manifest), **verify_hashes(path.parent, manifest["sha256"])}


def add_checksum(manifest: Manifest) -> Manifest:
    return manifest | {"checksum": _compute_checksum(manifest)}


def matches_checksum(manifest: Manifest) -> bool:
    """The manifests of release 0.1.0 have no checksum."""
    return manifest.get("checksum") in (None, _compute_checksum(manifest))


def verify_hashes(directory: Path, hashes: Mapping[str, str]) -> OwnedFiles:
    return {
        path.name: path.is_file() and hash_file(path) == hashes[path.name]
        for path in directory.iterdir()
        if path.name in hashes
    }


def check_unchanged(directory: Path, owned_files: OwnedFiles) -> None:
    for name, is_unchanged in owned_files.items():
        if not is_unchanged:
            raise OutputConflictError(directory / name, _EDITED)


@contextmanager
def stage_output_directory(manifest_path: Path, list_owned_files: Callable[[], OwnedFiles]) -> Iterator[Path]:
    """Yields an empty directory, whose files then replace all those of the earlier run and no others."""
    directory = manifest_path.parent
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        check_unchanged(directory, list_owned_files())
        for interrupted in directory.glob(f"{STAGING_PREFIX}*"):
            shutil.rmtree(interrupted)
        with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=directory) as staging_name:
            yield Path(staging_name)
            check_unchanged(directory, owned_files := list_owned_files())
            # The manifest moves first, so that at every step it lists each file that is in place.
            staged_paths = sorted(Path(staging_name).iterdir(), key=lambda p: p.name != manifest_path.name)
            for staged_path in staged_paths:
                path = directory / staged_path.name
                is_free = path.name in owned_files or not os.path.lexists(path)
                if not is_free and not _has_same_content(path, staged_path):
                    raise OutputConflictError(path, _FOREIGN)
            for name in owned_files.keys() - {manifest_path.name}:
                (directory / name).unlink()
            for staged_path in staged_paths:
                staged_path.replace(directory / staged_path.name)


def _has_same_content(path: Path, other_path: Path) -> bool:
    return path.is_file() and filecmp.cmp(path, other_path, shallow=False)


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def _compute_checksum(manifest: Manifest) -> str:
    return _hash_text(json.dumps({key: value for key, value in manifest.items() if key != "checksum"}))


def _get_receipt_path(path: Path) -> Path:
    """Paths and jobs are hashed, because they may name a patient."""
    return get_workspace_directory("outputs") / _hash_text(
        os.path.normcase(path.parent.resolve() / path.name)
    )


def _read_receipt(path: Path) -> Manifest:
    with suppress(OSError):
        return read_manifest(_get_receipt_path(path))
    return {}


def _write_receipt(path: Path, job: str, hashes: list[str]) -> None:
    """A failure only makes the next run refuse to replace `path`, so it does not fail this one."""
    with suppress(IsolineError, OSError), write_atomically(_get_receipt_path(path)) as temporary_path:
        temporary_path.write_text(json.dumps({"job": _hash_text(job), "sha256": hashes}), encoding="utf-8")
