"""The argument for a chain of stages: their shares of δ and the bound on the last."""

from collections.abc import Sequence

from msgspec.structs import replace

from riskcert import bounds
from riskcert.bounds.recursive import best_gamma, next_stage
from riskcert.bounds.rounding import share_of
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.recursive import RecursiveProof, Stage
from riskcert.certificate.quantities import ERROR_RATE
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.sampling import estimated_risk, pairings, risk_upper


def stage_shares(delta: float, stages: int, means: int) -> tuple[float, float]:
    """What each mean of a stage gets for its theorem, and for its sampling error."""
    return share_of(delta, 8, 10 * stages * means), share_of(delta, 1, 10 * stages * means)


def paired_stage(losses: PairedLosses, kl: float, gamma: float, sampling: float) -> Stage:
    records = pairings(losses, sampling)
    means = tuple(map(estimated_risk, records))
    return Stage(n=losses.rows, kl=kl, means=means, gamma=gamma, pairings=records)


def argue_recursive(
    stages: Sequence[Stage], delta: float, family: Family, *, free_gamma: bool
) -> Argument:
    """Each stage has an equal share of δ: 80% for its theorems, 10% for sampling, 10% spare."""
    shares = {"restart": share_of(delta, 1, 10)}
    settled: list[Stage] = []
    upper = 1.0
    for number, stage in enumerate(stages, start=1):
        theorem, sampling = stage_shares(delta, len(stages), len(stage.means))
        records = stage.records()
        uppers = []
        for j, (mean, record) in enumerate(zip(stage.means, records, strict=True), start=1):
            shares |= {f"theorem {number}.{j}": theorem, f"sampling {number}.{j}": sampling}
            risk = risk_upper(mean, stage.n, record, sampling)
            uppers.append(bounds.pac_bayes_kl(risk=risk, kl=stage.kl, n=stage.n, delta=theorem))
        if number > 1 and free_gamma:
            stage = replace(stage, gamma=best_gamma(upper, uppers))
        upper = uppers[0] if number == 1 else next_stage(upper, uppers, stage.gamma)
        settled.append(stage)

    last = settled[-1]
    proof = RecursiveProof(quantity=ERROR_RATE, family=family, stages=tuple(settled))
    figures = Figures(last.means[len(last.means) // 2], (upper,), last.kl)
    return Argument.of(proof, shares, [figures])
