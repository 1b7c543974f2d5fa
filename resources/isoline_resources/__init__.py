"""Files that ship with Isoline: the model bundle, clinical descriptions and icons."""

from pathlib import Path

RESOURCES = Path(__file__).parent
BUNDLED_MODEL = RESOURCES / "model"
