"""Writes a finished bundle to the user's output directory, under the ownership rule."""

import shutil
from functools import partial
from pathlib import Path

from isoline.analysis.model.manifest import MANIFEST_FILE, read_manifest
from isoline.common import output_ownership
from isoline.common.output_ownership import OwnedFiles, check_unchanged, stage_output_directory, verify_hashes
from isoline.errors import IsolineError

_CHECKPOINT_SUFFIXES = (".onnx", ".safetensors", ".json", ".data", ".part")


def check_checkpoint_directories(*directories: Path) -> None:
    """Training deletes these, and an interrupted checkpoint has no manifest, so only suffixes are checked."""
    for path in (path for directory in directories for path in directory.rglob("*")):
        if not path.is_dir() and path.suffix not in _CHECKPOINT_SUFFIXES:
            raise IsolineError(f"{path} is not part of a checkpoint. Choose another folder for --work.")


def check_bundle_directory(directory: Path) -> None:
    """Raises before the training, which takes long, unless `directory` is empty or an unchanged bundle."""
    if not directory.exists() or not any(directory.iterdir()):
        return
    if not (owned_files := _list_bundle_files(directory)):
        raise IsolineError(f"{directory}: holds files that are not a model bundle. Choose a new folder.")
    check_unchanged(directory, owned_files)


def copy_bundle(source_directory: Path, directory: Path) -> None:
    with stage_output_directory(directory / MANIFEST_FILE, partial(_list_bundle_files, directory)) as staging:
        shutil.copytree(source_directory, staging, dirs_exist_ok=True)


def _list_bundle_files(directory: Path) -> OwnedFiles:
    try:
        hashes = read_manifest(directory).file_hashes
    except IsolineError:
        return {}
    is_unchanged = output_ownership.matches_checksum(
        output_ownership.read_manifest(directory / MANIFEST_FILE)
    )
    return {MANIFEST_FILE: is_unchanged, **verify_hashes(directory, hashes)}
