"""Whom a race stops scoring, and when. Any rule is valid, so these only decide what it costs."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_FEWEST_ROWS, _GROWTH = 4, 1.2
# Rows of typical spread that are assumed beside those seen, so that a few lucky ones drop nobody.
_UNSEEN_ROWS = 24
_PATIENCE = 0.8
_HOPELESS_ERRORS = 2.0


def next_check(rows: int) -> int:
    return max(rows + _FEWEST_ROWS, math.ceil(rows * _GROWTH))


def deficits(losses: Floats, planned: int) -> Floats:
    """How far each column of losses in [0, 1] is behind the leader. Above 1, it should go.

    The allowance is in standard errors of what the other planned rows can still change. It is wide
    at first, since there are many checks to come, and narrows towards the end.
    """
    rows = len(losses)
    behind = losses - losses[:, [losses.sum(axis=0).argmin()]]
    unseen = 1 + _UNSEEN_ROWS * losses.var()
    variance = (np.einsum("ij,ij->j", behind, behind) + unseen) * (1 - rows / planned)
    found: Floats = behind.sum(axis=0) / np.sqrt(variance * (_PATIENCE + math.log(planned / rows)))
    return found


def hopeless(values: Floats, ceiling: float, planned: int, delta: float) -> NDArray[np.bool_]:
    """Which columns are very unlikely to end with a bound on their mean within the ceiling."""
    rows = len(values)
    deviation = np.sqrt(values.var(axis=0) + 1 / rows**2)
    margin = -NormalDist().inv_cdf(delta) / math.sqrt(planned)
    luck = _HOPELESS_ERRORS * math.sqrt(1 / rows - 1 / planned)
    found: NDArray[np.bool_] = values.mean(axis=0) + deviation * (margin - luck) > ceiling
    return found
