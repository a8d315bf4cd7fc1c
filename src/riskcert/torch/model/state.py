"""Hashes of everything that a model holds, by layer path.

Parameters and buffers are not the whole of it: a plain attribute, a list or a closure can hold
what a model has learnt just as well.
"""

import functools
import hashlib
import logging
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import ScriptObject, Tensor, jit, nn
from torch.optim import Optimizer

from riskcert.torch.data.batch import raw_bytes

Fingerprint = dict[str, str]

_ARRAY, _VALUE = "array:", "value:"
_CLOSURE = "<closure>"
_MAX_DEPTH = 12
_MODULE_INTERNALS = frozenset({*vars(nn.Module()), "_compiled_call_impl"})
_COMPILED = "_orig_mod"
# Where Hugging Face models note their origin, which differs between copies of one model.
_PROVENANCE = frozenset({"name_or_path", "_name_or_path", "_commit_hash", "transformers_version"})
# What they note while they are trained, saved or loaded. None of it changes an output.
_BOOKKEEPING = (
    *(f".config.{name}" for name in ("architectures", "dtype", "problem_type", "use_cache")),
    *("._is_accelerate_prepared", "._is_hf_initialized", ".peft_config"),
)


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def beneath_compile(module: nn.Module) -> nn.Module | None:
    """The module that this one wraps, if it came from torch.compile."""
    return dict(module.named_children()).get(_COMPILED)


def uncompiled_name(path: str) -> str:
    return path.replace(f"{_COMPILED}.", "")


def is_bookkeeping(path: str) -> bool:
    return f".{path}".endswith(_BOOKKEEPING)


def held_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters, buffers (persistent or not) and tensors kept as plain attributes."""
    tensors: dict[str, Tensor] = dict(model.named_parameters()) | dict(model.named_buffers())
    registered = set(map(id, tensors.values()))
    for path, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, Tensor) and id(value) not in registered:
                tensors[joined(path, name)] = value
    return tensors


def attributes(model: nn.Module) -> Iterator[tuple[str, Any]]:
    """All that is reachable from the layers' plain attributes and hooks, with its path."""
    visited = set(map(id, model.modules()))
    for path, module in model.named_modules():
        if beneath_compile(module) is not None:
            continue
        for name, value in vars(module).items():
            if name not in _MODULE_INTERNALS and name not in _PROVENANCE:
                yield from _reachable(joined(path, name), value, visited, 0)
        hooks = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
        for where, found in _reachable(joined(path, "hooks"), hooks, visited, 0):
            if isinstance(found, Tensor | np.ndarray | nn.Module):
                yield where, found


def fingerprint(model: nn.Module) -> Fingerprint:
    tensors = held_tensors(model)
    hashed = set(map(id, tensors.values()))
    entries = {path: _array_digest(tensor) for path, tensor in tensors.items()}
    values: dict[str, list[str]] = {
        joined(path, "__class__"): [type(module).__name__] for path, module in model.named_modules()
    }
    for path, found in attributes(model):
        if isinstance(found, Tensor | np.ndarray):
            if id(found) not in hashed:
                entries[path] = _array_digest(found)
        elif not isinstance(found, nn.Module):
            # One entry for a whole container, which may be a vocabulary.
            values.setdefault(path.partition("[")[0], []).append(f"{path}={found!r}")
    return entries | {path: _VALUE + _digest(ascii(each).encode()) for path, each in values.items()}


def tensors_sha256(tensors: Mapping[str, Tensor]) -> str:
    listing = sorted((name, _array_digest(tensor)) for name, tensor in tensors.items())
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def changed(before: Fingerprint, now: Fingerprint) -> list[str]:
    return [path for path, digest in before.items() if now.get(path) != digest]


def added(before: Fingerprint, now: Fingerprint) -> list[str]:
    # A closure's lists are its owner's too: a hook that logs activations fills them.
    return [path for path in now if path not in before and _CLOSURE not in path]


def mismatched(saved: Fingerprint, now: Fingerprint) -> list[str]:
    """Differences from a saved model, but for settings that only one library version has."""
    return [
        path
        for path, digest in (saved | now).items()
        if saved.get(path) != now.get(path)
        and not is_bookkeeping(path)
        and (digest.startswith(_ARRAY) or path.endswith("__class__") or path in saved.keys() & now)
    ]


