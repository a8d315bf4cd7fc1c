"""Stand-ins for random weights, which show how a model uses them.

A stand-in holds no numbers, so every use of it is seen, in fused and scripted code too, and a use
that is not understood stops the pass.

In a linear map of one vector for each example, the output itself is Gaussian and can be drawn
directly (local reparameterisation: Kingma, Salimans and Welling 2015). That is exactly a weight
draw for each example, if the weight is used nowhere else and its rounding is negligible.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from riskcert.torch.data.batch import map_tensors, tensors_in
from riskcert.torch.devices import in_64_bits
from riskcert.torch.model.gaussian import Gaussian, Noise, Weights

# Below this, squares in float32 begin to vanish, and noise with them.
_SMALLEST_VARIANCE = 1e-25


class InexactUse(Exception):
    """A weight was used in a way that needs one real draw for the whole batch."""


class StandIn(Tensor):
    watcher: "Watcher"
    gaussian: Gaussian

    @staticmethod
    def __new__(cls, watcher: "Watcher", gaussian: Gaussian) -> "StandIn":
        like = gaussian.centre
        stand_in: StandIn = Tensor._make_wrapper_subclass(
            cls, like.shape, dtype=like.dtype, device=like.device
        )
        stand_in.watcher, stand_in.gaussian = watcher, gaussian
        return stand_in

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            watcher = _watcher_of(args, kwargs)
            return func(*args, **kwargs) if watcher is None else watcher.use(func, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        watcher = _watcher_of(args, kwargs)
        raise InexactUse if watcher is None else watcher.stopped()


def _watcher_of(*arguments: Any) -> "Watcher | None":
    return next((t.watcher for t in tensors_in(arguments) if isinstance(t, StandIn)), None)


class Watcher:
    """One forward pass, in which each random weight may be used once."""

    def __init__(self, rows: int, noise: Noise) -> None:
        self.rows = rows
        self.noise = noise
        self.inexact = False
        self._used: list[Gaussian] = []

    def stand_ins(self, weights: Weights) -> dict[str, Tensor]:
        return {name: StandIn(self, gaussian) for name, gaussian in weights.items()}

    def stopped(self) -> InexactUse:
        # The flag stays even if the model catches the exception.
        self.inexact = True
        return InexactUse()

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Asking for a shape or a type succeeds. Anything that needs numbers is stopped."""
        return func(*args, **kwargs)

    def note(self, *arguments: Any) -> None:
        for tensor in tensors_in(arguments):
            if isinstance(tensor, StandIn):
                if tensor.gaussian in self._used:
                    raise self.stopped()
                self._used.append(tensor.gaussian)


@dataclass(frozen=True)
class OutputMoments:
    """The Gaussian output of a linear map, and the arguments that gave it."""

    arguments: tuple[Tensor, Tensor, Tensor | None]
    mean: Tensor
    deviation: Tensor

    def draw(self, noise: Noise) -> Tensor:
        slices = self.mean.shape if self.mean.dim() > 1 else (1, *self.mean.shape)
        return torch.addcmul(self.mean, self.deviation, noise(slices, self.mean).view_as(self.mean))


def is_local(rows: int, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    vectors = inputs.shape[:-1]
    return (
        weight.dim() == 2
        and (bias is None or bias.shape == weight.shape[:1])
        and vectors.numel() == rows
        and (rows == 1 or vectors[0] == rows)
        # Autocast rounds the weights to 16 bits.
        and not torch.is_autocast_enabled(inputs.device.type)
        and all(t.gaussian.is_smooth for t in (weight, bias) if isinstance(t, StandIn))
    )


def linear_moments(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> OutputMoments:
    arguments = inputs, weight, bias
    random_weight = weight.gaussian if isinstance(weight, StandIn) else None
    random_bias = bias.gaussian if isinstance(bias, StandIn) else None
    mean = functional.linear(
        inputs,
        random_weight.mean if random_weight else weight,
        random_bias.mean if random_bias else bias,
    )
    if random_weight is None:
        if random_bias is None:
            raise InexactUse
        return OutputMoments(arguments, mean, random_bias.deviation.expand_as(mean))
    variance = functional.linear(
        inputs.square(), random_weight.variance, random_bias.variance if random_bias else None
    )
    if variance.requires_grad:
        # The square root has no gradient at zero.
        return OutputMoments(arguments, mean, variance.clamp_min(_SMALLEST_VARIANCE).sqrt())
    least, most = torch.aminmax(variance)
    if least < _SMALLEST_VARIANCE or most.isinf():
        variance = functional.linear(
            in_64_bits(inputs).square(),
            in_64_bits(random_weight.deviation).square(),
            in_64_bits(random_bias.deviation).square() if random_bias else None,
        )
    return OutputMoments(arguments, mean, variance.sqrt_().to(mean.dtype).to(mean.device))


class TrainingWatcher(Watcher):
    """For gradients: local noise where it is exact, and elsewhere one draw for the whole batch."""

    def __init__(self, rows: int, noise: Noise) -> None:
        super().__init__(rows, noise)
        self._drawn: dict[Gaussian, Tensor] = {}

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        drawn = any(
            isinstance(t, StandIn) and t.gaussian in self._drawn for t in tensors_in((args, kwargs))
        )
        if func is functional.linear and not drawn and not kwargs and is_local(self.rows, *args):
            self.note(args)
            return linear_moments(*args).draw(self.noise)
        return func(*map_tensors(self._shared, args), **map_tensors(self._shared, kwargs))

    def _shared(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, StandIn):
            return tensor
        if tensor.gaussian not in self._drawn:
            self.note(tensor)
            self._drawn[tensor.gaussian] = tensor.gaussian.draw(self.noise)
        return self._drawn[tensor.gaussian]
