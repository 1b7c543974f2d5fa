"""The files that release 0.1.0 wrote, and the values that it read in them."""

import json
import tarfile
from pathlib import Path

RELEASE_DIRECTORY = Path(__file__).parents[1] / "compatibility/release_0_1_0"


def load_expected_values(file_name):
    return json.loads((RELEASE_DIRECTORY / file_name).read_text(encoding="utf-8"))


def extract_archive(file_name, directory):
    with tarfile.open(RELEASE_DIRECTORY / file_name) as archive:
        archive.extractall(directory, filter="data")
    return directory
