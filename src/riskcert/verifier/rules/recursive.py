"""Replays recursive PAC-Bayes, stage by stage."""

from itertools import pairwise

from flint import arb

from riskcert.certificate.proofs.recursive import RecursiveProof, Stage
from riskcert.certificate.quantities import ERROR_RATE
from riskcert.verifier import arithmetic
from riskcert.verifier.replay import Proved, Replay, Shares, require
from riskcert.verifier.rules.posterior import sampled_risk


def replay_recursive(proof: RecursiveProof, shares: Shares) -> Replay:
    require(proof.quantity == ERROR_RATE, "the recursion holds for the error rate only")
    first, *later = proof.stages
    require(len(first.means) == 1 and first.gamma == 0, "the first stage has a stage before it")
    require(
        all(after.n < before.n for before, after in pairwise(proof.stages)),
        "a stage is scored on rows that its prior saw",
    )
    parts = {
        f"{kind} {number}.{j + 1}": tenths / (len(proof.stages) * len(stage.means))
        for kind, tenths in (("theorem", 8), ("sampling", 1))
        for number, stage in enumerate(proof.stages, start=1)
        for j in range(len(stage.means))
    }
    shares.require_split(parts | {"restart": 1})
    (upper,) = _uppers(first, 1, shares)
    risk = first.means[0]
    for number, stage in enumerate(later, start=2):
        require(len(stage.means) == 3, f"stage {number} does not have three means")
        no_better, risk, worse = stage.means
        # Paired estimates start from different references, so they need not keep this order.
        require(
            bool(stage.pairings) or worse <= risk <= no_better,
            f"the means of stage {number} contradict each other",
        )
        u1, u2, u3 = _uppers(stage, number, shares)
        gamma = arb(stage.gamma)
        upper = arithmetic.at_most_one(gamma * (u1 + u3 - 1 + upper) + (1 - gamma) * u2)
        upper = upper if upper > 0 else arb(0)
    proved = Proved(empirical_risk=arb(risk), upper=upper, steps=list, kl=arb(proof.stages[-1].kl))
    return Replay(
        (proved,),
        recomputed=("each stage's kl bounds", "their allowances for sampling", "the recursion"),
        statistics=("each stage's n, KL and empirical means",),
    )


def _uppers(stage: Stage, number: int, shares: Shares) -> list[arb]:
    require(
        len(stage.pairings) == (0 if stage.sampling else len(stage.means)),
        f"stage {number} does not say how each of its means was sampled",
    )
    records = stage.records()
    return [
        arithmetic.kl_upper(
            sampled_risk(mean, stage.n, record, shares[f"sampling {number}.{j}"]),
            arithmetic.kl_budget(arb(stage.kl), stage.n, shares[f"theorem {number}.{j}"]),
        )
        for j, (mean, record) in enumerate(zip(stage.means, records, strict=True), start=1)
    ]
