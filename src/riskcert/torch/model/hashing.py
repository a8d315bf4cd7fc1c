"""The hash by which a certificate names its model: all that runs, and nothing that does not."""

import hashlib
import inspect
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

import torch
from torch import nn

from riskcert.torch.model import state
from riskcert.torch.model.gaussian import Weights
from riskcert.torch.model.network import Network

# Their layers are known by class and settings. Their code changes with every version.
_LIBRARIES = ("torch", "transformers", "peft")


def model_hash(network: Network, *posteriors: Weights) -> str:
    """Weights, packed ones too, with the layers' classes and settings, and any posteriors."""
    entries, idle = dict(network.fingerprint), []
    for path, layer in network.module.named_modules():
        entries |= {state.joined(path, name): text for name, text in _operations(layer)}
        if hasattr(layer, "adapter_layer_names"):
            idle += [f"{state.joined(path, name)}." for name in _idle_parts(layer)]
            entries[state.joined(path, "<adapters>")] = _adapter_settings(layer)
    for path, terms in state.scripts(network.module):
        entries[state.joined(path, "<script>")] = _digest(terms)
    for index, weights in enumerate(posteriors):
        for name, each in weights.items():
            law = {"shift and spread": torch.stack([each.shift, each.spread]), "sigma": each.sigma}
            entries[f"<posterior {index}> {name}"] = state.tensors_sha256(law)
    listing = sorted(
        (path, text)
        for path, text in entries.items()
        if not (state.is_bookkeeping(path) or f"{path}.".startswith(tuple(idle)))
    )
    return f"weights-v2:{hashlib.sha256(ascii(listing).encode()).hexdigest()}"


def _operations(layer: nn.Module) -> Iterator[tuple[str, str]]:
    """The functions that a layer holds, and what its own code does."""
    for name, value in vars(layer).items():
        if isinstance(value, FunctionType | BuiltinFunctionType):
            yield f"{name}.<function>", value.__name__
    if terms := _python_terms(layer):
        yield "<forward>", ascii(terms)


def _digest(settings: dict[str, Any]) -> str:
    holder = nn.Module()
    vars(holder).update(settings)
    return ascii(sorted(state.fingerprint(holder).items()))


def _active(layer: Any) -> list[str]:
    return [] if layer.disable_adapters else list(layer.active_adapters)


def _idle_parts(layer: Any) -> Iterator[str]:
    """In a peft layer: other adapters, and the original of a module that an adapter replaces."""
    yield from ("_adapters", *layer.other_param_names)
    for holder in layer.adapter_layer_names:
        adapters = getattr(layer, holder, ())
        yield from (f"{holder}.{name}" for name in adapters if name not in _active(layer))
    if set(_active(layer)) & set(getattr(layer, "modules_to_save", ())):
        yield "original_module"


def _adapter_settings(layer: Any) -> str:
    """The active adapters' part of the settings that a peft layer keeps for all of them."""
    active = {}
    for name in layer.other_param_names:
        settings = getattr(layer, name, None)
        if isinstance(settings, dict | nn.ParameterDict):
            settings = [settings[adapter] for adapter in _active(layer) if adapter in settings]
        if not isinstance(settings, nn.ModuleDict):
            active[name] = settings
    return _digest(active)


def _python_terms(layer: nn.Module) -> list[str]:
    """The names and numbers in a user's forward, and in the user's functions that it names."""
    terms: set[str] = set()
    waiting, visited = [getattr(type(layer), "forward", None)], set()
    for named in waiting:
        function = inspect.unwrap(named) if isinstance(named, FunctionType) else None
        if not isinstance(function, FunctionType) or function in visited:
            continue
        visited.add(function)
        # A forward that torch.fx wrote has no module. Its text is an attribute of the layer.
        if (home := function.__module__ or "torch").split(".")[0] in _LIBRARIES:
            continue
        found = list(_terms(function.__code__))
        terms.update(found)
        for name in found:
            beside = function.__globals__.get(name)
            waiting += [getattr(type(layer), name, None)]
            waiting += [beside] * (isinstance(beside, FunctionType) and beside.__module__ == home)
    return sorted(terms)


def _terms(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _terms(constant)
        elif isinstance(constant, int | float):
            yield repr(constant)
