"""The chance that a run of coin flips ever looks good, which pays for scanning every threshold.

Sort the rows by confidence, and call a threshold *bad* if the true error rate at or above it
exceeds α. A *corner* (k, c) passes a threshold that has at most k wrong rows and at least c right
ones at or above it. The corners are fixed before the data.

**Claim.** The chance that any corner passes any bad threshold is at most the chance that, in flips
that are each wrong with probability α, some corner has at most k wrong among the first k + c.

**Proof.** Let u(t) be the share of the population at or above t, of which W(t) is wrong and R(t)
right. At a bad threshold W ≥ αu and R ≤ (1 − α)u. Let U be u at the lowest bad threshold. Give each
row a new time and label. A wrong row with mass w of wrong rows before it gets the time w/α, and a
right row with mass r of right rows before it gets r/(1 − α); ties are broken at random. The wrong
rows that this would send beyond U have just the mass that the right ones leave empty before U, so
call them right and spread them there. Rows beyond U keep their time and get a fresh flip. The times
are now uniform and the labels are independent flips. By the time u(t) of any bad threshold, every
row that is now wrong was wrong and at or above t, and every right row at or above t has arrived. So
a corner that passes t also passes the flips. ∎

Nothing is assumed of how the error depends on the confidence. The claim is an equality where it
does not depend on it at all. The chance is summed as for a group sequential test (Armitage,
McPherson and Rowe 1969).
"""

from collections.abc import Sequence

import numpy as np

from riskcert.bounds.rounding import Array, up

# Counts whose chance is below this share of the level are dropped, and charged as crossings.
_NEGLIGIBLE = 1e-14


def crossing_chance(corners: Sequence[tuple[int, int]], rate: float, level: float) -> float:
    """Rounded up, and accurate to a small share of `level`. Both entries of the corners ascend."""
    negligible = level * _NEGLIGIBLE
    # The chance of `fewest`, `fewest` + 1... wrong flips, with no corner passed so far.
    chances, fewest, flips = np.ones(1), 0, 0
    crossed, ulps = 0.0, 0
    for wrong, right in corners:
        first, step = _binomial(wrong + right - flips, rate, negligible)
        flips, fewest = wrong + right, fewest + first
        chances = np.convolve(chances, step)
        # Every number is positive, so relative errors only add.
        ulps += 8 * len(step) + len(chances) + 8
        passed = max(wrong + 1 - fewest, 0)
        kept = np.flatnonzero(chances[passed:] > negligible) + passed
        if not kept.size:
            return 1.0
        start, stop = int(kept[0]), int(kept[-1]) + 1
        crossed += float(chances[:start].sum() + chances[stop:].sum()) + 3 * negligible
        chances, fewest = chances[start:stop], fewest + start
    return float(up(crossed, ulps))


def _binomial(size: int, rate: float, negligible: float) -> tuple[int, Array]:
    """The first count of a window, and the chances in it, scaled up to add to 1.

    By Bernstein's inequality, each side of the window leaves out less than `negligible`.
    """
    depth, mean = 1 - np.log(negligible), size * rate
    reach = np.sqrt(2 * mean * (1 - rate) * depth) + depth + 1
    first, last = max(int(mean - reach), 0), min(int(mean + reach), size)
    mode = min(max(int(mean), first), last)
    above, below = np.arange(mode, last, 1.0), np.arange(mode, first, -1.0)
    rising = np.cumprod((size - above) / (above + 1) * (rate / (1 - rate)))
    falling = np.cumprod(below / (size - below + 1) * ((1 - rate) / rate))
    chances = np.concatenate([falling[::-1], [1.0], rising])
    return first, chances / chances.sum()
