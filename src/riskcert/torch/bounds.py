"""The bounds of `riskcert.bounds` as differentiable functions of tensors, for training.

Tensors broadcast together. Nothing is rounded outward, and only the kl inverse stops at 1, so that
a vacuous bound still has a slope. These figures guide the weights and are never certificates.
"""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from riskcert import bounds
from riskcert.bounds.moments import log_xi
from riskcert.errors import InputError
from riskcert.rules.budget import Budget, checked_count

__all__ = [
    "catoni",
    "hoeffding",
    "kl_gaussian",
    "kl_inverse_upper",
    "mcallester",
    "pac_bayes_kl",
    "quadratic",
    "thiemann",
]

# The kl inverse has an infinite slope at a risk or budget of 0, and none at a risk of 1.
_EDGE = 1e-6

Number = Tensor | float


def kl_inverse_upper(q: Number, c: Number) -> Tensor:
    """The largest p with kl(q‖p) ≤ c.

    Within 10⁻⁶ of a q or p of 0 or 1, the gradient is the one at that distance, so that it
    is always finite and positive.

    Args:
        q: A mean loss. One outside [0, 1] counts as the nearer end.
        c: At least 0.

    Returns:
        The bound, with gradients.

    Examples:
        >>> risk = torch.tensor(0.1, requires_grad=True)
        >>> kl_inverse_upper(risk, 0.02).backward()
        >>> round(risk.grad.item(), 3)
        1.234
    """
    return _KlInverse.apply(*torch.broadcast_tensors(*_tensors(q, c)))  # type: ignore[no-untyped-call, no-any-return]


def pac_bayes_kl(*, risk: Number, kl: Number, n: int, delta: float = 0.05) -> Tensor:
    """The PAC-Bayes-kl bound.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(pac_bayes_kl(risk=torch.tensor(0.1), kl=5, n=1000).item(), 3)
        0.152
    """
    return kl_inverse_upper(*_on_the_kl_event(risk, kl, n, delta))


def quadratic(*, risk: Number, kl: Number, n: int, delta: float = 0.05) -> Tensor:
    """The relaxation of the kl bound that suits small risks.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(quadratic(risk=torch.tensor(0.1), kl=5, n=1000).item(), 3)
        0.161
    """
    risk, budget = _on_the_kl_event(risk, kl, n, delta)
    return ((risk + budget / 2).sqrt() + (budget / 2).sqrt()).square()


def mcallester(*, risk: Number, kl: Number, n: int, delta: float = 0.05) -> Tensor:
    """The square-root relaxation of the kl bound.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(mcallester(risk=torch.tensor(0.1), kl=5, n=1000).item(), 3)
        0.176
    """
    risk, budget = _on_the_kl_event(risk, kl, n, delta)
    return risk + (budget / 2).sqrt()


def thiemann(*, risk: Number, kl: Number, n: int, lam: Number, delta: float = 0.05) -> Tensor:
    """The relaxation of the kl bound whose λ may be trained with the posterior.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        lam: Between 0 and 2.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(thiemann(risk=torch.tensor(0.1), kl=5, n=1000, lam=0.5).item(), 3)
        0.165
    """
    risk, budget = _on_the_kl_event(risk, kl, n, delta)
    lam = _positive(lam, "lam", below=2)
    return (risk + budget / lam) / (1 - lam / 2)


def hoeffding(*, risk: Number, kl: Number, n: int, lam: Number, delta: float = 0.05) -> Tensor:
    """The classic bound: risk + (kl + ln(1/δ))/(λn) + λ/8.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        lam: Above 0. A λ that was trained cannot be given to a certificate.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(hoeffding(risk=torch.tensor(0.1), kl=5, n=1000, lam=0.25).item(), 3)
        0.163
    """
    risk, budget = _budgeted(risk, kl, n, delta)
    lam = _positive(lam, "lam")
    return risk + budget / lam + lam / 8


