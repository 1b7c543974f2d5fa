"""File hashes."""

import hashlib
from pathlib import Path


def hash_file(path: Path) -> str:
    """SHA-256, read in blocks: an exported waveform can run to gigabytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
