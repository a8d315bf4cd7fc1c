"""A weight draw for each example in one forward pass, where that can be done exactly.

The model runs with stand-ins for its random weights. A stand-in holds no numbers, so every use of
it is seen, in fused and scripted code too, and a use that is not understood stops the pass.
Each weight may be used once in a pass, on a tensor with one slice for each example:

- In a linear map of one vector for each example, the output itself is Gaussian and is drawn
  directly (local reparameterisation; Kingma, Salimans and Welling 2015).
- Where the weight meets several vectors of one example (tokens, pixels), their noise is
  correlated, so each example gets a real copy of the weight.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from riskcert.torch.gaussian import Gaussian, Noise, Weights
from riskcert.torch.network import Network, call, one_for_each_row, predictions
from riskcert.torch.rows import Batch, map_tensors, tensors_in

# Below this, squares in float32 begin to vanish, and noise with them.
_SMALLEST_VARIANCE = 1e-25


class InexactUse(Exception):
    """A weight was used in a way that needs one real draw for the whole batch."""


@dataclass(frozen=True)
class Moments:
    """The Gaussian output of a linear map, and the arguments that gave it."""

    arguments: tuple[Tensor, Tensor, Tensor | None]
    mean: Tensor
    deviation: Tensor

    def draw(self, noise: Noise) -> Tensor:
        slices = self.mean.shape if self.mean.dim() > 1 else (1, *self.mean.shape)
        return torch.addcmul(self.mean, self.deviation, noise(slices, self.mean).view_as(self.mean))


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


class FirstOutput(Tensor):
    """The first random tensor of a pass, which notes whether the model looks at it again."""

    watcher: "Watcher"

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*map_tensors(_unmarked, args), **map_tensors(_unmarked, kwargs or {}))


def _unmarked(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, FirstOutput):
        return tensor
    tensor.watcher.first_is_used = True
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.as_subclass(Tensor)


def _watcher_of(*arguments: Any) -> "Watcher | None":
    return next((t.watcher for t in tensors_in(arguments) if isinstance(t, StandIn)), None)


class Watcher:
    """One forward pass. All noise that it asks for has one slice for each example."""

    def __init__(self, rows: int, noise: Noise, first: Moments | None = None) -> None:
        self.rows = rows
        self.noise = noise
        # Nothing before the first random layer is random, so its moments serve every pass.
        self.first = first
        self.first_is_used = False
        # The first random layer again, if its output is the model's: then it is all that varies.
        self.head: Moments | None = None
        self.layers = 0
        self.inexact = False
        self.used: list[Gaussian] = []

    def stand_ins(self, weights: Weights) -> dict[str, Tensor]:
        return {name: StandIn(self, gaussian) for name, gaussian in weights.items()}

    def stopped(self) -> InexactUse:
        # The flag stays even if the model catches the exception.
        self.inexact = True
        return InexactUse()

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if func not in _RULES:
            # Asking for a shape or a type succeeds. Anything that needs numbers is stopped.
            return func(*args, **kwargs)
        self.layers += 1
        self.note(args, kwargs)
        args, kwargs = map_tensors(_unmarked, (args, kwargs))
        result = _RULES[func](self, *args, **kwargs)
        if not isinstance(result, Moments):
            return result
        output = result.draw(self.noise)
        if self.layers > 1:
            return output
        self.first = result
        marked = output.as_subclass(FirstOutput)
        marked.watcher = self
        return marked

    def note(self, *arguments: Any) -> None:
        for tensor in tensors_in(arguments):
            if isinstance(tensor, StandIn):
                if tensor.gaussian in self.used:
                    raise self.stopped()
                self.used.append(tensor.gaussian)

    def require_batch(self, inputs: Tensor, dimensions: int) -> None:
        if inputs.dim() < dimensions or len(inputs) != self.rows:
            raise self.stopped()

    def copies(self, weight: Tensor) -> Tensor:
        """The weight for each example: drawn if it is random, shared if it is not."""
        if not isinstance(weight, StandIn):
            return weight.expand(self.rows, *weight.shape)
        gaussian = weight.gaussian
        noise = self.noise((self.rows, *weight.shape), gaussian.mean)
        return torch.addcmul(gaussian.mean, gaussian.deviation, noise, out=noise)

    def affine(self, values: Tensor, scale: Any, bias: Any, *, axis: int) -> Tensor:
        """Scale and shift each example by its own weights, which start at dimension `axis`."""

        def aligned(weight: Tensor) -> Tensor:
            before = axis if axis > 0 else values.dim() - weight.dim()
            after = values.dim() - before - weight.dim()
            shape = (self.rows, *[1] * (before - 1), *weight.shape, *[1] * after)
            return self.copies(weight).reshape(shape)

        if scale is not None:
            values.mul_(aligned(scale))
        return values if bias is None else values.add_(aligned(bias))


class TrainingWatcher(Watcher):
    """For gradients: local noise where it is exact, and elsewhere one draw for the whole batch."""

    def __init__(self, rows: int, noise: Noise) -> None:
        super().__init__(rows, noise)
        self._drawn: dict[Gaussian, Tensor] = {}

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        drawn = any(
            isinstance(t, StandIn) and t.gaussian in self._drawn for t in tensors_in((args, kwargs))
        )
        if func is functional.linear and not drawn and not kwargs and _is_local(self.rows, *args):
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


def _is_local(rows: int, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    vectors = inputs.shape[:-1]
    return (
        weight.dim() == 2
        and weight.dtype in (torch.float32, torch.float64)
        and (bias is None or bias.shape == weight.shape[:1])
        and vectors.numel() == rows
        and (rows == 1 or vectors[0] == rows)
    )


def linear_moments(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Moments:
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
        return Moments(arguments, mean, random_bias.deviation.expand_as(mean))
    variance = functional.linear(
        inputs.square(), random_weight.variance, random_bias.variance if random_bias else None
    )
    if variance.requires_grad:
        # The square root has no gradient at zero.
        return Moments(arguments, mean, variance.clamp_min(_SMALLEST_VARIANCE).sqrt())
    least, most = torch.aminmax(variance)
    if least < _SMALLEST_VARIANCE or most.isinf():
        variance = functional.linear(
            inputs.double().square(),
            random_weight.deviation.double().square(),
            random_bias.deviation.double().square() if random_bias else None,
        )
    return Moments(arguments, mean, variance.sqrt_().to(mean.dtype))


# The rules keep torch's own argument names, since layers pass some of them by keyword.


def _linear(
    watcher: Watcher, input: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor | Moments:
    if _is_local(watcher.rows, input, weight, bias):
        known = watcher.first if watcher.layers == 1 else None
        return known or linear_moments(input, weight, bias)
    watcher.require_batch(input, 3)
    if weight.dim() != 2 or (bias is not None and bias.shape != weight.shape[:1]):
        raise watcher.stopped()
    if isinstance(weight, StandIn):
        tokens = torch.bmm(input.flatten(1, -2), watcher.copies(weight).mT)
        output = tokens.view(*input.shape[:-1], -1)
    else:
        output = functional.linear(input, weight)
    return watcher.affine(output, None, bias, axis=-1)


def _convolution(
    convolve: Callable[..., Tensor],
    watcher: Watcher,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    watcher.require_batch(input, weight.dim())
    if not isinstance(weight, StandIn):
        output = convolve(input, weight, None, stride, padding, dilation, groups)
        return watcher.affine(output, None, bias, axis=1)
    # The batch becomes one example, with a group of channels for each row.
    kernels = watcher.copies(weight).flatten(0, 1)
    biases = None if bias is None else watcher.copies(bias).flatten()
    merged = input.reshape(1, -1, *input.shape[2:])
    output = convolve(merged, kernels, biases, stride, padding, dilation, groups * watcher.rows)
    return output.reshape(watcher.rows, -1, *output.shape[2:]).contiguous()


def _batch_norm(
    watcher: Watcher, input: Tensor, *statistics: Any, weight: Any, bias: Any, **options: Any
) -> Tensor:
    watcher.require_batch(input, 2)
    normalised = functional.batch_norm(input, *statistics, **options)
    return watcher.affine(normalised, weight, bias, axis=1)


def _group_norm(
    watcher: Watcher, input: Tensor, groups: int, *, weight: Any, bias: Any, eps: float
) -> Tensor:
    watcher.require_batch(input, 2)
    return watcher.affine(functional.group_norm(input, groups, eps=eps), weight, bias, axis=1)


def _layer_norm(
    watcher: Watcher, input: Tensor, shape: Sequence[int], *, weight: Any, bias: Any, eps: float
) -> Tensor:
    watcher.require_batch(input, len(shape) + 1)
    return watcher.affine(functional.layer_norm(input, shape, eps=eps), weight, bias, axis=-1)


def _embedding(
    watcher: Watcher, input: Tensor, weight: StandIn, *, max_norm: float | None, **_: Any
) -> Tensor:
    watcher.require_batch(input, 1)
    if max_norm is not None:
        raise watcher.stopped()
    gaussian = weight.gaussian
    tokens = input.reshape(watcher.rows, -1).contiguous()
    # A token that occurs twice in one example must get the same vector both times.
    slots = torch.searchsorted(tokens.sort(dim=1).values, tokens)
    noise = watcher.noise((*tokens.shape, weight.shape[1]), gaussian.mean)
    noise = noise.take_along_dim(slots.unsqueeze(-1), dim=1).view(*input.shape, -1)
    mean = functional.embedding(input, gaussian.mean)
    return mean.addcmul_(functional.embedding(input, gaussian.deviation), noise)


_RULES: dict[Any, Callable[..., Tensor | Moments]] = {
    functional.linear: _linear,
    functional.conv1d: partial(_convolution, functional.conv1d),
    functional.conv2d: partial(_convolution, functional.conv2d),
    functional.conv3d: partial(_convolution, functional.conv3d),
    functional.batch_norm: _batch_norm,
    functional.group_norm: _group_norm,
    functional.layer_norm: _layer_norm,
    functional.embedding: _embedding,
}


def watched_pass(
    network: Network, weights: Weights, batch: Batch, noise: Noise, first: Moments | None = None
) -> tuple[Tensor, Watcher]:
    watcher = Watcher(len(batch), noise, first)
    try:
        with network.holding(watcher.stand_ins(weights)) as module:
            outputs = predictions(call(module, batch))
    except RuntimeError:
        # Scripted code reports a stopped pass as a RuntimeError.
        if not watcher.inexact:
            raise
    if watcher.inexact or isinstance(outputs, StandIn):
        raise InexactUse
    if isinstance(outputs, FirstOutput):
        if not watcher.first_is_used and watcher.layers == 1:
            watcher.head = watcher.first
        outputs = outputs.detach()
    return one_for_each_row(outputs, len(batch)), watcher
