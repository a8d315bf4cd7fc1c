"""Which of a model's weights are random, and how wide their prior is."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from numbers import Real
from typing import Any, Literal

import numpy as np
from torch import nn

from riskcert.errors import InputError
from riskcert.torch.devices import in_64_bits
from riskcert.torch.model.network import refuse, require_module
from riskcert.torch.model.state import uncompiled_name

Scaling = Mapping[str, float] | Literal["rms"] | None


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
    if random is None:
        names = {name for name, p in _parameters(model).items() if p.requires_grad}
    else:
        patterns = [random] if isinstance(random, str) else random
        names = {name for pattern in patterns for name in _matching(model, pattern, "random")}
    parameters = {name: p for name, p in _parameters(model).items() if name in names}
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


def layer_scales(model: nn.Module, names: Sequence[str], scale: Scaling) -> tuple[float, ...]:
    """The factor on sigma for each of the random parameters, or none where there is no `scale`."""
    if scale is None:
        return ()
    if isinstance(scale, str) and scale == "rms":
        parameters = _parameters(model)
        sizes = [in_64_bits(parameters[name]).square().mean().sqrt().item() for name in names]
        # A parameter that starts at zero, as biases and adapters do, must still be able to move.
        usual = float(np.median([size for size in sizes if size > 0] or [1.0]))
        return tuple(size if size > 0 else usual for size in sizes)
    if not isinstance(scale, Mapping) or not all(
        isinstance(factor, Real) and 1e-15 <= float(factor) <= 1e15 for factor in scale.values()
    ):
        raise InputError(
            f'scale is {scale!r}. Give "rms", or names and positive factors such as {{"head": 4}}.'
        )
    factors = dict.fromkeys(names, 1.0)
    for pattern, factor in scale.items():
        if not (matched := factors.keys() & _matching(model, pattern, "scale")):
            raise InputError(f"scale={pattern!r} matches no random parameter. Add it to random=.")
        factors |= dict.fromkeys(matched, float(factor))
    return tuple(factors.values())


def _parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    return {uncompiled_name(name): parameter for name, parameter in model.named_parameters()}


def _matching(model: nn.Module, pattern: object, argument: str) -> set[str]:
    # A tied weight answers to each of its names.
    aliases = {uncompiled_name(n): p for n, p in model.named_parameters(remove_duplicate=False)}
    matches = {id(parameter) for name, parameter in aliases.items() if _matches(name, pattern)}
    if not matches:
        raise InputError(
            f"{argument}={pattern!r} matches no parameter. "
            f"Give names from model.named_parameters(), such as {list(aliases)[-2:]}."
        )
    return {name for name, parameter in _parameters(model).items() if id(parameter) in matches}


def _matches(name: str, pattern: object) -> bool:
    if not isinstance(pattern, str):
        return False
    pattern = uncompiled_name(pattern)
    return name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")
