"""A user's own bound as a subject of the audit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from riskcert.audit.adversary import Contender
from riskcert.audit.problems import Floats, Subject
from riskcert.audit.stopping import watched_candidates, watched_coin
from riskcert.audit.tables import fixed_size_problems
from riskcert.errors import InputError


def subject_of(function: Callable[..., Any], *, anytime: bool) -> Subject:
    name = getattr(getattr(function, "func", function), "__name__", "function")

    def upper(**arguments: Any) -> Floats:
        try:
            found = np.asarray(function(**arguments), dtype=np.float64)
            if found.shape == arguments["risk"].shape:
                return found
        except Exception:
            pass  # Most likely it was written for single numbers. If not, it fails again below.
        columns = (column.tolist() for column in np.broadcast_arrays(*arguments.values()))
        rows = (dict(zip(arguments, row, strict=True)) for row in zip(*columns, strict=True))
        return np.array([_called(function, name, row) for row in rows])

    bound = Contender.of_function(upper)
    problems = fixed_size_problems(bound)
    if anytime:
        problems += [watched_coin(bound, 1000), watched_candidates(bound)]
    return Subject(name, problems)


def _called(function: Callable[..., Any], name: str, arguments: dict[str, float]) -> float:
    try:
        return float(function(**arguments))
    except Exception as error:
        shown = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
        raise InputError(
            f"{name}({shown}) gave no bound: {type(error).__name__}: {error}. It must take these "
            "four keywords and return one number, an upper bound on the risk."
        ) from error
