"""Evidence for a finite set of candidates."""

from typing import Annotated, ClassVar, get_args

from msgspec import Meta

from riskcert.certificate.families import CANDIDATES, Family
from riskcert.certificate.grids import Tier
from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Outline
from riskcert.certificate.proofs.methods import PER_CANDIDATE, BoundName, MethodProof
from riskcert.certificate.quantities import OnSlice
from riskcert.certificate.records import (
    Count,
    Fraction01,
    NonNegative,
    Positive,
    Probability,
    Record,
)

Masses = tuple[Annotated[int, Meta(ge=0, le=2**63 - 1)], ...]


class Hint(Record, frozen=True, omit_defaults=True):
    """How Gaffke's bound was reached, so that the verifier need not search. Any hint is valid.

    It names a point, and the tilt, step and terms of the sum that bounds the tail there. With no
    terms, the point has a closed form. With `taken_back`, the rounding is subtracted from it.
    """

    taken_back: bool = False
    point: Fraction01 = 0.0
    tilt: NonNegative = 0.0
    step: NonNegative = 0.0
    terms: Annotated[int, Meta(ge=0, le=2**16)] = 0


class Weighed(Record, frozen=True, omit_defaults=True):
    """How losses with weights were made plain. The sample's figure is `loss` over `weight`.

    For a weight x in [0, 1], a loss ℓ became x·ℓ + (1 − x)·`fill`, in steps of 2^-30. A bound on
    those holds if it is at most the fill. For a ratio w, it became 1 − w·(1 − ℓ)/`scale`. The rows
    are worth as much as `effective` ones of equal weight. The bound without KL may have needed
    another fill.
    """

    loss: Annotated[int, Meta(ge=0)]
    weight: Annotated[int, Meta(ge=0)]
    effective: Count
    fill: Annotated[int, Meta(ge=0, le=2**30)] = 0
    scale: NonNegative = 0.0
    without_kl: "Counted | None" = None


class Counted(Record, frozen=True, omit_defaults=True):
    """Whole counts of losses that were rounded up to `knots`. All is in steps of 2^-30.

    `total` is the sum of the losses themselves. Take what was added to each, and one more 0:
    `scatter` is at least the root of their summed squared deviations from their mean.
    """

    knots: tuple[Annotated[int, Meta(ge=0, le=2**30)], ...]
    counts: tuple[Count, ...]
    total: Annotated[int, Meta(ge=0)]
    scatter: Annotated[int, Meta(ge=0)]
    hint: Hint = Hint()
    hint_without_kl: Hint = Hint()
    weighed: Weighed | None = None


class Candidate(Record, frozen=True, omit_defaults=True):
    """A candidate's prior mass and the integer summary of its column.

    `losses` holds masses on evenly spaced knots from 0 to 1: for a 0-1 loss, the counts of right
    and wrong rows. `gains` is the same for one minus the loss, and is there for lower bounds.
    Gaffke's bound has whole counts in their place.
    """

    name: str
    prior: Fraction01
    losses: Masses | Counted
    gains: Masses | Counted | None = None


class Mixture(Record, frozen=True, omit_defaults=True):
    """The posterior of one claim: `weights`, over their sum, on the candidates at `members`.

    The bets are those that coin-betting found; any would be valid.
    """

    members: tuple[Count, ...]
    weights: tuple[Positive, ...]
    upper_bet: Probability | None = None
    lower_bet: Probability | None = None


class UniformPrior(Record, frozen=True, tag="uniform", tag_field="origin"):
    tried: Annotated[int, Meta(ge=1, le=2**63 - 1)]


class GivenPrior(Record, frozen=True, tag="given", tag_field="origin"):
    """Weights that the user declared fixed before the data."""


class LearntPrior(Record, frozen=True, tag="learnt", tag_field="origin"):
    """Proportional to exp(-sharpness × total loss) on `n` units set aside by a seeded hash."""

    share: Probability
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    n: Count
    sharpness: Positive


PriorOrigin = UniformPrior | GivenPrior | LearntPrior


class SelectionProof(MethodProof, frozen=True, kw_only=True, tag="selection"):
    """One event for all candidates and mixtures, and the posterior of each claim drawn from it.

    Bets come with `weights` or `tiers`. With `anytime` they did not depend on n, and the claims
    hold at every n at once.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(BoundName)

    family: Family = CANDIDATES
    anytime: bool = False
    weights: tuple[Fraction01, ...] = ()
    tiers: tuple[Tier, ...] = ()
    prior: PriorOrigin
    candidate_count: Count
    candidates: tuple[Candidate, ...]
    posteriors: tuple[Mixture, ...]

    def effective(self, candidate: int) -> int | None:
        """For rows with weights, the number of equal ones that they are worth."""
        column = self.candidates[candidate].losses
        return column.weighed.effective if isinstance(column, Counted) and column.weighed else None

    def outlines(self) -> tuple[Outline, ...]:
        return tuple(map(self._outline, self.posteriors))

    def _outline(self, posterior: Mixture) -> Outline:
        members = [self.candidates[index] for index in posterior.members]
        kl_reason = obstacle = None
        if stranger := next((member for member in members if not member.prior), None):
            obstacle = f"the posterior has mass on {stranger.name!r}, to which the prior gives none"
            kl_reason = f"infinite: {obstacle}"
        elif self.bound in PER_CANDIDATE and len(members) > 1:
            kl_reason = "not used: the bound is the mean of the candidates' own bounds"
        names = [member.name for member in members]
        return Outline(
            predictor=self.family.predictor(randomised=len(names) > 1, names=names),
            bound=self.bound,
            n=self.n,
            kl_reason=kl_reason,
            obstacle=obstacle,
        )

    def own_premises(self) -> tuple[Premise, ...]:
        terms, of_table = self.quantity.terms(), self.family == CANDIDATES
        match self.prior:
            case UniformPrior(tried=tried):
                terms["tried"], codes = tried, ["tried" if tried > 1 else "not-picked"]
            case LearntPrior(seed=seed, n=rows):
                terms |= {"seed": seed, "rows": rows}
                codes = ["split-first", "prior-covers", *["prior-apart"] * of_table]
            case GivenPrior():
                codes = ["prior-first"]
        if self.anytime:
            codes += ["no-drift", "any-moment"]
        if of_table:
            alone = self.candidate_count == 1 and self.quantity.baseline is None
            codes += ["candidate-first" if alone else "candidates-first", "range", "in-range"]
        return (*(premise(code, **terms) for code in codes), *super().own_premises())

    def purpose(self, key: str) -> str | None:
        is_one_of_many = self.family.code in ("estimator", "carried") or isinstance(
            self.quantity, OnSlice
        )
        if is_one_of_many and key in ("upper", "lower"):
            # Such proofs are alike but for their quantities.
            about = f"the {self.quantity.topic()}"
            other_side = "above" if self.quantity.scores else "below"
            return about if key == "upper" else f"{about}, from {other_side}"
        if key == "draw" and self.family.code == "linear-centre":
            return "one draw of the weights, whose bound was no lower"
        return super().purpose(key)
