"""Certificates from a mean loss and a KL that the user worked out elsewhere."""

import math
from fractions import Fraction
from typing import cast

import numpy as np

from riskcert import bounds
from riskcert.bounds.binomial import binomial_upper
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import float_down, float_up, ratio_up
from riskcert.bounds.tails import declared_tail
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.calculation import (
    CalculatedBound,
    CalculationProof,
    TailBound,
    TailProof,
)
from riskcert.certificate.records import Claim, Part, Predictor
from riskcert.errors import InputError
from riskcert.rules.assembly import Argument, issue
from riskcert.rules.budget import Budget
from riskcert.rules.claims import make_claim
from riskcert.rules.methods.bound import (
    GRID_BOUNDS,
    OCCAM_BOUNDS,
    Method,
    Side,
    bet_ladder,
    checked_bound,
    choose_method,
    fixed_in_advance,
    grid_shares,
)
from riskcert.rules.methods.statistics import Statistics, pac_bayes_bounds

_RANDOMISED = Predictor("randomised", "a model drawn from the posterior for each input")


def calculate(
    bound: str, *, risk: float, kl: float, n: int, delta: float, lam: float | None, two_sided: bool
) -> Certificate:
    """A bound for a loss in [0, 1]. A grid depends on n and δ only, since the KL has seen data."""
    budget = _checked_budget(risk, kl, n, delta)
    checked_bound(bound, lam)
    if not 0 <= risk <= 1:
        raise InputError(f"The risk is {risk}. Rescale the loss to lie between 0 and 1.")
    name = cast("CalculatedBound", bound)
    method = choose_method(name, n=n, delta=delta, typical_kl=0, two_sided=two_sided, lam=lam)
    errors = _whole_errors(risk, n) if name == "exact" else None
    risk = risk if errors is None else ratio_up(errors, n)

    upper = _upper(method, "upper", risk, kl, n, errors)
    lower = None
    if two_sided:
        right = None if errors is None else n - errors
        gain = _upper(method, "lower", float_up(1 - Fraction(risk)), kl, n, right)
        lower = float_down(1 - Fraction(gain))
    unsupported = "the posterior has mass where the prior has none" if math.isinf(kl) else None
    claim = make_claim(
        predictor=Predictor("fixed", "the model") if name in OCCAM_BOUNDS else _RANDOMISED,
        loss="bounded" if errors is None else "0-1",
        bound=name,
        n=n,
        empirical_risk=risk,
        upper=upper,
        lower=lower,
        steps={"concentration": _upper(method, "upper", risk, 0, n, errors), "complexity": upper},
        kl=None if unsupported else kl,
        kl_reason=unsupported and f"infinite: {unsupported}",
        vacuous_reason=unsupported,
    )
    proof = CalculationProof(
        bound=name,
        n=n,
        risk=risk,
        kl=claim.kl,
        two_sided=two_sided,
        parameters=method.parameters,
        errors=errors,
    )
    assumptions = [fixed_in_advance(lam)] if lam is not None and name in GRID_BOUNDS else []
    return issue([Argument(proof, method.shares, (claim,))], budget, assumptions=assumptions)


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
    checked_bound("hoeffding", lam)
    if not (math.isfinite(kl) and 1e-200 < variance < 1e200 and 0 <= tail_scale < 1e100):
        raise InputError(
            f"The KL is {kl}, the variance {variance} and the tail's scale {tail_scale}. An "
            "unbounded loss needs all three finite, the variance above 0 and the scale at least 0."
        )
    if bound == "second-moment" and risk < 0:
        raise InputError(f"The risk is {risk}, but this bound is for losses that are not negative.")
    points, weights = [lam or 0.0], [1]
    if lam is None:
        # The ladder suits a standard deviation of 1/2; the best λ shrinks with the tail's scale.
        ladder, weights = bet_ladder(n, delta, 0.0)
        points = [1 / (2 * math.sqrt(variance) / rung + tail_scale * (1 + 1e-9)) for rung in ladder]
    shares = grid_shares("upper", delta, points, weights, bound)

    def least(complexity: float) -> float:
        return min(
            declared_tail(
                risk=risk,
                kl=complexity,
                n=n,
                delta=share.delta,
                lam=point,
                variance=variance,
                tail_scale=tail_scale,
            )
            for point, share in zip(points, shares, strict=True)
        )

    upper, unpaid = least(kl), least(0.0)
    parts = {"empirical risk": risk, "concentration": unpaid - risk, "complexity": upper - unpaid}
    claim = Claim(
        predictor=_RANDOMISED,
        loss="unbounded",
        scale=None,
        upper=upper,
        empirical_risk=risk,
        n=n,
        kl=kl,
        bound=bound,
        parts=tuple(Part(*part) for part in parts.items()),
    )
    proof = TailProof(
        bound=cast("TailBound", bound),
        n=n,
        risk=risk,
        kl=kl,
        variance=variance,
        tail_scale=tail_scale,
        parameters=tuple(points),
    )
    assumptions = [] if lam is None else [fixed_in_advance(lam)]
    return issue([Argument(proof, shares, (claim,))], budget, assumptions=assumptions)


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


def _upper(method: Method, side: Side, risk: float, kl: float, n: int, errors: int | None) -> float:
    if method.bound not in OCCAM_BOUNDS:
        statistics = Statistics(n, np.array([risk]), np.empty((0, 1)), np.array([float(kl)]))
        return float(pac_bayes_bounds(method, side, statistics)[0])
    # The KL stands for ln(1/prior mass), and stays a logarithm: it may be a code's length.
    (delta,) = method.deltas(side)
    if errors is None:
        return float(bounds.kl_inverse_upper(risk, priced_budget(kl, n, delta)))
    return float(binomial_upper(np.float64(errors), np.float64(n), priced_budget(kl, 1, delta)))
