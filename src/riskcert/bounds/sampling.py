"""The price of estimating a posterior's empirical risk from random draws."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import RISK, checked
from riskcert.bounds.inverse import kl_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import TINY, Array, Reals


def sampled_risk_upper(mean: ArrayLike, draws: ArrayLike, delta: ArrayLike) -> Reals:
    """The largest r with kl(mean‖r) ≤ ln(1/δ)/draws. It fails on at most δ of the fresh draws.

    With m passes over n examples, and one draw for each block of at most b examples, `draws` is
    m·n/b rounded down to a float. By Jensen a block's mean has a moment no larger than a Bernoulli
    trial's, raised to the block's share of b, which leaves the Chernoff bound of that many trials.
    """
    mean, draws, delta = checked({"mean": RISK}, mean=mean, draws=draws, delta=delta)
    return kl_upper(mean, priced_budget(0.0, draws, delta) + TINY)


def paired_draws_needed(means: Array, variances: Array, aim: int, delta: float) -> int:
    """How many paired draws give the allowances, in sum, that `aim` plain ones give these means.

    `variances` are those of one paired difference. The result is a forecast, and any number is
    valid. Gaffke's margin on N draws is taken as (s + √(z²vN + (L − s)²))/N, where L = ln(1/δ), z
    is the normal quantile and s = (z² + 2)/3. That is right both for v = 0 and for rare changes.
    """
    wanted = float(np.sum(sampled_risk_upper(means, aim, delta) - means))
    depth, z = -math.log(delta), max(-NormalDist().inv_cdf(delta), 0.0)
    skew = min((z**2 + 2) / 3, depth)
    counts = np.geomspace(1, 2 * aim, 1000)[:, None]
    margins = (skew + np.sqrt(z**2 * variances * counts + (depth - skew) ** 2)) / counts
    # A margin cannot take its mean above 1.
    enough = np.minimum(margins, 1 - means).sum(axis=1) <= wanted
    return math.ceil(counts[enough][0, 0]) if enough.any() and wanted else 2 * aim
