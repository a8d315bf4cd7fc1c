"""Bounds as training objectives. They guide the weights and never stand as certificates."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from torch import Tensor

from riskcert.errors import InputError
from riskcert.rules.budget import Budget, checked_count
from riskcert.torch import bounds
from riskcert.torch.losses import Loss, chosen, require_in_range
from riskcert.torch.model.gaussian import Weights
from riskcert.torch.model.outputs import one_for_each_row, predictions
from riskcert.torch.posterior import Posterior, network_of

_BOUNDS: dict[str, Callable[..., Tensor]] = {
    "kl": bounds.pac_bayes_kl,
    "quadratic": bounds.quadratic,
    "mcallester": bounds.mcallester,
    "hoeffding": bounds.hoeffding,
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
        >>> import torch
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
        if bound not in _BOUNDS:
            raise InputError(
                f"The bound is {bound!r}. Give kl, quadratic, mcallester or hoeffding."
            )
        if (bound == "hoeffding") != (lam is not None):
            raise InputError('lam belongs to bound="hoeffding". Give both of them, or neither.')
        knob = {} if lam is None else {"lam": checked_parameter(lam, "lam")}
        self._posterior, self._grid_price = posterior, math.log(len(posterior._grid))
        self._formula = partial(
            _BOUNDS[bound], n=checked_count(n, "n"), delta=Budget(delta).delta, **knob
        )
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
        kl = self._posterior._kl_from(self._reference) + self._grid_price
        if not kl.isfinite():
            raise InputError(
                "The posterior holds NaN or infinite weights. Lower the learning rate."
            )
        upper = self._formula(risk=risk, kl=kl)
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
