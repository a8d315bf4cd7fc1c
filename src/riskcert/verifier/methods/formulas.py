"""The bounds that need only a mean loss or a count of errors, in ball arithmetic."""

from collections.abc import Callable

from flint import arb

from riskcert.verifier import arithmetic
from riskcert.verifier.arithmetic import at_most_one
from riskcert.verifier.methods.view import Setup, View
from riskcert.verifier.replay import require


def exact(plan: Setup, view: View) -> arb:
    require(len(view.column) == 2, "the exact bound needs a 0-1 loss")
    level = plan.shares[view.side] * (-view.kl).exp()
    return arithmetic.binomial_upper(view.column[1], plan.n, level)


def chernoff(plan: Setup, view: View) -> arb:
    return arithmetic.kl_upper(view.risk, (view.kl - plan.shares[view.side].log()) / plan.n)


def hoeffding(plan: Setup, view: View) -> arb:
    return _least_on_grid(arithmetic.hoeffding, plan, view)


def catoni(plan: Setup, view: View) -> arb:
    return _least_on_grid(arithmetic.catoni, plan, view)


def _least_on_grid(formula: Callable[..., arb], plan: Setup, view: View) -> arb:
    on_grid = (
        formula(view.risk, view.kl, plan.n, plan.shares[f"{view.side}/{index}"], arb(point))
        for index, point in enumerate(plan.parameters)
    )
    return min(on_grid, default=arb(1))


def kl_budget(plan: Setup, view: View) -> arb:
    return arithmetic.kl_budget(view.kl, plan.n, plan.shares["both"])


def kl(plan: Setup, view: View) -> arb:
    return arithmetic.kl_upper(view.risk, kl_budget(plan, view))


def mcallester(plan: Setup, view: View) -> arb:
    return at_most_one(view.risk + (kl_budget(plan, view) / 2).sqrt())


def quadratic(plan: Setup, view: View) -> arb:
    half = kl_budget(plan, view) / 2
    return at_most_one(((view.risk + half).sqrt() + half.sqrt()) ** 2)


def thiemann(plan: Setup, view: View) -> arb:
    if not plan.parameters:
        return quadratic(plan, view)
    lam = arb(plan.parameters[0])
    require(lam < 2, "Thiemann's λ must be below 2")
    return at_most_one((view.risk + kl_budget(plan, view) / lam) / (1 - lam / 2))
