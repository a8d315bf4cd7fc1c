"""Replays the bounds on an out-of-bag vote."""

import functools

from flint import arb

from riskcert.certificate.proofs.votes import OutOfBagMean, OutOfBagProof
from riskcert.certificate.quantities import ERROR_RATE
from riskcert.verifier.arithmetic import at_most_one
from riskcert.verifier.defaults import bets_out_of_bag
from riskcert.verifier.methods.bets import on_mean_loss
from riskcert.verifier.replay import Proved, Replay, Shares, require, require_default

_PERCENT_OF_DELTA = {"wrong": 40, "right": 15, "both_wrong": 30, "alike": 15}


def replay_out_of_bag(proof: OutOfBagProof, shares: Shares) -> Replay:
    require(proof.quantity == ERROR_RATE, "these bounds hold for the error rate only")
    require(set(proof.order) <= set(proof.bounds), "a claim names no bound for votes")
    require(
        proof.wrong.n == proof.right.n >= proof.both_wrong.n == proof.alike.n,
        "the numbers of out-of-bag rows do not fit together",
    )
    require(
        arb(proof.wrong.rate) + proof.right.rate >= 1,
        "the rates of wrong and right votes add up to less than 1",
    )
    shares.require_split(_PERCENT_OF_DELTA)
    means: dict[str, OutOfBagMean] = {key: getattr(proof, key) for key in _PERCENT_OF_DELTA}
    for key, mean in means.items():
        require_default(mean.bets, bets_out_of_bag(mean.n, shares.stated(key)), "the bets")
    uppers = _vote(arb(proof.shift), *(_upper(mean, shares[key]) for key, mean in means.items()))

    def at_observed_rates(name: str) -> list[arb]:
        wrong, right, tandem, _ = rates = [arb(mean.rate) for mean in means.values()]
        shifts = [(r / 2 - tandem) / (0.5 - r) for r in (wrong, 1 - right) if r < 0.5]
        return [min(_vote(shift.mid(), *rates)[name] for shift in (arb(0), *shifts) if shift < 0.5)]

    return Replay(
        tuple(
            Proved(
                empirical_risk=arb(proof.vote_error),
                upper=uppers[name],
                steps=functools.partial(at_observed_rates, name),
                kl=arb(0),
            )
            for name in proof.order
        ),
        recomputed=("the bounds on voters and on pairs of voters", "each bound on the vote"),
        statistics=("the out-of-bag error rates and numbers of rows",),
    )


def _vote(shift: arb, wrong: arb, right: arb, tandem: arb, alike: arb) -> dict[str, arb]:
    """The four bounds, from upper bounds on the four means."""
    single = 1 - right if shift >= 0 else wrong
    margin, spread = 1 - 2 * wrong, 2 * alike - 1
    uppers = {
        "first-order": 2 * wrong,
        "tandem": 4 * tandem,
        "chebyshev-cantelli": (tandem - 2 * shift * single + shift * shift) / (0.5 - shift) ** 2,
        "c-bound": 1 - margin * margin / spread if margin > 0 and spread > 0 else arb(1),
    }
    return {name: at_most_one(upper).max(0) for name, upper in uppers.items()}


def _upper(mean: OutOfBagMean, delta: arb) -> arb:
    return on_mean_loss(arb(mean.rate), mean.n, mean.bets, -delta.log()) if mean.n else arb(1)
