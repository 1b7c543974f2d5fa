"""The explanation of the model's probability at one time."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from isoline.signal.measurements import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class LeadExplanation:
    """Arrays over [beat, sample]; a sample lies at `beat_time_s + BEAT_TIME_S`."""

    lead: str
    probability: float
    beat_time_s: NDArray[np.float64]
    beats_uv: Floats
    reference_uv: Floats
    """[sample]: the patient's own reference beat, from which gradients are measured."""
    attention: Floats
    """The weights that formed the ST and T features, scaled so that the largest is 1."""
    gradients: Floats
    """Integrated gradients: each sample's signed contribution to the log-odds of an episode."""


@dataclass(frozen=True)
class Explanation:
    at_s: float
    probability: float
    leads: tuple[LeadExplanation, ...] = field(repr=False)
    """The lead that the sentence names, then the others in descending order of probability."""
    temporal_time_s: NDArray[np.float64] = field(repr=False)
    temporal_attention: Floats = field(repr=False)
    """Each row's weight in the first lead's reference beat, scaled so that the largest is 1."""
    segment_shares: dict[str, float]
    """"p", "qrs", "st", "t" and "other"; they sum to 1."""
    scale_shares: dict[str, float]
    """"beat", "inter_beat" and "trend"; they sum to 1."""
    completeness_error: float
    descriptions: tuple[tuple[str, float], ...]
    """The closest clinical descriptions, each with its similarity."""
    sentence: str
    """The measured facts in plain words."""

    def plot(self) -> "Figure":
        """Each lead's beat and reference, with gradients and attention, and the baseline's weights."""
        from isoline.analysis.presentation import plots

        return plots.plot_explanation(self)
