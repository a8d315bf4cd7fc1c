"""Telling copied rows from rows that are equal by chance, given a hash of each row.

The bound's rows are independent. The prior's need not be, since oversampling repeats them, so all
tests but the first hold however often a row is listed there. Each refuses independent rows about
once in 10,000 times at worst.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, betaincinv, pdtr

from riskcert.chance import shuffled_positions
from riskcert.evidence.rows.keys import Keys

Counts = NDArray[np.intp]

IMPLAUSIBLE = 1e-4


def holds_copies(rows: Keys) -> bool:
    """Whether one half of a sample holds copies of the other."""
    if len(np.unique(rows)) == len(rows):
        return False
    shuffled = rows[shuffled_positions(len(rows), 0)]
    return copied_rows(shuffled[::2], shuffled[1::2])


def copied_rows(bound: Keys, seen: Keys) -> bool:
    """Whether the bound's rows hold copies of those that the prior saw."""
    values, index = np.unique(np.concatenate([bound, seen]), return_inverse=True)
    # How often each value occurs on either side.
    ours, theirs = (np.bincount(i, minlength=len(values)) for i in np.split(index, [len(bound)]))
    if not ours[theirs > 0].any():
        return False
    return (
        _parted_pairs(ours, theirs)
        or _parted_pairs(ours, theirs // np.gcd.reduce(theirs))
        or _matches_without_pairs(ours, theirs)
        or _matches_without_repeats(ours, theirs)
        or _too_few_new(ours, theirs)
    )


def _parted_pairs(ours: Counts, theirs: Counts) -> bool:
    """Equal rows fall on opposite sides far more often than in a blind split."""
    n, m = int(ours.sum()), int(theirs.sum())
    pairs = ours + theirs == 2
    chance = 2 * n * m / ((n + m) * (n + m - 1))
    if _too_many(int((pairs & (ours == 1)).sum()), int(pairs.sum()), chance):
        return True
    # Rows with few distinct values form no pairs, but a whole copy still matches every count.
    return len(ours) >= 8 and bool((ours == theirs).all())


def _matches_without_pairs(ours: Counts, theirs: Counts) -> bool:
    """Values likely enough to be met on both sides would also be met twice in the bound.

    If the prior has m independent rows, the bound's single rows that match one are on average at
    most 2m/n times its pairs. Each of the m was new at least as often as the bound's rows are.
    """
    n, new = int(ours.sum()), int(ours[theirs == 0].sum())
    m = float(theirs.sum())
    if new:
        m = min(m, np.count_nonzero(theirs) / betaincinv(new, n - new + 1, IMPLAUSIBLE))
    matched = int(((ours == 1) & (theirs > 0)).sum())
    return _too_many(matched, matched + int((ours == 2).sum()), 2 * m / (n + 2 * m))


def _matches_without_repeats(ours: Counts, theirs: Counts) -> bool:
    """Draws among the prior's values repeat each other, and least if all are equally likely."""
    matched = ours[theirs > 0]
    draws, values = int(matched.sum()), len(matched)
    fewest = max(0.0, draws - values * (1 - (1 - 1 / values) ** draws))
    return bool(pdtr(draws - np.count_nonzero(matched), fewest) < IMPLAUSIBLE)


def _too_few_new(ours: Counts, theirs: Counts) -> bool:
    """A fresh row is new about as often as a row of the prior is single (Good and Turing)."""
    singles = int((theirs == 1).sum())
    chance = max(0.0, singles - 6 * math.sqrt(singles)) / theirs.sum()
    return bool(bdtr(int(ours[theirs == 0].sum()), int(ours.sum()), chance) < IMPLAUSIBLE)


def _too_many(count: int, trials: int, chance: float) -> bool:
    return count > 0 and bool(bdtrc(count - 1, trials, chance) < IMPLAUSIBLE)
