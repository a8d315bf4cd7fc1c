"""The exact sign test, which is Gaffke's test of "no better" on paired 0-1 results."""

import math

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.binomial import log_binomial_tail_up
from riskcert.bounds.rounding import LIBM, Array, down, quiet


@quiet
def sign_test(wins: Array, losses: Array, surprise: float) -> NDArray[np.bool_]:
    """Whether a fair coin gives so few `losses` with a chance of at most exp(−surprise).

    Each pair must have more wins than losses. Only pairs near the line have their tail summed.
    """
    from scipy.special import ndtri_exp, xlogy  # slow to load, and every report imports this file

    flips, lead = wins + losses, wins - losses
    passed: NDArray[np.bool_] = down(lead * lead / (2 * flips), 2) >= surprise  # Hoeffding
    passed |= (losses == 0) & (down(wins * math.log(2), LIBM + 1) >= surprise)
    near = np.flatnonzero(~passed & (losses > 0))
    wins, losses, flips = wins[near], losses[near], flips[near]
    # The tail is at least the normal one at this deviance (Zubkov and Serov 2013).
    deviance = 2 * (xlogy(wins, 2 * wins / flips) + xlogy(losses, 2 * losses / flips))
    hopeful = deviance >= ndtri_exp(-surprise) ** 2
    near, losses, flips = near[hopeful], losses[hopeful], flips[hopeful]
    half = flips / 2
    passed[near] = log_binomial_tail_up(losses, flips, half, half, half - losses)[0] <= -surprise
    return passed
