"""Evidence for a draw from the Gibbs posterior, by sequential Monte Carlo."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from riskcert.certificate.families import Family
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Direct, Outline
from riskcert.certificate.proofs.methods import grid_purpose
from riskcert.certificate.proofs.posterior import range_premises
from riskcert.certificate.records import Count, Fraction01, NonNegative, Positive

GIBBS = Family("gibbs")


class GibbsProof(Direct, frozen=True, kw_only=True, tag="gibbs"):
    """R ≤ (1 − (Ẑδ)^(1/n))/u with u = 1 − exp(−λ), for one final particle or for their mixture.

    `parameters` are the default λ's, or with `own_lambda` the user's, and the run ended at the one
    at `chosen`. `log_z` is ln Ẑ. The predictor's `risk` and `log_loss`, the mean of −ln(1 − u·loss)
    rounded up, only describe it. The sampler's settings let it be run again from the seed.
    Ledger keys: "upper/0", "upper/1"... for each λ.
    """

    bounds: ClassVar[tuple[str, ...]] = ("gibbs",)

    n: Count
    parameters: tuple[Positive, ...]
    own_lambda: bool
    single_draw: bool
    particles: Annotated[int, Meta(ge=2, le=10**12)]
    moves: Count
    vectorised: bool
    proposal: Literal["none", "symmetric", "ratio"]
    chosen: Count = 0
    log_z: Annotated[float, Meta(le=0)] = 0.0
    risk: Fraction01 = 0.0
    log_loss: NonNegative = 0.0

    def outlines(self) -> tuple[Outline, ...]:
        outline = Outline(
            predictor=self.family.predictor(randomised=not self.single_draw),
            bound="gibbs",
            n=self.n,
            kl_reason="not used: the bound follows from the sampler's mean weights",
        )
        return (outline,)

    def own_premises(self) -> tuple[Premise, ...]:
        own = [] if self.proposal == "none" else [Premise(f"proposal-{self.proposal}")]
        declared = self.parameters if self.own_lambda else ()
        first = [premise("lambda-first", lam=lam) for lam in declared]
        return (Premise("gibbs-inputs"), *own, *first, *range_premises(self))

    def purpose(self, key: str) -> str | None:
        return grid_purpose(key, "gibbs", self.parameters)
