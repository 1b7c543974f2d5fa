"""Template clusters: beats of one label and QRS shape, which a reviewer can relabel together."""

from dataclasses import replace

import numpy as np

from isoline.common.arrays import Array, sum_squares
from isoline.errors import IsolineError
from isoline.signal.measurements import Beats, Floats

BEAT_LABELS = ("N", "V", "S", "P", "Q")
UNCLASSIFIED_CLUSTER = 0
MAX_CLUSTERS_PER_LABEL = 100
"""Later shapes join the most similar cluster."""
_MIN_SIMILARITY = 0.8
_SLOPE_SPAN_SAMPLES = 3


class BeatClusterer:
    """Takes a recording's chunks in time order. A beat joins the earliest cluster that it resembles.

    A cluster's template is its first beat, so that the result does not depend on where chunks are cut.
    """

    def __init__(self) -> None:
        self._templates: dict[str, list[Floats]] = {}

    def assign_clusters(self, label: Array, qrs_uv: Floats) -> Array:
        """`qrs_uv` is [beat, lead, sample]. Returns each beat's cluster id."""
        cluster = np.full(len(label), UNCLASSIFIED_CLUSTER, np.int16)
        if not len(label):
            return cluster
        shapes = (qrs_uv[..., _SLOPE_SPAN_SAMPLES:] - qrs_uv[..., :-_SLOPE_SPAN_SAMPLES]).reshape(
            len(label), -1
        )
        shapes /= np.sqrt(sum_squares(shapes))[:, None] + 1e-6
        for offset, name in enumerate(BEAT_LABELS[:-1]):
            members = np.flatnonzero(label == name)
            index = _match_templates(shapes[members], self._templates.setdefault(name, []))
            cluster[members] = 1 + offset * MAX_CLUSTERS_PER_LABEL + index
        return cluster


def _match_templates(shapes: Floats, templates: list[Floats]) -> Array:
    """Returns each shape's index in `templates`, to which it appends the new ones."""
    index, pending = np.zeros(len(shapes), np.intp), np.arange(len(shapes))
    for position in range(MAX_CLUSTERS_PER_LABEL):
        if not len(pending):
            return index
        if position == len(templates):
            templates.append(shapes[pending[0]].copy())
        is_match = shapes[pending] @ templates[position] > _MIN_SIMILARITY
        index[pending[is_match]], pending = position, pending[~is_match]
    index[pending] = (shapes[pending] @ np.array(templates).T).argmax(axis=1)
    return index


def relabel_cluster(beats: Beats, cluster: int, label: str) -> Beats:
    """Returns `beats` with every beat of `cluster` set to `label`, one of BEAT_LABELS."""
    if label not in BEAT_LABELS:
        raise IsolineError(f"The beat label {label!r} is not one of {', '.join(BEAT_LABELS)}.")
    if not (is_member := beats.cluster == cluster).any():
        raise IsolineError(f"No beat is in cluster {cluster}.")
    return replace(beats, label=np.where(is_member, label, beats.label))
