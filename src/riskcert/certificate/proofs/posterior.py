"""Evidence for one posterior over a continuous family of models."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from riskcert.certificate.proofs.base import NO_SUPPORT, Direct, Outline
from riskcert.certificate.proofs.selection import Counted
from riskcert.certificate.records import Count, Fraction01, Positive, Record

CENTRE_LOST = "the classifier fitted on the rows set aside, whose bound was no lower"


class Sampling(Record, frozen=True):
    """The risk was estimated in `passes` passes, with one weight draw for each `block` rows."""

    passes: Annotated[int, Meta(ge=1, le=10**12)]
    block: Annotated[int, Meta(ge=1, le=10**12)]


class Pairing(Record, frozen=True):
    """The risk was estimated as `reference`, the mean of fixed losses, plus a sampled difference.

    Each draw had weights of its own and scored `block` rows, each equally likely to be any row.
    With d the mean of its losses minus the fixed ones there, `changes` counts (1 + d)/2. The draws
    are independent and alike, so Gaffke's bound covers their mean.
    """

    reference: Fraction01
    changes: Counted
    block: Annotated[int, Meta(ge=1, le=10**12)]

    @property
    def draws(self) -> int:
        return sum(self.changes.counts)


class PosteriorProof(Direct, frozen=True, kw_only=True, tag="posterior"):
    """The kl, Catoni or betting bound, for the randomised predictor or for one draw from it.

    `divergence` is the KL, or with `single_draw` the log density ratio at the draw; null is
    infinite. `prior_weight` is the weight fixed in advance for the prior that it is measured from.
    Ledger keys: "theorem", and "sampling" where the risk was estimated, by `sampling` or `pairing`.
    """

    bounds: ClassVar[tuple[str, ...]] = ("kl", "catoni", "betting")

    n: Count
    risk: Fraction01
    divergence: float | None
    bound: Literal["kl", "catoni", "betting"]
    c: Positive | None = None
    single_draw: bool = False
    prior_weight: Annotated[float, Meta(gt=0, le=1)] = 1.0
    sampling: Sampling | None = None
    pairing: Pairing | None = None

    @property
    def sampled(self) -> bool:
        return bool(self.sampling or self.pairing)

    def outlines(self) -> tuple[Outline, ...]:
        infinite, kl_reason = self.divergence is None, None
        if self.single_draw:
            kl_reason = "one draw is charged its log density ratio, not the KL"
        elif infinite:
            kl_reason = "the KL is infinite"
        sampled = ("sampling",) if self.sampled and self.n else ()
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
        if key == "centre" and self.family.code == "linear" and self.single_draw:
            return CENTRE_LOST
        sampled = {"sampling": "the error of sampling the posterior"} if self.sampled else {}
        return {"theorem": f"the {self.bound} bound", **sampled}.get(key)
