"""A weight draw for each example in one forward pass, where that can be done exactly.

Each weight may be used once, on a tensor with one slice for each example. Where it meets several
vectors of one example (tokens, pixels) their noise is correlated, so local noise would simulate
another predictor, and each example gets a real copy of the weight instead.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from riskcert.torch.data.batch import Batch, map_tensors
from riskcert.torch.model.gaussian import Gaussian, Noise, Weights
from riskcert.torch.model.network import Network, call
from riskcert.torch.model.outputs import one_for_each_row, predictions
from riskcert.torch.model.watcher import (
    InexactUse,
    OutputMoments,
    StandIn,
    Watcher,
    is_local,
    linear_moments,
)


class FirstOutput(Tensor):
    """The first random tensor of a pass, which notes whether the model looks at it again."""

    watcher: "ExampleWatcher"

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*map_tensors(_unmarked, args), **map_tensors(_unmarked, kwargs or {}))


def _unmarked(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, FirstOutput):
        return tensor
    tensor.watcher.first_is_used = True
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.as_subclass(Tensor)


class ExampleWatcher(Watcher):
    """One forward pass. All noise that it asks for has one slice for each example."""

    def __init__(self, rows: int, noise: Noise) -> None:
        super().__init__(rows, noise)
        self.first: OutputMoments | None = None
        self.first_is_used = False
        self.layers = 0

    def use(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if func not in _RULES:
            return super().use(func, args, kwargs)
        self.layers += 1
        self.note(args, kwargs)
        args, kwargs = map_tensors(_unmarked, (args, kwargs))
        result = _RULES[func](self, *args, **kwargs)
        if not isinstance(result, OutputMoments):
            return result
        output = result.draw(self.noise)
        if self.layers > 1:
            return output
        self.first = result
        marked = output.as_subclass(FirstOutput)
        marked.watcher = self
        return marked

    def require_batch(self, inputs: Tensor, dimensions: int) -> None:
        if inputs.dim() < dimensions or len(inputs) != self.rows:
            raise self.stopped()

    def copies(self, weight: Tensor) -> Tensor:
        """The weight for each example: drawn if it is random, shared if it is not."""
        if not isinstance(weight, StandIn):
            return weight.expand(self.rows, *weight.shape)
        gaussian = weight.gaussian
        return gaussian.draw_into(self.noise((self.rows, *weight.shape), gaussian.shift))

    def affine(self, values: Tensor, scale: Any, bias: Any, *, axis: int) -> Tensor:
        """Scale and shift each example by its own weights, which start at dimension `axis`."""

        def aligned(weight: Tensor) -> Tensor:
            before = axis if axis > 0 else values.dim() - weight.dim()
            after = values.dim() - before - weight.dim()
            shape = (self.rows, *[1] * (before - 1), *weight.shape, *[1] * after)
            return self.copies(weight).reshape(shape)

        if values.element_size() < 4 and not (scale is None and bias is None):
            # The layer itself rounds once, at the end. In 16 bits, each further rounding shows.
            raise self.stopped()
        if scale is not None:
            values.mul_(aligned(scale))
        return values if bias is None else values.add_(aligned(bias))


# The rules keep torch's own argument names, since layers pass some of them by keyword.


def _linear(
    watcher: ExampleWatcher, input: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor | OutputMoments:
    if is_local(watcher.rows, input, weight, bias):
        return linear_moments(input, weight, bias)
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
    watcher: ExampleWatcher,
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
    watcher: ExampleWatcher, input: Tensor, *statistics: Any, weight: Any, bias: Any, **options: Any
) -> Tensor:
    watcher.require_batch(input, 2)
    normalised = functional.batch_norm(input, *statistics, **options)
    return watcher.affine(normalised, weight, bias, axis=1)


def _group_norm(
    watcher: ExampleWatcher, input: Tensor, groups: int, *, weight: Any, bias: Any, eps: float
) -> Tensor:
    watcher.require_batch(input, 2)
    return watcher.affine(functional.group_norm(input, groups, eps=eps), weight, bias, axis=1)


def _layer_norm(
    watcher: ExampleWatcher,
    input: Tensor,
    shape: Sequence[int],
    *,
    weight: Any,
    bias: Any,
    eps: float,
) -> Tensor:
    watcher.require_batch(input, len(shape) + 1)
    return watcher.affine(functional.layer_norm(input, shape, eps=eps), weight, bias, axis=-1)


def _embedding(
    watcher: ExampleWatcher, input: Tensor, weight: StandIn, *, max_norm: float | None, **_: Any
) -> Tensor:
    watcher.require_batch(input, 1)
    if max_norm is not None:
        raise watcher.stopped()
    gaussian = weight.gaussian
    tokens = input.reshape(watcher.rows, -1).contiguous()
    # A token that occurs twice in one example must get the same vector both times.
    slots = torch.searchsorted(tokens.sort(dim=1).values, tokens)
    noise = watcher.noise((*tokens.shape, weight.shape[1]), gaussian.shift)
    noise = noise.take_along_dim(slots.unsqueeze(-1), dim=1).view(*input.shape, -1)
    centre, shift, spread = (
        functional.embedding(input, table)
        for table in (gaussian.centre, gaussian.shift, gaussian.spread)
    )
    return Gaussian(centre, gaussian.sigma, shift, spread).draw_into(noise)


_RULES: dict[Any, Callable[..., Tensor | OutputMoments]] = {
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
    network: Network, weights: Weights, batch: Batch, noise: Noise
) -> tuple[Tensor, OutputMoments | None]:
    """The outputs, and the moments of the head if it is all that varies."""
    watcher, batch = ExampleWatcher(len(batch), noise), batch.to(network.device)
    try:
        with network.holding(watcher.stand_ins(weights)) as module:
            outputs = predictions(call(module, batch))
    except RuntimeError:
        # Scripted code reports a stopped pass as a RuntimeError.
        if not watcher.inexact:
            raise
    if watcher.inexact or isinstance(outputs, StandIn):
        raise InexactUse
    # The moments lead back to the watcher, and a cycle would keep the batch in memory.
    first, watcher.first, head = watcher.first, None, None
    if isinstance(outputs, FirstOutput):
        if not watcher.first_is_used and watcher.layers == 1:
            head = first
        outputs = outputs.detach()
    return one_for_each_row(outputs, len(batch)), head
