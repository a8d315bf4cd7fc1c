"""The risk of a linear classifier whose weights are Normal(W, I), a row of W for each class.

On an input of length 1, each class's score has standard normal noise. With g_k the lead of the
true class's mean score over class k's, the draw is right with chance E Π_k Φ(Z + g_k). Every factor
grows with Z, so by Chebyshev's association inequality that is at least Π_k Φ(g_k/√2). Hence

    loss ≤ 1 − Π_k Φ(g_k/√2)

which is exact for two classes, and below the union bound Σ_k Φ(−g_k/√2) for more.

Where W itself errs or ties, some g_k ≤ 0, and symmetric noise leaves class k ahead at least half
the time. So the risk of W is at most twice the posterior's, with any number of classes.

Rounding: each lead is lowered by the largest error of its dot products, and the mean is raised by
far more than the error of Φ.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from riskcert.bounds.rounding import EPS, Array, quiet, total_up

_CDF_ULPS = 2**16


def scaled_leads(scores: Array, labels: NDArray[np.intp]) -> Array:
    """g_k/√2 for each row and class. The true class is no rival, so its entry is infinite."""
    rows = np.arange(len(labels))
    leads: Array = (scores[rows, labels, None] - scores) * np.sqrt(0.5)
    leads[rows, labels] = np.inf
    return leads


@quiet
def gibbs_risk_up(directions: Any, labels: NDArray[np.intp], weights: Array) -> float:
    """The posterior's mean 0-1 loss, rounded up, on dense or sparse rows of length 1.

    A label of −1 is a class that has no weights, and so is always wrong.
    """
    known = labels >= 0
    if not known.any():
        return 1.0
    slack = 4 * (weights.shape[1] + 8) * EPS * np.linalg.norm(weights, axis=1).max()
    leads = scaled_leads(directions @ weights.T, np.maximum(labels, 0)) - slack
    losses = np.where(known, np.fmin(-np.expm1(log_ndtr(leads).sum(axis=1)), 1.0), 1.0)
    # The last term stands for tails too small for a float.
    return min(total_up(losses, _CDF_ULPS + len(weights)) / len(labels) + 1e-300, 1.0)


def mean_weights_upper(gibbs_upper: float) -> float:
    """The bound on the mean weights, on the same event as the bound on the posterior."""
    return min(2 * gibbs_upper, 1.0)
