"""Fixing a bound, its grid and its shares of δ from n, δ and the prior alone.

Nothing here sees a loss, which is what makes these choices free.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds import kl_inverse_upper
from riskcert.bounds.rounding import ratio_down, share_of
from riskcert.certificate.proofs.selection import BoundName, SelectionProof, Tier
from riskcert.certificate.records import Assumption, LedgerEntry
from riskcert.errors import InputError
from riskcert.rules.assembly import declared

Side = Literal["upper", "lower"]

OCCAM_BOUNDS = ("exact", "chernoff", "tiered-betting")
GRID_BOUNDS = ("hoeffding", "catoni")
KL_BOUNDS = ("kl", "mcallester", "quadratic", "thiemann", "coin-betting")
_FUNCTION_NAMES = {
    "pac-bayes-kl": "kl",
    "clopper-pearson": "exact",
    "occam": "exact",
    "chernoff-kl": "chernoff",
    "occam-kl": "chernoff",
}

# The first C suits a variance near 1/4, the most common and most costly case, and gets most of
# the weight. Each later one suits a variance about a third of the one before.
_FIRST_C = 1.25
_C_RATIO = 1.8
_LARGEST_C = 3.5
_ABOVE_CHERNOFF = 1.08
_TIER_RATIO = 1.35
_ALL_IN_C = 6.0
# Bets for every n up to about 10^8. A saved monitor resumes on these, so they must never change.
_ANYTIME_LADDER = ([2.0**power for power in range(-11, 3)], [1] * 14)
_COIN_BETS = -np.expm1(-np.geomspace(1e-5, 20, 240))


@dataclass(frozen=True)
class Method:
    """`parameters` are λ, C or bets; `weights` are the bets' weights."""

    bound: BoundName
    two_sided: bool
    parameters: tuple[float, ...]
    weights: tuple[float, ...]
    shares: tuple[LedgerEntry, ...]
    tiers: tuple[Tier, ...] = ()

    def deltas(self, side: Side) -> NDArray[np.float64]:
        """The shares that one side may use: one for each point of a grid, or else just one."""
        mine = (side, "both")
        return np.array([share.delta for share in self.shares if share.key.split("/")[0] in mine])

    @property
    def bets(self) -> NDArray[np.float64]:
        """The bets whose log losses the bound needs."""
        if self.bound == "coin-betting":
            return _COIN_BETS
        return np.array(self.parameters if self.bound.endswith("betting") else ())


def standard_name(bound: str) -> str:
    """A bound may also be called by the name of its function in `riskcert.bounds`."""
    name = str(bound).lower().replace("_", "-")
    return _FUNCTION_NAMES.get(name, name)


def checked_bound(bound: str | None, lam: float | None) -> BoundName | None:
    bound = None if bound is None else standard_name(bound)
    if bound is not None and bound not in SelectionProof.bounds:
        raise InputError(
            f"There is no bound called {bound!r}. Choose from {', '.join(SelectionProof.bounds)}."
        )
    if lam is not None:
        if bound not in (*GRID_BOUNDS, "thiemann"):
            raise InputError(
                "Only the hoeffding, catoni and thiemann bounds take a λ. "
                "Name one with --bound, or leave λ out."
            )
        limit = 2 if bound == "thiemann" else math.inf
        if not (isinstance(lam, Real) and 0 < float(lam) < limit):
            raise InputError(f"λ is {lam!r}. Give a number above 0 and below {limit}.")
    return cast("BoundName | None", bound)


def bet_ladder(n: int, delta: float, kl: float) -> tuple[list[float], list[int]]:
    """Values of C, or of Hoeffding's λ, that cover every variance, with whole-number weights."""
    ladder = [min(_FIRST_C * math.sqrt(8 * (kl - math.log(delta)) / max(n, 1)), _LARGEST_C)]
    while ladder[-1] < _LARGEST_C:
        ladder.append(ladder[-1] * _C_RATIO)
    return ladder, falling_weights(len(ladder))


def falling_weights(count: int) -> list[int]:
    return [10**6 // rung**2 for rung in range(1, count + 1)]


def _tiered_bets(n: int, delta: float, kl: float) -> tuple[tuple[float, ...], tuple[Tier, ...]]:
    """Each tier starts at about the bet with which Chernoff's bound would refute its risks.

    That keeps the bound close to Chernoff's on the worst losses; its larger bets gain on others.
    """
    logits = np.arange(-32, 6, 0.02)
    risks = kl_inverse_upper(1 / (1 + np.exp(-logits)), (kl - math.log(delta)) / max(n, 1))
    with np.errstate(divide="ignore"):
        chernoff = np.log(risks / (1 - risks)) - logits
    chernoff = np.clip(_ABOVE_CHERNOFF * chernoff, 1e-9, _ALL_IN_C)
    rungs = np.rint(np.log(chernoff / chernoff.min()) / math.log(_TIER_RATIO)).astype(int)
    bets = -np.expm1(-chernoff.min() * _TIER_RATIO ** np.arange(rungs.max() + 1))
    ends = np.flatnonzero(np.diff(rungs))
    tiers = [Tier(float(f"{risks[end]:.4g}"), int(rungs[end])) for end in ends]
    return tuple(bets.tolist()), (*tiers, Tier(1.0, int(rungs[-1])))


def choose_method(
    bound: BoundName,
    *,
    n: int,
    delta: float,
    typical_kl: float,
    two_sided: bool,
    lam: float | None,
    anytime: bool = False,
    paired: bool = False,
) -> Method:
    if anytime and bound != "betting":
        raise InputError("Only the betting bound is offered for all sample sizes at once.")
    sides: tuple[Side, ...] = ("upper", "lower") if two_sided else ("upper",)
    if bound in KL_BOUNDS:
        share = LedgerEntry(delta, "both", f"the {bound} bound, whose one event covers both sides")
        return Method(bound, two_sided, () if lam is None else (float(lam),), (), (share,))

    per_side = share_of(delta, 1, len(sides))
    shares = tuple(
        LedgerEntry(per_side, side, f"{side} bounds for all candidates ({bound})") for side in sides
    )
    if bound == "tiered-betting":
        bets, tiers = _tiered_bets(n, per_side, typical_kl)
        return Method(bound, two_sided, bets, (), shares, tiers)
    if bound in OCCAM_BOUNDS:
        return Method(bound, two_sided, (), (), shares)

    points, weights = _ANYTIME_LADDER if anytime else bet_ladder(n, per_side, typical_kl)
    if paired:  # two models may disagree on any share of the rows, so no variance is favoured
        weights = [1] * len(points)
    if bound == "betting":
        bets = tuple(-math.expm1(-c) for c in points)
        stakes = tuple(ratio_down(weight, sum(weights)) for weight in weights)
        return Method(bound, two_sided, bets, stakes, shares)

    if lam is not None:
        points, weights = [float(lam)], [1]
    grid = [
        share for side in sides for share in grid_shares(side, per_side, points, weights, bound)
    ]
    return Method(bound, two_sided, tuple(points), (), tuple(grid))


def grid_shares(
    side: Side, delta: float, points: list[float], weights: list[int], bound: str
) -> tuple[LedgerEntry, ...]:
    symbol = "C" if bound == "catoni" else "λ"
    return tuple(
        LedgerEntry(
            share_of(delta, weight, sum(weights)),
            f"{side}/{index}",
            f"{side} bounds at {symbol} = {point:.4g} ({bound})",
        )
        for index, (point, weight) in enumerate(zip(points, weights, strict=True))
    )


def fixed_in_advance(lam: float) -> Assumption:
    return declared(f"λ = {lam:g} was fixed in advance, before the data were seen.")
