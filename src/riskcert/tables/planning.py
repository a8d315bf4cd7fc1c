"""How many examples are needed, and what bound to expect from a given number."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincc

from riskcert import bounds
from riskcert.bounds.rounding import ratio_down
from riskcert.errors import InputError
from riskcert.rules.budget import Budget, checked_count

Counts = NDArray[np.int64]
BoundAt = Callable[[Counts, Counts], NDArray[np.float64]]

_MOST_EXAMPLES = 10**10
# The chance of success is a sawtooth in n. This many teeth before the bisection's are tried too.
_TEETH = 32


@dataclass(frozen=True)
class Plan:
    """A forecast for a 0-1 loss. It is not a certificate.

    `upper` is the median bound at `n` examples. With a target, `chance` is the probability of
    certifying it, which happens with at most `allowed_errors` (None if even 0 would not do).
    """

    n: int
    upper: float
    bound: str
    chance: float | None
    allowed_errors: int | None


def plan(
    *,
    risk: float,
    target: float | None = None,
    n: int | None = None,
    candidates: int | None = None,
    kl: float | None = None,
    delta: float = 0.05,
    chance: float = 0.8,
) -> Plan:
    """Find the examples needed to certify `target` with the given `chance`, or forecast at `n`.

    `risk` is the true error rate that you expect of the best model. Give the number of
    `candidates` that it is picked from, for the exact bound, or a posterior's `kl`, for the kl one.

    >>> plan(risk=0, target=0.05, candidates=50).n
    135
    """
    bound_at = _bound_function(candidates, kl, Budget(delta).delta)
    _check_share(risk, "The expected risk", ends=True)
    _check_share(chance, "The chance", ends=False)
    if target is not None:
        _check_share(target, "The target", ends=False)
    if n is not None:
        n = checked_count(n, "n")
        if n > _MOST_EXAMPLES:
            raise InputError(f"n is {n}. Plans go up to {_MOST_EXAMPLES:,} examples.")
    elif target is None:
        raise InputError("Give a target to find the examples needed, or n to forecast the bound.")
    else:
        n = _examples_needed(bound_at, risk, target, chance)

    size = np.array([n])
    median = _errors_quantile(0.5, size, risk)
    upper, name = float(bound_at(median, size)[0]), "exact" if kl is None else "kl"
    if target is None:
        return Plan(n, upper, name, None, None)
    allowed = _first(lambda k: bound_at(k, size) > target, 0, size) - 1
    if allowed[0] < 0:
        return Plan(n, upper, name, 0.0, None)
    return Plan(n, upper, name, float(_at_most(allowed, size, risk)[0]), int(allowed[0]))


def _bound_function(candidates: int | None, kl: float | None, delta: float) -> BoundAt:
    if kl is None:
        prior = ratio_down(1, checked_count(1 if candidates is None else candidates, "candidates"))
        return lambda errors, n: bounds.occam(errors=errors, n=n, delta=delta, prior=prior)
    if candidates is not None:
        raise InputError("Give the number of candidates or the KL, not both.")
    if not (isinstance(kl, Real) and 0 <= float(kl) < math.inf):
        raise InputError(f"The KL is {kl!r}. Give a finite number that is at least 0.")
    return lambda errors, n: bounds.pac_bayes_kl(risk=errors / n, kl=kl, n=n, delta=delta)


def _check_share(value: float, name: str, *, ends: bool) -> None:
    if not (isinstance(value, Real) and (0 <= value <= 1 if ends else 0 < value < 1)):
        raise InputError(f"{name} is {value!r}. Give a fraction between 0 and 1, such as 0.05.")


def _examples_needed(bound_at: BoundAt, risk: float, target: float, chance: float) -> int:
    """The chance peaks at each n where one more error becomes allowed, so only those are tried."""
    if risk >= target:
        raise InputError(
            f"The expected risk {risk:g} is not below the target {target:g}, so no number of "
            "examples can be expected to certify it. Raise the target or improve the model."
        )

    most = np.array([_MOST_EXAMPLES])
    if bound_at(_errors_quantile(chance, most, risk), most)[0] > target:
        raise InputError(
            f"Certifying {target:g} at an expected risk of {risk:g} takes over "
            f"{_MOST_EXAMPLES:,} examples. Raise the target."
        )

    def size_allowing(errors: Counts) -> Counts:
        high = errors + 1
        while (short := bound_at(errors, high) > target).any():
            high = np.where(short, 4 * high, high)
        return _first(lambda n: bound_at(errors, n) <= target, errors + 1, high)

    def suffices(errors: Counts) -> NDArray[np.bool_]:
        return _at_most(errors, size_allowing(errors), risk) >= chance

    ladder = np.array([0])
    while not suffices(ladder)[0]:
        ladder = 4 * ladder + 1
    found = int(_first(suffices, int(ladder[0]) // 4, ladder)[0])
    nearby = np.arange(max(0, found - _TEETH), found + 1)
    return int(size_allowing(nearby[suffices(nearby)][:1])[0])


def _errors_quantile(level: float, n: Counts, risk: float) -> Counts:
    return _first(lambda errors: _at_most(errors, n, risk) >= level, 0, n)


def _at_most(errors: Counts, n: Counts, risk: float) -> NDArray[np.float64]:
    """P(Binomial(n, risk) ≤ errors)."""
    return np.where(errors >= n, 1.0, betaincc(errors + 1, np.maximum(n - errors, 1), risk))


def _first(holds: Callable[[Counts], NDArray[np.bool_]], low: Counts | int, high: Counts) -> Counts:
    """For each entry, the least whole number in [low, high] at which `holds`, or else `high`."""
    start = np.minimum(low, high)
    while (start < high).any():
        middle = (start + high) // 2
        reached = holds(middle) | (start == high)
        start, high = np.where(reached, start, middle + 1), np.where(reached, middle, high)
    return high
