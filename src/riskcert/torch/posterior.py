"""A Gaussian posterior over the weights of an unmodified model."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from riskcert.errors import InputError
from riskcert.splits import checked_seed
from riskcert.torch import storage
from riskcert.torch.data.identity import identify_prior_data
from riskcert.torch.data.rows import tensors_in
from riskcert.torch.model.gaussian import Gaussian, Noise, Stream, Weights, draw, global_noise
from riskcert.torch.model.local_noise import TrainingWatcher
from riskcert.torch.model.network import Network, copied, refuse, require_module
from riskcert.torch.model.state import uncompiled_name
from riskcert.torch.model.watcher import InexactUse


class Posterior(nn.Module):
    """Independent Gaussian weights for `model`, starting at a prior centred on its present weights.

    `prior_data` is every row that those weights were trained or tuned on, or "none" to declare
    that they saw no row of this sample. `sigma` is the prior's standard deviation: one number
    fixed in advance, or a grid of k numbers from which training chooses at a cost of ln k.
    `random` names the random layers or parameters, with wildcards; by default they are those that
    require a gradient. The posterior works on a copy, so `model` is never changed.

    >>> posterior = Posterior(nn.Linear(4, 2), prior_data="none", sigma=0.1)
    >>> posterior(torch.ones(3, 4)).shape, posterior.kl().item()
    (torch.Size([3, 2]), 0.0)
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        prior_data: Any,
        sigma: float | Sequence[float] = 0.03,
        random: str | Iterable[str] | None = None,
    ) -> None:
        super().__init__()
        self._grid = checked_grid(sigma)
        self._names = random_names(model, random)
        self._seen = identify_prior_data(prior_data)
        self._network = Network(model, self._names)
        self._draws_locally = True
        # In units of sigma, so that one learning rate suits every model and every sigma.
        self._shifts = nn.ParameterList(map(_zeros_like, self._centres()))
        self._log_spreads = nn.ParameterList(map(_zeros_like, self._centres()))
        middle = torch.tensor(math.log(self._grid[len(self._grid) // 2]))
        self._log_sigma = nn.Parameter(middle.to(self._network.device), len(self._grid) > 1)

    @property
    def sigma(self) -> float:
        """The prior's standard deviation: with a grid, the point that training has reached."""
        position = self._log_sigma.item()
        return min(self._grid, key=lambda sigma: abs(math.log(sigma) - position))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The model's output under freshly drawn weights, with gradients for training."""
        return self._noisy(global_noise, *args, **kwargs)

    def kl(self) -> Tensor:
        """KL(posterior ‖ prior) of the present weights, with gradients."""
        return self._kl_from(None)

    def sample(self, *, seed: int | None = None) -> nn.Module:
        """A copy of the model with one draw of the weights.

        The certificate of a posterior is about the average over such draws, not any one of them:
        `certify_draw` certifies one.
        """
        noise = global_noise if seed is None else Stream(checked_seed(seed))
        return self._with_weights(draw(self._checked(), noise))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the prior, the posterior and the ids of the prior's rows as a safetensors file."""
        self._network.require_unchanged()
        forms = tuple(sorted(self._seen.forms))
        saved = storage.Saved(self._grid, self._names, self._network.fingerprint, forms)
        storage.save_posterior(path, saved, self._network.module, self.state_dict(), self._seen)

    @classmethod
    def load(cls, path: str | os.PathLike[str], model: nn.Module) -> Self:
        """Read a saved posterior. `model` gives the architecture; the file, the weights."""
        restored = copied(model)
        saved, own_state, seen = storage.load_posterior(path, restored)
        posterior = cls(restored, prior_data="none", sigma=saved.sigma, random=saved.random)
        posterior._seen = seen
        storage.restore(path, posterior, own_state)
        return posterior

    def extra_repr(self) -> str:
        count = sum(shift.numel() for shift in self._shifts)
        model = type(self._network.module).__name__
        return f"{model}, {count:,} random weights, sigma={self.sigma:g}"

    def __repr__(self) -> str:
        return f"Posterior({self.extra_repr()})"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._network.module._apply(fn)  # type: ignore[no-untyped-call]
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call, no-any-return]

    def _centres(self) -> list[Tensor]:
        parameters = dict(self._network.module.named_parameters())
        return [parameters[name] for name in self._names]

    def _weights(self) -> dict[str, Gaussian]:
        # The value is exactly the grid point; the gradient moves a position between the points.
        sigma = self.sigma * (self._log_sigma - self._log_sigma.detach()).double().exp()
        parts = zip(self._names, self._centres(), self._shifts, self._log_spreads, strict=True)
        return {
            name: Gaussian(centre, sigma, shift, log_spread.exp())
            for name, centre, shift, log_spread in parts
        }

    def _frozen(self) -> Weights:
        """The present posterior, checked, and out of reach of further training."""
        with torch.no_grad():
            weights = {
                name: Gaussian(each.centre, each.sigma, each.shift.detach().clone(), each.spread)
                for name, each in self._weights().items()
            }
        refuse(
            [
                f"the posterior of {name} holds NaN, infinite or zero-width weights"
                for name, each in weights.items()
                if not (each.mean.isfinite() & each.variance.isfinite() & (each.spread > 0)).all()
            ],
            "Start again with a lower learning rate or a smaller sigma.",
        )
        return weights

    def _kl_from(self, reference: Weights | None) -> Tensor:
        terms = []
        for name, shift, log_spread in zip(
            self._names, self._shifts, self._log_spreads, strict=True
        ):
            if reference is not None:
                earlier = reference[name]
                shift = (shift - earlier.shift) / earlier.spread
                log_spread = log_spread - earlier.spread.log()
            terms.append((torch.expm1(2 * log_spread) - 2 * log_spread + shift.square()).sum())
        return torch.stack(terms).sum().clamp_min(0) / 2

    def _noisy(self, noise: Noise, /, *args: Any, **kwargs: Any) -> Any:
        weights = self._weights()
        batched = [tensor for tensor in tensors_in((args, kwargs)) if tensor.dim()]
        if self._draws_locally and batched:
            watcher = TrainingWatcher(len(batched[0]), noise)
            try:
                with self._network.holding(watcher.stand_ins(weights)) as module:
                    return module(*args, **kwargs)
            except (InexactUse, RuntimeError):
                # Scripted code reports a stopped pass as a RuntimeError.
                if not watcher.inexact:
                    raise
                self._draws_locally = False
        with self._network.holding(draw(weights, noise)) as module:
            return module(*args, **kwargs)

    def _with_weights(self, values: dict[str, Tensor]) -> nn.Module:
        model = copied(self._network.module)
        with torch.no_grad():
            for name, parameter in model.named_parameters():
                if name in values:
                    parameter.copy_(values[name]).requires_grad_(True)
        return model

    def _checked(self) -> Weights:
        self._network.require_unchanged()
        return self._frozen()


def _zeros_like(centre: Tensor) -> Tensor:
    return torch.zeros_like(centre, dtype=torch.promote_types(centre.dtype, torch.float32))


def checked_grid(sigma: Any) -> tuple[float, ...]:
    try:
        grid = np.unique(np.asarray(sigma, dtype=np.float64)).tolist()
    except (TypeError, ValueError):
        grid = []
    if not grid or not all(1e-15 <= point <= 1e15 for point in grid):
        raise InputError(
            f"sigma is {sigma!r}. Give a positive number (1e-15 to 1e15), or a list of them."
        )
    return tuple(grid)


def random_names(model: nn.Module, random: str | Iterable[str] | None) -> tuple[str, ...]:
    require_module(model)
    # A tied weight answers to each of its names.
    aliases = {uncompiled_name(n): p for n, p in model.named_parameters(remove_duplicate=False)}
    if random is None:
        picked = [parameter for parameter in aliases.values() if parameter.requires_grad]
    else:
        picked = []
        for pattern in [random] if isinstance(random, str) else random:
            matches = [p for name, p in aliases.items() if _matches(name, pattern)]
            if not matches:
                raise InputError(
                    f"random={pattern!r} matches no parameter. "
                    f"Give names from model.named_parameters(), such as {list(aliases)[-2:]}."
                )
            picked += matches
    chosen = set(map(id, picked))
    parameters = {uncompiled_name(n): p for n, p in model.named_parameters() if id(p) in chosen}
    if not parameters:
        raise InputError(
            "No parameter is random. Name some with random=, "
            "or use certify_holdout for a fixed model."
        )
    refuse(
        [
            f"{name} has type {p.dtype}"
            for name, p in parameters.items()
            if not p.is_floating_point()
        ],
        "Only real floating-point weights can be random: leave the others out with random=.",
    )
    return tuple(parameters)


def _matches(name: str, pattern: object) -> bool:
    if not isinstance(pattern, str):
        return False
    pattern = uncompiled_name(pattern)
    return name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")


def require_posterior(posterior: object) -> None:
    if not isinstance(posterior, Posterior):
        raise InputError(
            f"This needs a Posterior, not a {type(posterior).__name__}. Wrap the model in "
            "Posterior(model, prior_data=..., sigma=...), or use certify_holdout for a fixed model."
        )
