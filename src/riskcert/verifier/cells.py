"""Holds each result that is read against its place on the integer grid, exactly."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.records import Scale
from riskcert.evidence.blocks import WITNESSES, LossBlock
from riskcert.verifier.replay import require

# A place on a grid of 2^30 steps is found in floats to within a millionth of a step.
_CLEAR = 1e-5
_CELLS_AT_ONCE = 2**16


class Witness:
    """Sees every block that is put on the grid in this process, and counts the `cells`."""

    cells = 0

    def __call__(self, values: NDArray[Any], scale: Scale, block: LossBlock) -> None:
        rows = max(_CELLS_AT_ONCE // max(values.shape[1], 1), 1)
        for part in (slice(first, first + rows) for first in range(0, len(values), rows)):
            results = values[part].astype(np.float64)
            require(
                _encloses(block.lower[part], block.upper[part], block.steps, results, scale),
                "a result was rounded in the claim's favour. This is a fault in riskcert",
            )
        self.cells += values.size


@contextlib.contextmanager
def witnessed() -> Iterator[Witness]:
    WITNESSES.append(witness := Witness())
    try:
        yield witness
    finally:
        WITNESSES.remove(witness)


def _encloses(
    lower: NDArray[Any], upper: NDArray[Any], steps: int, results: NDArray[Any], scale: Scale
) -> bool:
    best, worst = (scale.high, scale.low) if scale.scores else (scale.low, scale.high)
    missing = np.isnan(results)
    if (lower[missing] != 0).any() or (upper[missing] != steps).any():
        return False
    places = (results - best) / (worst - best) * steps
    room = np.minimum(upper - places, places - lower)
    if (room < -_CLEAR).any() or (results < scale.low).any() or (results > scale.high).any():
        return False

    at_an_end = (results == best) | (results == worst)  # where floats are exact
    if (room[at_an_end] < 0).any():
        return False
    near = (room < _CLEAR) & ~at_an_end
    origin, width = Fraction(best), Fraction(worst) - Fraction(best)
    cells = zip(lower[near].tolist(), results[near].tolist(), upper[near].tolist(), strict=True)
    return all(
        below <= (Fraction(result) - origin) / width * steps <= above
        for below, result, above in set(cells)
    )
