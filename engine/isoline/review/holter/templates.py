"""The template clusters of a recording, as a reviewer sees them."""

from dataclasses import dataclass

import numpy as np

from isoline.analysis.rhythm.clusters import UNCLASSIFIED_CLUSTER
from isoline.common.arrays import Array
from isoline.common.rolling_statistics import compute_median
from isoline.recordings.recording import Recording
from isoline.signal.filtering import read_for_display
from isoline.signal.measurements import BEAT_TIME_S, Beats

_MAX_EXAMPLE_COUNT = 5


@dataclass(frozen=True)
class Template:
    cluster: int
    label: str
    """The most frequent one, since single beats can be relabelled."""
    beat_count: int
    example_times_s: tuple[float, ...]


def list_templates(beats: Beats) -> list[Template]:
    """The largest first. Unclassified beats share no shape, so they form no template."""
    order = np.argsort(beats.cluster, kind="stable")
    clusters, first_indices = np.unique(beats.cluster[order], return_index=True)
    templates = []
    for cluster, members in zip(clusters.tolist(), np.split(order, first_indices[1:]), strict=False):
        if cluster != UNCLASSIFIED_CLUSTER:
            labels, counts = np.unique(beats.label[members], return_counts=True)
            examples = members[:: -(-len(members) // _MAX_EXAMPLE_COUNT)]
            label = str(labels[counts.argmax()])
            templates.append(Template(cluster, label, len(members), tuple(beats.time_s[examples].tolist())))
    return sorted(templates, key=lambda template: -template.beat_count)


def compute_template_beat_uv(recording: Recording, lead: int, template: Template) -> Array:
    """The median of the template's examples, over BEAT_TIME_S."""
    fs_hz, beats_mv = recording.leads[lead].fs_hz, []
    for time_s in template.example_times_s:
        start_s = time_s + float(BEAT_TIME_S[0])
        trace_mv = read_for_display(recording, lead, start_s, start_s + 1.0)
        sample_s = (round(start_s * fs_hz) + np.arange(len(trace_mv))) / fs_hz
        beats_mv.append(np.interp(time_s + BEAT_TIME_S, sample_s, trace_mv))
    return 1000 * compute_median(np.transpose(beats_mv))
