"""One candidate whose loss has three values, with every sample enumerated."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from riskcert.audit.problems import Enumerated, Floats, Performance, Problem

# `bound(losses=, delta=)` takes examples × samples.
RowsBound = Callable[..., Any]

_STEPS = 25


def graded_problems(bound: RowsBound) -> list[Problem]:
    return [
        _given_law("rare large loss", bound, (0.0, 0.1, 0.9), (0.6, 0.38, 0.02), 100),
        _given_law("close pair", bound, (0.0, 0.5, 1.0), (0.01, 0.96, 0.03), 100),
        _worst_law(bound, (0.0, 0.3, 1.0), 30),
    ]


def t_interval(*, losses: Floats, delta: float) -> Any:
    """The mean plus Student's quantile times the standard error."""
    n = len(losses)
    return losses.mean(axis=0) + stats.t.isf(delta, n - 1) * losses.std(axis=0, ddof=1) / n**0.5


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
