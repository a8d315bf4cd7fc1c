"""Weighted means of non-negative numbers, rounded up.

A sum of m non-negative products has relative error below m roundings in whatever order it is
added, and so has the sum of the weights. The margins below cover both and the division.
"""

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.rounding import up

Floats = NDArray[np.float64]


def posterior_mean_up(values: Floats, weights: Floats) -> Floats:
    """The mean over the last axis of `values`, weighted by `weights` over their exact sum."""
    if len(weights) == 1:
        return values[..., 0]
    return np.asarray(up(values @ weights / weights.sum(), len(weights) + 2))


def histogram_means_up(knot_values: Floats, masses: NDArray[np.int64], total: int) -> Floats:
    """For each row of `masses`, which adds up to `total`, the mean of each row of `knot_values`."""
    means = knot_values @ masses.astype(np.float64).T / total
    return np.asarray(up(means, masses.shape[1] + 2))
