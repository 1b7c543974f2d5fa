"""A recording's identity. Reviews and read options are stored under it, so the hashed bytes never change.

Each reader serializes its layout with the functions below, which fix the text of every value whatever its
Python or NumPy type.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from isoline.common.text_decoding import mask_escapes

BLOCK_COUNT = 1024
BLOCK_BYTES = 4096


def compute_fingerprint(serialized_layout: str, signal_files: Iterable[tuple[Path, int]]) -> str:
    """Hashes the layout, then the size and sampled blocks of each (path, offset of the signal in bytes)."""
    digest = hashlib.sha256(serialized_layout.encode())
    for path, offset in signal_files:
        size = path.stat().st_size - offset
        digest.update(serialize_int(size).encode())
        with path.open("rb", buffering=0) as file:
            for position in range(0, size, max(BLOCK_BYTES, size // BLOCK_COUNT)):
                file.seek(offset + position)
                digest.update(file.read(BLOCK_BYTES))
    return digest.hexdigest()


def serialize_int(value: int) -> str:
    return str(int(value))


def serialize_float(value: float | None) -> str:
    return "None" if value is None else repr(float(value))


def serialize_text(text: str) -> str:
    return repr(mask_escapes(str(text)))


def serialize_tuple(*serialized_items: str) -> str:
    return f"({', '.join(serialized_items)})"


def serialize_list(serialized_items: Iterable[str]) -> str:
    return f"[{', '.join(serialized_items)}]"
