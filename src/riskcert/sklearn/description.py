"""A model's class and settings on one line, the same in every process."""

import hashlib
import inspect
import re
from typing import Any

import numpy as np

from riskcert.sklearn.frozen.finding import thawed

# These change no prediction.
_IDLE = {"n_jobs", "verbose", "verbosity", "progress", "memory"}
# A certificate is made to be passed on.
_SECRET = re.compile(r"(^|_)(key|token|secret|password|credentials?)$", re.IGNORECASE)
_LONGEST = 2000


def described(estimator: Any) -> str:
    """Settings at their defaults are left out. A very long line ends in a hash of the whole."""
    text = _written(estimator)
    if len(text) <= _LONGEST:
        return text
    return f"{text[:_LONGEST]}… (SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]})"


def settings_line(params: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={'<hidden>' if _SECRET.search(name) else _written(value)}"
        for name, value in sorted(params.items())
    )


def _written(value: Any) -> str:
    value = thawed(value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return f"{type(value).__name__}({settings_line(_changed(value))})"
    if isinstance(value, list | tuple):
        return ("[{}]" if isinstance(value, list) else "({})").format(
            ", ".join(map(_written, value))
        )
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_written, value)))}}}"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


def _changed(estimator: Any) -> dict[str, Any]:
    signature = inspect.signature(type(estimator).__init__).parameters
    return {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in _IDLE
        and _written(value) != _written(signature[name].default if name in signature else None)
    }
