"""Searching for the cheapest mixture whose bounds meet every limit.

A mixture's bound is the mean of its candidates' bounds, so this is a linear programme. It needs no
care with rounding: any weights are valid, and those found are certified afresh.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its slow optimize on first use

PARTS = 1000
"""Weights are whole thousandths, so that the shares which a reader is shown are the exact ones."""


def cheapest_mixture(
    shortfalls: Sequence[Sequence[float]], costs: Sequence[float]
) -> list[int] | None:
    """Weights with which no row of components × candidates has a mean above 0, if any are found."""
    matrix, prices = np.array(shortfalls, dtype=np.float64), np.array(costs) / (max(costs) or 1)
    # Rounding the weights can spoil a mixture that only just passes. Then ask for more room.
    for room in (0.0, *np.geomspace(1e-6, len(costs) / PARTS, 24)):
        solved = scipy.optimize.linprog(
            prices, matrix, np.full(len(matrix), -room), np.ones((1, len(costs))), [1]
        )
        if not solved.success:
            return None
        weights = np.diff(np.rint(np.cumsum(solved.x.clip(0)) * PARTS), prepend=0).astype(int)
        whole: list[int] = weights.tolist()
        if all(sum(w * s for w, s in zip(whole, row, strict=True) if w) <= 0 for row in shortfalls):
            return whole
    return None
