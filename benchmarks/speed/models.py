"""Made-up problems for the estimators, posteriors and Gibbs draws."""

import numpy as np
from scipy import optimize, stats

import riskcert

FEATURES = 20
PRIOR = stats.norm(np.zeros(FEATURES))
POSTERIOR = stats.norm(np.full(FEATURES, 0.5), 0.1)


def labelled(rng, n):
    y = rng.integers(2, size=n)
    return rng.normal(size=(n, FEATURES)) + 0.3 * (2 * y[:, None] - 1), y


def linear_errors(rng, n):
    X, y = labelled(rng, n)
    signed = (X * (2 * y[:, None] - 1)).T
    return lambda weights: weights @ signed <= 0


def gibbs_batches(losses, n, seed):
    """Every batch of weights that a Gibbs draw with this seed scores."""
    batches = []

    def recorded(weights):
        batches.append(weights.copy())
        return losses(weights)

    riskcert.gibbs(recorded, n=n, prior=PRIOR, vectorised=True, seed=seed)
    return batches


def kl_inverse_by_loop(risks, budgets):
    from math import log

    def excess(p, q, c):
        return q * log(q / p) + (1 - q) * log((1 - q) / (1 - p)) - c

    pairs = zip(risks.tolist(), budgets.tolist(), strict=True)
    return [optimize.brentq(excess, q, 1 - 1e-15, args=(q, c)) for q, c in pairs]
