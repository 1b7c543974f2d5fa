"""The distribution of the unknown covariates, conditional on the known ones.

The cohort is modelled as a mixture of patient types (latent classes), within which the factors are
independent. That gives exact conditionals for any pattern of missing values, and stores no real patient's
data.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Population:
    type_prior: Doubles
    """[type]."""
    level_edges: Doubles
    """[factor, level - 1]: the bin edges of each factor, padded with infinity."""
    level_likelihood: Doubles
    """[factor, level, type]."""
    examples: Doubles
    """[type, example, factor]: synthetic patients, by stratified sampling from each type."""

    def compute_type_probability(self, encoded: Doubles) -> Doubles:
        """[patient, factor], NaN where unknown, to [patient, type]."""
        log_posterior = np.tile(np.log(self.type_prior), (len(encoded), 1))
        for values, edges, likelihood in zip(encoded.T, self.level_edges, self.level_likelihood, strict=True):
            is_observed = ~np.isnan(values)
            log_posterior[is_observed] += np.log(likelihood)[np.searchsorted(edges, values[is_observed])]
        return softmax(log_posterior, axis=1)
