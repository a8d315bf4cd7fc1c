"""Certificates from a mean loss and a KL that the user worked out elsewhere."""

import math
from fractions import Fraction
from typing import cast

import numpy as np

from riskcert.bounds.rounding import float_up, ratio_up
from riskcert.bounds.tails import declared_tail
from riskcert.certificate.document import Certificate
from riskcert.certificate.ladders import tail_ladder
from riskcert.certificate.proofs.calculation import CalculationProof, TailBound, TailProof
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.quantities import ERROR_RATE, Mean
from riskcert.errors import InputError
from riskcert.evidence.tally import Tally
from riskcert.rules.assembly import issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument, Figures, mirrored
from riskcert.rules.methods.bound import Setting, Statistics
from riskcert.rules.methods.table import bound_named, check_lambda


def calculate(
    bound: str, *, risk: float, kl: float, n: int, delta: float, lam: float | None, two_sided: bool
) -> Certificate:
    """A bound for a loss in [0, 1]. A grid depends on n and δ only, since the KL has seen data."""
    budget, named = _checked_budget(risk, kl, n, delta), bound_named(bound)
    check_lambda(named, lam)
    if not 0 <= risk <= 1:
        raise InputError(f"The risk is {risk}. Rescale the loss to lie between 0 and 1.")
    setting = Setting(n=n, delta=delta, two_sided=two_sided, lam=lam)
    method = named.plan(setting)
    errors = _whole_errors(risk, n) if named.zero_one_only else None
    risk = risk if errors is None else ratio_up(errors, n)
    tally = None if errors is None else Tally.of_errors(np.array([errors]), n)

    def upper(side: Side, mean: float, kl: float, tally: Tally | None) -> float:
        of = Statistics(n, np.array([mean]), np.empty((0, 1)), np.array([float(kl)]), tally)
        return float(method.uppers(side, of)[0])

    lower = None
    if two_sided:
        gain = float_up(1 - Fraction(risk))
        lower = mirrored(upper("lower", gain, kl, tally and tally.mirrored()))
    proof = CalculationProof(
        quantity=Mean() if errors is None else ERROR_RATE,
        **method.record(setting),
        risk=risk,
        kl=None if math.isinf(kl) else float(kl),
        errors=errors,
    )
    steps = upper("upper", risk, 0, tally), upper("upper", risk, kl, tally)
    return issue([Argument.of(proof, method.shares, [Figures(risk, steps, kl, lower)])], budget)


def calculate_with_tails(
    bound: str,
    *,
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
    ladder = tail_ladder(n, delta, variance, tail_scale) if lam is None else ([float(lam)], [1])
    shares = Setting(n=n, delta=delta).grid_shares(ladder)
    proof = TailProof(
        quantity=Mean("unbounded", None),
        bound=cast("TailBound", bound),
        n=n,
        risk=risk,
        kl=kl,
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
    if not math.isfinite(risk):
        raise InputError(f"The risk is {risk}. Give the mean loss on the sample.")
    if not kl >= 0:
        raise InputError(f"The KL is {kl}. Give a number that is at least 0.")
    if not 1 <= n <= 10**12:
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
