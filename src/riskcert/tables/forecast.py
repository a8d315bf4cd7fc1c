"""What Gaffke's bound will be on samples from a supposed distribution of losses.

The samples are quasi-random and the same at every n, so a forecast is repeatable, and its chance
grows smoothly enough with n to be searched.
"""

import functools
from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from riskcert.bounds.gaffke import gaffke_upper
from riskcert.bounds.rounding import Array

_SAMPLES = 2048
# So many values can match the first 15 moments of any distribution.
_MOST_VALUES = 8


class LossLaw(NamedTuple):
    """A distribution on a few losses in [0, 1]."""

    values: Array
    chances: Array

    @classmethod
    def like(cls, values: Array, weights: Array) -> Self:
        """A law with the moments of these weighted values: their Gaussian quadrature."""
        values, chances = values[weights > 0], weights[weights > 0] / weights.sum()
        whole = cls(values, chances)
        if len(values) <= _MOST_VALUES:
            return whole
        powers = np.vander((values - whole.mean) / whole.spread, _MOST_VALUES, increasing=True)
        basis, _ = np.linalg.qr(np.sqrt(chances)[:, None] * powers)
        nodes, vectors = np.linalg.eigh(basis.T @ (values[:, None] * basis))
        return cls(nodes.clip(0, 1), vectors[0] ** 2)

    @classmethod
    def beta(cls, mean: float, spread: float) -> Self:
        """The beta distribution with this mean and deviation, or its limit at either extreme."""
        if spread < 1e-6 * min(mean, 1 - mean) or not 0 < mean < 1:
            return cls(np.array([mean]), np.ones(1))
        size = mean * (1 - mean) / spread**2 - 1
        if size < 1e-6:
            return cls(np.array([0.0, 1.0]), np.array([1 - mean, mean]))
        a, b = mean * size, (1 - mean) * size
        edges = np.linspace(stats.beta.ppf(1e-12, a, b), stats.beta.isf(1e-12, a, b), 2001)
        edges[[0, -1]] = 0, 1
        chances, moments = (np.diff(stats.beta.cdf(edges, first, b)) for first in (a, a + 1))
        means = mean * moments / np.maximum(chances, 1e-300)
        return cls.like(means.clip(edges[:-1], edges[1:]), chances)

    @property
    def mean(self) -> float:
        return float(self.chances @ self.values)

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.chances @ (self.values - self.mean) ** 2))

    def bounds(self, n: int, surprise: float) -> Array:
        """The bounds at level exp(−surprise) from equally likely samples of n losses."""
        left, counts = np.full(_SAMPLES, float(n)), []
        onward = self.chances[::-1].cumsum()[::-1]
        for levels, share in zip(_levels().T, (self.chances / onward)[:-1], strict=False):
            counts.append(stats.binom.ppf(levels, left, share))
            left = left - counts[-1]
        samples, which = np.unique(np.array([*counts, left]).T, axis=0, return_inverse=True)
        values = np.broadcast_to(self.values, samples.shape)
        return gaffke_upper(values, samples, np.full(len(samples), surprise)).upper[which.ravel()]


@functools.cache
def _levels() -> Array:
    levels: Array = stats.qmc.Sobol(_MOST_VALUES - 1, rng=0).random(_SAMPLES)
    return levels
