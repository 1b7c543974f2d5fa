"""The clinical descriptions that are close to a window of beats, and consistent with its measurements."""

import numpy as np
from safetensors.numpy import load

from isoline.analysis.explanation.description_conditions import evaluate_conditions
from isoline.analysis.explanation.descriptions import Description, load_descriptions
from isoline.analysis.explanation.lead_selection import find_episode_at_row
from isoline.analysis.explanation.sentence import measure_deviation_uv
from isoline.analysis.model.bundle import TEXT_VECTORS_FILE, Bundle
from isoline.analysis.model.pattern import classify_chunk_row
from isoline.analysis.model.window_inputs import PATTERN_OUTPUTS
from isoline.analysis.results import Analysis
from isoline.clinical import EPISODE_EDGE_UV
from isoline.common.arrays import Array
from isoline.signal.measurements import Chunk

DESCRIPTION_COUNT = 3
_CHANCE_Z_SCORE = 1.645
"""The cosine of two random directions exceeds this many standard deviations in 5% of cases."""
_MIN_FRACTION_OF_NEAREST = 0.6


def find_closest_descriptions(
    bundle: Bundle, analysis: Analysis, chunk: Chunk, row: int, lead: int
) -> tuple[tuple[str, float], ...]:
    """Returns up to DESCRIPTION_COUNT (text, cosine similarity) pairs, and often none.

    The embedding covers one window, so it cannot identify a transient change. A description of one must
    have the listed episode's kind and direction; at most one is returned, before the resting patterns.
    """
    (probabilities,), (ecg_vector,) = classify_chunk_row(
        bundle, chunk, analysis.lead_names, row - chunk.first_row
    )
    similarity = load(bundle.read_file(TEXT_VECTORS_FILE))["descriptions"] @ ecg_vector
    limit = compute_similarity_limit(similarity, len(ecg_vector))
    probability = dict(zip(PATTERN_OUTPUTS, probabilities.tolist(), strict=True))
    conditions = evaluate_conditions(analysis, row, lead, probability["pattern"])

    episode = find_episode_at_row(analysis, row)
    is_stable = episode is None and not (np.abs(analysis.trend.st_deviation_uv[row]) >= EPISODE_EDGE_UV).any()
    change = _get_direction(measure_deviation_uv(analysis, row, lead))
    level = _get_direction(analysis.rows.st_uv[row, lead])

    def is_consistent(description: Description) -> bool:
        required = [*description.requires, *["standard_leads"] * description.names_leads]
        if not all(conditions[name] for name in required):
            return False
        if description.limit:
            return bool(probability[description.limit] >= bundle.info.thresholds[description.limit])
        if description.kind == "none":
            return is_stable
        if description.kind:
            # A depressed segment that rises towards the isoelectric line is not an elevation.
            has_kind = episode is not None and episode.kind == description.kind
            return has_kind and description.direction == change and level in (None, change)
        if description.direction:
            return description.direction == level and (is_stable or change == level)
        # An episode distorts the QRS too, and then resembles conditions that the patient does not have.
        return is_stable

    ranked = sorted(zip(load_descriptions(), similarity.tolist(), strict=True), key=lambda pair: -pair[1])
    shown = [(item, value) for item, value in ranked if value >= limit and is_consistent(item)]
    transient = [(item.text, value) for item, value in shown if item.kind]
    resting = [(item.text, value) for item, value in shown if not item.kind]
    return tuple([*transient[:1], *resting][:DESCRIPTION_COUNT])


def compute_similarity_limit(similarity: Array, dimension: int) -> float:
    """The least cosine that is close: above chance in `dimension` dimensions, and near the largest one."""
    return float(max(_CHANCE_Z_SCORE / np.sqrt(dimension), _MIN_FRACTION_OF_NEAREST * similarity.max()))


def _get_direction(st_uv: float) -> str | None:
    if abs(st_uv) >= EPISODE_EDGE_UV:
        return "elevation" if st_uv > 0 else "depression"
    return None
