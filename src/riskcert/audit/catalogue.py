"""Everything that the audit knows: each method that riskcert offers, then the pitfalls."""

from collections.abc import Iterator
from functools import partial

from riskcert import bounds
from riskcert.audit.adversary import Contender
from riskcert.audit.choices import chosen_on_the_rows, unpaid_threshold
from riskcert.audit.derandomised import derandomised_methods
from riskcert.audit.gates import gate_pitfalls, gates
from riskcert.audit.graded import graded_problems
from riskcert.audit.judges import judged
from riskcert.audit.pitfalls import pitfalls
from riskcert.audit.posteriors import posterior_methods
from riskcert.audit.problems import Subject
from riskcert.audit.public_calls import public_calls
from riskcert.audit.stages import staged_methods
from riskcert.audit.stopping import watched_candidates, watched_coin
from riskcert.audit.tables import fixed_size_problems
from riskcert.monitoring.tracker import anytime_method
from riskcert.rules.methods.table import BOUNDS


def subjects() -> list[Subject]:
    return [
        *_table_bounds(),
        *_functions(),
        *_watched(),
        *posterior_methods(),
        *staged_methods(),
        *derandomised_methods(),
        *public_calls(),
        *chosen_on_the_rows(),
        judged(),
        *gates(),
        *pitfalls(),
        *gate_pitfalls(),
        unpaid_threshold(),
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
