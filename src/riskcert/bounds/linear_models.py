"""The risk of a linear classifier whose weights are Normal(W, I), a row of W for each class.

On an input of length 1, each class's score has standard normal noise. With g_k the lead of the
true class's mean score over class k's, the draw is right with chance E f(Z), where Z is standard
normal and f(z) = Π_k Φ(z + g_k) (Langford and Shawe-Taylor 2002, for two classes). Each row gets
the better of two lower bounds on that chance.
- Every factor grows with Z, so by Chebyshev's association inequality E f(Z) ≥ Π_k Φ(g_k/√2). This
  is exact for two classes, but with many the loss can come out far too high.
- ln f is concave, so between two nodes it lies above its chord. By Jensen's inequality, the mean of
  f on that cell is at least exp(the chord at the cell's own mean). This is all but exact.

Where W itself errs or ties, some g_k ≤ 0, and symmetric noise leaves class k ahead at least half
the time. So the risk of W is at most twice the posterior's, with any number of classes.

Rounding: each lead is lowered by the largest error of its dot products, and the mean is raised by
far more than the error of Φ.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.rounding import EPS, Array, quiet, total_up

_CDF_ULPS = 2**16
_NODES = np.linspace(-8, 4, 97)
# A rival this far behind wins once in 10^12, and is left to a union bound.
_FAR_BEHIND = 7.0
# Covers the error of the cells' chances and means, which are differences.
_CELL_SLACK = 1e-9
_CELLS_AT_ONCE = 2**14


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
    from scipy.special import log_ndtr  # slow to load, and every report imports this file

    known = labels >= 0
    if not known.any():
        return 1.0
    slack = 4 * (weights.shape[1] + 8) * EPS * np.linalg.norm(weights, axis=1).max()
    leads = scaled_leads(directions @ weights.T, np.maximum(labels, 0)) - slack
    losses = np.where(known, np.fmin(-np.expm1(log_ndtr(leads).sum(axis=1)), 1.0), 1.0)
    if len(weights) > 2:
        for rows in np.array_split(np.flatnonzero(known), leads.size // _CELLS_AT_ONCE + 1):
            losses[rows] = np.fmin(losses[rows], _losses_by_chords(leads[rows]))
    # The last term stands for tails too small for a float.
    return min(total_up(losses, _CDF_ULPS + len(weights)) / len(labels) + 1e-300, 1.0)


def _losses_by_chords(leads: Array) -> Array:
    from scipy.special import log_ndtr, ndtr

    far = leads >= _FAR_BEHIND
    rows, rivals = np.nonzero(~far)
    log_right = np.zeros((len(leads), len(_NODES)))
    np.add.at(log_right, rows, log_ndtr(_NODES + np.sqrt(2) * leads[rows, rivals, None]))
    chances = np.diff(ndtr(_NODES))
    means = -np.diff(np.exp(-(_NODES**2) / 2)) / np.sqrt(2 * np.pi) / chances
    along = (means - _NODES[:-1]) / np.diff(_NODES) - _CELL_SLACK
    chords = (1 - along) * log_right[:, :-1] + along * log_right[:, 1:]
    # Below the nodes the draw is taken to err, and above them f is at least its last value.
    ends = ndtr(_NODES[0]) - ndtr(-_NODES[-1]) * np.expm1(log_right[:, -1])
    unlikely = np.where(far, ndtr(-leads), 0).sum(axis=1)
    losses: Array = (-np.expm1(chords) @ chances + ends + unlikely) * (1 + _CELL_SLACK)
    return losses


def mean_weights_upper(gibbs_upper: float) -> float:
    """The bound on the mean weights, on the same event as the bound on the posterior."""
    return min(2 * gibbs_upper, 1.0)
