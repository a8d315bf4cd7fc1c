"""A Gaussian posterior over the weights of an unmodified model."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from riskcert.chance import checked_seed
from riskcert.errors import InputError
from riskcert.migrations.networks import completed
from riskcert.torch import storage
from riskcert.torch.bounds import standard_kl
from riskcert.torch.data.batch import tensors_in
from riskcert.torch.data.identity import identify_prior_data
from riskcert.torch.devices import widest_float
from riskcert.torch.model.gaussian import Gaussian, Noise, Stream, Weights, draw, global_noise
from riskcert.torch.model.network import Network, copied, refuse
from riskcert.torch.model.outputs import OutputKind
from riskcert.torch.model.randomness import Scaling, checked_grid, layer_scales, random_names
from riskcert.torch.model.watcher import InexactUse, TrainingWatcher


class Posterior(nn.Module):
    """Independent Gaussian weights for `model`, starting at a prior centred on its present weights.

    The posterior works on a copy, so `model` is never changed.

    Args:
        model: Any `nn.Module`.
        prior_data: Every row that its weights were trained or tuned on, or "none" to declare that
            they saw no row of this sample.
        sigma: The prior's standard deviation: one number fixed in advance, or a grid of k numbers
            from which training chooses at a cost of ln k.
        random: The random layers or parameters, by name and with wildcards. By default they are
            those that require a gradient.
        scale: A factor on sigma for each layer. Give names and factors, such as `{"head": 4}`:
            the last match counts, and other layers have 1. Or give "rms", for the root mean square
            of each parameter's own weights, which makes sigma a relative size.
        outputs: What a classifier returns, as for `certify_holdout`.
        start: A trained copy of `model`, or its `state_dict`. The posterior's mean starts at its
            weights, which may have seen every row. The prior stays at those of `model`.

    Examples:
        >>> posterior = Posterior(nn.Linear(4, 2), prior_data="none", sigma=0.1, scale={"bias": 3})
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
        scale: Scaling = None,
        outputs: OutputKind | None = None,
        start: nn.Module | Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        self._grid = checked_grid(sigma)
        self._names = random_names(model, random)
        self._scales = layer_scales(model, self._names, scale)
        self._seen = identify_prior_data(prior_data)
        self._network = Network(model, self._names, outputs)
        self._draws_locally = True
        # In units of sigma, so that one learning rate suits every model and every sigma.
        self._shifts = nn.ParameterList(map(_zeros_like, self._centres()))
        self._log_spreads = nn.ParameterList(map(_zeros_like, self._centres()))
        middle = torch.tensor(
            math.log(self._grid[len(self._grid) // 2]), device=self._network.device
        )
        self._log_sigma = nn.Parameter(middle, len(self._grid) > 1)
        if start is not None:
            self._start_at(start)

    @property
    def sigma(self) -> float:
        """The prior's standard deviation: with a grid, the point that training has reached.

        Examples:
            >>> Posterior(nn.Linear(4, 2), prior_data="none", sigma=[0.1, 0.2, 0.4]).sigma
            0.2
        """
        position = self._log_sigma.item()
        return min(self._grid, key=lambda sigma: abs(math.log(sigma) - position))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the model under freshly drawn weights.

        Args:
            *args: As the model takes them.
            **kwargs: Likewise.

        Returns:
            The model's output, with gradients for training.

        Examples:
            >>> Posterior(nn.Linear(4, 2), prior_data="none")(torch.ones(3, 4)).shape
            torch.Size([3, 2])
        """
        return self._noisy(global_noise, *args, **kwargs)

    def kl(self) -> Tensor:
        """KL(posterior ‖ prior) of the present weights.

        Returns:
            One number, with gradients.

        Examples:
            >>> Posterior(nn.Linear(4, 2), prior_data="none").kl().item()
            0.0
        """
        return self._kl_from(None)

    def sample(self, *, seed: int | None = None) -> nn.Module:
        """Draw one set of weights.

        The certificate of a posterior is about the average over such draws, not any one of them:
        `certify_draw` certifies one.

        Args:
            seed: Fixes the draw. By default it comes from torch's generator.

        Returns:
            A copy of the model with those weights, in eval mode.

        Examples:
            >>> Posterior(nn.Linear(4, 2), prior_data="none").sample(seed=0)
            Linear(in_features=4, out_features=2, bias=True)
        """
        noise = global_noise if seed is None else Stream(checked_seed(seed))
        return self._with_weights(draw(self._checked(), noise))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the prior, the posterior and the ids of the prior's rows as a safetensors file.

        Args:
            path: The file. An earlier one is replaced whole or not at all.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Posterior(nn.Linear(4, 2), prior_data="none").save(f"{folder}/saved")
        """
        network, forms = self._network, tuple(sorted(self._seen.forms))
        network.require_unchanged()
        saved = storage.Saved(
            self._grid, self._names, network.fingerprint, forms, self._scales, network.outputs
        )
        storage.save_posterior(path, saved, network.module, self.state_dict(), self._seen)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], model: nn.Module, *, outputs: OutputKind | None = None
    ) -> Self:
        """Read a saved posterior.

        Args:
            path: A file that `save` wrote.
            model: Gives the architecture. All the weights come from the file.
            outputs: What the model returns, if that was not declared before it was saved.

        Returns:
            The posterior, with its prior and the ids of the prior's rows.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Posterior(nn.Linear(4, 2), prior_data="none").save(f"{folder}/saved")
            ...     Posterior.load(f"{folder}/saved", nn.Linear(4, 2))
            Posterior(Linear, 10 random weights, sigma=0.03)
        """
        restored = copied(model)
        saved, own_state, seen = storage.load_posterior(path, restored)
        posterior = cls(
            restored,
            prior_data="none",
            sigma=saved.sigma,
            random=saved.random,
            outputs=outputs or saved.outputs,
        )
        posterior._seen, posterior._scales = seen, saved.scales
        storage.restore(path, posterior, own_state)
        return posterior

    def extra_repr(self) -> str:
        count = sum(shift.numel() for shift in self._shifts)
        model = type(self._network.module).__name__
        return f"{model}, {count:,} random weights, sigma={self.sigma:g}"

    def __repr__(self) -> str:
        return f"Posterior({self.extra_repr()})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(completed(state))  # type: ignore[no-untyped-call]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._network.module._apply(fn)  # type: ignore[no-untyped-call]
        return super()._apply(fn, recurse)  # type: ignore[no-untyped-call, no-any-return]

    def _centres(self) -> list[Tensor]:
        parameters = dict(self._network.module.named_parameters())
        return [parameters[name] for name in self._names]

    @torch.no_grad()
    def _start_at(self, start: nn.Module | Mapping[str, Tensor]) -> None:
        prior, trained = self._network.module, copied(self._network.module)
        try:
            trained.load_state_dict(
                copied(start).state_dict() if isinstance(start, nn.Module) else start
            )
        except (TypeError, RuntimeError) as error:
            raise InputError(
                f"start does not fit the model ({error}). Give a trained copy of it."
            ) from error
        before, after = (
            dict(each.named_parameters()) | dict(each.named_buffers()) for each in (prior, trained)
        )
        moved = [name for name, values in after.items() if not values.equal(before[name])]
        if not moved:
            raise InputError(
                "start has the very weights of the model, so the prior may be the trained network "
                "itself. Keep a copy.deepcopy of the model before training, and give that first."
            )
        refuse(
            [
                f"{name} differs in start, and is not random"
                for name in moved
                if name not in self._names
            ],
            "Only random weights are charged for. Name it in random=, or keep it fixed while you "
            "train: keep batch normalisation in eval mode, or use LayerNorm or GroupNorm.",
        )
        for name, weight in self._weights().items():
            shift = weight.shift
            shift.copy_((after[name].to(shift.dtype) - weight.centre) / weight.sigma)
        self._frozen()

    def _weights(self) -> dict[str, Gaussian]:
        # The value is exactly the grid point; the gradient moves a position between the points.
        position = self._log_sigma.to(widest_float(self._log_sigma.device))
        sigma = self.sigma * (position - position.detach()).exp()
        sigmas = [sigma * scale for scale in self._scales] or [sigma] * len(self._names)
        parts = zip(self._centres(), sigmas, self._shifts, self._log_spreads, strict=True)
        return {
            name: Gaussian(centre, own, shift, log_spread.exp())
            for name, (centre, own, shift, log_spread) in zip(self._names, parts, strict=True)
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
            terms.append(standard_kl(shift, log_spread))
        return torch.stack(terms).sum().clamp_min(0)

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
                    parameter.copy_(values[name])
                parameter.requires_grad_(name in self._names)
        return model

    def _checked(self) -> Weights:
        self._network.require_unchanged()
        return self._frozen()


def _zeros_like(centre: Tensor) -> Tensor:
    return torch.zeros_like(centre, dtype=torch.promote_types(centre.dtype, torch.float32))


def network_of(posterior: object) -> Network:
    if not isinstance(posterior, Posterior):
        raise InputError(
            f"This needs a Posterior, not a {type(posterior).__name__}. Wrap the model in "
            "Posterior(model, prior_data=..., sigma=...), or use certify_holdout for a fixed model."
        )
    return posterior._network
