"""What the headline bound would be at another n or λ, if the sample's statistics stayed the same.

These are projections, not guarantees. Every value comes from `riskcert.bounds`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert import bounds
from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.binomial import binomial_upper
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.moments import log_xi, priced_budget
from riskcert.bounds.tails import declared_tail
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.calculation import CalculationProof, TailProof
from riskcert.certificate.proofs.comparison import ComparisonProof
from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.certificate.proofs.selection import SelectionProof
from riskcert.certificate.records import Claim
from riskcert.errors import InputError

Floats = NDArray[np.float64]

_POINTS = 60
_SIZES = np.geomspace(0.1, 100, 3 * 12 + 1)
_ANY_LAMBDA = np.geomspace(1e-5, 20, 240)
# A projection is dropped if it misses the certified bound by more than this share of its margin.
_MISS = 0.05
_LARGEST_LAMBDA = {"hoeffding": 8.0, "catoni": 20.0, "betting": 20.0, "thiemann": 1.99}
_UNTUNED: dict[str, Callable[..., Any]] = {
    "kl": bounds.pac_bayes_kl,
    "mcallester": bounds.mcallester,
    "quadratic": bounds.quadratic,
    "thiemann": bounds.quadratic,  # which it equals at its best λ
}


@dataclass(frozen=True)
class Curve:
    """Bounds, as losses in the claim's units, at each of `at`."""

    at: Floats
    upper: Floats


@dataclass(frozen=True)
class LambdaCurve(Curve):
    """`paid` holds the values that the certificate fixed in advance, each at its own share of δ.

    It is None where the certificate's bound has no λ to fix, and the curve is then Hoeffding's.
    """

    symbol: str
    paid: Curve | None


@dataclass(frozen=True)
class _Inputs:
    """What went into the headline bound. A loss is `offset + width × its value here`.

    For one draw from a posterior, `kl` is its log density ratio, which may be negative.
    """

    bound: str
    n: int
    risk: float
    kl: float
    deltas: Floats
    lams: Floats = field(default_factory=lambda: np.empty(0))
    histogram: Floats = field(default_factory=lambda: np.empty(0))
    tail: TailProof | None = None
    anytime: bool = False
    offset: float = 0.0
    width: float = 1.0

    def in_units(self, upper: Any) -> Floats:
        return self.offset + self.width * np.asarray(upper, dtype=np.float64)

    @property
    def has_formula(self) -> bool:
        if self.lams.size:
            return self.tail is not None or self.bound in _LARGEST_LAMBDA
        return self.bound in ("exact", "chernoff", "coin-betting", *_UNTUNED)

    @property
    def largest_lambda(self) -> float:
        if self.tail is None:
            return _LARGEST_LAMBDA[self.bound]
        return 0.99 / self.tail.tail_scale if self.tail.tail_scale else math.inf

    def at_lambda(self, lam: Any, n: Any, delta: Any, price: Any = 0.0) -> Any:
        given = {"kl": self.kl + price, "n": n, "delta": delta}
        if self.tail is not None:
            declared = {"variance": self.tail.variance, "tail_scale": self.tail.tail_scale}
            each = np.vectorize(declared_tail, otypes=[float])
            return each(risk=self.risk, lam=lam, **given, **declared)
        if self.bound == "hoeffding":
            return bounds.hoeffding(risk=self.risk, lam=lam, **given)
        if self.bound == "thiemann":
            return bounds.thiemann(risk=self.risk, lam=lam, **given)
        if self.bound == "catoni" and self.kl < 0:
            return single_draw_catoni(self.risk, self.kl, n, delta, lam)
        if self.bound == "catoni":
            return bounds.catoni(risk=self.risk, c=lam, **given)
        bets, log_losses = self._bets(lam)
        return bounds.fixed_bet(log_loss=log_losses, u=bets, **given)

    def at_size(self, n: Floats) -> Any:
        if self.lams.size:
            return [min(self._on_grid(grid, size) for grid in self._grids(size)) for size in n]
        delta = float(self.deltas[0])
        if self.kl < 0:
            return single_draw_kl(self.risk, self.kl, n, delta)
        if self.bound == "exact":
            return binomial_upper(np.rint(self.risk * n), n, priced_budget(self.kl, 1, delta))
        if self.bound == "chernoff":
            return bounds.kl_inverse_upper(self.risk, priced_budget(self.kl, n, delta))
        if self.bound == "coin-betting":
            price = np.asarray(log_xi(n))[:, None]
            return self.at_lambda(_ANY_LAMBDA, n[:, None], delta, price).min(axis=1)
        return _UNTUNED[self.bound](risk=self.risk, kl=self.kl, n=n, delta=delta)

    def _grids(self, n: float) -> list[Floats]:
        """The certificate's grid, and that grid as it would have been tuned for `n` beforehand."""
        retuned = np.minimum(self.lams * math.sqrt(self.n / n), self.largest_lambda)
        return [self.lams] if self.anytime else [self.lams, retuned]

    def _on_grid(self, lams: Floats, n: float) -> float:
        if self.bound != "betting":
            return float(self.at_lambda(lams, n, self.deltas).min())
        (bets, log_losses), delta = self._bets(lams), self.deltas.sum()
        stakes = {"bets": bets, "weights": self.deltas / delta}
        return float(bounds.betting(log_losses=log_losses, kl=self.kl, n=n, delta=delta, **stakes))

    def _bets(self, lams: Floats) -> tuple[Floats, Floats]:
        """The bet for each C, and its mean log loss."""
        bets, knots = -np.expm1(-lams), np.linspace(0, 1, len(self.histogram))
        return bets, np.asarray(log_loss_up(knots, bets[:, None])) @ self.histogram


