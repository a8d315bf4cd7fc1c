"""A threshold on uniform inputs, whose true risk is known, and its certificates."""

import numpy as np
from scipy import stats

import riskcert

X = np.random.default_rng(5).random(400)
PAIR = {"posterior": stats.uniform(0.45, 0.1), "prior": stats.uniform()}
GRID = {"prior": None, "priors": [stats.uniform(), stats.uniform(0, 2)]}
TAIL = {"bound": "sub-gaussian", "variance": 0.25}


def errors(threshold):
    return (threshold < X) != (X > 0.4)


def distances(point):
    return np.abs(X - point)


def certified(losses=errors, **options):
    given = {"n": len(X), **PAIR, "draws": 200, "seed": 1} | options
    return riskcert.certify_posterior(losses, **given)


def drawn(losses=errors, **options):
    return riskcert.certify_draw(losses, **{"n": len(X), **PAIR, "seed": 1} | options)
