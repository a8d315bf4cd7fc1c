"""Sequence numbers, which let a stream be sent again without a row being lost or counted twice."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.records import Count, Record


class Numbering(Record, frozen=True):
    """Rows `first` to `last` are counted, and after them `unnumbered` lines too bad to have one."""

    first: int | None = None
    last: int | None = None
    unnumbered: Count = 0


@dataclass(frozen=True)
class Sifted:
    """Which of some lines are new. `new` ends where the numbering broke, if it did.

    `overlap` is how many of the next unnumbered lines are themselves a replay.
    """

    numbering: Numbering
    overlap: float
    new: NDArray[np.bool_]
    fault: str | None = None


def sift(numbering: Numbering, overlap: float, numbers: NDArray[np.float64]) -> Sifted:
    """NaN marks a line whose number cannot be read. It may stand for one number that is skipped."""
    first, last, unnumbered = numbering.first, numbering.last, numbering.unnumbered
    start = numbers[0] if last is None else last + 1
    if np.array_equal(numbers, start + np.arange(len(numbers))):
        counted = Numbering(int(start) if first is None else first, int(numbers[-1]))
        return Sifted(counted, 0, np.ones(len(numbers), dtype=np.bool_))

    new: list[bool] = []
    fault = None
    for number in numbers.tolist():
        if math.isnan(number):
            new.append(not overlap)
            unnumbered += not overlap
            overlap = max(overlap - 1, 0)
        elif first is None or last is None or last < number <= last + 1 + unnumbered:
            new.append(True)
            first, last = int(number) if first is None else first, int(number)
            unnumbered = overlap = 0
        elif first <= number <= last:
            new.append(False)
            overlap = unnumbered if number == last else math.inf
        else:
            cause = "Rows are missing" if number > last else f"Counting began at {first}"
            fault = (
                f"its sequence number is {int(number)}, but the next must be {last + 1}. "
                f"{cause}: send the rows again from number {last + 1}"
            )
            break
    return Sifted(Numbering(first, last, unnumbered), overlap, np.array(new, dtype=np.bool_), fault)
