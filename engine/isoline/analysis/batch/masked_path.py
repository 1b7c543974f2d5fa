"""Tells a worker where a shared directory is without sending its path, which may name a patient.

Each name is replaced by one byte of its hash, which is too little to confirm a guess. The worker lists each
level and follows the few entries that match, until it finds the last name, which must be random.
"""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

MaskedPath = str
"""JSON, which Dask passes on unchanged: for each name, either its hash byte or the name itself."""


def mask_path(directory: Path) -> MaskedPath:
    """The mount point stays readable, as does a name that its parent's listing does not show.

    A worker may be unable to list those, as under an automounter.
    """
    parents = list(reversed(directory.parents))
    mount_index = max(
        (index for index, path in enumerate(parents) if os.path.ismount(path.resolve())), default=0
    )
    parts = [
        _hash_name(path.name, directory.name)
        if index > mount_index and path.name in _list_names(path.parent)
        else path.name or path.anchor
        for index, path in enumerate(parents)
    ]
    return json.dumps([*parts, directory.name])


@lru_cache(maxsize=8)
def find_masked_path(masked_path: MaskedPath) -> Path:
    """Raises FileNotFoundError if this machine does not see the directory under the same path."""
    anchor, *parts, last_name = json.loads(masked_path)
    candidates = [Path(anchor)]
    for part in parts:
        candidates = [
            parent / name
            for parent in candidates
            for name in ([part] if isinstance(part, str) else _list_names(parent))
            if part in (name, _hash_name(name, last_name))
        ]
    for parent in candidates:
        if os.path.isdir(parent / last_name):  # noqa: PTH112 (Path.is_dir raises on a permission error)
            return parent / last_name
    raise FileNotFoundError(last_name)


def _hash_name(name: str, salt: str) -> int:
    return hashlib.sha256(os.fsencode(salt + name)).digest()[0]


def _list_names(directory: Path) -> list[str]:
    with suppress(OSError):
        return [os.pardir, *(path.name for path in directory.iterdir())]
    return []
