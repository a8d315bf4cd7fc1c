"""Evidence for one posterior over a continuous family of models."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from riskcert.certificate.proofs.base import NO_SUPPORT, Direct, Outline
from riskcert.certificate.records import Count, Fraction01, Positive, Record

CENTRE_LOST = "the classifier fitted on the rows set aside, whose bound was no lower"


class Sampling(Record, frozen=True):
    """The risk was estimated in `passes` passes, with one weight draw for each `block` rows."""

    passes: Annotated[int, Meta(ge=1, le=10**12)]
    block: Annotated[int, Meta(ge=1, le=10**12)]


class PosteriorProof(Direct, frozen=True, kw_only=True, tag="posterior"):
    """The kl or Catoni bound, for the randomised predictor or for one draw from the posterior.

    `divergence` is the KL, or with `single_draw` the log density ratio at the draw; null is
    infinite. `prior_weight` is the weight fixed in advance for the prior that it is measured from.
    Ledger keys: "theorem", and "sampling" where the risk was estimated.
    """

    bounds: ClassVar[tuple[str, ...]] = ("kl", "catoni")

    n: Count
    risk: Fraction01
    divergence: float | None
    bound: Literal["kl", "catoni"]
    c: Positive | None = None
    single_draw: bool = False
    prior_weight: Annotated[float, Meta(gt=0, le=1)] = 1.0
    sampling: Sampling | None = None

    def outlines(self) -> tuple[Outline, ...]:
        infinite, kl_reason = self.divergence is None, None
        if self.single_draw:
            kl_reason = "one draw is charged its log density ratio, not the KL"
        elif infinite:
            kl_reason = "the KL is infinite"
        sampled = ("sampling",) if self.sampling and self.n else ()
        outline = Outline(
            predictor=self.family.predictor(randomised=not self.single_draw),
            bound=self.bound,
            n=self.n,
            steps=(*sampled, "concentration", "complexity"),
            kl_reason=kl_reason,
            obstacle=NO_SUPPORT if infinite else None,
        )
        return (outline,)

    def purpose(self, key: str) -> str | None:
        sampled = {"sampling": "the error of sampling the posterior"} if self.sampling else {}
        if key == "centre" and self.family.code == "linear" and self.single_draw:
            return CENTRE_LOST
        return {"theorem": f"the {self.bound} bound", **sampled}.get(key)
