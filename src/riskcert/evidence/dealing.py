"""Dealing rows into hands, so that a mean of several means can be bounded as one mean.

Each source (a task, a class) is dealt at random among the same number of hands, as evenly as can
be. A fixed linear function of one hand's means is then independent of the other hands' and has the
same expectation, which is all that a bound for one candidate needs. Deal whole units, and never a
unit that spans two sources.
"""

import numpy as np
from numpy.typing import NDArray

Hands = NDArray[np.intp]


def mean_by_hand(values: NDArray[np.int64], dealt: Hands, *, upward: bool) -> NDArray[np.int64]:
    """Each hand's mean of whole numbers, rounded up or down. `values` may have a column each."""
    sizes = np.bincount(dealt)
    totals = np.zeros((len(sizes), *values.shape[1:]), dtype=np.int64)
    columns = zip(totals.reshape(len(sizes), -1).T, values.reshape(len(dealt), -1).T, strict=True)
    for total, column in columns:  # NumPy is many times quicker on one column at a time
        np.add.at(total, dealt, column)
    sizes = sizes.reshape(-1, *[1] * (values.ndim - 1))
    return -(-totals // sizes) if upward else totals // sizes
