"""The one table of bounds. It feeds the help, the calculator, the audit and the report's curves."""

from numbers import Real

from riskcert.bounds import mcallester, quadratic
from riskcert.certificate.proofs.methods import UNEQUAL_MEANS
from riskcert.certificate.quantities import Macro, Quantity
from riskcert.errors import InputError, RiskcertError, refusal
from riskcert.evidence.summary import Summary
from riskcert.rules.methods import gaffke, pac_bayes, per_candidate
from riskcert.rules.methods.bound import Bound, Method, Setting
from riskcert.verifier.methods.table import REPLAYS

BOUNDS: dict[str, Bound] = {
    bound.name: bound
    for bound in (
        per_candidate.Exact(
            "exact", "Clopper-Pearson: what gaffke is, and is called, on 0-1 losses."
        ),
        gaffke.Gaffke("gaffke", "Exact for any bounded loss. The default for single candidates."),
        per_candidate.TieredBetting(
            "tiered-betting", "Bets for one candidate. Wider than gaffke, on older theory."
        ),
        per_candidate.Chernoff("chernoff", "One candidate, from its mean loss alone."),
        pac_bayes.Betting("betting", "Bets that gain from low variance. The default for mixtures."),
        pac_bayes.Hoeffding("hoeffding", "The classic PAC-Bayes bound, linear in the KL."),
        pac_bayes.Catoni("catoni", "Catoni's bound, never above Hoeffding's."),
        pac_bayes.Kl("kl", "PAC-Bayes-kl, which has no setting to fix."),
        pac_bayes.Relaxation("mcallester", "The square-root relaxation of kl.", mcallester),
        pac_bayes.Relaxation("quadratic", "A relaxation of kl that suits small risks.", quadratic),
        pac_bayes.Thiemann(
            "thiemann", "A relaxation of kl whose λ may depend on the data.", quadratic
        ),
        pac_bayes.CoinBetting("coin-betting", "The best bet in hindsight, never above kl."),
    )
}


def bound_named(name: str) -> Bound:
    if name not in BOUNDS:
        raise InputError(f"There is no bound called {name!r}. Choose from {', '.join(BOUNDS)}.")
    if name not in REPLAYS:
        raise RiskcertError(f"The verifier cannot replay {name!r}. This is a fault in riskcert.")
    return BOUNDS[name]


def default_bound(quantity: Quantity, summary: Summary) -> Bound:
    """Gaffke's bound wherever it holds, under its older name where the losses are 0-1.

    The two are one function of the losses, so looking at them to name it costs no δ.
    """
    if (macro := quantity.layer(Macro)) and macro.apart:
        return bound_named(UNEQUAL_MEANS[0])
    zero_one = quantity.mean.loss == "0-1" and summary.losses.is_zero_one
    return bound_named("exact" if zero_one else "gaffke")


def check_lambda(bound: Bound | None, lam: float | None) -> None:
    if lam is None:
        return
    if bound is None or bound.knob is None or not bound.takes_lambda:
        *others, last = (name for name, each in BOUNDS.items() if each.takes_lambda)
        raise refusal(
            "Only the {others} and {last} bounds take a λ. Name one with {bound=}, or leave λ out.",
            others=", ".join(others),
            last=last,
        )
    if not (isinstance(lam, Real) and 0 < float(lam) < bound.knob.limit):
        raise InputError(f"λ is {lam!r}. Give a number above 0 and below {bound.knob.limit}.")


def planned(bound: Bound, setting: Setting) -> Method:
    if setting.anytime and not bound.offers_anytime:
        raise InputError(f"The {bound.name} bound is not offered for all sample sizes at once.")
    return bound.plan(setting)
