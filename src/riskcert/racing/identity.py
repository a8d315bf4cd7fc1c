"""What tells one candidate or example from another: a hash of its contents, and a safe name."""

import hashlib
import numbers
import re
from collections.abc import Mapping, Sequence, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from riskcert.readers.arrays import off_device

_ATOMS = (str, int, float, bool, bytes, complex, type(None))
_LONGEST_TEXT = 1000
# Such as org/model-7b:q4. A path from the root, an address, a sentence or a key does not match.
_SAFE_NAME = re.compile(r"(?!.*(?:[^\W_]{20}|:/|\w{32}))(?!sk-)[\w-][\w.:/+-]{0,63}", re.ASCII)


def digest(thing: object) -> bytes:
    """The same in every process for the same contents, which a pickle's bytes are not."""
    return hashlib.sha256(_written(thing, {}).encode()).digest()


def _written(thing: Any, met: dict[int, tuple[Any, str]]) -> str:
    """`met` keeps each thing alive beside its text, so that no id is used twice."""
    if type(thing) in _ATOMS:
        return repr(thing)
    if id(thing) not in met:
        met[id(thing)] = thing, "..."
        parts = [_written(part, met) for part in _parts(thing)]
        text = f"({','.join(sorted(parts) if isinstance(thing, Mapping | Set) else parts)})"
        is_long = len(text) > _LONGEST_TEXT
        met[id(thing)] = thing, hashlib.sha256(text.encode()).hexdigest() if is_long else text
    return met[id(thing)][1]


def _parts(thing: Any) -> Any:
    if isinstance(thing, Mapping):
        return thing.items()
    if isinstance(thing, list | tuple | Set):
        return thing
    if isinstance(thing, type | ModuleType):
        return (thing.__name__,)
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_consts, thing.co_names
    if isinstance(array := off_device(thing), np.ndarray | np.generic):
        if array.dtype.kind in "biufc":
            return array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest()
        return (array.tolist(),)
    try:
        state = thing.__reduce_ex__(4)
    except Exception:  # a lock or a connection, which has no contents
        return (type(thing),)
    if isinstance(state, str):
        return (state,)
    return type(thing), *state[1:3], *(list(items or ()) for items in state[3:5])


def names_of(candidates: Sequence[Any]) -> tuple[str, ...]:
    """Their own if all are safe to publish and distinct, and otherwise their positions."""
    own = [
        str(each) if isinstance(each, str | numbers.Real) else getattr(each, "__name__", "")
        for each in candidates
    ]
    is_safe = len({*own}) == len(own) and all(map(_SAFE_NAME.fullmatch, map(str, own)))
    return tuple(map(str, own if is_safe else range(len(own))))
