"""What tells one candidate or example from another: a hash of its contents, and a safe name."""

import hashlib
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from riskcert.readers.arrays import off_device

_ATOMS = (str, int, float, bool, bytes, complex, type(None))
# Such as org/model-7b:q4. A path from the root, an address, a sentence or a key does not match.
_SAFE_NAME = re.compile(r"(?!.*(?:[^\W_]{20}|:/|\w{32}))(?!sk-)[\w-][\w.:/+-]{0,63}", re.ASCII)


def digest(thing: object) -> bytes:
    """The same in every process for the same contents, which a pickle's bytes are not."""
    return hashlib.sha256(_written(thing, set()).encode(errors="surrogatepass")).digest()


def _written(thing: Any, within: set[int]) -> str:
    if type(thing) in _ATOMS:
        return repr(thing)
    if id(thing) in within:
        return "..."
    within.add(id(thing))
    parts = [_written(part, within) for part in _parts(thing)]
    within.remove(id(thing))
    return f"({','.join(sorted(parts) if isinstance(thing, Mapping | Set) else parts)})"


def _parts(thing: Any) -> Any:
    if isinstance(thing, Mapping):
        return thing.items()
    if isinstance(thing, list | tuple | Set | Iterator):
        return () if hasattr(thing, "close") else thing  # a file or generator must not be used up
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
    return (state,) if isinstance(state, str) else (type(thing), *state[1:])


def names_of(candidates: Sequence[Any]) -> tuple[str, ...]:
    """Their own if all are safe to publish and distinct, and otherwise their positions."""
    own = [
        str(each) if isinstance(each, str | numbers.Real) else getattr(each, "__name__", "")
        for each in candidates
    ]
    is_safe = len({*own}) == len(own) and all(map(_SAFE_NAME.fullmatch, map(str, own)))
    return tuple(map(str, own if is_safe else range(len(own))))
