"""Checks that the user's own sampler is a function of its generator, and of nothing else."""

from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from riskcert.errors import InputError

Sample = Callable[[np.random.Generator], Any]

_REPLAYED = 4
_ATOMS = str | bytes | type | CodeType | ModuleType | None


def from_generator(sample: Sample, rng: np.random.Generator) -> Any:
    """Call the user's sampler with a generator for this call alone, and see that it is used."""
    own = np.random.default_rng(rng.integers(2**63, size=4))
    before = own.bit_generator.state
    drawn = sample(own)
    if own.bit_generator.state == before:
        raise InputError(
            "The sampler did not draw from the generator that it was given, so its draws may not "
            "be new and independent. Take all of its chance from that generator, or seed your own "
            "from it."
        )
    return drawn


def require_memoryless(sample: Sample, name: str) -> None:
    """Equal generators must give equal draws. These certify nothing, so their seeds are fixed."""
    first, again = (
        [contents(sample(np.random.default_rng(seed))) for seed in range(_REPLAYED)]
        for _ in range(2)
    )
    if not all(map(agree, first, again)):
        raise InputError(
            f"Given the same generator twice, {name} returned different things. If it remembers "
            "earlier calls, as a Markov chain does, its draws are not independent. Let all of what "
            "it returns follow from its arguments: no state, counter, clock or other generator."
        )


def contents(hypothesis: Any) -> list[Any]:
    """A snapshot of any object, as a flat list of arrays and of things that have no parts."""
    found, waiting, seen = list[Any](), [hypothesis], dict[int, Any]()
    while waiting:
        each = waiting.pop()
        if isinstance(each, _ATOMS):
            found.append(each)
        elif isinstance(each, int | float | complex | np.generic) or (
            isinstance(each, np.ndarray) and not each.dtype.hasobject
        ):
            found.append(np.array(each))
        elif isinstance(each, tuple) or id(each) not in seen:
            seen[id(each)] = each  # held, so that no other object gets its id
            parts = _parts(each)
            found.append(each if parts is None else len(parts))
            waiting += parts or []
    return found


def _parts(whole: Any) -> list[Any] | None:
    """What a copy or a pickle of it would be made from, or None if it does not tell."""
    if type(whole) in (list, tuple):
        return list(whole)
    if type(whole) is dict:
        return list(whole.items())
    if type(whole) in (set, frozenset):
        return sorted(whole, key=repr)
    try:
        if isinstance(whole, FunctionType):
            captured = [cell.cell_contents for cell in whole.__closure__ or ()]
            return [whole.__code__, whole.__defaults__, whole.__kwdefaults__, *captured]
        if hasattr(whole, "tolist"):  # a tensor's pickle has its address
            return [whole.tolist()]
        reduced = whole.__reduce_ex__(4)
    except (TypeError, ValueError):
        return None
    if isinstance(reduced, str):
        return None
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def agree(first: list[Any], second: list[Any]) -> bool:
    """Whether two `contents` are equal, but for the last digits of their floats."""
    return len(first) == len(second) and all(map(_equal, first, second))


def _equal(one: Any, other: Any) -> bool:
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return type(one) is type(other) and bool(one == other)
    if one.shape != other.shape or one.dtype.kind != other.dtype.kind:
        return False
    if one.dtype.kind in "fc":
        return np.allclose(one, other, rtol=1e-6, atol=1e-12, equal_nan=True)
    if fields := one.dtype.names:
        return fields == other.dtype.names and all(_equal(one[x], other[x]) for x in fields)
    return np.array_equal(one, other)
