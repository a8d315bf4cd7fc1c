"""Bounds on a uniform majority vote, from its voters' out-of-bag rows.

**From voters to the vote.** Let W be the share of voters that err on an example. With any number of
classes and any tie rule, a wrong plurality vote needs W ≥ ½. Markov's inequality on W, W² and
(W − μ)² turns moments of W into bounds on that chance. R = E W is one voter's risk, T = E W² the
chance that two independent voters both err, and d = 2(R − T) the chance that exactly one does.

**From out-of-bag rows to moments.** Given its bag, a voter's other rows are iid and new to it, and
so are the rows that two voters both left out. If each has at least n of them, a bet u gives wealth
(1 − u)^(n·rate)/(1 − u·risk)^n of mean at most 1. The mean wealth over voters and bets does too,
and Jensen moves the mean over voters inside. The weights stay uniform, so there is no KL to pay,
and a handful of bets costs far less than the ln ξ(n) of the kl bound.

Rounding: the moments are rounded outward, and the formulas on them are exact rationals.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from riskcert.bounds.bets import betting, log_loss_up
from riskcert.bounds.rounding import float_up, up

_HALF = Fraction(1, 2)


class Moments(NamedTuple):
    """R from above and below, T from above and d from below."""

    most_wrong: Fraction
    least_wrong: Fraction
    tandem: Fraction
    disagreement: Fraction

    @classmethod
    def of_uppers(cls, wrong: float, right: float, both_wrong: float, alike: float) -> "Moments":
        return cls(Fraction(wrong), 1 - Fraction(right), Fraction(both_wrong), 1 - Fraction(alike))


def out_of_bag_upper(*, rate: float, n: int, delta: float, bets: tuple[float, ...]) -> float:
    """An upper bound on the mean risk of voters, or pairs, that each have at least n rows."""
    if n == 0:
        return 1.0
    log_losses = up(rate * log_loss_up(np.float64(1), np.array(bets)))
    return float(betting(log_losses=log_losses, kl=0.0, n=n, delta=delta, bets=bets))


def best_shift(moments: Moments) -> float:
    """The μ of the least Chebyshev-Cantelli bound. No event involves μ, so the choice is free."""
    stationary = (
        float((wrong / 2 - moments.tandem) / (_HALF - wrong))
        for wrong in (moments.most_wrong, moments.least_wrong)
        if wrong < _HALF
    )
    shifts = [0.0, *(shift for shift in stationary if shift < 0.5)]
    return min(shifts, key=lambda shift: _chebyshev_cantelli(moments, Fraction(shift)))


def vote_bounds(moments: Moments, shift: float) -> dict[str, float]:
    """The four bounds on the vote's risk, by name. All hold where the moments' bounds do."""
    margin, spread = 1 - 2 * moments.most_wrong, 1 - 2 * moments.disagreement
    exact = {
        "first-order": 2 * moments.most_wrong,
        "tandem": 4 * moments.tandem,
        "chebyshev-cantelli": _chebyshev_cantelli(moments, Fraction(shift)),
        "c-bound": 1 - margin**2 / spread if margin > 0 and spread > 0 else Fraction(1),
    }
    return {
        name: float_up(min(max(bound, Fraction(0)), Fraction(1))) for name, bound in exact.items()
    }


def _chebyshev_cantelli(moments: Moments, shift: Fraction) -> Fraction:
    wrong = moments.least_wrong if shift >= 0 else moments.most_wrong
    return (moments.tandem - 2 * shift * wrong + shift**2) / (_HALF - shift) ** 2
