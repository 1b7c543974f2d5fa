"""The model's attention or integrated gradients, as shading on the ST and T segments of the trace."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from isoline.analysis.explanation.results import Explanation, LeadExplanation
from isoline.signal.measurements import BEAT_FS_HZ, BEAT_TIME_S
from isoline_app.rendering.curves import make_diverging_table
from isoline_app.rendering.theme import get_theme
from isoline_app.rendering.time_axis import TimeAxis

MAX_OPACITY = 0.6
SEGMENT_NAMES = {"p": "P", "qrs": "QRS", "st": "ST", "t": "T", "other": "Other"}
SCALE_NAMES = {"beat": "Beat", "inter_beat": "Inter-beat", "trend": "Trend"}


class Shading(StrEnum):
    GRADIENTS = "Gradients"
    ATTENTION = "Attention"
    NONE = "No shading"


def compute_shading(
    explanation: Explanation, shading: Shading, j_point_s: float
) -> dict[str, tuple[NDArray, NDArray]]:
    """Returns each lead's beat times and intensities from -1 to 1, on one scale for all leads."""
    weights_by_lead = {lead.lead: _sum_per_beat(lead, shading) for lead in explanation.leads}
    is_after_j = j_point_s <= BEAT_TIME_S
    magnitudes = np.abs(
        np.concatenate([weights[:, is_after_j].ravel() for _, weights in weights_by_lead.values()] + [[0.0]])
    )
    saturation = max(float(np.quantile(magnitudes, 0.995)), 1e-12)
    # The square root compresses the range, which the few samples at the ST point would dominate.
    return {
        name: (time_s, np.sign(weights) * np.sqrt(np.minimum(np.abs(weights) * is_after_j / saturation, 1)))
        for name, (time_s, weights) in weights_by_lead.items()
    }


def _sum_per_beat(lead: LeadExplanation, shading: Shading) -> tuple[NDArray, NDArray]:
    """A beat that occurs twice in the input gets the sum of its gradients, or its mean attention."""
    is_finite = np.isfinite(lead.beat_time_s)
    time_s, beat_indices, counts = np.unique(
        lead.beat_time_s[is_finite], return_inverse=True, return_counts=True
    )
    weights = np.zeros((len(time_s), len(BEAT_TIME_S)))
    np.add.at(
        weights,
        beat_indices,
        np.nan_to_num(lead.gradients if shading == Shading.GRADIENTS else lead.attention)[is_finite],
    )
    return time_s, weights if shading == Shading.GRADIENTS else weights / counts[:, None]


def make_colour_table(shading: Shading) -> list[int]:
    colours = get_theme()
    positive = colours.ischemic if shading == Shading.GRADIENTS else colours.mimic
    return make_diverging_table(colours.reference, positive, MAX_OPACITY)


def paint_shading(
    painter: QPainter, axis: TimeAxis, rect: QRectF, beats: tuple[NDArray, NDArray], shading: Shading
) -> None:
    """Negative attributions are painted at half height, so that colour is not the only cue."""
    time_s, weights = beats
    is_visible = (time_s + BEAT_TIME_S[-1] >= axis.start_s) & (time_s + BEAT_TIME_S[0] <= axis.stop_s)
    if not is_visible.any():
        return
    column_time_s = np.arange(axis.start_s, axis.stop_s, 1 / BEAT_FS_HZ)
    intensity = np.zeros(len(column_time_s))
    for beat_s, beat_weights in zip(time_s[is_visible].tolist(), weights[is_visible], strict=True):
        intensity += np.interp(column_time_s, beat_s + BEAT_TIME_S, beat_weights, left=0, right=0)
    rows = np.tile(127 + np.clip(intensity, -1, 1) * 127, (4, 1))
    rows[:2] = np.maximum(rows[:2], 127)
    indices = np.rint(rows).astype(np.uint8)
    image = QImage(indices.data, len(column_time_s), 4, len(column_time_s), QImage.Format.Format_Indexed8)
    image.setColorTable(make_colour_table(shading))
    painter.drawImage(rect, image)
