"""The bounds that a selection or a calculation may name, and the record of how one was set up."""

from typing import Literal, get_args

from riskcert.certificate.premises import Premise, premise
from riskcert.certificate.proofs.base import Direct
from riskcert.certificate.records import Count, Positive

PerCandidateBound = Literal["exact", "gaffke", "chernoff", "tiered-betting"]
PosteriorBound = Literal[
    "betting", "hoeffding", "catoni", "kl", "mcallester", "quadratic", "thiemann", "coin-betting"
]
BoundName = Literal[PerCandidateBound, PosteriorBound]
Side = Literal["upper", "lower"]

PER_CANDIDATE: tuple[str, ...] = get_args(PerCandidateBound)
"""These bound each candidate at δ × its prior mass, and a mixture by the mean of those bounds."""

UNEQUAL_MEANS = ("tiered-betting", "chernoff")
"""These also bound the average of unequal expectations, of independent units.

A fixed bet's expected wealth is a product with a factor linear in each, so equal ones are worst.
"""

WHOLE_COUNTS = ("gaffke",)
"""These need each loss counted whole at a knot. The others share it between two knots."""


def grid_purpose(key: str, bound: str, points: tuple[float, ...]) -> str | None:
    """For the keys "upper/0", "upper/1"... and "lower/0"..., one for each point of a grid."""
    keys = {f"{side}/{at}": point for side in get_args(Side) for at, point in enumerate(points)}
    if key not in keys:
        return None
    symbol = "C" if bound == "catoni" else "λ"
    return f"{key.partition('/')[0]} bounds at {symbol} = {keys[key]:.4g} ({bound})"


class MethodProof(Direct, frozen=True, kw_only=True):
    """A proof by a named bound, whose `parameters` were fixed before the data.

    They are the default grid or bets for its n and δ, or with `own_lambda` one λ or C that the user
    declared. Ledger keys: "upper" and "lower"; "upper/0", "upper/1"... on a grid; "both" for the
    kl family.
    """

    bound: BoundName
    n: Count
    two_sided: bool
    parameters: tuple[Positive, ...] = ()
    own_lambda: bool = False

    def own_premises(self) -> tuple[Premise, ...]:
        declared = self.parameters if self.own_lambda else ()
        return tuple(premise("lambda-first", lam=lam) for lam in declared)

    def purpose(self, key: str) -> str | None:
        if key == "both":
            return f"the {self.bound} bound, whose one event covers both sides"
        if key in get_args(Side):
            return f"{key} bounds for all candidates ({self.bound})"
        return grid_purpose(key, self.bound, self.parameters)