def catoni(*, risk: Number, kl: Number, n: int, c: Number, delta: float = 0.05) -> Tensor:
    """Catoni's bound.

    Args:
        risk: The posterior's mean loss in [0, 1], or a smooth stand-in for it.
        kl: KL(posterior‖prior).
        n: The number of examples that the certificate will use.
        c: Above 0. A c that was trained cannot be given to a certificate.
        delta: Its δ.

    Returns:
        The bound, with gradients.

    Examples:
        >>> round(catoni(risk=torch.tensor(0.1), kl=5, n=1000, c=0.4).item(), 3)
        0.142
    """
    risk, budget, c = _tensors(*_budgeted(risk, kl, n, delta), _positive(c, "c"))
    return torch.expm1(-c * risk - budget) / torch.expm1(-c)


def kl_gaussian(*, mean: Number, sigma: Number, prior_mean: Number, prior_sigma: Number) -> Tensor:
    """KL between Gaussians with independent coordinates, summed over all of them.

    Args:
        mean: The posterior's means.
        sigma: Its standard deviations.
        prior_mean: The prior's means.
        prior_sigma: Its standard deviations.

    Returns:
        The divergence in nats, with gradients.

    Examples:
        >>> kl_gaussian(mean=torch.ones(2), sigma=1, prior_mean=0, prior_sigma=1).item()
        1.0
    """
    mean, sigma, prior_mean, prior_sigma = _tensors(mean, sigma, prior_mean, prior_sigma)
    return standard_kl((mean - prior_mean) / prior_sigma, (sigma / prior_sigma).log())


def standard_kl(shift: Tensor, log_spread: Tensor) -> Tensor:
    """From the standard normal distribution."""
    return (torch.expm1(2 * log_spread) - 2 * log_spread + shift.square()).sum() / 2


class _KlInverse(torch.autograd.Function):
    """It is differentiated through the equation kl(q‖p) = budget."""

    @staticmethod
    def forward(context: Any, risk: Tensor, budget: Tensor) -> Tensor:
        q, c = (each.detach().cpu().double().numpy() for each in (risk, budget))
        inner = np.clip(q, _EDGE, 1 - 2 * _EDGE)
        upper, p = bounds.kl_inverse_upper(
            np.stack([np.clip(q, 0, 1), inner]), np.stack([c, np.maximum(c, _EDGE**2)])
        )
        p = np.minimum(p, 1 - _EDGE)
        by_budget = p * (1 - p) / (p - inner)
        by_risk = by_budget * np.log(p * (1 - inner) / (inner * (1 - p)))
        context.save_for_backward(risk.new_tensor(by_risk), risk.new_tensor(by_budget))
        return risk.new_tensor(upper)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        by_risk, by_budget = context.saved_tensors
        return gradient * by_risk, gradient * by_budget


def _tensors(*values: Number) -> list[Tensor]:
    """On one device and of one type. A KL or a slope can overflow in fewer than 32 bits."""
    given = [value for value in values if isinstance(value, Tensor)]
    dtype = torch.float64 if any(x.dtype == torch.float64 for x in given) else torch.float32
    device = next((x.device for x in given if x.device.type != "cpu"), "cpu" if given else None)
    return [torch.as_tensor(value, dtype=dtype, device=device) for value in values]


def _budgeted(risk: Number, kl: Number, n: int, delta: float) -> tuple[Tensor, Tensor]:
    risk, kl = _tensors(risk, kl)
    return risk, (kl - math.log(Budget(delta).delta)) / checked_count(n, "n")


def _on_the_kl_event(risk: Number, kl: Number, n: int, delta: float) -> tuple[Tensor, Tensor]:
    risk, budget = _budgeted(risk, kl, n, delta)
    return risk, budget + float(log_xi(n)) / n


def _positive(value: Number, name: str, below: float = math.inf) -> Number:
    known = isinstance(value, Tensor | Real)
    if not (known and torch.as_tensor((value > 0) & (value < below)).all()):
        raise InputError(f"{name} is {value!r}. Give a number above 0 and below {below}.")
    return value
