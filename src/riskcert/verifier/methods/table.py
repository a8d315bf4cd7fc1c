"""The verifier's own table of bounds. A name that is not here is neither issued nor verified."""

from collections.abc import Callable
from typing import NamedTuple

from flint import arb

from riskcert.verifier.methods import bets, formulas, gaffke, plans
from riskcert.verifier.methods.view import Setup, View


class BoundReplay(NamedTuple):
    upper: Callable[[Setup, View], arb]
    check_plan: Callable[[Setup], tuple[str, ...]]


REPLAYS = {
    "exact": BoundReplay(formulas.exact, plans.no_settings),
    "gaffke": BoundReplay(gaffke.gaffke, plans.no_settings),
    "chernoff": BoundReplay(formulas.chernoff, plans.no_settings),
    "tiered-betting": BoundReplay(bets.tiered, plans.tiers),
    "betting": BoundReplay(bets.betting, plans.bets),
    "hoeffding": BoundReplay(formulas.hoeffding, plans.grid),
    "catoni": BoundReplay(formulas.catoni, plans.grid),
    "kl": BoundReplay(formulas.kl, plans.one_event),
    "mcallester": BoundReplay(formulas.mcallester, plans.one_event),
    "quadratic": BoundReplay(formulas.quadratic, plans.one_event),
    "thiemann": BoundReplay(formulas.thiemann, plans.free_lambda),
    "coin-betting": BoundReplay(bets.coin_betting, plans.one_event),
}
