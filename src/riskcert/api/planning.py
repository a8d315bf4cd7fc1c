"""How many examples are needed, and what bound to expect from a given number."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincc

from riskcert import bounds
from riskcert.api.forecast import (
    Law,
    Supposition,
    like_judged_pilot,
    suppose,
    with_agreement,
)
from riskcert.api.pipeline import scope_of
from riskcert.bounds.rounding import ratio_down
from riskcert.certificate.reading import ReadOptions
from riskcert.errors import InputError, refusal
from riskcert.rules.budget import Budget, checked_count

Counts = NDArray[np.int64]
BoundAt = Callable[[Counts, Counts], NDArray[np.float64]]

_MOST_EXAMPLES = 10**10
# The chance of success is a sawtooth in n. This many teeth before the bisection's are tried too.
_TEETH = 32


@dataclass(frozen=True)
class Plan:
    """A forecast. It is not a certificate.

    Attributes:
        n: The number of examples.
        upper: The median bound from that many.
        bound: The name of that bound.
        chance: With a target, the probability of certifying it.
        allowed_errors: For a 0-1 loss, the most errors that certify the target, if even 0 would.
        risk: The true risk, or difference in risk, that the plan supposes.

    Examples:
        >>> found = plan(risk=0.03, target=0.05, candidates=50)
        >>> found.n, found.allowed_errors
        (1530, 51)
    """

    n: int
    upper: float
    bound: str
    chance: float | None
    allowed_errors: int | None
    risk: float | None = None


def plan(
    *,
    risk: float | None = None,
    target: float | None = None,
    n: int | None = None,
    candidates: int | None = None,
    kl: float | None = None,
    delta: float = 0.05,
    chance: float = 0.8,
    disagreement: float | None = None,
    spread: float | None = None,
    paired: bool = False,
    loss_range: tuple[float, float] | None = None,
    pilot: Any = None,
    baseline: str | int | None = None,
    judge: str | None = None,
    judge_agreement: float | None = None,
    strata: str | None = None,
    shares: Mapping[str, float] | None = None,
) -> Plan:
    """Find the examples needed to certify a target, or forecast the bound from a given number.

    The loss is 0-1 unless `disagreement`, `spread` or `pilot` says otherwise. All figures are
    losses: for scores, the top of the range minus the score.

    Args:
        risk: The true risk that you expect of the best model. In a comparison it is that risk
            minus the baseline's, 0 by default. With a pilot, the default is the pilot's.
        target: The bound that you want to certify.
        n: Forecast for this many examples, and do not search.
        candidates: How many models, or challengers, the best is picked from. By default 1, or as
            many as the pilot has.
        kl: Instead, the KL that you expect of a posterior, under the kl bound.
        delta: The certificate's δ.
        chance: The chance of certifying the target to aim for.
        disagreement: Compare two models of 0-1 loss, of which just one is right on this share of
            the examples.
        spread: The standard deviation of a graded loss.
        paired: The spread is that of one model's loss minus a baseline's, example by example.
        loss_range: The range of that graded loss, (0, 1) by default.
        pilot: Suppose that losses will be like those of the best candidate in this table. Give
            losses as for `certify`, or any table from `read`. If that was read with weights, `n`
            counts its units; if as separate arms, the examples of the smallest arm.
        baseline: Compare with this candidate of the pilot.
        judge: The pilot's column of a judge's scores. `n` then counts trusted labels, beside many
            times as many examples that only the judge has scored.
        judge_agreement: Or for a 0-1 loss, the share of examples on which the judge is right.
        strata: The pilot's column of strata. `n` then counts the examples of the smallest, with the
            others in the pilot's proportions.
        shares: The mix of those strata to plan for.

    Returns:
        The number of examples `n`, the median bound `upper`, and the `chance` of the target.

    Examples:
        >>> plan(risk=0, target=0.05, candidates=50).n
        135
        >>> round(plan(disagreement=0.1, target=0.01).n, -2)  # no worse by more than a point
        6400
    """
    delta = Budget(delta).delta
    _check_share(chance, "The chance", ends=False)
    if n is not None:
        n = checked_count(n, "n")
        if n > _MOST_EXAMPLES:
            raise InputError(f"n is {n}. Plans go up to {_MOST_EXAMPLES:,} examples.")
    elif target is None:
        raise InputError("Give a target to find the examples needed, or n to forecast the bound.")
    if kl is not None and any(
        each is not None for each in (disagreement, spread, pilot, judge_agreement)
    ):
        raise refusal("{kl=} plans for a 0-1 loss and no baseline. Give {candidates=} instead.")
    mix = {} if strata is None and shares is None else {"strata": strata, "shares": shares}
    scope = scope_of(pilot, {"judge": judge, **mix})
    scope.check(ReadOptions())
    if (judge := scope.judge) is None:
        supposed = suppose(risk, disagreement, spread, paired, loss_range, pilot, baseline, mix)
    elif pilot is None or any(each is not None for each in (risk, disagreement, spread)):
        raise refusal(
            "{judge=} names a column of a {pilot=}, which gives the risk and the spread too. "
            "With no pilot, give {risk=} and {judge_agreement=}."
        )
    else:
        supposed = like_judged_pilot(pilot, judge, loss_range, baseline)
    if judge_agreement is not None:
        supposed = with_agreement(supposed, judge_agreement)
    if candidates is None and kl is None:
        candidates = supposed.candidates
    if supposed.law is None:
        return _of_errors(supposed.risk, target, n, candidates, kl, delta, chance)
    surprise = math.log(checked_count(candidates, "candidates")) - math.log(delta)
    return _of_law(supposed, supposed.law, target, n, surprise, chance)


def _of_law(
    supposed: Supposition,
    law: Law,
    target: float | None,
    n: int | None,
    surprise: float,
    chance: float,
) -> Plan:
    least, width = supposed.least, supposed.width
    if target is not None and not (isinstance(target, Real) and 0 < (target - least) / width < 1):
        raise InputError(
            f"The target is {target!r}. Give a number between {least:g} and {least + width:g}."
        )

    @functools.cache
    def uppers(size: int) -> NDArray[np.float64]:
        return least + width * law.bounds(size, surprise)

    def chance_at(size: int, target: float) -> float:
        return float(np.mean(uppers(size) <= target))

    if n is None:
        assert target is not None
        _require_room(supposed.risk, target)
        low, n = 0, 1
        while chance_at(n, target) < chance:
            if n == _MOST_EXAMPLES:
                raise _too_many(supposed.risk, target)
            low, n = n, min(16 * n, _MOST_EXAMPLES)
        while n - low > max(1, n // 1000):
            middle = max(low + 1, math.isqrt(low * n))
            low, n = (middle, n) if chance_at(middle, target) < chance else (low, middle)
    reached = None if target is None else chance_at(n, target)
    return Plan(n, float(np.median(uppers(n))), "gaffke", reached, None, supposed.risk)


def _of_errors(
    risk: float,
    target: float | None,
    n: int | None,
    candidates: int | None,
    kl: float | None,
    delta: float,
    chance: float,
) -> Plan:
    bound_at = _bound_function(candidates, kl, delta)
    _check_share(risk, "The expected risk", ends=True)
    if target is not None:
        _check_share(target, "The target", ends=False)
    if n is None:
        assert target is not None
        n = _examples_needed(bound_at, risk, target, chance)

    size = np.array([n])
    median = _errors_quantile(0.5, size, risk)
    upper, name = float(bound_at(median, size)[0]), "exact" if kl is None else "kl"
    if target is None:
        return Plan(n, upper, name, None, None, risk)
    allowed = _first(lambda k: bound_at(k, size) > target, 0, size) - 1
    if allowed[0] < 0:
        return Plan(n, upper, name, 0.0, None, risk)
    return Plan(n, upper, name, float(_at_most(allowed, size, risk)[0]), int(allowed[0]), risk)


def _require_room(risk: float, target: float) -> None:
    if risk >= target:
        raise InputError(
            f"The expected risk {risk:g} is not below the target {target:g}, so no number of "
            "examples can be expected to certify it. Raise the target or improve the model."
        )


def _too_many(risk: float, target: float) -> InputError:
    return InputError(
        f"Certifying {target:g} at an expected risk of {risk:g} takes over "
        f"{_MOST_EXAMPLES:,} examples. Raise the target."
    )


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
    _require_room(risk, target)
    most = np.array([_MOST_EXAMPLES])
    if bound_at(_errors_quantile(chance, most, risk), most)[0] > target:
        raise _too_many(risk, target)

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