def against_n(certificate: Certificate) -> Curve | None:
    """From a tenth of the sample to a hundred times it."""
    inputs = _inputs(certificate)
    if inputs is None:
        return None
    sizes = inputs.n * _SIZES
    if inputs.bound == "exact" and inputs.risk:  # sizes at which the errors are a whole number
        sizes = np.maximum(np.rint(inputs.risk * sizes), 1) / inputs.risk
    sizes = np.unique(np.maximum(np.rint(sizes), 1))
    return Curve(sizes, inputs.in_units(inputs.at_size(sizes)))


def against_lambda(certificate: Certificate) -> LambdaCurve | None:
    """The bound if one λ had been fixed in advance and given all of the upper bound's δ."""
    inputs = _inputs(certificate)
    if inputs is None:
        return None
    paid = None
    if inputs.lams.size and inputs.bound != "thiemann":  # whose λ need not be fixed in advance
        upper = inputs.at_lambda(inputs.lams, inputs.n, inputs.deltas)
        paid, used = Curve(inputs.lams, inputs.in_units(upper)), inputs.lams[upper.argmin()]
    else:
        inputs = replace(inputs, bound="hoeffding", kl=max(inputs.kl, 0.0))
    delta = min(float(inputs.deltas.sum()), certificate.delta)
    if paid is None:
        used = _ANY_LAMBDA[inputs.at_lambda(_ANY_LAMBDA, inputs.n, delta).argmin()]
    lams = np.geomspace(used / 10, min(used * 10, max(used, inputs.largest_lambda)), _POINTS)
    symbol = "C" if inputs.bound in ("catoni", "betting") else "λ"
    return LambdaCurve(lams, inputs.in_units(inputs.at_lambda(lams, inputs.n, delta)), symbol, paid)


def _inputs(certificate: Certificate) -> _Inputs | None:
    """None where there is nothing to project, or no formula here gives the certified bound."""
    claim = certificate.claims[0]
    inputs = _from_proof(certificate, claim) if claim.n else None
    if inputs is None or math.isinf(inputs.kl) or not inputs.has_formula:
        return None
    try:
        (reached,) = inputs.in_units(inputs.at_size(np.array([float(inputs.n)])))
    except InputError:  # the verifier's balls reach further than floats do
        return None
    margin = abs(claim.upper - claim.empirical_risk)
    return inputs if margin and abs(reached - claim.upper) <= _MISS * margin else None


def _from_proof(certificate: Certificate, claim: Claim) -> _Inputs | None:
    proof = certificate.proofs[claim.proof]
    shares = {entry.key: entry.delta for entry in certificate.ledger if entry.proof == claim.proof}
    theorem = [key for key in shares if key.split("/")[0] in ("upper", "both", "theorem")]
    deltas = np.array([shares[key] for key in theorem])
    kl = math.inf if claim.kl is None else claim.kl
    if isinstance(proof, TailProof):
        lams = np.array(proof.parameters)
        return _Inputs(proof.bound, proof.n, proof.risk, kl, deltas, lams, tail=proof)
    if claim.scale is None:
        return None

    width = claim.scale.high - claim.scale.low
    offset = 0.0 if claim.scale.scores else claim.scale.low
    if isinstance(proof, ComparisonProof):
        proof, offset, width = proof.paired, -width, 2 * width
    # More data would not shrink the allowance for sampling, so it stays with the sample's figure.
    floor = claim.empirical_risk + sum(p.value for p in claim.parts if p.name == "sampling")
    risk = min(max((floor - offset) / width, 0.0), 1.0)
    inputs = _Inputs(claim.bound, claim.n, risk, kl, deltas, offset=offset, width=width)
    match proof:
        case SelectionProof():
            return _from_selection(inputs, proof, (claim.upper - offset) / width)
        case CalculationProof():
            return replace(inputs, lams=np.array(proof.parameters))
        case PosteriorProof(divergence=float(divergence)):
            kl = divergence - math.log(proof.prior_weight)
            return replace(inputs, kl=kl, lams=np.array([proof.c] if proof.c else []))
    return None


def _from_selection(inputs: _Inputs, proof: SelectionProof, upper: float) -> _Inputs:
    if not proof.bound.endswith("betting"):
        return replace(inputs, lams=np.array(proof.parameters))
    posterior = proof.posteriors[0]
    masses = np.array([proof.candidates[member].losses for member in posterior.members], float)
    pooled = np.array(posterior.weights) @ masses
    inputs = replace(inputs, histogram=pooled / pooled.sum(), anytime=proof.anytime)
    if proof.bound == "coin-betting":
        return inputs
    bets, stakes = np.array(proof.parameters), np.array(proof.weights)
    if proof.tiers:  # the bets that count are those of the tier in which the bound lies
        tier = next((tier for tier in proof.tiers if upper <= tier.ceiling), proof.tiers[-1])
        bets = bets[tier.first :: 2]
        stakes = np.arange(1.0, len(bets) + 1) ** -2
        stakes /= stakes.sum()
    # A bet u is Catoni's C = −ln(1 − u), and its stake is its share of δ.
    return replace(inputs, bound="betting", lams=-np.log1p(-bets), deltas=inputs.deltas[0] * stakes)
