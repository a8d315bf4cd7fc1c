"""Rows sorted by confidence: how many are right and wrong at every threshold."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.proofs.thresholds import Cut, Rate
from riskcert.errors import InputError, refusal
from riskcert.evidence.blocks import LossBlock
from riskcert.evidence.histogram import Whole

Confidences = NDArray[np.float64]


@dataclass(frozen=True)
class Cuts:
    """Each part holds some rows' confidences, and their losses at worst and at best.

    A loss of 0 is a right answer or a positive label. A missing one counts against every rate.
    """

    parts: tuple[tuple[Confidences, NDArray[np.bool_], NDArray[np.bool_]], ...]

    @classmethod
    def of_rows(cls, confidences: Confidences, block: LossBlock) -> "Cuts":
        if block.steps != 1:
            raise refusal(
                "A threshold needs each value to be right or wrong, or positive or negative, and "
                "these have values in between. Give {value=} a column of 0 and 1."
            )
        if not np.isfinite(confidences).all():
            raise InputError(
                "A confidence is missing or infinite. Give every row the finite number that the "
                "model would have in use; for one that must never be answered, give the lowest."
            )
        # Adding 0 turns −0 into 0, so that the order of the rows cannot show in a threshold.
        return cls(((confidences + 0.0, block.upper.ravel() > 0, block.lower.ravel() > 0),))

    def __add__(self, other: "Cuts") -> "Cuts":
        return Cuts(self.parts + other.parts)

    @functools.cached_property
    def _sorted(self) -> tuple[Confidences, Whole]:
        confidences, worst, best = map(np.concatenate, zip(*self.parts, strict=True))
        levels, places = np.unique(-confidences, return_inverse=True)
        counts = [np.bincount(each, minlength=len(levels)) for each in (places, places[worst])]
        counts.append(np.bincount(places[best], minlength=len(levels)))
        return -levels, np.pad(np.cumsum(counts, axis=1), ((0, 0), (1, 0)))

    @property
    def levels(self) -> Confidences:
        """The distinct confidences, from the highest."""
        return self._sorted[0]

    @property
    def accepted(self) -> Whole:
        """The rows at the highest 0, 1, 2... levels. `counted` has the same positions."""
        accepted: Whole = self._sorted[1][0]
        return accepted

    @property
    def rows(self) -> int:
        return int(self.accepted[-1])

    def counted(self, rate: Rate) -> tuple[Whole, Whole]:
        """The rows that count against the rate, and those that count for it."""
        accepted, worst, best = self._sorted[1]
        if rate == "recall":
            maybe_positive = accepted - best
            return maybe_positive[-1] - maybe_positive, accepted - worst
        if rate == "false-positive rate":
            return worst, best[-1] - best
        return worst, accepted - worst

    def at(self, thresholds: list[float], rate: Rate) -> list[Cut]:
        places = np.searchsorted(-self.levels, -np.array(thresholds), side="right")
        columns = (each[places].tolist() for each in (self.accepted, *self.counted(rate)))
        return list(map(Cut, thresholds, *columns))


def cuts_of_block(names: tuple[str, ...], block: LossBlock) -> Cuts:
    """The query of a table with one candidate, whose one raw measure is its confidence."""
    if len(names) != 1 or len(block.numbers) != 1:
        raise InputError("A threshold needs one model's results, and one confidence for each.")
    (confidences,) = block.numbers.values()
    return Cuts.of_rows(confidences.ravel(), block)
