"""How surprising it would be for new rows to repeat what a model stored about its training rows.

A cell is a leaf or a stored row. Each surprise is in nats, and is −ln of the chance under the
distribution over cells that makes the match likeliest, so discrete features cannot inflate it.
The one for several cuts is an estimate.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr
from scipy.special import betainc, gammaln, xlogy

Counts = NDArray[np.intp]

TELLING = 16  # nats: about one chance in nine million


def surprise_of_covering(stored: Counts, found: Counts) -> float:
    """That independent rows put at least the stored count into every cell."""
    n = int(found.sum())
    if (found < stored).any() or not stored.any():
        return 0.0
    if n == stored.sum():  # then the counts are equal, which is likeliest at stored / n
        return float(np.sum(gammaln(stored + 1) - xlogy(stored, stored / n)) - gammaln(n + 1))
    # Multinomial counts are negatively associated, so the chance is at most the product of the
    # cells' binomial tails. Any price on the cells' shares bounds its maximum over those shares.
    sizes, cells = np.unique(stored[stored > 0], return_counts=True)
    shares = np.minimum(np.outer(sizes / n, np.geomspace(0.25, 32, 2000)), 1)
    shares[:, -1] = 1
    tails = xlogy(1, betainc(sizes[:, None], n - sizes[:, None] + 1, shares))
    return max(
        float(-price - cells @ (tails - price * shares).max(axis=1))
        for price in np.geomspace(1, n, 40)
    )


def surprise_of_cuts(cuts: list[NDArray[np.intp]], counted: float) -> float:
    """That independent rows match the counts of several partitions, each a cell for each row.

    Given the others, a count is about normal with its residual variance, and no surer than a
    Poisson count of mean 1. `counted` is the share of rows that a partition counts.
    """
    inside = np.hstack([cells[:, None] == np.unique(cells)[:8] for cells in cuts])
    variances = np.diag(qr(inside - inside.mean(axis=0), mode="r", pivoting=True)[0]) ** 2
    # Half of the normal's 2π allows for counts that move only in steps of more than one.
    return float(np.maximum(np.log(np.pi * counted * variances[variances > 1e-6]) / 2, 1).sum())


def surprise_of_spreading(found: Counts) -> float:
    """That independent rows reach this many different cells, with this few repeats.

    Equal shares make that likeliest. The repeats before each new cell are then geometric, and
    this is Chernoff's bound on their sum.
    """
    reached = np.count_nonzero(found)
    repeats, taken = found.sum() - reached, np.arange(reached) / len(found)
    return max(
        float(repeats * np.log(z) + np.sum(np.log1p(-z * taken) - np.log1p(-taken)))
        for z in np.geomspace(1e-4, 1, 40)
    )
