"""Find myocardial ischemia in long ECG recordings. Research software, not a certified device."""

import os
from importlib import import_module
from typing import Any

from isoline.common.lazy_import import import_submodule

__version__ = "0.1.0"

# ONNX Runtime reports usage to its maker unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Loaded on first use, so that the command line starts without NumPy. `__init__.pyi` lists the same names.
_MODULE_BY_NAME = {
    "Covariates": "isoline.risk.covariates",
    "Reperfusion": "isoline.risk.reperfusion_entry",
    "assess_risk": "isoline.risk.assessment",
    "estimate_risk": "isoline.risk.assessment",
    "explain": "isoline.api.analysis",
    "ReadOptions": "isoline.recordings.read_options",
    "IsolineError": "isoline.errors",
    "analyze": "isoline.api.analysis",
    "analyze_cohort": "isoline.api.analysis",
    "recording_from_array": "isoline.api.arrays",
    "Analysis": "isoline.analysis.results",
    "Recording": "isoline.recordings.recording",
    "open_recording": "isoline.recordings.audited_opening",
    "score_model": "isoline.review.scoring.store_scoring",
    "Store": "isoline.review.store.store",
    "ReviewSession": "isoline.review.session",
    "import_labels": "isoline.review.exchange.label_import",
    "export_reviews": "isoline.review.exchange.exporting.export",
    "undo_import": "isoline.review.exchange.import_undo",
    "read_export_key": "isoline.review.exchange.exporting.export_key",
    "measure_agreement": "isoline.review.agreement",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        return import_submodule(__name__, name)
    value = getattr(import_module(_MODULE_BY_NAME[name]), name)
    if not isinstance(value, type):
        from isoline.argument_types import check_argument_types

        value = check_argument_types(value)
        # pickle finds a function by its module and name, as for a process pool.
        value.__module__ = __name__
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULE_BY_NAME})
