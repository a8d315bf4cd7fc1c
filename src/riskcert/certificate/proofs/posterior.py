"""Evidence for one posterior over a continuous family of models."""

from typing import Annotated, ClassVar, Literal, get_args

from msgspec import Meta

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import NO_SUPPORT, Direct, Outline
from riskcert.certificate.proofs.methods import MethodProof, PosteriorBound
from riskcert.certificate.proofs.selection import Counted
from riskcert.certificate.records import Count, Fraction01, Positive, Record

CENTRE_LOST = "the classifier fitted on the rows set aside, whose bound was no lower"
SAMPLING_ERROR = "the error of sampling the posterior"
ONE_DRAW = "one draw is charged its log density ratio, not the KL"
BETTING_BOUNDS = ("betting", "coin-betting")

Weight = Annotated[float, Meta(gt=0, le=1)]
Statistic = Literal["upper", "lower", "upper squares", "lower squares"]
"""The loss in [0, 1], one minus it, and their squares: what each side's bound is made from."""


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
    prior_weight: Weight = 1.0
    sampling: Sampling | None = None
    pairing: Pairing | None = None

    @property
    def sampled(self) -> bool:
        return bool(self.sampling or self.pairing)

    def outlines(self) -> tuple[Outline, ...]:
        return (_outline(self, sampled=self.sampled and self.n > 0),)

    def purpose(self, key: str) -> str | None:
        if key == "centre" and self.family.code == "linear" and self.single_draw:
            return CENTRE_LOST
        sampled = {"sampling": SAMPLING_ERROR} if self.sampled else {}
        return {"theorem": f"the {self.bound} bound", **sampled}.get(key)


class Estimate(Record, frozen=True):
    """A statistic's mean over the posterior and the sample: sampled in one way, or else counted."""

    mean: Fraction01
    sampling: Sampling | None = None
    pairing: Pairing | None = None

    @property
    def record(self) -> Sampling | Pairing | None:
        return self.pairing or self.sampling


class DrawnProof(MethodProof, frozen=True, kw_only=True, tag="drawn"):
    """Any bound for posteriors, from draws that the user's own function scored.

    `divergence`, `single_draw` and `prior_weight` are as in a "posterior" proof. "betting" stakes
    equally on bets that n gives, and "coin-betting" lists in `witnesses` the bet that each side
    used. Both gain from the mean squares, if `estimates` has them. Further ledger keys: "sampling"
    and the name of an estimate, for each that was sampled.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(PosteriorBound)

    bound: PosteriorBound
    estimates: dict[Statistic, Estimate]
    divergence: float | None
    single_draw: bool = False
    prior_weight: Weight = 1.0
    witnesses: tuple[Fraction01, ...] = ()

    def outlines(self) -> tuple[Outline, ...]:
        return (_outline(self, sampled=not self.single_draw),)

    def own_premises(self) -> tuple[Premise, ...]:
        return (*super().own_premises(), *grid_premises(self.prior_weight), *range_premises(self))

    def purpose(self, key: str) -> str | None:
        if not self.single_draw and key in [f"sampling {name}" for name in self.estimates]:
            _, side, *squares = key.split()
            return f"{SAMPLING_ERROR}{' for the squared losses' * len(squares)} ({side} bound)"
        if key in ("upper", "lower"):
            return f"the {key} bound ({self.bound})"
        return super().purpose(key)


def range_premises(proof: Direct) -> tuple[Premise, ...]:
    """The range of the user's own loss function can only be declared."""
    scale = proof.quantity.mean.scale
    return (premise("loss-range", low=scale.low, high=scale.high),) if scale else ()


def grid_premises(prior_weight: float) -> tuple[Premise, ...]:
    return (premise("grid-of-priors", weight=prior_weight),) if prior_weight < 1 else ()


def _outline(proof: PosteriorProof | DrawnProof, *, sampled: bool) -> Outline:
    infinite = proof.divergence is None
    return Outline(
        predictor=proof.family.predictor(randomised=not proof.single_draw),
        bound=proof.bound,
        n=proof.n,
        steps=(*["sampling"] * sampled, "concentration", "complexity"),
        kl_reason=ONE_DRAW if proof.single_draw else "the KL is infinite" if infinite else None,
        obstacle=NO_SUPPORT if infinite else None,
    )
