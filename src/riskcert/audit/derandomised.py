"""Bounds that pass from a randomised predictor to a fixed one, where that step loses nothing."""

import numpy as np

from riskcert import bounds
from riskcert.audit.problems import (
    SLOW,
    Enumerated,
    Floats,
    Performance,
    Simulated,
    Subject,
    at_worst_risk,
)
from riskcert.bounds.linear_models import gibbs_risk_up, mean_weights_upper
from riskcert.bounds.votes import (
    Moments,
    best_shift,
    out_of_bag_upper,
    vote_bounds,
)
from riskcert.certificate.grids import out_of_bag_bets


def _out_of_bag_vote(voters: int = 4, n: int = 600, risk: float = 0.3) -> Simulated:
    """On a hard row half of the voters err, and the vote loses the tie. On others none does.

    The first-order, tandem, Chebyshev-Cantelli and C-bounds are then all exact in the limit.
    """

    def margin(delta: float, rng: np.random.Generator) -> float:
        wrong = (rng.random(n) < risk) & (np.arange(voters)[:, None] < voters // 2)
        left_out = rng.multinomial(n, np.full(n, 1 / n), voters) == 0
        shared = left_out[:, None] & left_out

        def upper(event: np.ndarray, rows: np.ndarray) -> float:
            sizes = rows.sum(axis=-1)
            rate, fewest = float(np.mean((event & rows).sum(axis=-1) / sizes)), int(sizes.min())
            bets = out_of_bag_bets(fewest, delta / 4)
            return out_of_bag_upper(rate=rate, n=fewest, delta=delta / 4, bets=bets)

        moments = Moments.of_uppers(
            wrong=upper(wrong, left_out),
            right=upper(~wrong, left_out),
            both_wrong=upper(wrong[:, None] & wrong, shared),
            alike=upper(wrong[:, None] == wrong, shared),
        )
        return min(vote_bounds(moments, best_shift(moments)).values()) - risk

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        return np.array([margin(delta, rng) for _ in range(count)])

    return Simulated(f"{voters} voters, ties", n, margins, SLOW)


def _mean_weights(n: int = 60) -> Enumerated:
    """Three classes, two inputs: the mean weights narrowly miss one and are sure of the other."""
    weights = np.array([[0.0, 12.0], [1e-6, 0.0], [-12.0, 0.0]])

    def outcome(delta: float) -> Performance:
        samples = (np.repeat(np.eye(2), [missed, n - missed], axis=0) for missed in range(n + 1))
        risks = [gibbs_risk_up(rows, np.zeros(n, dtype=np.intp), weights) for rows in samples]
        gibbs = np.asarray(bounds.catoni(risk=risks, kl=0, n=n, delta=delta, c=0.8))
        return at_worst_risk(np.array([mean_weights_upper(upper) for upper in gibbs]))

    return Enumerated("near ties, worst risk", n, outcome)


def derandomised_methods() -> list[Subject]:
    return [Subject("forest-vote", [_out_of_bag_vote()]), Subject("linear-mean", [_mean_weights()])]
