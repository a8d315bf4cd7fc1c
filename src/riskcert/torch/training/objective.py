"""Bounds as training objectives. They guide the weights and never stand as certificates."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from riskcert import bounds
from riskcert.errors import InputError
from riskcert.rules.budget import Budget, checked_count
from riskcert.torch.losses import Loss, chosen, require_in_range
from riskcert.torch.model.gaussian import Weights
from riskcert.torch.model.outputs import one_for_each_row, predictions
from riskcert.torch.posterior import Posterior, network_of

# The kl inverse has an infinite slope at a risk of 0, and none at 1.
_EDGE = 1e-6


class KlInverse(torch.autograd.Function):
    """The largest p with kl(q‖p) ≤ c, differentiated through the equation kl(q‖p) = c."""

    @staticmethod
    def forward(context: Any, risk: Tensor, budget: Tensor) -> Tensor:
        q = min(max(risk.item(), _EDGE), 1 - 2 * _EDGE)
        upper = float(bounds.kl_inverse_upper(q, budget.item()))
        p = min(upper, 1 - _EDGE)
        by_budget = p * (1 - p) / (p - q)
        context.slopes = by_budget * math.log(p * (1 - q) / (q * (1 - p))), by_budget
        return risk.new_tensor(upper)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0] * context.slopes[0], gradients[0] * context.slopes[1]


_ON_THE_KL_EVENT: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "kl": KlInverse.apply,
    "quadratic": lambda risk, budget: ((risk + budget / 2).sqrt() + (budget / 2).sqrt()).square(),
    "mcallester": lambda risk, budget: risk + (budget / 2).sqrt(),
}


class Objective:
    """A bound on the risk as a function of one batch, to minimise in your own training loop.

    Call it with the posterior's outputs and their targets. It returns the bound, with gradients.

    Args:
        posterior: The `Posterior` that is being trained.
        n: The number of rows that the certificate will use.
        delta: The δ of the bound.
        loss: A `Loss`. The error rate by default.
        bound: "kl", "quadratic", "mcallester" or "hoeffding".
        lam: The λ of "hoeffding", which also minimises Catoni's bound at c = λ.

    Examples:
        >>> posterior = Posterior(torch.nn.Linear(4, 2), prior_data="none", sigma=0.1)
        >>> objective = Objective(posterior, n=1000)
        >>> objective(posterior(torch.ones(8, 4)), torch.arange(8) % 2).backward()
    """

    def __init__(
        self,
        posterior: Posterior,
        *,
        n: int,
        delta: float = 0.05,
        loss: Loss | None = None,
        bound: str = "kl",
        lam: float | None = None,
    ) -> None:
        self._loss = chosen(loss, network_of(posterior).outputs)
        if bound not in (*_ON_THE_KL_EVENT, "hoeffding"):
            raise InputError(
                f"The bound is {bound!r}. Give kl, quadratic, mcallester or hoeffding."
            )
        if (bound == "hoeffding") != (lam is not None):
            raise InputError('lam belongs to bound="hoeffding". Give both of them, or neither.')
        self._lam = checked_parameter(lam, "lam")
        self._posterior, self._bound = posterior, bound
        self._n = checked_count(n, "n")
        self._confidence = math.log(len(posterior._grid) / Budget(delta).delta)
        self._reference: Weights | None = None

    def __call__(self, outputs: Any, targets: Tensor) -> Tensor:
        """The bound at this batch's mean loss, in the loss's own units."""
        outputs = one_for_each_row(predictions(outputs), len(targets))
        losses = self._loss(outputs, targets)
        require_in_range(self._loss, losses, slack=1e-2)
        mean = losses.float().mean()
        if self._loss.surrogate is not None:
            # The value of the loss, with the gradient of its surrogate.
            soft = self._loss._through(self._loss.surrogate, outputs, targets).mean()
            mean = mean.detach() + (soft - soft.detach())
        if outputs.requires_grad:
            require_gradient(mean)
        low, high = self._loss.loss_range
        risk = (mean - low) / (high - low)
        complexity = self._posterior._kl_from(self._reference) + self._confidence
        if not complexity.isfinite():
            raise InputError(
                "The posterior holds NaN or infinite weights. Lower the learning rate."
            )
        if self._lam is not None:
            upper = risk + complexity / (self._lam * self._n) + self._lam / 8
        else:
            budget = (complexity + math.log(2 * math.sqrt(self._n))) / self._n
            upper = _ON_THE_KL_EVENT[self._bound](risk, budget)
        return low + (high - low) * upper


def require_gradient(mean_loss: Tensor) -> None:
    if not mean_loss.requires_grad:
        raise InputError("This loss has no gradient. Give the Loss a smooth surrogate=.")


def checked_parameter(value: object, name: str) -> float | None:
    if value is None:
        return None
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} is {value!r}. Give a positive number.")
    return float(value)
