"""Sequence numbers, which let a stream be sent again without a row being lost or counted twice.

Each number is counted once. A line whose number is unreadable takes the one that its place implies.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.records import Record


class Numbering(Record, frozen=True):
    """Rows `first` to `last` are counted. `latest` is the line read last, unless a pipe is new."""

    first: int | None = None
    last: int | None = None
    latest: int | None = None


@dataclass(frozen=True)
class Sifted:
    """Which of some lines are new. `new` ends where the numbering broke, if it did."""

    numbers: NDArray[np.float64]
    new: NDArray[np.bool_]
    before: Numbering
    fault: str | None = None

    def after(self, count: int) -> Numbering:
        """The numbering once the first `count` lines are taken."""
        if not count:
            return self.before
        first, last, highest = self.before.first, self.before.last, int(self.numbers[:count].max())
        return Numbering(
            int(self.numbers[0]) if first is None else first,
            highest if last is None else max(last, highest),
            int(self.numbers[count - 1]),
        )


def sift(numbering: Numbering, numbers: NDArray[np.float64]) -> Sifted | None:
    """NaN marks an unreadable number. None if it takes a later line to place these."""
    if (placed := _placed(numbers, numbering.latest)) is None:
        return None
    first = int(placed[0]) if numbering.first is None else numbering.first
    last = first - 1 if numbering.last is None else numbering.last
    due = np.maximum.accumulate(np.concatenate([[last], placed[:-1]])) + 1
    new, broken = placed == due, (placed > due) | (placed < first)
    if not broken.any():
        return Sifted(placed, new, numbering)
    at = int(broken.argmax())
    has = "its place gives it number" if np.isnan(numbers[at]) else "its sequence number is"
    cause = "Rows are missing" if placed[at] > due[at] else f"Counting began at {first}"
    fault = (
        f"{has} {int(placed[at])}, but the next must be {int(due[at])}. "
        f"{cause}: send the rows again from number {int(due[at])}."
    )
    return Sifted(placed, new[:at], numbering, fault)


def _placed(numbers: NDArray[np.float64], latest: int | None) -> NDArray[np.float64] | None:
    """Count on from the line before, or at the very start, back from the first readable number."""
    known = ~np.isnan(numbers)
    if known.all():
        return numbers
    if latest is None and not known.any():
        return None
    places = np.arange(len(numbers))
    offsets = numbers - places
    anchors = np.maximum.accumulate(np.where(known, places, -1))
    start = offsets[known.argmax()] if latest is None else latest + 1
    return np.asarray(np.where(anchors < 0, start, offsets[anchors]) + places)
