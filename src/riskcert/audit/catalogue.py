"""What the audit knows: each method that riskcert offers, the pitfalls, or a function of yours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.audit.adversary import Contender
from riskcert.audit.arrangements import arranged_methods, constant_seeds
from riskcert.audit.gates import gates
from riskcert.audit.gibbs import gibbs_draws
from riskcert.audit.models import model_methods
from riskcert.audit.pitfalls import pitfalls
from riskcert.audit.posteriors import posterior_calls
from riskcert.audit.problems import Floats, Subject
from riskcert.audit.public_calls import public_calls
from riskcert.audit.races import races
from riskcert.audit.sampling import sampling_methods, sampling_pitfalls
from riskcert.audit.stopping import watched_candidates, watched_coin
from riskcert.audit.tables import fixed_size_problems, graded_problems
from riskcert.errors import InputError
from riskcert.monitoring.tracker import anytime_method
from riskcert.rules.methods.table import BOUNDS


def subjects() -> list[Subject]:
    return [
        *_table_bounds(),
        *_functions(),
        *_watched(),
        *model_methods(),
        *public_calls(),
        *posterior_calls(),
        *gibbs_draws(),
        *gates(),
        *races(),
        *sampling_methods(),
        *arranged_methods(),
        *pitfalls(),
        *sampling_pitfalls(),
        *constant_seeds(),
    ]


def _table_bounds() -> Iterator[Subject]:
    for name, bound in BOUNDS.items():
        one_side, both = (Contender.named(name, two_sided=sides) for sides in (False, True))
        yield Subject(name, fixed_size_problems(one_side, fractional=not bound.zero_one_only))
        yield Subject(f"{name}-two-sided", fixed_size_problems(both))


def _functions() -> Iterator[Subject]:
    """The functions of `riskcert.bounds` that no table's certificate goes through."""
    functions = {
        "hoeffding-grid": Contender.of_function(bounds.hoeffding_grid),
        "hoeffding-interval": Contender.of_function(
            partial(bounds.hoeffding_two_sided, lam=0.6), two_sided=True
        ),
        "kl-interval": Contender.of_function(bounds.pac_bayes_kl_two_sided, two_sided=True),
    }
    for name, bound in functions.items():
        yield Subject(name, fixed_size_problems(bound))
    yield Subject("gaffke-rows", graded_problems(bounds.gaffke))


def _watched() -> Iterator[Subject]:
    monitor = Contender.of_method(lambda _, delta: anytime_method(delta), two_sided=True)
    coins = [watched_coin(monitor, 2000, risk) for risk in (0.5, 0.02)]
    yield Subject("monitor", [*coins, watched_candidates(monitor)])
    for name, function in {
        "anytime-hoeffding": partial(bounds.hoeffding, lam=0.3),
        "anytime-catoni": partial(bounds.catoni, c=0.3),
        "anytime-kl": partial(bounds.pac_bayes_kl, moment="2sqrt(n)"),
    }.items():
        yield Subject(name, [watched_coin(Contender.of_function(function), 10000)])


def subject_of(function: Callable[..., Any], *, anytime: bool) -> Subject:
    name = getattr(getattr(function, "func", function), "__name__", "function")

    def upper(**arguments: Any) -> Floats:
        try:
            found = np.asarray(function(**arguments), dtype=np.float64)
            if found.shape == arguments["risk"].shape:
                return found
        except Exception:
            pass  # Most likely it was written for single numbers. If not, it fails again below.
        columns = (column.tolist() for column in np.broadcast_arrays(*arguments.values()))
        rows = (dict(zip(arguments, row, strict=True)) for row in zip(*columns, strict=True))
        return np.array([_called(function, name, row) for row in rows])

    bound = Contender.of_function(upper)
    problems = fixed_size_problems(bound)
    if anytime:
        problems += [watched_coin(bound, 1000), watched_candidates(bound)]
    return Subject(name, problems)


def _called(function: Callable[..., Any], name: str, arguments: dict[str, float]) -> float:
    try:
        return float(function(**arguments))
    except Exception as error:
        shown = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        raise InputError(
            f"{name}({shown}) gave no bound: {type(error).__name__}: {error}. It must take these "
            "four keywords and return one number, an upper bound on the risk."
        ) from error
