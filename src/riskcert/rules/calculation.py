"""Certificates from a mean loss and a KL that the user worked out elsewhere."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from numbers import Integral, Real
from typing import cast

import numpy as np

from riskcert.bounds.linear import declared_tail
from riskcert.bounds.rounding import float_up, ratio_up, share_of
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.calculation import CalculationProof, TailBound, TailProof
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.quantities import ERROR_RATE, Mean
from riskcert.errors import InputError, refusal
from riskcert.evidence.tally import Tally
from riskcert.rules.assembly import issue, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument, Figures, mirrored
from riskcert.rules.grids import tail_ladder
from riskcert.rules.methods.bound import Setting, Statistics
from riskcert.rules.methods.table import bound_named, check_lambda


def calculate(
    bound: str,
    *,
    risk: float,
    kl: float,
    n: int,
    delta: float = 0.05,
    draws: int | None = None,
    lam: float | None = None,
    two_sided: bool = False,
    variance: float | None = None,
    tail_scale: float | None = None,
    note: Mapping[str, object] | None = None,
) -> Certificate:
    """Make a certificate from an empirical risk and a KL that you already have.

    Your figures are listed in it as declared.

    Args:
        bound: For a loss in [0, 1]: "kl", "catoni", "hoeffding", "mcallester", "quadratic" or
            "thiemann", or for one model "exact" or "chernoff". For an unbounded loss:
            "sub-gaussian", "sub-gamma" or "second-moment".
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior). For one of M models it is ln M.
        n: The number of examples.
        delta: The chance that the certificate is wrong.
        draws: If `risk` is an estimate, the number of independent draws from the posterior that it
            averages, each scored on the whole sample. A tenth of `delta` then pays for its error.
        lam: A λ or C that was fixed in advance. By default a grid is paid for.
        two_sided: Whether to bound the risk from below too.
        variance: An unbounded loss's declared variance or second moment.
        tail_scale: The declared scale of a sub-gamma tail.
        note: Names and texts to keep in the certificate, marked as your own.

    Returns:
        The certificate.

    Examples:
        >>> import riskcert
        >>> round(riskcert.calculate("kl", risk=0.1, kl=50, n=10_000, draws=150_000).upper, 4)
        0.1382
    """
    if bound in CalculationProof.bounds:
        if variance is not None or tail_scale is not None:
            raise refusal(
                "The {name} bound has no tail: drop {variance=} and {tail_scale=}.", name=bound
            )
        certificate = _bounded(bound, risk, kl, n, delta, draws, lam, two_sided)
    elif bound in TailProof.bounds:
        if variance is None or (tail_scale is not None) != (bound == "sub-gamma"):
            needed = "and" if bound == "sub-gamma" else "and no"
            raise refusal(
                "The {name} bound needs {variance=} {needed} {tail_scale=}.",
                name=bound,
                needed=needed,
            )
        if two_sided:
            raise refusal("A declared tail gives an upper bound only. Drop {two_sided=True}.")
        if draws is not None:
            raise refusal("Sampling error is bounded only for a loss in [0, 1]. Drop {draws=}.")
        certificate = _unbounded(bound, risk, kl, n, delta, lam, variance, tail_scale or 0.0)
    else:
        known = ", ".join(CalculationProof.bounds + TailProof.bounds)
        raise InputError(f"The calculator has no bound called {bound!r}. Choose from {known}.")
    return with_notes(certificate, note)


def _bounded(
    bound: str,
    risk: float,
    kl: float,
    n: int,
    delta: float,
    draws: int | None,
    lam: float | None,
    two_sided: bool,
) -> Certificate:
    """A bound for a loss in [0, 1]. A grid depends on n and δ only, since the KL has seen data."""
    budget, named = _checked_budget(risk, kl, n, delta), bound_named(bound)
    check_lambda(named, lam)
    if not 0 <= risk <= 1:
        raise InputError(f"The risk is {risk}. Rescale the loss to lie between 0 and 1.")
    n, setting = int(n), Setting(n=int(n), delta=budget.delta, two_sided=two_sided, lam=lam)
    sampling: dict[str, float] = {}
    if draws is not None:
        if named.per_candidate:
            raise refusal(
                "The {name} bound is for one model, not a posterior. Drop {draws=}.", name=bound
            )
        if not (isinstance(draws, Integral) and 1 <= int(draws) <= 10**12):
            raise InputError(f"The number of draws is {draws!r}. Give one from 1 to 10**12.")
        draws, each = int(draws), share_of(budget.delta, 1, 10 * len(setting.sides))
        sampling = {f"sampling {side}": each for side in setting.sides}
        setting = replace(setting, delta=share_of(budget.delta, 9, 10))
    method = named.plan(setting)
    errors = _whole_errors(risk, n) if named.zero_one_only else None
    risk = float(risk) if errors is None else ratio_up(errors, n)
    tally = None if errors is None else Tally.of_errors(np.array([errors]), n)

    def allowed(side: Side) -> float:
        mean = risk if side == "upper" else float_up(1 - Fraction(risk))
        if draws is None:
            return mean
        return float(sampled_risk_upper(mean, draws, sampling[f"sampling {side}"]))

    def upper(side: Side, kl: float, tally: Tally | None) -> float:
        mean = np.array([allowed(side)])
        of = Statistics(n, mean, np.empty((0, 1)), np.array([float(kl)]), tally)
        return float(method.uppers(side, of)[0])

    lower = mirrored(upper("lower", kl, tally and tally.mirrored())) if two_sided else None
    proof = CalculationProof(
        quantity=Mean() if errors is None else ERROR_RATE,
        **method.record(setting),
        risk=risk,
        kl=None if math.isinf(kl) else float(kl),
        errors=errors,
        draws=draws,
    )
    steps = *[allowed("upper")] * bool(draws), upper("upper", 0, tally), upper("upper", kl, tally)
    figures = Figures(risk, steps, kl, lower)
    return issue([Argument.of(proof, {**method.shares, **sampling}, [figures])], budget)


def _unbounded(
    bound: str,
    risk: float,
    kl: float,
    n: int,
    delta: float,
    lam: float | None,
    variance: float,
    tail_scale: float,
) -> Certificate:
    budget = _checked_budget(risk, kl, n, delta)
    check_lambda(bound_named("hoeffding"), lam)
    if not (math.isfinite(kl) and 1e-200 < variance < 1e200 and 0 <= tail_scale < 1e100):
        raise InputError(
            f"The KL is {kl}, the variance {variance} and the tail's scale {tail_scale}. An "
            "unbounded loss needs all three finite, the variance above 0 and the scale at least 0."
        )
    if bound == "second-moment" and risk < 0:
        raise InputError(f"The risk is {risk}, but this bound is for losses that are not negative.")
    # The true mean is at most the root, and by Chebyshev's inequality the sample's is near it.
    if bound == "second-moment" and risk > math.sqrt(variance) * (1 + 1 / math.sqrt(n * delta)):
        raise refusal(
            "A mean square of at most {moment:g} allows a mean of {root:.3g}, but the sample's is "
            "{risk:g}. Give {variance=} a bound that is true of the loss's mean square.",
            moment=variance,
            root=math.sqrt(variance),
            risk=risk,
        )
    ladder = tail_ladder(n, delta, variance, tail_scale) if lam is None else ([float(lam)], [1])
    shares = Setting(n=n, delta=delta).grid_shares(ladder)
    proof = TailProof(
        quantity=Mean("unbounded", None),
        bound=cast("TailBound", bound),
        n=int(n),
        risk=float(risk),
        kl=float(kl),
        variance=float(variance),
        tail_scale=float(tail_scale),
        parameters=tuple(ladder[0]),
        own_lambda=lam is not None,
    )
    points = list(zip(proof.parameters, shares.values(), strict=True))
    steps = tuple(min(tail_upper(proof, paid, *point) for point in points) for paid in (0.0, kl))
    return issue([Argument.of(proof, shares, [Figures(risk, steps, kl)])], budget)


def tail_upper(proof: TailProof, kl: float, lam: float, delta: float) -> float:
    return declared_tail(
        risk=proof.risk,
        kl=kl,
        n=proof.n,
        delta=delta,
        lam=lam,
        variance=proof.variance,
        tail_scale=proof.tail_scale,
    )


def _checked_budget(risk: float, kl: float, n: int, delta: float) -> Budget:
    if not (isinstance(risk, Real) and math.isfinite(risk)):
        raise InputError(f"The risk is {risk!r}. Give the mean loss on the sample, as a number.")
    if not (isinstance(kl, Real) and float(kl) >= 0):
        raise InputError(f"The KL is {kl!r}. Give a number that is at least 0.")
    if not (isinstance(n, Integral) and 1 <= int(n) <= 10**12):
        raise InputError(f"n is {n}. Give the number of examples, from 1 to 10**12.")
    return Budget(delta)


def _whole_errors(risk: float, n: int) -> int:
    errors = round(Fraction(risk) * n)
    if abs(Fraction(risk) * n - errors) > 1e-3:
        raise InputError(
            f"The exact bound needs a whole number of errors, but {risk} × {n} is {risk * n:.10g}. "
            "Give the risk to more digits, or use the chernoff bound for a fractional loss."
        )
    return errors
