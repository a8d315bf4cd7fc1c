"""Problems in which an adversary watches the sample grow and stops when the bound is wrong."""

import numpy as np
from scipy.special import logsumexp

from riskcert.audit.adversary import Contender, Samples
from riskcert.audit.problems import (
    Counts,
    Enumerated,
    Floats,
    Performance,
    Simulated,
    chances_of_errors,
    failed,
)
from riskcert.certificate.proofs.methods import Side
from riskcert.rules.selection.priors import Prior

_WATCHING_BETS = -np.expm1(-np.geomspace(0.01, 4, 10))


def watched_coin(bound: Contender, horizon: int, risk: float = 0.5) -> Enumerated:
    """The exact chance that one 0-1 candidate's bound is wrong at any n up to the horizon.

    The bound must grow with the number of errors. The slack is that at the horizon.
    """

    def samples(errors: Counts, sizes: int | Counts) -> Samples:
        return Samples.of_errors(errors[:, None], sizes, np.array([risk]), Prior.uniform(1))

    def fewest_safe(delta: float, side: Side) -> Counts:
        """For each n, the fewest errors (or for the lower side, successes) that do not fail."""
        sizes = np.arange(1, horizon + 1)
        low, high = np.zeros_like(sizes), sizes + 1
        while (unsettled := np.flatnonzero(low < high)).size:
            middle, size = (low[unsettled] + high[unsettled]) // 2, sizes[unsettled]
            errors = middle if side == "upper" else size - middle
            wrong = failed(bound.side_margins(samples(errors, size), delta, side))
            low[unsettled[wrong]], high[unsettled[~wrong]] = middle[wrong] + 1, middle[~wrong]
        return low

    def outcome(delta: float) -> Performance:
        errors = fewest_safe(delta, "upper")
        successes = fewest_safe(delta, "lower") if bound.two_sided else np.zeros_like(errors)
        surviving = np.ones(1)
        for n in range(1, horizon + 1):
            surviving = np.convolve(surviving, [1 - risk, risk])
            surviving[: errors[n - 1]] = 0
            surviving[n + 1 - successes[n - 1] :] = 0
            surviving[surviving < 1e-200] = 0  # subnormal numbers are slow
        at_horizon = bound.margins(samples(np.arange(horizon + 1), horizon), delta)
        slack = Performance.of(at_horizon, chances_of_errors(horizon, risk)).mean_slack
        return Performance(max(0.0, 1 - float(surviving.sum())), slack)

    return Enumerated(f"watched, risk {risk}", horizon, outcome)


def luckiest_moments(errors: Counts, risk: float) -> Counts:
    """When to stop, from samples × rows × candidates of running counts of errors.

    It is when betting against the true risk, on either side, has won the most.
    """
    horizon = errors.shape[1]
    sizes, counts = np.arange(1, horizon + 1)[:, None], np.arange(horizon + 1)
    fortunes = []
    for mean, losses in ((risk, counts), (1 - risk, np.maximum(sizes - counts, 0))):
        each = [losses * np.log1p(-u) - sizes * np.log1p(-u * mean) for u in _WATCHING_BETS]
        wealth = np.exp(np.minimum(logsumexp(each, axis=0), 500))
        fortunes.append(wealth[sizes - 1, errors].sum(axis=-1))
    return np.asarray(np.maximum(*fortunes).argmax(axis=1) + 1)


def watched_candidates(bound: Contender, candidates: int = 5, horizon: int = 300) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        risk = 0.3
        errors = (rng.random((count, horizon, candidates)) < risk).cumsum(axis=1)
        stops = luckiest_moments(errors, risk)
        stopped = errors[np.arange(count), stops - 1]
        risks, prior = np.full(candidates, risk), Prior.uniform(candidates)
        return bound.margins(Samples.of_errors(stopped, stops, risks, prior), delta)

    return Simulated(f"{candidates} equal, watched", horizon, margins)
