"""The import paths that the user docs show."""

import subprocess
import sys

import pytest

import isoline

DOCUMENTED_PATHS = (
    "isoline.analysis.cache.analyze_cached",
    "isoline.analysis.findings.safety_findings",
    "isoline.review.labels.all_settled_labels",
    "isoline.signal.chunks.measure_chunk",
    "isoline.signal.filtering.read_for_display",
    "isoline.signal.measurements.MeasurementPoints",
)


@pytest.mark.parametrize("path", DOCUMENTED_PATHS)
def test_documented_path_after_bare_import_is_defining_module(path):
    script = f"import isoline; print({path}.__module__)"
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True).strip() == path.rpartition(".")[0]
    )


def test_package_unknown_attribute_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'unknown'"):
        _ = isoline.review.unknown
