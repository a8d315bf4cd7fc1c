"""Evidence for a bound calculated from statistics that the user supplied."""

from typing import Annotated, ClassVar, Literal, get_args

from msgspec import Meta

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import NO_SUPPORT, Direct, Outline
from riskcert.certificate.proofs.methods import PER_CANDIDATE, MethodProof, grid_purpose
from riskcert.certificate.proofs.posterior import (
    ONE_DRAW,
    SAMPLING_ERROR,
    Estimate,
    Weight,
    grid_premises,
)
from riskcert.certificate.quantities import Mean
from riskcert.certificate.records import Count, NonNegative, Positive, Scale

CalculatedBound = Literal[
    "exact", "chernoff", "hoeffding", "catoni", "kl", "mcallester", "quadratic", "thiemann"
]
TailBound = Literal["sub-gaussian", "sub-gamma", "second-moment"]
Bits = Annotated[int, Meta(ge=1, le=10**15)]


class CalculationProof(MethodProof, frozen=True, kw_only=True, tag="calculation"):
    """A bound on a loss in [0, 1] from its mean and KL, which is null if infinite.

    For "exact" and "chernoff" the KL is ln(1/prior mass) of one model, and "exact" has its count
    of `errors`. With `draws`, the mean was estimated from that many draws from the posterior, each
    scored on the whole sample. Ledger keys for that: "sampling upper" and "sampling lower". They
    have a tenth of δ, or the `sampling_delta` that the user declared. With `bits`, the KL is what
    one model of that description length is charged.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(CalculatedBound)

    bound: CalculatedBound
    risk: float
    kl: NonNegative | None
    errors: Count | None = None
    draws: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    sampling_delta: Positive | None = None
    bits: Bits | None = None

    def outlines(self) -> tuple[Outline, ...]:
        infinite = self.kl is None
        outline = Outline(
            predictor=self.family.predictor(
                randomised=not (self.bits or self.bound in PER_CANDIDATE)
            ),
            bound=self.bound,
            n=self.n,
            steps=(*["sampling"] * bool(self.draws), "concentration", "complexity"),
            kl_reason=f"infinite: {NO_SUPPORT}" if infinite else None,
            obstacle=NO_SUPPORT if infinite else None,
        )
        return (outline,)

    def own_premises(self) -> tuple[Premise, ...]:
        codes = ["supplied", *["kl-of-one"] * (self.bound in PER_CANDIDATE)]
        codes += ["unit-range" if self.errors is None else "zero-one"]
        drawn = [premise("supplied-draws", draws=self.draws)] if self.draws else []
        if self.sampling_delta:
            drawn.append(premise("sampling-first", delta=self.sampling_delta))
        return (*map(Premise, codes), *drawn, *_coded(self.bits), *super().own_premises())

    def purpose(self, key: str) -> str | None:
        if self.draws and key in ("sampling upper", "sampling lower"):
            return f"{SAMPLING_ERROR}, for the {key.split()[1]} bound"
        return super().purpose(key)


class TailProof(Direct, frozen=True, kw_only=True, tag="tails"):
    """A bound on an unbounded loss whose lower tail was declared, for every model in the prior.

    ln E exp(λ (risk − loss)) ≤ λ² `variance` / (2 (1 − `tail_scale` λ)), where `tail_scale` is 0
    unless the bound is "sub-gamma". `parameters` are the default λ's, or with `own_lambda` the
    user's. Ledger keys: "upper/0", "upper/1"... for each.

    With `single_draw`, `kl` is that draw's log density ratio, or 0 if that is more. Where `risk`
    was sampled, `estimate` has it rescaled from the range `scale`, and the key "sampling" pays.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(TailBound)

    bound: TailBound
    n: Count
    risk: float
    kl: NonNegative
    variance: Positive
    tail_scale: NonNegative
    parameters: tuple[Positive, ...]
    own_lambda: bool = False
    bits: Bits | None = None
    single_draw: bool = False
    prior_weight: Weight = 1.0
    estimate: Estimate | None = None
    scale: Scale | None = None

    def outlines(self) -> tuple[Outline, ...]:
        outline = Outline(
            predictor=self.family.predictor(randomised=not (self.bits or self.single_draw)),
            bound=self.bound,
            n=self.n,
            steps=(*["sampling"] * bool(self.estimate), "concentration", "complexity"),
            kl_reason=ONE_DRAW if self.single_draw else None,
        )
        return (outline,)

    def own_premises(self) -> tuple[Premise, ...]:
        tail = premise(self.bound, variance=self.variance, tail_scale=self.tail_scale)
        declared = self.parameters if self.own_lambda else ()
        return (
            Premise("supplied"),
            tail,
            *(premise("lambda-first", lam=lam) for lam in declared),
            *_coded(self.bits),
            *grid_premises(self.prior_weight),
            *([premise("range", **Mean(scale=self.scale).terms())] if self.scale else []),
        )

    def purpose(self, key: str) -> str | None:
        if key == "sampling" and self.estimate:
            return SAMPLING_ERROR
        return grid_purpose(key, self.bound, self.parameters)


def _coded(bits: int | None) -> tuple[Premise, ...]:
    return (premise("code-first", bits=bits),) if bits else ()
