"""The code signing hook. The command in ISOLINE_SIGN is run with each file as its last argument."""

import os
import shlex
import sys
from pathlib import Path

from targets import run_command


def sign_file(path: Path) -> None:
    if command := os.environ.get("ISOLINE_SIGN"):
        run_command(*shlex.split(command), path)


if __name__ == "__main__":
    sign_file(Path(sys.argv[1]))
