"""What a layer's own code does, in terms that outlast saving and loading it."""

import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from torch import ScriptObject, Tensor, jit, nn

from riskcert.torch.model.state import joined

# Their layers are known by class and settings. Their code changes with every version.
_LIBRARIES = ("torch", "transformers", "peft")


def python_terms(layer: nn.Module) -> list[str]:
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
