import re
from pathlib import Path

import isoline
import isoline_app


def test_analysis_beat_labels_are_strings(analysis):
    assert analysis.beats.label.dtype.kind == "U"
    assert (analysis.beats.label == "V").sum() == analysis.rhythm.ventricular_beats > 0


def test_source_compares_no_beat_label_with_bytes():
    """NumPy finds no match between strings and bytes, and raises no error."""
    paths = [path for package in (isoline, isoline_app) for path in Path(package.__path__[0]).rglob("*.py")]
    assert [path.name for path in paths if re.search(r'\bb"[NVSPQ]"', path.read_text(encoding="utf-8"))] == []
