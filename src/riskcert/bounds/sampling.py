"""The price of estimating a posterior's empirical risk from random draws."""

from numpy.typing import ArrayLike

from riskcert.bounds.arguments import RISK, checked
from riskcert.bounds.inverse import kl_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import TINY, Reals


def sampled_risk_upper(mean: ArrayLike, draws: ArrayLike, delta: ArrayLike) -> Reals:
    """The largest r with kl(mean‖r) ≤ ln(1/δ)/draws. It fails on at most δ of the fresh draws.

    With m passes over n examples, and one draw for each block of at most b examples, `draws` is
    m·n/b rounded down to a float. By Jensen a block's mean has a moment no larger than a Bernoulli
    trial's, raised to the block's share of b, which leaves the Chernoff bound of that many trials.
    """
    mean, draws, delta = checked({"mean": RISK}, mean=mean, draws=draws, delta=delta)
    return kl_upper(mean, priced_budget(0.0, draws, delta) + TINY)
