"""Replays the bounds of an out-of-bag vote, and of a linear classifier's mean weights."""

from dataclasses import replace

from flint import arb

from riskcert.certificate.proofs.votes import MeanWeightsProof, OutOfBagMean, OutOfBagProof
from riskcert.verifier.arithmetic import at_most_one, least_refuted
from riskcert.verifier.replay import Replay, Rule, Shares, Statement, require
from riskcert.verifier.rules.posterior import replay_posterior


def replay_out_of_bag(proof: OutOfBagProof, shares: Shares) -> Replay:
    require(set(proof.order) <= set(proof.bounds), "a claim names no bound for votes")
    require(
        proof.wrong.n == proof.right.n >= proof.both_wrong.n == proof.alike.n,
        "the numbers of out-of-bag rows do not fit together",
    )
    require(
        arb(proof.wrong.rate) + proof.right.rate >= 1,
        "the rates of wrong and right votes add up to less than 1",
    )
    most_wrong = _upper(proof.wrong, shares["wrong"])
    least_wrong = 1 - _upper(proof.right, shares["right"])
    tandem = _upper(proof.both_wrong, shares["both_wrong"])
    disagreement = 1 - _upper(proof.alike, shares["alike"])

    shift = arb(proof.shift)
    wrong = least_wrong if proof.shift >= 0 else most_wrong
    margin, spread = 1 - 2 * most_wrong, 1 - 2 * disagreement
    uppers = {
        "first-order": 2 * most_wrong,
        "tandem": 4 * tandem,
        "chebyshev-cantelli": (tandem - 2 * shift * wrong + shift * shift) / (0.5 - shift) ** 2,
        "c-bound": 1 - margin * margin / spread if margin > 0 and spread > 0 else arb(1),
    }
    statements = tuple(
        Statement(
            bound=name,
            n=proof.wrong.n if name == "first-order" else proof.both_wrong.n,
            empirical_risk=arb(proof.vote_error),
            upper=at_most_one(uppers[name]),
            randomised=False,
            kl=arb(0),
        )
        for name in proof.order
    )
    return Replay(
        statements,
        recomputed=("the bounds on voters and on pairs of voters", "each bound on the vote"),
        statistics=("the out-of-bag error rates and numbers of rows",),
    )


def _upper(mean: OutOfBagMean, delta: arb) -> arb:
    """The least risk at which the bets' mean wealth is proved to pass 1/δ."""
    if mean.n == 0:
        return arb(1)
    bets = [(arb(bet), (-arb(bet)).log1p() * mean.rate) for bet in mean.bets]

    def refuted(risk: arb) -> bool:
        wealth = sum(
            ((mean.n * (lost - (-bet * risk).log1p())).exp() for bet, lost in bets), arb(0)
        )
        return bool(wealth * delta > len(bets))

    return least_refuted(refuted, arb(0))


def replay_mean_weights(proof: MeanWeightsProof, shares: Shares) -> Replay:
    require(not proof.gibbs.single_draw, "the factor 2 needs the risk of the whole posterior")
    replay = replay_posterior(proof.gibbs, shares)
    (gibbs,) = replay.statements
    mean = replace(
        gibbs,
        bound="twice-gibbs",
        empirical_risk=arb(proof.error),
        upper=at_most_one(2 * gibbs.upper),
        randomised=False,
    )
    recomputed = (*replay.recomputed, "the factor 2 for the mean weights")
    return Replay((mean, gibbs), recomputed, replay.statistics)


RULES = (Rule(OutOfBagProof, replay_out_of_bag), Rule(MeanWeightsProof, replay_mean_weights))
