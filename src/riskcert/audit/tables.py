"""Problems with a table of fixed size: one candidate, two, many, and losses between 0 and 1."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from riskcert.audit.adversary import Contender, Samples
from riskcert.audit.problems import (
    Enumerated,
    Floats,
    Performance,
    Problem,
    Simulated,
    at_worst_risk,
    chances_of_errors,
)
from riskcert.certificate.records import Scale
from riskcert.evidence.blocks import to_block
from riskcert.evidence.histogram import Histogram
from riskcert.evidence.tally import Tally
from riskcert.rules.selection.priors import Prior

# `bound(losses=, delta=)` takes examples × samples.
RowsBound = Callable[..., Any]

_STEPS = 25

# Five candidates with a true risk of 0.1, from a rare large loss to a nearly constant one.
_LOSS_VALUES = np.array([0.0, 0.05, 0.15, 0.5, 0.99])
_LOSS_CHANCES = np.array(
    [
        [89 / 99, 0, 0, 0, 10 / 99],
        [0, 89 / 94, 0, 0, 5 / 94],
        [0.8, 0, 0, 0.2, 0],
        [1 / 3, 0, 2 / 3, 0, 0],
        [0, 0.5, 0.5, 0, 0],
    ]
)


def fixed_size_problems(bound: Contender, *, fractional: bool = True) -> list[Problem]:
    if bound.two_sided:
        return [one_candidate(bound), extremes(bound)]
    problems: list[Problem] = [one_candidate(bound), two_candidates(bound)]
    problems += [many_candidates(bound), extremes(bound)]
    return [*problems, fractional_losses(bound)] if fractional else problems


def one_candidate(bound: Contender, n: int = 60) -> Enumerated:
    def outcome(delta: float) -> Performance:
        errors = np.arange(n + 1)[:, None]
        samples = Samples.of_errors(errors, n, np.array([0.5]), Prior.uniform(1))
        upper, *gain = (bound.uppers(samples.side(s), delta, s)[0][:, 0] for s in bound.sides)
        return at_worst_risk(upper, 1 - gain[0] if gain else None)

    return Enumerated("one, worst risk", n, outcome)


def two_candidates(bound: Contender, n: int = 20) -> Enumerated:
    def outcome(delta: float) -> Performance:
        risks, prior = np.array([0.3, 0.6]), Prior.given([0.7, 0.3], "ab")
        errors = np.indices((n + 1, n + 1)).reshape(2, -1).T
        chances = np.outer(*(chances_of_errors(n, risk) for risk in risks)).ravel()
        return Performance.of(
            bound.margins(Samples.of_errors(errors, n, risks, prior), delta), chances
        )

    return Enumerated("two, unequal", n, outcome)


def many_candidates(bound: Contender, candidates: int = 20, n: int = 200) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        risks = np.full(candidates, 0.3)
        errors = rng.binomial(n, risks, (count, candidates))
        return bound.margins(Samples.of_errors(errors, n, risks, Prior.uniform(candidates)), delta)

    return Simulated(f"{candidates} equal", n, margins)


def extremes(bound: Contender, tried: int = 10_000, kept: int = 8, n: int = 200) -> Simulated:
    """The best and worst few of very many equal candidates: here the KL is most of the bound."""

    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        # Sorted uniform numbers have exponential gaps, and the middle ones add up to one gamma.
        ends = rng.gamma(
            [1] * kept + [tried + 1 - 2 * kept] + [1] * kept, size=(count, 2 * kept + 1)
        )
        ends = ends.cumsum(axis=1)
        errors = np.searchsorted(chances_of_errors(n, 0.3).cumsum(), ends[:, :-1] / ends[:, -1:])
        risks, prior = np.full(2 * kept, 0.3), Prior.uniform(2 * kept, tried)
        return bound.margins(Samples.of_errors(errors, n, risks, prior), delta)

    return Simulated(f"extremes of {tried}", n, margins)


def fractional_losses(bound: Contender, n: int = 100) -> Simulated:
    def margins(delta: float, rng: np.random.Generator, count: int) -> Floats:
        # Tallies add up, so a sample's is its counts times the tally of one row of each value.
        block = to_block(_LOSS_VALUES[None], Scale())
        one_row = Tally.of_rows(block.upper, block.steps).masses
        counts = rng.multinomial(n, _LOSS_CHANCES, (count, len(_LOSS_CHANCES)))
        risks = _LOSS_CHANCES @ _LOSS_VALUES
        histogram = Histogram.of_counts(block.upper[0], counts.reshape(-1, len(_LOSS_VALUES)), n)
        prior = Prior.uniform(len(risks))
        samples = Samples(np.full(count, n), counts @ one_row, risks, prior, histogram)
        return bound.margins(samples, delta)

    return Simulated(f"{len(_LOSS_CHANCES)} fractional", n, margins)


def graded_problems(bound: RowsBound) -> list[Problem]:
    return [
        _given_law("rare large loss", bound, (0.0, 0.1, 0.9), (0.6, 0.38, 0.02), 100),
        _given_law("close pair", bound, (0.0, 0.5, 1.0), (0.01, 0.96, 0.03), 100),
        _worst_law(bound, (0.0, 0.3, 1.0), 30),
    ]


def _outcomes(
    bound: RowsBound, values: Sequence[float], laws: Floats, n: int, delta: float
) -> list[Performance]:
    samples = np.array([(i, j, n - i - j) for i in range(n + 1) for j in range(n + 1 - i)])
    losses = np.array([np.repeat(values, counts) for counts in samples]).T
    uppers = bound(losses=losses, delta=delta)
    return [
        Performance.of(uppers - law @ values, stats.multinomial.pmf(samples, n, law))
        for law in laws
    ]


def _given_law(
    name: str, bound: RowsBound, values: Sequence[float], law: Sequence[float], n: int
) -> Enumerated:
    return Enumerated(name, n, lambda delta: _outcomes(bound, values, np.array([law]), n, delta)[0])


def _worst_law(bound: RowsBound, values: Sequence[float], n: int) -> Enumerated:
    shares = [(i, j, _STEPS - i - j) for i in range(_STEPS) for j in range(1, _STEPS - i)]
    laws = np.array(shares) / _STEPS
    return Enumerated(
        "three values, worst law", n, lambda delta: max(_outcomes(bound, values, laws, n, delta))
    )
