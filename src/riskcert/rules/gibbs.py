"""The argument for a Gibbs draw, which `riskcert.posteriors.tempering` derives."""

from numbers import Real

from riskcert.bounds.bets import catoni_at
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import share_of
from riskcert.certificate.proofs.gibbs import GibbsProof
from riskcert.errors import InputError
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.grids import variance_ladder

# From about 37 on, 1 − exp(−λ) is 1 in floats and a larger λ only makes the bound worse.
_LARGEST_LAMBDA = 100


def temperatures(n: int, delta: float, lam: float | None) -> tuple[tuple[float, ...], float]:
    """The λ's at which a run may end, and the share of δ for each."""
    if lam is None:
        ladder, _ = variance_ladder(n, delta, 0.0)
        return tuple(ladder), share_of(delta, 1, len(ladder))
    if not (isinstance(lam, Real) and 0 < float(lam) <= _LARGEST_LAMBDA):
        raise InputError(f"λ is {lam!r}. Give a number above 0 and at most {_LARGEST_LAMBDA}.")
    return (float(lam),), delta


def gibbs_upper(log_z: float, n: int, delta: float, lam: float) -> float:
    """Catoni's bound, with −ln Ẑ in place of λ·n·risk + KL."""
    return float(catoni_at(0.0, priced_budget(max(-log_z, 0.0), n, delta), lam))


def argue_gibbs(proof: GibbsProof, share: float) -> Argument:
    lam = proof.parameters[proof.chosen]
    # Were all the prior on the predictor, Ẑ would be exp(−n·log loss). The rest is complexity.
    logs = (-proof.n * proof.log_loss, proof.log_z)
    steps = tuple(gibbs_upper(log_z, proof.n, share, lam) for log_z in logs)
    shares = {f"upper/{index}": share for index in range(len(proof.parameters))}
    return Argument.of(proof, shares, [Figures(proof.risk, steps)])
