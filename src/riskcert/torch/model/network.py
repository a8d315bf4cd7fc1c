"""A private, frozen copy of the user's model, which runs with any weights put in its place."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from riskcert.errors import InputError
from riskcert.torch.data.batch import Batch, map_tensors
from riskcert.torch.model import state
from riskcert.torch.model.gaussian import Noise
from riskcert.torch.model.outputs import OutputKind, checked_kind, one_for_each_row, predictions

_DYNAMIC = ("_dynamic", "quantized_lstm", "quantized_gru")


def refuse(problems: list[str], remedy: str) -> None:
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise InputError(f"This model cannot be certified:{listed}\n{remedy}")


def require_module(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"The model is a {type(model).__name__}. Give a torch.nn.Module.")


def copied(model: nn.Module) -> nn.Module:
    require_module(model)
    tensors = state.held_tensors(model)
    refuse(
        [
            f"{path} has no values yet"
            for path, tensor in tensors.items()
            if nn.parameter.is_lazy(tensor) or tensor.is_meta
        ],
        "Load the weights, or run the model once to create them.",
    )
    compiled = [layer for layer in model.modules() if state.beneath_compile(layer) is not None]
    if any(layer._forward_hooks or layer._forward_pre_hooks for layer in compiled):
        raise InputError(
            "A hook is registered on the wrapper that torch.compile made, and riskcert runs the "
            "model without that wrapper. Register the hook on the module itself."
        )
    # deepcopy refuses tensors with a history, such as the one that weight_norm keeps.
    memo: dict[int, Any] = {id(t): t.detach().clone() for t in tensors.values() if not t.is_leaf}
    try:
        # Scripted modules clone their weights, which would give those a history too.
        with torch.no_grad():
            # The copy is never compiled: how it uses its weights must be seen as it runs.
            for layer in reversed(compiled):
                memo[id(layer)] = copy.deepcopy(state.beneath_compile(layer), memo)
            duplicate = copy.deepcopy(model, memo)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The model cannot be copied ({error}). riskcert works on a copy: "
            "remove the attribute that copy.deepcopy refuses."
        ) from error
    duplicate.zero_grad(set_to_none=True)
    return duplicate


def device_of(model: nn.Module) -> torch.device:
    first = next(chain(model.parameters(), model.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def weights_sha256(model: nn.Module) -> str:
    """The tensors alone, as checkpoints know a model."""
    return state.tensors_sha256(state.held_tensors(model))


class Network:
    """The model as it was when it was handed over. The user's own object is only ever read."""

    def __init__(
        self, model: nn.Module, random: Collection[str] = (), outputs: OutputKind | None = None
    ) -> None:
        self.module, self.outputs = copied(model), checked_kind(outputs)
        self.module.eval()
        for parameter in self.module.parameters():
            parameter.requires_grad_(False)
        self._original = model
        self._layers = list(self.module.modules())
        names = {id(p): name for name, p in self.module.named_parameters() if name in random}
        # A tied weight has one name and several slots.
        self._slots = [
            (names[id(parameter)], layer, slot)
            for layer in self._layers
            for slot, parameter in layer._parameters.items()
            if id(parameter) in names
        ]
        refuse(
            [*self._not_finite(), *self._stray_references(names)],
            "Give finite weights, and let each layer reach others only as attributes of self.",
        )
        self.fingerprint = state.fingerprint(self.module)
        self._original_fingerprint = state.fingerprint(model)

    @property
    def device(self) -> torch.device:
        return device_of(self.module)

    @cached_property
    def quantises_batches(self) -> bool:
        """Dynamic quantisation scales a layer's inputs by their range over the whole batch."""
        return any(".quantized.dynamic" in type(each).__module__ for each in self._layers) or any(
            name.endswith(_DYNAMIC)
            for _, terms in state.scripts(self.module)
            for name in terms["operators"]
        )

    def require_unchanged(self) -> None:
        own = state.fingerprint(self.module)
        moved = state.changed(self.fingerprint, own) + state.added(self.fingerprint, own)
        edited = state.changed(self._original_fingerprint, state.fingerprint(self._original))
        refuse(
            [f"{path} has changed since the prior was fixed" for path in edited]
            + [f"{path} changes as the model runs" for path in moved if path not in edited],
            "Whatever is not charged in the KL must stay as it was. Train the posterior and not "
            "the model itself, and keep nothing from one batch to the next in eval mode.",
        )

    @contextmanager
    def holding(self, weights: Mapping[str, Tensor]) -> Iterator[nn.Module]:
        """The module with these weights. Attributes that it sets meanwhile are forgotten."""
        attributes = [(vars(layer), dict(vars(layer))) for layer in self._layers]
        slots = [(layer, slot, layer._parameters[slot]) for _, layer, slot in self._slots]
        try:
            for name, layer, slot in self._slots:
                layer._parameters[slot] = weights.get(name, layer._parameters[slot])  # type: ignore[assignment]
            if torch.is_grad_enabled():
                # cuDNN gives a recurrent layer's gradients only in training mode.
                for layer in (each for each in self._layers if isinstance(each, nn.RNNBase)):
                    layer.training, layer.dropout = True, 0.0
            yield self.module
        finally:
            for layer, slot, parameter in slots:
                layer._parameters[slot] = parameter
            for now, before in attributes:
                now.clear()
                now.update(before)

    def run(self, batch: Batch, weights: Mapping[str, Tensor]) -> Tensor:
        batch = batch.to(self.device)
        with self.holding(weights) as module:
            return one_for_each_row(predictions(call(module, batch)), len(batch))

    def loosened(self, noise: Noise) -> dict[str, Tensor]:
        """Random weights far from these, as training might leave them."""
        weights = {name: getattr(layer, slot) for name, layer, slot in self._slots}
        return {name: each + noise(each.shape, each) for name, each in weights.items()}

    def _not_finite(self) -> Iterator[str]:
        for path, parameter in self.module.named_parameters():
            if not parameter.isfinite().all():
                yield f"{path} holds NaN or infinite weights"

    def _stray_references(self, random: Mapping[int, str]) -> Iterator[str]:
        """Routes by which a forward pass would reach weights that were not drawn."""
        original = {id(part) for part in (*self._original.modules(), *self._original.parameters())}
        reported = "\0"
        for path, found in state.attributes(self.module):
            if path.startswith(reported):
                continue
            if id(found) in original:
                reported = f"{path}."
                yield f"{path} refers to the model from outside, which a copy cannot follow"
            # Recurrent layers keep such a list, and refresh it themselves.
            elif id(found) in random and "_flat_weights[" not in path:
                yield f"{path} is a second reference to the random parameter {random[id(found)]}"


def call(module: nn.Module, batch: Batch, through: Callable[..., Any] | None = None) -> Any:
    """Hand a batch to `module`, or to a stand-in for it, in the form that its forward takes."""
    function = module if through is None else through
    # A model may write to its input, and the batch is used again.
    inputs = map_tensors(torch.clone, batch.inputs)
    if len(inputs) == 1 and isinstance(inputs[0], dict) and takes_keywords(module, inputs[0]):
        return function(**inputs[0])
    return function(*inputs)


def takes_keywords(module: nn.Module, inputs: Mapping[str, Any]) -> bool:
    try:
        inspect.signature(module.forward).bind(**inputs)
    except (TypeError, ValueError):
        return False
    return True
