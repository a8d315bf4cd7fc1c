"""Evidence for a finite set of candidates."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, get_args

from msgspec import Meta

from riskcert.certificate.records import (
    Count,
    Fraction01,
    Positive,
    Predictor,
    Probability,
    Proof,
    Record,
)

BoundName = Literal[
    "exact",
    "chernoff",
    "tiered-betting",
    "betting",
    "hoeffding",
    "catoni",
    "kl",
    "mcallester",
    "quadratic",
    "thiemann",
    "coin-betting",
]
Masses = tuple[Annotated[int, Meta(ge=0, le=2**63 - 1)], ...]


class Candidate(Record, frozen=True, omit_defaults=True):
    """A candidate's prior mass and the integer summary of its column.

    `losses` holds masses on evenly spaced knots from 0 to 1: for a 0-1 loss, the counts of right
    and wrong rows. `gains` is the same for one minus the loss, and is there for lower bounds.
    """

    name: str
    prior: Fraction01
    losses: Masses
    gains: Masses | None = None


class Mixture(Record, frozen=True, omit_defaults=True):
    """The posterior of one claim: `weights`, over their sum, on the candidates at `members`.

    The bets are those that coin-betting found; any would be valid.
    """

    members: tuple[Count, ...]
    weights: tuple[Positive, ...]
    upper_bet: Probability | None = None
    lower_bet: Probability | None = None


class Tier(Record, frozen=True):
    """Risks above the tier before and up to `ceiling` are tested by every second bet from `first`.

    The stakes on those bets are in the ratio 1 : 1/4 : 1/9 and so on, each as a whole number of
    millionths, rounded down.
    """

    ceiling: Fraction01
    first: Count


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

ZERO_ONE_PREMISE = "The loss is 0-1: each result is right or wrong, with nothing in between."


def prior_premises(origin: PriorOrigin, unit: str, noun: str = "candidate") -> tuple[str, ...]:
    match origin:
        case UniformPrior(tried=1):
            return (f"The {noun} was not picked from among others on these {unit}s.",)
        case UniformPrior(tried=tried):
            return (f"At most {tried} {noun}s were tried on these {unit}s.",)
        case LearntPrior(seed=seed):
            return (
                f"The split's share and its seed ({seed}) were fixed in advance.",
                f"The prior covers every {noun} that was tried on these {unit}s.",
            )
        case GivenPrior():
            return (f"The prior was fixed without looking at these {unit}s.",)


def table_predictor(names: Sequence[str]) -> Predictor:
    """What a certificate for a table calls a posterior on these candidates, word for word."""
    if len(names) == 1:
        return Predictor("fixed", f"the candidate {names[0]}", names[0])
    return Predictor(
        "randomised", f"a mixture of {len(names)} candidates (one drawn for each input)"
    )


class SelectionProof(Proof, frozen=True, kw_only=True, tag="selection"):
    """One event for all candidates and mixtures, and the posterior of each claim drawn from it.

    `parameters` were fixed before the data: a grid of λ or C, or bets with `weights` or `tiers`.
    With `anytime` they did not depend on n either, and the claims hold at every n at once.
    Ledger keys: "upper" and "lower"; "upper/0", "upper/1"... on a grid; "both" for the kl family.
    """

    bounds: ClassVar[tuple[str, ...]] = get_args(BoundName)

    bound: BoundName
    n: Count
    two_sided: bool
    anytime: bool = False
    parameters: tuple[Positive, ...] = ()
    weights: tuple[Fraction01, ...] = ()
    tiers: tuple[Tier, ...] = ()
    prior: PriorOrigin
    candidate_count: Count
    candidates: tuple[Candidate, ...]
    posteriors: tuple[Mixture, ...]

    def premises(self, unit: str) -> tuple[str, ...]:
        zero_one = (ZERO_ONE_PREMISE,) if self.bound == "exact" else ()
        return (*prior_premises(self.prior, unit), *zero_one)
