"""Replays bounds calculated from a mean loss and a KL that the user supplied."""

from flint import arb

from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.verifier import arithmetic
from riskcert.verifier.replay import Replay, Rule, Shares, Statement, require
from riskcert.verifier.rules.selection import upper_from_mean

_SUPPLIED = ("n, the empirical risk and the KL",)


def replay_calculation(proof: CalculationProof, shares: Shares) -> Replay:
    require(proof.n > 0 and 0 <= proof.risk <= 1, "n or the empirical risk is out of range")
    n, errors = proof.n, proof.errors or 0
    require((proof.bound == "exact") == (proof.errors is not None), "errors do not fit the bound")
    require(errors <= n, "there are more errors than examples")
    risk = arb(errors) / n if proof.bound == "exact" else arb(proof.risk)
    kl = None if proof.kl is None else arb(proof.kl)

    def upper(side: str, mean: arb, count: int) -> arb:
        if kl is None:
            return arb(1)
        if proof.bound == "exact":
            return arithmetic.binomial_upper(count, n, shares[side] * (-kl).exp())
        if proof.bound == "chernoff":
            return arithmetic.kl_upper(mean, (kl - shares[side].log()) / n)
        return upper_from_mean(proof, side, mean, kl, shares)

    statement = Statement(
        bound=proof.bound,
        n=n,
        empirical_risk=risk,
        upper=upper("upper", risk, errors),
        lower=1 - upper("lower", 1 - risk, n - errors) if proof.two_sided else None,
        kl=kl,
        randomised=proof.bound not in ("exact", "chernoff"),
    )
    return Replay((statement,), (f"the {proof.bound} bound",), _SUPPLIED)


def replay_tails(proof: TailProof, shares: Shares) -> Replay:
    require(proof.n > 0 and len(proof.parameters) > 0, "the proof has no examples or no λ")
    require(proof.bound == "sub-gamma" or proof.tail_scale == 0, "the scale does not fit the bound")
    gaps = []
    for index, point in enumerate(proof.parameters):
        lam = arb(point)
        room = 1 - proof.tail_scale * lam
        require(room > 0, "λ is not below one over the tail's scale")
        price = (proof.kl - shares[f"upper/{index}"].log()) / (lam * proof.n)
        gaps.append((price + lam * proof.variance / (2 * room)).upper())
    statement = Statement(
        bound=proof.bound,
        n=proof.n,
        empirical_risk=arb(proof.risk),
        upper=proof.risk + min(gaps),
        kl=arb(proof.kl),
        randomised=True,
        unbounded=True,
    )
    return Replay((statement,), (f"the {proof.bound} bound",), _SUPPLIED)


RULES = (Rule(CalculationProof, replay_calculation), Rule(TailProof, replay_tails))
