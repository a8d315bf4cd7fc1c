"""Tempting mistakes. They show that the audit can catch a method that is wrong."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from riskcert import bounds
from riskcert.audit.adversary import Contender
from riskcert.audit.graded import graded_problems, t_interval
from riskcert.audit.posteriors import sampled_posterior
from riskcert.audit.problems import (
    Enumerated,
    Floats,
    Performance,
    Problem,
    Subject,
    best_of,
    chances_of_errors,
)
from riskcert.audit.stopping import watched_coin
from riskcert.audit.tables import fixed_size_problems

_HORIZONS = (100, 1000, 10000)


def _optimised_lambda(*, risk: Floats, kl: Floats, n: int, delta: float) -> object:
    lam = np.sqrt(8 * (kl - np.log(delta)) / n)
    return bounds.hoeffding(risk=risk, kl=kl, n=n, delta=delta, lam=lam)


def _optimised_c(*, risk: Floats | float, kl: Floats | float, n: int, delta: float) -> object:
    """The least of Catoni's bound over every C."""
    return bounds.kl_inverse_upper(risk, (kl - np.log(delta)) / n)


def _opposed_pair(delta: float) -> Performance:
    """Two examples z ~ Bernoulli(0.05), and two candidates with the losses z and 1 − z."""
    margins = []
    for ones, first in enumerate((0.81, 0.0, 0.0)):
        posterior = np.array([first, 1 - first])
        kl = bounds.kl_categorical(posterior=posterior, prior=[0.8, 0.2])
        risk = float(posterior @ [ones / 2, 1 - ones / 2])
        margins.append(_optimised_c(risk=risk, kl=kl, n=2, delta=delta) - posterior @ [0.05, 0.95])
    return Performance.of(np.array(margins), chances_of_errors(2, 0.05))


def _floored_losses(delta: float) -> Performance:
    """A loss of 0.99 with chance 0.03, whose sum is rounded down to a count of errors."""
    errors = np.arange(101) * 99 // 100
    upper = np.asarray(bounds.clopper_pearson(errors=errors, n=100, delta=delta))
    return Performance.of(upper - 0.99 * 0.03, chances_of_errors(100, 0.03))


def _prior_on_the_best(bound: partial[object], count: int) -> Enumerated:
    return best_of(count, 100, 0.5, lambda k, delta: bound(risk=k / 100, kl=0, n=100, delta=delta))


def pitfalls() -> list[Subject]:
    best_lambda, best_c = (
        Contender.of_function(_optimised_lambda),
        Contender.of_function(_optimised_c),
    )
    hoeffding = partial(bounds.hoeffding, lam=0.5)
    winner = best_of(
        100, 200, 0.3, lambda k, delta: bounds.clopper_pearson(errors=k, n=200, delta=delta)
    )
    failing: dict[str, Sequence[Problem]] = {
        "prior-from-sample": [_prior_on_the_best(hoeffding, m) for m in (10, 100, 1000)],
        "prior-from-sample-kl": [_prior_on_the_best(partial(bounds.pac_bayes_kl), 1000)],
        "uncorrected-winner": [winner],
        "watched-lambda": [watched_coin(best_lambda, horizon) for horizon in _HORIZONS],
        "watched-c": [watched_coin(best_c, horizon) for horizon in _HORIZONS],
        "optimised-c": [Enumerated("opposed pair", 2, _opposed_pair, delta=0.995)],
        "shared-draws": [sampled_posterior(declared_block=1)],
        "floored-losses": [Enumerated("rare loss of 0.99", 100, _floored_losses)],
        "t-interval": graded_problems(t_interval),
    }
    return [
        *(Subject(name, problems, "fails") for name, problems in failing.items()),
        Subject("optimised-lambda", fixed_size_problems(best_lambda), "unproved"),
    ]
