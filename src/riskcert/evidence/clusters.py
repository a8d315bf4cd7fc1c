"""What becomes of the weights of examples when they join in a cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.errors import refusal
from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, Weights
from riskcert.messages import quoted

Grid = NDArray[np.int64]
Floats = NDArray[np.float64]

# More than a few float operations can lose.
_UP, _DOWN = 1 + 2.0**-48, 1 - 2.0**-48


@dataclass(frozen=True)
class ClusterWeights:
    """Examples with `weights`, each in the cluster at its place. The clusters have these `sizes`.

    Within a cluster, weights are whole steps of its greatest, so that no sum depends on the order.
    """

    weights: Weights
    places: NDArray[np.intp]
    sizes: Grid

    def _reduced(self, how: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """None of the values may be negative."""
        found = np.zeros((len(self.sizes), values.shape[1]), values.dtype)
        for total, column in zip(found.T, values.T, strict=True):
            how.at(total, self.places, column)
        return found

    @property
    def are_even(self) -> bool:
        """Whether the examples of each cluster weigh the same."""
        own = self.weights.lower
        return bool((self._reduced(np.maximum, own)[self.places] == own).all())

    def _steps(self) -> tuple[Floats, Grid, Grid]:
        greatest = self._reduced(np.maximum, self.weights.upper)
        divisor = np.where(greatest > 0, greatest, 1.0)[self.places]
        most = np.ceil(self.weights.upper / divisor * (GRID_STEPS * _UP))
        least = self.weights.lower / divisor * (GRID_STEPS * _DOWN)
        return greatest, most.astype(np.int64), least.astype(np.int64)

    def means(self, upper: Grid, lower: Grid) -> tuple[Grid, Grid]:
        """Each cluster's weighted mean loss, rounded each way."""
        _, most, least = self._steps()
        heavy, light = (self._reduced(np.add, each) for each in (most, least))
        above = self._reduced(np.add, -(-most * upper >> GRID_BITS)) / np.maximum(light, 1)
        below = self._reduced(np.add, least * lower >> GRID_BITS) / np.maximum(heavy, 1)
        above = np.minimum(np.ceil(above * (GRID_STEPS * _UP)), GRID_STEPS)
        return above.astype(np.int64), (below * (GRID_STEPS * _DOWN)).astype(np.int64)

    def of_clusters(self, keys: Any, pooled: int | None) -> Weights:
        """The mean of each one's weights or, where they are pooled, their sum over its limit."""
        if self.are_even:
            upper, lower = (self._reduced(np.maximum, each) for each in self.weights[:2])
            found = Weights(upper, lower)
        elif pooled or self.weights.are_ratios:
            greatest, most, least = self._steps()
            step = greatest / (GRID_STEPS * self.sizes)
            upper, lower = (step * self._reduced(np.add, each) for each in (most, least))
            found = Weights(upper * _UP, lower * _DOWN)
        else:
            raise refusal(
                "The examples of a cluster have different weights, so it has no one weight. For "
                "the weighted mean over examples, give {cluster=} and {pooled=}, the most examples "
                "that a cluster can have."
            )
        if not pooled:
            return found._replace(are_ratios=self.weights.are_ratios)
        if self.sizes.max() > pooled:
            raise refusal(
                "The cluster {name} has {size:,} examples, above the limit of {most:,}. Give "
                "{pooled=} the most that any cluster could have. The greatest in the sample is no "
                "limit.",
                name=quoted(keys[int(self.sizes.argmax())]),
                size=self.sizes.max(),
                most=pooled,
            )
        return found.times(self.sizes, pooled)
