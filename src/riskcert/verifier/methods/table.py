"""The verifier's own table of bounds. A name that is not here is neither issued nor verified.

Beside each bound stands the check that its bets, grid and shares are those that n, δ and the prior
give. Each check returns what it had to take on trust.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from flint import arb

from riskcert.verifier import defaults
from riskcert.verifier.methods import bets, formulas, gaffke
from riskcert.verifier.methods.view import Setup, View
from riskcert.verifier.replay import require, require_default

_TRUSTED = ("the bets or grid, which were planned from the whole prior",)


def no_settings(plan: Setup) -> tuple[str, ...]:
    _require_only(plan)
    _per_side(plan)
    return ()


def one_event(plan: Setup) -> tuple[str, ...]:
    _require_only(plan)
    return ()


def free_lambda(plan: Setup) -> tuple[str, ...]:
    _require_only(plan, "parameters")
    require(len(plan.parameters) <= 1, "this bound has one λ at most")
    return ()


def grid(plan: Setup) -> tuple[str, ...]:
    _require_only(plan, "parameters", "own_lambda")
    places = range(len(plan.parameters))
    upper, *lower = ([plan.shares.stated(f"{side}/{at}") for at in places] for side in plan.sides)
    for shares in lower:
        require_default(shares, upper, "the two sides' shares")
    if plan.own_lambda:
        require(len(plan.parameters) == 1, "more than one λ is declared")
        return ()
    require(len(plan.parameters) > 0, "the grid is empty")
    if (ladder := _ladder(plan, math.fsum(upper))) is None:
        return _TRUSTED
    require_ladder(plan.parameters, upper, ladder)
    return ()


def weighed_bets(plan: Setup) -> tuple[str, ...]:
    _require_only(plan, "parameters", "weights", "anytime")
    if (ladder := _ladder(plan, _per_side(plan))) is None:
        return _TRUSTED
    require_default(plan.parameters, [defaults.as_bet(point) for point, _ in ladder], "the bets")
    require_default(plan.weights, [weight for _, weight in ladder], "the bets' weights")
    return ()


def tiers(plan: Setup) -> tuple[str, ...]:
    _require_only(plan, "parameters", "tiers")
    delta = _per_side(plan)
    if plan.typical_kl is None:
        return _TRUSTED
    planned_bets, planned = defaults.bets_in_tiers(plan.n, delta, plan.typical_kl)
    require_default(plan.parameters, planned_bets, "the bets")
    require(
        len(plan.tiers) == len(planned)
        # A ceiling is written to four digits, the last of which may differ between platforms.
        and all(
            given.first == own.first and math.isclose(given.ceiling, own.ceiling, rel_tol=1.1e-3)
            for given, own in zip(plan.tiers, planned, strict=True)
        ),
        "the tiers are not those that n and δ give, so they may have been tuned on the data",
    )
    return ()


def require_ladder(points: tuple[float, ...], shares: list[float], ladder: defaults.Rungs) -> None:
    require_default(points, [point for point, _ in ladder], "the points of the grid")
    total = math.fsum(shares)
    require_default(shares, [total * weight for _, weight in ladder], "the grid's shares")


def _ladder(plan: Setup, delta: float) -> defaults.Rungs | None:
    if plan.anytime:
        return defaults.ANYTIME_RUNGS
    if plan.typical_kl is None:
        return None
    return defaults.rungs(plan.n, delta, plan.typical_kl, even=plan.paired)


def _per_side(plan: Setup) -> float:
    plan.shares.require_split(dict.fromkeys(plan.sides, 1))
    return plan.shares.stated("upper")


def _require_only(plan: Setup, *used: str) -> None:
    require("anytime" in used or not plan.anytime, "this bound holds at one n only")
    for name in ("parameters", "weights", "tiers", "own_lambda"):
        require(name in used or not getattr(plan, name), f"this bound has no use for {name}")


class BoundReplay(NamedTuple):
    upper: Callable[[Setup, View], arb]
    check_plan: Callable[[Setup], tuple[str, ...]]


REPLAYS = {
    "exact": BoundReplay(formulas.exact, no_settings),
    "gaffke": BoundReplay(gaffke.gaffke, no_settings),
    "chernoff": BoundReplay(formulas.chernoff, no_settings),
    "tiered-betting": BoundReplay(bets.tiered, tiers),
    "betting": BoundReplay(bets.betting, weighed_bets),
    "hoeffding": BoundReplay(formulas.hoeffding, grid),
    "catoni": BoundReplay(formulas.catoni, grid),
    "kl": BoundReplay(formulas.kl, one_event),
    "mcallester": BoundReplay(formulas.mcallester, one_event),
    "quadratic": BoundReplay(formulas.quadratic, one_event),
    "thiemann": BoundReplay(formulas.thiemann, free_lambda),
    "coin-betting": BoundReplay(bets.coin_betting, one_event),
}
