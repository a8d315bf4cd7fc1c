"""Risk bounds as pure functions of numbers, for iid examples and a loss in [0, 1].

Arguments are scalars or arrays that broadcast; scalars give a float. Upper bounds and divergences
are rounded up and lower bounds down, so a result is never on the wrong side of the exact value.
Each module gives its family's derivation and the reason why its rounding is safe.
"""

from riskcert.bounds.bets import betting, catoni, fixed_bet
from riskcert.bounds.coin import coin_betting
from riskcert.bounds.divergences import kl_categorical, kl_gaussian
from riskcert.bounds.gaffke import gaffke
from riskcert.bounds.inverse import kl_inverse_lower, kl_inverse_upper
from riskcert.bounds.kl_family import (
    mcallester,
    pac_bayes_kl,
    pac_bayes_kl_two_sided,
    quadratic,
    thiemann,
)
from riskcert.bounds.linear import (
    gibbs_posterior,
    hoeffding,
    hoeffding_grid,
    hoeffding_in_expectation,
    hoeffding_lower,
    hoeffding_two_sided,
)
from riskcert.bounds.moments import xi
from riskcert.bounds.single import (
    chernoff_kl,
    clopper_pearson,
    clopper_pearson_lower,
    clopper_pearson_two_sided,
    occam,
    occam_kl,
)

__all__ = [
    "betting",
    "catoni",
    "chernoff_kl",
    "clopper_pearson",
    "clopper_pearson_lower",
    "clopper_pearson_two_sided",
    "coin_betting",
    "fixed_bet",
    "gaffke",
    "gibbs_posterior",
    "hoeffding",
    "hoeffding_grid",
    "hoeffding_in_expectation",
    "hoeffding_lower",
    "hoeffding_two_sided",
    "kl_categorical",
    "kl_gaussian",
    "kl_inverse_lower",
    "kl_inverse_upper",
    "mcallester",
    "occam",
    "occam_kl",
    "pac_bayes_kl",
    "pac_bayes_kl_two_sided",
    "quadratic",
    "thiemann",
    "xi",
]
