"""Certificates from a mean loss and a KL that the user worked out elsewhere."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from numbers import Integral, Real
from typing import NamedTuple, cast

import msgspec
import numpy as np

from riskcert.bounds.linear import declared_tail
from riskcert.bounds.rounding import LIBM, Array, float_down, float_up, ratio_up, share_of, up
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.document import Certificate
from riskcert.certificate.proofs.calculation import CalculationProof, TailBound, TailProof
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.quantities import ERROR_RATE, Mean
from riskcert.certificate.records import Scale
from riskcert.errors import InputError, refusal
from riskcert.evidence.tally import Tally
from riskcert.rules.assembly import issue, with_notes
from riskcert.rules.budget import Budget
from riskcert.rules.claims import Argument, Figures, mirrored
from riskcert.rules.grids import tail_ladder
from riskcert.rules.methods.bound import Setting, Statistics
from riskcert.rules.methods.table import bound_named, check_lambda
from riskcert.rules.posterior import priced, sampling_share
from riskcert.rules.sampling import Drawing, estimate_of, estimate_upper


def calculate(
    bound: str,
    *,
    risk: float,
    kl: float | None = None,
    n: int,
    bits: float | None = None,
    delta: float = 0.05,
    draws: int | None = None,
    sampling_delta: float | None = None,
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
        bits: In place of `kl`, the length of one model's description. It is charged
            bits × ln 2 + ln(bits × (bits + 1)), so the code need not be prefix-free.
        delta: The chance that the certificate is wrong.
        draws: If `risk` is an estimate, the number of independent draws from the posterior that it
            averages, each scored on the whole sample.
        sampling_delta: The part of `delta` that pays for that estimate's error, fixed before the
            draws and the data. By default it is a tenth.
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
    if (kl is None) == (bits is None):
        raise refusal("Give either {kl=}, a number that is at least 0, or {bits=}.")
    if bits is not None and draws is not None:
        raise refusal("{bits=} describes one model, which has no draws. Drop {draws=}.")
    if sampling_delta is not None and draws is None:
        raise refusal("{sampling_delta=} pays for an estimated risk. Give {draws=} with it.")
    if bits is not None:
        bits = _whole_bits(bits)
        kl = float(up(bits * math.log(2) + math.log(bits) + math.log1p(bits), LIBM + 2))
    assert kl is not None
    budget = _checked_budget(risk, kl, n, delta)
    if bound not in (known := CalculationProof.bounds + TailProof.bounds):
        raise InputError(
            f"The calculator has no bound called {bound!r}. Choose from {', '.join(known)}."
        )
    setting = Setting(n=int(n), delta=budget.delta, two_sided=two_sided, lam=lam)
    if (tail := tail_of(bound, variance, tail_scale, setting)) is None:
        argument = _bounded(bound, risk, kl, setting, draws, sampling_delta, bits)
    elif draws is None:
        argument = argue_tails(tail, risk, kl, setting, bits=bits)
    else:
        raise refusal("Sampling error is bounded only for a loss in [0, 1]. Drop {draws=}.")
    return with_notes(issue([argument], budget), note)


def _bounded(
    bound: str,
    risk: float,
    kl: float,
    setting: Setting,
    draws: int | None,
    sampling_delta: float | None,
    bits: int | None,
) -> Argument:
    """A bound for a loss in [0, 1]. A grid depends on n and δ only, since the KL has seen data."""
    n, named = setting.n, bound_named(bound)
    check_lambda(named, setting.lam)
    if not 0 <= risk <= 1:
        raise InputError(f"The risk is {risk}. Rescale the loss to lie between 0 and 1.")
    sampling: dict[str, float] = {}
    if draws is not None:
        if named.per_candidate:
            raise refusal(
                "The {name} bound is for one model, not a posterior. Drop {draws=}.", name=bound
            )
        if not (isinstance(draws, Integral) and 1 <= int(draws) <= 10**12):
            raise InputError(f"The number of draws is {draws!r}. Give one from 1 to 10**12.")
        whole = Fraction(setting.delta)
        part = (
            whole / 10 if sampling_delta is None else _sampling_delta(sampling_delta, setting.delta)
        )
        draws, each = int(draws), float_down(part / len(setting.sides))
        sampling = {f"sampling {side}": each for side in setting.sides}
        setting = replace(setting, delta=float_down(whole - part))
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

    lower = None
    if setting.two_sided:
        lower = mirrored(upper("lower", kl, tally and tally.mirrored()))
    proof = CalculationProof(
        quantity=Mean() if errors is None else ERROR_RATE,
        **method.record(setting),
        risk=risk,
        kl=None if math.isinf(kl) else float(kl),
        errors=errors,
        draws=draws,
        sampling_delta=sampling_delta and float(sampling_delta),
        bits=bits,
    )
    steps = *[allowed("upper")] * bool(draws), upper("upper", 0, tally), upper("upper", kl, tally)
    figures = Figures(risk, steps, kl, lower)
    return Argument.of(proof, {**method.shares, **sampling}, [figures])


class DeclaredTail(NamedTuple):
    bound: TailBound
    variance: float
    scale: float


def tail_of(
    bound: str, variance: float | None, tail_scale: float | None, setting: Setting
) -> DeclaredTail | None:
    """The checked parameters of a bound for unbounded losses. Any other bound has none."""
    if bound not in TailProof.bounds:
        if variance is not None or tail_scale is not None:
            raise refusal(
                "The {name} bound has no tail: drop {variance=} and {tail_scale=}.", name=bound
            )
        return None
    if variance is None or (tail_scale is not None) != (bound == "sub-gamma"):
        needed = "and" if bound == "sub-gamma" else "and no"
        raise refusal(
            "The {name} bound needs {variance=} {needed} {tail_scale=}.", name=bound, needed=needed
        )
    if setting.two_sided:
        raise refusal("A declared tail gives an upper bound only. Drop {two_sided=True}.")
    check_lambda(bound_named("hoeffding"), setting.lam)
    scale = tail_scale or 0.0
    numbers = isinstance(variance, Real) and isinstance(scale, Real)
    if not (numbers and 1e-200 < variance < 1e200 and 0 <= scale < 1e100):
        raise InputError(
            f"The variance is {variance!r} and the tail's scale {scale!r}. An unbounded loss needs "
            "both finite, the variance above 0 and the scale at least 0."
        )
    return DeclaredTail(cast("TailBound", bound), float(variance), float(scale))


def argue_tails(
    tail: DeclaredTail,
    risk: float | tuple[Array, Drawing, Scale],
    kl: float,
    setting: Setting,
    *,
    bits: int | None = None,
    single_draw: bool = False,
    prior_weight: float = 1.0,
) -> Argument:
    """`risk` is the mean loss, or the draws that estimate it, rescaled from a declared range."""
    n, delta, lam = setting.n, setting.delta, setting.lam
    estimate, scale, sampling = None, None, {}
    if isinstance(risk, tuple):
        means, drawing, scale = risk
        sampling, delta = {"sampling": sampling_share(delta)}, share_of(delta, 9, 10)
        estimate, span = estimate_of(means, drawing, sampling["sampling"]), Mean(scale=scale).span()
        risk = float_up(span.at(estimate.mean))
        allowed = float_up(span.at(estimate_upper(estimate, n, sampling["sampling"])))
    else:
        allowed = risk = float(risk)
    if not math.isfinite(kl):
        raise InputError(
            f"The KL is {kl}, and an unbounded loss needs a finite one. Give a posterior that has "
            "mass only where the prior has."
        )
    if tail.bound == "second-moment":
        _check_second_moment(risk, tail.variance, n, delta)
    ladder = (
        tail_ladder(n, delta, tail.variance, tail.scale) if lam is None else ([float(lam)], [1])
    )
    shares = Setting(n=n, delta=delta).grid_shares(ladder)
    proof = TailProof(
        quantity=Mean("unbounded", None),
        bound=tail.bound,
        n=n,
        risk=risk,
        kl=max(float(kl), 0.0),
        variance=tail.variance,
        tail_scale=tail.scale,
        parameters=tuple(ladder[0]),
        own_lambda=lam is not None,
        bits=bits,
        single_draw=single_draw,
        prior_weight=prior_weight,
        estimate=estimate,
        scale=scale,
    )
    points = list(zip(proof.parameters, shares.values(), strict=True))
    at_most = msgspec.structs.replace(proof, risk=allowed)
    uppers = (
        min(tail_upper(at_most, paid, *point) for point in points)
        for paid in (0.0, priced(proof.kl, prior_weight))
    )
    figures = Figures(risk, (*[allowed] * bool(sampling), *uppers), kl)
    return Argument.of(proof, shares | sampling, [figures])


def _check_second_moment(risk: float, moment: float, n: int, delta: float) -> None:
    if risk < 0:
        raise InputError(f"The risk is {risk}, but this bound is for losses that are not negative.")
    # The true mean is at most the root, and by Chebyshev's inequality the sample's is near it.
    if risk > math.sqrt(moment) * (1 + 1 / math.sqrt(n * delta)):
        raise refusal(
            "A mean square of at most {moment:g} allows a mean of {root:.3g}, but the sample's is "
            "{risk:g}. Give {variance=} a bound that is true of the loss's mean square.",
            moment=moment,
            root=math.sqrt(moment),
            risk=risk,
        )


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


def _whole_bits(bits: float) -> int:
    if not (isinstance(bits, Real) and 0 < bits <= 10**15):
        raise InputError(f"The description length is {bits!r} bits. Give one from 1 to 10**15.")
    return math.ceil(bits)


def _sampling_delta(given: float, delta: float) -> Fraction:
    if not (isinstance(given, Real) and 1e-9 <= float(given) / delta <= 1 - 1e-9):
        raise refusal(
            "{sampling_delta=} is {given!r}, but it is a part of {delta=}. Give a number between 0 "
            "and {whole:g}.",
            given=given,
            whole=delta,
        )
    return Fraction(float(given))
