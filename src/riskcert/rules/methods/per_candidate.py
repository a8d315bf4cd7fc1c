"""Bounds that test each candidate on its own, at δ times its prior mass."""

from collections.abc import Sequence

import numpy as np

from riskcert import bounds
from riskcert.bounds.bets import tiered_betting
from riskcert.bounds.binomial import binomial_upper
from riskcert.bounds.moments import priced_budget
from riskcert.certificate.proofs.methods import Side
from riskcert.evidence.tally import Tally
from riskcert.rules.grids import falling_weights, tiered_bets
from riskcert.rules.methods.bound import Asked, Bound, Floats, Method, Setting, Statistics


class Exact(Bound):
    zero_one_only = True

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        return self.evaluate_each([(method, side, of)])[0]

    def evaluate_each(self, asked: Sequence[Asked]) -> list[Floats]:
        problems = []
        for method, side, of in asked:
            assert isinstance(of.tally, Tally)
            # The price stays a logarithm: it may be the length of a code.
            price = priced_budget(kl=of.kl, n=1.0, delta=method.shares[side])
            problems.append(np.broadcast_arrays(of.tally.masses[:, 1], of.n, price))
        uppers = binomial_upper(*np.concatenate(problems, axis=1))
        return np.split(uppers, np.cumsum([len(errors) for errors, *_ in problems[:-1]], dtype=int))


class Chernoff(Bound):
    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        budget = priced_budget(kl=of.kl, n=of.n, delta=method.shares[side])
        return np.asarray(bounds.kl_inverse_upper(of.risk, budget))


class TieredBetting(Bound):
    def plan(self, setting: Setting) -> Method:
        bets, tiers = tiered_bets(setting.n, setting.per_side, setting.typical_kl)
        return Method(self, setting.side_shares(), bets, tiers=tiers)

    def bets(self, method: Method) -> Floats:
        return np.array(method.parameters)

    def evaluate(self, method: Method, side: Side, of: Statistics) -> Floats:
        used = [range(tier.first, len(method.parameters), 2) for tier in method.tiers]
        return tiered_betting(
            log_losses=of.log_losses.T,
            kl=of.kl,
            n=of.n,
            delta=method.shares[side],
            bets=method.bets,
            tiers=[
                (tier.ceiling, positions, falling_weights(len(positions)))
                for tier, positions in zip(method.tiers, used, strict=True)
            ],
        )
