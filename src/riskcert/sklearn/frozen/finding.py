"""Models in a `FrozenEstimator`, at any depth: finding, declaring and copying them."""

from collections.abc import Iterator
from copy import Error as CopyError
from copy import deepcopy
from pickle import PicklingError
from typing import Any, TypeVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from riskcert.errors import InputError
from riskcert.sklearn.private import TreeNodes

Held = TypeVar("Held")


def is_frozen(estimator: Any) -> bool:
    return isinstance(estimator, FrozenEstimator)


def thawed(estimator: Any) -> Any:
    while is_frozen(estimator):
        estimator = estimator.estimator
    return estimator


def holds_frozen(held: Any) -> bool:
    return any(map(is_frozen, _contents(held)))


def detached(held: Held) -> Held:
    """A copy that stays as certified when the user refits a model that was frozen into it.

    It shares the nodes of trees, which are nearly all of a forest's memory: a refit grows new ones.
    """
    if not holds_frozen(held):
        return held
    shared = {id(part): part for part in _contents(held) if isinstance(part, TreeNodes)}
    try:
        return deepcopy(held, shared)
    except (TypeError, RuntimeError, CopyError, PicklingError) as error:
        raise InputError(
            f"A frozen model cannot be copied ({error}), so it could change after it is certified. "
            "Give it a __deepcopy__ method, or give riskcert.certify its losses."
        ) from error


def _contents(held: Any) -> Iterator[Any]:
    """All that can be reached through containers and the attributes of models."""
    waiting, visited = [held], set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, str | int | float | type) or id(part) in visited:
            continue
        visited.add(id(part))
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part
        elif isinstance(part, np.ndarray):
            waiting += list(part.flat) if part.dtype == object else []
        elif any(hasattr(type(part), name) for name in ("fit", "predict", "predict_proba")):
            waiting += getattr(part, "__dict__", {}).values()