def _digest(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()


def _array_digest(array: Tensor | np.ndarray[Any, Any]) -> str:
    if isinstance(array, Tensor):
        dense = array.dequantize() if array.is_quantized else array.to_dense()
        content: Any = raw_bytes(dense).data
    else:
        content = ascii(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
    return _ARRAY + _digest(f"{array.dtype} {tuple(array.shape)} {_digest(content)}".encode())


def _packed_digest(packed: Any) -> str:
    """Quantised layers keep their weights in such objects, which show them only when saved."""
    saved = packed.__getstate__() if packed._has_method("__getstate__") else ()
    parts = (found for _, found in _reachable("", saved, set(), 0))
    return _digest(
        ascii([_array_digest(p) if isinstance(p, Tensor) else p for p in parts]).encode()
    )


def _reachable(path: str, value: Any, visited: set[int], depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Tensor | np.ndarray | np.generic | int | float | str | bytes | Enum):
        yield path, value
        return
    if isinstance(value, ScriptObject):
        yield path, _packed_digest(value)
        return
    if id(value) in visited or depth > _MAX_DEPTH:
        return
    # An optimiser refers to the weights, but plays no part in a forward pass.
    if isinstance(value, type | ModuleType | logging.Logger | Optimizer):
        return
    if isinstance(value, nn.Module):
        yield path, value
    parts: list[tuple[str, Any]]
    if isinstance(value, Mapping | list | tuple | deque | set | frozenset):
        yield path, len(value)
        parts = [(f"{path}[{key!r}]", part) for key, part in _items(value)]
    else:
        parts = [(joined(path, name), part) for name, part in _fields(value).items()]
    visited.add(id(value))
    for where, part in parts:
        yield from _reachable(where, part, visited, depth + 1)
    # Only cycles and the model's own layers are skipped: what is shared has a path for each holder.
    visited.remove(id(value))


def _items(container: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(container, Mapping):
        plain = (int, float, str, bytes, tuple)
        for position, (key, part) in enumerate(container.items()):
            yield key if isinstance(key, plain) else position, part
    else:
        unordered = isinstance(container, set | frozenset)
        yield from enumerate(sorted(container, key=repr) if unordered else container)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, MethodType):
        return {"__self__": value.__self__, "__func__": value.__func__}
    if isinstance(value, functools.partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, FunctionType):
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        fields = {f"{_CLOSURE}.{name}": _contents(cell) for name, cell in cells}
        return fields | {f"{_CLOSURE}.defaults": value.__defaults__}
    fields = getattr(value, "__dict__", {})
    return {name: part for name, part in fields.items() if name not in _PROVENANCE}


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def scripts(layer: nn.Module, path: str = "") -> Iterator[tuple[str, dict[str, list[Any]]]]:
    """The operators of each TorchScript part, and the numbers and weights that they are given.

    Its Python class says nothing of these, and a frozen or quantised one has no parameters.
    """
    if isinstance(layer, jit.ScriptModule) and hasattr(layer, "inlined_graph"):
        yield path, _script_terms(layer)
    else:
        for name, child in layer.named_children():
            yield from scripts(child, joined(path, name))


def _script_terms(layer: jit.ScriptModule) -> dict[str, list[Any]]:
    graph = layer.inlined_graph
    values: dict[int, Any] = {next(graph.inputs()).unique(): layer}
    operators, weights, numbers = [], [], set()
    for node in _nodes(graph):
        given = [values.get(each.unique()) for each in node.inputs()]
        if node.kind() == "prim::Constant":
            values[node.output().unique()] = node.output().toIValue()
        elif node.kind() == "prim::GetAttr":
            values[node.output().unique()] = getattr(given[0], node.s("name"), None)
        elif node.kind() == "prim::ListConstruct":
            values[node.output().unique()] = given
        elif not node.kind().startswith("prim::"):
            operators.append(node.kind())
            for value in (v for each in given for v in (each if type(each) is list else [each])):
                if isinstance(value, int | float):
                    numbers.add(repr(value))
                elif isinstance(value, Tensor | ScriptObject):
                    weights.append(value)
    return {"operators": operators, "numbers": sorted(numbers), "weights": weights}


def _nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from _nodes(inner)
