"""Tempting mistakes. They show that the audit can catch a method that is wrong."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import stats

from riskcert import bounds
from riskcert.audit.adversary import Contender
from riskcert.audit.models import sampled_posterior
from riskcert.audit.problems import (
    Enumerated,
    Floats,
    Performance,
    Problem,
    Simulated,
    Subject,
    best_of,
    chances_of_errors,
)
from riskcert.audit.stopping import watched_coin
from riskcert.audit.tables import fixed_size_problems, graded_problems
from riskcert.bounds.crossing import crossing_chance

_HORIZONS = (100, 1000, 10000)
_RISK, _RATE = 0.3, 0.1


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


def _t_interval(*, losses: Floats, delta: float) -> object:
    """The mean plus Student's quantile times the standard error."""
    n = len(losses)
    return losses.mean(axis=0) + stats.t.isf(delta, n - 1) * losses.std(axis=0, ddof=1) / n**0.5


def _slices_at_whole_delta(delta: float, rng: np.random.Generator) -> float:
    """Reading a worst-of's guides as claims."""
    errors = rng.binomial(150, _RISK, 10)
    return float(np.min(bounds.clopper_pearson(errors=errors, n=150, delta=delta))) - _RISK


def _translations_dealt_apart(delta: float, rng: np.random.Generator) -> float:
    """The same questions in thirty languages, dealt as if they were independent tasks."""
    copies = np.tile(rng.random(600) < _RISK, (30, 1))
    hands = rng.permuted(copies, axis=1).mean(axis=0)
    return float(bounds.gaffke(losses=hands, delta=delta)) - _RISK


def _each_at_full_delta(delta: float, n: int = 400) -> Performance:
    """Every threshold is just bad, and each gets the exact test of a single one."""
    sizes = np.arange(1, n + 1)
    allowed = stats.binom.ppf(delta, sizes, _RATE).astype(int) - 1
    firsts = np.flatnonzero(np.diff(allowed, prepend=-1))
    corners = [(int(allowed[at]), int(sizes[at] - allowed[at])) for at in firsts]
    return Performance(crossing_chance(corners, _RATE, delta), 0.0)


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
        "t-interval": graded_problems(_t_interval),
        "guides-as-claims": [Simulated.singly("10 equal slices", 1500, _slices_at_whole_delta, 1)],
        "shared-questions": [
            Simulated.singly("30 translations", 18000, _translations_dealt_apart, 2)
        ],
        "unpaid-threshold": [Enumerated("all just bad", 400, _each_at_full_delta)],
    }
    return [
        *(Subject(name, problems, "fails") for name, problems in failing.items()),
        Subject("optimised-lambda", fixed_size_problems(best_lambda), "unproved"),
    ]
