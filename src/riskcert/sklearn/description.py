"""A model's class and settings on one line, the same in every process and safe to publish.

Text may be a password, a path or a prompt, and so may any object's repr. A line therefore holds
numbers, the names of classes, functions and steps, and the option words of known libraries.
"""

import hashlib
import inspect
import re
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from riskcert.sklearn.frozen import thawed

# These change no prediction.
_IDLE = {"n_jobs", "verbose", "verbosity", "progress", "memory"}
_SECRET = re.compile(r"(^|_)(key|token|secret|password|credentials?)$", re.IGNORECASE)
_LIBRARIES = {"sklearn", "lightgbm", "xgboost", "riskcert"}
_OPTION_WORD = re.compile(r"[a-z][a-z0-9_:+-]{0,23}")
_LONGEST = 2000


def described(estimator: Any, *, in_full: bool = False) -> str:
    """Settings at their defaults are left out. A very long line ends in a hash of the whole."""
    text = _written(estimator, in_full)
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_LONGEST]}… (SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]})"


def settings_line(estimator: Any, params: Mapping[str, Any], in_full: bool = False) -> str:
    """`params` are some of the estimator's own or, as in `set_params`, of its parts."""

    def shown(name: str, value: Any) -> str:
        if _SECRET.search(name):
            return "<hidden>"
        path = name.rpartition("__")[0]
        owner = estimator.get_params().get(path) if path else estimator
        known = type(owner).__module__.partition(".")[0] in _LIBRARIES
        is_option = known and isinstance(value, str) and _OPTION_WORD.fullmatch(value)
        return _written(value, in_full or bool(is_option))

    return ", ".join(f"{name}={shown(name, value)}" for name, value in sorted(params.items()))


def _written(value: Any, in_full: bool) -> str:
    value = thawed(value)
    if _is_estimator(value):
        return f"{type(value).__name__}({settings_line(value, _changed(value), in_full)})"
    if isinstance(value, list | tuple | set | frozenset):
        parts = [_written(each, in_full) for each in value]
        if isinstance(value, set | frozenset):
            return f"{{{', '.join(sorted(parts))}}}"
        if isinstance(value, list):
            return f"[{', '.join(parts)}]"
        if len(value) > 1 and _is_estimator(value[1]) and str(value[0]).isidentifier():
            parts[0] = repr(value[0])  # the name of a step
        return f"({', '.join(parts)})"
    value = value.item() if isinstance(value, np.generic) else value
    if in_full or value is None or isinstance(value, Number):
        return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).split())
    if isinstance(value, dict):
        pairs = (f"{_written(key, False)}: {_written(each, False)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    named = inspect.isroutine(value) or inspect.isclass(value)
    return f"<{value.__name__ if named else type(value).__name__}>"


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _changed(estimator: Any) -> dict[str, Any]:
    signature = inspect.signature(type(estimator).__init__).parameters
    defaults = {name: parameter.default for name, parameter in signature.items()}
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in _IDLE and _written(value, True) != _written(defaults.get(name), True)
    }
