"""Betting on one hypothesis, with bets that suit the risk being tested.

A risk μ allows a variance of at most μ(1 − μ), so small bets are wasted on testing a small μ.
Here [0, 1] is cut into tiers before the data, each with its own bets. The true risk is no random
thing and lies in just one tier, so only that tier's bets can fail and no union bound is paid.
The bound is the largest μ that its own tier's bets do not refute.

It covers no mixtures: their members' risks may lie in different tiers.
"""

from collections.abc import Sequence

import numpy as np

from riskcert.bounds.bets import betting
from riskcert.bounds.rounding import Array, ratio_down


def tiered_betting(
    *,
    log_losses: Array,
    kl: Array,
    n: int,
    delta: float,
    bets: Array,
    tiers: Sequence[tuple[float, Sequence[int], Sequence[int]]],
) -> Array:
    """`log_losses` has a last axis over `bets`, and `kl` is ln(1/prior mass) rounded up.

    Each tier is the highest risk in it, the positions of its bets, and whole-number stakes on
    them. Tiers ascend and the last ends at 1. Taking maxima and minima adds no rounding.
    """
    upper, floor = np.zeros(np.broadcast_shapes(log_losses.shape[:-1], kl.shape)), 0.0
    for ceiling, positions, stakes in tiers:
        unrefuted = betting(
            log_losses=log_losses[..., positions],
            kl=kl,
            n=n,
            delta=delta,
            bets=bets[list(positions)],
            weights=[ratio_down(stake, sum(stakes)) for stake in stakes],
        )
        upper = np.where(unrefuted >= floor, np.minimum(unrefuted, ceiling), upper)
        floor = ceiling
    return upper
