"""Learning a Gaussian posterior over the logarithms of a vote's weights.

Nothing here has to be exact. The bound holds for any posterior, and is computed afterwards from the
errors that the drawn vote really makes.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riskcert.bounds.moments import log_xi
from riskcert.bounds.rounding import Array
from riskcert.bounds.tuning import catoni_parameter
from riskcert.chance import shuffled_positions
from riskcert.sklearn.checks import Positions
from riskcert.sklearn.probit import descend, smooth_errors

Votes = NDArray[np.unsignedinteger[Any]]

# Both priors are centred on the uniform vote: one for small corrections, one to silence voters.
PRIOR_SIGMAS = (0.3, 1.2)

_MOST_CELLS = 4_000_000
_LARGEST_LOG_WEIGHT = 15.0
_LEAST_LOG_SHRINKAGE = -6.0


@dataclass(frozen=True)
class LogWeights:
    mean: Array
    sigma: Array
    prior_sigma: float


def learn_log_weights(
    votes: Votes, labels: Positions, class_count: int, delta: float, seed: int
) -> LogWeights:
    """The posterior, and its prior, with the least estimated bound. `votes` is voters × rows."""
    voters, n = votes.shape
    right = np.zeros(n, dtype=np.intp)
    fewest_errors = n
    for cast in votes:
        correct = cast == labels
        right += correct
        fewest_errors = min(fewest_errors, n - np.count_nonzero(correct))
    # No weights can change a row on which all voters are right, or all are wrong.
    contested = np.flatnonzero((right > 0) & (right < voters))
    if not len(contested):
        return LogWeights(np.zeros(voters), np.full(voters, PRIOR_SIGMAS[0]), PRIOR_SIGMAS[0])
    most = max(_MOST_CELLS // max(voters, class_count), 1)
    used = np.sort(contested[shuffled_positions(len(contested), seed)[:most]])

    error_price = catoni_parameter(fewest_errors / n, 10 + log_xi(n), n, delta)
    objective = _Objective(
        votes[:, used], labels[used], class_count, error_price * len(contested) / len(used)
    )
    return min(map(objective.minimise, PRIOR_SIGMAS), key=lambda found: found[0])[1]


class _Objective:
    """price × expected errors + KL, with each class's total weight taken to be normal."""

    def __init__(self, votes: Votes, labels: Positions, class_count: int, price: float) -> None:
        voters, n = votes.shape
        cells = (np.arange(n, dtype=np.int32) * class_count + votes).ravel()
        self._ballots = sparse.csr_array(
            (np.ones(cells.size), cells, np.arange(voters + 1) * n), shape=(voters, n * class_count)
        )
        self._truth = np.arange(n), labels
        self._no_rival = self._by_class(np.ones(voters)) == 0
        self._no_rival[self._truth] = True
        self._price = price

    def minimise(self, prior_sigma: float) -> tuple[float, LogWeights]:
        voters = self._ballots.shape[0]
        reach = _LARGEST_LOG_WEIGHT / prior_sigma
        limits = [(-reach, reach)] * voters + [(_LEAST_LOG_SHRINKAGE, 0.0)] * voters
        at_prior = np.zeros(2 * voters)
        actual = partial(self._value_and_slope, prior_sigma=prior_sigma, convex=False)
        warmed = descend(partial(actual, convex=True), at_prior, limits)
        point = descend(actual, min(at_prior, warmed, key=lambda at: actual(at)[0]), limits)
        shift, log_shrinkage = np.split(point, 2)
        found = LogWeights(prior_sigma * shift, prior_sigma * np.exp(log_shrinkage), prior_sigma)
        return actual(point)[0], found

    def _by_class(self, of_voters: Array) -> Array:
        totals: Array = (of_voters @ self._ballots).reshape(len(self._truth[0]), -1)
        return totals

    def _value_and_slope(
        self, point: Array, *, prior_sigma: float, convex: bool
    ) -> tuple[float, Array]:
        """`point` holds the means over the prior's sigma, then ln(sigma / the prior's sigma)."""
        shift, log_shrinkage = np.split(point, 2)
        narrowing = np.exp(2 * log_shrinkage)
        log_variance = prior_sigma**2 * narrowing
        mean = np.exp(prior_sigma * shift + log_variance / 2)
        variance = mean**2 * np.expm1(log_variance)

        totals, spreads = self._by_class(mean), self._by_class(variance)
        noise = np.sqrt(spreads + spreads[self._truth][:, None])
        leads = (totals[self._truth][:, None] - totals) / noise
        errors, by_lead = smooth_errors(np.where(self._no_rival, np.inf, leads), convex=convex)

        by_total, by_spread = -by_lead / noise, -by_lead * leads / (2 * noise**2)
        by_total[self._truth] = -np.einsum("ij->i", by_total)
        by_spread[self._truth] = np.einsum("ij->i", by_spread)
        by_mean, by_variance = (self._ballots @ each.ravel() for each in (by_total, by_spread))
        by_log_mean = by_mean * mean + 2 * by_variance * variance
        by_log_variance = by_log_mean / 2 + by_variance * (variance + mean**2)

        kl = float(np.sum((shift**2 + narrowing - 1) / 2 - log_shrinkage))
        slope = [
            self._price * prior_sigma * by_log_mean + shift,
            self._price * 2 * log_variance * by_log_variance + narrowing - 1,
        ]
        return self._price * errors + kl, np.concatenate(slope)
