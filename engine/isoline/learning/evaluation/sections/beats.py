"""Beat detection and wave boundaries."""

from isoline.analysis.model.bundle import load_bundle
from isoline.learning.evaluation.metrics.signal_scores import (
    score_beat_detection,
    score_ludb_boundaries,
    score_qtdb_boundaries,
)
from isoline.learning.evaluation.sections import Section
from isoline.learning.evaluation.study import Study
from isoline.learning.evaluation.tables import format_metric_table

_BEAT_COLUMNS = {
    "records": ("Records", 0),
    "beats": ("Beats", 0),
    "missed": ("Missed", 0),
    "false": ("False", 0),
    "errors": ("Errors", 0),
    "sensitivity": ("Sensitivity", 4),
    "predictivity": ("Predictivity", 4),
}
_BOUNDARY_COLUMNS = {
    "records": ("Records", 0),
    "beats": ("Beats", 0),
    "j_point_mean_ms": ("J point, mean", 1),
    "j_point_sd_ms": ("J point, SD", 1),
    "qrs_onset_mean_ms": ("QRS onset, mean", 1),
    "qrs_onset_sd_ms": ("QRS onset, SD", 1),
}


def evaluate_section(study: Study) -> Section:
    directory, bundle = study.data_directory, load_bundle(study.model)
    beats = {
        "First lead": score_beat_detection(directory, bundle, first_lead_only=True),
        "Both leads": score_beat_detection(directory, bundle, first_lead_only=False),
    }
    boundaries = {
        "LUDB": score_ludb_boundaries(directory, bundle),
        "QT Database": score_qtdb_boundaries(directory, bundle),
    }
    blocks = [
        "Beats are matched within 150 ms, over whole records. Boundaries are compared with the "
        "cardiologists' marks (for LUDB, their median over the leads). The [signal stage](signal.md) was "
        "tuned on these records, and the rhythm graphs, which discard the waves of ventricular flutter, were "
        "trained on them, so these are development figures.",
        format_metric_table("MIT-BIH Arrhythmia", _BEAT_COLUMNS, beats),
        format_metric_table("Error, ms", _BOUNDARY_COLUMNS, boundaries),
    ]
    return Section(blocks)
