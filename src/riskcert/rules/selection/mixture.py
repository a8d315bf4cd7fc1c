"""Searching for the posterior with the least bound.

Every bound here is least at a Gibbs posterior, prior × exp(−n × cost), where the cost is C times
the mean loss or a bet's log loss. So the search has one dimension. It needs no care with rounding:
any posterior is valid, and the one found is certified afresh.
"""

import math

import numpy as np

from riskcert.evidence.tally import Tally
from riskcert.rules.methods.bound import Floats, Method, Statistics
from riskcert.rules.methods.pac_bayes import OnGrid
from riskcert.rules.selection.priors import Choice

_TEMPERATURES = np.geomspace(1e-5, 20, 25)
_COARSE_POINTS = 25
_REFINEMENTS = 8
_NEGLIGIBLE_WEIGHT = 1e-15


def best_mixture(method: Method, tally: Tally, prior: Floats) -> Choice:
    if not tally.is_zero_one or tally.n >= len(prior):
        weights = _search(method, tally, prior)
    else:
        # Candidates with the same count of errors differ only in prior mass: search over counts.
        errors = tally.masses[:, 1]
        pooled = np.bincount(errors, weights=prior)
        counts = Tally.of_errors(np.arange(len(pooled)), tally.n)
        tilt = _search(method, counts, np.minimum(pooled, 1.0))
        weights = tilt[errors] * (prior / np.where(pooled > 0, pooled, 1.0)[errors])
    return Choice.of_weights(weights, above=_NEGLIGIBLE_WEIGHT)


def _search(method: Method, tally: Tally, prior: Floats) -> Floats:
    each = Statistics.of_candidates(tally, prior, method.bets)
    on_grid = isinstance(method.bound, OnGrid)
    temperatures = np.array(method.parameters) if on_grid else _TEMPERATURES
    rungs = len(method.bets) or len(temperatures)

    def gibbs(position: float) -> tuple[Floats, float]:
        """The weights and KL at a position along the ladder, between its rungs too."""
        rung, beyond = int(position), position % 1
        if len(method.bets):
            cost = each.log_losses[rung]
            if beyond:
                cost = cost + beyond * (each.log_losses[rung + 1] - cost)
        else:
            cost = np.interp(position, range(rungs), temperatures) * each.risk
        cost = tally.n * np.minimum(cost, 1e200)
        exponent = -each.kl - cost
        top = exponent.max()
        # The floor keeps exp off its slow path for subnormal results.
        weights = np.exp(np.maximum(exponent - top, -600.0))
        total = weights.sum()
        weights /= total
        return weights, max(0.0, float(-(weights @ cost) - top - math.log(total)))

    def bound_at(position: float) -> float:
        return float(method.uppers("upper", each.mixed(*gibbs(position)))[0])

    stride = math.ceil(rungs / _COARSE_POINTS)
    tried = {float(rung): bound_at(rung) for rung in range(0, rungs, stride)}
    # On a paid-for grid the best posterior lies exactly at one of its points.
    for halving in range(1, 1 if on_grid else _REFINEMENTS + 1):
        centre = min(tried, key=tried.__getitem__)
        for position in (centre - stride / 2**halving, centre + stride / 2**halving):
            if 0 <= position <= rungs - 1:
                tried[position] = bound_at(position)
    weights, _ = gibbs(min(tried, key=tried.__getitem__))
    return np.where(prior > 0, weights, 0.0)
