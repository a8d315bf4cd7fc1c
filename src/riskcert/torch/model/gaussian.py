"""Gaussian weights, and the random streams that they are drawn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

Noise = Callable[[Sequence[int], Tensor], Tensor]
"""Standard normal numbers of a shape, with the type and device of a tensor."""

# The fewest steps of the weights' type in one deviation for their rounding to be negligible.
_FINEST_STEPS = 1024


def global_noise(shape: Sequence[int], like: Tensor) -> Tensor:
    return torch.randn(tuple(shape), dtype=like.dtype, device=like.device)


class Stream:
    """Noise that is independent for each `key` under one seed.

    On a CPU it comes from NumPy: torch's generator is faster, but keeps only 32 bits of a seed and
    cuts off the tails. `numbers` is the generator beneath, for random choices of other kinds.
    """

    def __init__(self, seed: int, *key: int) -> None:
        self.numbers = np.random.Generator(
            np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key))
        )

    def __call__(self, shape: Sequence[int], like: Tensor) -> Tensor:
        if like.device.type == "cpu":
            precision = np.float64 if like.dtype == torch.float64 else np.float32
            noise = self.numbers.standard_normal(tuple(shape), dtype=precision)
            return torch.from_numpy(noise).to(like.dtype)
        generator = torch.Generator(like.device).manual_seed(int(self.numbers.integers(2**63)))
        return torch.randn(tuple(shape), generator=generator, dtype=like.dtype, device=like.device)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Weights centre + sigma·z, where z ~ N(shift, spread²) and the prior has z ~ N(0, 1).

    The hypothesis is z. Rounding the weights to the model's type is a fixed function of z, so it
    changes neither the KL nor a density ratio, whatever that type is.
    """

    centre: Tensor
    sigma: Tensor
    shift: Tensor
    spread: Tensor

    def weights_at(self, z: Tensor) -> Tensor:
        return (self.centre + self.sigma * z).to(self.centre.dtype)

    def draw(self, noise: Noise) -> Tensor:
        return self.weights_at(self.shift + self.spread * noise(self.shift.shape, self.shift))

    def draw_into(self, noise: Tensor) -> Tensor:
        """Bit for bit what `draw` makes of each slice of `noise`, which is overwritten."""
        z = noise.mul_(self.spread).add_(self.shift)
        return z.mul_(self.sigma).add_(self.centre).to(self.centre.dtype)

    @cached_property
    def is_smooth(self) -> bool:
        """Whether every weight, once rounded, is still as good as Gaussian."""
        number = torch.finfo(self.centre.dtype)
        if number.bits < 32:
            return False
        with torch.no_grad():
            # Both z and the weight are rounded.
            size = self.shift.abs().mul_(self.sigma).add_(self.centre.abs())
            step = size.mul_(number.eps).clamp_min_(number.tiny)
            # Not self.deviation, which would be cached here without its gradient.
            return bool((self.sigma * self.spread >= step.mul_(_FINEST_STEPS)).all())

    @cached_property
    def mean(self) -> Tensor:
        return self.weights_at(self.shift)

    @cached_property
    def deviation(self) -> Tensor:
        return (self.sigma * self.spread).to(self.centre.dtype)

    @cached_property
    def variance(self) -> Tensor:
        return self.deviation.square()


Weights = Mapping[str, Gaussian]


def draw(weights: Weights, noise: Noise) -> dict[str, Tensor]:
    return {name: gaussian.draw(noise) for name, gaussian in weights.items()}
